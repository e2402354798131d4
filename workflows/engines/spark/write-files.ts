// A file target is a directory with a part for each task. Readers see no part until all are written.
import { nested } from '../../../dsl/sql.ts';
import { escapeFormula, FORMULA_START, HARMLESS } from '../../../formats/csv/write.ts';
import { type Column, delimiterOf, findColumn } from '../../columns.ts';
import { problem } from '../../problem.ts';
import type { Write } from '../engine.ts';
import { loadCsv } from './csv.ts';
import { listFiles, storeReceipt } from './receipts.ts';
import type { Drafts } from './drafts.ts';
import type { Spark } from './spark.ts';
import { asText, fitted, JSON_OPTIONS, matches, quoted, select, text, withQuotedFields } from './sql.ts';

/** Spark and Hadoop skip a directory whose name starts with an underscore. */
const DRAFTS = '_millrace_drafts';
const PART = '/part-[^/]*$';

interface Output {
  url: string;
  format: string;
  options: Record<string, string>;
  rows: string;
}

/** Refuses a directory that holds anything else, since an overwrite would delete that too. */
async function countParts(spark: Spark, url: string): Promise<number> {
  const files = await listFiles(spark, url);
  if (!files) return 0;
  const isPart = `${matches('path', PART)} and endswith(regexp_replace(path, ${text(PART)}, ''), ${text(url.slice(url.lastIndexOf('/')))})`;
  const [count, other] = (
    await spark.rows(select(['count(*)', `min(if(${isPart}, null, path))`], files))
  )[0]!;
  if (!other) return Number(count);
  throw problem(
    'not-a-dataset',
    `Spark writes a directory of parts, and ${other} is in the way.`,
    'Choose another filePath.',
  );
}

function csvValue(column: Column, escapes: boolean): string {
  const value = asText(column);
  if (!escapes) return `${value} as ${quoted(column)}`;
  const isFormula = `${matches(value, FORMULA_START)} and not ${matches(value, HARMLESS)}`;
  const escaped = column.type === 'string' ? `if(${isFormula}, ${text("'")} || ${value}, ${value})` : value;
  return `${escaped} as ${quoted({ name: escapeFormula(column.name) })}`;
}

/** Rows that are added get the columns, the types and the delimiter of the parts that exist. */
async function outputOf(spark: Spark, { target, query }: Write, url: string, adds: boolean): Promise<Output> {
  const { type: format, settings } = target;
  if (format === 'json') return { url, format, options: JSON_OPTIONS, rows: query };
  if (format === 'parquet' && !adds) return { url, format, options: {}, rows: query };
  const { header = 'true', escapeFormulas } = settings;
  const csv = adds && format === 'csv' && header === 'true' ? await loadCsv(spark, url, settings) : undefined;
  const stored =
    format === 'parquet' ? await spark.columnsOf(await spark.load(format, {}, url)) : csv?.columns;
  const given = await spark.columnsOf(query);
  for (const { name } of stored ? given : []) findColumn(stored!, name, url);
  const columns =
    stored?.map(({ name }) => findColumn(given, name, `the rows that are added to ${url}`)) ?? given;
  if (format === 'parquet')
    return { url, format, options: {}, rows: select([...fitted(columns, stored!, url).values()], query) };
  const sep = csv?.sep ?? delimiterOf(settings.sep) ?? ',';
  const options = {
    header,
    sep,
    escape: '"',
    ignoreLeadingWhiteSpace: 'false',
    ignoreTrailingWhiteSpace: 'false',
  };
  return {
    url,
    format,
    options,
    rows: select(
      columns.map((column) => csvValue(column, escapeFormulas !== 'false')),
      query,
    ),
  };
}

const save = (spark: Spark, { url, format, options, rows }: Output, mode: string) =>
  spark.write('writeOperation', rows, { source: format, path: url, options, mode });

/**
 * Spark's plain overwrite deletes the directory before it computes a row. It replaces only a table's partition at the
 * end, so for this write the directory becomes the partition of an external table.
 */
async function replace(spark: Spark, output: Output, drafts: Drafts): Promise<number> {
  const { url, format, options, rows } = output;
  const { name } = drafts;
  const columns = (await spark.columnsOf(rows)).map(
    (column) => `${quoted(column)} ${withQuotedFields(column.type).replace(/^void$/, 'string')}`,
  );
  const settings = Object.entries(options).map(([key, value]) => `${key} ${text(value)}`);
  const drop = `drop table if exists ${name}`;
  await spark.rows(drop);
  drafts.dropLater(() => spark.client.execute({ root: { sql: { query: drop } } }));
  await spark.rows(
    `create table ${name} (${columns.join(', ')}, millrace_part int) using ${format}
     ${settings.length > 0 ? `options (${settings.join(', ')})` : ''}
     partitioned by (millrace_part) location ${text(url.replace(/[^/]*$/, DRAFTS))}`,
  );
  await spark.rows(`alter table ${name} add partition (millrace_part = 0) location ${text(url)}`);
  const observed = await spark.withOptions({ 'spark.sql.sources.partitionOverwriteMode': 'dynamic' }, () =>
    spark.write('writeOperation', select(['*', '0 as millrace_part'], rows), {
      mode: 'SAVE_MODE_OVERWRITE',
      table: { tableName: name, saveMethod: 'TABLE_SAVE_METHOD_INSERT_INTO' },
    }),
  );
  const count = observed ?? (await spark.count(rows));
  // No rows replace no partition.
  if (count === 0)
    await save(spark, { ...output, rows: `select * from ${nested(rows)} limit 0` }, 'SAVE_MODE_OVERWRITE');
  return count;
}

export async function writeFiles(spark: Spark, write: Write, given: string, drafts: Drafts): Promise<number> {
  const url = given.replace(/\/+$/, '');
  if (/[*?[{\\]/.test(url) || /^[^/]*\/\/[^/]*$|\/\.{1,2}$|:$/.test(url))
    throw problem(
      'invalid-path',
      `${url} cannot be written.`,
      'Name a directory below the root, without wildcards.',
    );
  const before = await countParts(spark, url);
  const output = await outputOf(spark, write, url, before > 0 && write.mode === 'append');
  await storeReceipt(write.beforeCommit, async () => ({ kind: 'files', path: url, before }));
  if (before > 0 && write.mode === 'overwrite') return replace(spark, output, drafts);
  return (await save(spark, output, 'SAVE_MODE_APPEND')) ?? spark.count(output.rows);
}
