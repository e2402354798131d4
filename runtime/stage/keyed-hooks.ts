// Fires an app's timers, and runs its hook for each key at the end.
import { hash } from 'node:crypto';
import type { MarkRange } from '../../core/marks/marks.ts';
import type { Sequence } from '../../core/marks/sequence.ts';
import { Message } from '../../core/message.ts';
import type { Awaitable, Result } from '../../sdk/define.ts';
import type { AppState } from '../state/app-state.ts';
import { CLOCKS, KEYED, keyOfEntry, keyPrefix, pastPrefix, readTimerKey } from '../state/entry-keys.ts';
import type { Entry } from '../state/entry.ts';
import type { Timers } from '../state/timers.ts';
import type { Attempts } from './attempts.ts';
import type { Failure } from './dead-letters.ts';
import { type Handling, inTransaction, Outcome } from './handlers.ts';

/** Hooks that run for this long are committed together. */
const STEP_MS = 20;

export interface KeyedHookParts {
  /** `<stream>.<id>`. */
  stage: string;
  state: AppState;
  attempts: Attempts;
  sequence: Sequence;
  /** Called before a timer on event time fires. It may give the time of the outputs. */
  onEventTimer: (at: number) => number | undefined;
  transaction: NonNullable<Handling['transaction']>;
  /** Commits, and resolves when there is room for more. */
  settle: (outcome: Outcome, ranges: MarkRange[]) => Promise<void>;
}

/** An entry of state as a dead letter that can be read, but not replayed. */
export function entryAsFailure({ key, value }: Entry, reason: string): Failure {
  const path = key.slice(1).split('\0').filter(Boolean);
  const error = `${reason} It is no message, so it cannot be replayed.`;
  const message = new Message(`{"entry":${JSON.stringify(path)},"value":${value}}`);
  return { message, error, attempts: 0, replay: { refuse: error }, isMade: true };
}

interface Call {
  stored: string;
  keyHash: number | null;
  cause: string;
  hook: () => Awaitable<Result>;
}

export class KeyedHooks {
  readonly #parts: KeyedHookParts;
  readonly #run: (call: Call) => Promise<void> | void;
  #outputTime: number | undefined;
  #step = { outcome: new Outcome(), ranges: [] as MarkRange[], started: 0 };

  constructor(parts: KeyedHookParts) {
    this.#parts = parts;
    this.#run = inTransaction(parts, ({ stored, keyHash, cause, hook }: Call) => {
      parts.state.selectKey(stored, keyHash);
      this.#outputTime = undefined;
      const result = hook();
      if (result instanceof Promise) return result.then((given) => this.#collect(given, stored, cause));
      return this.#collect(result, stored, cause);
    });
  }

  /** When the next timer on the wall clock may be due. */
  get dueAt(): number {
    const { hook, earliest } = this.#parts.state.timers;
    return hook ? earliest : Infinity;
  }

  /** Fires the timers on the wall clock that are due, for one step at most, so that messages get their turn too. */
  async fireDue(): Promise<void> {
    const { timers, keyed } = this.#parts.state;
    await this.#fireStep(timers, keyed.now(), false);
  }

  /** Fires every timer on event time up to the clock, including those that they set. */
  async fireEventTimers(clock: number, isFinal = false): Promise<void> {
    const timers = this.#parts.state.eventTimers;
    while (timers.hook && clock > -Infinity && timers.earliest <= clock && timers.earliest < Infinity)
      await this.#fireStep(timers, clock, isFinal);
  }

  /** Fires every timer that is set now, whatever its time, and then runs the app's hook for each key. */
  async end(): Promise<void> {
    const { state } = this.#parts;
    await this.fireEventTimers(Infinity, true);
    state.isEnding = true;
    while (this.dueAt < Infinity) await this.#fireStep(state.timers, Infinity, true);
    this.#step.started = performance.now();
    const { end } = state.hooks;
    for (let from = KEYED.from; end;) {
      const [entry] = state.store.scan(from, KEYED.to);
      if (!entry) break;
      const stored = keyOfEntry(entry.key);
      await this.#attempt(stored, entry.hash, 'end', end);
      if (this.#isStepOver()) await this.#finishStep();
      from = pastPrefix(keyPrefix(stored));
    }
    await this.#finishStep();
  }

  /** Dead-letters all that is left in the state. */
  async abandon(): Promise<void> {
    const { store } = this.#parts.state;
    store.save();
    for (const entry of store.scanSaved()) {
      // What has a lifetime was going to be forgotten anyway.
      if (entry.expiresAt === 0 && !entry.key.startsWith(CLOCKS.from)) {
        this.#step.outcome.failures.push(
          entryAsFailure(entry, 'The stage still held this entry of state when it ended.'),
        );
      }
      store.put(entry.key, undefined, 0, null);
      if (this.#isStepOver()) await this.#finishStep();
    }
    await this.#finishStep();
  }

  /** Fires timers in the order of their times, and commits. */
  async #fireStep(timers: Timers, upTo: number, isFinal: boolean): Promise<void> {
    const { state, onEventTimer } = this.#parts;
    this.#step.started = performance.now();
    let hasFired = false;
    let next: number;
    do {
      next = timers.earliest = Infinity;
      for (const { key, hash } of state.store.scan(timers.range.from, timers.range.to)) {
        const { at, stored, tag } = readTimerKey(key);
        // A hook has set an earlier timer, which this scan would pass over.
        if (at > upTo || at > timers.earliest || (hasFired && this.#isStepOver())) {
          next = at;
          break;
        }
        hasFired = true;
        const pending = this.#attempt(stored, hash, key, () => {
          timers.deleteEntry(key);
          if (timers === state.eventTimers) this.#outputTime = onEventTimer(at);
          return timers.hook!({ at, tag, isFinal });
        });
        if (pending) await pending;
      }
      timers.earliest = Math.min(timers.earliest, next);
    } while (timers.earliest <= upTo && timers.earliest < Infinity && !this.#isStepOver());
    if (hasFired) await this.#finishStep();
  }

  /** A hook has no input to dead-letter, so one that keeps failing stops the stage, with its state as it was. */
  #attempt(
    stored: string,
    keyHash: number | null,
    cause: string,
    hook: () => Awaitable<Result>,
  ): Promise<void> | undefined {
    const run = () => this.#run({ stored, keyHash, cause, hook });
    try {
      return run()?.catch((error: unknown) => this.#recover(error, run));
    } catch (error) {
      return this.#recover(error, run);
    }
  }

  async #recover(error: unknown, run: () => unknown): Promise<void> {
    const attempted = await this.#parts.attempts.recover(error, run);
    if (!('value' in attempted)) throw attempted.error;
  }

  /** The outputs' ids follow from the key and the timer. */
  #collect(result: Result, stored: string, cause: string): void {
    if (result === undefined || result === null) return;
    const { stage, sequence } = this.#parts;
    const input = [new Message('')];
    const id = hash('sha256', `${stage}\0${stored}\0${cause}`).slice(0, 32);
    const times = this.#outputTime === undefined ? undefined : [this.#outputTime];
    const [range] = sequence.number(input, { id, times }) as [MarkRange];
    const { ranges } = this.#step;
    const last = ranges.at(-1);
    if (last && last[2][0] === range[1][0]) ranges[ranges.length - 1] = [last[0], last[1], range[2]];
    else ranges.push(range);
    this.#step.outcome.outputs.add(result, input[0]!);
  }

  #isStepOver(): boolean {
    return performance.now() - this.#step.started > STEP_MS;
  }

  async #finishStep(): Promise<void> {
    const { outcome, ranges } = this.#step;
    await this.#parts.settle(outcome, ranges);
    this.#step = { outcome: new Outcome(), ranges: [], started: performance.now() };
  }
}
