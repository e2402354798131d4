// Records in a row mostly have the same headers, and marks with the same head. Those are encoded and decoded once.
import { RecordMark } from '../../core/marks/record-mark.ts';
import { DEFAULT_HEADERS, type Headers, type Message } from '../../core/message.ts';
import { decodeHeaders, encodeHeaders, splitMark, withMarkHead } from './headers.ts';

const ZERO = 0x30;
const COMMA = 0x2c;

export class HeaderWriter {
  readonly #keyedPartition: number | undefined;
  #headers: Headers | undefined;
  #section!: Buffer;
  #head: string | undefined;
  /** By the length of the mark's tail. */
  #marked: Buffer[] = [];

  constructor(keyedPartition: number | undefined) {
    this.#keyedPartition = keyedPartition;
  }

  /** The record's header section, without the tail of its mark. */
  sectionOf({ headers, mark }: Message, tail = ''): Buffer {
    if (headers !== this.#headers) {
      this.#section = encodeHeaders((this.#headers = headers), this.#keyedPartition);
      this.#head = undefined;
    }
    if (!mark) return this.#section;
    if (mark.head !== this.#head) [this.#head, this.#marked] = [mark.head, []];
    return (this.#marked[tail.length] ??= withMarkHead(this.#section, mark.head, tail.length));
  }
}

/** A copy of some bytes, to be recognised in later records. */
class KnownBytes {
  readonly length: number;
  readonly #view: DataView;

  constructor(bytes: Uint8Array) {
    const copy = Buffer.from(bytes);
    this.length = copy.length;
    this.#view = new DataView(copy.buffer, copy.byteOffset, copy.length);
  }

  /** Four bytes at a time, which for so few is quicker than a call of `compare`. */
  areAt(view: DataView, start: number, end: number): boolean {
    const { length } = this;
    if (start + length > end) return false;
    let at = 0;
    for (; at + 4 <= length; at += 4)
      if (this.#view.getInt32(at, true) !== view.getInt32(start + at, true)) return false;
    for (; at < length; at++) if (this.#view.getUint8(at) !== view.getUint8(start + at)) return false;
    return true;
  }
}

/** Like `RecordMark.parse`, without making a string. Undefined for a tail that is not just numbers and commas. */
function withTailAt(head: string, bytes: Buffer, start: number, end: number): RecordMark | undefined {
  let index = -1;
  let skipped = -1;
  let number = -1;
  for (let at = start; at < end; at++) {
    const digit = bytes[at]! - ZERO;
    if (digit >= 0 && digit <= 9) number = 10 * Math.max(0, number) + digit;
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
  /** Of the record that was read last. Records with the same headers share the object. */
  headers = DEFAULT_HEADERS;
  /** With a mark, it ends before the mark's length. */
  #section = new KnownBytes(Buffer.of(0));
  #isMarked = false;
  #head = '';
  #headBytes = new KnownBytes(Buffer.alloc(0));

  /** Reads a record's header section, and gives its mark. `view` is of the same bytes. */
  read(bytes: Buffer, view: DataView, start: number, end: number): RecordMark | undefined {
    const hasMore = end - start > this.#section.length;
    if (hasMore !== this.#isMarked || !this.#section.areAt(view, start, end)) {
      const whole = bytes.subarray(start, end);
      const split = splitMark(whole);
      this.headers = decodeHeaders(split?.others ?? whole);
      this.#section = new KnownBytes(whole.subarray(0, split?.markAt));
      this.#isMarked = split !== undefined;
    }
    if (!this.#isMarked) return undefined;
    // The mark takes the rest of the record, after its length.
    let at = start + this.#section.length;
    while (bytes[at++]! >= 0x80);
    const isKnown = this.#headBytes.areAt(view, at, end);
    const known = isKnown && withTailAt(this.#head, bytes, at + this.#headBytes.length, end);
    if (known) return known;
    const mark = RecordMark.parse(bytes.toString('utf8', at, end));
    if (mark) [this.#head, this.#headBytes] = [mark.head, new KnownBytes(Buffer.from(mark.head))];
    return mark;
  }
}
