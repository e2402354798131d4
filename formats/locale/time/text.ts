// Dates and times in text. A reader gives undefined for text of another shape, and NaN for a time that does not exist.
import { invalidOption } from '../../../core/invalid-option.ts';
import { Failure } from '../../../dsl/expression/failure.ts';
import { MONTHS, patternToRegex } from '../../../dsl/expression/library/date-pattern.ts';
import { DAY } from '../../../dsl/expression/library/moment.ts';
import { FIRST_SHORT_YEAR } from '../dates.ts';
import { findZone, type TimeZone } from './zone.ts';

export type TextReader = (text: string) => number | undefined;

/** The groups have the names of Java's pattern letters, as those of `patternToRegex` do. */
const ISO = new RegExp(
  String.raw`^(?<y>\d{4})(?<dash>-?)(?<M>\d\d)\k<dash>(?<d>\d\d)` +
    String.raw`(?:(?:T| +)(?<H>\d\d|\d(?=:))(?::?(?<m>\d\d)(?::?(?<s>\d\d)(?:[.,](?<S>\d+))?)?)?` +
    String.raw` ?(?:(?<utc>Z|UTC|GMT)|(?<X>[+-]\d\d(?::?\d\d(?::\d\d)?)?))?(?:\[(?<V>[\w/+:-]{1,40})\])?)?$`,
  'i',
);
/** What programs write. Its fields are at fixed places, so it is read without making a string for each. */
const COMMON_ISO = /^\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d(?:\.\d{3,9})?(?:Z|[+-]\d\d:\d\d)?$/;
const DAYS_IN_MONTH = [31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31];
const DAYS_BEFORE_MONTH = DAYS_IN_MONTH.map((_, month) =>
  DAYS_IN_MONTH.slice(0, month).reduce((sum, days) => sum + days, 0),
);
const DAYS_BEFORE_1970 = 719_528;
const MAX_CACHED_ZONES = 1000;

/** `Date.UTC` is several times slower, accepts 30 February, and takes a year below 100 for one of the 1900s. */
function startOfDay(year: number, month: number, day: number): number {
  const leapDay = year % 4 === 0 && (year % 100 !== 0 || year % 400 === 0) ? 1 : 0;
  if (!(day >= 1 && day <= (DAYS_IN_MONTH[month - 1] ?? 0) + (month === 2 ? leapDay : 0))) return NaN;
  const earlierLeapDays = Math.ceil(year / 4) - Math.ceil(year / 100) + Math.ceil(year / 400);
  const dayOfYear = DAYS_BEFORE_MONTH[month - 1]! + (month > 2 ? leapDay : 0) + day - 1;
  return (year * 365 + earlierLeapDays + dayOfYear - DAYS_BEFORE_1970) * DAY;
}

/** ISO 8601 allows 24:00 for the end of a day. A leap second counts as the last millisecond of its minute. */
function timeOfDay(hour: number, minute: number, second: number, millisecond: number): number {
  const time = (hour * 60 + minute) * 60_000 + (second === 60 ? 59_999 : second * 1000 + millisecond);
  return minute < 60 && second <= 60 && time <= DAY ? time : NaN;
}

function offsetOf(sign: string, hours: number, minutes: number, seconds = 0): number {
  if (hours > 18 || minutes > 59 || seconds > 59) return NaN;
  return (sign === '-' ? -1000 : 1000) * (hours * 3600 + minutes * 60 + seconds);
}

const digitAt = (text: string, at: number) => text.charCodeAt(at) - 48;
const pairAt = (text: string, at: number) => digitAt(text, at) * 10 + digitAt(text, at + 1);

function readCommonIso(text: string, zone: TimeZone): number {
  const millisecond = text[19] === '.' ? pairAt(text, 20) * 10 + digitAt(text, 22) : 0;
  const local =
    startOfDay(pairAt(text, 0) * 100 + pairAt(text, 2), pairAt(text, 5), pairAt(text, 8)) +
    timeOfDay(pairAt(text, 11), pairAt(text, 14), pairAt(text, 17), millisecond);
  const end = text.length;
  if (text[end - 1] === 'Z' || Number.isNaN(local)) return local;
  const sign = text[end - 6];
  if (sign !== '+' && sign !== '-') return zone.instant(local);
  return local - offsetOf(sign, pairAt(text, end - 5), pairAt(text, end - 2));
}

const namedZones = new Map<string, TimeZone | undefined>();

function zoneNamed(name: string): TimeZone | undefined {
  if (namedZones.size >= MAX_CACHED_ZONES) namedZones.clear();
  if (!namedZones.has(name)) namedZones.set(name, findZone(name));
  return namedZones.get(name);
}

function monthOf(text: string): number {
  const lower = text.toLowerCase();
  const isNamed = (name: string) => lower.length >= 3 && name.toLowerCase().startsWith(lower);
  return Number(text) || MONTHS.findIndex(isNamed) + 1;
}

function hourOf(hour: number, half: string): number {
  return hour <= 12 && /^[ap]m$/i.test(half) ? (hour % 12) + (/p/i.test(half) ? 12 : 0) : NaN;
}

function readFields(fields: Partial<Record<string, string>>, zone: TimeZone): number {
  const { y = '', M = '', d, H = 0, h, a = '', m = 0, s = 0, S = '', X, V, utc } = fields;
  const century = y.length !== 2 ? 0 : Number(y) < FIRST_SHORT_YEAR ? 2000 : 1900;
  const hour = h === undefined ? Number(H) : hourOf(Number(h), a);
  const local =
    startOfDay(century + Number(y), monthOf(M), Number(d)) +
    timeOfDay(hour, Number(m), Number(s), Number(S.padEnd(3, '0').slice(0, 3)));
  if (utc || X?.toUpperCase() === 'Z' || Number.isNaN(local)) return local;
  if (X === undefined) return (V === undefined ? zone : zoneNamed(V))?.instant(local) ?? NaN;
  const [hours = 0, minutes = 0, seconds = 0] = X.match(/\d\d/g)!.map(Number);
  return local - offsetOf(X[0]!, hours, minutes, seconds);
}

function readWith(regExp: RegExp, text: string, zone: TimeZone): number | undefined {
  const fields = regExp.exec(text.trim())?.groups;
  return fields && readFields(fields, zone);
}

export function isoReader(zone: TimeZone): TextReader {
  return (text) => (COMMON_ISO.test(text) ? readCommonIso(text, zone) : readWith(ISO, text, zone));
}

function refusePattern(pattern: string, problem: string): never {
  return invalidOption(
    `--time-format=${pattern} ${problem}.`,
    "Give seconds, microseconds, nanoseconds, or a pattern such as dd.MM.yyyy HH:mm:ss. Its letters are y M d E H h a m s S X Z VV, each used once, and other letters go in quotes, as in 'T'.",
  );
}

export function patternReader(pattern: string, zone: TimeZone): TextReader {
  // People leave out leading zeros, and programs the trailing zeros of a fraction.
  const lenient = pattern.replace(
    /'[^']*'|\.S+|\b(?:dd|MM|HH|hh)\b/g,
    (part) => ({ "'": part, '.': '{f}' })[part[0]!] ?? part[0]!,
  );
  let source: string;
  try {
    ({ source } = patternToRegex(lenient));
  } catch (error) {
    if (!(error instanceof Failure)) throw error;
    refusePattern(pattern, 'has a letter that is unknown or repeated');
  }
  const has = (letter: string) => source.includes(`(?<${letter}>`);
  if (!has('y') || !has('M') || !has('d')) refusePattern(pattern, 'lacks the year (y), month (M) or day (d)');
  if (has('h') !== has('a')) refusePattern(pattern, 'needs both h and a for a clock of 12 hours, or H alone');
  const regExp = new RegExp(source, 'i');
  return (text) => readWith(regExp, text, zone);
}
