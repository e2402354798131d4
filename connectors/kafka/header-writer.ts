// Records in a row mostly have the same names and types of headers, and many of the same values. Only what differs
// from the record before is encoded.
import { MARK_HEADER } from '../../core/marks/record-mark.ts';
import type { Headers, HeaderValue } from '../../core/message.ts';
import { javaType, PARTITION, textOf, TYPES, wireName } from './headers.ts';
import { varintSize, writeVarint } from './varint.ts';

/** Bytes after their length. */
function fieldOf(value: string | Uint8Array | null): Buffer {
  const length = value === null ? -1 : Buffer.byteLength(value);
  const field = Buffer.allocUnsafe(varintSize(length) + Math.max(0, length));
  const at = writeVarint(field, 0, length);
  if (typeof value === 'string') field.write(value, at);
  else if (value) field.set(value, at);
  return field;
}

const TYPES_NAME = fieldOf(TYPES);
const MARK_NAME = fieldOf(MARK_HEADER);

/** A header's name, and the value that it had last. */
class Header {
  readonly name: Buffer;
  readonly quotedName: string;
  /** Bytes and null stay raw, and have none. */
  type: string | undefined = undefined;
  size = 0;
  #value: HeaderValue | undefined = undefined;
  #written: string | Uint8Array | null = null;
  #length = -1;
  /** The whole header, once its value has come twice. */
  #whole: Buffer | undefined = undefined;

  constructor(name: string) {
    this.name = fieldOf(name);
    this.quotedName = JSON.stringify(name);
  }

  set(value: HeaderValue): void {
    if (Object.is(value, this.#value)) {
      this.#whole ??= Buffer.concat([this.name, fieldOf(this.#written)]);
      return;
    }
    const isRaw = value === null || value instanceof Uint8Array;
    const written = (this.#written = isRaw ? value : textOf(value));
    const length = (this.#length = written === null ? -1 : Buffer.byteLength(written));
    this.#value = value;
    this.#whole = undefined;
    this.type = isRaw ? undefined : javaType(value);
    this.size = this.name.length + varintSize(length) + Math.max(0, length);
  }

  writeTo(target: Buffer, at: number): void {
    target.set(this.#whole ?? this.name, at);
    if (this.#whole) return;
    const written = this.#written;
    at = writeVarint(target, at + this.name.length, this.#length);
    if (typeof written === 'string') target.write(written, at);
    else if (written) target.set(written, at);
  }
}

export class HeaderWriter {
  readonly #partition: Header | undefined;
  readonly #byName = new Map<string, Header>();
  #headers: Headers | undefined;
  #isMarked = false;
  #section!: Buffer;
  /** Those of the last record, in order. */
  readonly #listed: Header[] = [];
  /** The header that lists their types. Undefined when it is out of date. */
  #types: Buffer | undefined;

  /** A keyed link also names the `partition`. */
  constructor(partition?: number) {
    if (partition !== undefined) (this.#partition = new Header(PARTITION)).set(partition);
  }

  /** A record's header section. A mark is its last header, and the section then ends before the mark's length. */
  sectionOf(headers: Headers, isMarked = false): Buffer {
    if (headers === this.#headers && isMarked === this.#isMarked) return this.#section;
    this.#list(headers);
    const listed = this.#listed;
    const types = (this.#types ??= this.#listTypes());
    const count = listed.length + (isMarked ? 2 : 1);
    let size = varintSize(count) + types.length + (isMarked ? MARK_NAME.length : 0);
    for (const header of listed) size += header.size;

    const section = Buffer.allocUnsafe(size);
    let at = writeVarint(section, 0, count);
    for (const header of listed) {
      header.writeTo(section, at);
      at += header.size;
    }
    section.set(types, at);
    if (isMarked) section.set(MARK_NAME, at + types.length);
    this.#headers = headers;
    this.#isMarked = isMarked;
    return (this.#section = section);
  }

  #list(headers: Headers): void {
    let count = 0;
    for (const name in headers) {
      let header = this.#byName.get(name);
      if (!header) this.#byName.set(name, (header = new Header(wireName(name))));
      const { type } = header;
      // An app in JavaScript may leave a value undefined.
      header.set(headers[name] ?? null);
      if (header.type !== type) this.#types = undefined;
      this.#put(count++, header);
    }
    if (this.#partition) this.#put(count++, this.#partition);
    if (count === this.#listed.length) return;
    this.#listed.length = count;
    this.#types = undefined;
  }

  #put(at: number, header: Header): void {
    if (this.#listed[at] === header) return;
    this.#listed[at] = header;
    this.#types = undefined;
  }

  #listTypes(): Buffer {
    let list = '';
    for (const { quotedName, type } of this.#listed) if (type) list += `,${quotedName}:"${type}"`;
    return Buffer.concat([TYPES_NAME, fieldOf(`{${list.slice(1)}}`)]);
  }
}

/** The header section of one record. */
export const encodeHeaders = (headers: Headers) => new HeaderWriter().sectionOf(headers);
