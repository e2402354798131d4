import { command, numberOption, option } from '../command.ts';
import { UsageError } from '../exit.ts';
import { note, printPaced, toJson } from '../output.ts';
import { describeHeaders, describePayload } from '../streams/describe.ts';
import { targetOf } from '../streams/target.ts';

export const commands = [
  command<{ name: string; filter?: string; limit?: number; payloadOnly?: boolean }>({
    path: 'tap',
    summary: 'Print the messages that a stage sends, from now on.',
    details:
      'It deploys nothing, and skips messages rather than slow the stream. With --json, one object a line.',
    operands: { name: 'STREAM.LABEL.' },
    options: [
      option('--filter <expression>', 'Only the messages for which this SpEL expression is true.'),
      numberOption('--limit <count>', 'Exit after this many.', 1),
      option('--payload-only', 'Leave out the time, key and headers.'),
    ],
    examples: [
      'millrace tap orders.http',
      "millrace tap orders.transform --filter 'payload.total > 100' --limit 5",
    ],
    async run({ name, filter, limit, payloadOnly, json }, { client }) {
      const { stream, label } = targetOf(name);
      if (label === undefined) {
        const choices = (await client.streams.info(stream)).links.map(
          ({ producer }) => `${stream}.${producer}`,
        );
        throw new UsageError('Name the stage to tap.', `Write ${choices.join(' or ') || 'STREAM.LABEL'}.`);
      }
      let hasSkipped = false;
      for await (const event of client.streams.tap(stream, label, { filter, limit })) {
        if (event.sampled && !hasSkipped) note('The stream is faster than the tap, so this is a sample.');
        hasSkipped ||= event.sampled;
        const heading = payloadOnly ? '' : `${event.time} ${describeHeaders(event)}\n`;
        await printPaced(json ? toJson(event) : `${heading}${describePayload(event)}\n`);
      }
    },
  }),
];
