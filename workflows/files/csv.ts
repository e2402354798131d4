import { createReadStream } from 'node:fs';
import { getBOMEncoding } from '@exodus/bytes/encoding-lite.js';
import { parse as parseStream } from 'csv-parse';
import { parse } from 'csv-parse/sync';
import { literal } from '../../dsl/workflow/sql.ts';
import type { Column, TextRow } from '../columns.ts';
import type { Engine } from '../engine.ts';
import { problem } from '../problem.ts';
import { readCsv, readSpool, writeSpool } from '../spool.ts';
import { filledCells, HEAD_ROWS, headerIndex, namesOf, textTable } from './header.ts';
import { allLines, bytesPattern, firstLines, lineTest, plainPattern, PROVABLE_FIELDS } from './lines.ts';
import { notText, readHead, wholeLines, writeText } from './text.ts';
import type { ReadContext, TextTable } from './typing.ts';

const HEAD_BYTES = 256 * 1024;
/** DuckDB starts sooner with a small buffer. A longer row is read the careful way. */
const PLAIN_ROW_BYTES = 4 * 1024 ** 2;
const LOOSE = { record_delimiter: ['\r\n', '\n', '\r'], relax_column_count: true, relax_quotes: true };
const SEPARATORS = [',', ';', '\t', '|'];

export const separatorOf = (sep: string | undefined) => (sep === '\\t' || sep === 'tab' ? '\t' : sep);

interface Layout {
  separator: string;
  /** The rows above the first that belongs to the table. */
  skip: number;
  first: TextRow;
  /** Higher when more rows have as many fields as the first. */
  score: number;
}

function layoutWith(text: string, separator: string, hasHeader: boolean): Layout {
  const rows: TextRow[] = parse(text, {
    delimiter: separator,
    ...LOOSE,
    skip_records_with_error: true,
    to: HEAD_ROWS,
  });
  const skip = hasHeader ? headerIndex(rows) : rows.findIndex(filledCells);
  const first = rows[skip] ?? [];
  const alike = rows.slice(skip).filter((row) => row.length === first.length && filledCells(row) > 0);
  return { separator, skip, first, score: first.length > 1 ? alike.length + first.length / 1e6 : 0 };
}

export async function layoutOf(path: string, settings: ReadContext['settings']): Promise<Layout> {
  let text: string;
  try {
    text = new TextDecoder('utf-8', { fatal: true }).decode(await readHead(path, HEAD_BYTES), {
      stream: true,
    });
  } catch {
    throw notText(path, 'Save it as UTF-8, or name its encoding, such as encoding=windows-1252.');
  }
  const given = separatorOf(settings.sep) ?? /^sep=(.)\r?$/m.exec(text.slice(0, 7))?.[1];
  const layouts = (given ? [given] : SEPARATORS.filter((mark) => mark === ',' || text.includes(mark))).map(
    (separator) => layoutWith(text, separator, settings.header !== 'false'),
  );
  const best = layouts.toSorted((a, b) => b.score - a.score)[0]!;
  if (best.skip < 0)
    throw problem(
      'empty-file',
      'It has no rows, and no headings.',
      'Check that it is the right file, and whole.',
      path,
    );
  // Under a single heading, a later row with a separator in it would pass for the headings.
  const isOneColumn = !given && best.skip > 0 && best.first.every((cell) => /^\s*-?[\d.]*$/.test(cell!));
  return isOneColumn
    ? layoutWith(text, best.separator === ';' ? ',' : ';', settings.header !== 'false')
    : best;
}

/** Whether DuckDB stopped at mixed line ends, or at a line of spaces. */
export const isUntidyCsv = (error: unknown) =>
  error instanceof Error &&
  /state machine reached an invalid state|CSV Error.*(Original Line: [ \t]*\r?\n+Expected|unterminated quote)/s.test(
    error.message,
  );

/** Many times slower than DuckDB's reader, which it takes over from. */
async function tidied(
  path: string,
  { separator, skip }: Pick<Layout, 'separator' | 'skip'>,
  columns: Column[],
  engine: Engine,
): Promise<string> {
  const parser = parseStream({
    ...LOOSE,
    delimiter: separator,
    bom: true,
    cast: (text, { quoting }) => (text || quoting ? text : null),
  });
  async function* rows() {
    let number = 0;
    for await (const row of createReadStream(path).compose(parser) as AsyncIterable<TextRow>) {
      if (++number <= skip || filledCells(row) === 0) continue;
      if (row.length !== columns.length) {
        throw problem(
          'uneven-row',
          `Row ${number} has ${row.length} fields, and the headings have ${columns.length}.`,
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

/** Whether the first rows hold only plainly written values of these types. The rest is left to `assume`. */
async function looksPlain(
  path: string,
  separator: string,
  types: string[],
  { engine, settings, assume }: ReadContext,
) {
  const mark = bytesPattern(separator);
  const text = String.raw`[^${mark}"\r\n]+|"[^"\r\n]*(?:""[^"\r\n]*)*"`;
  const patterns = types.map((type) =>
    type === 'VARCHAR' ? text : type === 'NULL' ? '' : plainPattern(type),
  );
  if (types.length < 2 || types.length > PROVABLE_FIELDS) return false;
  if (!assume || !/^[,;|\t]$/.test(separator) || patterns.includes(undefined)) return false;
  // A row that holds nothing has to be left out. No field matches in two ways, which would take exponential time.
  const test = lineTest(
    String.raw`(?!${mark}+(?:[\r\n]|$))${patterns.map((pattern) => (pattern ? `(?:${pattern}|)` : '')).join(mark)}`,
  );
  const head = await firstLines(path);
  if (!head || !test(settings.header === 'false' ? head : head.replace(/^[^\r\n]*/, ''))) return false;
  assume(
    allLines(path, (lines) => lines.length < PLAIN_ROW_BYTES && test(lines), engine.signal, head.length),
  );
  return true;
}

export async function csvTable(file: string, context: ReadContext): Promise<TextTable> {
  const { engine, settings, untidy } = context;
  const needsDecoding = !/^utf-?8$/i.test(
    getBOMEncoding(await readHead(file, 3)) ?? settings.encoding ?? 'utf-8',
  );
  const path = needsDecoding
    ? await writeText(engine.scratchFile(), wholeLines(file, settings.encoding))
    : file;
  const { separator, skip, first } = await layoutOf(path, settings);
  const hasHeader = settings.header !== 'false';
  const { names, nameless } = namesOf(hasHeader ? first : undefined, first.length, file);
  const columns = names.map((name) => ({ name, type: 'VARCHAR' }));
  const options = `delim = ${literal(separator)}, skip = ${skip}, header = ${hasHeader}, allow_quoted_nulls = false`;
  const isSpaced = hasHeader && first.length > 1 && first.slice(1).every((cell) => cell?.startsWith(' '));
  const tableOf = (rows: string) => ({
    ...textTable(rows, names, nameless, { nullValue: settings.nullValue, isSpaced }),
    commaIsLikely: separator !== ',',
  });
  if (untidy)
    return tableOf(await tidied(path, { separator, skip: skip + Number(hasHeader) }, columns, engine));
  // DuckDB would read megabytes on every core to give the first rows.
  const start = tableOf(`from ${readCsv(path, columns, `${options}, parallel = false`, HEAD_BYTES)}`).query;
  async function plainly(types: string[]) {
    if (skip > 0 || isSpaced || settings.nullValue || nameless.length > 0) return undefined;
    const typed = names.map((name, at) => ({ name, type: types[at] === 'NULL' ? 'VARCHAR' : types[at]! }));
    return (await looksPlain(path, separator, types, context))
      ? `from ${readCsv(path, typed, options, PLAIN_ROW_BYTES)}`
      : undefined;
  }
  return { ...tableOf(`from ${readCsv(path, columns, options)}`), start, plainly };
}
