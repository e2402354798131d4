import type { DeadLetter } from '../../binders/binder.ts';
import { PermanentError } from '../../core/errors.ts';
import type { MarkRange } from '../../core/marks/marks.ts';
import { Wakeup } from '../../core/wakeup.ts';
import type { Emit } from '../../sdk/define.ts';
import type { DurableState, PendingCommit } from '../state/durable-state.ts';
import type { StateStore } from '../state/store.ts';
import type { Progress } from '../time/progress.ts';
import type { Batch } from './batch-reader.ts';
import type { DeadLetterWriter, Failure } from './dead-letters.ts';
import type { Dispatcher, Refused } from './dispatcher.ts';
import type { Outcome } from './handlers.ts';
import { NO_INPUT, Outputs } from './outputs.ts';
import type { Telemetry } from './telemetry.ts';

/** Input that is handled but not yet acknowledged, or output that is not yet durable. */
const MAX_UNSETTLED_BYTES = 2 * 1024 * 1024;
const MAX_UNSETTLED_STEPS = 512;

export interface CommitPipelineParts {
  dispatcher: Dispatcher;
  deadLetters: DeadLetterWriter;
  telemetry: Telemetry;
  /** Set if the app has state. A refused output is then dead-lettered itself, since its input has taken effect. */
  store: StateStore | undefined;
  /** Set if the stage commits to a changelog. */
  state: DurableState | undefined;
  isSource: boolean;
  onFailure: (error: unknown) => void;
}

interface Work {
  outputs: Outputs;
  deadLetters: DeadLetter[];
  ranges: readonly MarkRange[];
}

/**
 * Makes the results of the handler durable while it goes on with the next batch. For each part of a batch, the order
 * is: the commit to the changelog, if the stage has one; the dead letters; the outputs; and last the acknowledgement.
 * Dead letters go before outputs because the outputs' marks say that the failed messages are taken care of.
 */
export class CommitPipeline {
  readonly #parts: CommitPipelineParts;
  readonly #progress = new Wakeup();
  /** Ends when the last step has finished. */
  #tail = Promise.resolve();
  /** Ends when the outputs so far have been given to the dispatcher. Undefined if they all have. */
  #dispatched: Promise<unknown> | undefined;
  #bytes = 0;
  #steps = 0;
  #failure: { error: unknown } | undefined;
  #quiet: NodeJS.Timeout | undefined;

  constructor(parts: CommitPipelineParts) {
    this.#parts = parts;
  }

  /** Sends what an earlier owner of the state had committed and may not have sent, then commits the first time. */
  async recover(): Promise<void> {
    const { state, deadLetters, dispatcher, isSource } = this.#parts;
    if (!state || (state.isNew && isSource)) return;
    const unsent = state.unsent.splice(0);
    const among = unsent.reduce((total, { effects }) => total + effects.deadLetters.length, 0);
    for (const { number, effects } of unsent) {
      const outputs = new Outputs();
      for (const [destination, messages] of effects.outputs) {
        for (const message of messages) outputs.put(message, destination ?? undefined);
      }
      await deadLetters.write(await deadLetters.missing(effects.deadLetters, among));
      const refused = await dispatcher.send(outputs, effects.ranges);
      if (isSource && refused[0]) throw this.#refusal(refused[0]);
      await this.#deadLetterRefused(refused);
      await state.markSent(number);
    }
    await state.commitChanges();
  }

  /** Takes what came of part of a batch, or of a hook, together with the changes to the state so far. */
  settle(outcome: Outcome, ranges: readonly MarkRange[], placeOf?: PlaceOf): void {
    const { outputs, failures, dropped } = outcome;
    const placed = (failure: Failure) => ({ ...placeOf?.(failure.message), ...failure });
    const deadLetters = failures.length > 0 ? this.#parts.deadLetters.make(failures.map(placed)) : [];
    void this.#start({ outputs, deadLetters, ranges }, async (refused) => {
      await this.#deadLetterRefused(refused, placed);
      this.#parts.telemetry.counters.dropped += dropped;
      outcome.onSettled?.();
    });
  }

  /** Acknowledges the batch once all that was given to `settle` so far is durable. */
  acknowledge(batch: Batch): void {
    const { bytes } = batch;
    // Not the deliveries, whose records would stay in memory until then.
    const acks = batch.deliveries.map(({ ack }) => ack);
    const { length } = batch.messages;
    this.#bytes += bytes;
    void this.#enqueue(async () => {
      for (const ack of acks) ack();
      this.#parts.telemetry.inFlight -= length;
      this.#bytes -= bytes;
    });
  }

  /** Sends it behind all that was given so far. Resolves once the broker has it, and never rejects. */
  async sendProgress(progress: Progress): Promise<void> {
    try {
      await this.#dispatched;
      if (!this.#failure) await this.#parts.dispatcher.sendProgress(progress);
    } catch {
      // Whatever keeps it from being sent keeps the messages too, and they report it.
    }
  }

  /** A source's messages, together with the changes to its state. */
  readonly commit: Emit = async (messages, provenance) => {
    const { dispatcher, store, telemetry } = this.#parts;
    let entered: ReturnType<Dispatcher['enter']>;
    try {
      // Once they are in the changelog, a crash would leave the next owner with messages that it can never send.
      entered = dispatcher.enter(messages, provenance, true);
    } catch (error) {
      store?.rollBack();
      throw this.#refusal({ error });
    }
    const { outputs, ranges, count } = entered;
    const undo = store?.begin();
    let refusal: Refused | undefined;
    telemetry.inFlight += count;
    await this.#start({ outputs, deadLetters: [], ranges }, async (refused) => {
      if (!(refusal = refused[0]) || !undo) return;
      store!.rollBack(undo);
      void this.#start({ outputs: new Outputs(), deadLetters: [], ranges: [] }, async () => {});
    });
    if (refusal) await this.#tail;
    telemetry.inFlight -= count;
    if (this.#failure) throw this.#failure.error;
    if (refusal) throw this.#refusal(refusal);
  };

  /** Resolves when there is room for more work. */
  async room(): Promise<void> {
    const { dispatcher, state } = this.#parts;
    if (state?.isCheckpointDue) await this.#tail;
    const isFull = () =>
      this.#steps >= MAX_UNSETTLED_STEPS ||
      Math.max(this.#bytes, dispatcher.heldBytes) >= MAX_UNSETTLED_BYTES;
    while (isFull() && !this.#failure) await this.#progress.wait();
  }

  /** False while a crash now could make the next owner of the state send something again. */
  get isAtRest(): boolean {
    return this.#steps === 0 && !this.#parts.state?.hasUnrecordedSends;
  }

  /** Calls back once all that was given so far is with the broker, and never after a failure. */
  onceSent(callback: () => void): void {
    void this.#tail.then(() => this.#failure ?? callback());
  }

  settled(): Promise<void> {
    return this.#tail;
  }

  /** Waits for what is under way, and leaves the next owner nothing to send again. */
  async close(): Promise<void> {
    await this.#tail;
    clearTimeout(this.#quiet);
    this.#recordSends();
    await this.#tail;
  }

  #start(work: Work, finish: (refused: Refused[]) => Promise<void>): Promise<void> {
    const { state } = this.#parts;
    const commit = this.#commitChanges(work);
    const waitingBytes = commit?.bytes ?? 0;
    this.#bytes += waitingBytes;
    const sending = this.#dispatchInTurn(work, commit?.durable);
    sending.catch(() => {}); // The step below reports it, in its turn.
    return this.#enqueue(async () => {
      await finish(await sending);
      this.#bytes -= waitingBytes;
      if (!commit) return;
      await state!.markSent(commit.number);
      this.#quiet =
        this.#quiet?.refresh() ?? setTimeout(() => this.#recordSends(), state!.limits.recordSendsMs).unref();
    });
  }

  /** A failure ends the stage even if a source catches it, since the store has given up its changes. */
  #commitChanges({ outputs, deadLetters, ranges }: Work): PendingCommit | undefined {
    const { state, store, onFailure } = this.#parts;
    try {
      if (!state) store?.takeChanges();
      return state?.commit({ outputs: outputs.groups(), deadLetters, ranges });
    } catch (error) {
      onFailure(error);
      throw error;
    }
  }

  /** Outputs keep their order, so once some have to wait, all that follow wait behind them. */
  #dispatchInTurn({ outputs, deadLetters, ranges }: Work, durable?: Promise<void>): Promise<Refused[]> {
    const { dispatcher } = this.#parts;
    if (!durable && deadLetters.length === 0 && !this.#dispatched) return dispatcher.send(outputs, ranges);
    const dispatched = Promise.all([this.#dispatched, durable]).then(async () => {
      await this.#parts.deadLetters.write(deadLetters);
      if (this.#dispatched === dispatched) this.#dispatched = undefined;
      return { sending: dispatcher.send(outputs, ranges) };
    });
    this.#dispatched = dispatched;
    return dispatched.then(({ sending }) => sending);
  }

  #recordSends(): void {
    const { state } = this.#parts;
    if (!state?.hasUnrecordedSends || this.#failure) return;
    const { number, durable } = state.recordSends();
    durable.catch(() => {});
    void this.#enqueue(() => durable.then(() => state.markSent(number)));
  }

  /** After a step has failed, no later one runs: it could acknowledge past the gap. */
  #enqueue(step: () => Promise<void>): Promise<void> {
    this.#steps++;
    return (this.#tail = this.#tail.then(async () => {
      try {
        if (!this.#failure) await step();
      } catch (error) {
        this.#failure = { error };
        this.#parts.onFailure(error);
      }
      this.#steps--;
      this.#progress.notify();
    }));
  }

  #refusal({ error }: Pick<Refused, 'error'>): PermanentError {
    return new PermanentError(this.#parts.telemetry.describe(error), { cause: error });
  }

  async #deadLetterRefused(refused: Refused[], placed = (failure: Failure) => failure): Promise<void> {
    if (refused.length === 0) return;
    const { deadLetters, store } = this.#parts;
    const failures = refused.map(({ message, input, destination, error }): Failure =>
      store || input === NO_INPUT
        ? { message, error, attempts: 1, replay: { output: destination ?? null } }
        : { message: input, error, attempts: 1 },
    );
    await deadLetters.write(deadLetters.make(failures.map(placed)));
  }
}

type PlaceOf = (message: Failure['message']) => Pick<Failure, 'partition' | 'isOfSecondInput'>;
