import { PermanentError } from '../../core/errors.ts';
import { unescaped } from './escapes.ts';

const PAIR = /\s*([^\s="]+)(?:=(?:"([^"\\]*(?:\\.[^"\\]*)*)"|(?!")(\S*)))?(?!\S)/y;

/**
 * The keys and values of a line of logfmt, in order. A key without `=` has the value true. It throws a
 * `PermanentError` for a line that has no pair, or a quote that is not closed.
 *
 * @example
 * ```ts
 * import { readLogfmt } from 'millrace/formats/logs';
 *
 * readLogfmt('level=warn msg="disk is full" retry'); // [['level', 'warn'], ['msg', 'disk is full'], ['retry', true]]
 * ```
 */
export function readLogfmt(text: string): [key: string, value: string | true][] {
  const line = text.trimEnd();
  const pairs: [string, string | true][] = [];
  for (let at = 0; at < line.length; at = PAIR.lastIndex) {
    PAIR.lastIndex = at;
    const match = PAIR.exec(line);
    if (!match)
      throw new PermanentError(
        `It is not logfmt from character ${at + 1} on. Write key=value, and put a value with spaces in quotes.`,
      );
    pairs.push([match[1]!, match[2] === undefined ? (match[3] ?? true) : unescaped(match[2])]);
  }
  if (!line.includes('=')) throw new PermanentError('It has no key=value, so it is not logfmt.');
  return pairs;
}
