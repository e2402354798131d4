// Walks over JSON in UTF-8 without building anything, which is several times faster than parsing it. Each `skip`
// function checks what it passes as strictly as JSON.parse does, and returns where that ends, or INVALID.
import { decodeUtf8 } from '../text.ts';
import {
  BACKSLASH,
  CLOSE_LIST,
  CLOSE_OBJECT,
  COLON,
  COMMA,
  INVALID,
  OPEN_LIST,
  OPEN_OBJECT,
  QUOTE,
} from './punctuation.ts';

/** A deeper document counts as invalid here, and is left to `parseJson`. */
export const MAX_DEPTH = 1000;
const MAX_SAFE_DIGITS = 15;

const isDigit = (byte: number) => byte >= 0x30 && byte <= 0x39;
const isHexDigit = (byte: number) => isDigit(byte) || ((byte | 0x20) >= 0x61 && (byte | 0x20) <= 0x66);
const ESCAPES = new Set(Array.from('"\\/bfnrt', (letter) => letter.charCodeAt(0)));
/** `true`, `null` and `alse` as little-endian words. */
const [TRUE, NULL, ALSE] = [0x65757274, 0x6c6c756e, 0x65736c61];

export class JsonScanner {
  bytes: Uint8Array = new Uint8Array(0);
  end = 0;
  /** Whether white space was passed since `open`. */
  sawSpace = false;
  /** Set by `skipString` when it passes an escape. */
  sawEscape = false;
  #words = new DataView(this.bytes.buffer);

  /** Turns to a document. Returns where its value starts, after any byte order mark and white space. */
  open(bytes: Uint8Array, start: number, end: number): number {
    if (bytes !== this.bytes) {
      this.bytes = bytes;
      this.#words = new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
    }
    this.end = end;
    this.sawSpace = false;
    const hasMark = bytes[start] === 0xef && bytes[start + 1] === 0xbb && bytes[start + 2] === 0xbf;
    return this.skipSpace(hasMark ? start + 3 : start);
  }

  /** Whether the document's value, which ends at `at`, is valid and has only white space after it. */
  isDocumentEnd(at: number): boolean {
    return at !== INVALID && this.skipSpace(at) === this.end;
  }

  /** Small enough to be inlined everywhere, since there is mostly no space. */
  skipSpace(at: number): number {
    return at >= this.end || this.bytes[at]! > 0x20 ? at : this.#skipSomeSpace(at);
  }

  #skipSomeSpace(at: number): number {
    const { bytes, end } = this;
    for (; at < end; at++) {
      const byte = bytes[at]!;
      if (byte > 0x20 || (byte !== 0x20 && byte !== 0x0a && byte !== 0x0d && byte !== 0x09)) break;
      this.sawSpace = true;
    }
    return at;
  }

  /** `at` is the opening quote. */
  skipString(at: number): number {
    const { bytes, end } = this;
    const words = this.#words;
    for (at++; at < end;) {
      if (at + 4 <= end) {
        // Four bytes at a time: the top bit is set in each that is a control code, a quote, a backslash or not ASCII.
        const word = words.getInt32(at, true);
        const special =
          (word |
            (word - 0x20202020) |
            ((word ^ 0x22222222) - 0x01010101) |
            ((word ^ 0x5c5c5c5c) - 0x01010101)) &
          0x80808080;
        if (special === 0) {
          at += 4;
          continue;
        }
        at += (31 - Math.clz32(special & -special)) >> 3;
      }
      const byte = bytes[at]!;
      if (byte === QUOTE) return at + 1;
      if (byte === BACKSLASH) at = this.#skipEscape(at);
      else if (byte >= 0x80) at = this.#skipCharacter(at);
      else at = byte < 0x20 ? INVALID : at + 1;
      if (at === INVALID) break;
    }
    return INVALID;
  }

  #skipEscape(at: number): number {
    const { bytes } = this;
    this.sawEscape = true;
    if (bytes[at + 1] !== 0x75) return ESCAPES.has(bytes[at + 1]!) ? at + 2 : INVALID;
    for (let digit = at + 2; digit < at + 6; digit++) if (!isHexDigit(bytes[digit]!)) return INVALID;
    return at + 6;
  }

  /** A character of several bytes, by the table of well-formed UTF-8 in the Unicode Standard. */
  #skipCharacter(at: number): number {
    const { bytes } = this;
    const first = bytes[at]!;
    const second = bytes[at + 1]!;
    if (first < 0xc2 || first > 0xf4 || (second & 0xc0) !== 0x80) return INVALID;
    if (first < 0xe0) return at + 2;
    if ((bytes[at + 2]! & 0xc0) !== 0x80) return INVALID;
    if (first < 0xf0)
      return (first === 0xe0 && second < 0xa0) || (first === 0xed && second > 0x9f) ? INVALID : at + 3;
    const isInRange = first === 0xf0 ? second >= 0x90 : first < 0xf4 || second < 0x90;
    return isInRange && (bytes[at + 3]! & 0xc0) === 0x80 ? at + 4 : INVALID;
  }

  /** One digit or more. */
  #skipDigits(from: number): number {
    const { bytes, end } = this;
    let at = from;
    while (at < end && (bytes[at]! ^ 0x30) < 10) at++;
    return at > from ? at : INVALID;
  }

  #skipNumber(at: number): number {
    const { bytes, end } = this;
    if (bytes[at] === 0x2d) at++;
    at = bytes[at] === 0x30 ? at + 1 : this.#skipDigits(at);
    if (at !== INVALID && at < end && bytes[at] === 0x2e) at = this.#skipDigits(at + 1);
    if (at === INVALID || at >= end || (bytes[at]! | 0x20) !== 0x65) return at;
    return this.#skipDigits(bytes[at + 1] === 0x2b || bytes[at + 1] === 0x2d ? at + 2 : at + 1);
  }

  /** From the end of a key to the start of its value. */
  skipColon(at: number): number {
    if (at === INVALID) return INVALID;
    at = this.skipSpace(at);
    return this.bytes[at] === COLON ? this.skipSpace(at + 1) : INVALID;
  }

  skipValue(at: number, depth: number): number {
    const { bytes, end } = this;
    if (at === INVALID || at >= end) return INVALID;
    const first = bytes[at]!;
    if (first === QUOTE) return this.skipString(at);
    if (first <= 0x39) return this.#skipNumber(at);
    if (first === OPEN_OBJECT || first === OPEN_LIST) return this.#skipContainer(at, depth + 1);
    const wordAt = first === 0x66 ? at + 1 : at;
    if (wordAt + 4 > end) return INVALID;
    const word = this.#words.getInt32(wordAt, true);
    return (wordAt > at ? word === ALSE : word === TRUE || word === NULL) ? wordAt + 4 : INVALID;
  }

  #skipContainer(at: number, depth: number): number {
    const { bytes } = this;
    const close = bytes[at] === OPEN_OBJECT ? CLOSE_OBJECT : CLOSE_LIST;
    if (depth > MAX_DEPTH) return INVALID;
    at = this.skipSpace(at + 1);
    if (bytes[at] === close) return at + 1;
    for (;;) {
      if (close === CLOSE_OBJECT) at = bytes[at] === QUOTE ? this.skipColon(this.skipString(at)) : INVALID;
      at = this.skipValue(at, depth);
      if (at === INVALID) return INVALID;
      at = this.skipSpace(at);
      if (bytes[at] !== COMMA) return bytes[at] === close ? at + 1 : INVALID;
      at = this.skipSpace(at + 1);
    }
  }

  /** The value of a valid number if it is whole and surely fits a double, which spares making text of it. */
  integerAt(start: number, end: number): number | undefined {
    const { bytes } = this;
    const isNegative = bytes[start] === 0x2d;
    if (end - start > MAX_SAFE_DIGITS) return undefined;
    let value = 0;
    for (let at = isNegative ? start + 1 : start; at < end; at++) {
      const digit = bytes[at]! ^ 0x30;
      if (digit > 9) return undefined;
      value = 10 * value + digit;
    }
    if (!isNegative) return value;
    return value === 0 ? undefined : -value;
  }

  /** The value of a valid string. The range includes its quotes. */
  stringAt(start: number, end: number): string {
    const text = this.textAt(start + 1, end - 1);
    return text.includes('\\') ? (JSON.parse(`"${text}"`) as string) : text;
  }

  textAt(start: number, end: number): string {
    const { bytes } = this;
    // A call of the decoder costs as much as a dozen characters here.
    if (end - start > 12) return decodeUtf8(bytes, start, end);
    let text = '';
    for (let at = start; at < end; at++) {
      if (bytes[at]! >= 0x80) return decodeUtf8(bytes, start, end);
      text += String.fromCharCode(bytes[at]!);
    }
    return text;
  }

  /** Which of the keys the string just passed is, if any. Clear `sawEscape` before passing it. */
  keyAmong<Found extends Key>(keys: readonly Found[], start: number, end: number): Found | undefined {
    if (this.sawEscape) {
      const name = this.stringAt(start, end);
      return keys.find((key) => key.name === name);
    }
    const { bytes } = this;
    const length = end - start - 2;
    for (let index = 0; index < keys.length; index++) {
      const { utf8 } = keys[index]!;
      if (utf8.length !== length) continue;
      let at = 0;
      while (at < length && utf8[at] === bytes[start + 1 + at]) at++;
      if (at === length) return keys[index];
    }
    return undefined;
  }
}

/** The name of a field, ready to be compared with a document's bytes. */
export interface Key {
  name: string;
  utf8: Uint8Array;
}

export const keyOf = (name: string): Key => ({ name, utf8: new TextEncoder().encode(name) });
