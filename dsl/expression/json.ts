import { fail, LIMITS } from './failure.ts';
import { double, isList, isMap, setField, type Fields } from './values.ts';

// Numbers whose type or digits JSON.parse may lose. A match inside a string only costs time.
const SUSPECT = /[:,[]\s*(-?(?:\d+\.0+(?!\d)|[\d.]+[eE]|[\d.]{16})[-+\d.eE]*)/g;
// Two quick tests that most documents fail. The run is spelled out, since V8 then skips ahead where {16} would not.
const ROUND_OR_EXPONENT = /\d(?:\.0|[eE])/;
const LONG_RUN = new RegExp('[\\d.]'.repeat(16));
const SCALAR = /[^\s,\]}]+/y;

export function numberFromJson(spelling: string): unknown {
  const value = Number(spelling);
  if (/[.eE]/.test(spelling)) return double(value);
  if (Number.isSafeInteger(value)) return value;
  // Reading and printing a bigint take more than linear time.
  if (spelling.replace('-', '').length > LIMITS.digits)
    fail('limit', `A number in the JSON has more than ${LIMITS.digits} digits.`, 'Send it as text.');
  return BigInt(spelling);
}

/** Parses JSON with numbers typed by their spelling and whole ones exact. Undefined if the text is not JSON. */
export function parseJson(source: string): unknown {
  const text = source.charCodeAt(0) === 0xfeff ? source.slice(1) : source;
  let value: unknown;
  try {
    value = JSON.parse(text);
  } catch {
    return undefined;
  }
  if (typeof value === 'number') return numberFromJson(text.trim());
  if (!ROUND_OR_EXPONENT.test(text) && !LONG_RUN.test(text)) return value;
  SUSPECT.lastIndex = 0;
  for (let match = SUSPECT.exec(text); match; match = SUSPECT.exec(text)) {
    if (Math.abs(Number(match[1])) === Infinity || Number.isInteger(Number(match[1])))
      return parseExactly(text);
  }
  return value;
}

/** The text is known to be valid, so separators need no checking. */
function parseExactly(text: string): unknown {
  let at = 0;
  const next = (): string => {
    while (text.charCodeAt(at) <= 32 || text[at] === ',' || text[at] === ':') at++;
    return text.charAt(at);
  };
  const readString = (): string => {
    const start = at++;
    while (text[at] !== '"') at += text[at] === '\\' ? 2 : 1;
    const inner = text.slice(start + 1, at++);
    return inner.includes('\\') ? String(JSON.parse(`"${inner}"`)) : inner;
  };
  const read = (): unknown => {
    const first = next();
    if (first === '"') return readString();
    if (first === '[') {
      const list: unknown[] = [];
      for (at++; next() !== ']';) list.push(read());
      at++;
      return list;
    }
    if (first === '{') {
      const map: Fields = {};
      for (at++; next() !== '}';) setField(map, readString(), read());
      at++;
      return map;
    }
    SCALAR.lastIndex = at;
    SCALAR.test(text);
    const word = text.slice(at, (at = SCALAR.lastIndex));
    return first === 'n' ? null : first === 't' || first === 'f' ? first === 't' : numberFromJson(word);
  };
  return read();
}

/** Every map and list inside a value. */
export function collectContainers(value: unknown, found: Set<unknown>): void {
  if (!isList(value) && !isMap(value)) return;
  found.add(value);
  for (const item of Object.values(value)) collectContainers(item, found);
}
