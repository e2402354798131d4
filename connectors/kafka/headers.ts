// Typed headers as Spring Cloud Stream writes and reads them.
import { isUtf8 } from 'node:buffer';
import { parseWithBytes, stringifyWithBytes } from '../../core/header-json.ts';
import { Decimal, fitsDouble } from '../../core/json/decimal.ts';
import { DEFAULT_HEADERS, type Headers, type HeaderValue } from '../../core/message.ts';

export const TYPES = 'spring_json_header_types';
export const PARTITION = 'scst_partition';
const STRING = 'java.lang.String';
const LONG = 'java.lang.Long';
const DOUBLE = 'java.lang.Double';

/** Spring gives these names a meaning of its own, so a message's headers of such a name travel under a prefix. */
const RESERVED =
  /^(?:millrace_)*(?:(?:id|timestamp|deliveryAttempt|scst_partition|spring_json_header_types)$|kafka_)/;
const ESCAPE = 'millrace_';
/** Text by their W3C standards, which tracers write without listing a type. */
const TRACE_HEADERS = new Set(['traceparent', 'tracestate', 'baggage']);
const MAX_NESTING = 100;

export const wireName = (name: string) => (RESERVED.test(name) ? ESCAPE + name : name);

export const headerName = (name: string) =>
  name.startsWith(ESCAPE) && RESERVED.test(name) ? name.slice(ESCAPE.length) : name;

export function javaType(value: HeaderValue): string {
  if (typeof value === 'string') return STRING;
  if (typeof value === 'boolean') return 'java.lang.Boolean';
  if (typeof value === 'bigint') return BigInt.asIntN(64, value) === value ? LONG : 'java.math.BigInteger';
  if (value instanceof Decimal) return fitsDouble(value.text) ? DOUBLE : 'java.math.BigDecimal';
  if (typeof value !== 'number')
    return Array.isArray(value) ? 'java.util.ArrayList' : 'java.util.LinkedHashMap';
  if (!Number.isSafeInteger(value)) return DOUBLE;
  return (value | 0) === value ? 'java.lang.Integer' : LONG;
}

export function textOf(value: HeaderValue): string {
  // A reader takes a string that starts with a quote for JSON.
  if (typeof value === 'string' && !value.startsWith('"')) return value;
  return stringifyWithBytes(value);
}

function nestsWithin(value: unknown, levels: number): boolean {
  if (typeof value !== 'object' || value === null || value instanceof Uint8Array) return true;
  return levels > 0 && Object.values(value).every((item) => nestsWithin(item, levels - 1));
}

/** Another producer's header is kept as text if it is not the JSON it claims to be, or too deep to write again. */
function jsonOrText(text: string): HeaderValue {
  try {
    const value = parseWithBytes(text) as HeaderValue;
    return nestsWithin(value, MAX_NESTING) ? value : text;
  } catch {
    return text;
  }
}

function typedValue(text: string, type: unknown): HeaderValue {
  if (type === STRING && !text.startsWith('"')) return text;
  const value = jsonOrText(text);
  // Java writes a double as 5.0 or 1.0E10, which says nothing of how it was first spelled.
  return type === DOUBLE && /^"?(?:NaN|-?Infinity)"?$|^-?\d+(?:\.0|\.\d+E-?\d+)?$/.test(text)
    ? Number(value)
    : value;
}

/** Spring writes a content type bare or in quotes, and its old versions write it as an object. */
function contentTypeOf(text: string): string {
  const value = /^["{]/.test(text) ? jsonOrText(text) : text;
  if (typeof value === 'string') return value;
  const { type, subtype, parameters } = value as { type?: string; subtype?: string; parameters?: object };
  const pairs = Object.entries(parameters ?? {});
  const parts: unknown[] = [type, subtype, ...pairs.flat()];
  if (!type || !subtype || parts.some((part) => typeof part !== 'string')) return text;
  return [`${type}/${subtype}`, ...pairs.map((pair) => pair.join('='))].join(';');
}

export type RawHeader = [wireName: string, value: Buffer | null];

/** The Java type of each header that has one. */
export function typesIn(raw: readonly RawHeader[]): Record<string, unknown> {
  const listing = raw.findLast(([name]) => name === TYPES)?.[1];
  return Object(listing && jsonOrText(listing.toString())) as Record<string, unknown>;
}

export function valueOf(
  name: string,
  types: Record<string, unknown>,
  bytes: Buffer,
  start = 0,
  end = bytes.length,
): HeaderValue {
  if (name === 'contentType') return contentTypeOf(bytes.toString(undefined, start, end));
  if (Object.hasOwn(types, name)) return typedValue(bytes.toString(undefined, start, end), types[name]);
  if (TRACE_HEADERS.has(name)) {
    const text = bytes.toString(undefined, start, end);
    if (!text.includes('\ufffd') || isUtf8(bytes.subarray(start, end))) return text;
  }
  return Buffer.from(bytes.subarray(start, end));
}

export function decodeHeaders(raw: readonly RawHeader[], types: Record<string, unknown>): Headers {
  if (raw.length === 0) return DEFAULT_HEADERS;
  const last = new Map(raw);
  const entries: [string, HeaderValue][] = last.get(TYPES) ? [] : Object.entries(DEFAULT_HEADERS);
  for (const [name, bytes] of last)
    if (name !== TYPES && name !== PARTITION)
      entries.push([headerName(name), bytes && valueOf(name, types, bytes)]);
  return Object.fromEntries(entries);
}
