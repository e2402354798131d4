// Converts between a record's key and headers and AMQP's properties, laid out as Spring Cloud Stream does.
import type { Message as AmqpMessage, MessageProperties, Options } from 'amqplib';
import { parseWithBytes, stringifyWithBytes } from '../../core/header-json.ts';
import { Decimal, tryParseJson } from '../../core/json/index.ts';
import { MARK_HEADER } from '../../core/marks/record-mark.ts';
import type { Headers, HeaderValue, Message } from '../../core/message.ts';

export type Table = Record<string, unknown>;

const KEY_HEADER = 'millrace_key';
/** Lists the headers that travel as JSON text, since AMQP's own types or amqplib would round their numbers. */
const JSON_HEADERS = 'millrace_json_headers';
export const BATCH_HEADER = 'springBatchFormat';
/** Names the exchange that a binder published the message to. Live taps filter on it. */
export const PUBLISHED_TO = 'millrace_exchange';
/** The exchange and routing key that a message had before it was published to its queue again. */
export const ORIGIN = 'millrace_origin';
const DELIVERY_COUNT = 'x-delivery-count';
/** Quorum queues raise these from one delivery of a message to the next. The second came with RabbitMQ 4.3. */
const DELIVERY_COUNTERS = [DELIVERY_COUNT, 'x-acquired-count'];
export const ESCAPE_PREFIX = 'millrace_header_';
/** Names that the broker or a reader would act on. A user's header of such a name travels under a prefix. */
const RESERVED = /^(?:B?CC|springBatchFormat|x-death|x-(?:delivery|acquired)-count|millrace_.*)$/s;
/** Headers that are about the transport, and so do not become a record's headers. */
const NOT_READ = new Set([
  KEY_HEADER,
  MARK_HEADER,
  BATCH_HEADER,
  JSON_HEADERS,
  PUBLISHED_TO,
  ORIGIN,
  ...DELIVERY_COUNTERS,
]);
const MAX_SHORT_STRING_BYTES = 255;
export const MAX_NESTING = 100;

const PROPERTY_OF_HEADER = new Map<string, 'contentType' | 'messageId' | 'correlationId' | 'replyTo'>([
  ['contentType', 'contentType'],
  ['id', 'messageId'],
  ['amqp_correlationId', 'correlationId'],
  ['amqp_replyTo', 'replyTo'],
]);

function mapValues<From, To>(table: Readonly<Record<string, From>>, map: (value: From) => To) {
  return Object.fromEntries(Object.entries(table).map(([name, value]) => [name, map(value)]));
}

/** Whether the value holds a number that would not come back the same from any of AMQP's types. */
function needsJson(value: HeaderValue): boolean {
  if (typeof value === 'bigint')
    return BigInt.asIntN(64, value) !== value || Number.isSafeInteger(Number(value));
  if (typeof value !== 'object' || value === null || value instanceof Uint8Array) return false;
  return value instanceof Decimal || Object.values(value).some(needsJson);
}

/** amqplib would pick the smallest type, and Java would read 5 as a Byte. `!` is how it is told a type. */
function toField(value: HeaderValue): unknown {
  if (typeof value === 'bigint') return { '!': 'long', value: String(value) };
  if (typeof value === 'number') {
    const type = !Number.isSafeInteger(value) ? 'double' : value === (value | 0) ? 'int' : 'long';
    return { '!': type, value };
  }
  if (typeof value !== 'object' || value === null) return value;
  if (value instanceof Uint8Array) return Buffer.from(value.buffer, value.byteOffset, value.length);
  if (Array.isArray(value)) return value.map(toField);
  return { '!': 'table', value: mapValues(value as Headers, toField) };
}

function fromField(field: unknown, depth = 0): HeaderValue {
  if (typeof field !== 'object' || field === null) return field as HeaderValue;
  if (Buffer.isBuffer(field)) return Buffer.from(field);
  if (depth > MAX_NESTING) throw new Error(`A header is nested more than ${MAX_NESTING} levels deep.`);
  const inner = (value: unknown) => fromField(value, depth + 1);
  if (Array.isArray(field)) return field.map(inner);
  const { '!': type, value } = field as Table;
  if (type === 'long') return BigInt(value as string);
  if (type === 'timestamp') return (value as number) * 1000;
  if (type === 'decimal') {
    const { digits, places } = value as { digits: number; places: number };
    return (digits | 0) / 10 ** places;
  }
  return mapValues((type === 'table' ? value : field) as Table, inner);
}

/**
 * Whether the text fits AMQP's limit of 255 bytes for a name or a routing key.
 *
 * @example
 * ```ts
 * import { isShortString } from 'millrace/connectors/amqp';
 *
 * isShortString('orders.eu'); // true
 * ```
 */
export function isShortString(value: string): boolean {
  return Buffer.byteLength(value) <= MAX_SHORT_STRING_BYTES;
}

function optionsOf(headers: Headers): Options.Publish {
  const options: Options.Publish = { persistent: true, mandatory: true };
  const table: Table = Object.create(null);
  for (const [name, value] of Object.entries(headers)) {
    const property = PROPERTY_OF_HEADER.get(name);
    if (property && typeof value === 'string' && isShortString(value)) options[property] = value;
    else if (name !== 'scst_partition') {
      const field = RESERVED.test(name) ? ESCAPE_PREFIX + name : name;
      const isJson = needsJson(value);
      table[field] = isJson ? stringifyWithBytes(value) : toField(value);
      if (isJson) ((table[JSON_HEADERS] ??= []) as string[]).push(field);
    }
  }
  options.headers = table;
  return options;
}

let lastHeaders: Headers | undefined;
let lastOptions: Options.Publish;

/**
 * Gives amqplib's options for publishing a message as persistent and mandatory, with its key and headers. Messages
 * with the same headers share the result, so copy it before changing it.
 *
 * @example
 * ```ts
 * import { Message } from 'millrace';
 * import { toPublishOptions } from 'millrace/connectors/amqp';
 *
 * const options = { ...toPublishOptions(new Message('hello', { region: 'eu' })), priority: 5 };
 * ```
 */
export function toPublishOptions({ headers, key, mark }: Message): Options.Publish {
  if (headers !== lastHeaders) {
    lastOptions = optionsOf(headers);
    lastHeaders = headers;
  }
  if (key === undefined && mark === undefined) return lastOptions;
  const table: Table = { ...lastOptions.headers };
  if (key !== undefined) table[KEY_HEADER] = key;
  if (mark !== undefined) table[MARK_HEADER] = mark.text;
  return { ...lastOptions, headers: table };
}

/** How often a quorum queue has delivered the message before. Zero on other queues. */
export function deliveryCount({ fields, properties }: AmqpMessage): number {
  const count: unknown = properties.headers?.[DELIVERY_COUNT];
  return fields.redelivered && typeof count === 'number' ? count : 0;
}

/** Options for publishing a received message again, without what would expire it or route it elsewhere. */
export function toForwardOptions(properties: MessageProperties, headers: Table = properties.headers ?? {}) {
  const kept = { ...headers };
  for (const name of ['CC', ...DELIVERY_COUNTERS]) delete kept[name];
  return {
    ...properties,
    headers: kept,
    expiration: undefined,
    userId: undefined,
    persistent: true,
    mandatory: true,
  } satisfies Options.Publish;
}

export function keyOf(properties: Partial<MessageProperties>): string | undefined {
  const key: unknown = properties.headers?.[KEY_HEADER];
  return typeof key === 'string' ? key : undefined;
}

let lastEntries: [string, HeaderValue][] = [];
let lastRead: Headers = {};

/** Consecutive messages with equal headers get the same object, which the next link then encodes only once. */
export function headersOf(properties: Partial<MessageProperties>): Headers {
  const entries: [string, HeaderValue][] = [];
  const table: Table = properties.headers ?? {};
  const jsonHeaders = table[JSON_HEADERS];
  for (const name in table) {
    if (NOT_READ.has(name)) continue;
    const field = table[name];
    // A foreign app may have replaced the header and passed the list on.
    const isJson =
      Array.isArray(jsonHeaders) &&
      jsonHeaders.includes(name) &&
      typeof field === 'string' &&
      tryParseJson(field) !== undefined;
    entries.push([
      name.startsWith(ESCAPE_PREFIX) ? name.slice(ESCAPE_PREFIX.length) : name,
      isJson ? (parseWithBytes(field) as HeaderValue) : fromField(field),
    ]);
  }
  for (const [name, property] of PROPERTY_OF_HEADER) {
    const value: unknown = properties[property];
    if (typeof value === 'string') entries.push([name, value]);
  }
  const unchanged =
    entries.length === lastEntries.length &&
    entries.every(([name, value], at) => name === lastEntries[at]![0] && value === lastEntries[at]![1]);
  if (!unchanged) {
    lastEntries = entries;
    lastRead = Object.fromEntries(entries);
  }
  return lastRead;
}
