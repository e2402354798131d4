import { audienceOf, deadLetterAudienceOf } from '../../binders/mark-header.ts';
import { divideRanges } from '../../core/marks/divide.ts';
import type { MarkRange } from '../../core/marks/marks.ts';
import type { Message } from '../../core/message.ts';
import type { BatchLimits, Result } from '../../sdk/define.ts';
import type { AppState } from '../state/app-state.ts';
import type { EventClock } from '../time/event-clock.ts';
import { combine, type Progress } from '../time/progress.ts';
import { PROGRESS_MS, type ProgressSender } from '../time/sender.ts';
import type { Batch, Reading } from './batch-reader.ts';
import type { CommitPipeline } from './commit-pipeline.ts';
import type { Failure } from './dead-letters.ts';
import type { Dispatcher } from './dispatcher.ts';
import { type BatchHandler, type Handling, inTransaction, Outcome } from './handlers.ts';
import { KeyedHooks } from './keyed-hooks.ts';
import { NO_INPUT } from './outputs.ts';
import type { PoisonDetector } from './poison-detector.ts';
import { type InputSetup, StageInput } from './stage-input.ts';
import { TwoReaders } from './two-readers.ts';
import { type Telemetry, yieldToEventLoop } from './telemetry.ts';

/** A processor's outputs are sent about this often, however slow its handler and however large the batch. */
const SLICE_MS = 20;
/** A commit writes each changed entry once, so a stateful stage with a backlog is faster if it commits less often. */
const STATEFUL_SLICE_MS = 80;
const MAX_SLICE = 16_384;

/** Node's timers take no longer delay. */
const LONGEST_DELAY_MS = 2 ** 31 - 1;

export type Hook = () => Result | Promise<Result>;

/** What the last run of a stage does once its input has ended: send what it holds back, or also empty its state. */
export type Ending = 'flush' | 'empty';

export interface ConsumerParts extends Pick<Reading, 'seen' | 'now'> {
  /** `<stream>.<id>`. */
  stage: string;
  /** Set for an app that works by event time. */
  clock: EventClock | undefined;
  /** Set if a later stage works by event time. */
  progressSender: ProgressSender | undefined;
  handle: BatchHandler;
  handling: Handling;
  /** A sink's. A processor has none, and its batches are sliced by time. */
  limits: BatchLimits | undefined;
  timers: { intervalMs: number; hook: Hook }[];
  endHooks: Hook[];
  /** What the app has passed to `reject` since the last commit. */
  rejected: Failure[];
  /** Set for an app with state. */
  state: AppState | undefined;
  dispatcher: Dispatcher;
  commits: CommitPipeline;
  poisonDetector: PoisonDetector | undefined;
  /** Its outputs go straight to a stage in the same process. */
  feedsDirectly: boolean;
  telemetry: Telemetry;
}

/** The loop of a processor or sink: take a batch, handle it, and hand the results over to be committed. */
export class Consumer {
  readonly #parts: ConsumerParts;
  readonly #keyed: KeyedHooks | undefined;
  readonly #minSlice: number;
  #slice: number;
  #turn: Promise<unknown> = Promise.resolve();
  #alarm: { at: number; timeout: NodeJS.Timeout } | undefined;
  /** Set while it runs. */
  #stop: (() => void) | undefined;
  #isEmptying = false;
  #inputs: StageInput[] = [];
  /** The latest of each input. */
  #progress: (Progress | undefined)[] = [];
  #twoReaders: TwoReaders | undefined;

  constructor(parts: ConsumerParts) {
    const { stage, state, handling, dispatcher, commits } = parts;
    const { concurrency, attempts, transaction } = handling;
    this.#parts = parts;
    this.#slice = this.#minSlice = concurrency > 1 ? 8 * concurrency : 1;
    const settle = async (outcome: Outcome, ranges: MarkRange[]) => {
      this.#settle(outcome, ranges);
      await Promise.all([commits.room(), yieldToEventLoop()]);
    };
    this.#keyed =
      state &&
      new KeyedHooks({
        stage,
        state,
        attempts,
        sequence: dispatcher.sequence,
        onEventTimer: (at) => parts.clock!.beginTimer(at),
        transaction: transaction!,
        settle,
      });
  }

  /** Returns, with everything committed, when the signal is aborted or the input has ended. */
  async run(setups: InputSetup[], signal: AbortSignal, ending?: Ending): Promise<void> {
    const { stage, limits = {}, seen, now, timers, commits, telemetry, clock, progressSender } = this.#parts;
    const inputs = (this.#inputs = setups.map((setup, input) => {
      const { contentType, group } = setup.spec;
      const audiences = [audienceOf(group.destination), deadLetterAudienceOf(stage)];
      return new StageInput(setup, { input, now, limits, contentType, seen, audiences });
    }));
    this.#progress = inputs.map(() => undefined);
    telemetry.subscriptions = inputs.map(({ subscription }) => subscription);
    const readers = inputs.map((input) => input.reader);
    this.#twoReaders = readers.length > 1 ? new TwoReaders(readers, () => clock?.pausedInput) : undefined;
    const reader = this.#twoReaders ?? readers[0]!;
    const stop = (this.#stop = () => inputs.forEach(({ subscription }) => subscription.stop()));
    if (signal.aborted) stop();
    signal.addEventListener('abort', stop);
    const intervals = timers.map(({ intervalMs, hook }) =>
      this.#repeat(() => this.#runHook(hook), intervalMs, stop),
    );
    if (clock || progressSender)
      intervals.push(this.#repeat(() => this.#followProgress(), PROGRESS_MS, stop));
    const stopTimers = () => {
      intervals.forEach(clearInterval);
      clearTimeout(this.#alarm?.timeout);
      this.#alarm = this.#stop = undefined;
    };
    try {
      this.#setAlarm();
      for (let batch = await reader.next(); batch; batch = await reader.next()) {
        await this.#inTurn(this.#handleBatch.bind(this, batch));
        await commits.room();
      }
      stopTimers();
      await this.#turn;
      if (ending || !signal.aborted) await this.#end(ending);
    } finally {
      stopTimers();
      signal.removeEventListener('abort', stop);
      await this.#turn.catch(() => {});
      await commits.settled();
      telemetry.subscriptions = [];
      telemetry.unhandled = 0;
      await Promise.all(inputs.map(({ subscription }) => subscription.close()));
    }
  }

  /** Fires the timers that are due by the stage's clock, for a test that has moved it. */
  async fireTimers(): Promise<void> {
    const { state, commits, clock, progressSender } = this.#parts;
    if (this.#stop && (clock || progressSender)) await this.#inTurn(() => this.#followProgress(true));
    while (progressSender?.isSending) await yieldToEventLoop();
    while (this.#stop && this.#keyed && this.#keyed.dueAt <= state!.keyed.now())
      await this.#inTurn(() => this.#keyed!.fireDue());
    await commits.settled();
  }

  /** Why no progress is coming from an input, if none is. */
  silenceOf(input: number): string | undefined {
    return this.#stop ? this.#inputs[input]?.silence() : 'this stage, which is not reading';
  }

  /** Moves the clock by what the inputs have reported, fires its timers, and tells the next stage. */
  async #followProgress(isForced = false): Promise<void> {
    const { clock, progressSender, state } = this.#parts;
    const news = [...this.#inputs.entries()].filter(([, input]) => isForced || input.hasNews);
    // A new order from the server may have ended the pause of an input.
    if (news.length === 0) return this.#twoReaders?.changed.notify();
    for (const [at, input] of news) {
      this.#progress[at] = input.progress();
      clock?.advance(at, this.#progress[at]);
    }
    if (clock) await this.#keyed!.fireEventTimers(clock.value);
    const ceiling = clock?.ceiling;
    if (ceiling) this.#parts.commits.onceSent(() => (clock.sentCeiling = ceiling));
    this.#twoReaders?.changed.notify();
    if (!this.#progress.every((each) => each !== undefined)) return;
    const sendsFromTimers = state?.eventTimers.wereUsed === true && this.#inputs.length === 1;
    const progress = combine(this.#progress);
    progressSender?.relay(clock ? { ...progress, ceiling: clock.ceiling } : progress, sendsFromTimers);
  }

  /** The handler and the hooks never overlap. A failure carries on to all later turns. */
  #inTurn(work: () => Promise<void>): Promise<unknown> {
    return (this.#turn = this.#turn.then(work).then(() => this.#setAlarm()));
  }

  #setAlarm(): void {
    const [keyed, stop] = [this.#keyed, this.#stop];
    if (!keyed || !stop || keyed.dueAt >= (this.#alarm?.at ?? Infinity)) return;
    clearTimeout(this.#alarm?.timeout);
    const ring = () =>
      void this.#inTurn(async () => {
        this.#alarm = undefined;
        await keyed.fireDue();
      }).catch(stop);
    const delay = Math.max(0, Math.min(LONGEST_DELAY_MS, keyed.dueAt - this.#parts.state!.keyed.now()));
    this.#alarm = { at: keyed.dueAt, timeout: setTimeout(ring, delay) };
  }

  #repeat(work: () => Promise<void>, intervalMs: number, onFailure: () => void): NodeJS.Timeout {
    let due = false;
    return setInterval(() => {
      if (due) return;
      due = true;
      this.#inTurn(work).then(() => (due = false), onFailure);
    }, intervalMs);
  }

  async #end(ending: Ending | undefined): Promise<void> {
    const { clock } = this.#parts;
    clock?.end();
    if (clock) await this.#keyed!.fireEventTimers(clock.value);
    await this.#keyed?.end();
    for (const hook of this.#parts.endHooks) await this.#runHook(hook);
    if (ending !== 'empty') return;
    this.#isEmptying = true;
    await this.#keyed?.abandon();
  }

  async #runHook(hook: Hook): Promise<void> {
    const { handling, commits, dispatcher, rejected, state } = this.#parts;
    await commits.room();
    const run = inTransaction(handling, async (): Promise<Outcome> => {
      const outcome = new Outcome();
      outcome.outputs.add(await hook(), NO_INPUT);
      return outcome;
    });
    const attempted = await run(undefined).then(
      (value) => ({ value }),
      (error: unknown) => handling.attempts.recover(error, () => run(undefined)),
    );
    if (!('value' in attempted)) throw attempted.error;
    const { outputs } = attempted.value;
    if (outputs.groups().length + rejected.length === 0 && !state?.store.hasChanges) return;
    this.#settle(attempted.value, dispatcher.sequence.number(outputs.main.messages));
  }

  async #handleBatch(batch: Batch): Promise<void> {
    const { commits, clock, progressSender, state, poisonDetector } = this.#parts;
    if (state) state.input = batch.input;
    clock?.takeStamps(batch.messages);
    const isSuspect = poisonDetector?.admit(batch.messages) === 'one by one';
    this.#admit(batch);
    await (isSuspect ? this.#handleOneByOne(batch, poisonDetector) : this.#handleInSlices(batch));
    if (clock || progressSender) this.#inputs[batch.input]!.took(batch);
    clock?.endBatch(batch.input, batch.progress);
    if (clock?.mustSave) this.#settle(new Outcome(), []);
    commits.acknowledge(batch);
    if (!isSuspect) return;
    await commits.settled();
    poisonDetector.forget(batch.messages);
  }

  /** Counts the batch, and settles what it holds that is not for the handler. */
  #admit(batch: Batch): void {
    const { telemetry } = this.#parts;
    telemetry.counters.received += batch.corrupt.length;
    telemetry.counters.repeated += batch.repeats;
    telemetry.inFlight += batch.messages.length;
    telemetry.unhandled += batch.messages.length;
    if (batch.corrupt.length > 0 || (batch.messages.length === 0 && batch.ranges.length > 0)) {
      const outcome = new Outcome();
      for (const failure of batch.corrupt) outcome.failures.push(failure);
      this.#settle(outcome, batch.messages.length === 0 ? batch.ranges : [], batch);
    }
  }

  async #handleInSlices(batch: Batch): Promise<void> {
    const { commits, state } = this.#parts;
    const sliceMs = state ? STATEFUL_SLICE_MS : SLICE_MS;
    let rest: readonly Message[] = batch.messages;
    let restRanges: readonly MarkRange[] = batch.ranges;
    while (rest.length > 0) {
      if (rest !== batch.messages) await Promise.all([commits.room(), yieldToEventLoop()]);
      const size = this.#parts.limits ? (this.#parts.limits.maxMessages ?? Infinity) : this.#slice;
      const groups = size >= rest.length ? [rest] : [rest.slice(0, size), rest.slice(size)];
      const [ranges, later = []] = divideRanges(restRanges, groups);
      const slice = groups[0] as Message[];
      const outcome = new Outcome();
      const ms = await this.#handle(slice, outcome, ranges!, batch);
      this.#settle(outcome, ranges!, batch);
      if (ms > sliceMs) this.#slice = Math.max(this.#minSlice, Math.floor((slice.length * sliceMs) / ms));
      else if (slice.length === size) this.#slice = Math.min(MAX_SLICE, size * 2);
      [rest, restRanges] = [groups[1] ?? [], later];
    }
  }

  /** After repeated crashes in a batch, pauses between its messages show which of them is the cause. */
  async #handleOneByOne(batch: Batch, poisonDetector: PoisonDetector): Promise<void> {
    const { commits, telemetry } = this.#parts;
    telemetry.log.warn('This batch has crashed the stage repeatedly. Handling it message by message.');
    await commits.settled();
    const quietPlaces = poisonDetector.quietPlaces(batch.messages);
    const shares = divideRanges(
      batch.ranges,
      batch.messages.map((message) => [message]),
    );
    let count = 0;
    for (const [at, message] of batch.messages.entries()) {
      const outcome = new Outcome();
      if (poisonDetector.isDeadly(message)) {
        const error = "The message crashed the stage each time that it was handled. See the stage's log.";
        outcome.failures.push({ message, error, attempts: 2 });
        telemetry.countProgress()(1, 1);
      } else {
        await Promise.all([commits.room(), yieldToEventLoop()]);
        poisonDetector.handlingAlone(message, at, ++count);
        await this.#handle([message], outcome, shares[at]!, batch);
      }
      if (count === 0 || !quietPlaces.has(at)) {
        this.#settle(outcome, shares[at]!, batch);
        continue;
      }
      await poisonDetector.quietSpell();
      // Writing the output may be what crashes. But a fused stage answers for its own input.
      if (this.#parts.feedsDirectly) poisonDetector.acquit();
      this.#settle(outcome, shares[at]!, batch);
      await Promise.race([commits.settled(), poisonDetector.quietSpell()]);
      poisonDetector.acquit();
      await commits.settled();
      count = 0;
    }
  }

  /** Returns the milliseconds that the handler took. */
  async #handle(
    given: Message[],
    outcome: Outcome,
    ranges: readonly MarkRange[],
    { replays }: Batch,
  ): Promise<number> {
    const { handle, telemetry } = this.#parts;
    const messages = replays ? given.filter((message) => !replays.has(message)) : given;
    const started = performance.now();
    const progress = telemetry.countProgress();
    if (messages.length > 0) await handle(messages, outcome, ranges, progress);
    progress(given.length, given.length);
    const ms = performance.now() - started;
    for (const message of messages === given ? [] : given) {
      const replay = replays!.get(message);
      if (replay && 'output' in replay) outcome.outputs.put(message, replay.output ?? undefined);
      else if (replay) outcome.failures.push({ message, error: replay.refuse, attempts: 0, replay });
    }
    return ms;
  }

  #settle(outcome: Outcome, ranges: readonly MarkRange[], batch?: Batch): void {
    const { rejected, commits, clock } = this.#parts;
    if (!this.#isEmptying) clock?.save();
    for (const failure of rejected.splice(0)) outcome.failures.push(failure);
    // Not the batch itself, which would keep all its messages in memory until they are sent.
    const [partitions, first] = [batch?.partitions, batch?.deliveries[0]?.partition];
    const isOfSecondInput = batch?.input === 1 || undefined;
    commits.settle(outcome, ranges, (message) => ({
      partition: partitions?.get(message) ?? first,
      isOfSecondInput,
    }));
  }
}
