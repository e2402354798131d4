// Checks that every line of a file has a known shape, so that DuckDB's lenient readers can be trusted with it.
// A regular expression does that many times quicker than parsing, or than checking each value in SQL.
import { open } from 'node:fs/promises';
import { atLineEnds, readHead } from '../../../text.ts';

/** The pattern for a wider line is slow to compile, and in the end overflows the stack. */
export const MAX_CHECKED_FIELDS = 500;
const HEAD_BYTES = 128 * 1024;
const READ_BYTES = 1024 ** 2;
/** V8 makes a string of this size several times quicker for each byte than a large one. */
const PIECE_BYTES = 32 * 1024;
const DAY = String.raw`[1-9]\d\d\d-\d\d-\d\d`;

/** Takes one or more whole lines. They are not decoded: each character stands for one byte. */
export type LineTest = (lines: string) => boolean;

/** A pattern for the text's bytes in UTF-8. */
export const bytesPattern = (text: string) =>
  Buffer.from(text)
    .toString('hex')
    .replace(/../g, String.raw`\x$&`);

/** The same pattern for bytes in UTF-8, with its letters in either case. It must have no escapes such as `\d`. */
export const anyCaseBytes = (pattern: string) =>
  pattern.replace(/\p{L}/gu, (letter) => {
    const spellings = new Set([letter.toLowerCase(), letter.toUpperCase()]);
    return `(?:${[...spellings].map(bytesPattern).join('|')})`;
  });

/** The pattern of the one plain way to write a value of this type, if it has one. `digits` limits those of a decimal. */
export function plainPattern(type: string, digits = Infinity): string | undefined {
  const [, precision, scale = 0] = /^DECIMAL\((\d+),(\d+)\)$/.exec(type)?.map(Number) ?? [];
  const whole = precision ? Math.min(precision, digits) - scale : type === 'BIGINT' ? 18 : 0;
  if (whole > 0)
    return String.raw`-?(?:[1-9]\d{0,${whole - 1}}|0)${scale ? String.raw`(?:\.\d{1,${scale}})?` : ''}`;
  const patterns: Partial<Record<string, string>> = {
    BOOLEAN: 'true|false',
    DATE: DAY,
    TIMESTAMP: String.raw`${DAY}[ T]\d\d:\d\d:\d\d(?:\.\d{1,6})?`,
  };
  return patterns[type];
}

/** Each line must be empty or match `any`. `usual` is a stricter pattern, which is tried on 64 lines at a time. */
export function lineTest(usual: string, any = usual): LineTest {
  const next = new RegExp(String.raw`(?:${usual}\r?\n){1,64}|(?:${any})?\r?(?:\n|$)`, 'y');
  return (lines) => {
    for (next.lastIndex = 0; next.lastIndex < lines.length;) if (!next.test(lines)) return false;
    return true;
  };
}

/** The whole lines at the start of the file, as bytes. */
export async function firstLines(path: string): Promise<string> {
  const text = (await readHead(path, HEAD_BYTES)).toString('latin1');
  return text.length < HEAD_BYTES ? text : text.slice(0, text.lastIndexOf('\n') + 1);
}

async function* pieces(path: string, from: number, signal: AbortSignal): AsyncGenerator<string> {
  const file = await open(path);
  const buffer = Buffer.allocUnsafe(READ_BYTES);
  try {
    for (
      let length;
      (length = (await file.read(buffer, 0, READ_BYTES, from)).bytesRead) > 0;
      from += length
    ) {
      signal.throwIfAborted();
      for (let at = 0; at < length; at += PIECE_BYTES)
        yield buffer.toString('latin1', at, Math.min(length, at + PIECE_BYTES));
    }
  } finally {
    await file.close();
  }
}

/** Whether every line passes the test, from the byte offset `from`. */
export async function allLines(
  path: string,
  test: LineTest,
  signal: AbortSignal,
  from = 0,
): Promise<boolean> {
  for await (const lines of atLineEnds(pieces(path, from, signal))) if (!test(lines)) return false;
  return true;
}
