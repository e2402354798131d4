// JSON.parse is several times faster than any parser in JavaScript, but it rounds numbers, and on Node 20 a reviver
// cannot see how they were spelled. So the few numbers that it would change are put in quotes for it, and are
// turned back afterwards.
import { codeAt } from '../text.ts';
import { Decimal, fitsDouble, JSON_NUMBER, MAX_DIGITS, tooManyDigits } from './decimal.ts';
import { type JsonObject, type JsonValue, mayBeIndex, setField, withKeyOrder } from './objects.ts';

/** How `parseJson` and `message.json()` read a document. */
export interface JsonOptions {
  /**
   * For an app that only moves values. Every number keeps its text, so `19.90` and `1e3` are each a `Decimal`, and
   * `String(number)` is always what was sent. Keys keep their order, also when they are digits.
   */
  verbatim?: boolean;
}

/** The options `{ verbatim: true }`. */
export const VERBATIM: JsonOptions = { verbatim: true };

/** The usual numbers that JavaScript prints as they were written. Testing this is quicker than printing one. */
const PRINTED_THE_SAME = /^-?[1-9](?:\d*|\d{0,8}\.\d{0,5}[1-9])$/;

/** The value of a valid JSON number. */
export function numberFromJson(text: string, verbatim: boolean): number | bigint | Decimal {
  if (text.length > MAX_DIGITS && text.replace(/\D/g, '').length > MAX_DIGITS) tooManyDigits();
  if (text.length > 15 && !/[.eE]/.test(text)) {
    const value = text.length > 17 ? NaN : Number(text);
    return Number.isSafeInteger(value) ? value : BigInt(text);
  }
  const value = Number(text);
  const isPlain = verbatim ? PRINTED_THE_SAME.test(text) || String(value) === text : fitsDouble(text);
  return isPlain ? value : new Decimal(text);
}

// A double holds any 15 digits, unless the exponent has three. The run is spelled out, since V8 then skips ahead
// through the text where `{16}` would not.
const SIXTEEN_DIGITS = String.raw`[\d.]`.repeat(16);
const LONG_NUMBER = new RegExp(String.raw`${SIXTEEN_DIGITS}|\d[eE][-+\d]\d\d`, 'g');
/** Parts of numbers that JavaScript may print in another way, and keys that it may move. */
const RESPELLED = new RegExp(
  String.raw`${SIXTEEN_DIGITS}|\.\d*0(?!\d)|\d[eE][-+\d]|\.0{6}|-0(?![.\d])|"(?:\d|\\u003)[\d\\u]*"\s*:`,
  'g',
);

/** Starts the strings that stand in for numbers. A document that has this character itself takes the slow way. */
const PLACEHOLDER = '\\u0000';

const isNumberPart = (code: number) =>
  (code >= 0x2d && code <= 0x39 && code !== 0x2f) || code === 0x2b || (code | 0x20) === 0x65;

function neighbour(text: string, from: number, step: number): string {
  while (codeAt(text, from) <= 0x20) from += step;
  return text.charAt(from);
}

const isPlaceholder = (value: unknown): value is string =>
  typeof value === 'string' && codeAt(value, 0) === 0;

/** Replaces the placeholders under `holder`, and stops once `left` of them are found. Returns how many are left. */
function restore(holder: JsonObject, numbers: JsonValue[], left: number): number {
  const keys = Array.isArray(holder) ? undefined : Object.keys(holder);
  for (let at = 0; left > 0 && at < ((keys ?? holder).length as number); at++) {
    const key = keys ? keys[at]! : at;
    const value = holder[key];
    if (typeof value === 'object' && value !== null) left = restore(value as JsonObject, numbers, left);
    else if (isPlaceholder(value)) {
      holder[key] = numbers[Number(value.slice(1))]!;
      left--;
    }
  }
  return left;
}

/** Undefined where only `build` can tell the value, which includes some invalid documents. */
function parseNatively(text: string, verbatim: boolean): JsonValue | undefined {
  const suspects = verbatim ? RESPELLED : LONG_NUMBER;
  const numbers: JsonValue[] = [];
  let quoted = '';
  let copied = 0;
  let firstAt = 0;
  for (suspects.lastIndex = 0; suspects.test(text);) {
    let end = suspects.lastIndex;
    let start = end - 1;
    if (text[start] === ':') return undefined;
    while (isNumberPart(codeAt(text, start - 1))) start--;
    while (isNumberPart(codeAt(text, end))) end++;
    suspects.lastIndex = end;
    const isValue = ':,['.includes(neighbour(text, start - 1, -1)) && ',]}'.includes(neighbour(text, end, 1));
    const spelling = isValue ? text.slice(start, end) : '';
    if (!JSON_NUMBER.test(spelling)) continue;
    if (spelling.length > MAX_DIGITS) return undefined;
    const number = numberFromJson(spelling, verbatim);
    if (typeof number === 'number') continue;
    firstAt ||= start;
    quoted += `${text.slice(copied, start)}"${PLACEHOLDER}${numbers.push(number) - 1}"`;
    copied = end;
  }
  if (numbers.length === 0) return JSON.parse(text) as JsonValue;
  if (text.includes(PLACEHOLDER)) return undefined;
  try {
    // If a supposed number was inside a string, its quote ends that string, and the backslash makes this throw.
    const holder: JsonObject = { root: JSON.parse(quoted + text.slice(copied)) as JsonValue };
    // Mostly the only such number is an id at the top. Trying the key before it spares the search.
    const keyEnd = text.lastIndexOf('"', firstAt);
    const [root, key] = [
      holder.root as JsonObject,
      text.slice(text.lastIndexOf('"', keyEnd - 1) + 1, keyEnd),
    ];
    if (numbers.length === 1 && typeof root === 'object' && isPlaceholder(Reflect.get(root, key)))
      Reflect.set(root, key, numbers[0]);
    else restore(holder, numbers, numbers.length);
    return holder.root;
  } catch {
    return undefined;
  }
}

/** Builds the value of a document that is known to be valid, so separators need no checking. */
function build(text: string, verbatim: boolean): JsonValue {
  let at = 0;
  const next = (): string => {
    while (text.charCodeAt(at) <= 0x20 || text[at] === ',' || text[at] === ':') at++;
    return text.charAt(at);
  };
  const readString = (): string => {
    const start = at++;
    while (text[at] !== '"') at += text[at] === '\\' ? 2 : 1;
    const inner = text.slice(start + 1, at++);
    return inner.includes('\\') ? (JSON.parse(`"${inner}"`) as string) : inner;
  };
  const readObject = (): JsonObject => {
    const object: JsonObject = {};
    const keys: string[] = [];
    for (at++; next() !== '}';) setField(object, (keys[keys.length] = readString()), read());
    at++;
    return verbatim && keys.some(mayBeIndex) ? withKeyOrder(object, keys) : object;
  };
  const read = (): JsonValue => {
    const first = next();
    if (first === '"') return readString();
    if (first === '{') return readObject();
    if (first === '[') {
      const list: JsonValue[] = [];
      for (at++; next() !== ']';) list.push(read());
      at++;
      return list;
    }
    if (first === 't' || first === 'f' || first === 'n') {
      at += first === 'f' ? 5 : 4;
      return first === 'n' ? null : first === 't';
    }
    const start = at;
    while (isNumberPart(text.charCodeAt(at))) at++;
    return numberFromJson(text.slice(start, at), verbatim);
  };
  return read();
}

/**
 * Like `JSON.parse`, but no number is rounded. A number is a plain number where a double holds its value, and
 * otherwise a `bigint` if it is written as a whole number, or else a `Decimal`. A byte order mark is skipped.
 *
 * Throws a `SyntaxError` for text that is not JSON, and a `RangeError` for a number of more than 1,000 digits.
 *
 * @example
 * ```ts
 * import { parseJson } from 'millrace';
 *
 * parseJson('{"id":9007199254740993,"price":19.90}'); // { id: 9007199254740993n, price: 19.9 }
 * String(parseJson('19.90', { verbatim: true })); // '19.90'
 * ```
 */
export function parseJson(source: string, options?: JsonOptions): JsonValue {
  const text = source.charCodeAt(0) === 0xfeff ? source.slice(1) : source;
  const verbatim = options?.verbatim === true;
  const value = parseNatively(text, verbatim);
  // The search for numbers goes by the punctuation around them, which a document of one number lacks.
  if (value !== undefined && typeof value !== 'number') return value;
  if (value === undefined) JSON.parse(text);
  return build(text, verbatim);
}

/**
 * Like `parseJson`, but gives undefined for text that is not JSON.
 *
 * @example
 * ```ts
 * import { tryParseJson } from 'millrace';
 *
 * const line = 'done';
 * const result = tryParseJson(line) ?? line;
 * ```
 */
export function tryParseJson(text: string, options?: JsonOptions): JsonValue | undefined {
  try {
    return parseJson(text, options);
  } catch (error) {
    if (error instanceof SyntaxError) return undefined;
    throw error;
  }
}
