import { asDecimal, asList, asText, joinable, mismatch, saturate } from './convert.ts';
import { Decimal } from './decimal.ts';
import { spend } from './evaluation.ts';
import { bounded, checkTextLength, fail } from './failure.ts';
import { compileRegex } from './regex.ts';
import { toText } from './text.ts';
import {
  Boxed,
  double,
  field,
  float,
  isInt,
  isList,
  isLong,
  isMap,
  isNumeric,
  isWhole,
  Named,
  numberOf,
  typeOf,
  type Numeric,
} from './values.ts';

type Operator = (left: unknown, right: unknown) => unknown;

function unsupported(symbol: string, left: unknown, right: unknown): never {
  const remedy =
    left === null || right === null
      ? 'Give a default with ?: or test for null first.'
      : 'Convert one side first, as with T(Integer).parseInt(...) or new String(...).';
  return fail('type', `Cannot ${symbol} ${typeOf(left)} and ${typeOf(right)}.`, remedy);
}

/** The result of an operation on reals is a float only if no double took part. */
export function realOf(value: number, left: unknown, right: unknown): Numeric {
  return typeOf(left) === 'Double' || typeOf(right) === 'Double' ? double(value) : float(value);
}

/** A BigDecimal on one side makes the number on the other side one too. */
function areDecimals(left: unknown, right: unknown): boolean {
  return left instanceof Decimal
    ? right instanceof Decimal || isNumeric(right)
    : right instanceof Decimal && isNumeric(left);
}

function arithmetic(
  verb: string,
  onInts: (a: number, b: number) => number,
  onLongs: (a: bigint, b: bigint) => bigint,
  onReals: (a: number, b: number) => number,
  onDecimals: (a: Decimal, b: Decimal) => Decimal,
): Operator {
  return (left, right) => {
    if (isInt(left) && isInt(right)) return onInts(left, right) | 0;
    if (isWhole(left) && isWhole(right)) {
      const [a, b] = [BigInt(left), BigInt(right)];
      return isLong(a) && isLong(b) ? BigInt.asIntN(64, onLongs(a, b)) : onLongs(a, b);
    }
    if (areDecimals(left, right)) return onDecimals(asDecimal(left), asDecimal(right));
    if (!isNumeric(left) || !isNumeric(right)) return unsupported(verb, left, right);
    return realOf(onReals(numberOf(left), numberOf(right)), left, right);
  };
}

export function divisor<Whole extends number | bigint>(value: Whole): Whole {
  return value ? value : fail('value', 'Division by zero.', 'Test the divisor first.');
}

const add = arithmetic(
  'add',
  (a, b) => a + b,
  (a, b) => a + b,
  (a, b) => a + b,
  (a, b) => a.plus(b),
);
const subtract = arithmetic(
  'subtract',
  (a, b) => a - b,
  (a, b) => a - b,
  (a, b) => a - b,
  (a, b) => a.plus(b, -1n),
);
const multiply = arithmetic(
  'multiply',
  Math.imul,
  (a, b) => a * b,
  (a, b) => a * b,
  (a, b) => a.times(b),
);

export function repeat(text: string, count: number): string {
  if (count < 0) fail('value', `Cannot repeat text ${count} times.`, 'Give a count of 0 or more.');
  checkTextLength(text.length * count);
  return text.repeat(count);
}

function power(left: unknown, right: unknown): unknown {
  if (!isNumeric(left) || !isNumeric(right)) return unsupported('raise', left, right);
  const value = numberOf(left) ** numberOf(right);
  if (!isWhole(left) || !isWhole(right)) return realOf(value, left, right);
  return value > 0x7fffffff || !isInt(left) || !isInt(right)
    ? saturate(value, 64)
    : Number(saturate(value, 32));
}

export function negate(value: unknown): unknown {
  return isNumeric(value) || value instanceof Decimal ? subtract(0, value) : mismatch('a number', value);
}

/** Negative, zero or positive; NaN if either side is. Null is below everything. */
export function compare(left: unknown, right: unknown): number {
  if (typeof left === 'string' && typeof right === 'string') return left < right ? -1 : left > right ? 1 : 0;
  if (isNumeric(left) && isNumeric(right)) {
    const exact = isWhole(left) && isWhole(right);
    const a = exact ? left : numberOf(left);
    const b = exact ? right : numberOf(right);
    return a < b ? -1 : a > b ? 1 : a >= b ? 0 : NaN;
  }
  if (areDecimals(left, right)) return Math.sign(Number(asDecimal(left).plus(asDecimal(right), -1n).units));
  if (left === null || right === null) return Number(right === null) - Number(left === null);
  if (typeof left === 'boolean' && typeof right === 'boolean') return Number(left) - Number(right);
  if (left instanceof Boxed && right instanceof Boxed && left.type === right.type) {
    const [a, b] = [left.rank(), right.rank()];
    if (a !== undefined && b !== undefined) return Number(a > b) - Number(a < b);
  }
  return unsupported('compare', left, right);
}

/** Java's `equals`, under which 1, 1L and 1.0 all differ. */
export function equals(left: unknown, right: unknown): boolean {
  if (left === right) return true;
  if (typeof left === 'string' || typeOf(left) !== typeOf(right)) return false;
  if (isList(left) && isList(right)) {
    spend(left.length);
    return left.length === right.length && left.every((item, index) => equals(item, right[index]));
  }
  if (isMap(left) && isMap(right)) {
    const keys = Object.keys(left);
    spend(keys.length);
    return (
      keys.length === Object.keys(right).length &&
      keys.every((key) => Object.hasOwn(right, key) && equals(left[key], field(right, key)))
    );
  }
  return !(left instanceof Uint8Array) && toText(left) === toText(right);
}

export function sameValue(left: unknown, right: unknown): boolean {
  return (isNumeric(left) && isNumeric(right)) || areDecimals(left, right)
    ? compare(left, right) === 0
    : equals(left, right);
}

const SUPERTYPES = new Map([
  ['Number', ['Integer', 'Long', 'Double', 'Float', 'BigInteger', 'BigDecimal']],
  ['CharSequence', ['String']],
  ['Collection', ['List']],
]);

function instanceOf(value: unknown, type: unknown): boolean {
  if (!(type instanceof Named) || type.type !== 'Class') return mismatch('a type such as T(String)', type);
  if (value === null) return false;
  return type.text === 'Object' || (SUPERTYPES.get(type.text) ?? [type.text]).includes(typeOf(value));
}

export const OPERATORS = {
  '+': (a, b) =>
    typeof a === 'string' || typeof b === 'string' ? bounded(joinable(a) + joinable(b)) : add(a, b),
  '-': (a, b) =>
    typeof a === 'string' && a.length === 1 && isInt(b)
      ? String.fromCharCode(a.charCodeAt(0) - b)
      : subtract(a, b),
  '*': (a, b) => (typeof a === 'string' && isInt(b) ? repeat(a, b) : multiply(a, b)),
  '/': arithmetic(
    'divide',
    (a, b) => a / divisor(b),
    (a, b) => a / divisor(b),
    (a, b) => a / b,
    (a, b) => a.over(b, Math.max(a.scale, b.scale), 'HALF_EVEN'),
  ),
  '%': arithmetic(
    'divide',
    (a, b) => a % divisor(b),
    (a, b) => a % divisor(b),
    (a, b) => a % b,
    (a, b) => a.plus(a.over(b, 0, 'DOWN').times(b), -1n),
  ),
  '^': power,
  '==': sameValue,
  '!=': (a, b) => !sameValue(a, b),
  '<': (a, b) => compare(a, b) < 0,
  '<=': (a, b) => compare(a, b) <= 0,
  '>': (a, b) => compare(a, b) > 0,
  '>=': (a, b) => compare(a, b) >= 0,
  instanceof: instanceOf,
  matches: (text, pattern) =>
    typeof pattern === 'string'
      ? compileRegex(pattern).matches(asText(text))
      : mismatch('a pattern', pattern),
  between(value, range) {
    const ends = asList(range);
    if (ends.length !== 2) fail('value', 'between takes a list of two values.', 'Write x between {1, 10}.');
    return compare(value, ends[0]) >= 0 && compare(value, ends[1]) <= 0;
  },
} satisfies Record<string, Operator>;
