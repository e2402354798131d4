import { defineSink } from '../../sdk/define.ts';
import { failureKind } from '../../sdk/errors.ts';
import { execOptions } from '../shared/program/exec.ts';
import { Program } from '../shared/program/program.ts';

export default defineSink({
  name: 'exec',
  description:
    'Runs a sink in any language: a program that reads batches as lines of JSON, and answers once it has stored each.',
  example: "stdin | exec --command='python3 examples/python/threshold.py' --options.minimum=30",
  options: execOptions,
  async create(options, context) {
    const program = await Program.start(options, context);
    return async (messages, { reject }) => {
      (await program.handle(messages)).forEach((answer, at) => {
        if (!(answer instanceof Error)) return;
        if (failureKind(answer) !== 'permanent') throw answer;
        reject(messages[at]!, answer);
      });
    };
  },
});
