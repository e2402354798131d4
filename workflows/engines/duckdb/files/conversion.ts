// SQL that converts a column of text to its type. DuckDB's own casts round and guess, so each value is first
// matched against the pattern of its type.
import { literal } from '../../../../dsl/sql.ts';
import { type DateFormat, ISO_DATE, TIME_PATTERNS } from '../../../../formats/locale/dates.ts';
import {
  currencyPattern,
  groupMarks,
  NEGATIVE_PATTERNS,
  numberPattern,
  scientificPattern,
} from '../../../../formats/locale/numbers.ts';
import { isInteger, TIMESTAMPTZ } from '../../../columns.ts';
import { type ColumnHints, isDateType, type Reading } from '../../inference.ts';

interface Conversion {
  /** The value, trimmed and with any currency removed. */
  text: string;
  /** What `text` must match. */
  pattern: string;
  /** `text` in the form that DuckDB casts. */
  value: string;
}

const replaced = (text: string, pattern: string, by: string, flags = '') =>
  `regexp_replace(${text}, ${literal(pattern)}, ${literal(by)}, '${flags}')`;

/** Rewrites a date, and the time that may follow it, as ISO 8601 does. */
function isoText(text: string, { pattern, strptime }: DateFormat): string {
  const date = `regexp_extract(${text}, ${literal(`^(${pattern})([ T].*)?$`)}, 1)`;
  const rest = `${text}[length(${date}) + 1:]`;
  const clock = `strptime(upper(replace(${rest}[2:], ' ', '')), ['%I:%M%p', '%I:%M:%S%p', '%I:%M:%S.%f%p'])`;
  const time = `case when ${text} ilike '%m' then ' ' || ${clock}::time::varchar else ${rest} end`;
  return `(strptime(${date}, ${literal(strptime)})::date::varchar || ${time})`;
}

function dateConversion(text: string, type: string, dateFormat: DateFormat): Conversion {
  const { time, midnight, offset } = TIME_PATTERNS;
  const after = type === 'DATE' ? midnight : type === TIMESTAMPTZ ? `${time}${offset}?` : time;
  const iso = isoText(text, dateFormat);
  const value = dateFormat === ISO_DATE ? `case when ${text} ilike '%m' then ${iso} else ${text} end` : iso;
  return { text, pattern: `${dateFormat.pattern}(?:${after})?`, value: `(${value})` };
}

function numberConversion(
  given: string,
  reading: Reading,
  scale: number | undefined,
  hints: ColumnHints,
): Conversion {
  const separator = reading.separator ?? hints.separator ?? '.';
  const padded = hints.declared !== undefined;
  let text = hints.currency ? replaced(given, currencyPattern(hints.currency), String.raw`\1\2\3\4`) : given;
  for (const negative of padded ? NEGATIVE_PATTERNS : []) text = replaced(text, negative, String.raw`-\1`);
  // If the first rows had no decimals to tell the separator by, a later mark must not pass for one of thousands.
  const grouped = hints.separator !== undefined || scale !== 0;
  const plain = numberPattern(separator, { scale, padded, grouped });
  // An exponent hides the scale, so it is allowed only where the type was inferred from every value.
  const hasExponents = scale === undefined || (reading.isScientific && !padded);
  return {
    text,
    pattern: hasExponents ? `${plain}|${scientificPattern(separator, padded)}` : plain,
    value: `replace(${replaced(text, groupMarks(separator), '', 'g')}, ',', '.')`,
  };
}

function conversionOf(text: string, reading: Reading, hints: ColumnHints): Conversion {
  const { type } = reading;
  if (isDateType(type))
    return dateConversion(text, reading.type, reading.dateFormat ?? hints.dateFormats[0]!);
  if (type === 'DOUBLE' || type === 'FLOAT') return numberConversion(text, reading, undefined, hints);
  const scale = isInteger(type) ? '0' : /^DECIMAL\(\d+,(\d+)\)$/.exec(type)?.[1];
  if (scale) return numberConversion(text, reading, Number(scale), hints);
  return { text, pattern: type === 'BOOLEAN' && !hints.declared ? '(?i)true|false' : '(?s).*', value: text };
}

const significantDigits = (number: string) =>
  `trim(${replaced(number, String.raw`[eE].*|\D`, '', 'g')}, '0')`;

/** SQL for the value of the column `name`. Where its text does not fit the type, it is `refusal`. */
export function checkedCast(name: string, reading: Reading, hints: ColumnHints, refusal: string): string {
  const trimmed = `trim(${name}, ${literal(' \t\u00a0')})`;
  const { text, pattern, value } = conversionOf(trimmed, reading, hints);
  const cast = `try_cast(${value} as ${reading.type})`;
  // A declared double is meant to round. An inferred one is not.
  const exact =
    reading.type === 'DOUBLE' && !hints.declared
      ? `case when ${significantDigits(`${cast}::varchar`)} = ${significantDigits(value)} then ${cast} end`
      : cast;
  return `case when ${trimmed} = '' then null when regexp_full_match(${text}, ${literal(pattern)}) then coalesce(${exact}, ${refusal}) else ${refusal} end`;
}

/** A quick test that DuckDB's own cast has read the text just as it is written. Most values pass it. */
export function isExactCast(text: string, cast: string, type: string): string {
  const hasFullYear = `${cast} >= '1000-01-01'`;
  const isSame = `${cast}::varchar is not distinct from ${text}`;
  if (type === 'DATE') return `(${hasFullYear} and strlen(${text}) = 10)`;
  return type === 'TIMESTAMP'
    ? `(${hasFullYear} and strlen(${text}) = 19 and ${text} like '%:%:%') or ${isSame}`
    : isSame;
}
