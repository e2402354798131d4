import * as z from 'zod';
import { defineSink } from '../../sdk/define.ts';
import { contentOf } from '../shared/content-of.ts';
import { writeTo } from '../shared/write-to.ts';

export default defineSink({
  name: 'stdout',
  description: 'Writes each payload to standard output, exactly as it is.',
  example: 'stdin | filter --expression="payload.contains(\'ERROR\')" | stdout',
  options: z.object({ binary: z.boolean().default(false).describe('Add no line break after each payload.') }),
  create:
    ({ binary }) =>
    (messages) =>
      writeTo(process.stdout, contentOf(messages, !binary)),
});
