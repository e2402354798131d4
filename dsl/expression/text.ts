import { Decimal, fitsDouble } from '../../core/json/decimal.ts';
import { orderedObject } from '../../core/json/objects.ts';
import { quoted, stringifyJson } from '../../core/json/stringify.ts';
import { flavourOf, isJsonNode, spend, textOfBytes } from './evaluation.ts';
import { bounded, checkTextLength } from './failure.ts';
import { BigDecimal, Boxed, double, isList, isMap, numberOf, type Numeric, typeOf } from './values.ts';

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

/** Like `toText`, with another way to read bytes. */
export function printWith(decode: (bytes: Uint8Array) => string, value: unknown): string {
  if (typeof value === 'string') return value;
  if (typeof value === 'number' || typeof value === 'boolean' || typeof value === 'bigint')
    return String(value);
  if (value instanceof Boxed || value instanceof Decimal) return value.toString();
  if (value instanceof Uint8Array) return decode(value);
  if (isJsonNode(value) || flavourOf(value) === 'json') return toJson(value);
  if (isList(value)) return `[${joinAll(value, (item) => printWith(decode, item), ', ')}]`;
  if (!isMap(value)) return 'null';
  return `{${joinAll(Object.entries(value), ([key, item]) => `${key}=${printWith(decode, item)}`, ', ')}}`;
}

/** A value as Java's `String.valueOf` prints it: `3.0E10`, `null`, `[a, b]`, `{a=1}`. Bytes are read as UTF-8. */
export const toText = (value: unknown): string => printWith(textOfBytes, value);

/** Adds a lower bound of the length of the value's JSON to `length`, and fails as soon as that is past the limit. */
function addLength(value: unknown, length: number): number {
  if (typeof value !== 'object' || value === null)
    return length + 2 + (typeof value === 'string' ? value.length : 0);
  checkTextLength((length += 2));
  if (isList(value)) for (const item of value) length = addLength(item, length);
  else if (value.constructor !== Object && value instanceof Boxed) return addLength(value.plain(), length);
  else if (ArrayBuffer.isView(value)) return length + value.byteLength;
  else for (const key in value) length = addLength(value[key as keyof object], length + key.length);
  return length;
}

export function toJson(value: unknown): string {
  if (typeof value === 'string') return bounded(quoted(value));
  if (typeof value !== 'object') return stringifyJson(value);
  if (value instanceof BigDecimal) return value.toString();
  // Checked before writing too, since a list can hold one large value many times.
  checkTextLength(addLength(value, 0));
  return bounded(stringifyJson(value));
}

/** Converts each value that is no map or list. Only the maps and lists that change are copied. */
function mapLeaves(value: unknown, convert: (value: unknown) => unknown): unknown {
  if (typeof value !== 'object' || (!isList(value) && !isMap(value))) return convert(value);
  const items = Object.values(value);
  spend(items.length);
  const converted = items.map((item) => mapLeaves(item, convert));
  if (converted.every((item, at) => item === items[at])) return value;
  return isList(value) ? converted : orderedObject(Object.keys(value).map((key, at) => [key, converted[at]]));
}

function verbatimLeaf(value: unknown): unknown {
  if (typeof value === 'bigint') return Number.isSafeInteger(Number(value)) ? Number(value) : value;
  if (value instanceof Decimal && String(Number(value)) === value.text) return Number(value);
  return value instanceof Boxed ? toVerbatim(value.plain()) : (value ?? null);
}

function plainLeaf(value: unknown): unknown {
  if (value instanceof Boxed) return toPlain(value.plain());
  return value instanceof Decimal && fitsDouble(value.text) ? Number(value) : verbatimLeaf(value);
}

/** The value as `parseJson` would give it with `verbatim`, except that bytes stay bytes. */
export const toVerbatim = (value: unknown): unknown => mapLeaves(value, verbatimLeaf);

/** The value as `parseJson` would give it, except that bytes stay bytes. */
export const toPlain = (value: unknown): unknown => mapLeaves(value, plainLeaf);

const respelled = (value: unknown) =>
  typeOf(value) === 'Double' ? double(numberOf(value as Numeric)) : value;

/** Prints each double as Java does, however it was spelled. */
export const toKey = (value: unknown): string => toText(mapLeaves(value, respelled));
