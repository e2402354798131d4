// Works out from a column's values what they are, and refuses to guess where two readings differ.
import { DigitCounter, TIMESTAMPTZ } from '../columns.ts';
import { problem } from '../problem.ts';
import {
  type DateLayout,
  groupMarks,
  ISO_LAYOUT,
  LAYOUTS,
  numberPattern,
  SCIENTIFIC,
  type Separator,
  SHORT_DATE,
  TIME,
  ZONE,
} from './formats.ts';

export interface Hints {
  separator?: Separator;
  layout?: DateLayout;
  /** As in a file separated by semicolons, which comes from where 1,5 is a number. */
  commaIsLikely: boolean;
}

export interface Reading {
  type: string;
  separator?: Separator;
  layout?: DateLayout;
}

const whole = (pattern: string) => new RegExp(`^(?:${pattern})$`);
const AS_TEXT = 'To keep it as text, declare it varchar in schema.';
const HAS_ZONE = new RegExp(`${TIME}${ZONE}$`);
const HAS_TIME = /\d:\d\d/;
/** Negative as accountants or typesetters write it, or in full-width digits. */
const ODD_NUMBER =
  /^(\([\d.,]+\)|[\d.,]+-|\u2212[\d.,]+|[-\uff0d]?[\uff10-\uff19][\uff10-\uff19.,\uff0e\uff0c]*)$/;
/** Such as n/a, Total, a unit or #DIV/0!. */
const WORD = /^(\D*|#.*)$/;
const IS_SCIENTIFIC = whole(SCIENTIFIC);

export class Survey {
  readonly #hints: Hints;
  #numbers;
  #layouts;
  #isBoolean = true;
  #isShortDate = true;
  #isScientific = false;
  #timeType = 'DATE';
  #first: string | undefined;
  /** The first number with a mark between its digits. */
  #marked: string | undefined;

  #fitting = 0;
  #words = 0;
  #stray: string | undefined;

  constructor(hints: Hints, isDeclared: boolean) {
    this.#hints = hints;
    this.#numbers = (hints.separator ? [hints.separator] : (['.', ','] as const)).map((separator) => ({
      separator,
      form: whole(numberPattern(separator, { padded: isDeclared })),
      marks: new RegExp(groupMarks(separator), 'g'),
      digits: new DigitCounter(),
    }));
    this.#layouts = (hints.layout ? [hints.layout, ISO_LAYOUT] : LAYOUTS).map((layout) => ({
      layout,
      form: whole(`${layout.pattern}(${TIME}${ZONE}?)?`),
    }));
  }

  add(text: string): void {
    this.#isBoolean &&= /^(true|false)$/i.test(text);
    const isOdd = ODD_NUMBER.test(text);
    if (isOdd || WORD.test(text)) {
      this.#stray ??= text;
      if (!isOdd) this.#words++;
      return;
    }
    this.#fitting++;
    this.#first ??= text;
    this.#isShortDate &&= SHORT_DATE.test(text);
    if (this.#numbers.length > 0) this.#addNumber(text);
    if (this.#layouts.length === 0) return;
    this.#layouts = this.#layouts.filter(({ form }) => form.test(text));
    if (this.#timeType !== TIMESTAMPTZ && HAS_TIME.test(text))
      this.#timeType = HAS_ZONE.test(text) ? TIMESTAMPTZ : 'TIMESTAMP';
  }

  #addNumber(text: string): void {
    if (IS_SCIENTIFIC.test(text)) {
      this.#isScientific = true;
      this.#numbers = this.#numbers.filter(({ separator }) => separator === '.');
      return;
    }
    const isMarked = /\d\D/.test(text);
    if (isMarked) this.#marked ??= text;
    this.#numbers = this.#numbers.filter(({ form, marks, separator, digits }) => {
      digits.add((isMarked ? text.replace(marks, '') : text).replace(separator, '.'));
      return form.test(text);
    });
  }

  #number(column: string): Reading | undefined {
    const [first, second] = this.#numbers;
    if (!first) return undefined;
    const { separator, digits } = first;
    const marked = this.#marked;
    const reading = { type: this.#isScientific ? 'DOUBLE' : digits.type, separator };
    if (marked === undefined || this.#hints.separator || this.#isScientific) return reading;
    if (digits.scale === 0 && !/[.,]/.test(marked)) return { type: 'VARCHAR', separator };
    const { commaIsLikely } = this.#hints;
    const isClear = separator === '.' ? !(second && commaIsLikely) : commaIsLikely;
    if (digits.scale > 0 && isClear) return reading;
    const remedy = `Set decimalSeparator=. or decimalSeparator=, in the source. ${AS_TEXT}`;
    throw problem(
      'ambiguous-number',
      `Column ${column} holds "${marked}", whose mark may separate decimals or thousands.`,
      remedy,
    );
  }

  #date(column: string): Reading | undefined {
    const [first, second] = this.#layouts;
    if (first && (!second || this.#hints.layout)) return { type: this.#timeType, layout: first.layout };
    if (!first && !this.#isShortDate) return undefined;
    const choices = second ? [first!.layout.name, second.layout.name] : ['dd/MM/yy', 'MM/dd/yy'];
    const remedy = `Set dateFormat in the source, such as ${choices.join(' or ')}. ${AS_TEXT}`;
    throw problem(
      'ambiguous-date',
      `Column ${column} holds "${this.#first}", which may be more than one date.`,
      remedy,
    );
  }

  /** `NULL` is the type of a column without values. */
  reading(column: string): Reading {
    if ((this.#first ?? this.#stray) === undefined) return { type: 'NULL' };
    if (this.#isBoolean) return { type: 'BOOLEAN' };
    if (this.#words > 0 && this.#words >= this.#fitting) return { type: 'VARCHAR' };
    const date = this.#hints.layout && this.#fitting > 0 ? this.#date(column) : undefined;
    const reading = date ?? this.#number(column) ?? this.#date(column) ?? { type: 'VARCHAR' };
    if (this.#stray === undefined || reading.type === 'VARCHAR') return reading;
    // Read as text, the column would sort and compare wrongly, and a row of totals would pass for data.
    const remedy = `Remove its row if it holds totals or units, or set nullValue if it means none. ${AS_TEXT}`;
    throw problem(
      'stray-value',
      `Column ${column} holds "${this.#stray}" among plain numbers or dates.`,
      remedy,
    );
  }
}
