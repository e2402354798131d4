// A typed pipeline inside any program.
import type { DeadLetter } from '../../binders/binder.ts';
import type { Message } from '../../binders/message.ts';
import {
  type LocalStage,
  REPEATABLE_SOURCES,
  type RunControls,
  type RunReport,
  runStages,
  writeWarning,
} from '../in-process/run.ts';
import { specBetween } from '../in-process/spec.ts';
import { causes } from '../runtime/settlement.ts';
import { SourceFailure, type Step, stepOf } from './apps.ts';
import type { PipeProcessor as P, PipeSink, PipeSource } from './steps.ts';
import { valueOf } from './values.ts';

/** A function may have done half of its work, so only its author can say that it is safe to repeat. */
const ONE_ATTEMPT = { maxAttempts: 1, initialDelayMs: 0, multiplier: 1, maxDelayMs: 0 };

/** A value that a step could not handle. Its `cause` is what the step threw. */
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

export interface PipeSettings extends RunControls {
  /** Takes each value that failed, and the pipe goes on. Without it, the first failure ends the run. */
  onFailure?: (failure: PipeError) => unknown;
}

export interface Pipe {
  /** Resolves to the counts, once the source has ended and every step is cleaned up. */
  run(settings?: PipeSettings): Promise<RunReport>;
}

function stagesOf(steps: Step[]): LocalStage[] {
  const labels = new Set<string>();
  return steps.map(({ app, options, concurrency = 1, isPlain }, at) => {
    if (!Number.isInteger(concurrency) || concurrency < 1)
      throw new RangeError('Concurrency is a whole number from 1.');
    const label = labels.has(app.name) ? `${app.name}-${at + 1}` : app.name;
    labels.add(label);
    const from = at > 0 ? `link-${at}` : undefined;
    const to = at < steps.length - 1 ? `link-${at + 1}` : undefined;
    const spec = specBetween(app, label, { from, to, concurrency, ...(isPlain && { retry: ONE_ATTEMPT }) });
    return {
      app,
      options,
      spec: { ...spec, port: typeof options.port === 'number' ? options.port : undefined },
    };
  });
}

async function run(steps: Step[], { onFailure, ...controls }: PipeSettings): Promise<RunReport> {
  const [source, sink] = [steps[0]!, steps.at(-1)!];
  const onFailed = async (letters: readonly DeadLetter[]) => {
    for (const letter of letters) {
      if (!onFailure) throw new PipeError(letter);
      await onFailure(new PipeError(letter));
    }
  };
  const confirms = !source.isPlain && !REPEATABLE_SOURCES.has(source.app.name);
  const report = await runStages(stagesOf(steps), {
    writeLog: writeWarning,
    ...controls,
    confirms,
    onFailed,
  }).catch((error: unknown) => Promise.reject(error instanceof SourceFailure ? error.cause : error));
  if (sink.isPlain) report.stages.at(-1)!.dropped = 0;
  return report;
}

type M = Message;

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
