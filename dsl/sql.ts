// Quoting, and just enough of each database's lexical rules to know where text, names and comments start and end.
// It is here and not in connectors/sql because the workflow parser, which also runs in a browser, needs it too.
import { DiagnosticError, type Span } from '../core/diagnostic.ts';

export type EngineDialect = 'duckdb' | 'spark';
export type Dialect = EngineDialect | 'postgres' | 'mysql' | 'sqlite';

export const isDatabase = (type: string) => type === 'postgres' || type === 'mysql' || type === 'sqlite';

/** The tables of Spark's catalogs. */
export const isCatalog = (type: string) => type === 'hive' || type === 'delta' || type === 'iceberg';

/** A database runs its own SQL, and the engine runs that of every other source and target. */
export const dialectOf = (type: string, engine: EngineDialect = 'duckdb'): Dialect =>
  isDatabase(type) ? type : isCatalog(type) ? 'spark' : engine;

export interface Piece extends Span {
  kind: 'code' | 'comment' | 'quoted' | 'dollar';
  /** Of quoted text or a quoted name: the character that ends it. */
  quote?: string;
  /** Whether a backslash escapes the next character. */
  backslashes?: boolean;
  /** Spark's r'…', in which nothing can be escaped. */
  isRaw?: boolean;
}

const STANDARD = /--|\/\*|(?<![\w$])[eE]'|['"]|(?<![\w$])\$(?:[a-zA-Z_]\w*)?\$(?!\{)|(?<![\w$])\$\$/g;
const OPENERS: Record<Dialect, RegExp> = {
  duckdb: STANDARD,
  postgres: STANDARD,
  mysql: /--(?=\s|$)|#|\/\*|['"`]/g,
  sqlite: /--|\/\*|['"`[]/g,
  spark: /--|\/\*|(?<!\w)[rR]['"]|['"`]/g,
};

/** In Spark, a hint opens no comment within a comment. */
const NESTED_COMMENTS: Partial<Record<Dialect, RegExp>> = {
  duckdb: /\/\*|\*\//g,
  postgres: /\/\*|\*\//g,
  spark: /\/\*(?!\+)|\*\//g,
};

function commentEnd(sql: string, from: number, marks: RegExp): number {
  marks.lastIndex = from;
  for (let depth = 1, mark; (mark = marks.exec(sql));) {
    depth += mark[0] === '*/' ? -1 : 1;
    if (depth === 0) return marks.lastIndex;
  }
  return -1;
}

function quotedEnd(sql: string, from: number, quote: string, backslashes: boolean): number {
  // Text that goes on after a line break is still the same text, with the same escapes.
  const continued = /'(?:[ \t]*(?:--.*)?[\r\n])+[ \t]*'/y;
  for (let at = from; at < sql.length; at++) {
    if (backslashes && sql[at] === '\\') at++;
    else if (sql[at] === quote) {
      continued.lastIndex = at;
      if (sql[at + 1] === quote && quote !== ']') at++;
      else if (backslashes && continued.test(sql)) at = continued.lastIndex - 1;
      else return at + 1;
    }
  }
  return -1;
}

function pieceAt(sql: string, start: number, opener: string, dialect: Dialect): Piece {
  const from = start + opener.length;
  if (opener === '--' || opener === '#') {
    let lineEnd = OPENERS[dialect] === STANDARD ? /[\r\n]|$/g : /\n|$/g;
    if (dialect === 'spark') lineEnd = /\r|(?<!\\)\n|$/g;
    lineEnd.lastIndex = from;
    return { kind: 'comment', start, end: lineEnd.exec(sql)!.index };
  }
  if (opener === '/*')
    return { kind: 'comment', start, end: commentEnd(sql, from, NESTED_COMMENTS[dialect] ?? /\*\//g) };
  if (opener.startsWith('$')) {
    const close = sql.indexOf(opener, from);
    return { kind: 'dollar', start, end: close < 0 ? -1 : close + opener.length };
  }
  const quote = opener === '[' ? ']' : opener.at(-1)!;
  if (dialect === 'spark' && opener.length === 2)
    return { kind: 'quoted', start, end: sql.indexOf(quote, from) + 1 || -1, quote, isRaw: true };
  const backslashes = opener.length === 2 || (/mysql|spark/.test(dialect) && quote !== '`');
  return { kind: 'quoted', start, end: quotedEnd(sql, from, quote, backslashes), quote, backslashes };
}

/** Pieces that cover the whole text. `offset` places errors in the file. */
export function piecesOf(sql: string, dialect: Dialect, offset = 0): Piece[] {
  const pieces: Piece[] = [];
  const openers = new RegExp(OPENERS[dialect]);
  let at = 0;
  for (let opener; (opener = openers.exec(sql));) {
    const piece = pieceAt(sql, opener.index, opener[0], dialect);
    if (piece.end < 0) {
      const span = { start: offset + opener.index, end: offset + openers.lastIndex };
      const message = `This ${opener[0]} is never closed.`;
      throw new DiagnosticError({ code: 'invalid-sql', message, remedy: 'Close it.', span });
    }
    pieces.push({ kind: 'code', start: at, end: piece.start }, piece);
    at = openers.lastIndex = piece.end;
  }
  return [...pieces, { kind: 'code', start: at, end: sql.length }];
}

/** Where each statement is, without the comments around it. */
export function statementsOf(sql: string, dialect: Dialect, offset = 0): Span[] {
  const bare = piecesOf(sql, dialect, offset)
    .map(({ kind, start, end }) =>
      kind === 'code' ? sql.slice(start, end) : (kind === 'comment' ? ' ' : 'x').repeat(end - start),
    )
    .join('');
  return [...bare.matchAll(/[^;\s][^;]*/g)].map(({ 0: text, index }) => ({
    start: offset + index,
    end: offset + index + text.trimEnd().length,
  }));
}

export function escapeQuoted(text: string, quote: string, backslashes = false): string {
  return (backslashes ? text.replaceAll('\\', '\\\\') : text).replaceAll(quote, quote + quote);
}

/** Spark 4.0 drops a doubled quote. Line breaks are escaped so that its errors name the line of the file. */
export const escapeForSpark = (text: string) => text.replace(/['\\]/g, '\\$&').replaceAll('\n', '\\n');

export function literal(text: string | null, dialect: Dialect = 'duckdb'): string {
  if (text !== null && dialect === 'spark') return `'${escapeForSpark(text)}'`;
  return text === null ? 'null' : `'${escapeQuoted(text, "'", dialect === 'mysql')}'`;
}

export function identifier(name: string, dialect: Dialect = 'duckdb'): string {
  const quote = dialect === 'duckdb' || dialect === 'postgres' ? '"' : '`';
  return quote + escapeQuoted(name, quote) + quote;
}

/** `schema.table`, with each part quoted. */
export const qualified = (name: string, dialect: Dialect = 'duckdb') =>
  name
    .split('.')
    .map((part) => identifier(part, dialect))
    .join('.');

/** Wraps a query as a subquery. The line break ends any comment on its last line. */
export const nested = (query: string) => `(${query}\n)`;
