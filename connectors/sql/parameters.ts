// Turns `:name` in a statement into a parameter that the driver binds.
import { piecesOf } from '../../dsl/sql.ts';
import type { SqlValue, Statement } from './connection.ts';
import type { SqlKind } from './url.ts';

/** Two colons are a cast in PostgreSQL. */
const PARAMETER = /(?<!:):([\p{L}_][\p{L}\d_]*)/gu;

/**
 * The placeholder of the nth value of a statement, counted from 1.
 *
 * @example
 * ```ts
 * import { placeholder } from 'millrace/connectors/sql';
 *
 * const sql = `delete from orders where id = ${placeholder('postgres', 1)}`;
 * ```
 */
export const placeholder = (kind: SqlKind, position: number) => (kind === 'postgres' ? `$${position}` : '?');

/** A statement with `:name` parameters. */
export interface NamedStatement {
  /** The names of its parameters, each once. */
  names: string[];
  /** Whether every parameter stands alone in `in (…)`, and so may be a list. */
  takesLists: boolean;
  /** Its text with spaces in place of comments, quoted parts and parameters, to search for keywords. */
  keywords: string;
  /** Gives each parameter one placeholder for each of its values. */
  bind: (valuesOf: (name: string) => readonly SqlValue[]) => Statement;
  /** Its text with other SQL in each place where a parameter stands. The places are numbered from 0. */
  replace: (sqlOf: (place: number) => string) => string;
}

/**
 * Finds the `:name` parameters of a statement, outside its comments and quotes.
 *
 * @example
 * ```ts
 * import { namedStatement } from 'millrace/connectors/sql';
 *
 * const update = namedStatement('mysql', 'update orders set sent = 1 where id in (:id)');
 * update.bind(() => [7, 8]); // { sql: 'update orders set sent = 1 where id in (?,?)', values: [7, 8] }
 * ```
 */
export function namedStatement(kind: SqlKind, sql: string): NamedStatement {
  const code = piecesOf(sql, kind)
    .map((piece) =>
      piece.kind === 'code' ? sql.slice(piece.start, piece.end) : ' '.repeat(piece.end - piece.start),
    )
    .join('');
  const found = [...code.matchAll(PARAMETER)].map(({ 0: text, 1: name, index }) => ({
    name: name!,
    start: index,
    end: index + text.length,
  }));
  const before = found.map(({ start }, at) => sql.slice(found[at - 1]?.end ?? 0, start));
  const replace = (sqlOf: (place: number) => string) =>
    before.map((text, at) => text + sqlOf(at)).join('') + sql.slice(found.at(-1)?.end ?? 0);
  return {
    replace,
    names: [...new Set(found.map(({ name }) => name))],
    takesLists: found.every(
      ({ end }, at) => /\bin\s*\(\s*$/i.test(before[at]!) && /^\s*\)/.test(sql.slice(end)),
    ),
    keywords: code.replace(PARAMETER, (text) => ' '.repeat(text.length)),
    bind(valuesOf) {
      const values: SqlValue[] = [];
      const placeholders = (at: number) =>
        valuesOf(found[at]!.name).map((value) => placeholder(kind, values.push(value)));
      return { sql: replace((at) => placeholders(at).join(',')), values };
    },
  };
}
