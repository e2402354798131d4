// All the `--compute` options of a stage, as one aggregate over a list of accumulators. A function is either a fold,
// with state of a fixed size (folds.ts), or keeps a multiset of values in state entries of its own (multisets.ts).
import { hash } from 'node:crypto';
import { type AggregateName, type Aggregation, parseAggregation } from '../../../dsl/index.ts';
import { type KeyedMap, type Message, parseJson, stringifyJson } from '../../../sdk/index.ts';
import { Arguments } from './arguments.ts';
import { average, byRank, byTime, count, extreme, type Fold, sum } from './folds.ts';
import {
  collect,
  countDistinct,
  type Member,
  Multiset,
  type MultisetFunction,
  percentile,
  type Size,
} from './multisets.ts';
import { numberFor, OPERATORS } from './numbers.ts';

/** One accumulator for each distinct function call, such as `sum(payload.a)`. Never changed in place. */
export type Accumulators = readonly unknown[];
/** What a multiset belongs to: a pane or session by its number, or the sliding window that is being sent. */
export type Owner = number | 'window';

/** The accumulator of a call that a stream update added after the window had begun. Its result is null. */
const UNKNOWN = { unknown: true };
const isUnknown = (accumulator: unknown) => (accumulator as typeof UNKNOWN | null)?.unknown === true;

type Implementation = { fold: Fold; multiset?: undefined } | { fold?: undefined; multiset: MultisetFunction };
type Slot = Implementation & { id: string };
/** Computes one output field, as JSON text. */
type Formula = (accumulators: Accumulators, owner: Owner) => string;

function implement(name: AggregateName, texts: string[], args: Arguments): Implementation {
  const call = `${name}(${texts.join(', ')})`;
  const argument = (at = 0) => args.declare(texts[at]!);
  const direction = /^(min|first)/.test(name) ? -1 : 1;
  switch (name) {
    case 'count':
      return { fold: count(texts.length > 0 ? argument() : undefined) };
    case 'sum':
      return { fold: sum(call, argument()) };
    case 'avg':
      return { fold: average(call, argument()) };
    case 'min':
    case 'max':
      return { fold: extreme(call, direction, argument()) };
    case 'first':
    case 'last':
      return { fold: byTime(direction, argument()) };
    case 'minBy':
    case 'maxBy':
      return { fold: byRank(call, direction, argument(), argument(1)) };
    case 'countDistinct':
      return { multiset: countDistinct(argument()) };
    case 'collect':
      return { multiset: collect(call, argument()) };
    case 'percentile':
      return { multiset: percentile(call, argument(), Number(texts[1])) };
  }
}

/** Names a call's accumulator in the state. White space does not count, and percentiles of one value share theirs. */
function idOf(name: AggregateName, texts: string[]): string {
  const kept = JSON.stringify([name, name === 'percentile' ? texts[0] : texts.join()]);
  const compact = kept.replace(/('[^']*'|\\".*?\\")| /g, '$1');
  return hash('sha256', compact, 'base64url').slice(0, 7);
}

export class Aggregates {
  readonly empty: Accumulators;
  /** The ids of the accumulators, in their order. */
  readonly ids: string;
  readonly hasMultisets: boolean;
  readonly fields: { name: string; formula: Formula }[];
  readonly #slots: Slot[] = [];
  readonly #members: KeyedMap<Member>;
  readonly #evaluate: (message: Message) => unknown[];

  constructor(compute: Record<string, string>, members: KeyedMap<Member>) {
    const args = new Arguments();
    this.#members = members;
    this.fields = Object.entries(compute).map(([name, text]) => ({
      name,
      formula: this.#compile(parseAggregation(text), args),
    }));
    this.#evaluate = args.compile();
    this.empty = this.#slots.map(() => null);
    this.ids = this.#slots.map(({ id }) => id).join();
    this.hasMultisets = this.#slots.some(({ multiset }) => multiset);
  }

  add(accumulators: Accumulators, owner: Owner, message: Message, time: number): Accumulators {
    const event = { message, time, values: this.#evaluate(message) };
    return this.#slots.map(({ id, fold, multiset }, at) => {
      const accumulator = accumulators[at];
      if (isUnknown(accumulator)) return accumulator;
      if (fold) return fold.add(accumulator, event);
      return multiset.add(accumulator as Size | null, event, this.#multiset(owner, id));
    });
  }

  /** Merges the folds only. The multisets of `one` are kept unchanged: merge those with `addMembers`. */
  merge(one: Accumulators, other: Accumulators): Accumulators {
    return this.#slots.map(({ fold }, at) => {
      const a = one[at];
      const b = other[at];
      if (isUnknown(a) || isUnknown(b)) return UNKNOWN;
      if (!fold || b === null) return a;
      return a === null ? b : fold.merge(a, b);
    });
  }

  withoutFolds(accumulators: Accumulators): Accumulators {
    return this.#slots.map(({ fold }, at) => (fold ? null : accumulators[at]));
  }

  /** Adds the multisets of `source` to those of `owner`, or subtracts them. */
  addMembers(accumulators: Accumulators, owner: Owner, source: Owner, sign: 1 | -1): Accumulators {
    return this.#slots.map(({ id, multiset }, at) => {
      if (!multiset || isUnknown(accumulators[at])) return accumulators[at];
      const target = this.#multiset(owner, id);
      let size = accumulators[at] as Size | null;
      for (const [name, [count, occurrence]] of this.#multiset(source, id).members())
        size = target.add(size, name, sign * count, occurrence);
      return size;
    });
  }

  countMembers(accumulators: Accumulators): number {
    const sizes = this.#slots.map(({ multiset }, at) => multiset && (accumulators[at] as Size | null)?.[0]);
    return sizes.reduce<number>((total, members) => total + (members ?? 0), 0);
  }

  clearMembers(owner: Owner, ids = this.#slots.flatMap(({ id, multiset }) => (multiset ? id : []))): void {
    for (const id of ids) this.#multiset(owner, id).clear();
  }

  /**
   * Converts accumulators that earlier `--compute` options made. A new call gets `UNKNOWN`, unless
   * `startEmpty` is set.
   */
  adopt(accumulators: Accumulators, owner: Owner, oldIds: string[], startEmpty: boolean): Accumulators {
    const dropped = oldIds.filter((old) => !this.#slots.some(({ id }) => id === old));
    this.clearMembers(owner, dropped);
    const added = startEmpty ? null : UNKNOWN;
    return this.#slots.map(({ id }) => (oldIds.includes(id) ? accumulators[oldIds.indexOf(id)] : added));
  }

  #multiset(owner: Owner, id: string): Multiset {
    return new Multiset(this.#members, `${owner} ${id} `);
  }

  #compile(tree: Aggregation, args: Arguments): Formula {
    if (tree.kind === 'number') return () => tree.value.text;
    if (tree.kind === 'arithmetic') {
      const operands = [this.#compile(tree.left, args), this.#compile(tree.right, args)];
      return (accumulators, owner) => {
        const [a = null, b = null] = operands.map((operand) =>
          numberFor(`The operator ${tree.operator}`, parseJson(operand(accumulators, owner))),
        );
        return stringifyJson(a === null || b === null ? null : OPERATORS[tree.operator](a, b));
      };
    }
    const slot: Slot = { id: idOf(tree.name, tree.args), ...implement(tree.name, tree.args, args) };
    if (!this.#slots.some(({ id }) => id === slot.id)) this.#slots.push(slot);
    const at = this.#slots.findIndex(({ id }) => id === slot.id);
    return (accumulators, owner) => {
      const accumulator = accumulators[at];
      if (isUnknown(accumulator)) return 'null';
      if (slot.fold) return slot.fold.result(accumulator);
      return slot.multiset.result(accumulator as Size | null, this.#multiset(owner, slot.id));
    };
  }
}
