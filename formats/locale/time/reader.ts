import { PermanentError } from '../../../core/errors.ts';
import { Decimal, stringifyJson } from '../../../core/json/index.ts';
import { quote } from '../../../dsl/expression/failure.ts';
import { isoReader, patternReader } from './text.ts';
import { timeZone } from './zone.ts';

/** The options of `eventTimeOptions` that say how a time is spelt. */
export interface TimeReaderOptions {
  /** `seconds`, `milliseconds`, `microseconds`, `nanoseconds`, or a Java date pattern. */
  timeFormat?: string | undefined;
  /** Applies to text without an offset. */
  zone: string;
}

/** How many of each unit make a millisecond. */
const UNITS = new Map([
  ['seconds', 0.001],
  ['milliseconds', 1],
  ['microseconds', 1000],
  ['nanoseconds', 1_000_000],
]);
const EARLIEST = Date.parse('0000-01-01T00:00:00Z');
const LATEST = Date.parse('9999-12-31T23:59:59.999Z');
/** The years 1990 to 2100 in seconds. As milliseconds these are some weeks of 1970, in which nobody's events lie. */
const LIKELY_SECONDS = { from: Date.UTC(1990, 0) / 1000, to: Date.UTC(2100, 0) / 1000 };
const SHORT_INTEGER = /^-?\d{1,15}$/;

type Numeric = number | bigint | Decimal;

const isNumeric = (value: unknown): value is Numeric =>
  Number.isFinite(value) || typeof value === 'bigint' || value instanceof Decimal;

/** Rounds down, so that a time stays in the millisecond, and so in the window, in which it lies. */
function toMilliseconds(value: Numeric, perMillisecond: number): number {
  if (typeof value === 'number' && Number.isSafeInteger(value)) {
    if (perMillisecond <= 1) return perMillisecond === 1 ? value : value * 1000;
    const rest = value % perMillisecond;
    return (value - rest) / perMillisecond - (rest < 0 ? 1 : 0);
  }
  if (typeof value === 'number' && perMillisecond < 1) {
    const nearest = Math.round(value * 1000);
    return nearest / 1000 > value ? nearest - 1 : nearest;
  }
  if (typeof value === 'bigint' && value >= 0n && perMillisecond >= 1)
    return Number(value / BigInt(perMillisecond));
  try {
    return Number(Decimal.from(value).dividedBy(perMillisecond, 0, 'FLOOR'));
  } catch {
    return Infinity; // It has more digits than a decimal may have.
  }
}

function refuse(value: unknown, problem: string, remedy: string): never {
  const text = typeof value === 'string' || typeof value === 'number' ? String(value) : stringifyJson(value);
  const shown = isNumeric(value) && text.length <= 60 ? text : quote(text);
  throw new PermanentError(`The time ${shown} ${problem}. ${remedy}`);
}

/**
 * Makes a function that reads the plain value of a `--time` expression as whole milliseconds since 1970. It reads
 * ISO 8601 and numbers, also as text, and throws a `PermanentError` for anything else. A unit in `timeFormat` applies
 * to numbers, and a pattern replaces both spellings. Without a unit, a number that looks like seconds is refused. An
 * unknown zone or format is refused as an invalid option.
 *
 * @example
 * ```ts
 * import { timeReader } from 'millrace/kit/time';
 *
 * timeReader({ zone: 'Europe/Paris' })('1970-01-01 01:00:02'); // 2000
 * timeReader({ zone: 'UTC', timeFormat: 'seconds' })(1.5); // 1500
 * ```
 */
export function timeReader({ timeFormat, zone }: TimeReaderOptions): (value: unknown) => number {
  const unit = timeFormat?.toLowerCase() ?? 'milliseconds';
  const perMillisecond = UNITS.get(unit);
  const readText = perMillisecond ? isoReader(timeZone(zone)) : patternReader(timeFormat!, timeZone(zone));

  function fromNumber(number: Numeric, value: unknown): number {
    // A pattern such as yyyyMMdd can describe a number too.
    if (!perMillisecond) return fromText(String(number));
    const time = toMilliseconds(number, perMillisecond);
    if (time < LIKELY_SECONDS.to && time >= LIKELY_SECONDS.from && timeFormat === undefined) {
      refuse(
        value,
        'looks like seconds since 1970, since as milliseconds it would be early in 1970',
        'Give --time-format=seconds, or --time-format=milliseconds if that is meant.',
      );
    }
    if (time >= EARLIEST && time <= LATEST) return time + 0; // Adding zero turns -0 into 0.
    return refuse(
      value,
      `is not between the years 0 and 9999 when read as ${unit} since 1970`,
      'Name its unit with --time-format: seconds, milliseconds, microseconds or nanoseconds.',
    );
  }

  function fromText(text: string): number {
    if (perMillisecond && SHORT_INTEGER.test(text)) return fromNumber(Number(text), text);
    const time = readText(text);
    if (time === undefined) return fromOtherText(text);
    if (!Number.isNaN(time)) return time;
    return refuse(text, 'does not exist', 'Check its day, month, time of day and zone.');
  }

  function fromOtherText(text: string): number {
    if (!perMillisecond)
      refuse(text, `does not fit the pattern ${timeFormat}`, 'Correct the time, or --time-format.');
    const trimmed = text.trim();
    const number =
      /^\d{1,30}$/.test(trimmed) && perMillisecond >= 1 ? BigInt(trimmed) : Decimal.parse(trimmed);
    if (number !== undefined) return fromNumber(number, text);
    return refuse(
      text,
      `is neither ISO 8601 nor a number of ${unit} since 1970`,
      "Name its spelling with --time-format, such as 'dd.MM.yyyy HH:mm'.",
    );
  }

  return (value) => {
    if (typeof value === 'string') return fromText(value);
    if (isNumeric(value)) return fromNumber(value, value);
    if (value instanceof Date && !Number.isNaN(value.getTime())) return value.getTime();
    if (value === null || value === undefined)
      throw new PermanentError(
        'The time is null. Check the field that --time names, or add a fallback with ?:.',
      );
    return refuse(
      value,
      'is neither text nor a finite number',
      'Make --time give the field that holds the time.',
    );
  };
}
