// Dates and times in ISO 8601, to the nanosecond, for the years 1 to 9999.
import { misfit } from './misfit.ts';

const DAY_SECONDS = 86_400;
const [FIRST_DAY, LAST_DAY] = [-719_162, 2_932_896];
const DATE = /^(?!0000)\d{4}-\d\d-\d\d$/;
const CLOCK = String.raw`([01]\d|2[0-3]):([0-5]\d)(?::([0-5]\d)(?:\.(\d{1,9}))?)?`;
const TIME = new RegExp(`^${CLOCK}$`);
const TIMESTAMP = new RegExp(String.raw`^(.{10})[T ]${CLOCK}(Z|([-+])([01]\d)(?::?([0-5]\d))?)?$`);
const PAIRS = Array.from({ length: 60 }, (_, at) => String(at).padStart(2, '0'));
const MAX_CACHED_DAYS = 10_000;

/** Seconds since 1970, or since midnight, and the nanoseconds after them. */
export interface Moment {
  seconds: number;
  nanos: number;
}

// `Date` is slow to print and to parse, and data holds few different days.
const textsByDay = new Map<number, string>();
const daysByText = new Map<string, number>();

/** Undefined for a day that has no year of four digits. */
export function dateText(day: number): string | undefined {
  let text = textsByDay.get(day);
  if (text !== undefined || !(day >= FIRST_DAY && day <= LAST_DAY)) return text;
  if (textsByDay.size >= MAX_CACHED_DAYS) textsByDay.clear();
  textsByDay.set(day, (text = new Date(day * DAY_SECONDS * 1000).toISOString().slice(0, 10)));
  return text;
}

function dayIn(text: string): number | undefined {
  let day = daysByText.get(text);
  if (day !== undefined || !DATE.test(text)) return day;
  day = Date.parse(text) / 1000 / DAY_SECONDS;
  // `Date` takes 30 February for a day in March.
  if (dateText(day) !== text) return undefined;
  if (daysByText.size >= MAX_CACHED_DAYS) daysByText.clear();
  daysByText.set(text, day);
  return day;
}

/** The days since 1970. */
export const dayOf = (value: unknown) =>
  (typeof value === 'string' ? dayIn(value) : undefined) ?? misfit(value, 'a date such as 2026-03-31');

/** Empty, or a point and 3, 6 or 9 digits. */
export function fractionText(nanos: number): string {
  return nanos === 0
    ? ''
    : `.${String(1e9 + nanos).slice(1, nanos % 1e6 === 0 ? 4 : nanos % 1e3 === 0 ? 7 : 10)}`;
}

export function timeText({ seconds, nanos }: Moment): string | undefined {
  if (!(seconds >= 0 && seconds < DAY_SECONDS)) return undefined;
  const minutes = Math.floor(seconds / 60);
  return `${PAIRS[Math.floor(minutes / 60)]}:${PAIRS[minutes % 60]}:${PAIRS[seconds % 60]}${fractionText(nanos)}`;
}

/** Without a zone. */
export function timestampText({ seconds, nanos }: Moment): string | undefined {
  const day = Math.floor(seconds / DAY_SECONDS);
  const date = dateText(day);
  return date && `${date}T${timeText({ seconds: seconds - day * DAY_SECONDS, nanos })}`;
}

const secondsIn = (hours = '0', minutes = '0', seconds = '0') =>
  Number(hours) * 3600 + Number(minutes) * 60 + Number(seconds);
const nanosIn = (fraction?: string) => (fraction ? Number(fraction.padEnd(9, '0')) : 0);

export function timeOf(value: unknown): Moment {
  const parts = (typeof value === 'string' && TIME.exec(value)) || misfit(value, 'a time such as 14:30:00');
  return { seconds: secondsIn(parts[1], parts[2], parts[3]), nanos: nanosIn(parts[4]) };
}

/** With `needsZone` true or false, one of the other kind is refused, since no zone is ever assumed or dropped. */
export function timestampOf(value: unknown, needsZone?: boolean): Moment & { hasZone: boolean } {
  const parts = typeof value === 'string' ? TIMESTAMP.exec(value) : null;
  const day = parts ? dayIn(parts[1]!) : undefined;
  const hasZone = parts?.[6] !== undefined;
  if (!parts || day === undefined || hasZone !== (needsZone ?? hasZone))
    return misfit(
      value,
      needsZone === false
        ? 'a time without a zone, such as 2026-03-31T14:30:00'
        : 'a time such as 2026-03-31T14:30:00Z',
    );
  const offset = (parts[7] === '-' ? -1 : 1) * secondsIn(parts[8], parts[9]);
  const seconds = day * DAY_SECONDS + secondsIn(parts[2], parts[3], parts[4]) - offset;
  return { seconds, nanos: nanosIn(parts[5]), hasZone };
}
