// The aggregate functions whose state has a fixed size. The order of adding and merging never changes a result.
import { PermanentError, stringifyJson } from '../../../sdk/index.ts';
import { compareIds } from '../../../sdk/kit/messages/index.ts';
import type { Argument, Event } from './arguments.ts';
import {
  add,
  asExact,
  compareExact,
  divide,
  type Exact,
  isExact,
  isMissing,
  numberFor,
  shown,
} from './numbers.ts';

/** An accumulator is JSON, and is null until a value has been added. */
export interface Fold<Accumulator = unknown> {
  add(accumulator: Accumulator | null, event: Event): Accumulator | null;
  merge(one: Accumulator, other: Accumulator): Accumulator;
  /** As JSON text. */
  result(accumulator: Accumulator | null): string;
}

/** 1 keeps the greatest, and -1 the least. */
type Direction = 1 | -1;
type Rank = Exact | string | boolean;

const JSON_NUMBER = /^-?(0|[1-9]\d*)(\.\d+)?([eE][-+]?\d+)?$/;

const compareText = (a: string, b: string) => (a < b ? -1 : a > b ? 1 : 0);

function rankFor(call: string, value: unknown): Rank | null {
  if (isMissing(value)) return null;
  if (typeof value === 'string' || typeof value === 'boolean') return value;
  if (isExact(value)) return numberFor(call, value) === null ? null : value;
  throw new PermanentError(
    `${call} got ${shown(value)}, which has no order. It needs a number, text or null.`,
  );
}

/** Numbers sort before text. Because CSV values are text, numeric text counts as a number. */
function compareRanks(a: Rank, b: Rank): number {
  if (typeof a === 'number' && typeof b === 'number') return a - b;
  const [numberA, numberB] = [asExact(a), asExact(b)];
  if (numberA !== undefined && numberB !== undefined) return compareExact(numberA, numberB);
  if (numberA !== undefined) return -1;
  if (numberB !== undefined) return 1;
  return compareText(String(a), String(b));
}

export const count = (argument?: Argument): Fold<number> => ({
  add: (total, event) => (isMissing(argument?.value(event)) ? total : (total ?? 0) + 1),
  merge: (one, other) => one + other,
  result: (total) => String(total ?? 0),
});

export const sum = (call: string, argument: Argument): Fold<Exact> => ({
  add(total, event) {
    const number = numberFor(call, argument.value(event));
    return number === null ? total : add(total ?? 0, number);
  },
  merge: add,
  result: (total) => stringifyJson(total),
});

export const average = (call: string, argument: Argument): Fold<[sum: Exact, count: number]> => ({
  add(totals, event) {
    const number = numberFor(call, argument.value(event));
    return number === null ? totals : [add(totals?.[0] ?? 0, number), (totals?.[1] ?? 0) + 1];
  },
  merge: (one, other) => [add(one[0], other[0]), one[1] + other[1]],
  result: (totals) => stringifyJson(totals && divide(...totals)),
});

/** Text becomes the number that it spells, unless JSON would spell it otherwise, as it would a code such as 007. */
function rankJson(rank: Rank | null): string {
  const isNumeric = typeof rank === 'string' && JSON_NUMBER.test(rank.trim()) && asExact(rank) !== undefined;
  return isNumeric ? rank.trim() : stringifyJson(rank);
}

/** `min` and `max`. */
export function extreme(call: string, direction: Direction, argument: Argument): Fold<Rank> {
  function merge(one: Rank, other: Rank): Rank {
    if (one === other) return one;
    // 1.5 and 1.50 are equal. Break the tie by spelling, so that the result does not depend on the order of arrival.
    const order = compareRanks(one, other) || compareText(stringifyJson(one), stringifyJson(other));
    return order * direction >= 0 ? one : other;
  }
  return {
    add(best, event) {
      const rank = rankFor(call, argument.value(event));
      return rank === null ? best : best === null ? rank : merge(best, rank);
    },
    merge,
    result: rankJson,
  };
}

/** A value, as JSON text, with the time and id of its message. */
export type Occurrence = [time: number, id: string, json: string];

/** By time, and then in the order of the source. */
export function compareOccurrences(one: Occurrence, other: Occurrence): number {
  return one[0] - other[0] || compareIds(one[1], other[1]) || compareText(one[2], other[2]);
}

export function occurrenceOf(argument: Argument, event: Event): Occurrence | null {
  const json = argument.json(event);
  return json === 'null' ? null : [event.time, event.message.id, json];
}

/** `first` and `last`. */
export function byTime(direction: Direction, argument: Argument): Fold<Occurrence> {
  const merge = (one: Occurrence, other: Occurrence) =>
    compareOccurrences(one, other) * direction >= 0 ? one : other;
  return {
    add(best, event) {
      if (best && (best[0] - event.time) * direction > 0) return best;
      const occurrence = occurrenceOf(argument, event);
      return best && occurrence ? merge(best, occurrence) : (best ?? occurrence);
    },
    merge,
    result: (best) => best?.[2] ?? 'null',
  };
}

type Ranked = [Rank, Occurrence];

/** `minBy` and `maxBy`. Of equal ranks, the earliest wins. */
export function byRank(call: string, direction: Direction, argument: Argument, by: Argument): Fold<Ranked> {
  const lead = (one: Rank, other: Rank) => compareRanks(one, other) * direction;
  const merge = (one: Ranked, other: Ranked) =>
    (lead(one[0], other[0]) || compareOccurrences(other[1], one[1])) >= 0 ? one : other;
  return {
    add(best, event) {
      const rank = rankFor(call, by.value(event));
      if (rank === null || (best && lead(best[0], rank) > 0)) return best;
      const occurrence = occurrenceOf(argument, event);
      return !occurrence ? best : best ? merge(best, [rank, occurrence]) : [rank, occurrence];
    },
    merge,
    result: (best) => best?.[1][2] ?? 'null',
  };
}
