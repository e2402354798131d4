import { asUtf8, formatOf, JSON_CONTENT_TYPE } from './content-type.ts';
import { PermanentError } from './errors.ts';
import { type Decimal, type JsonOptions, parseJson, stringifyJson } from './json/index.ts';
import { jsonPieces } from './json/stringify.ts';
import { idAt, type Lineage, NO_LINEAGE, type Position } from './marks/position.ts';
import type { RecordMark } from './marks/record-mark.ts';
import { PayloadWriter } from './payload-writer.ts';
import { checkWellFormed, decodeText, decodeUtf8 } from './text.ts';

/** What a header can hold. A number that a double would change is a `bigint` or a `Decimal`. */
export type HeaderValue =
  | string
  | number
  | bigint
  | Decimal
  | boolean
  | null
  | Uint8Array
  | readonly HeaderValue[]
  | { readonly [name: string]: HeaderValue };

/** A message's headers. The messages of a batch may share one object, so it must never be changed in place. */
export type Headers = Readonly<Record<string, HeaderValue>>;

export { JSON_CONTENT_TYPE };
/** The headers of a message that was given none. */
export const DEFAULT_HEADERS: Headers = Object.freeze({ contentType: JSON_CONTENT_TYPE });

const SHORT_JSON = 64;
const writer = new PayloadWriter();

/** Bytes that are made only when they are first read, as those of a compressed record are. */
export interface DeferredBytes {
  readonly length: number;
  read(): Buffer;
}

/** What to change in a message. Strings and bytes are written as they are; any other payload becomes JSON. */
export interface MessageChanges {
  payload?: unknown;
  /** Added to the message's headers. `undefined` removes one. */
  headers?: Readonly<Record<string, HeaderValue | undefined>>;
  key?: string | number | bigint | Decimal;
}

/**
 * An immutable message: a payload, headers and an optional key. The payload is not copied or decoded until it is read.
 *
 * @example
 * ```ts
 * import { Message } from 'millrace';
 *
 * const order = new Message('{"id":9007199254740993}');
 * const taxed = order.with({ payload: { ...order.json<object>(), tax: 1 }, headers: { region: 'eu' } });
 * taxed.text(); // {"id":9007199254740993,"tax":1}
 * ```
 */
export class Message {
  readonly headers: Headers;
  readonly key: string | undefined;
  /** @internal The body, which may not have been made yet. A copy that keeps the payload takes this. */
  readonly source: Buffer | string | DeferredBytes;
  /** @internal */
  readonly start: number;
  /** @internal */
  readonly end: number;
  /** @internal Set once, by `placedAt`. */
  lineage: Lineage = NO_LINEAGE;
  /** @internal The last number of its position. */
  index = 0;
  /** @internal Set only on a plain record, on its way to or from a broker. */
  declare mark?: RecordMark;

  constructor(
    body: Buffer | string | DeferredBytes,
    headers = DEFAULT_HEADERS,
    key?: string,
    start = 0,
    end = body.length,
  ) {
    this.headers = headers;
    this.key = key;
    this.source = body;
    this.start = start;
    this.end = end;
  }

  /** @internal Text, or bytes of which `start` to `end` are the payload. */
  get body(): Buffer | string {
    const { source } = this;
    return typeof source === 'string' || ArrayBuffer.isView(source) ? source : source.read();
  }

  /**
   * Set when the message enters Millrace, and the same each time that it is delivered or replayed. An
   * output has its input's id, followed by `.0`, `.1` and so on if there are several. Empty until it is sent.
   */
  get id(): string {
    return idAt(this.lineage.origin, this.position);
  }

  /** When the message, or the input that it was made of, entered Millrace, in milliseconds since 1970. */
  get time(): number {
    return this.lineage.origin.time;
  }

  /** @internal */
  get position(): Position {
    return [...this.lineage.prefix, this.index];
  }

  /** @internal This message with a position: itself if it had none, and otherwise a copy. */
  placedAt(lineage: Lineage, index: number): Message {
    const { source, headers, key, start, end } = this;
    const message = this.lineage === NO_LINEAGE ? this : new Message(source, headers, key, start, end);
    message.lineage = lineage;
    message.index = index;
    return message;
  }

  get contentType(): string {
    const { contentType } = this.headers;
    return typeof contentType === 'string' ? contentType : JSON_CONTENT_TYPE;
  }

  /** The payload's size in bytes. */
  get size(): number {
    return typeof this.source === 'string' ? Buffer.byteLength(this.source) : this.end - this.start;
  }

  /** Text when the content type says text or JSON, and bytes otherwise. */
  get payload(): string | Buffer {
    return formatOf(this.contentType).isText ? this.text() : this.bytes();
  }

  bytes(): Buffer {
    const { body, start, end } = this;
    if (typeof body === 'string') return Buffer.from(body);
    return end - start === body.length ? body : body.subarray(start, end);
  }

  /** Decodes the payload by its content type, or else as UTF-8. Throws a `PermanentError` if it is not valid text. */
  text(): string {
    if (typeof this.body === 'string') return this.body;
    const { charset } = formatOf(this.contentType);
    return charset ? decodeText(this.bytes(), charset) : decodeUtf8(this.body, this.start, this.end);
  }

  /**
   * Parses the payload anew, so the result is the caller's to change. No number is rounded: one that a double cannot
   * hold is a `bigint` or a `Decimal`, which an app can return as it is. Throws a `PermanentError` if it is not JSON.
   */
  json<T = Record<string, unknown>>(options?: JsonOptions): T {
    const text = this.text();
    try {
      return parseJson(text, options) as T;
    } catch (cause) {
      const problem = cause instanceof SyntaxError ? 'is not JSON' : 'is past a limit of JSON';
      throw new PermanentError(`The payload ${problem}.`, { cause });
    }
  }

  /** A copy with these changes, and with the same id and time. */
  with(changes: MessageChanges): Message {
    return changed(this, changes).placedAt(this.lineage, this.index);
  }
}

function changed(message: Message, { payload, headers, key }: MessageChanges): Message {
  const nextKey = key === undefined ? message.key : checkWellFormed(String(key));
  if (payload === undefined) {
    return new Message(
      message.source,
      mergeHeaders(message.headers, headers),
      nextKey,
      message.start,
      message.end,
    );
  }
  if (payload instanceof Uint8Array) {
    const bytes = Buffer.from(payload.buffer, payload.byteOffset, payload.length);
    return new Message(bytes, mergeHeaders(message.headers, headers), nextKey);
  }
  // The content type must still describe the new payload.
  const isText = typeof payload === 'string';
  const { isJson, charset } = formatOf(message.contentType);
  if (!isText && !isJson) headers = { contentType: JSON_CONTENT_TYPE, ...headers };
  else if (charset) headers = { contentType: asUtf8(message.contentType), ...headers };
  const merged = mergeHeaders(message.headers, headers);
  if (isText) return new Message(checkWellFormed(payload), merged, nextKey);
  const pieces = jsonPieces(payload);
  if (pieces.length === 1 && pieces[0]!.length <= SHORT_JSON) return new Message(pieces[0]!, merged, nextKey);
  // Kept as strings, a batch of long payloads would be copied by the garbage collector again and again.
  writer.begin();
  for (const piece of pieces) writer.text(piece);
  return new Message(writer.chunk, merged, nextKey, writer.start, writer.end);
}

type HeaderChanges = NonNullable<MessageChanges['headers']>;

let lastMerge: { base: Headers; changes: HeaderChanges; size: number; merged: Headers } | undefined;

function repeatsLastMerge(base: Headers, changes: HeaderChanges): boolean {
  if (lastMerge?.base !== base) return false;
  let size = 0;
  for (const name in changes) {
    if (changes[name] !== lastMerge.changes[name] || !(name in lastMerge.changes)) return false;
    size++;
  }
  return size === lastMerge.size;
}

/**
 * Rejects a circular value early, so that it fails one message. Found later, while the batch is written, it would fail
 * the stage.
 */
function checkWritable(name: string, value: unknown): void {
  try {
    if (!(value instanceof Uint8Array)) stringifyJson(value);
  } catch (cause) {
    throw new PermanentError(`Header "${name}" must be text, a number, a boolean, bytes or JSON.`, { cause });
  }
}

/**
 * The same as `{ ...base, ...added }`, which takes ten times as long on Node 20.
 *
 * @example
 * ```ts
 * import { DEFAULT_HEADERS, joinHeaders } from 'millrace/kit/messages';
 *
 * const headers = joinHeaders(DEFAULT_HEADERS, { line: 7 });
 * ```
 */
export function joinHeaders<Value>(base: Headers, added: Readonly<Record<string, Value>>) {
  return { __proto__: Object.prototype as unknown, ...base, ...added } as Record<string, HeaderValue | Value>;
}

/** Cached, so that equal changes to the same headers return one object, which a packed record stores only once. */
function mergeHeaders(base: Headers, changes: HeaderChanges | undefined): Headers {
  if (!changes) return base;
  if (repeatsLastMerge(base, changes)) return lastMerge!.merged;
  const merged = joinHeaders(base, changes);
  let size = 0;
  for (const name in changes) {
    const value: unknown = changes[name];
    if (value === undefined) delete merged[name];
    else if (typeof value === 'string') checkWellFormed(value);
    else if (typeof value === 'object') checkWritable(name, value);
    size++;
  }
  lastMerge = { base, changes: { ...changes }, size, merged: merged as Headers };
  return lastMerge.merged;
}
