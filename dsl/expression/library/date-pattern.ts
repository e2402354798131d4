import { fail, quote } from '../failure.ts';
import { Moment, offsetName, pad, printOffset, wallOf, type MomentType } from './moment.ts';

export const MONTHS =
  'January February March April May June July August September October November December'.split(' ');
export const WEEKDAYS = 'Sunday Monday Tuesday Wednesday Thursday Friday Saturday'.split(' ');

/* Beside Java's letters, a pattern here may hold {f}: a fraction of a second, if there is one. */
const PART = /'((?:[^']|'')*)'|\{f\}|([a-zA-Z])\2*|[^]/g;
const ISO =
  /^(?:(?<y>\d{4})-(?<M>\d\d)-(?<d>\d\d)(?:T(?=\d)|$))?(?:(?<H>\d\d):(?<m>\d\d)(?::(?<s>\d\d)(?:\.(?<S>\d{1,9}))?)?(?<X>Z|[+-]\d\d:\d\d)?(?:\[(?<V>[\w/+:-]+)\])?)?$/;

function unsupported(part: string): never {
  return fail(
    'value',
    `The date pattern ${quote(part)} is not supported here.`,
    "Use y M d D E H h m s S a X x Z VV, and put other letters in quotes, as in ''T''.",
  );
}

const unquote = (quoted: string) => (quoted === '' ? "'" : quoted.replaceAll("''", "'"));

function printPart(moment: Moment, letter: string, width: number): string {
  const { clock, offset, type } = moment;
  const lacking =
    type === 'LocalDate'
      ? 'HhmsSaXxZV'
      : type === 'LocalTime'
        ? 'yuMdDEXxZV'
        : type === 'LocalDateTime'
          ? 'XxZV'
          : '';
  if (lacking.includes(letter))
    fail(
      'value',
      `A ${type} has no field for the pattern letter ${letter}.`,
      'Use a ZonedDateTime, or remove the letter.',
    );
  const name = (text = '') => (width > 3 ? text : text.slice(0, 3));
  switch (letter) {
    case 'y':
    case 'u':
      return pad(width === 2 ? clock.getUTCFullYear() % 100 : clock.getUTCFullYear(), width);
    case 'M':
      return width > 2 ? name(MONTHS[clock.getUTCMonth()]) : pad(clock.getUTCMonth() + 1, width);
    case 'd':
      return pad(clock.getUTCDate(), width);
    case 'D':
      return pad(moment.dayOfYear, width);
    case 'E':
      return name(WEEKDAYS[clock.getUTCDay()]);
    case 'H':
      return pad(clock.getUTCHours(), width);
    case 'h':
      return pad(clock.getUTCHours() % 12 || 12, width);
    case 'a':
      return clock.getUTCHours() < 12 ? 'AM' : 'PM';
    case 'm':
      return pad(clock.getUTCMinutes(), width);
    case 's':
      return pad(clock.getUTCSeconds(), width);
    case 'S':
      return pad(moment.nanoOfSecond, 9).slice(0, width);
    case 'Z':
      return width === 5 ? offsetName(offset) : printOffset(offset, '');
    case 'X':
    case 'x':
      if (letter === 'X' && offset === 0) return 'Z';
      return width === 1
        ? printOffset(offset, '').replace(/00$/, '')
        : printOffset(offset, width === 2 ? '' : ':');
    case 'V':
      return moment.zone ?? offsetName(offset);
    default:
      return unsupported(letter);
  }
}

export function printMoment(moment: Moment, pattern: string): string {
  return pattern.replace(PART, (part, quoted?: string, letter?: string) => {
    if (part === '{f}') return `.${pad(moment.nanoOfSecond, 9)}`.replace(/\.?0*$/, '');
    return quoted !== undefined ? unquote(quoted) : letter ? printPart(moment, letter, part.length) : part;
  });
}

export function patternToRegex(pattern: string): RegExp {
  const seen = new Set<string>();
  const source = pattern.replace(PART, (part, quoted?: string, letter?: string) => {
    if (part === '{f}') return '(?:\\.(?<S>\\d{1,9}))?';
    if (!letter) return (quoted === undefined ? part : unquote(quoted)).replace(/\W/g, '\\$&');
    const field = letter.replace('u', 'y').replace(/[xZ]/, 'X');
    if (!'yMdEHhmsSaXV'.includes(field) || seen.has(field)) unsupported(part);
    seen.add(field);
    if (field === 'X') return '(?<X>Z|[+-]\\d\\d(?::?\\d\\d)?)';
    if ('EaV'.includes(field) || (field === 'M' && part.length > 2)) return `(?<${field}>[A-Za-z/_]{1,40})`;
    return `(?<${field}>\\d{${part.length > 1 ? part.length : field === 'y' ? '1,4' : '1,2'}})`;
  });
  return new RegExp(`^${source}$`);
}

/** Reads ISO 8601, or the pattern if there is one. `zone` applies if the text names none. */
export function parseMoment(type: MomentType, text: string, pattern?: string, zone?: string): Moment {
  const {
    y,
    M = '1',
    d,
    H,
    h,
    a,
    m,
    s,
    S = '',
    X,
    V,
  } = (pattern ? patternToRegex(pattern) : ISO).exec(text)?.groups ?? {};
  const month = /^\d/.test(M) ? M : MONTHS.findIndex((name) => name === M || name.slice(0, 3) === M) + 1;
  const hour = H ?? (h === undefined ? undefined : (Number(h) % 12) + (a === 'PM' ? 12 : 0));
  const fraction = Number(S.padEnd(9, '0').slice(0, 9));
  const fields = [y?.length === 2 ? `20${y}` : (y ?? 1970), month, d ?? 1, hour ?? 0, m ?? 0, s ?? 0];
  const wall = wallOf(fields.map(Number)) + Math.trunc(fraction / 1e6);
  const local = type.startsWith('Local');
  const hasDate = y !== undefined && d !== undefined;
  const complete =
    type === 'Date'
      ? (y ?? hour) !== undefined
      : (hasDate || type === 'LocalTime') &&
        (hour !== undefined || type === 'LocalDate') &&
        (local || (X ?? V ?? zone) !== undefined);
  const surplus =
    !pattern &&
    local &&
    (X !== undefined || (type === 'LocalDate' && hour !== undefined) || (type === 'LocalTime' && hasDate));
  if (!complete || surplus || Number.isNaN(wall)) {
    fail(
      'value',
      `${quote(text)} is not a valid ${type}.`,
      pattern
        ? `It must fit the pattern ${quote(pattern)}.`
        : 'Write it in ISO 8601, or pass a DateTimeFormatter.',
    );
  }
  if (local) return new Moment(type, wall, fraction % 1e6);
  const moment = Moment.showing(type, wall, X ?? V ?? zone, fraction % 1e6);
  return V ? Moment.at(type, moment.epoch, V, moment.nanos) : moment;
}
