// Exact arithmetic. A double is taken to mean the decimal that it prints. `Decimal` is used only when a
// double lacks the digits.
import { Decimal, PermanentError, stringifyJson } from '../../../sdk/index.ts';

export type Exact = number | bigint | Decimal;

/** Well below the digit limit of `Decimal`, so that no sum can exceed that limit. */
const MAX_DECIMAL_PLACES = 400;
/** A double keeps any 15 digits, so a sum of two numbers below this prints exactly. */
const MAX_QUICK_UNITS = 5e14;
const QUICK_SCALES = [1e2, 1e4, 1e6, 1e9];
const QUOTIENT_DIGITS = 25;

export const isExact = (value: unknown): value is Exact =>
  typeof value === 'number' || typeof value === 'bigint' || value instanceof Decimal;

export const shown = (value: unknown) => stringifyJson(value).replace(/(?<=^.{60}).+/s, '…');

/** The one spelling of a value: no trailing zeros, and a plain number if that prints the same. */
export function normalised(value: Decimal): Exact {
  const plain = /[eE]/.test(value.text) ? value.toPlainString() : value.text;
  const text = plain.includes('.') ? plain.replace(/\.?0*$/, '') : plain;
  const number = Number(text) + 0;
  return number === 0 && !/[1-9]/.test(text) ? 0 : String(number) === text ? number : Decimal.from(text);
}

/** Undefined unless the value is a number, or text that spells one, within the limits. */
export function asExact(value: unknown): Exact | undefined {
  if (typeof value === 'number') return Number.isFinite(value) ? value : undefined;
  if (typeof value === 'bigint') return Number.isFinite(Number(value)) ? value : undefined;
  const decimal = typeof value === 'string' ? Decimal.parse(value.trim()) : value;
  if (!(decimal instanceof Decimal)) return undefined;
  if (decimal.text.length <= 15 && !/[eE]/.test(decimal.text)) return Number(decimal.text);
  try {
    return Number.isFinite(Number(decimal)) && decimal.scale <= MAX_DECIMAL_PLACES ? decimal : undefined;
  } catch {
    return undefined; // It has more digits than a decimal may have.
  }
}

/** CSV has a blank where other formats have a null. */
export const isMissing = (value: unknown) =>
  value === null || (typeof value === 'string' && value.trim() === '');

/** The argument of a numeric function. Text counts if it spells a number, as in CSV. */
export function numberFor(call: string, value: unknown): Exact | null {
  if (isMissing(value)) return null;
  const number = asExact(value);
  if (number !== undefined) return number;
  throw new PermanentError(
    `${call} got ${shown(value)}. It needs a number below 1e308 with at most ${MAX_DECIMAL_PLACES} decimal places, or null.`,
  );
}

export function add(a: Exact, b: Exact): Exact {
  if (typeof a === 'number' && typeof b === 'number') {
    if (Number.isSafeInteger(a) && Number.isSafeInteger(b) && Number.isSafeInteger(a + b)) return a + b;
    for (const scale of QUICK_SCALES) {
      const unitsOfA = Math.round(a * scale);
      const unitsOfB = Math.round(b * scale);
      if (Math.abs(unitsOfA) >= MAX_QUICK_UNITS || Math.abs(unitsOfB) >= MAX_QUICK_UNITS) break;
      if (unitsOfA / scale === a && unitsOfB / scale === b) return (unitsOfA + unitsOfB) / scale;
    }
  }
  return normalised(Decimal.from(a).plus(b));
}

/** The nearest double, since most quotients have no end. Null for a division by zero. */
export function divide(a: Exact, b: Exact): number | null {
  if (Number.isSafeInteger(a) && Number.isSafeInteger(b)) return b === 0 ? null : Number(a) / Number(b);
  const [dividend, divisor] = [Decimal.from(a), Decimal.from(b)];
  if (divisor.units === 0n) return null;
  const wholeDigits = ({ units, scale }: Decimal) => String(units).length - scale;
  const scale = QUOTIENT_DIGITS - wholeDigits(dividend) + wholeDigits(divisor);
  return Number(dividend.dividedBy(divisor, scale));
}

export const OPERATORS = {
  '+': add,
  '-': (a, b) => normalised(Decimal.from(a).minus(b)),
  '*': (a, b) => normalised(Decimal.from(a).times(b)),
  '/': divide,
} satisfies Record<string, (a: Exact, b: Exact) => Exact | null>;

export function compareExact(a: Exact, b: Exact): number {
  // Rounding to doubles keeps the order, so an exact comparison is needed only if the doubles are equal.
  const difference = Number(a) - Number(b);
  return difference || (typeof a === 'number' && typeof b === 'number' ? 0 : Decimal.from(a).compare(b));
}
