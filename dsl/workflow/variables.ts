// Puts variables into SQL and settings. Wherever one stands, its value stays one value or one name.
import { DiagnosticError, suggest } from '../diagnostic.ts';
import { type Dialect, escapeQuoted, identifier, literal, type Piece, piecesOf } from './sql.ts';

/** Gives undefined to leave the reference as it is. */
export type LookUp = (name: string) => string | null | undefined;

const REFERENCE = /\$\{([^{}\s]+)\}/g;
const NUMBER = /^-?\d+(\.\d+)?$/;
const LEADING_ZERO = /^-?0\d/;
const CALENDAR_PART = /^(month|day|hour|minute)$/i;
const NAME_PART = /[\p{L}\p{N}_$}@]/u;
const BEFORE_NAME = /(\b(from|join|into|update|table|exists)\s+|\.)$/i;
/** Where a value follows `from`, and no table. */
const BEFORE_VALUE =
  /\b(is\s+(not\s+)?distinct|(extract|trim|substring|overlay)\s*\(('[^']*'|[^()'])*)\s+from\s+$/i;

export function unknownVariable(name: string, known: string[]): DiagnosticError {
  const remedy = `${suggest(name, known)} Set others with --var or a step with target=variables.`;
  return new DiagnosticError({
    code: 'unknown-variable',
    message: `There is no variable \${${name}}.`,
    remedy,
  });
}

export function unsafeValue(name: string, place: string, remedy: string): DiagnosticError {
  const message = `The value of \${${name}} does not fit ${place}.`;
  return new DiagnosticError({ code: 'unsafe-variable', message, remedy });
}

function inCode(name: string, value: string | null, before: string, after: string, dialect: Dialect): string {
  if (NAME_PART.test(before.slice(-1)) || NAME_PART.test(after)) {
    if (value !== null && /^\w+$/.test(value)) return value;
    throw unsafeValue(name, 'in a name without quotes', 'Quote the whole name.');
  }
  if (value === null) return 'null';
  // As a number, a code such as 0123 would lose its zero, and match 123 too.
  const isNumber = NUMBER.test(value) && (!LEADING_ZERO.test(value) || CALENDAR_PART.test(name));
  // Brackets keep a minus sign from joining the one before it into a comment.
  if (isNumber && !before.endsWith('.')) return value.startsWith('-') ? `(${value})` : value;
  if ((BEFORE_NAME.test(before) && !BEFORE_VALUE.test(before)) || after === '.') {
    // PostgreSQL folds a name that is typed without quotes.
    const parts = (dialect === 'postgres' && /^[\w.]+$/.test(value) ? value.toLowerCase() : value).split('.');
    return parts.map((part) => identifier(part, dialect)).join('.');
  }
  return /^(true|false)$/.test(value) ? value : literal(value, dialect);
}

function inQuotes(name: string, value: string, { kind, quote, backslashes }: Piece, before: string): string {
  if (kind === 'dollar') {
    // The text may itself be code, in any language.
    if (/^(\w+|\d+\.\d+|\d{4}-\d\d-\d\d[ T][\d:.]+|\d{4}-\d\d-\d\d)$/.test(value)) return value;
    throw unsafeValue(name, 'between dollar quotes', 'Only a word, a number or a time may stand there.');
  }
  if (quote === ']' && value.includes(']'))
    throw unsafeValue(name, 'in square brackets', 'Use double quotes.');
  if (backslashes && /(?<!\\)(\\\\)*\\$/.test(before))
    throw unsafeValue(name, 'after a backslash', 'Double the backslash.');
  return escapeQuoted(value, quote!, backslashes);
}

export function bindSql(sql: string, dialect: Dialect, lookUp: LookUp): string {
  const bind = (piece: Piece) => (reference: string, name: string, at: number) => {
    const value = lookUp(name);
    if (value === undefined) return reference;
    if (value?.includes('\0'))
      throw unsafeValue(name, 'in SQL, since it holds a NUL character', 'Remove that character.');
    const start = piece.start + at;
    const before = sql.slice(Math.max(0, start - 200), start);
    if (piece.kind !== 'code') return inQuotes(name, value ?? 'null', piece, before);
    return inCode(name, value, before, sql.charAt(start + reference.length), dialect);
  };
  return piecesOf(sql, dialect)
    .map((piece) => {
      const text = sql.slice(piece.start, piece.end);
      return piece.kind === 'comment' ? text : text.replace(REFERENCE, bind(piece));
    })
    .join('');
}

/** For a setting, which is quoted as a whole wherever it meets SQL. */
export function bindText(text: string, lookUp: LookUp): string {
  return text.replace(REFERENCE, (reference, name: string) => {
    const value = lookUp(name);
    return value === undefined ? reference : (value ?? 'null');
  });
}
