import * as z from 'zod';
import { defineSink, option } from '../../sdk/index.ts';
import { messagePrinter } from '../../sdk/kit/expressions/index.ts';
import { linePrefix, LOG_LEVELS, oneLine, payloadLines, standardOutput } from '../../sdk/kit/sinks/index.ts';

export default defineSink({
  name: 'log',
  description:
    "Writes a line for each message to the stage's log. Line breaks and control characters are escaped.",
  prefixes: ['log.consumer', 'log'],
  example: 'time | log --level=WARN',
  options: z.object({
    expression: option.expression().default('payload').describe('Gives what to write.'),
    level: z.enum(LOG_LEVELS).default('INFO').describe('The level that each line shows.'),
    name: z.string().default('log-sink').describe('The logger name that each line shows.'),
  }),
  create({ expression, level, name }) {
    const write = standardOutput();
    if (expression === 'payload') return (messages) => write(payloadLines(linePrefix(level, name), messages));
    const print = messagePrinter(expression);
    return (messages, { reject }) => {
      const prefix = linePrefix(level, name);
      let lines = '';
      for (const message of messages) {
        try {
          lines += `${prefix}${oneLine(print(message))}\n`;
        } catch (error) {
          reject(message, error);
        }
      }
      return write(lines);
    };
  },
});
