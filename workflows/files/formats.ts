// The ways in which numbers and dates are written. Each pattern means the same to JavaScript and to DuckDB.
import { literal } from '../../dsl/workflow/sql.ts';
import { problem } from '../problem.ts';

export type Separator = '.' | ',';

const SPACES = "' \u00a0\u202f";

export const groupMarks = (separator: Separator) => `[${separator === '.' ? ',' : '.'}${SPACES}]`;

/** Without `padded`, a leading zero or a plus sign makes it a code, such as a postcode or a phone number. */
export function numberPattern(
  separator: Separator,
  { scale = 1000, padded = false, grouped = true } = {},
): string {
  const groups = grouped ? String.raw`|[1-9]\d{0,2}(${groupMarks(separator)}\d{3})+` : '';
  const fraction = `[${separator}]${scale === 0 ? '0' : String.raw`\d{1,${scale}}`}0*`;
  return `${padded ? '[-+]' : '-'}?((${padded ? String.raw`\d+` : String.raw`0|[1-9]\d*`}${groups})(${fraction})?|${fraction})`;
}

export const SCIENTIFIC = String.raw`-?\d(\.\d+[eE][-+]?|[eE][-+])\d{1,3}`;

const PARTS: Record<string, [pattern: string, strptime: string]> = {
  yyyy: [String.raw`\d{4}`, '%Y'],
  yy: [String.raw`\d\d`, '%y'],
  MMM: ['[A-Za-z]{3}', '%b'],
  MM: ['(0?[1-9]|1[0-2])', '%m'],
  dd: [String.raw`(0?[1-9]|[12]\d|3[01])`, '%d'],
};

export interface DateLayout {
  name: string;
  pattern: string;
  strptime: string;
}

export function dateLayout(name: string): DateLayout {
  const parts =
    name
      .replace(/\bd\b/, 'dd')
      .replace(/\bM\b/, 'MM')
      .match(/yyyy|yy|MMM|MM|dd|./g) ?? [];
  const letters = parts.filter((part) => PARTS[part]).map((part) => part[0]);
  if (
    letters.length !== 3 ||
    new Set(letters).size !== 3 ||
    parts.some((part) => !PARTS[part] && !/^[-/., ]$/.test(part))
  ) {
    throw problem(
      'invalid-workflow',
      `dateFormat cannot be "${name}".`,
      'Write the date alone, such as dd/MM/yyyy or MMM d, yy. A time may follow it in the data.',
    );
  }
  return {
    name,
    pattern: parts.map((part) => PARTS[part]?.[0] ?? `[${part}]`).join(''),
    strptime: parts.map((part) => PARTS[part]?.[1] ?? part).join(''),
  };
}

export const ISO_LAYOUT = dateLayout('yyyy-MM-dd');
export const LAYOUTS = [
  ISO_LAYOUT,
  ...[
    'yyyy/MM/dd',
    'dd.MM.yyyy',
    'dd/MM/yyyy',
    'MM/dd/yyyy',
    'dd-MM-yyyy',
    'MM-dd-yyyy',
    'dd-MMM-yyyy',
    'dd MMM yyyy',
    'MMM dd, yyyy',
  ].map(dateLayout),
];
/** Neither the order nor the century can be told. */
export const SHORT_DATE = /^(\d\d?\/\d\d?\/|\d\d\.\d\d\.|\d\d?-[A-Za-z]{3}-)\d\d( .*)?$/;

export const TIME = String.raw`[ T]\d\d?:\d\d(:\d\d(\.\d{1,6}0*)?)?`;
export const MIDNIGHT = String.raw`[ T]0?0:00(:00(\.0+)?)?`;
export const ZONE = String.raw`(Z|[-+]\d\d(:?\d\d)?)`;

/** SQL that rewrites the date at the start of the text as ISO 8601 does, and keeps what follows. */
export function isoText(text: string, { pattern, strptime }: DateLayout): string {
  const start = literal(`^(${pattern})([ T].*)?$`);
  const date = `regexp_extract(${text}, ${start}, 1)`;
  return `(strptime(${date}, ${literal(strptime)})::date::varchar || ${text}[length(${date}) + 1:])`;
}
