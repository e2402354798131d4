import { fstatSync } from 'node:fs';
import * as z from 'zod';
import { defineSource, PermanentError } from '../../sdk/index.ts';
import { sendFile } from '../../sdk/kit/files/index.ts';
import { charsetOption } from '../../formats/text/index.ts';

export default defineSource({
  name: 'stdin',
  description: 'Reads standard input, in a run without a server.',
  example: 'stdin | strip | stdout',
  options: z.object({
    mode: z
      .enum(['lines', 'contents'])
      .default('lines')
      .describe('Send each line, or all the bytes as one message.'),
    charset: charsetOption,
  }),
  // A pipe may be from a file, or from a program that runs for ever.
  isFinite: () => fstatSync(0).isFile() || undefined,
  create(options, { inProcess, instance, maxMessageBytes }) {
    if (!inProcess)
      throw new PermanentError('A deployed stage has no standard input. Use stdin with millrace run.');
    return async (run) => {
      if (instance.index > 0) return;
      const stop = () => process.stdin.destroy();
      run.signal.addEventListener('abort', stop);
      const input = { path: 'Standard input', headers: {}, read: () => process.stdin };
      await sendFile(
        input,
        { ...options, withMarkers: false },
        { ...run, maxBytes: maxMessageBytes() },
      ).catch((cause: unknown) =>
        Promise.reject(new PermanentError('Cannot read standard input.', { cause })),
      );
    };
  },
});
