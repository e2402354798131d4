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
  ['outdates', /^alter (?:\w+ )*?table\b(?: if exists\b)?/i],
] as const;

/** Only the first table is written to. Any others are read. */
const ONE_TARGET =
  /^(?:truncate(?: table\b)?|(?:insert|replace)(?: (?:low_priority|high_priority|delayed|ignore|into)\b)*)/i;
const OLD_AND_NEW_NAME = new RegExp(
  `\\b(?:drop|change|rename)\\b(?: column\\b)?(?: if exists\\b)?(?! (?:index|key|primary|foreign|constraint|check|default)\\b) ?(${PART})(?: ?(${PART}))?`,
  'gi',
);
/** The catalog would not show such a column as filled once a later statement has dropped its default. */
const ADDED_WITH_DEFAULT = new RegExp(
  `\\badd\\b(?: column\\b)?(?: if not exists\\b)?[ (]*(${PART})(?:[^,(]|\\([^)]*\\))*?\\bdefault\\b(?! null\\b)`,
  'gi',
);

const unquoted = (part: string) =>
  /^[`"]/.test(part) ? part.slice(1, -1).replaceAll(part[0]!.repeat(2), part[0]!) : part;

/**
 * `names` has every word that may name a table, with its database. For a dropped database, the name is `*`.
 * A statement `outdates` the `columns` that it drops, renames or adds with a default.
 */
export function effectOf(
  sql: string,
  database: string,
): { effect: (typeof EFFECTS)[number][0]; names: [string, string][]; columns?: string[] } | undefined {
  const code = piecesOf(sql, 'mysql')
    .map(({ kind, start, end }) => {
      const text = sql.slice(start, end);
      return kind === 'code' ? text.replace(/\s+/g, ' ') : /^[`"]/.test(text) ? text : ' ';
    })
    .join('')
    .replace(/^\s+/, '');
  const dropped = new RegExp(`^drop (?:database|schema)(?: if exists)? ?(${PART})`, 'i').exec(code)?.[1];
  if (dropped) return { effect: 'replaces', names: [[unquoted(dropped), '*']] };
  const [effect, start] = EFFECTS.find(([, pattern]) => pattern.test(code)) ?? [];
  if (!effect) return undefined;
  const hasOneTarget = ONE_TARGET.test(code);
  const names = Array.from(
    code.replace(hasOneTarget ? ONE_TARGET : start!, '').matchAll(NAME),
    ([, first = '', second]): [string, string] =>
      second ? [unquoted(first), unquoted(second)] : [database, unquoted(first)],
  );
  if (effect !== 'outdates') return { effect, names: hasOneTarget ? names.slice(0, 1) : names };
  // CHANGE repeats the name of a column that keeps it.
  const columns = [...code.matchAll(OLD_AND_NEW_NAME), ...code.matchAll(ADDED_WITH_DEFAULT)].flatMap(
    ([, old = '', next = '']) => (unquoted(old) === unquoted(next) ? [] : unquoted(old)),
  );
  return columns.length > 0 ? { effect, names: names.slice(0, 1), columns } : undefined;
}
