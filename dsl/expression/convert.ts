import { Decimal } from '../../core/json/decimal.ts';
import { isJsonNode } from './evaluation.ts';
import { fail, quote } from './failure.ts';
import { joinAll, toText } from './text.ts';
import {
  BigDecimal,
  isExact,
  isInt,
  isList,
  isMap,
  isNumeric,
  isWhole,
  Named,
  numberOf,
  typeOf,
} from './values.ts';

/* The conversions that Spring applies to arguments and conditions. */

export function mismatch(wanted: string, value: unknown): never {
  const remedy =
    value === null || value === undefined
      ? 'Give a default with ?: or test for null first.'
      : value instanceof Uint8Array
        ? 'Decode bytes with new String(...).'
        : 'Convert it first, as with T(Integer).parseInt(...) or toString().';
  return fail('type', `Expected ${wanted}, but found ${typeOf(value)}.`, remedy);
}

/** As `+` joins a value to text: a list loses its brackets. */
export function joinable(value: unknown): string {
  return isList(value) ? joinAll(value, joinable, ',') : toText(value);
}

export function asText(value: unknown): string {
  if (typeof value === 'string') return value;
  return value === null || (isMap(value) && !isJsonNode(value)) ? mismatch('text', value) : joinable(value);
}

function notANumber(text: string, type: string): never {
  return fail('value', `${quote(text)} is not a valid ${type}.`, 'Check the value first, as with matches.');
}

export function parseWhole(text: string, bits: number, radix = 10): bigint {
  const type = `${bits}-bit integer`;
  const [, sign, digits] = /^([+-]?)([\da-z]{1,256})$/i.exec(text) ?? [];
  if (digits === undefined) return notANumber(text, type);
  let value = 0n;
  for (const digit of digits) {
    const worth = Number.parseInt(digit, radix);
    if (Number.isNaN(worth)) notANumber(text, type);
    value = value * BigInt(radix) + BigInt(worth);
  }
  if (sign === '-') value = -value;
  return BigInt.asIntN(bits, value) === value ? value : notANumber(text, type);
}

export function parseInt32(text: string): number {
  return /^-?\d{1,9}$/.test(text) ? Number(text) | 0 : Number(parseWhole(text, 32));
}

export function parseReal(text: string): number {
  const match = /^(?:([+-]?(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][+-]?\d+)?)[dDfF]?|[+-]?Infinity|NaN)$/.exec(
    text.trim(),
  );
  return match ? Number(match[1] ?? match[0]) : notANumber(text, 'number');
}

function asWhole(value: unknown, bits: number): bigint {
  if (typeof value === 'string') return parseWhole(value.trim(), bits);
  if (value instanceof Named && value.type === 'Character') return BigInt(value.text.charCodeAt(0));
  if (!isNumeric(value)) return mismatch('a whole number', value);
  if (isExact(value)) return parseWhole(asDecimal(value).round(0, 'DOWN').text, bits);
  return parseWhole(isWhole(value) ? String(value) : Math.trunc(numberOf(value)).toFixed(0), bits);
}

export const asInt = (value: unknown): number => (isInt(value) ? value : Number(asWhole(value, 32)));
export const asLong = (value: unknown): bigint => (isWhole(value) ? BigInt(value) : asWhole(value, 64));

export function asDouble(value: unknown): number {
  if (isNumeric(value)) return numberOf(value);
  return typeof value === 'string' ? parseReal(value) : mismatch('a number', value);
}

export function asDecimal(value: unknown): Decimal {
  if (Number.isFinite(value)) return Decimal.from(value as number);
  if (value instanceof Decimal) return value;
  if (value instanceof BigDecimal) return value.value;
  if (!isNumeric(value) && typeof value !== 'string') return mismatch('a number', value);
  return Decimal.parse(toText(value)) ?? notANumber(toText(value), 'BigDecimal');
}

export function asBoolean(value: unknown): boolean {
  if (typeof value === 'boolean') return value;
  if (typeof value === 'string' && /^(true|on|yes|1)$/i.test(value.trim())) return true;
  if (typeof value === 'string' && /^(false|off|no|0)$/i.test(value.trim())) return false;
  return fail(
    'type',
    `Expected true or false, but found ${typeOf(value)}.`,
    'Write a comparison, such as x != null.',
  );
}

export const asList = (value: unknown): unknown[] => (isList(value) ? value : mismatch('a list', value));
export const asBytes = (value: unknown): Uint8Array =>
  value instanceof Uint8Array ? value : mismatch('bytes', value);

/** Java's narrowing cast from a double: towards zero, stopping at the ends of the range. */
export function saturate(value: number, bits: 32 | 64): bigint {
  const limit = 1n << BigInt(bits - 1);
  if (Number.isNaN(value)) return 0n;
  return value >= limit ? limit - 1n : value <= -limit ? -limit : BigInt(Math.trunc(value));
}

export function checkIndex(index: number, last: number): number {
  if (index >= 0 && index <= last) return index;
  const range = last < 0 ? 'the value is empty' : `it must be from 0 to ${last}`;
  return fail('value', `Index ${index} is out of range: ${range}.`, 'Check the length or size first.');
}
