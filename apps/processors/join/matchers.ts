import { type KeyedValue, Message, PermanentError } from '../../../sdk/index.ts';
import { compareIds } from '../../../sdk/kit/messages/index.ts';
import { changedRow, type JoinBuffer, type Row, type Side } from './buffer.ts';

/** The characters of all the pairs that one message makes. They are held in memory until they are sent. */
const MAX_PAIRS_LENGTH = 256 * 1024 * 1024;
/**
 * Timers that only delete rows are rounded up, so that one timer serves many rows: to a second, or to this part of
 * `--within` if that is longer.
 */
const CLEANUP = { leastStepMs: 1000, partOfWithin: 1 / 16 };

function cleanupTime(time: number, within = 0): number {
  const step = Math.max(CLEANUP.leastStepMs, Math.floor(within * CLEANUP.partOfWithin));
  return Math.ceil(time / step) * step;
}

function pair({ side, json }: Row, other: Row | undefined): Message {
  const partner = other?.json ?? 'null';
  return new Message(
    side === 'left' ? `{"left":${json},"right":${partner}}` : `{"left":${partner},"right":${json}}`,
  );
}

/** One type of join. Its methods give what to send. */
export interface Matcher {
  /** For a row that can have no partner. */
  alone(row: Row): Message | undefined;
  add(buffer: JoinBuffer, row: Row): Message[];
  /** No row before that time will come any more. Sets the next timer. */
  advance(buffer: JoinBuffer, time: number): Message[];
}

/** Pairs all rows whose times are at most `within` apart. A row of an `outer` side is sent even if it finds none. */
export function intervalMatcher(within: number, outer: readonly Side[]): Matcher {
  const alone = (row: Row) => (outer.includes(row.side) ? pair(row, undefined) : undefined);
  const expiryOf = (side: Side, time: number) =>
    outer.includes(side) ? time + within + 1 : cleanupTime(time + within + 1, within);
  return {
    alone,
    add(buffer, row) {
      const pairs: Message[] = [];
      let length = 0;
      const otherSide = row.side === 'left' ? 'right' : 'left';
      for (const other of buffer.between(otherSide, row.time - within, row.time + within + 1)) {
        if ((length += row.json.length + other.json.length) > MAX_PAIRS_LENGTH) {
          throw new PermanentError(
            `The pairs of this message would have more than ${MAX_PAIRS_LENGTH} characters. Use a finer --key or a shorter --within.`,
          );
        }
        pairs.push(pair(row, other));
        buffer.markMatched(other);
      }
      buffer.add(pairs.length > 0 ? changedRow(row, true) : row);
      buffer.wakeBy(expiryOf(row.side, row.time));
      return pairs;
    },
    advance(buffer, time) {
      const expired = [
        ...buffer.takeBefore('left', time - within),
        ...buffer.takeBefore('right', time - within),
      ];
      buffer.wakeBy(
        Math.min(expiryOf('left', buffer.earliest('left')), expiryOf('right', buffer.earliest('right'))),
      );
      return expired.flatMap((row) => (row.isMatched ? [] : (alone(row) ?? [])));
    },
  };
}

/**
 * Orders rows by time. A value applies from its own time on. Among values with the same time, the source's
 * last one wins.
 */
function compareRows(one: Row, other: Row): number {
  if (one.time !== other.time) return one.time - other.time;
  return one.side !== other.side ? (one.side === 'right' ? -1 : 1) : compareIds(one.id ?? '', other.id ?? '');
}

/** Pairs each left row with the newest right row at its time. Both wait until the clock has passed them. */
export function latestMatcher(maxAge: number, newest: KeyedValue<Row>): Matcher {
  const dueAt = (side: Side, time: number) => (side === 'left' ? time + 1 : cleanupTime(time + 1));
  return {
    alone: (row) => (row.side === 'left' ? pair(row, undefined) : undefined),
    add(buffer, row) {
      buffer.add(row);
      buffer.wakeBy(dueAt(row.side, row.time));
      return [];
    },
    advance(buffer, time) {
      const due = [...buffer.takeBefore('left', time), ...buffer.takeBefore('right', time)];
      const before = newest.get();
      let value = before;
      const pairs: Message[] = [];
      for (const row of due.sort(compareRows)) {
        if (row.side === 'right') value = row;
        else pairs.push(pair(row, value && row.time - value.time <= maxAge ? value : undefined));
      }
      if (value && value !== before) newest.set(value);
      buffer.wakeBy(
        Math.min(dueAt('left', buffer.earliest('left')), dueAt('right', buffer.earliest('right'))),
      );
      return pairs;
    },
  };
}
