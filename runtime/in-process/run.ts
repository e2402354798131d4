// Runs the stages of one pipeline in this process, on the same runtime as a deployed stream.
import type { DeadLetter } from '../../binders/binder.ts';
import { inputsOf, type StageSpec } from '../../plan/spec.ts';
import { withProgressAfterJoins } from '../../plan/streams/progress.ts';
import type { StreamApp } from '../../sdk/define.ts';
import { createLogger } from '../logging.ts';
import { namedLink } from '../../core/link.ts';
import { sleep } from '../../core/retry.ts';
import { Wakeup } from '../../core/wakeup.ts';
import { Stage } from '../stage/stage.ts';
import { Interrupted, Telemetry } from '../stage/telemetry.ts';
import { createRunBinder, type RunBinderSettings } from './binder.ts';
import { keepStates, type KeptState, STATE_DIRECTORY } from './kept-state.ts';

const PROGRESS_MS = 500;
const SAMPLE_MS = 100;
/** How long the stages get to finish what they hold, once the source has been stopped. */
const DRAIN_MS = 30_000;
/** How long the stages get to close, once that time is over. */
const CLOSE_MS = 500;

export interface LocalStage {
  app: StreamApp;
  /** Already converted and checked. */
  options: Record<string, unknown>;
  spec: StageSpec;
  secrets?: string[];
}

export interface StageCounts {
  label: string;
  received: number;
  sent: number;
  dropped: number;
  failed: number;
}

/** The counts of a pipeline that runs in this process. */
export interface RunReport {
  /** In the order of the pipeline, after those that feed a second input. */
  stages: StageCounts[];
  /** What the sources have sent. */
  read: number;
  failed: number;
  /** The signal stopped the source before it ended. */
  interrupted: boolean;
  seconds: number;
}

export interface RunControls {
  /** Stops the source. What it has sent is still handled. */
  signal?: AbortSignal;
  onProgress?: (report: RunReport) => void;
  /** Takes the stages' log lines, which by default go to standard error. */
  writeLog?: (text: string) => void;
  /** Where messages from a queue are kept while a stage such as `aggregator` holds them. By default `.millrace-run`. */
  stateDirectory?: string;
}

/** A clock that stands still until a test moves it. */
export interface ManualClock {
  time: number;
  /** The run sets this. It resolves once the stages have done all that follows from the input and the time so far. */
  settle?: () => Promise<void>;
}

export type RunStagesSettings = RunControls &
  RunBinderSettings & {
    clock?: ManualClock;
    /** The sources are stand-ins, whose input can be given again. */
    isTest?: boolean;
  };

/** A `writeLog` for callers that report failures themselves, which leaves only warnings to show. */
export function writeWarning(line: string): void {
  if (/^(\S+ WARN |\{"level":"warn")/.test(line)) process.stderr.write(line);
}

const groupsOf = (spec: StageSpec) => inputsOf(spec).map(({ group }) => group);

class Run {
  readonly #stages: readonly LocalStage[];
  readonly #binder;
  readonly #kept: (KeptState | undefined)[];
  readonly #instances: { stage: Stage; telemetry: Telemetry }[][];
  readonly #started = performance.now();
  readonly #overdue = new Wakeup();
  #failure: { error: unknown } | undefined;
  #deadline: NodeJS.Timeout | undefined;
  #interrupted = false;
  /** The stages up to this one were stopped, and so have not sent on what they held. */
  #lastStopped = -1;
  /** How long the run has had nothing to do. */
  #waitedMs = 0;

  constructor(stages: readonly LocalStage[], settings: RunStagesSettings, kept: (KeptState | undefined)[]) {
    const { clock } = settings;
    this.#kept = kept;
    this.#stages = stages;
    if (clock) clock.settle = () => this.#settle();
    const endings = stages.flatMap(({ app, options }) =>
      app.type === 'source' ? [app.listens ? false : app.isFinite?.(options)] : [],
    );
    const hasFiniteInput = (idleMs: number) => endings.every((ends) => ends ?? this.#waitedMs < idleMs);
    const groups = stages.flatMap(({ spec }) => groupsOf(spec));
    const binder = createRunBinder(groups, { ...settings, onFailed: this.#keeping(settings.onFailed) });
    this.#binder = binder;
    const specs = withProgressAfterJoins(stages.map(({ spec }) => spec));
    this.#instances = stages.map(({ app, options, secrets }, at) =>
      Array.from({ length: specs[at]!.count }, (_, index) => {
        const spec = specs[at]!;
        const telemetry = new Telemetry(createLogger(spec.label, secrets, settings.writeLog));
        const order = { active: true, paused: false, readers: [] };
        const address = { host: '127.0.0.1', port: spec.port ?? 0 };
        const stage = new Stage({
          app,
          options,
          spec: kept[at] ? { ...spec, commits: true } : spec,
          index,
          binder: { ...binder, ...kept[at]?.changelogs },
          telemetry,
          order,
          address,
          inProcess: true,
          hasFiniteInput,
          now: clock && (() => clock.time),
        });
        return { stage, telemetry };
      }),
    );
  }

  report(): RunReport {
    const stages = this.#instances.map((instances, at) => {
      const sum = (name: Exclude<keyof StageCounts, 'label'>) =>
        instances.reduce((total, { telemetry }) => total + telemetry.counters[name], 0);
      const { label } = this.#stages[at]!.spec;
      return {
        label,
        received: sum('received'),
        sent: sum('sent'),
        dropped: sum('dropped'),
        failed: sum('failed'),
      };
    });
    const failed = stages.reduce((total, stage) => total + stage.failed, 0);
    return {
      stages,
      read: stages.reduce((total, { sent }, at) => total + (this.#stages[at]!.spec.input ? 0 : sent), 0),
      failed,
      interrupted: this.#interrupted,
      seconds: (performance.now() - this.#started) / 1000,
    };
  }

  interrupt(): void {
    this.#interrupted = true;
    this.#stopUpTo(-1);
  }

  async toEnd(): Promise<void> {
    for (const { spec } of this.#stages)
      for (const group of groupsOf(spec)) await this.#binder.provisionGroup(group);
    const runs = this.#stages.map((_, at) => this.#runStage(at));
    const seconds = runs.map((_, at) => this.#holdSecondInput(at, runs.slice(0, at)));
    const sampling = setInterval(() => {
      if (this.#instances.flat().every(({ telemetry }) => telemetry.inFlight === 0))
        this.#waitedMs += SAMPLE_MS;
    }, SAMPLE_MS).unref();
    await Promise.race([Promise.all([...runs, ...seconds]), this.#overdue.wait()]);
    clearInterval(sampling);
    clearTimeout(this.#deadline);
    await this.#binder.close();
    if (this.#failure) throw this.#failure.error;
  }

  async #runStage(at: number): Promise<void> {
    const { spec } = this.#stages[at]!;
    const { output } = spec;
    // Keeps the link open until the last instance has ended, whether it finished or was stopped.
    const holder = output && (await this.#binder.openPublisher(output.link));
    const fail = (error: unknown) => this.#fail(error, at);
    await Promise.all(this.#instances[at]!.map(({ stage }) => stage.run().catch(fail)));
    const kept = this.#kept[at];
    const isUnused = !kept?.isResumed && this.report().stages[at]!.received === 0;
    await kept?.close(isUnused || at > this.#lastStopped).catch(fail);
    for (const group of groupsOf(spec)) await this.#binder.abandon(group);
    holder?.end?.();
  }

  /** Any earlier stage may write to a second input by its name, so it ends when they all have. */
  async #holdSecondInput(at: number, earlier: Promise<void>[]): Promise<void> {
    const destination = this.#stages[at]!.spec.secondInput?.group.destination;
    if (destination === undefined) return;
    const holder = await this.#binder.openPublisher({ ...namedLink(destination), owned: true });
    await Promise.all(earlier);
    holder.end?.();
  }

  async #settle(): Promise<void> {
    for (const [at, { spec }] of this.#stages.entries()) {
      const stages = this.#instances[at]!.map(({ stage }) => stage);
      const isBusy = async () =>
        stages.some((stage) => ['starting', 'standby'].includes(stage.status().phase)) ||
        (await Promise.all(groupsOf(spec).map((group) => this.#binder.backlog(group)))).some(
          ({ records }) => records > 0,
        );
      while (!this.#deadline && (await isBusy())) await sleep(1);
      for (const stage of stages) await stage.fireTimers();
    }
  }

  /** The runtime would try for ever to keep a failed message. A run that cannot keep one ends. */
  #keeping(onFailed: RunBinderSettings['onFailed']) {
    return async (failed: readonly DeadLetter[]) => {
      try {
        await onFailed(failed);
      } catch (error) {
        const at = this.#stages.findIndex(({ spec }) => `${spec.stream}.${spec.label}` === failed[0]?.stage);
        this.#fail(error, at);
        throw new Interrupted();
      }
    };
  }

  #fail(error: unknown, at: number): void {
    this.#failure ??= { error };
    this.#stopUpTo(at);
  }

  /** Stops the sources too. The other stages go on until they have handled what they were sent. */
  #stopUpTo(last: number): void {
    this.#lastStopped = Math.max(this.#lastStopped, last);
    const stopped = this.#instances.filter((_, at) => at <= last || !this.#stages[at]!.spec.input);
    for (const { stage } of stopped.flat()) stage.stop();
    this.#deadline ??= setTimeout(() => {
      const problem = `The stages had not handled all that they held ${DRAIN_MS / 1000} s after the source stopped.`;
      this.#fail(new Error(problem), Infinity);
      // A handler that hangs never lets its stage close, so the run ends without it.
      this.#deadline = setTimeout(() => this.#overdue.notify(), CLOSE_MS);
    }, DRAIN_MS);
  }
}

/** Resolves, with every app closed, when the source has ended and all that it sent is handled. */
export async function runStages(
  stages: readonly LocalStage[],
  settings: RunStagesSettings,
): Promise<RunReport> {
  const { signal, onProgress } = settings;
  const { stateDirectory = STATE_DIRECTORY, confirms, isTest } = settings;
  const { warn } = createLogger('run', [], settings.writeLog);
  const run = new Run(
    stages,
    settings,
    confirms && !isTest ? await keepStates(stages, stateDirectory, warn) : [],
  );
  const interrupt = () => run.interrupt();
  if (signal?.aborted) interrupt();
  signal?.addEventListener('abort', interrupt);
  const progress = setInterval(() => onProgress?.(run.report()), PROGRESS_MS);
  try {
    await run.toEnd();
    return run.report();
  } finally {
    clearInterval(progress);
    signal?.removeEventListener('abort', interrupt);
  }
}
