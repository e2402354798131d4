// Reads CSV on the cluster as text, without the rows that are no data.
import { literal } from '../../../dsl/sql.ts';
import type { Endpoint } from '../../../dsl/workflow/step.ts';
import { isValue, kindOf } from '../../../formats/table/cells.ts';
import { columnNames } from '../../../formats/table/header.ts';
import { TOTAL_AMOUNT, TOTAL_LABEL } from '../../../formats/table/summary-rows.ts';
import { delimiterOf, type TextRow } from '../../columns.ts';
import { problem } from '../../problem.ts';
import { hasUnitsToSkip } from '../summary-rows.ts';
import type { Spark } from './spark.ts';
import { matches, quoted, select, text } from './sql.ts';

/** Spark puts this in place of bytes that it cannot decode. */
const UNDECODED = '\ufffd';
const NOT_UTF8 = 'The file is not valid UTF-8. Name its character set with encoding.';
const SAMPLE_ROWS = 100;

export interface Csv {
  rows: string;
  sep: string;
  /** The first rows, with `shortened` values. */
  sample: TextRow[];
}

/** SQL for as much of a value as it takes to tell its kind. */
export const shortened = (value: string) => `left(${value}, 60)`;

/** Every column is text. Without `sep`, the first line tells the delimiter. */
export async function loadCsv(spark: Spark, url: string, settings: Endpoint['settings']) {
  const { header = 'true', encoding, nullValue = '\0' } = settings;
  // With a nullValue of its own, Spark tells an empty field from empty text in quotes.
  const options = {
    encoding,
    nullValue,
    escape: '"',
    multiLine: 'true',
    mode: 'FAILFAST',
    enforceSchema: 'false',
  };
  const load = async (sep: string, more: Record<string, string> = {}) => {
    const rows = await spark.load('csv', { ...options, header: 'true', sep, ...more }, url);
    return { rows, sep, columns: await spark.columnsOf(rows) };
  };
  // Read as a header, the first line gives its values as the names of the columns.
  let table = await load(delimiterOf(settings.sep) ?? ',');
  const other = !settings.sep && /[;\t|]/.exec(table.columns.map(({ name }) => name).join())?.[0];
  if (other && table.columns.length > 1)
    throw problem(
      'ambiguous-delimiter',
      `Both "," and "${other}" may separate its fields.`,
      'Set sep.',
      settings.filePath,
    );
  if (other) table = await load(other);
  if (header === 'false') return load(table.sep, { header });
  const isSpaced =
    table.columns.length > 1 && table.columns.slice(1).every(({ name }) => name.startsWith(' '));
  return isSpaced ? load(table.sep, { ignoreLeadingWhiteSpace: 'true' }) : table;
}

function namesOf(found: string[], { filePath, header, encoding }: Endpoint['settings']): string[] {
  const headings = found.map((name, at) => (name === `_c${at}` ? null : name));
  if (!encoding && found.join().includes(UNDECODED))
    throw problem('invalid-encoding', NOT_UTF8, '', filePath);
  const isTitle =
    headings.filter((name) => name === null).length * 2 >= headings.length && headings.at(-1) === null;
  if (!header && (isTitle || headings.some((name) => isValue(kindOf(name)))))
    throw problem(
      'missing-header',
      `Its first row does not look like a header: ${headings.join(', ').slice(0, 200)}.`,
      'Remove any title above the header, or set header=true or header=false.',
      filePath,
    );
  return columnNames(headings);
}

/** The query is on one line, so that the lines of a step's SQL around it keep their numbers. */
export async function readCsv(spark: Spark, url: string, settings: Endpoint['settings']): Promise<Csv> {
  const { rows, sep, columns } = await loadCsv(spark, url, settings);
  if (columns.length === 0) return { rows, sep, sample: [] };
  const { encoding, summaryRows = 'fail' } = settings;
  const names = namesOf(
    columns.map(({ name }) => name),
    settings,
  );
  const cells = columns.map(quoted);
  const joined = (separator: string) =>
    `concat_ws(${separator}, ${cells.map((cell) => `nullif(trim(${cell}), '')`).join(', ')})`;
  const cases = [`when ${cells.map((cell) => `${cell} is null`).join(' and ')} then false`];
  if (!encoding)
    cases.push(`when contains(${joined("''")}, '${UNDECODED}') then raise_error(${text(NOT_UTF8)})`);
  if (columns.length > 1) {
    cases.push(
      `when ${columns.map((column) => `${quoted(column)} = ${text(column.name)}`).join(' and ')} then false`,
    );
    const isTotal = matches(joined('chr(31)'), String.raw`(?iu)^${TOTAL_LABEL}(?:\x1f${TOTAL_AMOUNT})+$`);
    const refusal = `raise_error('The row "' || ${joined("', '")} || '" looks like totals. Set summaryRows=skip or keep.')`;
    if (summaryRows !== 'keep')
      cases.push(`when ${isTotal} then ${summaryRows === 'skip' ? 'false' : refusal}`);
  }
  const list = cells.map((cell, at) => `${cell} as ${quoted({ name: names[at]! })}`);
  const data = `select ${list.join(', ')} from (${rows}) where case ${cases.join(' ')} else true end`;
  const starts = names.map((name) => shortened(quoted({ name })));
  const sample = await spark.rows(`${select(starts, data)} limit ${SAMPLE_ROWS}`);
  if (settings.header === 'false' || !hasUnitsToSkip(settings.filePath!, sample, settings))
    return { rows: data, sep, sample };
  // Rows have no numbers here, and each file may have the row of units. So it is found by its values.
  const isUnits = starts.map((start, at) => `${start} <=> ${literal(sample[0]![at] ?? null, 'spark')}`);
  return {
    rows: `select * from (${data}) where not (${isUnits.join(' and ')})`,
    sep,
    sample: sample.slice(1),
  };
}
