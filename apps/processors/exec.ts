import { defineProcessor } from '../../sdk/define.ts';
import { execOptions } from '../shared/program/exec.ts';
import { Program } from '../shared/program/program.ts';

export default defineProcessor({
  name: 'exec',
  description: 'Runs a processor in any language: a program that reads and writes batches as lines of JSON.',
  example: "stdin | exec --command='python3 examples/python/threshold.py' --options.minimum=30 | stdout",
  options: execOptions,
  create: async (options, context) => ({ batch: (await Program.start(options, context)).handle }),
});
