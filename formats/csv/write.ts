import { stringify } from 'csv-stringify/sync';

/** Text is a spreadsheet formula if it matches this pattern and not the next. DuckDB evaluates both patterns too. */
export const FORMULA_START = String.raw`^[-+=@\t\r]`;
/** A signed number, a telephone number or a span of time. */
export const HARMLESS = String.raw`^[-+][\d\s.,:()%-]*(?:[eE][-+]?\d+)?$`;

const [STARTS_FORMULA, IS_HARMLESS] = [new RegExp(FORMULA_START), new RegExp(HARMLESS)];

/**
 * Puts `'` before text that a spreadsheet would run as a formula.
 *
 * @example
 * ```ts
 * import { escapeFormula } from 'millrace/formats/csv';
 *
 * ['=1+1', '-5'].map(escapeFormula); // ["'=1+1", '-5']
 * ```
 */
export const escapeFormula = (text: string) =>
  STARTS_FORMULA.test(text) && !IS_HARMLESS.test(text) ? `'${text}` : text;

/**
 * One record of CSV, without a line end.
 *
 * @example
 * ```ts
 * import { joinRecord } from 'millrace/formats/csv';
 *
 * joinRecord(['7', 'Doe, Jane'], ','); // 7,"Doe, Jane"
 * ```
 */
export function joinRecord(fields: readonly string[], delimiter: string): string {
  // Setting up csv-stringify costs more than joining a record, so it gets only those that need quotes.
  const isPlain = fields.every((field) => !/["\r\n]/.test(field) && !field.includes(delimiter));
  if (!isPlain) return stringify([fields], { delimiter, eof: false, quoted_match: /[\r\n]/ });
  // Readers skip an empty line.
  return fields.join(delimiter) || '""';
}
