// Gives text columns their types. Every value is checked as it is converted, so none is rounded or misread.
import { identifier, literal, nested } from '../../../../dsl/sql.ts';
import type { Endpoint } from '../../../../dsl/workflow/step.ts';
import { ISO_DATE } from '../../../../formats/locale/dates.ts';
import { type Conventions, conventionsOf, localeOptions } from '../../../../formats/locale/options.ts';
import { isTotalRow } from '../../../../formats/table/summary-rows.ts';
import { type Column, declaredTypes, findColumn, nameList, type TextRow } from '../../../columns.ts';
import type { DuckDb } from '../duckdb.ts';
import { problem } from '../../../problem.ts';
import { checkedCast, isExactCast } from './conversion.ts';
import { type ColumnHints, type Reading, TypeInference } from '../../inference.ts';
import type { ReadContext, TextTable } from './text-table.ts';

export type { ReadContext };

const SAMPLE_ROWS = 1024;
const SAMPLE_MISLED = 'unlike the first rows';

/** Whether a later value did not fit the type of the first rows, so that reading again with `thorough` will help. */
export const isMisledBySample = (error: unknown) =>
  error instanceof Error && error.message.includes(SAMPLE_MISLED);

/** The columns of a `schema` setting, with their types as DuckDB spells them. */
export async function declaredColumns(engine: DuckDb, schema = ''): Promise<Column[]> {
  const list = declaredTypes(schema).map(({ name, type }) => `null::${type} as ${identifier(name)}`);
  return list.length > 0 ? engine.columnsOf(`select ${list.join(', ')}`) : [];
}

export function conventionsIn(settings: Endpoint['settings']): Conventions {
  for (const [key, schema] of Object.entries(localeOptions)) {
    const [issue] = schema.safeParse(settings[key]).error?.issues ?? [];
    if (issue)
      throw problem('invalid-workflow', `${key} cannot be "${settings[key]}".`, `It ${issue.message}.`);
  }
  return conventionsOf(settings);
}

/** The values of these columns in the first rows. */
async function sampleOf(table: TextTable, columns: ColumnHints[], engine: DuckDb): Promise<TextRow[]> {
  const firstRows = (list: { name: string }[], query: string) =>
    engine.rows(`select ${nameList(list)} from ${nested(query)} limit ${SAMPLE_ROWS}`);
  const quick = table.sampleQuery && (await firstRows(table.columns, table.sampleQuery).catch(() => {}));
  if (!quick || quick.some(isTotalRow)) return firstRows(columns, table.query);
  const places = columns.map(({ name }) => table.columns.findIndex((column) => column.name === name));
  return quick.map((row) => places.map((at) => row[at]!));
}

/** `sawAll` says whether the readings come from every row, or from a sample. */
async function infer(table: TextTable, columns: ColumnHints[], { engine, thorough }: ReadContext) {
  if (columns.length === 0) return { readings: [], sawAll: true };
  const inferences = columns.map((hints) => new TypeInference(hints));
  const add = (rows: TextRow[]) => {
    for (const row of rows) inferences.forEach((column, at) => row[at]?.trim() && column.add(row[at].trim()));
  };
  const isSettled = () => !thorough && !inferences.some((column) => column.needsMoreValues);
  const result = (sawAll: boolean) => ({ readings: inferences.map((column) => column.reading()), sawAll });
  let sampled = 0;
  if (!thorough) {
    const sample = await sampleOf(table, columns, engine);
    add(sample);
    sampled = sample.length;
    if (sampled < SAMPLE_ROWS || isSettled()) return result(sampled < SAMPLE_ROWS);
  }
  const rest = `select ${nameList(columns)} from ${nested(table.query)} offset ${sampled}`;
  for await (const rows of engine.batches(rest)) {
    add(rows);
    if (isSettled()) return result(false);
  }
  return result(true);
}

/** The table's query, with the declared and the inferred types. */
export async function typed(table: TextTable, context: ReadContext): Promise<string> {
  const { engine, settings } = context;
  const conventions = conventionsIn(settings);
  const declared = new Map<string, string>();
  for (const { name, type } of await declaredColumns(engine, settings.schema)) {
    declared.set(findColumn(table.columns, name, 'the source').name, type);
  }
  const converted = table.columns.filter(({ name, type }) => {
    if (declared.has(name)) return type === 'VARCHAR' && declared.get(name) !== type;
    return table.untyped.includes(name) && settings.inferSchema !== 'false';
  });
  const hints = converted.map(({ name }): ColumnHints => ({
    ...conventions,
    ...(table.numeric?.includes(name) && { separator: '.' }),
    name,
    declared: declared.get(name),
    commaIsLikely: table.commaIsLikely ?? false,
  }));
  const { readings, sawAll } = await infer(table, hints, context);

  if (readings.some(({ type }, at) => type.startsWith('DECIMAL') && !hints[at]!.declared))
    engine.hasInferredDecimals = true;

  const hasComma = (reading: Reading, at: number) => (reading.separator ?? hints[at]!.separator) === ',';
  const isPlain = (reading: Reading, at: number) =>
    !hasComma(reading, at) && (reading.dateFormat ?? ISO_DATE) === ISO_DATE;
  if (!sawAll && readings.every(isPlain)) {
    const fast = await table.fastQuery?.(
      table.columns.map((column) => readings[converted.indexOf(column)]?.type ?? column.type),
    );
    if (fast) return fast;
  }

  const quickCasts: string[] = [];
  const conditions = ['true'];
  const list = table.columns.flatMap((column) => {
    const name = identifier(column.name);
    const at = converted.indexOf(column);
    const [reading, declaredType] = [readings[at], declared.get(column.name)];
    if (!reading) return declaredType ? `${name}::${declaredType} as ${name}` : name;
    const why =
      declaredType || sawAll
        ? `which is no ${reading.type}. Correct it, or set schema, dateFormat, decimalSeparator or currency.`
        : SAMPLE_MISLED;
    const refusal = `error(${literal(`Column ${column.name} holds "`)} || ${name} || ${literal(`", ${why}`)})`;
    if (reading.type === 'NULL' && !sawAll)
      conditions.push(`case when trim(${name}) <> '' then ${refusal} else true end`);
    if (reading.type === 'NULL') return table.nameless?.includes(column.name) ? [] : name;
    if (reading.type === 'VARCHAR') return name;

    const checked = `when ${name} is null then null else ${checkedCast(name, reading, hints[at]!, refusal)}`;
    // DuckDB's own cast would take 1.234 for a decimal.
    if (hasComma(reading, at) && /^(DECIMAL|DOUBLE|FLOAT)/.test(reading.type))
      return `case ${checked} end as ${name}`;
    const quick = `millrace_quick${at}`;
    quickCasts.push(`try_cast(${name} as ${reading.type}) as ${quick}`);
    return `case when ${isExactCast(name, quick, reading.type)} then ${quick} ${checked} end as ${name}`;
  });
  return `select ${list.join(', ')} from (select ${['*', ...quickCasts].join(', ')} from ${nested(table.query)}) where ${conditions.join(' and ')}`;
}
