import { appendFileSync } from 'node:fs';
import { defineSink, z } from 'millrace';
import { meet, mishapOptions } from './mishap.mjs';

export default defineSink({
  name: 'fragile',
  description: 'Records the id of each message, and has a mishap with one.',
  options: mishapOptions.extend({ path: z.string() }),
  create: (options) => async (messages) => {
    for (const message of messages)
      appendFileSync(options.path, `${JSON.stringify({ text: await meet(message, options) })}\n`);
  },
});
