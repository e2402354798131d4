// The state of one key: a head record and its panes. The newest pane is stored inside the head, so that an in-order
// message costs one read and one write. Earlier panes have entries of their own.
import type { EventTime, KeyedMap, KeyedValue } from '../../../sdk/index.ts';
import { sortableTime, wakeBy } from '../../../sdk/kit/time/index.ts';
import type { Accumulators } from './aggregates.ts';

/** Up to this many earlier panes are listed in the head, which spares a search for them. */
const MAX_LISTED_PANES = 8;

/** The accumulators of a stretch of time: a slice of fixed windows, a session, or all time. Never changed in place. */
export interface Pane {
  /** Orders the panes of a key: the start of a slice, or the end of a session. */
  readonly at: number;
  readonly accumulators: Accumulators;
  /** A stable id under which the pane's multisets are stored. Sessions need one, because their `at` changes. */
  readonly id?: number;
}

export interface Head<P extends Pane = Pane> {
  /** The windows and the accumulators that this state was made for. */
  layout: string;
  /** The key, as JSON text. */
  key: string;
  /** The latest time of a message. */
  latest: number;
  newest?: P;
  /** The `at` of each earlier pane, or once they are many, their number. */
  earlier?: readonly number[] | number;
  /** Every window that ends before this time has been sent. */
  nextEnd?: number;
  /** The time of the key's one timer. */
  timer?: number;
  /** The running total of sliding windows. See sliding-total.ts. */
  cursor?: unknown;
  /** Time ranges whose messages are in no pane, because a stream update changed the windows. */
  lost?: readonly (readonly [from: number, to: number])[];
}

export interface Stores {
  heads: KeyedValue<Head>;
  panes: KeyedMap<Pane>;
  eventTime: EventTime;
}

export class KeyState<P extends Pane = Pane> {
  /** A copy of the stored head. Changes take effect only once it is saved. */
  readonly head: Head<P>;
  readonly #stores: Stores;

  constructor(stores: Stores, head: Head<P>) {
    this.#stores = stores;
    // Spreading is several times slower, since heads that were read from JSON lack different fields.
    const { layout, key, latest, newest, earlier, nextEnd, timer, cursor, lost } = head;
    this.head = { layout, key, latest, newest, earlier, nextEnd, timer, cursor, lost };
  }

  get(at: number): P | undefined {
    const { newest, earlier } = this.head;
    if (newest && at >= newest.at) return at === newest.at ? newest : undefined;
    return typeof earlier === 'number' || earlier?.includes(at) ? this.#read(at) : undefined;
  }

  /** The first pane at or after `from`. */
  first(from = -Infinity): P | undefined {
    const { newest, earlier } = this.head;
    if (typeof earlier === 'number') {
      const [pane] = this.between(from, Infinity);
      return pane;
    }
    const at = earlier?.find((each) => each >= from);
    return at !== undefined ? this.#read(at) : newest && newest.at >= from ? newest : undefined;
  }

  /** In order, from `from` up to, but not including, `to`. Panes may be changed or removed along the way. */
  *between(from: number, to: number): Iterable<P> {
    const { newest, earlier = [] } = this.head;
    if (typeof earlier === 'number') {
      const range = { from: sortableTime(from), to: sortableTime(to) };
      for (const [, pane] of this.#stores.panes.entries(range)) yield pane as P;
    } else for (const at of earlier) if (at >= from && at < to) yield this.#read(at)!;
    if (newest && newest.at >= from && newest.at < to) yield newest;
  }

  add(pane: P): void {
    const { head } = this;
    const isNewest = head.newest ? pane.at > head.newest.at : head.earlier === undefined;
    const displaced = isNewest ? head.newest : pane;
    if (isNewest) head.newest = pane;
    if (!displaced) return;
    this.#stores.panes.set(sortableTime(displaced.at), displaced);
    const { earlier = [] } = head;
    if (typeof earlier === 'number') head.earlier = earlier + 1;
    else if (earlier.length === MAX_LISTED_PANES) head.earlier = earlier.length + 1;
    else head.earlier = [...earlier, displaced.at].sort((one, other) => one - other);
  }

  /** The new pane's `at` must not be before that of the old. */
  replace(old: P, pane: P): void {
    if (old.at === this.head.newest?.at) this.head.newest = pane;
    else if (old.at === pane.at) this.#stores.panes.set(sortableTime(pane.at), pane);
    else {
      this.remove(old);
      this.add(pane);
    }
  }

  remove({ at }: P): void {
    const { head } = this;
    if (at === head.newest?.at) return void (head.newest = undefined);
    this.#stores.panes.delete(sortableTime(at));
    if (typeof head.earlier === 'number') head.earlier = head.earlier - 1 || undefined;
    else head.earlier = head.earlier!.length > 1 ? head.earlier!.filter((each) => each !== at) : undefined;
  }

  /** Makes sure that the key's timer fires at that time or before it. */
  wakeBy(time: number): void {
    this.head.timer = wakeBy(this.#stores.eventTime, this.head.timer, time);
  }

  /** A key that holds nothing leaves nothing in the state. */
  save(): void {
    const { head } = this;
    if (head.newest || head.earlier || head.lost) return this.#stores.heads.set(head);
    this.#stores.heads.delete();
    if (head.timer !== undefined) this.#stores.eventTime.deleteTimer(head.timer);
  }

  #read(at: number): P | undefined {
    return this.#stores.panes.get(sortableTime(at)) as P | undefined;
  }
}
