// JSON that also carries bytes, as headers need. Bytes become `{"$bytes": base64}`. A user's own key of that
// shape gains a `$`, so that it cannot be taken for bytes.
import { isJsonObject, parseJson, stringifyJson, VERBATIM } from './json/index.ts';
import { setField } from './json/objects.ts';
import { isPlainJson } from './json/stringify.ts';

const RESERVED = /^\$+bytes$/;
const RESERVED_ENDING = '$bytes"';

function soleReservedKey(value: unknown): string | undefined {
  if (!isJsonObject(value)) return undefined;
  const keys = Object.keys(value);
  return keys.length === 1 && RESERVED.test(keys[0]!) ? keys[0] : undefined;
}

function tagBytes(value: unknown): unknown {
  if (value instanceof Uint8Array) return { $bytes: Buffer.from(value).toString('base64') };
  const key = soleReservedKey(value);
  return key ? { [`$${key}`]: (value as Record<string, unknown>)[key] } : value;
}

function reviveBytes(value: unknown): unknown {
  if (!isJsonObject(value) && !Array.isArray(value)) return value;
  const fields = value as Record<string, unknown>;
  for (const name of Object.keys(fields)) setField(fields, name, reviveBytes(fields[name]));
  const key = soleReservedKey(value);
  if (!key) return value;
  if (key !== '$bytes') return { [key.slice(1)]: fields[key] };
  return typeof fields[key] === 'string' ? Buffer.from(fields[key], 'base64') : value;
}

/**
 * Writes header values as JSON from which `parseWithBytes` gives the same values back, bytes and exact numbers too.
 *
 * @example
 * ```ts
 * import { stringifyWithBytes } from 'millrace/kit/messages';
 *
 * stringifyWithBytes({ signature: Buffer.of(1, 2) }); // {"signature":{"$bytes":"AQI="}}
 * ```
 */
export function stringifyWithBytes(value: unknown): string {
  // Looking at each value is several times slower, and most headers hold only text and plain numbers.
  const plain = isPlainJson(value) ? JSON.stringify(value) : undefined;
  return plain?.includes(RESERVED_ENDING) === false ? plain : stringifyJson(value, { replace: tagBytes });
}

/** ASCII that is written as it is. */
const UNESCAPED = /^[ !#%-[\]-~]*$/;

/** NaN for a value that must be written to be measured. */
function sizeOfValue(value: unknown): number {
  if (typeof value === 'string') return UNESCAPED.test(value) ? value.length + 2 : NaN;
  if (value instanceof Uint8Array) return '{"$bytes":""}'.length + 4 * Math.ceil(value.length / 3);
  return Number.isSafeInteger(value) && value !== 0 ? String(value).length : Object.is(value, 0) ? 1 : NaN;
}

/** The bytes that `stringifyWithBytes` writes for these headers. Most are measured without being written. */
export function sizeWithBytes(headers: Readonly<Record<string, unknown>>): number {
  let size = 1;
  // Each has a colon, and a comma or the closing brace.
  for (const name in headers) size += sizeOfValue(name) + sizeOfValue(headers[name]) + 2;
  return size > 1 ? size : Buffer.byteLength(stringifyWithBytes(headers));
}

/**
 * Reads what `stringifyWithBytes` wrote.
 *
 * @example
 * ```ts
 * import { parseWithBytes } from 'millrace/kit/messages';
 *
 * parseWithBytes('{"signature":{"$bytes":"AQI="}}'); // { signature: <Buffer 01 02> }
 * ```
 */
export function parseWithBytes(text: string): unknown {
  const value = parseJson(text, VERBATIM);
  return text.includes(RESERVED_ENDING) ? reviveBytes(value) : value;
}
