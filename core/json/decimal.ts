import { codeAt } from '../text.ts';

/** The most digits that a number may have. Reading and printing a bigint take more than linear time. */
export const MAX_DIGITS = 1000;

/** The rounding modes of Java's `RoundingMode`, in its order. */
export const ROUNDINGS = [
  'UP',
  'DOWN',
  'CEILING',
  'FLOOR',
  'HALF_UP',
  'HALF_DOWN',
  'HALF_EVEN',
  'UNNECESSARY',
] as const;

/** How a `Decimal` is rounded. `UNNECESSARY` throws a `RangeError` if a digit would be lost. */
export type Rounding = (typeof ROUNDINGS)[number];

/** What a `Decimal` can be made from. A number counts as the digits that JavaScript prints for it. */
export type DecimalLike = Decimal | string | number | bigint;

export const JSON_NUMBER = /^-?(?:0|[1-9]\d*)(?:\.\d+)?(?:[eE][+-]?\d+)?$/;
const ANY_NUMBER = /^([+-]?)(?=\.?\d)(\d*)(?:\.(\d*))?([eE][+-]?\d+)?$/;
const BRAND = Symbol.for('millrace.Decimal');
/** A double holds any whole number of this many digits. */
export const MAX_SAFE_DIGITS = 15;
export const POWERS_OF_TEN = Array.from({ length: MAX_SAFE_DIGITS + 1 }, (_, power) => Number(`1e${power}`));
const TOO_LARGE = 10n ** BigInt(MAX_DIGITS);

const magnitude = (value: bigint) => (value < 0n ? -value : value);

export function tooManyDigits(): never {
  throw new RangeError(`A number has more than ${MAX_DIGITS} digits`);
}

function shifted(units: bigint, places: number): bigint {
  return places > 3 * MAX_DIGITS ? tooManyDigits() : places > 0 ? units * 10n ** BigInt(places) : units;
}

function withPoint(isNegative: boolean, whole: string, scale: number): string {
  const digits = whole.length > scale ? whole : whole.padStart(scale + 1, '0');
  const point = digits.length - scale;
  return (isNegative ? '-' : '') + (scale > 0 ? `${digits.slice(0, point)}.${digits.slice(point)}` : digits);
}

const plainText = (units: bigint, scale: number) =>
  withPoint(units < 0n, String(shifted(magnitude(units), -scale)), scale);

/** The significant digits and the place of the point, which are the same for all spellings of one value. */
function normalForm(text: string): string {
  const [, sign, whole = '', fraction = '', exponent = 'e0'] = ANY_NUMBER.exec(text)!;
  const digits = whole + fraction;
  const first = digits.search(/[1-9]/);
  if (first < 0) return '0';
  let end = digits.length;
  while (digits[end - 1] === '0') end--;
  return `${sign}${digits.slice(first, end)}e${whole.length - first + Number(exponent.slice(1))}`;
}

/** Whether the JSON number has the same value after it has been read as a double and printed again. */
export function fitsDouble(text: string): boolean {
  if (text.length < 16 && !/[eE]/.test(text)) return true;
  const value = Number(text);
  const printed = String(value);
  return printed === text || (Number.isFinite(value) && normalForm(printed) === normalForm(text));
}

/**
 * An exact decimal number that keeps its spelling. It is written to JSON as a number, digit for digit.
 *
 * JavaScript's own operators turn it into the nearest double, so use its methods where every digit counts. They
 * throw a `RangeError` for a result of more than 1,000 digits.
 *
 * @example
 * ```ts
 * import { Decimal } from 'millrace';
 *
 * const total = Decimal.from('19.90').times(3).plus('0.30');
 * console.log(total.toString()); // 60.00
 * console.log(total.dividedBy(7, 2, 'HALF_UP').toString()); // 8.57
 * ```
 */
export class Decimal {
  /** The number as JSON. */
  readonly text: string;
  /** A safe integer where it can be, since computing with a bigint takes ten times as long. */
  #units: number | bigint | undefined;
  #scale = 0;

  /** @internal The text must be a valid JSON number. */
  constructor(text: string) {
    this.text = text;
  }

  static {
    Object.defineProperty(this.prototype, BRAND, { value: true });
  }

  /** An app may bring its own copy of the SDK, whose decimals must be recognised too. */
  static [Symbol.hasInstance](value: unknown): value is Decimal {
    return typeof value === 'object' && value !== null && (value as { [BRAND]?: true })[BRAND] === true;
  }

  /** Undefined unless the text is a number, such as `19.90`, `+.5` or `1e3`. */
  static parse(text: string): Decimal | undefined {
    if (JSON_NUMBER.test(text)) return new Decimal(text);
    const [, sign, whole, fraction, exponent = ''] = ANY_NUMBER.exec(text) ?? [];
    if (whole === undefined) return undefined;
    const digits = (whole.replace(/^0+/, '') || '0') + (fraction ? `.${fraction}` : '');
    return new Decimal((sign === '-' ? '-' : '') + digits + exponent);
  }

  /** Throws a `RangeError` for NaN, an infinity, and text that is no number. */
  static from(value: DecimalLike): Decimal {
    if (Number.isFinite(value)) return new Decimal(String(value));
    const decimal = value instanceof Decimal ? value : Decimal.parse(String(value));
    if (decimal) return decimal;
    throw new RangeError(`${JSON.stringify(String(value).slice(0, 60))} is not a decimal number`);
  }

  /** `units` times ten to the power of minus `scale`: `Decimal.of(1990n, 2)` is 19.90. */
  static of(units: bigint, scale = 0): Decimal {
    if (magnitude(units) >= TOO_LARGE || Math.abs(scale) > MAX_DIGITS) tooManyDigits();
    const decimal = new Decimal(plainText(units, scale));
    decimal.#units = units;
    decimal.#scale = scale;
    return decimal;
  }

  /** The digits without the point: 1990 for 19.90. */
  get units(): bigint {
    return BigInt(this.#units ?? this.#split());
  }

  /** How many digits follow the point: 2 for 19.90, and -3 for 1e3. */
  get scale(): number {
    if (this.#units === undefined) this.#split();
    return this.#scale;
  }

  /** Most decimals are only moved, so their digits are not read until somebody computes with them. */
  #split(): number | bigint {
    return (this.#units = this.#splitShort() ?? this.#splitAny());
  }

  #splitShort(): number | undefined {
    const { text } = this;
    const { length } = text;
    if (length > MAX_SAFE_DIGITS) return undefined;
    const first = codeAt(text, 0) === 0x2d ? 1 : 0;
    let units = 0;
    for (let at = first; at < length; at++) {
      const code = codeAt(text, at);
      if (code > 0x39) return undefined;
      if (code === 0x2e) this.#scale = length - at - 1;
      else units = 10 * units + (code - 0x30);
    }
    return first === 1 ? 0 - units : units;
  }

  #splitAny(): bigint {
    const [, sign, whole = '', fraction = '', exponent = 'e0'] = ANY_NUMBER.exec(this.text)!;
    this.#scale = fraction.length - Number(exponent.slice(1));
    if (whole.length + fraction.length > MAX_DIGITS + 1 || Math.abs(this.#scale) > MAX_DIGITS)
      tooManyDigits();
    return BigInt(sign + whole + fraction);
  }

  /** The units at a scale no less than its own. NaN unless a double holds them, or if it is of another copy of the SDK. */
  static #safeUnits(decimal: Decimal, scale: number): number {
    const units = #units in decimal ? (decimal.#units ?? decimal.#split()) : undefined;
    if (typeof units !== 'number' || scale > MAX_SAFE_DIGITS) return NaN;
    const scaled = units * POWERS_OF_TEN[scale - decimal.#scale]!;
    return Number.isSafeInteger(scaled) ? scaled : NaN;
  }

  /** Undefined unless the units are exact. */
  static #ofSafe(units: number, scale: number): Decimal | undefined {
    if (!Number.isSafeInteger(units) || scale > MAX_SAFE_DIGITS) return undefined;
    const decimal = new Decimal(withPoint(units < 0, String(Math.abs(units)), scale));
    decimal.#units = units;
    decimal.#scale = scale;
    return decimal;
  }

  /** Both numbers' units at the larger of their scales. */
  #alignedWith(other: DecimalLike): [bigint, bigint] {
    const { units, scale } = Decimal.from(other);
    const common = Math.max(this.scale, scale);
    return [shifted(this.units, common - this.scale), shifted(units, common - scale)];
  }

  #add(other: Decimal, sign: 1 | -1): Decimal {
    const common = Math.max(this.scale, other.scale);
    const sum = Decimal.#ofSafe(
      Decimal.#safeUnits(this, common) + sign * Decimal.#safeUnits(other, common),
      common,
    );
    if (sum) return sum;
    const [a, b] = this.#alignedWith(other);
    return Decimal.of(sign > 0 ? a + b : a - b, common);
  }

  plus(other: DecimalLike): Decimal {
    return this.#add(Decimal.from(other), 1);
  }

  minus(other: DecimalLike): Decimal {
    return this.#add(Decimal.from(other), -1);
  }

  times(other: DecimalLike): Decimal {
    const factor = Decimal.from(other);
    const scale = this.scale + factor.scale;
    const product = Decimal.#safeUnits(this, this.scale) * Decimal.#safeUnits(factor, factor.scale);
    return Decimal.#ofSafe(product, scale) ?? Decimal.of(this.units * factor.units, scale);
  }

  /** The quotient, with `scale` digits after the point. */
  dividedBy(other: DecimalLike, scale: number, rounding: Rounding = 'HALF_EVEN'): Decimal {
    const divisor = Decimal.from(other);
    const places = scale - this.scale + divisor.scale;
    const [top, bottom] = [
      magnitude(shifted(this.units, places)),
      magnitude(shifted(divisor.units, -places)),
    ];
    const negative = this.units < 0n !== divisor.units < 0n;
    const [quotient, twiceRest] = [top / bottom, 2n * (top % bottom)];
    if (twiceRest > 0n && rounding === 'UNNECESSARY') throw new RangeError('The result needs rounding');
    const tieGoesUp = rounding === 'HALF_UP' || (rounding === 'HALF_EVEN' && quotient % 2n === 1n);
    const awayFromZero = rounding.startsWith('HALF')
      ? twiceRest > bottom || (twiceRest === bottom && tieGoesUp)
      : twiceRest > 0n && (rounding === 'UP' || rounding === (negative ? 'FLOOR' : 'CEILING'));
    return Decimal.of((negative ? -1n : 1n) * (awayFromZero ? quotient + 1n : quotient), scale);
  }

  /** The number with exactly `scale` digits after the point. */
  round(scale: number, rounding: Rounding = 'HALF_EVEN'): Decimal {
    return this.dividedBy(1, scale, rounding);
  }

  /** -1, 0 or 1, by value: 1.0 and 1.00 give 0. */
  compare(other: DecimalLike): number {
    const [a, b] = this.#alignedWith(other);
    return Number(a > b) - Number(a < b);
  }

  /** The digits with no exponent: `1000` for 1e3. */
  toPlainString(): string {
    const units = this.#units ?? this.#split();
    return typeof units === 'number' && units !== 0 ? this.text : plainText(BigInt(units), this.#scale);
  }

  toString(): string {
    return this.text;
  }

  /** The nearest double. */
  valueOf(): number {
    return Number(this.text);
  }

  /** `JSON.stringify` can keep every digit only as a string. `stringifyJson` writes a number. */
  toJSON(): string {
    return this.text;
  }
}
