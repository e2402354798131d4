// Proves that every line of a JSON Lines file has a known shape, many times quicker than parsing it would.
import { open } from 'node:fs/promises';
import type { Column } from '../columns.ts';
import { atLineEnds } from './text.ts';

export const JSON_TEXT = String.raw`"[^"\\\n]*(?:\\.[^"\\\n]*)*"`;
/** A double keeps this many digits as they were written. */
const EXACT_DIGITS = 15;
const DAY = String.raw`[1-9]\d\d\d-\d\d-\d\d`;
const PLAIN_VALUES: [RegExp, string][] = [
  [/^BIGINT$/, String.raw`-?\d{1,18}`],
  [/^DOUBLE$/, String.raw`-?[\d.]{1,16}`],
  [/^BOOLEAN$/, 'true|false'],
  [/^(VARCHAR|UUID|DATE|TIME.*)$/, JSON_TEXT],
];
const READ_BYTES = 1024 ** 2;
/** V8 makes a string of this size several times quicker for each byte than a large one. */
const PIECE_BYTES = 32 * 1024;

export interface Field extends Column {
  /** What its values match, but for null. */
  pattern?: string;
  /** Whether DuckDB reads such a value as `type` exactly. */
  isExact?: boolean;
}

/** Patterns are matched against bytes that are not decoded. */
const keyPattern = (name: string) =>
  Buffer.from(JSON.stringify(name))
    .toString('hex')
    .replace(/../g, String.raw`\x$&`);

export const plainField = (column: Column): Field => ({
  ...column,
  pattern: PLAIN_VALUES.find(([types]) => types.test(column.type))?.[1],
});

/** The field as a decimal, date or timestamp, if all its values in `head` are written as one. */
export function exactField({ name, type }: Column, head: string): Field | undefined {
  const key = `${keyPattern(name)}: ?`;
  const fractions = [...head.matchAll(new RegExp(String.raw`${key}-?\d+\.(\d+)`, 'g'))];
  const scale = Math.max(1, ...fractions.map(([, digits]) => digits!.length));
  const forms: Record<string, [type: string, pattern: string] | false> = {
    DOUBLE: scale < EXACT_DIGITS && [
      `DECIMAL(18,${scale})`,
      String.raw`-?\d{1,${EXACT_DIGITS - scale}}(?:\.\d{1,${scale}})?`,
    ],
    DATE: ['DATE', `"${DAY}"`],
    TIMESTAMP: ['TIMESTAMP', String.raw`"${DAY}[ T]\d\d:\d\d:\d\d(?:\.\d{1,6})?"`],
  };
  const form = forms[type];
  if (!form || new RegExp(`${key}(?! |(?:${form[1]}|null)[,}])`).test(head)) return undefined;
  return { name, type: form[0], pattern: form[1], isExact: true };
}

/** Tests whether every line has only these keys, in this order, each with a value of its pattern. */
export function shapeTest(fields: Field[]): (lines: string) => boolean {
  const pairs = fields.map(
    ({ name, pattern }) => `${keyPattern(name)}: ?(?:${pattern ? `${pattern}|` : ''}null)`,
  );
  const full = String.raw`(?:\{${pairs.join(', ?')}\}\r?\n){1,64}`;
  const sparse = String.raw`(?:\{${pairs.map((pair) => `(?:${pair}(?:, ?|(?=\\})))?`).join('')}\})?\r?(?:\n|$)`;
  const next = new RegExp(`${full}|${sparse}`, 'y');
  return (lines) => {
    for (next.lastIndex = 0; next.lastIndex < lines.length;) if (!next.test(lines)) return false;
    return true;
  };
}

async function* pieces(path: string, signal: AbortSignal): AsyncGenerator<string> {
  const file = await open(path);
  const buffer = Buffer.allocUnsafe(READ_BYTES);
  try {
    for (let length; (length = (await file.read(buffer, 0, READ_BYTES)).bytesRead) > 0;) {
      signal.throwIfAborted();
      for (let at = 0; at < length; at += PIECE_BYTES)
        yield buffer.toString('latin1', at, Math.min(length, at + PIECE_BYTES));
    }
  } finally {
    await file.close();
  }
}

/** Tests runs of whole lines. */
export async function allLines(path: string, test: (lines: string) => boolean, signal: AbortSignal) {
  for await (const lines of atLineEnds(pieces(path, signal))) if (!test(lines)) return false;
  return true;
}
