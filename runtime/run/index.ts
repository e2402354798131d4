// Runs a stream definition in this process, with no server and no broker.
import { isUtf8 } from 'node:buffer';
import type { DeadLetter } from '../../binders/binder.ts';
import { stringifyWithBytes } from '../../core/header-json.ts';
import { describeError } from '../../core/diagnostic.ts';
import type { RunBinderSettings } from '../in-process/binder.ts';
import { REPEATABLE_SOURCES } from '../in-process/kept-state.ts';
import { type RunControls, type RunReport, runStages } from '../in-process/run.ts';
import { createLogger } from '../logging.ts';
import { appendDurably } from '../../sdk/kit/files/durable-files.ts';
import { type Definition, prepareStages, type Wait } from './stages.ts';

export type { RunReport, Wait };
export { optionsIn } from './options.ts';

/** A definition, with where its failed messages go. */
export type RunSettings = Definition &
  RunControls &
  Pick<RunBinderSettings, 'onNamed'> &
  (
    | {
        /** Failed messages are added to this file, as JSON Lines. It is made at the first one. */
        failedFile: string;
      }
    | Pick<RunBinderSettings, 'onFailed'>
  );

function lineOf({ message, stage, error, attempts, failedAt }: DeadLetter): string {
  const bytes = message.bytes();
  const content = isUtf8(bytes) ? { payload: bytes.toString() } : { base64: bytes.toString('base64') };
  const { headers, key } = message;
  const when = new Date(failedAt).toISOString();
  return `${stringifyWithBytes({ version: 1, stage, error, attempts, failedAt: when, ...content, headers, key })}\n`;
}

function keepIn(path: string): RunBinderSettings['onFailed'] {
  return (letters) =>
    appendDurably(path, Buffer.from(letters.map(lineOf).join('')), true).catch((error: unknown) => {
      throw new Error(`Cannot keep failed messages in ${path}: ${describeError(error)}. Name another file.`);
    });
}

/**
 * Resolves when a finite source has ended, or the signal has stopped it, and all that it sent is handled.
 *
 * @example
 * ```ts
 * import { runDefinition } from 'millrace/run';
 *
 * await runDefinition({ definition: 'stdin | strip | stdout', failedFile: 'failed.jsonl' });
 * ```
 */
export async function runDefinition(settings: RunSettings): Promise<RunReport> {
  const { stages, warnings } = await prepareStages(settings);
  warnings.forEach(createLogger(settings.name ?? 'run', [], settings.writeLog).warn);
  const sources = stages.filter(({ spec }) => !spec.input).map(({ spec }) => spec.app);
  return runStages(stages, {
    ...settings,
    isTest: settings.input !== undefined,
    confirms: sources.some(({ uri, name }) => !(uri.startsWith('builtin:') && REPEATABLE_SOURCES.has(name))),
    onFailed: 'onFailed' in settings ? settings.onFailed : keepIn(settings.failedFile),
  });
}

/**
 * The counts of a run in one line.
 *
 * @example
 * ```ts
 * import { describeRun, runDefinition } from 'millrace/run';
 *
 * console.error(describeRun(await runDefinition({ definition: 'stdin | stdout', failedFile: 'failed.jsonl' })));
 * ```
 */
export function describeRun({ stages, read, failed, seconds }: RunReport): string {
  const last = stages.at(-1)!;
  const written = (last.received - last.failed).toLocaleString('en-US');
  return `${read.toLocaleString('en-US')} read, ${written} written, ${failed.toLocaleString('en-US')} failed in ${seconds.toFixed(1)} s`;
}
