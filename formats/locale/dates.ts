// How people write dates. Workflows run these patterns in DuckDB, so they use only what RE2 and JavaScript share.

const MONTHS = 'january february march april may june july august september october november december'.split(
  ' ',
);
/** As in POSIX and DuckDB, 69 to 99 are years of the last century. */
export const FIRST_SHORT_YEAR = 69;

const FIELDS: Partial<Record<string, { pattern: string; strptime: string }>> = {
  yyyy: { pattern: String.raw`\d{4}`, strptime: '%Y' },
  yy: { pattern: String.raw`\d\d`, strptime: '%y' },
  MMMM: { pattern: '[A-Za-z]{3,9}', strptime: '%B' },
  MMM: { pattern: '[A-Za-z]{3}', strptime: '%b' },
  MM: { pattern: '0?[1-9]|1[0-2]', strptime: '%m' },
  dd: { pattern: String.raw`0?[1-9]|[12]\d|3[01]`, strptime: '%d' },
};

/** One way to write a date. */
export interface DateFormat {
  /** Such as `dd/MM/yyyy`. */
  name: string;
  /** It has a capture group for each of `fields`. */
  pattern: string;
  fields: string[];
  strptime: string;
  /** Matches a whole value, and captures its time, half of the day and offset after the fields. */
  regExp: RegExp;
}

const CLOCK = String.raw`\d\d?:\d\d(?::\d\d(?:\.\d{1,6}0*)?)?`;
/** The patterns of what may follow a date. */
export const TIME_PATTERNS = {
  time: `[ T]${CLOCK}(?: ?[AaPp][Mm])?`,
  midnight: String.raw`[ T](?:0?0:00(?::00(?:\.0+)?)?|12:00(?::00)? ?[Aa][Mm])`,
  offset: String.raw`(?:Z|[-+]\d\d(?::?\d\d)?)`,
};

/** Undefined unless the name has one year, one month and one day, with nothing but punctuation between them. */
export function dateFormatOf(name: string): DateFormat | undefined {
  const parts =
    name
      .replace(/\bd\b/, 'dd')
      .replace(/\bM\b/, 'MM')
      .match(/yyyy|yy|MMMM|MMM|MM|dd|./g) ?? [];
  const fields = parts.filter((part) => FIELDS[part]);
  const isComplete = fields.length === 3 && new Set(fields.map((field) => field[0])).size === 3;
  if (!isComplete || parts.some((part) => !FIELDS[part] && !/^[-/., ]$/.test(part))) return undefined;
  const spaced = parts.map((part) => (FIELDS[part] ? `(${FIELDS[part].pattern})` : `[${part}]`)).join('');
  // Without punctuation, 2025111 could be two dates, so the zeros must be there.
  const pattern = parts.length === 3 ? spaced.replaceAll('0?', '0') : spaced;
  return {
    name,
    pattern,
    fields,
    strptime: parts.map((part) => FIELDS[part]?.strptime ?? part).join(''),
    regExp: new RegExp(
      String.raw`^${pattern}(?:[ T](\d\d?:\d\d(?::\d\d(?:\.\d+)?)?) ?([AaPp][Mm])?(${TIME_PATTERNS.offset})?)?$`,
    ),
  };
}

const formats = (...names: string[]) => names.map((name) => dateFormatOf(name)!);

export const ISO_DATE = dateFormatOf('yyyy-MM-dd')!;
export const DAY_FIRST = formats('dd.MM.yyyy', 'dd/MM/yyyy', 'dd-MM-yyyy');
export const MONTH_FIRST = formats('MM.dd.yyyy', 'MM/dd/yyyy', 'MM-dd-yyyy');
/** Formats that mean the same in every country. */
export const UNAMBIGUOUS = [
  ISO_DATE,
  ...formats('yyyy/MM/dd', 'yyyy.MM.dd', 'dd-MMM-yyyy', 'dd MMM yyyy', 'MMM dd, yyyy'),
  ...formats('dd MMMM yyyy', 'MMMM dd, yyyy'),
];

const SHORT_DATE = /^(\d\d?\/\d\d?\/|\d\d\.\d\d\.|\d\d?-[A-Za-z]{3}-)\d\d( .*)?$/;
const ALL_FORMATS = [...UNAMBIGUOUS, ...DAY_FIRST, ...MONTH_FIRST];

/** Whether the text is a date with a year of two digits, whose order and century cannot be told. */
export const hasShortYear = (text: string) => SHORT_DATE.test(text);

/** Whether a person would call the text a date, with or without a time. */
export const looksLikeDate = (text: string) =>
  hasShortYear(text) || ALL_FORMATS.some(({ regExp }) => regExp.test(text));

const twoDigits = (number: number) => String(number).padStart(2, '0');

function numberOf(field: string, text: string): number {
  const lower = text.toLowerCase();
  if (field === 'MMMM') return MONTHS.indexOf(lower) + 1;
  if (field === 'MMM') return MONTHS.findIndex((month) => month.startsWith(lower)) + 1;
  return Number(text) + (field !== 'yy' ? 0 : Number(text) < FIRST_SHORT_YEAR ? 2000 : 1900);
}

function isoTime(clock: string, half: string | undefined): string | undefined {
  const [hours = '', minutes = '', seconds = '00'] = clock.split(':');
  if (Number(hours) > (half ? 12 : 23) || Number(minutes) > 59 || Number(seconds) >= 60) return undefined;
  const hour = half ? (Number(hours) % 12) + (/p/i.test(half) ? 12 : 0) : Number(hours);
  return `${twoDigits(hour)}:${minutes}:${seconds}`;
}

/** Needs no rewriting, and no look at the calendar, since every month has 28 days. */
const PLAIN_ISO =
  /^\d{4}-(?:0[1-9]|1[0-2])-(?:0[1-9]|1\d|2[0-8])(?:[ T](?:[01]\d|2[0-3]):[0-5]\d:[0-5]\d(?:\.\d+)?)?$/;

/** The text in ISO 8601, with its time and offset if it has them. Undefined if it is no real date in this format. */
export function isoDate(text: string, { regExp, fields }: DateFormat): string | undefined {
  if (regExp === ISO_DATE.regExp && PLAIN_ISO.test(text)) return text.replace(' ', 'T');
  const match = regExp.exec(text);
  if (!match) return undefined;
  const [year, month, day] = ['y', 'M', 'd'].map((letter) => {
    const at = fields.findIndex((field) => field.startsWith(letter));
    return numberOf(fields[at]!, match[at + 1]!);
  }) as [number, number, number];
  // The calendar repeats every 400 years, and `Date.UTC` would take a year below 100 for one of the 1900s.
  if (month === 0 || new Date(Date.UTC(year + 400, month - 1, day)).getUTCDate() !== day) return undefined;
  const date = `${String(year).padStart(4, '0')}-${twoDigits(month)}-${twoDigits(day)}`;
  const [clock, half, offset = ''] = match.slice(4);
  if (!clock) return date;
  const time = isoTime(clock, half);
  return time && `${date}T${time}${offset.replace(/^(.\d\d):?(\d\d)?$/, (_, h, m = '00') => `${h}:${m}`)}`;
}
