// What a statement in the binary log does to the rows of tables. Row events do not cover these.
import { piecesOf } from '../../../dsl/sql.ts';

const PART = '`(?:[^`]|``)+`|"(?:[^"]|"")+"|[\\w$\\u0080-\\uffff]+';
const NAME = new RegExp(`(${PART})(?:\\s*\\.\\s*(${PART}))?`, 'g');

const EFFECTS = [
  ['truncates', /^truncate(?: table)?\b/i],
  ['writes', /^(?:insert|update|delete|replace|load)\b/i],
  ['replaces', /^(?:drop tables?|rename tables?|create or replace table)\b/i],
  [
    'replaces',
    /^alter (?:\w+ )*?table\b(?=.*\b(?:(?:truncate|drop|exchange|convert) partition|import tablespace|rename (?!column|index|key)))/i,
  ],
] as const;

const unquoted = (part: string) =>
  /^[`"]/.test(part) ? part.slice(1, -1).replaceAll(part[0]!.repeat(2), part[0]!) : part;

/** `names` has every word that may name a table, with its database. For a dropped database, the name is `*`. */
export function effectOf(sql: string, database: string) {
  const code = piecesOf(sql, 'mysql')
    .map(({ kind, start, end }) => {
      const text = sql.slice(start, end);
      return kind === 'code' ? text.replace(/\s+/g, ' ') : /^[`"]/.test(text) ? text : ' ';
    })
    .join('')
    .replace(/^\s+/, '');
  const dropped = new RegExp(`^drop (?:database|schema)(?: if exists)? ?(${PART})`, 'i').exec(code)?.[1];
  if (dropped) return { effect: 'replaces', names: [[unquoted(dropped), '*']] as [string, string][] };
  const [effect, start] = EFFECTS.find(([, pattern]) => pattern.test(code)) ?? [];
  if (!effect) return undefined;
  const names = Array.from(
    code.replace(start!, '').matchAll(NAME),
    ([, first = '', second]): [string, string] =>
      second ? [unquoted(first), unquoted(second)] : [database, unquoted(first)],
  );
  return { effect, names: effect === 'truncates' ? names.slice(0, 1) : names };
}
