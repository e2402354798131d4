// Reads files on the cluster. Text is typed here, since Spark would read 007 as 7, and 19.99 as a double.
import { resolve } from 'node:path';
import type { Endpoint } from '../../../dsl/workflow/step.ts';
import { type Column, declaredTypes, DigitCounter, findColumn } from '../../columns.ts';
import { problem } from '../../problem.ts';
import { isLoopback } from './connect/url.ts';
import { readCsv } from './csv.ts';
import type { Spark } from './spark.ts';
import { DAY, exactCast, matches, OFFSET, quoted, select, TIME, withQuotedFields } from './sql.ts';

/** A column gets the first type whose pattern all its values match. JSON's strings may become only the last three. */
const PATTERNS = [
  ['number', String.raw`-?(0|[1-9]\d*)(\.\d+)?`],
  ['double', String.raw`-?(0|[1-9]\d*)(\.\d+)?([eE][+-]?\d+)?`],
  ['boolean', '(?i)true|false'],
  ['date', DAY],
  ['timestamp_ntz', `${DAY}(${TIME})?`],
  ['timestamp', `${DAY}(${TIME}${OFFSET}?)?`],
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

/** The types of text columns, from all their values. */
async function inferTypes(
  spark: Spark,
  rows: string,
  columns: Column[],
  isCsv: boolean,
  sep?: string,
): Promise<string[]> {
  if (columns.length === 0) return [];
  const patterns = PATTERNS.slice(isCsv ? 0 : -3);
  const facts = columns.map(quoted).map((name) => {
    const types = patterns.map(
      ([type, pattern]) => `when bool_and(${matches(name, `^(${pattern})\\z`)}) then '${type}'`,
    );
    return [
      `case ${types.join(' ')} else 'string' end`,
      `max(length(substring_index(trim(leading '-' from ${name}), '.', 1)))`,
      `max(if(contains(${name}, '.'), length(substring_index(${name}, '.', -1)), 0))`,
      `bool_and(${matches(name, THOUSANDS)})`,
    ];
  });
  const found = (await spark.rows(select(facts.flat(), rows)))[0]!;
  return columns.map(({ name }, at) => {
    const [type, whole, scale, mayBeGrouped] = found.slice(4 * at);
    if (type !== 'number') return type!;
    if (sep !== ',' && scale === '3' && mayBeGrouped === 'true')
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
    const list = declared.map((column) => `null::${column.type} as ${quoted(column)}`);
    return list.length > 0 ? `select ${list.join(', ')} limit 0` : undefined;
  }
  const types = new Map(
    declared.map((column) => [findColumn(columns, column.name, settings.filePath!), column.type]),
  );
  const open =
    settings.inferSchema === 'false'
      ? []
      : columns.filter((column) => column.type === 'string' && !types.has(column));
  for (const [at, found] of (await inferTypes(spark, rows, open, Boolean(csv), csv?.sep)).entries())
    types.set(open[at]!, found);
  const list = columns.map(
    (column) => `${exactCast(column, types.get(column) ?? column.type)} as ${quoted(column)}`,
  );
  return `select ${list.join(', ')} from (${rows})`;
}
