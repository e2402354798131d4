// Walks over JSON in UTF-8 without building anything, which is several times faster than parsing it. Each `skip`
// function checks what it passes as strictly as JSON.parse does, and returns where that ends, or INVALID.
import { viewOf } from '../view.ts';
import { decodeUtf8 } from '../text.ts';
import { MAX_SAFE_DIGITS, POWERS_OF_TEN } from './decimal.ts';
import {
  BACKSLASH,
  CLOSE_LIST,
  CLOSE_OBJECT,
  COLON,
  COMMA,
  ENTRY_SIZE,
  INVALID,
  KEY_AT,
  KEY_END,
  NEXT_ENTRY,
  OPEN_LIST,
  OPEN_OBJECT,
  QUOTE,
  VALUE_AT,
  VALUE_END,
} from './punctuation.ts';

/** A deeper document counts as invalid here, and is left to `parseJson`. */
export const MAX_DEPTH = 1000;
/** `true`, `null` and `alse` as little-endian words. */
const [TRUE, NULL, ALSE] = [0x65757274, 0x6c6c756e, 0x65736c61];

const isDigit = (byte: number) => byte >= 0x30 && byte <= 0x39;
const isHexDigit = (byte: number) => isDigit(byte) || ((byte | 0x20) >= 0x61 && (byte | 0x20) <= 0x66);
const ESCAPES = new Set(Array.from('"\\/bfnrt', (letter) => letter.charCodeAt(0)));

/** For each open object or list: twice the outline's entry around it, plus 1 if that is in an object. */
const enclosing = new Int32Array(MAX_DEPTH + 1);
const NO_OUTLINE = new Int32Array(0);

/** Which of a word's four bytes is the first whose top bit is set. */
const firstFlagged = (flags: number) => (31 - Math.clz32(flags & -flags)) >> 3;

/** Passes four bytes at a time, up to a quote, a backslash, a control code, a byte that is not ASCII, or `lastWord`. */
function skipPlainText(words: DataView, at: number, lastWord: number): number {
  for (; at <= lastWord; at += 4) {
    const word = words.getInt32(at, true);
    // Flipping one bit makes the quote 0x20, just above the control codes, so one subtraction finds both.
    const flags = (((word ^ 0x02020202) - 0x21212121) | ((word ^ 0x5c5c5c5c) - 0x01010101)) & 0x80808080;
    if (flags !== 0) return at + firstFlagged(flags);
  }
  return at;
}

export class JsonScanner {
  bytes: Uint8Array = new Uint8Array(0);
  /** The same bytes, to read four at a time. */
  words = viewOf(this.bytes);
  end = 0;
  /** Whether white space was passed since `open`. */
  sawSpace = false;
  /** Set by `skipString` when it passes an escape. */
  sawEscape = false;
  /** How much of an outline the last `skipValue` filled, or would have. */
  outlined = 0;
  /** The last place at which a word is read. That word may reach into the next document. */
  #lastWord = 0;

  /** Turns to a document. Returns where its value starts, after any byte order mark and white space. */
  open(bytes: Uint8Array, start: number, end: number): number {
    if (bytes !== this.bytes) {
      this.bytes = bytes;
      this.words = viewOf(bytes);
    }
    this.end = end;
    this.#lastWord = Math.min(end - 1, bytes.length - 4);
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
    return this.#skipRestOfString(at + 1);
  }

  #skipRestOfString(at: number): number {
    const { bytes, words, end } = this;
    while (at !== INVALID && (at = skipPlainText(words, at, this.#lastWord)) < end) {
      const byte = bytes[at]!;
      if (byte === QUOTE) return at + 1;
      if (byte === BACKSLASH) at = this.#skipEscape(at);
      else if (byte >= 0x80) at = this.#skipCharacter(at);
      else at = byte < 0x20 ? INVALID : at + 1;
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
    const { bytes, words, end } = this;
    let at = from;
    for (; at + 4 <= end; at += 4) {
      const word = words.getInt32(at, true);
      const flags = (((word ^ 0x30303030) + 0x76767676) | word) & 0x80808080;
      if (flags !== 0) return (at += firstFlagged(flags)) > from ? at : INVALID;
    }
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

  #skipLiteral(at: number): number {
    const wordAt = this.bytes[at] === 0x66 ? at + 1 : at;
    if (wordAt + 4 > this.end) return INVALID;
    const word = this.words.getInt32(wordAt, true);
    return (wordAt > at ? word === ALSE : word === TRUE || word === NULL) ? wordAt + 4 : INVALID;
  }

  /** From the end of a key to the start of its value. */
  skipColon(at: number): number {
    if (at === INVALID) return INVALID;
    at = this.skipSpace(at);
    return this.bytes[at] === COLON ? this.skipSpace(at + 1) : INVALID;
  }

  /**
   * With `outline`, it notes there each field that is not inside a list: see punctuation.ts. This is one loop with a
   * stack of its own, since a call for each value would cost as much as reading it. Each `| 0` lets V8 keep `at`
   * as a plain integer.
   */
  skipValue(at: number, outerDepth: number, outline: Int32Array = NO_OUTLINE): number {
    if (at === INVALID) return INVALID;
    const { bytes, words, end } = this;
    const lastWord = this.#lastWord;
    at |= 0;
    let depth = outerDepth | 0;
    let inObject = false;
    /** Fields are noted while this is 0. */
    let openLists = outline === NO_OUTLINE ? 1 : 0;
    let entry = 0;
    let outlined = 0;
    for (;;) {
      if (at >= end) return INVALID;
      let byte = bytes[at]!;
      if (byte <= 0x20) byte = bytes[(at = this.#skipSomeSpace(at) | 0)]!;

      if (inObject) {
        if (byte !== QUOTE) return INVALID;
        const keyAt = at;
        let keyEnd = (at = skipPlainText(words, at + 1, lastWord) + 1);
        if (bytes[at - 1] !== QUOTE) {
          this.sawEscape = false;
          if ((at = this.#skipRestOfString(at - 1) | 0) === INVALID) return INVALID;
          keyEnd = this.sawEscape ? -at : at;
        }
        if (bytes[at] === COLON && (byte = bytes[at + 1]!) > 0x20) at++;
        else if ((at = this.skipColon(at) | 0) === INVALID) return INVALID;
        else byte = bytes[at]!;
        if (openLists === 0) {
          entry = outlined;
          outlined += ENTRY_SIZE;
          outline[entry + KEY_AT] = keyAt;
          outline[entry + KEY_END] = keyEnd;
          outline[entry + VALUE_AT] = at;
        }
      }

      if (byte === QUOTE) {
        at = skipPlainText(words, at + 1, lastWord);
        at = bytes[at] === QUOTE ? at + 1 : this.#skipRestOfString(at) | 0;
      } else if (byte <= 0x39) at = this.#skipNumber(at) | 0;
      else if (byte === OPEN_OBJECT || byte === OPEN_LIST) {
        if (depth >= MAX_DEPTH) return INVALID;
        at = this.skipSpace(at + 1) | 0;
        if (bytes[at] !== (byte === OPEN_OBJECT ? CLOSE_OBJECT : CLOSE_LIST)) {
          enclosing[depth++] = 2 * entry + (inObject ? 1 : 0);
          inObject = byte === OPEN_OBJECT;
          if (!inObject) openLists++;
          continue;
        }
        at++;
      } else at = this.#skipLiteral(at) | 0;
      if (at === INVALID) return INVALID;

      // A value has ended, and perhaps with it the objects and lists around it.
      for (;;) {
        if (depth === outerDepth) {
          this.outlined = outlined;
          return at <= end ? at : INVALID;
        }
        if (openLists === 0) {
          outline[entry + VALUE_END] = at;
          outline[entry + NEXT_ENTRY] = outlined;
        }
        byte = bytes[at]!;
        if (byte <= 0x20) byte = bytes[(at = this.#skipSomeSpace(at) | 0)]!;
        at++;
        if (byte === COMMA) break;
        if (byte !== (inObject ? CLOSE_OBJECT : CLOSE_LIST)) return INVALID;
        if (!inObject) openLists--;
        const outer = enclosing[--depth]!;
        inObject = (outer & 1) === 1;
        entry = outer >> 1;
      }
    }
  }

  /** The value of a valid number if JavaScript surely prints it as it is written, which spares making text of it. */
  plainNumberAt(start: number, end: number): number | undefined {
    const { bytes } = this;
    const first = bytes[start] === 0x2d ? start + 1 : start;
    if (end - start > MAX_SAFE_DIGITS) return undefined;
    if (bytes[first] === 0x30) return end - start === 1 ? 0 : undefined;
    let value = 0;
    let decimals = 0;
    for (let at = first; at < end; at++) {
      const digit = bytes[at]! ^ 0x30;
      if (digit <= 9) value = 10 * value + digit;
      else if (bytes[at] === 0x2e && bytes[end - 1] !== 0x30) decimals = end - at - 1;
      else return undefined;
    }
    // Both operands are exact, so the quotient is the nearest double.
    if (decimals > 0) value /= POWERS_OF_TEN[decimals]!;
    return first > start ? -value : value;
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

  /** Which of the keys the string is, if any. `end` is negated if it has an escape. Three bytes must follow it. */
  keyAmong<Found extends Key>(keys: readonly Found[], start: number, end: number): Found | undefined {
    if (end < 0) return keyNamed(keys, this.stringAt(start, -end));
    const { words } = this;
    const size = end - start;
    const head = headOf(words, start, size);
    for (let index = 0; index < keys.length; index++) {
      const key = keys[index]!;
      if (key.head !== head || key.size !== size) continue;
      const { rest } = key;
      let word = 0;
      while (word < rest.length && words.getInt32(end - 5 - 4 * word, true) === rest[word]) word++;
      if (word === rest.length) return key;
    }
    return undefined;
  }
}

/** The first four bytes inside a string of `size` bytes. A shorter one ends with its quote. */
const headOf = (words: DataView, start: number, size: number) =>
  words.getInt32(start + 1, true) << (size < 5 ? 8 * (5 - size) : 0);

/** The name of a field, ready to be compared with a document's bytes. */
export class Key {
  readonly name: string;
  /** Of the name as a JSON string, in bytes. */
  readonly size: number;
  readonly head: number;
  /** The words that cover what follows the head, from the end backwards. */
  readonly rest: number[] = [];

  constructor(name: string) {
    const words = utf8Of(`${JSON.stringify(name)}:0}`);
    this.name = name;
    this.size = words.byteLength - 3;
    this.head = headOf(words, 0, this.size);
    for (let at = this.size - 5; at > 1; at -= 4) this.rest.push(words.getInt32(at, true));
  }
}

export const utf8Of = (text: string) => viewOf(new TextEncoder().encode(text));

const keyNamed = <Found extends Key>(keys: readonly Found[], name: string) =>
  keys.find((key) => key.name === name);
