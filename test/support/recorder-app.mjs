// A sink that writes down what it receives and how it was configured, and misbehaves on request.
import { appendFileSync, existsSync } from 'node:fs';
import { setTimeout } from 'node:timers/promises';
import { defineSink, PermanentError, UnavailableError, z } from 'millrace';

export default defineSink({
  name: 'recorder',
  description: 'Appends each message to a file, as a line of JSON.',
  options: z.object({
    path: z.string(),
    tag: z.string().default('none'),
    fault: z.enum(['none', 'hang', 'crash', 'crash-when-active']).default('none'),
    refuse: z.string().optional().describe('A payload to fail on.'),
    gate: z.string().optional().describe('Nothing is taken until this file exists.'),
    delayMs: z.number().default(0).describe('For each message.'),
    hurry: z.string().optional().describe('There is no delay once this file exists.'),
    withIds: z.boolean().optional().describe("Writes each message's id and time too."),
    values: z.record(z.string(), z.string()).optional(),
    password: z.string().optional(),
    url: z.string().optional(),
  }),
  batch: { maxMessages: 50 },
  async create(
    { path, fault, refuse, gate, delayMs, hurry, withIds, ...settings },
    { onStart, instance, count, log },
  ) {
    log.info(`Created with ${settings.url} and ${settings.password}.`);
    if (fault === 'hang') await setTimeout(3_600_000);
    if (fault === 'crash') throw new Error(`The recorder broke, with ${settings.url}.`);
    onStart(() => {
      if (fault === 'crash-when-active') throw new Error('The recorder broke when it took over.');
    });
    return async (messages, { reject }) => {
      if (gate && !existsSync(gate)) throw new UnavailableError('The gate is shut.');
      if (delayMs && !(hurry && existsSync(hurry))) await setTimeout(delayMs * messages.length);
      const lines = messages.map((message) => {
        const text = message.text();
        const ids = withIds && { id: message.id, time: message.time };
        if (text !== refuse)
          return `${JSON.stringify({ text, ...ids, index: instance.index, ...settings })}\n`;
        reject(message, new PermanentError(`Refused ${text}.`));
        return '';
      });
      appendFileSync(path, lines.join(''));
      count('recorded', messages.length, { 'the.tag': settings.tag });
    };
  },
});
