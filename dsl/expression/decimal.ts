import { fail, LIMITS } from './failure.ts';
import { Boxed } from './values.ts';

export const ROUNDINGS = [
  'UP',
  'DOWN',
  'CEILING',
  'FLOOR',
  'HALF_UP',
  'HALF_DOWN',
  'HALF_EVEN',
  'UNNECESSARY',
];

const MAX_DIGITS = LIMITS.digits;
const TOO_LARGE = 10n ** BigInt(MAX_DIGITS);
const magnitude = (value: bigint) => (value < 0n ? -value : value);

function tooLarge(): never {
  return fail(
    'limit',
    `A BigDecimal would have more than ${MAX_DIGITS} digits.`,
    'Round it with setScale(...).',
  );
}

function shifted(value: bigint, places: number): bigint {
  return places > 3 * MAX_DIGITS ? tooLarge() : places > 0 ? value * 10n ** BigInt(places) : value;
}

/** Java's BigDecimal: `units` times ten to the power of minus `scale`. */
export class Decimal extends Boxed {
  readonly type = 'BigDecimal';
  readonly units: bigint;
  readonly scale: number;

  constructor(units: bigint, scale = 0) {
    super();
    if (magnitude(units) >= TOO_LARGE || Math.abs(scale) > MAX_DIGITS) tooLarge();
    this.units = units;
    this.scale = scale;
  }

  static parse(text: string): Decimal | undefined {
    if (text.length > 2 * MAX_DIGITS) tooLarge();
    const [, sign, whole = '', fraction = '', exponent = 0] =
      /^([+-]?)(\d*)(?:\.(\d*))?(?:[eE]([+-]?\d+))?$/.exec(text) ?? [];
    return whole + fraction
      ? new Decimal(BigInt(`${sign}${whole}${fraction}`), fraction.length - Number(exponent))
      : undefined;
  }

  plus(other: Decimal, sign = 1n): Decimal {
    const scale = Math.max(this.scale, other.scale);
    return new Decimal(
      shifted(this.units, scale - this.scale) + sign * shifted(other.units, scale - other.scale),
      scale,
    );
  }

  times(other: Decimal): Decimal {
    return new Decimal(this.units * other.units, this.scale + other.scale);
  }

  over(other: Decimal, scale: number, rounding: string): Decimal {
    if (other.units === 0n) fail('value', 'Division by zero.', 'Test the divisor first.');
    const places = scale - this.scale + other.scale;
    const [top, bottom] = [magnitude(shifted(this.units, places)), magnitude(shifted(other.units, -places))];
    const negative = this.units < 0n !== other.units < 0n;
    const [quotient, twiceRest] = [top / bottom, 2n * (top % bottom)];
    if (twiceRest > 0n && rounding === 'UNNECESSARY')
      fail('value', 'The result needs rounding.', 'Give a scale and a RoundingMode.');
    const tieGoesUp = rounding === 'HALF_UP' || (rounding === 'HALF_EVEN' && quotient % 2n === 1n);
    const away = rounding.startsWith('HALF')
      ? twiceRest > bottom || (twiceRest === bottom && tieGoesUp)
      : twiceRest > 0n && (rounding === 'UP' || rounding === (negative ? 'FLOOR' : 'CEILING'));
    return new Decimal((negative ? -1n : 1n) * (away ? quotient + 1n : quotient), scale);
  }

  rounded(scale: number, rounding: string): Decimal {
    return this.over(new Decimal(1n), scale, rounding);
  }

  /** Without trailing zeros, down to the given scale. */
  stripped(lowest = -MAX_DIGITS): Decimal {
    let { units, scale } = this;
    for (; scale > lowest && units % 10n === 0n; scale--) units /= 10n;
    return new Decimal(units, units === 0n ? Math.max(scale, 0) : scale);
  }

  /** A number where that loses no digit, and otherwise text. */
  override plain(): unknown {
    const number = Number(this.toString());
    return Decimal.parse(String(number))?.plus(this, -1n).units === 0n ? number : this.toString();
  }

  toString(): string {
    const digits = String(shifted(magnitude(this.units), -this.scale)).padStart(this.scale + 1, '0');
    return (
      (this.units < 0n ? '-' : '') +
      (this.scale > 0 ? `${digits.slice(0, -this.scale)}.${digits.slice(-this.scale)}` : digits)
    );
  }
}
