import { isUtf8 } from 'node:buffer';

const ESCAPE = /(?:\\x[\da-fA-F]{2})+|\\u[\da-fA-F]{4}|\\["\\bfnrtv]/g;
const CONTROLS: Partial<Record<string, string>> = { b: '\b', f: '\f', n: '\n', r: '\r', t: '\t', v: '\v' };

/** Undoes the escapes that loggers write in quotes. Other backslashes, and bytes that are not UTF-8, stay as written. */
export function unescaped(text: string): string {
  if (!text.includes('\\')) return text;
  return text.replace(ESCAPE, (escape) => {
    const kind = escape[1]!;
    if (kind === 'u') return String.fromCharCode(parseInt(escape.slice(2), 16));
    if (kind !== 'x') return CONTROLS[kind] ?? kind;
    const bytes = Buffer.from(escape.replaceAll('\\x', ''), 'hex');
    return isUtf8(bytes) ? bytes.toString() : escape;
  });
}
