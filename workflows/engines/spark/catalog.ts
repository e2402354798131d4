// Tables of Spark's catalogs. A target's type is the format of a new table, and an existing one keeps its own.
import { randomUUID } from 'node:crypto';
import { nested, qualified } from '../../../dsl/sql.ts';
import { isKeyed } from '../../../dsl/workflow/keys.ts';
import type { Endpoint } from '../../../dsl/workflow/step.ts';
import { type Column, nameList } from '../../columns.ts';
import { nothingToDeleteFrom } from '../../keys.ts';
import { problem } from '../../problem.ts';
import type { Write } from '../engine.ts';
import { checkKeys, columnsToWrite } from './keyed.ts';
import { countRows, ICEBERG_TAG, storeReceipt } from './receipts.ts';
import { defined, type Spark, unlessMissing } from './spark.ts';
import { exactCast, filled, fitted, quoted, select } from './sql.ts';
import type { TempTables } from './temp.ts';

interface Table {
  /** Quoted. */
  name: string;
  format: string;
  isPartitioned?: boolean;
  /** Undefined for a table that does not exist yet. */
  columns?: Column[];
}

/** Hive's own writer replaces the old files once the new ones are complete. Spark's deletes them first. */
const WITH_HIVE_WRITER = { 'spark.sql.hive.convertInsertingUnpartitionedTable': 'false' };

async function currentSchema(spark: Spark): Promise<string> {
  const [names] = await spark.rows('select current_catalog(), current_schema()');
  return names!.map((name) => quoted({ name: name! })).join('.');
}

/** Makes `dbName` the database in which SQL finds its tables. */
export async function inDatabase<Result>(
  spark: Spark,
  { settings }: Endpoint,
  work: () => Promise<Result>,
): Promise<Result> {
  if (!settings.dbName) return work();
  const before = await currentSchema(spark);
  await spark.rows(`use ${qualified(settings.dbName, 'spark')}`);
  try {
    return await work();
  } finally {
    await spark.rows(`use ${before}`);
  }
}

export async function tableNameOf(spark: Spark, { settings }: Endpoint, temps: TempTables): Promise<string> {
  const { dbName, tableName = '' } = settings;
  const name = qualified(dbName ? `${dbName}.${tableName}` : tableName, 'spark');
  // A temp table would hide the catalog's table of the same name.
  return !dbName && temps.has(tableName) ? `${await currentSchema(spark)}.${name}` : name;
}

async function describe(spark: Spark, name: string, type: string): Promise<Table> {
  const found = await unlessMissing(
    Promise.all([spark.rows(`describe table extended ${name}`), spark.columnsOf(`select * from ${name}`)]),
  );
  if (!found) return { name, format: type };
  const [rows, columns] = found;
  return {
    name,
    format: rows.findLast(([key]) => key === 'Provider')?.[1]?.toLowerCase() ?? 'view',
    isPartitioned: rows.some(([key]) => key === '# Partition Information'),
    columns,
  };
}

/** Delta and Iceberg, in one commit. Resolves to the number of rows, if Spark has counted them. */
async function commit(spark: Spark, write: Write, { name, format, columns }: Table, given: Column[]) {
  const { mode, target } = write;
  const { replaceWhere, tableName } = target.settings;
  const isDelta = format === 'delta';
  const list = columns && fitted(given, columns, `the table ${tableName}`);
  // Delta fills in the missing columns itself, which it may generate.
  const rows = list
    ? select(isDelta || isKeyed(mode) ? [...list.values()] : filled(columns, list), write.query)
    : write.query;
  const written = list ? [...list.keys()] : given;
  const keyed = isKeyed(mode) ? await checkKeys(spark, write, rows, written) : undefined;
  const tag = randomUUID();
  await storeReceipt(write.beforeCommit, async () => ({
    kind: isDelta ? 'delta' : 'iceberg',
    table: name,
    tag,
  }));

  const insert = `when not matched then insert (${nameList(written, 'spark')}) values (${written.map((column) => `s.${quoted(column)}`).join(', ')})`;
  const merge = (source: string, rest: string) =>
    spark.run(`merge into ${name} t using ${nested(source)} s on ${rest}`);
  if (columns && keyed) {
    const { changed, same, replaces, countChanges } = keyed;
    // Only Delta tells how many rows a merge has changed.
    const count = isDelta ? undefined : await countChanges(name);
    const changes = changed.map((column) => `${quoted(column)} = s.${quoted(column)}`);
    const update =
      changes.length > 0 ? `when matched and ${replaces} then update set ${changes.join(', ')}` : '';
    const result = await (mode === 'delete'
      ? merge(select(['distinct *'], rows), `${same} when matched then delete`)
      : merge(rows, `${same} ${update} ${insert}`));
    return count ?? Number(result?.[0] ?? 0);
  }
  // Iceberg's own overwrite refuses a condition that splits a file.
  if (columns && replaceWhere && !isDelta) {
    const kept = await spark.keep(rows);
    await merge(kept, `false ${insert} when not matched by source and ${nested(replaceWhere)} then delete`);
    return spark.count(kept);
  }
  const options = isDelta
    ? defined({ replaceWhere: columns && replaceWhere })
    : { [`snapshot-property.${ICEBERG_TAG}`]: tag };
  const how = !columns
    ? { mode: 'MODE_CREATE', provider: format }
    : mode === 'append'
      ? { mode: 'MODE_APPEND' }
      : { mode: 'MODE_OVERWRITE', overwriteCondition: { expressionString: { expression: 'true' } } };
  const save = () => spark.write('writeOperationV2', rows, { tableName: name, options, ...how });
  // When it creates a table, Delta takes the tag only from the session.
  return isDelta && mode === 'append'
    ? spark.withOptions({ 'spark.databricks.delta.commitInfo.userMetadata': tag }, save)
    : save();
}

function refuseUnsafe({ mode, target: { settings } }: Write, { format, isPartitioned }: Table): void {
  if (
    mode === 'append' ||
    (mode === 'overwrite' && format === 'hive' && !isPartitioned && !settings.replaceWhere)
  )
    return;
  throw problem(
    'no-transactions',
    `${settings.tableName} is a ${isPartitioned ? 'partitioned ' : ''}${format} table, where Spark cannot ${settings.replaceWhere ? 'replace some rows' : mode} in one commit.`,
    'Convert it to Delta or Iceberg, or write your own statement with writeMode=execute.',
  );
}

/** Tables without transactions, whose new files become visible when all are written. */
async function insert(spark: Spark, write: Write, table: Table, given: Column[]) {
  const { name, columns } = table;
  refuseUnsafe(write, table);
  await storeReceipt(write.beforeCommit, async () => ({
    kind: 'rows',
    table: name,
    before: await countRows(spark, name),
  }));
  if (!columns) {
    // Hive has no type for a time without a zone.
    const list = given.map(
      (column) =>
        `${exactCast(column, column.type.replace(/^timestamp_ntz$/, 'timestamp'))} as ${quoted(column)}`,
    );
    return spark.write('writeOperation', select(list, write.query), {
      source: 'hive',
      options: { fileFormat: 'parquet' },
      mode: 'SAVE_MODE_ERROR_IF_EXISTS',
      table: { tableName: name, saveMethod: 'TABLE_SAVE_METHOD_SAVE_AS_TABLE' },
    });
  }
  const rows = select(
    filled(columns, fitted(given, columns, `the table ${write.target.settings.tableName}`)),
    write.query,
  );
  const into = { tableName: name, saveMethod: 'TABLE_SAVE_METHOD_INSERT_INTO' };
  const run = (mode: string) => spark.write('writeOperation', rows, { mode, table: into });
  return write.mode === 'append'
    ? run('SAVE_MODE_APPEND')
    : spark.withOptions(WITH_HIVE_WRITER, () => run('SAVE_MODE_OVERWRITE'));
}

export async function writeCatalogTable(spark: Spark, write: Write, name: string): Promise<number> {
  const { mode, target, query } = write;
  const [table, given] = await Promise.all([describe(spark, name, target.type), spark.columnsOf(query)]);
  if (!table.columns && mode === 'delete') throw nothingToDeleteFrom(target.settings.tableName!);
  const writer = table.format === 'delta' || table.format === 'iceberg' ? commit : insert;
  const count = await writer(spark, write, table, columnsToWrite(write, given));
  const isWhole = !table.columns || (mode === 'overwrite' && !target.settings.replaceWhere);
  return count ?? (isWhole ? countRows(spark, name) : spark.count(query));
}
