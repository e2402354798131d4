// JSON values as those of a typed format, and back. One that would change is refused.
import { Decimal } from '../../core/json/index.ts';
import { isWellFormed } from '../../core/text.ts';
import { misfit } from './misfit.ts';

const NOT_FINITE = new Set<unknown>(['NaN', 'Infinity', '-Infinity']);
const BASE64 = /^[\w+/-]*={0,2}$/;

export const isNumber = (value: unknown): value is number | bigint | Decimal =>
  typeof value === 'number' || typeof value === 'bigint' || value instanceof Decimal;

/** The digits of a decimal with `scale` places. Text is taken too, since many programs send money so. */
export function unitsOf(value: unknown, precision: number, scale: number): bigint {
  const decimal = isNumber(value) || typeof value === 'string' ? Decimal.parse(String(value)) : undefined;
  let units: bigint | undefined;
  try {
    units = (decimal?.scale === scale ? decimal : decimal?.round(scale, 'UNNECESSARY'))?.units;
  } catch {
    // It has too many digits, which is reported below.
  }
  if (units !== undefined && String(units < 0n ? -units : units).length <= precision) return units;
  return misfit(
    value,
    scale === 0
      ? 'a whole number in range'
      : `a decimal of ${precision} digits, ${scale} of them after the point`,
  );
}

/** Gives a number where that is exact, and otherwise a bigint. */
export function integerOf(value: unknown, bits: 32 | 64, isSigned = true): number | bigint {
  const isSafe = typeof value === 'number' && Number.isSafeInteger(value);
  const whole = isSafe || typeof value === 'bigint' ? value : isNumber(value) ? unitsOf(value, 20, 0) : NaN;
  const end = isSigned ? (bits === 32 ? 2 ** 31 : 2 ** 63) : bits === 32 ? 2 ** 32 : 2 ** 64;
  if (whole >= (isSigned ? -end : 0) && whole < end) return bits === 32 ? Number(whole) : whole;
  return misfit(value, `${isSigned ? 'an' : 'an unsigned'} integer of ${bits} bits`);
}

/** Undefined for a number that a double would change. 17 digits, as C prints a double, change nothing. */
export function exactDouble(value: number | bigint | Decimal): number | undefined {
  if (typeof value === 'number') return value;
  const double = Number(value);
  if (!Number.isFinite(double)) return undefined;
  if (typeof value === 'bigint' && BigInt(double) === value) return double;
  const isSame = (text: string) => Decimal.from(value).compare(text) === 0;
  return isSame(String(double)) || (typeof value !== 'bigint' && isSame(double.toPrecision(17)))
    ? double
    : undefined;
}

export function doubleOf(value: unknown): number {
  if (typeof value === 'number') return value;
  if (NOT_FINITE.has(value)) return Number(value);
  return (isNumber(value) ? exactDouble(value) : undefined) ?? misfit(value, 'a number that a double holds');
}

/** The shortest number that stands for a float: 0.1, and not 0.10000000149011612. */
export function shortestFloat(float: number): number {
  for (let digits = 6; digits < 10; digits++) {
    const short = Number(float.toPrecision(digits));
    if (Math.fround(short) === float) return short;
  }
  return float;
}

export function floatOf(value: unknown): number {
  const double = doubleOf(value);
  const float = Math.fround(double);
  return Object.is(float, double) || shortestFloat(float) === double
    ? float
    : misfit(value, 'a number that a float holds');
}

/** JSON has no NaN or infinity, so they are text. */
export const doubleJson = (double: number) => (Number.isFinite(double) ? String(double) : `"${double}"`);

export const booleanOf = (value: unknown) =>
  typeof value === 'boolean' ? value : misfit(value, 'true or false');

/** Half of a surrogate pair has no UTF-8. */
export const textOf = (value: unknown) =>
  typeof value === 'string' && isWellFormed(value) ? value : misfit(value, 'text');

export const bytesOf = (value: unknown) =>
  typeof value === 'string' && BASE64.test(value) && value.length % 4 !== 1
    ? Buffer.from(value, 'base64')
    : misfit(value, 'bytes in Base64');

/** From big-endian two's complement, in which Avro and Confluent's Protobuf type store the digits of a decimal. */
export function unitsFromBytes(bytes: Buffer): bigint {
  if (bytes.length <= 6) return BigInt(bytes.length && bytes.readIntBE(0, bytes.length));
  return BigInt.asIntN(8 * bytes.length, BigInt(`0x${bytes.toString('hex')}`));
}

/** By default in as few bytes as will do. */
export function unitsToBytes(units: bigint, size?: number): Buffer {
  const needed = ((units < 0n ? ~units : units).toString(2).length >> 3) + 1;
  if (size !== undefined && needed > size) misfit(units, `a number that ${size} bytes hold`);
  const length = size ?? needed;
  return Buffer.from(
    BigInt.asUintN(8 * length, units)
      .toString(16)
      .padStart(2 * length, '0'),
    'hex',
  );
}
