import { Decimal } from './decimal.ts';
import { flavourOf, isJsonNode, spend, utf8 } from './evaluation.ts';
import { checkTextLength, LIMITS } from './failure.ts';
import {
  Boxed,
  isList,
  isMap,
  isNumeric,
  numberOf,
  printDouble,
  printsPlainly,
  setField,
  type Fields,
} from './values.ts';

/** Joins with the length checked as it grows, since a list can hold one large value many times. */
export function joinAll<Item>(
  items: readonly Item[],
  print: (item: Item) => string,
  separator: string,
): string {
  let text = '';
  let gap = '';
  for (const item of items) {
    text += gap + print(item);
    gap = separator;
    checkTextLength(text.length);
  }
  return text;
}

/** A value as Java's `String.valueOf` prints it: `3.0E10`, `null`, `[a, b]`, `{a=1}`. Bytes are read as UTF-8. */
export function toText(value: unknown): string {
  if (typeof value === 'string') return value;
  if (typeof value === 'number') return Number.isSafeInteger(value) ? String(value) : printDouble(value);
  if (typeof value === 'boolean' || typeof value === 'bigint' || value instanceof Boxed)
    return value.toString();
  if (value instanceof Uint8Array) return utf8.decode(value);
  if (isJsonNode(value) || flavourOf(value) === 'json') return toJson(value);
  if (isList(value)) return `[${joinAll(value, toText, ', ')}]`;
  if (!isMap(value)) return 'null';
  return `{${joinAll(Object.entries(value), ([key, item]) => `${key}=${toText(item)}`, ', ')}}`;
}

export function toBase64(bytes: Uint8Array): string {
  return btoa(toLatin1(bytes));
}

export function toLatin1(bytes: Uint8Array): string {
  let text = '';
  for (let at = 0; at < bytes.length; at += 8192)
    text += String.fromCharCode(...bytes.subarray(at, at + 8192));
  return text;
}

/** The most that a number, a word or the punctuation around a value takes, and that an escape multiplies text by. */
const [SCALAR_LENGTH, ESCAPE_LENGTH] = [32, 6];

/** What is left of `room` characters once the value is written. Negative too if `JSON.stringify` would differ from Jackson. */
function roomAfter(value: unknown, room: number): number {
  room -= SCALAR_LENGTH;
  if (typeof value === 'string') return room - ESCAPE_LENGTH * value.length;
  if (typeof value === 'number') return Number.isSafeInteger(value) || printsPlainly(value) ? room : -1;
  if (typeof value === 'boolean' || value === null) return room;
  if (isList(value)) {
    for (let at = 0; at < value.length && room >= 0; at++) room = roomAfter(value[at], room);
    return room;
  }
  if (!isMap(value) || Object.getPrototypeOf(value) !== Object.prototype) return -1;
  for (const key in value) {
    if (room < 0) break;
    room = roomAfter(value[key], room - ESCAPE_LENGTH * key.length);
  }
  return room;
}

/** Short printable ASCII with no quote or backslash. */
const NEEDS_NO_ESCAPE = /^[ !#-[\]-~]{0,100}$/;

/** A value as Jackson writes it. Unlike `JSON.stringify`, this takes a bigint; bytes become Base64. */
export function toJson(value: unknown): string {
  if (typeof value === 'string' && NEEDS_NO_ESCAPE.test(value)) return `"${value}"`;
  return roomAfter(value, LIMITS.text) >= 0 ? JSON.stringify(value) : writeJson(value);
}

function writeJson(value: unknown): string {
  if (typeof value === 'string') return JSON.stringify(value);
  if (isNumeric(value))
    return typeof value === 'bigint' || Number.isFinite(numberOf(value))
      ? toText(value)
      : `"${toText(value)}"`;
  if (value instanceof Decimal) return value.toString();
  if (value instanceof Boxed) return writeJson(value.plain());
  if (value instanceof Uint8Array) return `"${toBase64(value)}"`;
  if (isList(value)) return `[${joinAll(value, writeJson, ',')}]`;
  if (!isMap(value)) return toText(value);
  return `{${joinAll(Object.keys(value), (key) => `${JSON.stringify(key)}:${writeJson(value[key])}`, ',')}}`;
}

/** Unboxes a result, copying only the containers that change. A long stays a bigint only where a number would lose digits. */
export function toPlain(value: unknown): unknown {
  if (typeof value === 'bigint') return Number.isSafeInteger(Number(value)) ? Number(value) : value;
  if (typeof value !== 'object' || value === null) return value ?? null;
  if (value instanceof Boxed) return toPlain(value.plain());
  if (isList(value)) {
    spend(value.length);
    const items = value.map(toPlain);
    return items.some((item, index) => item !== value[index]) ? items : value;
  }
  if (!isMap(value)) return value;
  let copy: Fields | undefined;
  const keys = Object.keys(value);
  spend(keys.length);
  for (const key of keys) {
    const item = toPlain(value[key]);
    if (item !== value[key]) setField((copy ??= { ...value }), key, item);
  }
  return copy ?? value;
}
