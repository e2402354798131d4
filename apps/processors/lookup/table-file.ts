// Reads the rows of a table file. CSV goes through the reader of `parse`, so both take the same files.
import type * as z from 'zod';
import { textOf } from '../../../formats/text/index.ts';
import {
  describeError,
  isJsonObject,
  type JsonObject,
  parseJson,
  PermanentError,
  stringifyJson,
  VERBATIM,
} from '../../../sdk/index.ts';
import { CsvReader } from '../parse/csv.ts';
import { parseOptions } from '../parse/options.ts';
import type { FileState, Results } from '../parse/reader.ts';
import { RowWriter } from '../parse/rows.ts';

const {
  delimiter,
  charset,
  columns,
  header,
  skipLines,
  types,
  nulls,
  summaryRows,
  locale,
  decimalSeparator,
  dateFormat,
  currency,
} = parseOptions.shape;

/** The options of `parse` that its CSV errors suggest as remedies, so `lookup` must accept them too. */
export const tableFileOptions = {
  charset,
  delimiter,
  columns: columns.describe('For CSV, names in place of a header.'),
  header,
  skipLines,
  types,
  nulls,
  summaryRows,
  locale,
  decimalSeparator,
  dateFormat,
  currency,
};

export type TableFileOptions = z.output<z.ZodObject<typeof tableFileOptions>>;

/** Takes each row, parsed and as JSON. */
type OnRow = (row: JsonObject, json: string) => void;

const LINE = /([^\r\n]*)(\r{0,2}\n|\r|$)/g;

function* linesOf(text: string) {
  let [number, lineBreak] = [0, ''];
  for (const [whole, line, end] of text.matchAll(LINE)) {
    if (whole !== '') yield { text: line!, number: ++number, lineBreak };
    lineBreak = end!;
  }
}

function readCsv(text: string, given: TableFileOptions, onRow: OnRow): void {
  const checked = parseOptions.safeParse(given);
  if (!checked.success) throw new PermanentError(`${checked.error.issues[0]!.message}.`);
  const reader = new CsvReader(checked.data, new RowWriter(checked.data));
  const state: FileState = { skip: 0 };
  let problem: string | undefined;
  const results: Results = {
    row: (json) => onRow(parseJson(json) as JsonObject, json),
    fail: ({ number }, reason) => (problem ??= `Line ${number} cannot be read. ${reason}`),
    skipTitle() {},
  };
  for (const line of linesOf(text))
    if (line.number > given.skipLines && !problem) reader.push(line, state, results);
  reader.flush(state, results);
  if (problem) throw new PermanentError(problem);
}

function readJson(text: string, onRow: OnRow): void {
  const parse = (json: string, place: string, remedy: string) => {
    try {
      return parseJson(json, VERBATIM);
    } catch (error) {
      throw new PermanentError(`${place} is not JSON: ${describeError(error).replace(/\.$/, '')}. ${remedy}`);
    }
  };
  const take = (row: unknown, place: string) => {
    if (!isJsonObject(row)) throw new PermanentError(`${place} is not an object. Make each row one.`);
    onRow(row, stringifyJson(row));
  };
  if (text.trimStart().startsWith('['))
    return (parse(text, 'It', 'Mend it.') as unknown[]).forEach((row, at) => take(row, `Item ${at + 1}`));
  for (const { text: line, number } of linesOf(text)) {
    const place = `Line ${number}`;
    if (line.trim() !== '')
      take(parse(line, place, 'Put the rows in a list, or each on a line of its own.'), place);
  }
}

/** Throws for any row that cannot be read, since its key would otherwise seem to be missing. */
export function readRows(path: string, bytes: Buffer, options: TableFileOptions, onRow: OnRow): void {
  if (/^(504b0304|d0cf11e0|1f8b)/.test(bytes.toString('hex', 0, 4)))
    throw new PermanentError('It is a workbook or a compressed file. Save it as CSV.');
  const text = textOf(bytes, options.charset);
  // A file that is being exported is empty at first.
  if (!/\S/.test(text)) throw new PermanentError('It is empty. Give it a header, or write [] for no rows.');
  const isJson = /\.(json|jsonl|ndjson)$/i.test(path) || /^\s*(\{\s*"|\[\s*[{\]])/.test(text);
  if (isJson) readJson(text, onRow);
  else readCsv(text, options, onRow);
}
