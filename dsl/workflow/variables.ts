// Puts variables into SQL and settings. Wherever one stands, its value stays one value or one name.
import { DiagnosticError, suggest } from '../../core/diagnostic.ts';
import { type Role, rolesOf } from './roles.ts';
import {
  type Dialect,
  escapeForSpark,
  escapeQuoted,
  identifier,
  literal,
  type Piece,
  piecesOf,
} from '../sql.ts';

/** Gives undefined to leave the reference as it is. */
export type LookUp = (name: string) => string | null | undefined;

const REFERENCE = /\$\{([^{}\s]+)\}/g;
const NUMBER = /^-?\d+(\.\d+)?$/;
const LEADING_ZERO = /^-?0\d/;
const CALENDAR_PART = /^(month|day|hour|minute)$/i;
const ALONE = new RegExp(`^${REFERENCE.source}$`);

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

function asValue(name: string, value: string | null, dialect: Dialect): string {
  if (value === null) return 'null';
  // As a number, a code such as 0123 would lose its zero, and match 123 too.
  const isNumber = NUMBER.test(value) && (!LEADING_ZERO.test(value) || CALENDAR_PART.test(name));
  // Brackets keep a minus sign from joining the one before it into a comment.
  if (isNumber) return value.startsWith('-') ? `(${value})` : value;
  return /^(true|false)$/.test(value) ? value : literal(value, dialect);
}

/** Always in quotes, so that it cannot be a keyword. */
function asName(name: string, value: string | null, isTable: boolean, dialect: Dialect): string {
  if (!value) throw unsafeValue(name, 'as a name, since it is empty', 'Give it a value.');
  // DuckDB takes such a name for a file.
  if (isTable && dialect === 'duckdb' && /[./\\]/.test(value))
    throw unsafeValue(name, 'as the name of a temp table', 'To read a file, use a source with filePath.');
  // Spark takes a name such as csv.`/data` for a file.
  if (isTable && dialect === 'spark' && /[/\\:]/.test(value))
    throw unsafeValue(name, 'as the name of a table', 'To read a file, use a source with filePath.');
  // PostgreSQL folds a name that is typed without quotes.
  const folded = dialect === 'postgres' && /^[\w.]+$/.test(value) ? value.toLowerCase() : value;
  return (isTable ? folded.split('.') : [folded]).map((part) => identifier(part, dialect)).join('.');
}

/** `word` is one reference, or several that are joined with letters and digits. */
function inCode(word: string, role: Role, dialect: Dialect, lookUp: LookUp): string {
  const names = [...word.matchAll(REFERENCE)].map(([, name]) => name!);
  const name = names[0]!;
  if (names.some((each) => lookUp(each) === undefined)) return word;
  if (role === 'adjoining') throw unsafeValue(name, 'beside quotes', 'Put it inside them, or join with ||.');
  const isAlone = ALONE.test(word);
  const unfit = !isAlone && names.find((each) => !/^\w+$/.test(lookUp(each) ?? ''));
  if (unfit) throw unsafeValue(unfit, 'in a word without quotes', 'Quote the whole word.');
  const value = isAlone ? lookUp(name)! : bindText(word, lookUp);
  if (role === 'value') return asValue(name, value, dialect);
  if (role !== 'digits') return asName(name, value, role === 'table', dialect);
  if (/^\d+$/.test(value)) return value;
  throw unsafeValue(name, 'in a number', 'Only digits may stand there.');
}

/** The text between dollar quotes may be code, in which a word would be a name or a keyword. */
function inDollars(name: string, value: string, text: string, at: number): string {
  const isQuoted = () => {
    const open = text.indexOf('$', 1) + 1;
    try {
      const inner = piecesOf(text.slice(open, -open), 'postgres').find(({ end }) => end > at - open);
      return inner?.kind === 'quoted' || (text[at - 1] === '_' && /^\w+$/.test(value));
    } catch {
      return false;
    }
  };
  if (/^\d+(\.\d+)?$/.test(value) || (/^(\w+|\d{4}-\d\d-\d\d([ T][\d:.]+)?)$/.test(value) && isQuoted()))
    return value;
  const remedy =
    'A number may stand there, a time in quotes of its own, and a word in quotes or after an underscore.';
  throw unsafeValue(name, 'between dollar quotes', remedy);
}

function inQuotes(
  name: string,
  value: string,
  { quote, backslashes, isRaw }: Piece,
  before: string,
  dialect: Dialect,
): string {
  if (isRaw && value.includes(quote!))
    throw unsafeValue(name, 'in raw text', 'Remove the r before the quotes.');
  if (dialect === 'spark' && quote === '"' && /["\\]/.test(value))
    throw unsafeValue(name, 'in double quotes', 'Use backticks.');
  if (quote === ']' && value.includes(']'))
    throw unsafeValue(name, 'in square brackets', 'Use double quotes.');
  if (backslashes && /(?<!\\)(\\\\)*\\$/.test(before))
    throw unsafeValue(name, 'after a backslash', 'Double the backslash.');
  return dialect === 'spark' && quote === "'" && !isRaw
    ? escapeForSpark(value)
    : escapeQuoted(value, quote!, backslashes);
}

export function bindSql(sql: string, dialect: Dialect, given: LookUp): string {
  const lookUp: LookUp = (name) => {
    const value = given(name);
    if (!value?.includes('\0')) return value;
    throw unsafeValue(name, 'in SQL, since it holds a NUL character', 'Remove that character.');
  };
  const bindQuoted = (piece: Piece) =>
    sql
      .slice(piece.start, piece.end)
      .replace(REFERENCE, (reference, name: string, at: number, text: string) => {
        const value = lookUp(name);
        if (value === undefined) return reference;
        return piece.kind === 'dollar'
          ? inDollars(name, value ?? 'null', text, at)
          : inQuotes(name, value ?? 'null', piece, text.slice(0, at), dialect);
      });
  const pieces = piecesOf(sql, dialect);
  const places = [
    ...rolesOf(sql, pieces),
    ...pieces.filter(({ kind }) => kind === 'quoted' || kind === 'dollar'),
  ];
  let [bound, at] = ['', 0];
  for (const place of places.toSorted((a, b) => a.start - b.start)) {
    bound += sql.slice(at, place.start);
    bound +=
      'role' in place
        ? inCode(sql.slice(place.start, place.end), place.role, dialect, lookUp)
        : bindQuoted(place);
    at = place.end;
  }
  return bound + sql.slice(at);
}

/** Puts variables into a setting without escaping them, since a setting is quoted as a whole when it is used in SQL. */
export function bindText(text: string, lookUp: LookUp): string {
  return text.replace(REFERENCE, (reference, name: string) => {
    const value = lookUp(name);
    return value === undefined ? reference : (value ?? 'null');
  });
}
