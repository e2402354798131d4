// Reads CSV on the cluster as text, without the rows that are no data.
import type { Endpoint } from '../../../dsl/workflow/step.ts';
import { isValue, kindOf } from '../../../formats/table/cells.ts';
import { columnNames } from '../../../formats/table/header.ts';
import { TOTAL_AMOUNT, TOTAL_LABEL } from '../../../formats/table/summary-rows.ts';
import { delimiterOf } from '../../columns.ts';
import { problem } from '../../problem.ts';
import type { Spark } from './spark.ts';
import { matches, quoted, text } from './sql.ts';

/** Spark puts this in place of bytes that it cannot decode. */
const UNDECODED = '\ufffd';
const NOT_UTF8 = 'The file is not valid UTF-8. Name its character set with encoding.';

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
  const load = async (sep: string) => {
    const rows = await spark.load('csv', { ...options, header, sep }, url);
    return { rows, sep, columns: await spark.columnsOf(rows) };
  };
  const table = await load(delimiterOf(settings.sep) ?? ',');
  const other = !settings.sep && /[;\t|]/.exec(table.columns[0]?.name ?? '')?.[0];
  return other ? load(other) : table;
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
export async function readCsv(spark: Spark, url: string, settings: Endpoint['settings']) {
  const { rows, sep, columns } = await loadCsv(spark, url, settings);
  if (columns.length === 0) return { rows, sep };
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
  return {
    rows: `select ${list.join(', ')} from (${rows}) where case ${cases.join(' ')} else true end`,
    sep,
  };
}
