// Typed headers as Spring Cloud Stream writes and reads them.
import { isUtf8 } from 'node:buffer';
import { parseWithBytes, stringifyWithBytes } from '../../core/header-json.ts';
import { Decimal, fitsDouble } from '../../core/json/decimal.ts';
import { MARK_HEADER } from '../../core/marks/record-mark.ts';
import { DEFAULT_HEADERS, type Headers, type HeaderValue } from '../../core/message.ts';
import { varint, VarintReader } from './varint.ts';

const TYPES = 'spring_json_header_types';
const PARTITION = 'scst_partition';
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

function javaType(value: HeaderValue): string {
  if (typeof value === 'string') return STRING;
  if (typeof value === 'boolean') return 'java.lang.Boolean';
  if (typeof value === 'bigint') return BigInt.asIntN(64, value) === value ? LONG : 'java.math.BigInteger';
  if (value instanceof Decimal) return fitsDouble(value.text) ? DOUBLE : 'java.math.BigDecimal';
  if (typeof value !== 'number')
    return Array.isArray(value) ? 'java.util.ArrayList' : 'java.util.LinkedHashMap';
  if (!Number.isSafeInteger(value)) return DOUBLE;
  return (value | 0) === value ? 'java.lang.Integer' : LONG;
}

function textOf(value: HeaderValue): string {
  // A reader takes a string that starts with a quote for JSON.
  if (typeof value === 'string' && !value.startsWith('"')) return value;
  return stringifyWithBytes(value);
}

/** The header section of a record. Bytes and null stay raw and unlisted. A keyed link also names the `partition`. */
export function encodeHeaders(headers: Headers, partition?: number): Buffer {
  const entries = Object.entries(headers).map(([name, value]): [string, HeaderValue] => [
    RESERVED.test(name) ? ESCAPE + name : name,
    value,
  ]);
  if (partition !== undefined) entries.push([PARTITION, partition]);

  const parts: Uint8Array[] = [varint(entries.length + 1)];
  const add = (field: Uint8Array | null): unknown =>
    field ? parts.push(varint(field.length), field) : parts.push(varint(-1));
  const types: string[] = [];
  for (const [name, value] of entries) {
    add(Buffer.from(name));
    if (value === null || value instanceof Uint8Array) {
      add(value);
    } else {
      add(Buffer.from(textOf(value)));
      types.push(`${JSON.stringify(name)}:"${javaType(value)}"`);
    }
  }
  add(Buffer.from(TYPES));
  add(Buffer.from(`{${types.join(',')}}`));
  return Buffer.concat(parts);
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
  if (!type || !subtype) return text;
  return [`${type}/${subtype}`, ...Object.entries(parameters ?? {}).map((pair) => pair.join('='))].join(';');
}

/** A record's mark is its last header. This gives the section up to the end of the mark's head. */
export function withMarkHead(section: Buffer, head: string, tailBytes: number): Buffer {
  const reader = new VarintReader(section);
  const count = reader.next();
  const [name, start] = [Buffer.from(MARK_HEADER), Buffer.from(head)];
  const mark = [varint(name.length), name, varint(start.length + tailBytes), start];
  return Buffer.concat([varint(count + 1), section.subarray(reader.at), ...mark]);
}

/** The opposite: the section without its mark, and where the mark's length is. Undefined if it has no mark. */
export function splitMark(section: Buffer): { others: Buffer; markAt: number } | undefined {
  const reader = new VarintReader(section);
  const count = reader.next();
  const first = reader.at;
  for (let left = 2 * (count - 1); left > 0; left--) reader.field();
  const end = reader.at;
  if (count < 1 || String(reader.field()) !== MARK_HEADER) return undefined;
  const others = Buffer.concat([varint(count - 1), section.subarray(first, end)]);
  return { others, markAt: reader.at };
}

export function decodeHeaders(section: Buffer): Headers {
  const reader = new VarintReader(section);
  const raw = new Map<string, Buffer | null>();
  for (let left = reader.next(); left > 0; left--) raw.set(String(reader.field()), reader.field());
  if (raw.size === 0) return DEFAULT_HEADERS;

  const listing = raw.get(TYPES);
  const types = Object(listing && jsonOrText(listing.toString())) as Record<string, unknown>;
  const entries: [string, HeaderValue][] = listing ? [] : Object.entries(DEFAULT_HEADERS);
  for (const [name, bytes] of raw) {
    if (name === TYPES || name === PARTITION) continue;
    let value: HeaderValue;
    if (bytes === null) value = null;
    else if (name === 'contentType') value = contentTypeOf(bytes.toString());
    else if (Object.hasOwn(types, name)) value = typedValue(bytes.toString(), types[name]);
    else value = TRACE_HEADERS.has(name) && isUtf8(bytes) ? bytes.toString() : Buffer.from(bytes);
    entries.push([name.startsWith(ESCAPE) && RESERVED.test(name) ? name.slice(ESCAPE.length) : name, value]);
  }
  return Object.fromEntries(entries);
}
