// An app's timers on one clock. They are entries of its state, in the order of their times.
import type { Awaitable, Result } from '../../sdk/result.ts';
import type { Timer } from '../../sdk/state.ts';
import { type KeyRange, timerKey } from './entry-keys.ts';
import type { StateStore } from './store.ts';

export interface TimerParts {
  range: KeyRange;
  store: () => StateStore;
  /** The key of the message or timer that is being handled. */
  key: () => { stored: string; hash: number };
}

export class Timers {
  readonly range: KeyRange;
  hook: ((timer: Timer) => Awaitable<Result>) | undefined;
  /** No timer is due before this time. */
  earliest = -Infinity;
  /** How many are set. It is known only after `restoreCount`. */
  count = 0;
  wereUsed = false;
  readonly #parts: TimerParts;
  #countBeforeAttempt = 0;

  constructor(parts: TimerParts) {
    this.#parts = parts;
    this.range = parts.range;
  }

  set(at: number, tag: string): void {
    if (Number.isNaN(at)) throw new RangeError("A timer's time must be a number of milliseconds.");
    const [store, { stored, hash }] = [this.#parts.store(), this.#parts.key()];
    const key = timerKey(this.range, at, stored, tag);
    if (store.get(key)) return;
    store.put(key, '0', 0, hash);
    this.count++;
    this.wereUsed = true;
    this.earliest = Math.min(this.earliest, at);
  }

  delete(at: number, tag: string): void {
    this.deleteEntry(timerKey(this.range, at, this.#parts.key().stored, tag));
  }

  deleteEntry(key: string): void {
    const store = this.#parts.store();
    if (!store.get(key)) return;
    store.put(key, undefined, 0, null);
    this.count--;
  }

  begin(): void {
    this.#countBeforeAttempt = this.count;
  }

  rollBack(): void {
    this.count = this.#countBeforeAttempt;
  }

  /** Sets the count from a saved one or, if there is none, by scanning all timers. */
  restoreCount(saved: number | undefined): void {
    this.count = saved ?? 0;
    if (saved === undefined)
      for (const _ of this.#parts.store().scan(this.range.from, this.range.to)) this.count++;
  }
}
