// Records in a row mostly have the same names and types of headers, many of the same values, and marks with the same
// head. Only what differs from an earlier record is decoded.
import { MARK_HEADER, RecordMark } from '../../core/marks/record-mark.ts';
import { DEFAULT_HEADERS, type Headers, type HeaderValue } from '../../core/message.ts';
import { decodeHeaders, headerName, PARTITION, type RawHeader, TYPES, typesIn, valueOf } from './headers.ts';
import { KnownBytes } from './short-bytes.ts';
import type { VarintReader } from './varint.ts';

const ZERO = 0x30;
const COMMA = 0x2c;
/** Optional headers make a few layouts take turns. */
const MAX_LAYOUTS = 8;

interface Header {
  /** As it was last, with the lengths of its name and value. */
  bytes: KnownBytes;
  /** Where the length of its value starts. */
  valueAt: number;
  wireName: string;
  /** Undefined if another value makes another layout. */
  name: string | undefined;
  /** Where it starts in the record being read, if its value is a new one, and otherwise -1. */
  changedAt: number;
}

/** The names and types of a record's headers, with the values that they had last. */
class Layout {
  headers: Headers;
  /** The mark is the last header, and not one of `headers`. */
  readonly isMarked: boolean;
  readonly #count: number;
  readonly #all: Header[] = [];
  readonly #markName = new KnownBytes();
  /** The section up to the mark's length, once it has come twice in a row, and otherwise empty. */
  readonly #whole = new KnownBytes();
  readonly #types: Record<string, unknown>;

  /** Leaves the reader at the length of the mark. */
  constructor(reader: VarintReader, end: number) {
    const raw: RawHeader[] = [];
    let isMarked = false;
    for (let left = (this.#count = reader.next()); left > 0; left--) {
      const start = reader.at;
      const wireName = String(reader.field(end));
      const valueAt = reader.at - start;
      if ((isMarked = left === 1 && wireName === MARK_HEADER)) {
        this.#markName.set(reader.view, start, reader.at);
        break;
      }
      raw.push([wireName, reader.field(end)]);
      const bytes = new KnownBytes().set(reader.view, start, reader.at);
      const name = wireName === TYPES || wireName === PARTITION ? undefined : headerName(wireName);
      this.#all.push({ bytes, valueAt, wireName, name, changedAt: -1 });
    }
    // Which of a repeated header's values counts is left to `decodeHeaders`.
    if (new Set(this.#all.map(({ name, wireName }) => name ?? `\0${wireName}`)).size < raw.length)
      for (const header of this.#all) header.name = undefined;
    this.isMarked = isMarked;
    this.#types = typesIn(raw);
    this.headers = decodeHeaders(raw, this.#types);
  }

  /** False if the record has another layout. Otherwise it leaves the reader at the length of the mark. */
  read(reader: VarintReader, end: number): boolean {
    const whole = this.#whole;
    if (whole.length === 0 || whole.countAt(reader.view, reader.at, end) < whole.length)
      return this.#readEach(reader, end);
    reader.at += whole.length;
    return true;
  }

  #readEach(reader: VarintReader, end: number): boolean {
    const { view, at: start } = reader;
    if (reader.next() !== this.#count) return false;
    let isChanged = false;
    for (const header of this.#all) {
      const { at } = reader;
      const same = header.bytes.countAt(view, at, end);
      if (same === header.bytes.length) {
        header.changedAt = -1;
        reader.at += same;
        continue;
      }
      if (same < header.valueAt || header.name === undefined) return false;
      isChanged = true;
      header.changedAt = at;
      reader.at += header.valueAt;
      reader.skipField(end);
    }
    if (this.isMarked) {
      if (this.#markName.countAt(view, reader.at, end) < this.#markName.length) return false;
      reader.at += this.#markName.length;
    }
    this.#whole.set(view, start, isChanged ? start : reader.at);
    if (isChanged) this.#takeChanges(reader, end);
    return true;
  }

  #takeChanges(reader: VarintReader, end: number): void {
    const { at, bytes, view } = reader;
    const headers: Record<string, HeaderValue> = { ...this.headers };
    for (const header of this.#all) {
      if (header.changedAt < 0) continue;
      reader.at = header.changedAt + header.valueAt;
      const length = reader.skipField(end);
      headers[header.name!] =
        length < 0 ? null : valueOf(header.wireName, this.#types, bytes, reader.at - length, reader.at);
      header.bytes.set(view, header.changedAt, reader.at);
    }
    this.headers = headers;
    reader.at = at;
  }
}

/** Like `RecordMark.parse`, without making a string. Undefined for a tail that is not just numbers and commas. */
function withTailAt(head: string, bytes: Buffer, start: number, end: number): RecordMark | undefined {
  let index = -1;
  let skipped = -1;
  let number = -1;
  for (let at = start; at < end; at++) {
    const digit = bytes[at]! - ZERO;
    if (digit >= 0 && digit <= 9) number = number < 0 ? digit : 10 * number + digit;
    else if (bytes[at] !== COMMA || number < 0 || skipped >= 0) return undefined;
    else {
      if (index < 0) index = number;
      else skipped = number;
      number = -1;
    }
  }
  if (number < 0) return undefined;
  if (index < 0) return new RecordMark(head, number);
  return skipped < 0 ? new RecordMark(head, index, number) : new RecordMark(head, index, skipped, number);
}

export class HeaderReader {
  /** Of the record that was read last. Neighbours with the same headers share the object. */
  headers = DEFAULT_HEADERS;
  /** The one that was used last comes first. */
  readonly #layouts: Layout[] = [];
  #head = '';
  readonly #headBytes = new KnownBytes();

  /** Reads the header section at which the reader stands, and gives its mark. */
  read(reader: VarintReader, end: number): RecordMark | undefined {
    const layout = this.#layoutOf(reader, end);
    this.headers = layout.headers;
    if (!layout.isMarked) return undefined;
    const { bytes, view } = reader;
    const length = Math.max(0, reader.skipField(end));
    const { at } = reader;
    const start = at - length;
    const head = this.#headBytes;
    const isKnown = head.length > 0 && head.countAt(view, start, at) === head.length;
    const known = isKnown && withTailAt(this.#head, bytes, start + head.length, at);
    if (known) return known;
    const mark = RecordMark.parse(bytes.toString('utf8', start, at));
    if (!mark) return undefined;
    this.#head = mark.head;
    head.set(view, start, mark.head ? bytes.lastIndexOf(']', at - 1) + 1 : start);
    return mark;
  }

  #layoutOf(reader: VarintReader, end: number): Layout {
    const layouts = this.#layouts;
    const start = reader.at;
    for (let at = 0; at < layouts.length; at++, reader.at = start) {
      const layout = layouts[at]!;
      if (!layout.read(reader, end)) continue;
      layouts[at] = layouts[0]!;
      return (layouts[0] = layout);
    }
    if (layouts.unshift(new Layout(reader, end)) > MAX_LAYOUTS) layouts.pop();
    return layouts[0]!;
  }
}
