import { once } from 'node:events';
import { FencedError } from '../../binders/binder.ts';
import { failureKind } from '../../core/errors.ts';
import { Marks, MAX_RANGES_PER_ROUTE } from '../../core/marks/marks.ts';
import { Wakeup } from '../../core/wakeup.ts';
import { epochOf, inputsOf, stageId, stageName } from '../../plan/spec.ts';
import type { HandlerContext, ProcessorHandler, SourceApp } from '../../sdk/define.ts';
import type { StageOrder, StagePhase, StageStatus, StatePage, StateQuery } from '../process/control.ts';
import type { EventClock } from '../time/event-clock.ts';
import { PROGRESS_MS, ProgressSender } from '../time/sender.ts';
import { SourceProgress } from '../time/source-progress.ts';
import { Attempts } from './attempts.ts';
import { CommitPipeline } from './commit-pipeline.ts';
import { Consumer, type ConsumerParts, type Ending } from './consumer.ts';
import { DeadLetterWriter } from './dead-letters.ts';
import { BROKER, Dispatcher } from './dispatcher.ts';
import { type ClockSetup, createClock, eitherHandler, NO_EVENT_TIME } from './event-time-setup.ts';
import { type Handling, processorBatches } from './handlers.ts';
import type { PoisonDetector } from './poison-detector.ts';
import { sinkBatches } from './sink-batches.ts';
import { runSource } from './source.ts';
import type { InputSetup } from './stage-input.ts';
import { StageState, type StateSetup } from './stage-state.ts';
import { Interrupted } from './telemetry.ts';
import type { Tracer } from './tracer.ts';

export interface StageSetup extends StateSetup, ClockSetup {
  order: StageOrder;
  address: { host: string; port: number };
  poisonDetector?: PoisonDetector;
  tracer?: Tracer;
  onPhase?: (phase: StagePhase) => void;
  /** A source that has sent everything goes on sending progress until it is stopped. */
  outlastsInput?: boolean;
}

/** Works until the signal is aborted or the input ends, and calls `begun` once messages can flow. */
type Work = (signal: AbortSignal, begun: () => void, ending?: Ending) => Promise<void>;

/** One instance of an app, from `create` through standby, work and pauses to its close. */
export class Stage {
  readonly #setup: StageSetup;
  readonly #stopping = new AbortController();
  readonly #changed = new Wakeup();
  readonly #state: StageState;
  readonly #dispatcher: Dispatcher;
  readonly #hooks = {
    start: [] as (() => unknown)[],
    close: [] as (() => unknown)[],
    timers: [] as ConsumerParts['timers'],
    end: [] as ConsumerParts['endHooks'],
    secondInput: undefined as ProcessorHandler | undefined,
  };
  readonly #rejected: ConsumerParts['rejected'] = [];
  /** Set once the instance is active. */
  #commits: CommitPipeline | undefined;
  #consumer: Consumer | undefined;
  #clock: EventClock | undefined;
  readonly #progressSender: ProgressSender | undefined;
  #order: StageOrder;
  #phase: StagePhase = 'starting';
  #isRetiring: true | undefined;
  #working: AbortController | undefined;
  #failure: { error: unknown } | undefined;

  constructor(given: StageSetup) {
    const { marks, count, input } = given.spec;
    const spec = {
      ...given.spec,
      marks: given.inProcess ? undefined : marks,
      count: input?.singleReader ? 1 : count,
    };
    const setup = { ...given, spec };
    this.#setup = setup;
    this.#dispatcher = new Dispatcher(setup, this.#stopping.signal);
    this.#progressSender =
      spec.output?.progress &&
      new ProgressSender((progress) => this.#commits!.sendProgress(progress), spec.count === 1);
    this.#state = new StageState(setup, () => this.#commitState());
    this.#order = setup.order;
    this.obey(setup.order);
  }

  obey(order: StageOrder): void {
    this.#dispatcher.readers = this.#order = order;
    if (order.retiring) this.#isRetiring = true;
    if (order.paused || order.retiring || !order.active) this.#working?.abort();
    this.#changed.notify();
  }

  /** For a test that has moved the stage's clock. Resolves once the timers that are now due have had their effect. */
  async fireTimers(): Promise<void> {
    await this.#consumer?.fireTimers();
  }

  /** Takes nothing new, finishes what it holds, and closes. */
  stop(): void {
    this.#enter('stopping');
    this.#setup.poisonDetector?.close();
    this.#stopping.abort();
    this.#working?.abort();
    this.#changed.notify();
  }

  readState(query: StateQuery): StatePage | undefined {
    return this.#state.read(query);
  }

  status(): StageStatus {
    const { waitingFor, counters, metrics, atLeastOnce, unhandled, subscriptions } = this.#setup.telemetry;
    // The server changes a link's partitions once nothing is in flight, and nothing may be sent again after that.
    const inFlight = this.#setup.telemetry.inFlight || (this.#commits?.isAtRest === false ? 1 : 0);
    const prefetched = subscriptions.flatMap((subscription) => subscription.prefetched?.() ?? []);
    const { user, system } = process.cpuUsage();
    const usage = { memoryBytes: process.memoryUsage.rss(), cpuSeconds: (user + system) / 1e6 };
    return {
      phase: this.#phase,
      retiring: this.#isRetiring,
      waitingFor,
      inFlight,
      unhandled,
      prefetched: prefetched.length > 0 ? prefetched[0]! + (prefetched[1] ?? 0) : undefined,
      counters: { ...counters },
      metrics,
      state: this.#state.status(),
      eventTime: this.#commits && this.#clock?.status((input) => this.#consumer?.silenceOf(input)),
      atLeastOnce,
      ...usage,
    };
  }

  /** Resolves, with the app closed, when it was stopped or a finite input has ended. Rejects if it cannot go on. */
  async run(): Promise<void> {
    const fail = (error: unknown) => this.#fail(error);
    await (this.#order.destroy ? this.#destroy() : this.#live()).catch(fail);
    for (const hook of this.#hooks.close.toReversed()) await Promise.resolve().then(hook).catch(fail);
    await this.#commits?.close();
    await this.#outlastInput();
    await Promise.all([
      this.#dispatcher.close(!this.#stopping.signal.aborted),
      this.#state.close().catch(fail),
    ]);
    if (this.#failure) throw this.#failure.error;
    this.#enter('finished');
  }

  async #destroy(): Promise<void> {
    const { app, options } = this.#setup;
    await this.#whenAvailable(() => app.onDestroy?.(options, this.#context()));
  }

  async #live(): Promise<void> {
    const { binder, telemetry } = this.#setup;
    const stopping = this.#stopping.signal;
    const isSpare = this.#setup.spec.input?.singleReader && this.#setup.index > 0;
    const [work] = await Promise.all([
      isSpare ? this.#idle : this.#create(),
      telemetry.retry(BROKER, stopping, () => binder.check()),
    ]);
    await this.#rest('standby', () => !this.#order.active);
    if (!isSpare) await this.#activate();
    for (;;) {
      await this.#rest('paused', () => this.#order.paused || !this.#order.active);
      const { signal } = (this.#working = new AbortController());
      const { retiring, endsState } = this.#order;
      if (retiring) this.#working.abort();
      const ending = endsState && !this.#setup.app.disposableState ? 'empty' : 'flush';
      await work(signal, () => this.#enter('running'), retiring ? ending : undefined);
      if (!signal.aborted || retiring) return;
    }
  }

  /** Without progress, the last windows of a later stage would never close. */
  async #outlastInput(): Promise<void> {
    if (!this.#setup.outlastsInput || !this.#dispatcher.sourceProgress || this.#isRetiring) return;
    const interval = this.#reportRegularly();
    this.#enter('finished');
    if (!this.#stopping.signal.aborted) await once(this.#stopping.signal, 'abort');
    clearInterval(interval);
  }

  /** Sends a source's progress. */
  #reportRegularly(): NodeJS.Timeout | undefined {
    const [source, sender] = [this.#dispatcher.sourceProgress, this.#progressSender];
    if (!source || !sender) return undefined;
    return setInterval(() => {
      if (sender.isSending || this.#order.paused || !this.#order.active) return;
      const progress = source.report(this.#setup.telemetry.waitingFor);
      if (progress) sender.send(progress);
    }, PROGRESS_MS);
  }

  /** The work of an instance that is not to read. In one process, the run ends when every instance has. */
  readonly #idle: Work = async (signal, begun) => {
    begun();
    if (!this.#setup.inProcess && !signal.aborted) await once(signal, 'abort');
  };

  async #rest(phase: StagePhase, mustRest: () => boolean): Promise<void> {
    while (mustRest() && !this.#stopping.signal.aborted) {
      this.#enter(phase);
      await this.#changed.wait();
    }
    if (this.#stopping.signal.aborted) throw new Interrupted();
  }

  async #activate(): Promise<void> {
    const { spec, binder, telemetry, inProcess } = this.#setup;
    const [state, dispatcher, stopping] = [this.#state, this.#dispatcher, this.#stopping.signal];
    const stores = inputsOf(spec).map((input) =>
      input.deadLetters ? binder.deadLetters(input.group) : undefined,
    );
    const deadLetters = new DeadLetterWriter(spec, stores, telemetry, stopping, inProcess);
    await dispatcher.open();
    await state.open(deadLetters, stopping);
    this.#clock?.restore();
    this.#commits = new CommitPipeline({
      dispatcher,
      deadLetters,
      telemetry,
      store: state.isStateful ? state.app.store : undefined,
      state: state.durable,
      isSource: !spec.input,
      onFailure: (error) => this.#fail(error),
    });
    await this.#commits.recover();
    for (const hook of this.#hooks.start) await this.#whenAvailable(hook);
    // What the hooks wrote is not undone with the first attempt that fails.
    if (state.isStateful) state.app.store.begin();
  }

  /** `state.commit()`. A processor's or sink's changes must wait for the outputs and the position that go with them. */
  async #commitState(): Promise<void> {
    if (this.#setup.spec.input) return;
    const { durable, app } = this.#state;
    await durable?.ensureChangelog().catch((error: unknown) => {
      // Another instance has made the changelog meanwhile. Only a new start reads what that one wrote.
      if (error instanceof FencedError) this.#fail(error);
      throw error;
    });
    await (app.store.hasChanges ? this.#commits!.commit([]) : this.#commits!.settled());
  }

  #whenAvailable<T>(action: () => T | Promise<T>): Promise<T> {
    const isOutage = (error: unknown) => failureKind(error) === 'unavailable';
    return this.#setup.telemetry.retry('a dependency', this.#stopping.signal, action, isOutage);
  }

  /** A `create` that failed half-way is undone before the next try. */
  #createApp<Handler>(create: (context: HandlerContext) => Handler | Promise<Handler>): Promise<Handler> {
    return this.#whenAvailable(async () => {
      const { start, close, timers, end } = this.#hooks;
      start.length = timers.length = end.length = 0;
      for (const hook of close.splice(0).reverse()) await hook();
      return create(this.#context());
    });
  }

  async #create(): Promise<Work> {
    const { app, options, tracer } = this.#setup;
    if (app.type === 'source') return this.#createSource(app);
    const handling = this.#handling();
    if (app.type === 'processor') {
      if (app.eventTime) this.#clock = await createClock(this.#setup, this.#state.app, () => this.#order);
      const first = await this.#createApp((context) => app.create(options, context));
      const handler = app.secondInput
        ? eitherHandler(first, this.#hooks.secondInput, this.#state.app)
        : first;
      const traced = typeof handler === 'function' ? tracer?.processor(handler) : undefined;
      return this.#consume({
        handling,
        handle: processorBatches(traced ?? handler, handling),
        limits: undefined,
      });
    }
    const handler = await this.#createApp((context) => app.create(options, context));
    const handle = sinkBatches(tracer?.sink(handler) ?? handler, this.#dispatcher.emit, handling);
    const limits = app.batch && 'from' in app.batch ? app.batch.from(options) : (app.batch ?? {});
    // Until all shards of a batch are written, the stored marks may need a range for every other message.
    const most = app.exactlyOnce && handling.concurrency > 1 ? MAX_RANGES_PER_ROUTE : Infinity;
    const maxMessages = Math.min(limits.maxMessages ?? Infinity, most);
    return this.#consume({ handling, handle, limits: { ...limits, maxMessages } });
  }

  async #createSource(app: SourceApp): Promise<Work> {
    const { spec, index, options, telemetry, now = Date.now } = this.#setup;
    const { emit, check, pressure } = this.#dispatcher;
    const handler = await this.#createApp((context) => app.create(options, context));
    const rollBack = () => this.#state.isStateful && this.#state.app.store.rollBack();
    return async (signal, begun) => {
      const name = spec.count > 1 ? `${spec.label} instance ${index}` : spec.label;
      const progress = this.#progressSender && new SourceProgress(name, now);
      this.#dispatcher.sourceProgress = progress;
      const watchLogs = progress?.watchLogs ?? (() => () => {});
      const interval = this.#reportRegularly();
      begun();
      const run = { emit, commit: this.#commits!.commit, check, pressure, watchLogs, signal };
      await runSource(handler, run, telemetry, rollBack).finally(() => clearInterval(interval));
    };
  }

  #handling(): Handling {
    const { app, spec, telemetry, poisonDetector } = this.#setup;
    const { input } = spec;
    if (!input) throw new Error(`A ${app.type} needs an input. Put a source or a :destination before it.`);
    const attempts = new Attempts(input.retry, telemetry, this.#stopping.signal, poisonDetector);
    const partitioned = input.group.partitions !== undefined;
    if (!this.#state.isStateful) return { attempts, partitioned, concurrency: input.concurrency };
    const state = this.#state.app;
    let rejectedBefore = 0;
    const transaction: Handling['transaction'] = {
      begin: (message) => {
        rejectedBefore = this.#rejected.length;
        state.begin(message);
        if (message) this.#clock?.begin(message);
      },
      rollBack: () => {
        this.#rejected.length = Math.min(this.#rejected.length, rejectedBefore);
        state.rollBack();
      },
    };
    // One attempt at a time, or undoing one could undo another's changes.
    return { attempts, partitioned, concurrency: 1, transaction, holdsMessages: app.eventTime };
  }

  #consume(parts: Pick<ConsumerParts, 'handling' | 'handle' | 'limits'>): Work {
    const { spec, index, binder, telemetry, poisonDetector, now = Date.now } = this.#setup;
    const state = this.#state;
    const create = () =>
      new Consumer({
        ...parts,
        stage: stageName(spec),
        now,
        clock: this.#clock,
        progressSender: this.#progressSender,
        seen: new Marks().addAll(state.durable?.marks.ranges() ?? []),
        timers: this.#hooks.timers,
        endHooks: this.#hooks.end,
        rejected: this.#rejected,
        state: state.isStateful ? state.app : undefined,
        dispatcher: this.#dispatcher,
        commits: this.#commits!,
        poisonDetector,
        feedsDirectly: spec.output?.link.direct === true,
        telemetry,
      });
    return async (signal, begun, ending) => {
      const instance = { index, count: spec.count };
      const inputs: InputSetup[] = [];
      for (const input of inputsOf(spec)) {
        const { destination } = input.group;
        const subscribe = () => binder.subscribe(input.group, { ...instance, stage: stageName(spec) });
        const subscription = await telemetry.retry('its input', this.#stopping.signal, subscribe);
        const trouble = () => telemetry.waitOf(BROKER) ?? this.#order.upstreamBusy?.[destination];
        inputs.push({ spec: input, subscription, binder, instance, trouble });
      }
      const running = (this.#consumer ??= create()).run(inputs, signal, ending);
      begun();
      await running;
    };
  }

  #context(): HandlerContext {
    const { spec, index, telemetry, address } = this.#setup;
    const epoch = epochOf(spec);
    return {
      stream: spec.stream,
      label: spec.label,
      stageId: stageId(spec),
      instance: { index, count: spec.count },
      log: telemetry.log,
      state: this.#state.app.plain,
      keyed: this.#state.app.keyed,
      eventTime: this.#clock?.forApp ?? NO_EVENT_TIME,
      onSecondInput: (handler) => void (this.#hooks.secondInput = handler),
      epoch,
      marksName: epoch ? `${stageName(spec)}-${epoch}` : stageName(spec),
      atLeastOnce: (reason) => void (telemetry.atLeastOnce = reason),
      address,
      inProcess: this.#setup.inProcess ?? false,
      maxMessageBytes: () => this.#dispatcher.maxMessageBytes,
      reject: (message, error) => this.#rejected.push({ message, error, attempts: 1, isMade: true }),
      count: (name, amount = 1, tags) => void (telemetry.metric('counter', name, tags).value += amount),
      gauge: (name, value, tags) => void (telemetry.metric('gauge', name, tags).value = value),
      reportProblem: (text) => telemetry.setProblem(text),
      onStart: (hook) => this.#hooks.start.push(hook),
      onClose: (hook) => this.#hooks.close.push(hook),
      every: (intervalMs, hook) => this.#hooks.timers.push({ intervalMs, hook }),
      onEnd: (hook) => this.#hooks.end.push(hook),
    };
  }

  #fail(error: unknown): void {
    if (!(error instanceof Interrupted)) this.#failure ??= { error };
    this.stop();
  }

  #enter(phase: StagePhase): void {
    if (this.#phase === phase || this.#phase === 'stopping') return;
    this.#phase = phase;
    this.#setup.onPhase?.(phase);
  }
}
