export type HeaderValue =
  | string
  | number
  | boolean
  | null
  | Uint8Array
  | readonly HeaderValue[]
  | { readonly [name: string]: HeaderValue };

/** Shared between the messages of a batch, so never changed in place. */
export type Headers = Readonly<Record<string, HeaderValue>>;

export const JSON_CONTENT_TYPE = 'application/json';
export const DEFAULT_HEADERS: Headers = Object.freeze({ contentType: JSON_CONTENT_TYPE });

/** What to change in a message. Strings and bytes are written as they are; any other payload becomes JSON. */
export interface MessageChanges {
  payload?: unknown;
  /** Added to the message's headers. `undefined` removes one. */
  headers?: Readonly<Record<string, HeaderValue | undefined>>;
  key?: string | number;
}

/** An immutable message. Its payload stays a range of the record that it came in until someone reads it. */
export class Message {
  readonly headers: Headers;
  readonly key: string | undefined;
  /** @internal Text, or bytes of which `start` to `end` are the payload. */
  readonly body: Buffer | string;
  /** @internal */
  readonly start: number;
  /** @internal */
  readonly end: number;

  constructor(body: Buffer | string, headers = DEFAULT_HEADERS, key?: string, start = 0, end = body.length) {
    this.headers = headers;
    this.key = key;
    this.body = body;
    this.start = start;
    this.end = end;
  }

  get contentType(): string {
    const { contentType } = this.headers;
    return typeof contentType === 'string' ? contentType : JSON_CONTENT_TYPE;
  }

  /** The payload's size in bytes. */
  get size(): number {
    return typeof this.body === 'string' ? Buffer.byteLength(this.body) : this.end - this.start;
  }

  /** Text when the content type says text or JSON, and bytes otherwise. */
  get payload(): string | Buffer {
    return /text|json/i.test(this.contentType) ? this.text() : this.bytes();
  }

  bytes(): Buffer {
    const { body, start, end } = this;
    if (typeof body === 'string') return Buffer.from(body);
    return end - start === body.length ? body : body.subarray(start, end);
  }

  text(): string {
    return typeof this.body === 'string' ? this.body : this.body.toString('utf8', this.start, this.end);
  }

  /** Parses the payload anew, so the result is the caller's to change. */
  json<T = Record<string, unknown>>(): T {
    return JSON.parse(this.text()) as T;
  }

  with({ payload, headers, key }: MessageChanges): Message {
    const nextKey = key === undefined ? this.key : String(key);
    let nextHeaders = headers ? mergeHeaders(this.headers, headers) : this.headers;
    if (payload === undefined) return new Message(this.body, nextHeaders, nextKey, this.start, this.end);
    if (typeof payload === 'string') return new Message(payload, nextHeaders, nextKey);
    if (payload instanceof Uint8Array) {
      return new Message(
        Buffer.from(payload.buffer, payload.byteOffset, payload.length),
        nextHeaders,
        nextKey,
      );
    }
    if (headers?.contentType === undefined && !this.contentType.includes('json')) {
      nextHeaders = { ...nextHeaders, contentType: JSON_CONTENT_TYPE };
    }
    return new Message(JSON.stringify(payload), nextHeaders, nextKey);
  }
}

function mergeHeaders(base: Headers, changes: NonNullable<MessageChanges['headers']>): Headers {
  const merged = { ...base, ...changes };
  for (const name in changes) if (changes[name] === undefined) delete merged[name];
  return merged as Headers;
}
