// A typed pipeline inside any program.
import type { DeadLetter } from '../../binders/binder.ts';
import type { Message } from '../../core/message.ts';
import {
  type LocalStage,
  type RunControls,
  type RunReport,
  runStages,
  writeWarning,
} from '../in-process/run.ts';
import { causes } from '../stage/dead-letters.ts';
import { stageOf, stepOf, thrownBy } from './apps.ts';
import type { PipeProcessor as P, PipeSink, PipeSource, Step } from './steps.ts';
import { valueOf } from './values.ts';

/**
 * A value that a step could not handle. Its `cause` is what the step threw.
 *
 * @example
 * ```ts
 * import { pipe, type PipeError } from 'millrace';
 *
 * const onFailure = ({ stage, value }: PipeError) => console.error(stage, value);
 * await pipe(['{}', 'not JSON'], (text: string) => JSON.parse(text), console.log).run({ onFailure });
 * ```
 */
export class PipeError extends Error {
  override readonly name = 'PipeError';
  readonly stage: string;
  readonly value: unknown;

  constructor(letter: DeadLetter) {
    const { stage, error, message } = letter;
    const label = stage.slice(stage.indexOf('.') + 1);
    super(`The step "${label}" failed: ${error}`, { cause: causes.get(letter) });
    this.stage = label;
    this.value = valueOf(message);
  }
}

/** How to stop a pipe, follow its progress and handle its failures. */
export interface PipeSettings extends RunControls {
  /** Takes each value that failed, and the pipe goes on. Without it, the first failure ends the run. */
  onFailure?: (failure: PipeError) => unknown;
}

/** A pipeline that is ready to run. */
export interface Pipe {
  /** Resolves to the counts, once the source has ended and every step is cleaned up. */
  run(settings?: PipeSettings): Promise<RunReport>;
}

/** The sources of second inputs come first. */
function stagesOf(steps: Step[], feeds: (Step | undefined)[]): LocalStage[] {
  const labels = new Set<string>();
  const main = steps.map((step, at) => {
    const { name } = step.app;
    const label = labels.has(name) ? `${name}-${at + 1}` : name;
    labels.add(label);
    const [from, to] = [
      at > 0 ? `link-${at}` : undefined,
      at < steps.length - 1 ? `link-${at + 1}` : undefined,
    ];
    return stageOf(step, label, { from, second: `second-${at}`, to });
  });
  const feeding = feeds.flatMap((feed, at) =>
    feed ? stageOf(feed, `${main[at]!.spec.label}-second`, { to: `second-${at}` }) : [],
  );
  return [...feeding, ...main];
}

async function run(steps: Step[], { onFailure, ...controls }: PipeSettings): Promise<RunReport> {
  const [source, sink] = [steps[0]!, steps.at(-1)!];
  const feeds = steps.map((step) => step.secondInput && stepOf(step.secondInput, 'source', step));
  const onFailed = async (letters: readonly DeadLetter[]) => {
    for (const letter of letters) {
      if (!onFailure) throw new PipeError(letter);
      await onFailure(new PipeError(letter));
    }
  };
  const report = await runStages(stagesOf(steps, feeds), {
    writeLog: writeWarning,
    ...controls,
    confirms: source.confirms || feeds.some((feed) => feed?.confirms),
    onFailed,
  }).catch((error: unknown) => Promise.reject(thrownBy(error)));
  if (sink.isPlain) report.stages.at(-1)!.dropped = 0;
  return report;
}

type M = Message;

/**
 * Joins a source, any processors and a sink into a pipeline that runs in this process. Each is a function, an
 * iterable or an app.
 *
 * @example
 * ```ts
 * import { pipe } from 'millrace';
 *
 * await pipe([1, 2, 3], (n: number) => n * 2, console.log).run();
 * ```
 */
export function pipe<A = M>(source: PipeSource<A>, sink: PipeSink<A>): Pipe;
export function pipe<A = M, B = M>(source: PipeSource<A>, a: P<A, B>, sink: PipeSink<B>): Pipe;
export function pipe<A = M, B = M, C = M>(
  source: PipeSource<A>,
  a: P<A, B>,
  b: P<B, C>,
  sink: PipeSink<C>,
): Pipe;
// prettier-ignore
export function pipe<A = M, B = M, C = M, D = M>(
  source: PipeSource<A>, a: P<A, B>, b: P<B, C>, c: P<C, D>, sink: PipeSink<D>,
): Pipe;
// prettier-ignore
export function pipe<A = M, B = M, C = M, D = M, E = M>(
  source: PipeSource<A>, a: P<A, B>, b: P<B, C>, c: P<C, D>, d: P<D, E>, sink: PipeSink<E>,
): Pipe;
// prettier-ignore
export function pipe<A = M, B = M, C = M, D = M, E = M, F = M>(
  source: PipeSource<A>, a: P<A, B>, b: P<B, C>, c: P<C, D>, d: P<D, E>, e: P<E, F>, sink: PipeSink<F>,
): Pipe;
/** Past five processors, the types are no longer followed from step to step. */
// prettier-ignore
export function pipe<A = M, B = M, C = M, D = M, E = M, F = M>(
  source: PipeSource<A>, a: P<A, B>, b: P<B, C>, c: P<C, D>, d: P<D, E>, e: P<E, F>, f: P<F, unknown>,
  ...more: [...P<never, unknown>[], PipeSink<never>]
): Pipe;
export function pipe(...given: unknown[]): Pipe {
  if (given.length < 2) throw new TypeError('A pipe needs a source and a sink.');
  const roleAt = (at: number) => (at === 0 ? 'source' : at === given.length - 1 ? 'sink' : 'processor');
  const steps = given.map((step, at) => stepOf(step, roleAt(at), given[at + 1]));
  return { run: (settings = {}) => run(steps, settings) };
}
