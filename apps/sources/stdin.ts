import { createReadStream, fstatSync } from 'node:fs';
import * as z from 'zod';
import { defineSource, PermanentError } from '../../sdk/index.ts';
import { sendFile } from '../../sdk/kit/files/index.ts';
import { charsetOption } from '../../formats/text/index.ts';

const CHUNK_BYTES = 256 * 1024;

/** Node reads a file in chunks of 64 KiB, and each costs a round through the whole pipeline. */
const openInput = () =>
  fstatSync(0).isFile()
    ? createReadStream('', { fd: 0, autoClose: false, highWaterMark: CHUNK_BYTES })
    : process.stdin;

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
      const stream = openInput();
      run.signal.addEventListener('abort', () => stream.destroy());
      const input = { path: 'Standard input', headers: {}, read: () => stream };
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
