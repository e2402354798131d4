import { getBOMEncoding } from '@exodus/bytes/encoding-lite.js';
import { parse } from 'csv-parse/sync';
import { literal } from '../../dsl/workflow/sql.ts';
import type { TextRow } from '../columns.ts';
import { problem } from '../problem.ts';
import { readCsv } from '../spool.ts';
import { filledCells, HEAD_ROWS, headerIndex, namesOf, textTable } from './header.ts';
import { notText, readHead, wholeLines, writeText } from './text.ts';
import type { ReadContext, TextTable } from './typing.ts';

const HEAD_BYTES = 256 * 1024;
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
    record_delimiter: ['\r\n', '\n', '\r'],
    relax_column_count: true,
    relax_quotes: true,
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
  const layouts = (given ? [given] : SEPARATORS).map((separator) =>
    layoutWith(text, separator, settings.header !== 'false'),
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

export async function csvTable(file: string, { engine, settings }: ReadContext): Promise<TextTable> {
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
  const table = textTable(`from ${readCsv(path, columns, options)}`, names, nameless, settings.nullValue);
  return { ...table, commaIsLikely: separator !== ',' };
}
