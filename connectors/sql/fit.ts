/// <reference lib="es2024.string" />
// Databases round numbers and times to fit a column, and drop offsets, without a word. These checks come first, for
// the jdbc sink and for workflows alike. What a database refuses by itself is left to it.
import { PermanentError } from '../../core/errors.ts';
import { Decimal, fitsDouble } from '../../core/json/decimal.ts';
import { type ArrayItems, type ColumnType, describeType } from './column-type.ts';
import type { SqlValue } from './connection.ts';
import { fitsFloat32, integerWithin, scaleOf } from './digits.ts';
import { formatOffset, parseOffset, type SessionZone } from './zone.ts';

/** The time zone in which a column without a zone keeps its times. */
export interface LocalZone {
  zone: SessionZone;
  /** Whether the user named it. Only then is a time with another offset converted. */
  isChosen: boolean;
}

type Refuse = (reason: string, remedy?: string) => never;
type Fit = (text: string, type: ColumnType, refuse: Refuse, local: LocalZone) => SqlValue;

const MAX_QUOTED_CHARACTERS = 60;
const INT64 = [-(2n ** 63n), 2n ** 63n - 1n] as const;
const NOT_FINITE = /^(nan|[+-]?inf(inity)?)$/i;
const ROUND_FIRST = 'Widen the column, or round the value first.';
const NAME_THE_ZONE = 'Give the column a type with a zone, or name its zone in the URL, as in ?timezone=UTC.';
const USE_UTC = 'Add ?timezone=UTC to the URL.';

const numberIn = (text: string, refuse: Refuse) => Decimal.parse(text.trim())?.text ?? refuse('is no number');

function rangeOf({ name, bits = 64, unsigned }: ColumnType): readonly [bigint, bigint] {
  // MySQL would take 26 for 2026.
  if (name === 'year') return [1901n, 2155n];
  const size = 1n << BigInt(bits);
  return unsigned ? [0n, size - 1n] : [-size / 2n, size / 2n - 1n];
}

const fitInteger: Fit = (text, type, refuse) => {
  const number = numberIn(text, refuse);
  const value = integerWithin(number, ...rangeOf(type));
  return value ?? refuse(scaleOf(number) > 0 ? 'is no whole number' : 'is out of range', ROUND_FIRST);
};

/** MySQL would store the characters of a number that is bound as text. */
const fitBits: Fit = (...given) =>
  Buffer.from(
    fitInteger(...given)!
      .toString(16)
      .padStart(16, '0'),
    'hex',
  );

/** SQLite and MySQL's JSON keep a number as a 64-bit integer if it is one, and otherwise as a double. */
function asIntegerOrDouble(number: string, refuse: Refuse): bigint | number {
  const exact = integerWithin(number, ...INT64) ?? (fitsDouble(number) ? Number(number) : undefined);
  return (
    exact ?? refuse('has more digits than a double holds', 'Use a text column, or round the value first.')
  );
}

function checkScale(number: string, { scale }: ColumnType, refuse: Refuse): void {
  if (scale !== undefined && scaleOf(number) > scale) refuse('would be rounded', ROUND_FIRST);
}

const fitDecimal: Fit = (text, type, refuse) => {
  if (NOT_FINITE.test(text) && /^(numeric|decimal_text)$/.test(type.name) && !type.storesDoubles) return text;
  const number = numberIn(text, refuse);
  checkScale(number, type, refuse);
  return type.storesDoubles ? asIntegerOrDouble(number, refuse) : number;
};

const fitFloat: Fit = (text, type, refuse) => {
  if (NOT_FINITE.test(text)) {
    if (!type.storesDoubles) return text;
    // SQLite would store NaN as NULL.
    return /nan/i.test(text) ? refuse('is no number') : text.startsWith('-') ? -Infinity : Infinity;
  }
  const number = numberIn(text, refuse);
  checkScale(number, type, refuse);
  if (!(type.bits === 32 ? fitsFloat32 : fitsDouble)(number))
    refuse('would be rounded', 'Use a decimal column, or round the value first.');
  return type.storesDoubles ? Number(number) : number;
};

const fitBoolean: Fit = (text, _type, refuse) =>
  /^(true|t|yes|y|on|1)$/i.test(text) ||
  (!/^(false|f|no|n|off|0)$/i.test(text) && refuse('is neither true nor false'));

const fitText: Fit = (text, { length = Infinity }, refuse) => {
  // The databases themselves would cut spaces off the end.
  if (text.length > length && Array.from(text).length > length) refuse('is too long', 'Widen the column.');
  return !text.isWellFormed() ? refuse('has half of a surrogate pair, which UTF-8 cannot store') : text;
};

/** Takes hexadecimal. MySQL fills a BINARY column up with zeros. */
const fitBytes: Fit = (text, { name, length }, refuse) =>
  name === 'binary' && length !== undefined && text.replace('\\x', '').length < 2 * length
    ? refuse('is too short', 'Use a varbinary column.')
    : text;

const STRING_OR_NUMBER = /"[^"\\]*(?:\\.[^"\\]*)*"|(-?\d[\d.e+-]*)/gi;

const fitJson: Fit = (text, { storesDoubles, keepsText }, refuse) => {
  if (!storesDoubles) return text;
  // SQLite converts a document only if it is a number and nothing else.
  if (keepsText) return Decimal.parse(text) ? asIntegerOrDouble(numberIn(text, refuse), refuse) : text;
  for (const [, number] of text.matchAll(STRING_OR_NUMBER)) {
    if (!number || !Decimal.parse(number) || fitsDouble(number)) continue;
    if (!/^-?\d+$/.test(number) || integerWithin(number, INT64[0], 2n ** 64n - 1n) === undefined)
      refuse(
        `has the number ${number.slice(0, MAX_QUOTED_CHARACTERS)}, which would be rounded`,
        'Use a text column.',
      );
  }
  return text;
};

function checkFraction(fraction: string, { scale = Infinity }: ColumnType, refuse: Refuse): void {
  if (/[1-9]/.test(fraction.slice(scale))) refuse('would be rounded', ROUND_FIRST);
}

const TIME_OF_DAY = /^-?\d+:\d\d(?::\d\d(?:\.(\d+))?)?(?: ?[ap]m)?$/i;
const MOMENT =
  /^(\d{4,}[-/]\d\d?[-/]\d\d?)(?:[T ](\d\d?:\d\d(?::\d\d)?)(?:\.(\d+))? ?(?:(Z|UTC|GMT|[+-]\d\d(?::?\d\d){0,2})|(?!BC|[AP]M)([A-Z][\w/+-]+))?)?( BC)?$/i;

const fitTime: Fit = (text, type, refuse) => {
  const match = TIME_OF_DAY.exec(text) ?? refuse('is no time of day without a date or an offset');
  checkFraction(match[1] ?? '', type, refuse);
  return text;
};

/** Seconds since 1970 of a local time, or NaN if there is no such time. */
function secondsOf(day: string, time: string): number {
  // JavaScript would take 30 February for a day in March.
  const isReal = (new Date(day).toJSON() as string | null)?.slice(0, 10) === day;
  return isReal ? Date.parse(`${day}T${time}Z`) / 1000 : NaN;
}

const fitMoment: Fit = (text, type, refuse, { zone, isChosen }) => {
  if (type.keepsText || /^-?infinity$/i.test(text)) return text;
  const [, day = '', time = '00:00', fraction = '', offsetText, zoneName] =
    MOMENT.exec(text) ?? refuse('is not written year first, as in 2026-01-31 08:00:00');
  const offset = offsetText === undefined ? undefined : parseOffset(offsetText);
  if (type.kind === 'date') {
    if (/[1-9]/.test(time + fraction) || offset || zoneName)
      refuse('has a time of day or a zone', 'Use a timestamp column, or send the date alone.');
    return text.endsWith(' BC') ? `${day} BC` : day;
  }
  checkFraction(fraction, type, refuse);
  const isInstant = type.kind === 'instant';
  if (isInstant && !type.takesLocalTime) return text;
  if (zoneName) refuse('names its zone', 'Send an offset, such as +01:00.');
  if (offset === undefined) return text;

  if (!isInstant && !isChosen && !(offset === 0 && zone.isUtc))
    refuse('would lose its offset', NAME_THE_ZONE);
  const instant = secondsOf(day, time) - offset;
  if (Number.isNaN(instant) || text.endsWith(' BC')) refuse('is no valid time');
  const localOffset =
    zone.offsetAt(instant) ?? refuse("is outside the years that the session's zone is known for", USE_UTC);
  const local = instant + localOffset;
  if (zone.offsetOfLocal(local) === undefined)
    refuse(`falls in the hour that the session's zone (${formatOffset(localOffset)}) repeats`, USE_UTC);
  return new Date(local * 1000)
    .toISOString()
    .replace('T', ' ')
    .replace(/\..*/, fraction && `.${fraction}`);
};

const fitOther: Fit = (text, type, refuse) => {
  // PostgreSQL's interval, timetz and money.
  if (type.scale !== undefined) checkFraction(/\.(\d+)\D*$/.exec(text)?.[1] ?? '', type, refuse);
  const number = type.storesDoubles ? Decimal.parse(text.trim())?.text : undefined;
  if (number !== undefined && String(asIntegerOrDouble(number, refuse)) !== text)
    refuse('would be stored as a number', 'Use a text column.');
  return text;
};

const fitArray: Fit = (text, type, refuse, local) => {
  if (!/^\s*[{[]/.test(text)) refuse('is no list');
  const element = type.element!;
  const check = (items: ArrayItems) => {
    for (const item of items) {
      if (Array.isArray(item)) check(item);
      // An element is checked and not converted, so only a time in UTC may leave its offset behind.
      else if (item !== null) FITS[element.kind](item, element, refuse, { ...local, isChosen: false });
    }
  };
  check(type.split!(text));
  return text;
};

const FITS: Record<ColumnType['kind'], Fit> = {
  integer: fitInteger,
  bits: fitBits,
  decimal: fitDecimal,
  float: fitFloat,
  boolean: fitBoolean,
  text: fitText,
  bytes: fitBytes,
  date: fitMoment,
  time: fitTime,
  timestamp: fitMoment,
  instant: fitMoment,
  json: fitJson,
  array: fitArray,
  other: fitOther,
};

/**
 * Makes a function that gives the value to bind for a column, or throws a `PermanentError` if the column would change
 * the value. It takes text as programs write it: a number with a decimal point, a time in ISO 8601, a JSON document,
 * or a PostgreSQL array such as `{1,2}`.
 *
 * @example
 * ```ts
 * import { findColumn, findTable, SqlClient, valueFitter } from 'millrace/connectors/sql';
 *
 * const client = new SqlClient({ url: 'postgres://localhost/shop' });
 * const table = await findTable(client, ['orders']);
 * const fit = valueFitter(findColumn(table!.columns, 'total', 'orders'), await client.timeZone());
 * fit('19.999'); // Throws if total is a numeric(12,2).
 * ```
 */
export function valueFitter(
  { name, type }: { name: string; type: ColumnType },
  local: LocalZone,
): (text: string) => SqlValue {
  const fit = FITS[type.kind];
  let current = '';
  const refuse: Refuse = (reason, remedy = '') => {
    const value =
      current.length > MAX_QUOTED_CHARACTERS ? `${current.slice(0, MAX_QUOTED_CHARACTERS)}…` : current;
    throw new PermanentError(
      `The column "${name}" of type ${describeType(type)} cannot hold "${value}", which ${reason}. ${remedy}`.trim(),
    );
  };
  return (text) => fit((current = text), type, refuse, local);
}

/**
 * Writes items as a PostgreSQL array.
 *
 * @example
 * ```ts
 * import { arrayLiteral } from 'millrace/connectors/sql';
 *
 * arrayLiteral(['a b', null]); // {"a b",NULL}
 * ```
 */
export function arrayLiteral(items: ArrayItems): string {
  const write = (item: ArrayItems[number]) =>
    item === null ? 'NULL' : Array.isArray(item) ? arrayLiteral(item) : `"${item.replace(/["\\]/g, '\\$&')}"`;
  return `{${items.map(write).join()}}`;
}
