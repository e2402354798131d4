// The messages that a join holds for one key. A few are part of the key's head, so that most keys cost one read and
// one write for each message. Past that, a side's rows move to entries of their own, in the order of their times. The
// other side's stay, so that matching many messages with one never takes a search.
import type { EventTime, KeyedMap, KeyedValue } from '../../../sdk/index.ts';
import { sortableTime, wakeBy } from '../../../sdk/kit/time/index.ts';

const MAX_INLINE_ROWS = 4;
const MAX_INLINE_LENGTH = 2048;

export type Side = 'left' | 'right';

/** A message that is held. It is never changed in place. */
export interface Row {
  readonly side: Side;
  readonly time: number;
  /** Its payload as JSON text. */
  readonly json: string;
  readonly isMatched?: boolean;
  /** The message's id, where it has to break a tie. */
  readonly id?: string;
  /** Distinguishes entries that have the same time. Rows in the head have none. */
  readonly serial?: number;
}

export interface Head {
  rows: readonly Row[];
  /** How many rows have entries of their own, and the last serial given. */
  stored?: Readonly<Record<Side | 'serial', number>>;
  /** The time of the key's one timer. */
  timer?: number;
  /** Whether the rows were taken for `--type=latest`. */
  isLatest?: boolean;
}

export interface Stores extends Record<Side, KeyedMap<Row>> {
  heads: KeyedValue<Head>;
  eventTime: EventTime;
}

/** Spreading a row is several times slower. */
export function changedRow(
  { side, time, json, id }: Row,
  isMatched: boolean | undefined,
  serial?: number,
): Row {
  return { side, time, json, id, isMatched, serial };
}

const nameOf = ({ time, serial }: Row) => `${sortableTime(time)} ${serial}`;

export class JoinBuffer {
  /** A copy of the stored head. Changes take effect only once it is saved. */
  readonly head: Head;
  readonly #stores: Stores;

  constructor(stores: Stores, isLatest: boolean) {
    this.#stores = stores;
    const head: Head = stores.heads.get() ?? { rows: [], isLatest: isLatest || undefined };
    this.head = { rows: head.rows, stored: head.stored, timer: head.timer, isLatest: head.isLatest };
  }

  /** From `from` up to, but not including, `to`, in no order. Rows may be changed or removed along the way. */
  *between(side: Side, from: number, to: number): Iterable<Row> {
    const { rows, stored } = this.head;
    for (const row of rows) if (row.side === side && row.time >= from && row.time < to) yield row;
    if (!stored?.[side]) return;
    for (const [, row] of this.#stores[side].entries({ from: sortableTime(from), to: sortableTime(to) }))
      yield row;
  }

  /** Infinity if the side is empty. */
  earliest(side: Side): number {
    let time = Infinity;
    for (const row of this.between(side, -Infinity, Infinity)) {
      time = Math.min(time, row.time);
      if (row.serial !== undefined) break;
    }
    return time;
  }

  add(row: Row): void {
    const { head } = this;
    const rows = [...head.rows.filter(({ side }) => side === row.side), row];
    const length = rows.reduce((sum, { json }) => sum + json.length, 0);
    if (!head.stored?.[row.side] && rows.length <= MAX_INLINE_ROWS && length <= MAX_INLINE_LENGTH)
      return void (head.rows = [...head.rows, row]);
    const stored = {
      left: head.stored?.left ?? 0,
      right: head.stored?.right ?? 0,
      serial: head.stored?.serial ?? 0,
    };
    for (const each of rows) {
      const numbered = changedRow(each, each.isMatched, ++stored.serial);
      this.#stores[each.side].set(nameOf(numbered), numbered);
      stored[each.side]++;
    }
    head.rows = head.rows.filter(({ side }) => side !== row.side);
    head.stored = stored;
  }

  markMatched(row: Row): void {
    if (row.isMatched) return;
    const matched = changedRow(row, true, row.serial);
    if (row.serial === undefined)
      this.head.rows = this.head.rows.map((each) => (each === row ? matched : each));
    else this.#stores[row.side].set(nameOf(row), matched);
  }

  /** Removes the side's rows before that time, and gives them. */
  takeBefore(side: Side, time: number): Row[] {
    const { head } = this;
    const taken = [...this.between(side, -Infinity, time)];
    if (taken.length === 0) return taken;
    if (!head.stored?.[side]) {
      head.rows = head.rows.filter((row) => !taken.includes(row));
      return taken;
    }
    for (const row of taken) this.#stores[side].delete(nameOf(row));
    const stored = { ...head.stored, [side]: head.stored[side] - taken.length };
    head.stored = stored.left + stored.right > 0 ? stored : undefined;
    return taken;
  }

  /** Makes sure that the key's timer fires at that time or before it. */
  wakeBy(time: number): void {
    this.head.timer = wakeBy(this.#stores.eventTime, this.head.timer, time);
  }

  /** A key that holds no rows leaves nothing in the state. */
  save(): void {
    const { head } = this;
    if (head.rows.length > 0 || head.stored) return this.#stores.heads.set(head);
    this.#stores.heads.delete();
    if (head.timer !== undefined) this.#stores.eventTime.deleteTimer(head.timer);
  }
}
