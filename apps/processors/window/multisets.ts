// The aggregate functions whose state grows. Each keeps a multiset with one entry of state for each member, so a
// message writes only its own members, and a sliding window can subtract the pane that leaves it.
import { hash } from 'node:crypto';
import { Decimal, type KeyedMap, PermanentError, stringifyJson } from '../../../sdk/index.ts';
import type { Argument, Event } from './arguments.ts';
import { compareOccurrences, type Occurrence, occurrenceOf } from './folds.ts';
import { asExact, isExact, isMissing, normalised, numberFor } from './numbers.ts';

/** The most characters of JSON that `collect` may hold for one key and window. */
const MAX_COLLECTED_LENGTH = 16 * 1024 * 1024;
const MAX_PLAIN_NAME_LENGTH = 64;

export type Member = [count: number, occurrence?: Occurrence];
/** The accumulator of a multiset: the number of distinct members, and the length of the JSON that `collect` holds. */
export type Size = [members: number, length: number];

/** A multiset whose members are the state entries that start with `prefix`. The prefix must end in a space. */
export class Multiset {
  readonly #entries: KeyedMap<Member>;
  readonly #prefix: string;

  constructor(entries: KeyedMap<Member>, prefix: string) {
    this.#entries = entries;
    this.#prefix = prefix;
  }

  /** A negative count takes occurrences away. */
  add(size: Size | null, name: string, count: number, occurrence?: Occurrence): Size {
    const entry = this.#prefix + name;
    const before = size ? (this.#entries.get(entry)?.[0] ?? 0) : 0;
    const after = before + count;
    if (after > 0) this.#entries.set(entry, occurrence ? [after, occurrence] : [after]);
    else this.#entries.delete(entry);
    const [members, length] = size ?? [0, 0];
    return [
      members + Number(after > 0) - Number(before > 0),
      length + (occurrence ? count * (occurrence[2].length + 1) : 0),
    ];
  }

  /** The members whose names start with `within`, sorted by name. `within` must be empty or end in a space. */
  *members(within = ''): Iterable<[name: string, member: Member]> {
    const from = this.#prefix + within;
    for (const [entry, member] of this.#entries.entries({ from, to: `${from.slice(0, -1)}!` }))
      yield [entry.slice(from.length), member];
  }

  clear(): void {
    for (const [name] of this.members()) this.#entries.delete(this.#prefix + name);
  }
}

export interface MultisetFunction {
  add(size: Size | null, event: Event, set: Multiset): Size | null;
  /** As JSON text. */
  result(size: Size | null, set: Multiset): string;
}

const nameFor = (json: string) =>
  json.length <= MAX_PLAIN_NAME_LENGTH ? json : `#${hash('sha256', json, 'base64')}`;

/** Gives equal numbers one spelling, so that 1.50 and 1.5 count as one value. */
function respelled(value: unknown): unknown {
  const number = isExact(value) ? asExact(value) : undefined;
  return number === undefined ? value : normalised(Decimal.from(number));
}

export const countDistinct = (argument: Argument): MultisetFunction => ({
  add(size, event, set) {
    const value = argument.value(event);
    if (isMissing(value)) return size;
    const isPlain = typeof value === 'string' || Number.isSafeInteger(value);
    return set.add(size, nameFor(stringifyJson(value, isPlain ? undefined : { replace: respelled })), 1);
  },
  result: (size) => String(size?.[0] ?? 0),
});

export function collect(call: string, argument: Argument): MultisetFunction {
  function checkLength(size: Size | null): void {
    if (!size || size[1] <= MAX_COLLECTED_LENGTH) return;
    throw new PermanentError(
      `${call} would hold more than ${MAX_COLLECTED_LENGTH} characters for one key and window. Collect less, or use shorter windows.`,
    );
  }
  return {
    add(size, event, set) {
      const occurrence = occurrenceOf(argument, event);
      if (!occurrence) return size;
      const grown = set.add(size, nameFor(JSON.stringify(occurrence)), 1, occurrence);
      checkLength(grown);
      return grown;
    },
    result(size, set) {
      // Merged panes or sessions can exceed the limit, even though each was within it.
      checkLength(size);
      const all = [...set.members()].flatMap(([, [count, occurrence]]) =>
        Array.from({ length: count }, () => occurrence!),
      );
      const values = all.sort(compareOccurrences).map(([, , json]) => json);
      return `[${values.join(',')}]`;
    },
  };
}

const EXPONENT_BIAS = 400;
const ZERO_BUCKET = 2_000_000;

/** Seven digits that sort as the numbers do, once these are rounded to three significant digits. */
function bucketOf(number: number): string {
  const text = Math.abs(number).toExponential(2);
  const magnitude = (Number(text.slice(5)) + EXPONENT_BIAS) * 1000 + Number(text[0] + text.slice(2, 4));
  return String(ZERO_BUCKET + Math.sign(number) * magnitude);
}

function valueOf(bucket: string): number {
  const signed = Number(bucket) - ZERO_BUCKET;
  const magnitude = Math.abs(signed);
  return (
    Math.sign(signed) * Number(`${magnitude % 1000}e${Math.floor(magnitude / 1000) - EXPONENT_BIAS - 2}`)
  );
}

/** The member that holds the value of that rank, counted from 1, and the value's rank within it. */
function findRank(members: Iterable<[string, Member]>, rank: number): [name: string, rank: number] {
  for (const [name, [count]] of members) {
    if (rank <= count) return [name, rank];
    rank -= count;
  }
  throw new Error('The counts of a percentile do not add up.');
}

/**
 * The nearest-rank percentile, rounded to three significant digits, so at most 0.5% off. Each hundred buckets are
 * counted as a group too, so that a result reads only the groups and one group's buckets.
 */
export const percentile = (call: string, argument: Argument, fraction: number): MultisetFunction => ({
  add(size, event, set) {
    const number = numberFor(call, argument.value(event));
    if (number === null) return size;
    const bucket = bucketOf(Number(number));
    const group = bucket.slice(0, 5);
    return set.add(set.add(size, `groups ${group}`, 1), `${group} ${bucket.slice(5)}`, 1);
  },
  result(size, set) {
    if (!size?.[0]) return 'null';
    const groups = [...set.members('groups ')];
    const total = groups.reduce((sum, [, [count]]) => sum + count, 0);
    // In doubles, 0.07 * 100 is a little more than 7.
    const rank = Math.max(1, Math.ceil(Number((fraction * total).toPrecision(15))));
    const [group, rankInGroup] = findRank(groups, rank);
    const [rest] = findRank(set.members(`${group} `), rankInGroup);
    return stringifyJson(valueOf(group + rest));
  },
});
