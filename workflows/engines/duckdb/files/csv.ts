// Reads CSV with DuckDB, once formats/csv has found the delimiter and the header.
import { createReadStream } from 'node:fs';
import { getBOMEncoding } from '@exodus/bytes/encoding-lite.js';
import { parse } from 'csv-parse';
import { strictDecoder } from '../../../../core/text.ts';
import { literal } from '../../../../dsl/sql.ts';
import { firstRecords, LENIENT } from '../../../../formats/csv/records.ts';
import { type CsvShape, declaredDelimiter, detectShape } from '../../../../formats/csv/shape.ts';
import { isFilled } from '../../../../formats/table/cells.ts';
import { TOTAL_LABEL } from '../../../../formats/table/summary-rows.ts';
import { type Column, delimiterOf, type TextRow } from '../../../columns.ts';
import type { DuckDb } from '../duckdb.ts';
import { problem } from '../../../problem.ts';
import { readCsv, readSpool, writeSpool } from '../spool.ts';
import {
  allLines,
  anyCaseBytes,
  bytesPattern,
  firstLines,
  lineTest,
  MAX_CHECKED_FIELDS,
  plainPattern,
} from './line-check.ts';
import { type ReadContext, readHeader, type TextTable, textTable } from './text-table.ts';
import { decoding, readHead, wholeLines, writeText } from '../../../text.ts';

/** The header is looked for among this many records, within this many bytes. */
const HEAD_RECORDS = 100;
const HEAD_BYTES = 256 * 1024;
/** DuckDB starts sooner with a small buffer. A file with a longer row is read as text and then converted. */
const FAST_ROW_BYTES = 4 * 1024 ** 2;

export async function shapeOf(path: string, settings: ReadContext['settings']): Promise<CsvShape> {
  const head = await readHead(path, HEAD_BYTES);
  const text = decoding(path, () => strictDecoder('utf-8', '')(head, false));
  const delimiter = delimiterOf(settings.sep) ?? declaredDelimiter(/^.*/.exec(text)![0]);
  const records = firstRecords(text, HEAD_RECORDS, delimiter);
  const shape = detectShape(records, { delimiter, hasHeader: settings.header !== 'false' });
  if (shape.start < 0)
    throw problem(
      'empty-file',
      'It has no rows, and no header.',
      'Check that it is the right file, and whole.',
      path,
    );
  if (!shape.alternative) return shape;
  const message = `Both "${shape.delimiter}" and "${shape.alternative}" may separate its fields.`;
  throw problem('ambiguous-delimiter', message, 'Set sep in the source.', path);
}

/** Whether DuckDB stopped at mixed line ends, or at a line of spaces. */
export const isUntidyCsv = (error: unknown) =>
  error instanceof Error &&
  /state machine reached an invalid state|CSV Error.*(Original Line: [ \t]*\r?\n+Expected|unterminated quote)/s.test(
    error.message,
  );

/** Copies the rows to a file that DuckDB can read. This is many times slower than DuckDB's own reader. */
async function readUntidy(path: string, delimiter: string, skip: number, columns: Column[], engine: DuckDb) {
  const parser = parse({
    ...LENIENT,
    delimiter,
    bom: true,
    cast: (text, { quoting }) => (text || quoting ? text : null),
  });
  async function* rows() {
    let number = 0;
    for await (const row of createReadStream(path).compose(parser) as AsyncIterable<TextRow>) {
      if (++number <= skip || !row.some(isFilled)) continue;
      if (row.length !== columns.length) {
        throw problem(
          'uneven-row',
          `Row ${number} has ${row.length} fields, and the header has ${columns.length}.`,
          'Quote a value that holds the separator.',
        );
      }
      yield [row];
    }
  }
  const spool = engine.scratchFile();
  await writeSpool(spool, rows());
  return readSpool(spool, columns);
}

/**
 * Whether the first rows hold only plainly written values of these types, which DuckDB reads exactly. If so, the
 * rest of the file is checked beside the query.
 */
async function startsPlainly(path: string, shape: CsvShape, types: string[], context: ReadContext) {
  const { engine, settings, assume } = context;
  const mark = bytesPattern(shape.delimiter);
  const text = String.raw`[^${mark}"\r\n]+|"[^"\r\n]*(?:""[^"\r\n]*)*"`;
  const patterns = types.map((type) =>
    type === 'VARCHAR' ? text : type === 'NULL' ? '' : plainPattern(type),
  );
  if (types.length < 2 || types.length > MAX_CHECKED_FIELDS) return false;
  if (!assume || !/^[,;|\t]$/.test(shape.delimiter) || patterns.includes(undefined)) return false;
  // Empty rows, totals and a repeated header need the filters of `textTable`, so they must not match.
  const label = anyCaseBytes(TOTAL_LABEL);
  const header = shape.rows[0]!.slice(0, 2).map((name) => `"?${bytesPattern(name)}"?`);
  const excluded = [
    String.raw`${mark}+(?:[\r\n]|$)`,
    ...(settings.header === 'false' ? [] : [header.join(mark)]),
    ...(settings.summaryRows === 'keep' ? [] : [`[${mark}"]*${label}[${mark}"]`]),
  ];
  const fields = patterns.map((pattern) => (pattern ? `(?:${pattern}|)` : ''));
  // No field matches in two ways, which would take exponential time.
  const test = lineTest(`(?!${excluded.join('|')})${fields.join(mark)}`);
  const head = await firstLines(path);
  if (!head || !test(settings.header === 'false' ? head : head.replace(/^[^\r\n]*/, ''))) return false;
  assume(allLines(path, (lines) => lines.length < FAST_ROW_BYTES && test(lines), engine.signal, head.length));
  return true;
}

export async function csvTable(file: string, context: ReadContext): Promise<TextTable> {
  const { engine, settings, untidy } = context;
  const encoding = getBOMEncoding(await readHead(file, 3)) ?? settings.encoding ?? 'utf-8';
  const path = /^utf-?8$/i.test(encoding)
    ? file
    : await writeText(engine.scratchFile(), wholeLines(file, settings.encoding));
  const shape = await shapeOf(path, settings);
  const { delimiter, rows, start, isSpaced } = shape;
  const header = settings.header === 'false' ? undefined : rows[start]!;
  const filled = (some: string[][]) => some.filter((row) => row.some(isFilled));
  const [titles, sample] = [filled(rows.slice(0, start)), filled(rows.slice(header ? start + 1 : start))];
  const named = readHeader({ path: file, width: rows[start]!.length, titles, header, sample }, context);
  const { names, nameless, skipsUnits } = named;
  const columns = names.map((name) => ({ name, type: 'VARCHAR' }));
  const tableOf = (query: string, given = settings) => ({
    ...textTable(query, named, { header, isSpaced }, given),
    commaIsLikely: delimiter !== ',',
  });
  // DuckDB is told the names, so it may as well take the row of units for the header.
  const skip = skipsUnits ? rows.indexOf(sample[0]!) : start;
  if (untidy) return tableOf(await readUntidy(path, delimiter, header ? skip + 1 : skip, columns, engine));

  const options = `delim = ${literal(delimiter)}, skip = ${skip}, header = ${header !== undefined}, allow_quoted_nulls = false`;
  // DuckDB would read megabytes on every core to give the first rows, and is slow to compile the pattern of totals.
  const firstRows = `from ${readCsv(path, columns, `${options}, parallel = false`, HEAD_BYTES)}`;
  const sampleQuery = tableOf(firstRows, { ...settings, summaryRows: 'keep' }).query;
  async function fastQuery(types: string[]) {
    if (skip > 0 || isSpaced || settings.nullValue || nameless.length > 0) return undefined;
    const typed = names.map((name, at) => ({ name, type: types[at] === 'NULL' ? 'VARCHAR' : types[at]! }));
    return (await startsPlainly(path, shape, types, context))
      ? `from ${readCsv(path, typed, options, FAST_ROW_BYTES)}`
      : undefined;
  }
  return { ...tableOf(`from ${readCsv(path, columns, options)}`), sampleQuery, fastQuery };
}
