import { toBase64 } from '@exodus/bytes/base64.js';
import { Decimal } from './decimal.ts';
import { orderedObject } from './objects.ts';

/** How `stringifyJson` writes a value. */
export interface StringifyOptions {
  /** The spaces, or the text, by which each level is indented. By default there is no white space. */
  indent?: number | string;
  /** Gives what to write in place of each value, from the outside in. Unlike `JSON.stringify`'s, it runs before `toJSON`. */
  replace?: (value: unknown, key: string, holder: unknown) => unknown;
}

// oxlint-disable-next-line no-control-regex
const NEEDS_ESCAPE = /["\\\x00-\x1f\ud800-\udfff]/;

/**
 * Text as a JSON string. For short text, a test and two quotes cost less than a call of `JSON.stringify`.
 *
 * @example
 * ```ts
 * import { quoted } from 'millrace/kit/messages';
 *
 * const json = `{"name":${quoted('5" nail')}}`;
 * ```
 */
export const quoted = (text: string) => (NEEDS_ESCAPE.test(text) ? JSON.stringify(text) : `"${text}"`);

const MAX_LABELS = 1024;
const labels = new Map<string, string>();

/** `,"key":`. Documents mostly have the same keys as those before, so these are kept. */
function labelOf(key: string): string {
  let label = labels.get(key);
  if (label === undefined) {
    if (labels.size === MAX_LABELS) labels.clear();
    label = `,${JSON.stringify(key)}:`;
    if (key.length <= 100) labels.set(key, label);
  }
  return label;
}

/** How deep `isPlainJson` looks. It is asked again at each level of a value that is not plain, so this bounds the work. */
const PLAIN_DEPTH = 8;

/** A function may be a `toJSON` that gives anything. */
const isPlainScalar = (value: unknown) =>
  typeof value === 'number' ? value - value === 0 : typeof value !== 'bigint' && typeof value !== 'function';

/** Whether `JSON.stringify`, which is quicker, writes the value as `write` would. */
export function isPlainJson(value: unknown, depth = PLAIN_DEPTH): boolean {
  if (typeof value !== 'object' || value === null) return isPlainScalar(value);
  if (depth === 0) return false;
  if (Array.isArray(value)) {
    for (let at = 0; at < value.length; at++) if (!isPlainJson(value[at], depth - 1)) return false;
    return true;
  }
  if (value.constructor !== Object) return false;
  for (const key in value) {
    const item = (value as Record<string, unknown>)[key];
    if (typeof item === 'object' ? !isPlainJson(item, depth - 1) : !isPlainScalar(item)) return false;
  }
  return true;
}

interface Style {
  replace: StringifyOptions['replace'];
  indent: string;
}

const withOwnJson = (value: { toJSON?: unknown }, key: string | number): unknown =>
  typeof value.toJSON === 'function' ? value.toJSON(String(key)) : value;

/** What stands for an object of a class in JSON. */
function simplified(value: object, key: string | number): unknown {
  if (value.constructor === Object || Array.isArray(value)) return withOwnJson(value, key);
  if (value instanceof Decimal) return value;
  if (value instanceof Uint8Array) return toBase64(value);
  if (value instanceof Map) return orderedObject([...value].map(([name, item]) => [String(name), item]));
  if (value instanceof Set) return [...value];
  if (value instanceof Number || value instanceof String || value instanceof Boolean) return value.valueOf();
  return withOwnJson(value, key);
}

/** Writes `holder[key]`. Undefined for what JSON leaves out, such as a function. `margin` starts a line at the value's own level. */
function write(holder: object, key: string | number, style: Style | undefined, margin: string) {
  const value = (holder as Record<string, unknown>)[key];
  return writeValue(style?.replace ? style.replace(value, String(key), holder) : value, key, style, margin);
}

function writeValue(
  value: unknown,
  key: string | number,
  style: Style | undefined,
  margin: string,
): string | undefined {
  if (typeof value === 'object' && value !== null) value = simplified(value, key);
  if (typeof value === 'string') return quoted(value);
  if (typeof value === 'number') return Number.isFinite(value) ? String(value) : `"${value}"`;
  if (typeof value === 'bigint' || typeof value === 'boolean' || value === null) return String(value);
  if (typeof value !== 'object') return undefined;
  if (value instanceof Decimal) return value.text;
  if (!style && isPlainJson(value)) return JSON.stringify(value);

  const inner = style ? margin + style.indent : '';
  let text = '';
  if (Array.isArray(value)) {
    for (let at = 0; at < value.length; at++)
      text += (at > 0 ? ',' : '') + inner + (write(value, at, style, inner) ?? 'null');
    return `[${text}${text && margin}]`;
  }
  for (const name of Object.keys(value)) {
    const item = write(value, name, style, inner);
    if (item === undefined) continue;
    text +=
      (text && !inner ? labelOf(name) : `${text && ','}${inner}${quoted(name)}${inner ? ': ' : ':'}`) + item;
  }
  return `{${text}${text && margin}}`;
}

/**
 * Like `JSON.stringify`, but no value is lost. A `bigint` or `Decimal` is written as a number with every digit,
 * bytes as Base64 text, a `Map` as an object, a `Set` as a list, and NaN and the infinities as text. Undefined on
 * its own is `null`. A value that contains itself throws a `RangeError`.
 *
 * @example
 * ```ts
 * import { Decimal, stringifyJson } from 'millrace';
 *
 * stringifyJson({ id: 9007199254740993n, price: Decimal.from('19.90') }); // {"id":9007199254740993,"price":19.90}
 * ```
 */
export function stringifyJson(value: unknown, options?: StringifyOptions): string {
  if (!options && (Number.isFinite(value) || typeof value === 'boolean')) return String(value);
  if (!options) return writeValue(value, '', undefined, '') ?? 'null';
  const { replace, indent = '' } = options;
  const style = { replace, indent: typeof indent === 'number' ? ' '.repeat(indent) : indent };
  return write({ '': value }, '', style, style.indent && '\n') ?? 'null';
}

const LONG_FIELD = 200;

const isExactNumber = (value: unknown) => typeof value === 'bigint' || value instanceof Decimal;

/**
 * The text of `stringifyJson` in pieces, for a caller that turns it into bytes. An object with an id or an amount that
 * only this file can write is written field by field anyway. Joining the long ones would copy them once more, at
 * two bytes a character if just one of them needs that.
 */
export function jsonPieces(value: unknown): string[] {
  if (typeof value !== 'object' || value === null || Object.getPrototypeOf(value) !== Object.prototype)
    return [stringifyJson(value)];
  // Reading fields by name is slow when their order varies, since V8 then meets a new shape each time.
  const items = Object.values(value);
  if (!items.some(isExactNumber) || Object.hasOwn(value, 'toJSON')) return [stringifyJson(value)];
  const names = Object.keys(value);
  const pieces: string[] = [];
  let text = '';
  for (let at = 0; at < names.length; at++) {
    const name = names[at]!;
    const item = writeValue(items[at], name, undefined, '');
    if (item === undefined) continue;
    text += text || pieces.length > 0 ? labelOf(name) : `{${quoted(name)}:`;
    if (item.length < LONG_FIELD) text += item;
    else {
      pieces.push(text, item);
      text = '';
    }
  }
  pieces.push(`${text}}`);
  return pieces;
}
