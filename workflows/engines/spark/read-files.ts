// Reads files on the cluster. Text is typed here, since Spark would read 007 as 7, and 19.99 as a double.
import { resolve } from 'node:path';
import { DiagnosticError } from '../../../core/diagnostic.ts';
import type { Endpoint } from '../../../dsl/workflow/step.ts';
import { scientificPattern } from '../../../formats/locale/numbers.ts';
import { conventionsOf } from '../../../formats/locale/options.ts';
import { type Column, declaredTypes, DigitCounter, findColumn } from '../../columns.ts';
import { problem } from '../../problem.ts';
import { TypeInference } from '../inference.ts';
import { isLoopback } from './connect/url.ts';
import { type Csv, readCsv, shortened } from './csv.ts';
import type { Spark } from './spark.ts';
import { DAY, exactCast, matches, OFFSET, quoted, select, TIME, withQuotedFields } from './sql.ts';

const NUMBER = String.raw`-?(0|[1-9]\d*)(\.\d+)?`;
/** A double would round a whole number of 16 digits, or any of 18. */
const FITS_DOUBLE = String.raw`(?!-?\d{16}|[-0.]*[1-9](\.?\d){17})`;
const INSTANT = `${DAY}(${TIME}${OFFSET}?)?`;
/** A column gets the first type whose pattern all its values match. JSON's strings may become only the last three. */
const PATTERNS = [
  ['number', NUMBER],
  ['double', `${FITS_DOUBLE}(${NUMBER}|${scientificPattern('.')})`],
  ['boolean', '(?i)true|false'],
  ['date', DAY],
  ['timestamp_ntz', `${DAY}(${TIME})?`],
  ['timestamp', INSTANT],
] as const;
/** A type that stands alone, or within a struct or an array. */
const SIMPLE_TYPE = /(?<=^|[:<])(decimal\(\d+,\d+\)|\w+)(?=$|[,>])/g;
const THOUSANDS = String.raw`^-?[1-9]\d{0,2}\.\d{3}$|^-?\d{1,3}$`;
/** The types of `schema` that Spark names otherwise. */
const ALIASES: [RegExp, string][] = [
  [/^(text|(var)?char(\(\d+\))?)$/, 'string'],
  [/^(timestamp|datetime)(\(\d\))?$/, 'timestamp_ntz'],
  [/^timestamp(tz| with time zone)$/, 'timestamp'],
  [/^double precision$/, 'double'],
  [/^(numeric|decimal)$/, 'decimal(18,3)'],
];

/** Each machine of a cluster would take a plain path for a directory of its own. */
export function urlOf({ client }: Spark, { settings }: Endpoint, directory: string): string {
  const path = settings.filePath!;
  if (/^[a-z][\w+.-]+:\//i.test(path)) return path;
  if (isLoopback(client.address.host)) return `file:${resolve(directory, path)}`;
  throw problem(
    'local-path',
    `${path} is a path of this machine, and Spark runs on others.`,
    'Write a URL such as s3a://… or hdfs://…, or file:///… for a directory that all of them share.',
  );
}

/** Whether DuckDB would take these values for text, too. */
function isText(name: string, values: string[], sep: string): boolean {
  const inference = new TypeInference({ ...conventionsOf({}), name, commaIsLikely: sep !== ',' });
  for (const value of values) inference.add(value);
  try {
    return /^(VARCHAR|NULL)$/.test(inference.reading().type);
  } catch (error) {
    if (error instanceof DiagnosticError) return false;
    throw error;
  }
}

/** As text, numbers and dates would sort and compare wrongly. `stray` is a value that is no plain one, from any row. */
function checkText(name: string, position: number, { sample, sep }: Csv, stray?: string | null): void {
  const values = sample.flatMap((row) => row[position]?.trim() || []);
  if (stray && !values.includes(stray)) values.push(stray);
  if (isText(name, values, sep)) return;
  throw problem(
    'stray-value',
    `Column ${name} looks like numbers or dates, but Spark cannot type ${stray ? `"${stray}"` : 'them all alike'}.`,
    "Correct it, set nullValue if it means none, or declare the column varchar in schema and convert it in the step's SQL.",
  );
}

/** The types of the `open` text columns, from all their values. */
async function inferTypes(
  spark: Spark,
  rows: string,
  columns: Column[],
  open: Column[],
  csv?: Csv,
): Promise<string[]> {
  if (open.length === 0) return [];
  const patterns = PATTERNS.slice(csv ? 0 : -3);
  const facts = open.map(quoted).map((name) => {
    const types = patterns.map(
      ([type, pattern]) => `when bool_and(${matches(name, `^(${pattern})\\z`)}) then '${type}'`,
    );
    return [
      `case ${types.join(' ')} else 'string' end`,
      `max(length(substring_index(trim(leading '-' from ${name}), '.', 1)))`,
      `max(if(contains(${name}, '.'), length(substring_index(${name}, '.', -1)), 0))`,
      `bool_and(${matches(name, THOUSANDS)})`,
      `min(if(${matches(name, `^(${NUMBER}|${INSTANT})\\z`)}, null, ${shortened(name)}))`,
    ];
  });
  const found = (await spark.rows(select(facts.flat(), rows)))[0]!;
  return open.map((column, at) => {
    const { name } = column;
    const [type, whole, scale, mayBeGrouped, stray] = found.slice(5 * at);
    if (csv && type === 'string') checkText(name, columns.indexOf(column), csv, stray);
    if (type !== 'number') return type!;
    if (csv?.sep !== ',' && scale === '3' && mayBeGrouped === 'true')
      throw problem(
        'ambiguous-value',
        `The points in column ${name} may mark thousands or decimals.`,
        'Declare its type with schema.',
      );
    spark.hasInferredDecimals ||= scale !== '0';
    const digits = Object.assign(new DigitCounter(), { whole: Number(whole), scale: Number(scale) });
    return digits.type.toLowerCase().replace('varchar', 'string');
  });
}

async function declaredColumns(spark: Spark, schema?: string): Promise<Column[]> {
  const list = declaredTypes(schema).map((column) => {
    const type = column.type.trim().toLowerCase();
    return `null::${ALIASES.find(([pattern]) => pattern.test(type))?.[1] ?? type} as ${quoted(column)}`;
  });
  return list.length > 0 ? spark.columnsOf(`select ${list.join(', ')}`) : [];
}

/** Spark finds exact decimals only if it may also take "007" for one. So its two guesses at the types are merged. */
async function loadJson(spark: Spark, url: string): Promise<string> {
  const options = { mode: 'FAILFAST' };
  const rows = await spark.load('json', options, url);
  const columns = await spark.columnsOf(rows);
  if (!columns.some(({ type }) => type.includes('double'))) return rows;
  spark.hasInferredDecimals = true;
  const exact = await spark.columnsOf(await spark.load('json', { ...options, prefersDecimal: 'true' }, url));
  const schema = columns.map((column, at) => {
    const others = exact[at]!.type.matchAll(SIMPLE_TYPE);
    const type = column.type.replace(SIMPLE_TYPE, (own) => {
      const other = others.next().value?.[0];
      // As in CSV, later files may have larger values.
      return own === 'double' ? (other ?? own).replace(/\((\d|1[0-7]),/, '(18,') : own;
    });
    return `${quoted(column)} ${withQuotedFields(type)}`;
  });
  return spark.load('json', options, url, schema.join(', '));
}

/** Undefined for files without a row or a column. */
export async function readFiles(
  spark: Spark,
  { type, settings }: Endpoint,
  url: string,
): Promise<string | undefined> {
  if (type === 'parquet') return spark.load(type, { mergeSchema: 'true' }, url);
  const csv = type === 'csv' ? await readCsv(spark, url, settings) : undefined;
  const rows = csv?.rows ?? (await loadJson(spark, url));
  const [columns, declared] = [await spark.columnsOf(rows), await declaredColumns(spark, settings.schema)];
  if (columns.length === 0) {
    const list = declared.map((column) => `null::${withQuotedFields(column.type)} as ${quoted(column)}`);
    return list.length > 0 ? `select ${list.join(', ')} limit 0` : undefined;
  }
  const types = new Map(
    declared.map((column) => [findColumn(columns, column.name, settings.filePath!), column.type]),
  );
  const open =
    settings.inferSchema === 'false'
      ? []
      : columns.filter((column) => column.type === 'string' && !types.has(column));
  /** In CSV, spaces around a number or a date mean nothing, and neither does "". */
  function trimmed(typed: Column[]): string {
    if (!csv || typed.length === 0) return rows;
    const values = columns.map((column) =>
      typed.includes(column) ? `nullif(trim(${quoted(column)}), '') as ${quoted(column)}` : quoted(column),
    );
    return `select ${values.join(', ')} from (${rows})`;
  }
  for (const [at, found] of (await inferTypes(spark, trimmed(open), columns, open, csv)).entries())
    types.set(open[at]!, found);
  const list = columns.map(
    (column) => `${exactCast(column, types.get(column) ?? column.type)} as ${quoted(column)}`,
  );
  const typed = columns.filter((column) => (types.get(column) ?? 'string') !== 'string');
  return `select ${list.join(', ')} from (${trimmed(typed)})`;
}
