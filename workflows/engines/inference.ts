// Infers a column's type from its values, and refuses to guess where two readings differ.
import { Decimal } from '../../core/json/index.ts';
import {
  type DateFormat,
  DAY_FIRST,
  hasShortYear,
  isoDate,
  looksLikeDate,
  MONTH_FIRST,
} from '../../formats/locale/dates.ts';
import {
  currencyPattern,
  type DecimalSeparator,
  looksLikeNumber,
  numberPattern,
  numberReadings,
  scientificPattern,
} from '../../formats/locale/numbers.ts';
import type { Conventions } from '../../formats/locale/options.ts';
import { DigitCounter, TIMESTAMPTZ } from '../columns.ts';
import { problem } from '../problem.ts';

/** A column's type, and how its values are written. */
export interface Reading {
  /** `NULL` is the type of a column without values. */
  type: string;
  separator?: DecimalSeparator;
  dateFormat?: DateFormat;
  /** Some of its numbers have an exponent. */
  isScientific?: boolean;
}

export interface ColumnHints extends Conventions {
  name: string;
  /** The type that `schema` gives it. */
  declared?: string;
  /** As in a file separated by semicolons, which comes from where 1,5 is a number. */
  commaIsLikely: boolean;
}

const AS_TEXT = 'To keep it as text, declare it varchar in schema.';
/** With this many values that are no numbers or dates, and fewer that are, a column is text for good. */
const ENOUGH_TEXT = 1000;
/** Such as n/a, Total, #DIV/0!, `<5` or `12 kg`. */
const WORD = /^(?:\D*|#.*|[<>~≤≥] ?[\d.,]+|-?[\d.,]+(?: \D{1,5}|%))$/;
/** Such as 007, +4912, 12E4 or the version 1.2.3. */
const CODE = /^(?:0\d[\d.,]*|\+\d+|\d+[eE]\d+|\d+(?:\.\d+){2,})$/;
const HAS_NANOSECONDS = /:\d\d\.\d{6}0*[1-9]/;

export const isDateType = (type: string) => /^(DATE|TIMESTAMP|TIMESTAMP WITH TIME ZONE)$/.test(type);

export class TypeInference {
  readonly #hints: ColumnHints;
  readonly #currency: RegExp | undefined;
  /** The separators and the date formats that fit every number or date so far. */
  #numbers;
  #dateFormats;
  #timeType = 'DATE';
  #isBoolean = true;
  #isText = false;
  #isScientific = false;
  /** The first number with a mark between its digits. */
  #marked: string | undefined;
  #first: string | undefined;
  /** The first date that reads as one day with the day first, and as another with the month first. */
  #twoWayDate: string | undefined;
  /** The first value that does not fit. */
  #stray: string | undefined;
  /** `odd` values are numbers or dates in another spelling than those that fit. */
  readonly #counts = { fitting: 0, odd: 0, word: 0, code: 0, other: 0 };

  constructor(hints: ColumnHints) {
    this.#hints = hints;
    this.#currency = hints.currency ? new RegExp(currencyPattern(hints.currency)) : undefined;
    this.#dateFormats = hints.dateFormats;
    this.#numbers = (hints.separator ? [hints.separator] : (['.', ','] as const)).map((separator) => ({
      separator,
      form: new RegExp(`^(?:${numberPattern(separator)}|${scientificPattern(separator)})$`),
      digits: new DigitCounter(),
      fitsDouble: true,
    }));
  }

  /**
   * Whether the values so far leave open the order of day and month, the decimal mark of a declared number, or the
   * scale of exact numbers with an exponent.
   */
  get needsMoreValues(): boolean {
    const { declared = '', separator, commaIsLikely } = this.#hints;
    if (this.#first !== undefined && this.#rivalFormats()) return true;
    if (!declared && this.#isScientific && this.#numbers[0]?.fitsDouble === false) return true;
    return (
      /^(DECIMAL|DOUBLE|FLOAT)/.test(declared) && commaIsLikely && !separator && this.#marked === undefined
    );
  }

  /** Takes a value that is trimmed and not empty. */
  add(text: string): void {
    if (this.#isText) return;
    this.#isBoolean &&= /^(true|false)$/i.test(text);
    const counts = this.#counts;
    if (/\d/.test(text) && this.#narrow(text)) {
      counts.fitting++;
      this.#first ??= text;
      return;
    }
    this.#stray ??= text;
    counts[this.#kindOfStray(text)]++;
    const texts = counts.word + counts.code + counts.other;
    if (!this.#isBoolean && texts >= ENOUGH_TEXT && texts > counts.fitting) this.#isText = true;
  }

  /** Keeps only the separators and formats that fit the value. If none does, it keeps all and returns false. */
  #narrow(text: string): boolean {
    const bare = this.#currency ? text.replace(this.#currency, '$1$2$3$4') : text;
    // In a column that is declared a number, 007 and (17.80) are numbers too.
    const numbers = this.#numbers.filter(({ form, separator }) =>
      this.#hints.declared ? numberReadings(bare, separator).length > 0 : form.test(bare),
    );
    const dateFormats = this.#dateFormats.filter((format) => isoDate(text, format));
    if (numbers.length + dateFormats.length === 0) return false;
    [this.#numbers, this.#dateFormats] = [numbers, dateFormats];

    const isMarked = /\d[^\d)-]|[.,]\d/.test(bare);
    if (isMarked) this.#marked ??= text;
    for (const candidate of numbers) {
      const number = isMarked ? numberReadings(bare, candidate.separator)[0]! : bare;
      const hasExponent = /e/i.test(number);
      this.#isScientific ||= hasExponent;
      candidate.digits.add(hasExponent ? Decimal.from(number).toPlainString() : number);
      if (hasExponent || number.length > 15) candidate.fitsDouble &&= fitsDouble(number);
    }
    if (dateFormats.length > 1 && isoDate(text, dateFormats[0]!) !== isoDate(text, dateFormats[1]!))
      this.#twoWayDate ??= text;
    if (dateFormats[0] && text.includes(':')) {
      const hasOffset = /:.*[-+Z]/.test(text);
      if (this.#timeType !== TIMESTAMPTZ) this.#timeType = hasOffset ? TIMESTAMPTZ : 'TIMESTAMP';
      // A timestamp would drop the last digits.
      this.#isText ||= HAS_NANOSECONDS.test(text);
    }
    return true;
  }

  #kindOfStray(text: string): 'odd' | 'word' | 'code' | 'other' {
    if (WORD.test(text)) return 'word';
    if (looksLikeDate(text)) return 'odd';
    const isNumber = numberReadings(text).length > 0;
    if (CODE.test(text) && !(isNumber && /^[1-9].*\./.test(text))) return 'code';
    // What has only digits and punctuation, and is no number, may be a telephone number or a list.
    return isNumber || (looksLikeNumber(text) && /[^-+\d\s.,'()eE]/.test(text)) ? 'odd' : 'other';
  }

  #number(): Reading | undefined {
    const [first, second] = this.#numbers;
    if (!first) return undefined;
    const { separator, digits, fitsDouble } = first;
    const { name, declared, commaIsLikely } = this.#hints;
    const isScientific = this.#isScientific;
    const reading = { type: isScientific && fitsDouble ? 'DOUBLE' : digits.type, separator, isScientific };
    const marked = this.#marked;
    if (marked === undefined || this.#hints.separator || isScientific) return reading;
    if (digits.scale === 0 && !/[.,]/.test(marked)) return declared ? reading : { type: 'VARCHAR' };
    const isClear = separator === '.' ? !(second && commaIsLikely) : commaIsLikely;
    if (digits.scale > 0 && isClear) return reading;
    throw problem(
      'ambiguous-number',
      `Column ${name} holds "${marked}", whose mark may separate decimals or thousands.`,
      `Set decimalSeparator=. or decimalSeparator=, in the source, or its locale. ${AS_TEXT}`,
    );
  }

  /** Names the two formats, if every date so far fits both with the day first and with the month first. */
  #rivalFormats(): string | undefined {
    const [dayFirst, monthFirst] = [DAY_FIRST, MONTH_FIRST].map((formats) =>
      this.#dateFormats.find((format) => formats.includes(format)),
    );
    return dayFirst && monthFirst && `${dayFirst.name} or ${monthFirst.name}`;
  }

  #date(): Reading | undefined {
    const [dateFormat] = this.#dateFormats;
    if (!dateFormat) return undefined;
    const rivals = this.#rivalFormats();
    if (rivals && this.#twoWayDate) throw this.#ambiguousDate(this.#twoWayDate, rivals);
    return { type: this.#timeType, dateFormat };
  }

  #ambiguousDate(value: string, examples: string) {
    return problem(
      'ambiguous-date',
      `Column ${this.#hints.name} holds "${value}", which may be more than one date.`,
      `Set dateFormat in the source, such as ${examples}${hasShortYear(value) ? '' : ', or its locale'}. ${AS_TEXT}`,
    );
  }

  /** Whether the values that do not fit make this a column of text, and are no mistakes among numbers or dates. */
  #isMostlyText(): boolean {
    const { fitting, odd, word, code, other } = this.#counts;
    const hasDates = fitting > 0 && this.#numbers.length === 0;
    if (this.#isText || (code > 0 && !hasDates)) return true;
    const texts = word + code + other;
    if (texts > 0 && texts >= fitting + odd) return true;
    // Whole numbers are often names, as with the house numbers 12 and 12a.
    return !hasDates && this.#marked === undefined && other * 10 >= fitting + odd + texts;
  }

  /** Throws if the values are ambiguous, or if only a few of them keep the column from being numbers or dates. */
  reading(): Reading {
    const { name, declared } = this.#hints;
    const stray = this.#stray;
    if (declared) {
      const found = this.#first === undefined ? undefined : this.#declaredReading(declared);
      return { ...found, type: declared };
    }
    if ((this.#first ?? stray) === undefined) return { type: 'NULL' };
    if (this.#isBoolean) return { type: 'BOOLEAN' };
    if (this.#isMostlyText()) return { type: 'VARCHAR' };
    const reading = this.#first === undefined ? undefined : (this.#date() ?? this.#number());
    if (reading && (stray === undefined || reading.type === 'VARCHAR')) return reading;
    if (!reading && hasShortYear(stray!)) throw this.#ambiguousDate(stray!, 'dd/MM/yy or MM/dd/yy');
    // Read as text, the column would sort and compare wrongly.
    const company = reading ? ' among plain numbers or dates' : ', which is no plain number or date';
    throw problem(
      'stray-value',
      `Column ${name} holds "${stray}"${company}.`,
      `${remedyFor(stray!)} ${AS_TEXT}`,
    );
  }

  #declaredReading(type: string): Reading | undefined {
    if (isDateType(type)) return this.#date();
    return /INT|^(DECIMAL|DOUBLE|FLOAT)/.test(type) ? this.#number() : undefined;
  }
}

function remedyFor(stray: string): string {
  if (/\p{Sc}|\d ?[A-Z]{3}$|^[A-Z]{3} ?\d/u.test(stray))
    return 'To drop a sign or a code such as $ or EUR, name it with currency in the source.';
  if (/^[(\u2212+].*\d|\d-$/.test(stray))
    return 'To read it as a number, declare the column a decimal in schema.';
  return 'Correct it, set nullValue if it means none, or say how it is written with locale or dateFormat.';
}

function fitsDouble(number: string): boolean {
  return Number.isFinite(Number(number)) && Decimal.from(Number(number)).compare(Decimal.from(number)) === 0;
}
