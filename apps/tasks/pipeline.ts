import * as z from 'zod';
import { defineTask, option, PermanentError } from '../../sdk/index.ts';
import { describeRun, optionsIn, runDefinition } from '../../runtime/run/index.ts';

/** Names of options that hold SQL, a script or the like. A manifest marks only SpEL expressions. */
const PROGRAM = /query|sql|update|script|command|statement|columns|table|filter|template/i;
/** A number, a date or a time, which means the same in any program. */
const PLAIN = /^\d+(?:[-:.T]\d+)*Z?$/;

/** Gives a function that names the option at an offset of the definition, if it is an expression, SQL or a script. */
async function programFinder(definition: string, modules: string[]) {
  const programs = (await optionsIn(definition, modules)).filter(
    ({ name, isExpression }) => isExpression || PROGRAM.test(name) || /expression/i.test(name),
  );
  return (offset: number) =>
    programs.find(({ valueSpan }) => valueSpan.start <= offset && offset < valueSpan.end)?.name;
}

export default defineTask({
  name: 'pipeline',
  description: 'Runs a stream with a finite source to its end, in one process. The result has the counts.',
  example: "pipeline --definition='file --path=/data/in.jsonl --mode=lines | log'",
  options: z.object({
    definition: option.code().describe('A stream definition.'),
    modules: z.array(z.string()).default([]).describe('Files that export apps of your own.'),
    failedFile: z
      .string()
      .min(1)
      .optional()
      .describe('A file to which failed messages are added. Without it, the first failure ends the task.'),
    maxFailed: z
      .number()
      .int()
      .min(0)
      .default(0)
      .describe('How many messages may go to --failed-file without failing the task.'),
  }),
  async run({ definition: written, modules, failedFile, maxFailed }, { bind, log, signal, step }) {
    const programAt = await programFinder(written, modules);
    // Values go in as placeholders, which are resolved after parsing, so a value cannot add an option or a stage.
    const definition = bind(written, (value, offset) => {
      const isSecret = written.startsWith('${secret:', offset);
      const program = programAt(offset);
      if (!isSecret && program && !PLAIN.test(value))
        throw new PermanentError(
          `A passed value that is not a number or a date would become part of --${program}. Pass it in another option.`,
        );
      if (!isSecret && value.split(/[/\\]/).includes('..'))
        throw new PermanentError('A passed value holds "..", which would lead out of a directory.');
      process.env[`MILLRACE_VALUE_${offset}`] = value;
      return `\${MILLRACE_VALUE_${offset}}`;
    });
    const onFailed = ([first]: readonly { stage: string; error: string }[]) => {
      throw new PermanentError(
        `A message failed in ${first?.stage}: ${first?.error} To go on past such messages, give --failed-file.`,
      );
    };
    const name = step.replace(/^(?=\d)/, '_');
    const report = await runDefinition({
      definition,
      name,
      modules,
      signal,
      ...(failedFile ? { failedFile } : { onFailed }),
    });
    log.info(describeRun(report));
    const { stages, read, failed } = report;
    if (failed > maxFailed)
      throw new PermanentError(`${describeRun(report)}. The failed messages are in ${failedFile}.`);
    const last = stages.at(-1)!;
    return { read, written: last.received - last.failed, failed };
  },
});
