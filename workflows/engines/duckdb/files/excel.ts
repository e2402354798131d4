// Reads and writes workbooks with formats/excel. Rows pass to and from DuckDB as text.
import { createWriteStream } from 'node:fs';
import { pipeline } from 'node:stream/promises';
import { nested } from '../../../../dsl/sql.ts';
import { EXCEL_DIGITS } from '../../../../formats/excel/cells.ts';
import {
  type CellValue,
  findTable,
  type SheetColumn,
  Workbook,
  workbookStream,
} from '../../../../formats/excel/index.ts';
import { type Column, isInteger } from '../../../columns.ts';
import { asText, type DuckDb } from '../duckdb.ts';
import { problem } from '../../../problem.ts';
import { readSpool, writeSpool } from '../spool.ts';
import { isDateType } from '../../inference.ts';
import { type ReadContext, readHeader, type TextTable, textTable } from './text-table.ts';
import { conventionsIn, declaredColumns } from './typing.ts';

const MAX_ROWS = 1_048_575;
const MAX_CELL_CHARACTERS = 32_767;
const CELL_FORMATS: Partial<Record<string, SheetColumn['format']>> = { DATE: 'date', TIMESTAMP: 'timestamp' };

export async function excelTable(path: string, context: ReadContext): Promise<TextTable> {
  const { engine, settings } = context;
  const { separator } = conventionsIn(settings);
  const dates = (await declaredColumns(engine, settings.schema)).filter(({ type }) => isDateType(type));
  return Workbook.read(path, async (workbook) => {
    const table = await findTable(workbook, {
      sheet: settings.sheet,
      hasHeader: settings.header !== 'false',
    });
    const named = readHeader({ ...table, path, titles: table.titles.map(({ cells }) => cells) }, context);
    const columns = named.names.map((name) => ({ name, type: 'VARCHAR' }));
    const dateColumns = new Set(
      dates.map(({ name }) => named.names.findIndex((other) => other.toLowerCase() === name.toLowerCase())),
    );
    const numeric = new Set<string>();
    async function* batches() {
      let skip = Number(named.skipsUnits);
      for await (const rows of table.rows({ dateColumns, decimalSeparator: separator })) {
        for (const { cells, numbers, error } of rows) {
          if (error) throw error;
          for (const at of separator ? [] : numbers)
            if (cells[at]?.includes('.')) numeric.add(named.names[at]!);
        }
        yield rows.slice(skip).map(({ cells }) => cells);
        if (rows.length > 0) skip = 0;
      }
    }
    const spool = engine.scratchFile();
    await writeSpool(spool, batches());
    // Text that people typed into a cell may have either decimal separator.
    return {
      ...textTable(readSpool(spool, columns), named, table, settings),
      numeric: [...numeric],
      commaIsLikely: true,
    };
  });
}

/** What Excel cannot hold exactly is written as text. */
function cellWriter({ name, type }: Column): (text: string) => CellValue {
  if (type === 'BOOLEAN') return (text) => text === 'true';
  if (isInteger(type) || /^(DOUBLE|FLOAT|DECIMAL\(\d+,\d+\))$/.test(type)) {
    const digits = (text: string) =>
      text
        .replace(/(\.\d*?)0+$/, '$1')
        .replace(/e.*|\D/g, '')
        .replace(/^0+/, '').length;
    return (text) => (Number.isFinite(Number(text)) && digits(text) <= EXCEL_DIGITS ? Number(text) : text);
  }
  if (type === 'DATE' || type === 'TIMESTAMP') {
    const fits = /^(19[1-9]|[2-9]\d\d)\d-\d\d-\d\d( [\d:]{8}(\.\d{1,3})?)?$/;
    return (text) =>
      fits.test(text) ? new Date(type === 'DATE' ? text : `${text.replace(' ', 'T')}Z`) : text;
  }
  return (text) => {
    if (text.length > MAX_CELL_CHARACTERS)
      throw problem(
        'too-large',
        `Column ${name} holds a text that is too long for Excel.`,
        `Cut it to ${MAX_CELL_CHARACTERS} characters.`,
      );
    return text;
  };
}

export async function writeExcel(
  path: string,
  query: string,
  engine: DuckDb,
  sheetName = 'Sheet1',
): Promise<number> {
  const columns = await engine.columnsOf(query);
  const texts = await engine.keep(`select ${columns.map(asText).join(', ')} from ${nested(query)}`);
  const count = await engine.count(texts);
  if (count > MAX_ROWS)
    throw problem(
      'too-large',
      `A sheet holds ${MAX_ROWS} rows, and there are ${count}.`,
      'Write CSV or Parquet.',
    );
  const writers = columns.map(cellWriter);
  async function* batches() {
    for await (const rows of engine.batches(texts))
      yield rows.map((row) => row.map((text, at) => (text === null ? null : writers[at]!(text))));
  }
  const described = columns.map(({ name, type }) => ({ header: name, format: CELL_FORMATS[type] }));
  await pipeline(
    workbookStream([{ name: sheetName, columns: described, batches: batches() }]),
    createWriteStream(path),
  );
  return count;
}
