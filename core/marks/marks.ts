// Marks say which messages have been delivered or handled, as ranges of positions. They are how a reader
// recognises a repeat without keeping an id for each message.
// A route names one numbering of messages: see `Origin` in position.ts.
import type { Message } from '../message.ts';
import { comparePositions, type Position } from './position.ts';

/**
 * The positions of a route above `after`, up to and including `through`. On a record it promises: every message
 * in this range that is meant for this link and partition is in this record, or is in a dead letter.
 */
export type MarkRange = readonly [route: string, after: Position, through: Position];

/** Forgetting a range can only let a repeat through. It never drops a message. */
const MAX_ROUTES = 1024;
export const MAX_RANGES_PER_ROUTE = 4096;
const KEEP_ROUTE_HOURS = 7 * 24;
const HOUR_MS = 3_600_000;

interface Route {
  /** Sorted, and neither overlapping nor adjacent. */
  ranges: [after: Position, through: Position][];
  /** When it last grew, in hours since 1970. */
  hour: number;
}

export type StoredMarks = [route: string, hour: number, ranges: Route['ranges']][];

/** The range that holds only this message and whatever is made of it, and `skipped` positions just before it. */
export function rangeOf({ lineage, index, position }: Message, skipped = 0): MarkRange {
  return [lineage.origin.route, position.with(-1, index - 1 - skipped), position];
}

/** The index of the first range that ends at or after the position. */
function firstReaching(ranges: Route['ranges'], position: Position): number {
  let [low, high] = [0, ranges.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (comparePositions(ranges[middle]![1], position) < 0) low = middle + 1;
    else high = middle;
  }
  return low;
}

/** A set of ranges, of bounded size. */
export class Marks {
  /** The route that grew last comes last. */
  readonly #routes = new Map<string, Route>();
  #latest: Route | undefined;

  static from(stored: StoredMarks): Marks {
    const marks = new Marks();
    for (const [route, hour, ranges] of stored) marks.#routes.set(route, { hour, ranges });
    return marks;
  }

  get isEmpty(): boolean {
    return this.#routes.size === 0;
  }

  addAll(ranges: Iterable<MarkRange>): this {
    for (const range of ranges) this.add(range);
    return this;
  }

  add([name, after, through]: MarkRange): void {
    if (name === '' || comparePositions(after, through) >= 0) return;
    const { ranges } = this.#touch(name);
    const first = firstReaching(ranges, after);
    let end = first;
    while (end < ranges.length && comparePositions(ranges[end]![0], through) <= 0) end++;
    if (end > first) {
      if (comparePositions(ranges[first]![0], after) < 0) after = ranges[first]![0];
      if (comparePositions(ranges[end - 1]![1], through) > 0) through = ranges[end - 1]![1];
    }
    if (end === first + 1) ranges[first] = [after, through];
    else ranges.splice(first, end - first, [after, through]);
    if (ranges.length > MAX_RANGES_PER_ROUTE) ranges.shift();
  }

  has(message: Message): boolean {
    const ranges = this.#routes.get(message.lineage.origin.route)?.ranges;
    if (!ranges) return false;
    const { position } = message;
    const range = ranges[firstReaching(ranges, position)];
    return range !== undefined && comparePositions(range[0], position) < 0;
  }

  /** The parts of the range that are not in this set. When none of it is, that is the same range object. */
  missing(range: MarkRange): MarkRange[] {
    const [name, start, through] = range;
    const ranges = this.#routes.get(name)?.ranges ?? [];
    const parts: MarkRange[] = [];
    let after = start;
    for (let at = firstReaching(ranges, after); at < ranges.length; at++) {
      const [low, high] = ranges[at]!;
      if (comparePositions(low, through) >= 0) break;
      if (comparePositions(after, low) < 0) parts.push([name, after, low]);
      if (comparePositions(after, high) < 0) after = high;
    }
    if (after === start) return [range];
    if (comparePositions(after, through) < 0) parts.push([name, after, through]);
    return parts;
  }

  ranges(): MarkRange[] {
    const all: MarkRange[] = [];
    for (const [name, { ranges }] of this.#routes) {
      for (const [after, through] of ranges) all.push([name, after, through]);
    }
    return all;
  }

  /** Leaves out the routes that have been quiet for a week, such as that of a source before its restart. */
  toJSON(): StoredMarks {
    const oldest = (this.#latest?.hour ?? 0) - KEEP_ROUTE_HOURS;
    return [...this.#routes]
      .filter(([, { hour }]) => hour >= oldest)
      .map(([name, { hour, ranges }]) => [name, hour, [...ranges]]);
  }

  #touch(name: string): Route {
    const route = this.#routes.get(name) ?? { ranges: [], hour: 0 };
    route.hour = Math.floor(Date.now() / HOUR_MS);
    if (route === this.#latest) return route;
    this.#routes.delete(name);
    this.#routes.set(name, (this.#latest = route));
    if (this.#routes.size > MAX_ROUTES) this.#routes.delete(this.#routes.keys().next().value!);
    return route;
  }
}

/** The ranges without the positions of these messages. */
export function withoutMessages(ranges: readonly MarkRange[], messages: readonly Message[]): MarkRange[] {
  // In steps, since a set that is too large would forget some of them.
  let rest = [...ranges];
  for (let at = 0; at < messages.length; at += MAX_ROUTES) {
    const removed = new Marks().addAll(
      messages.slice(at, at + MAX_ROUTES).map((message) => rangeOf(message)),
    );
    rest = rest.flatMap((range) => removed.missing(range));
  }
  return rest;
}
