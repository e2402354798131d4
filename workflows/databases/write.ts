// The write modes for tables. Each is one transaction.
import { isKeyed, listOf, type WriteMode } from '../../dsl/workflow/keys.ts';
import { type Dialect, identifier, nested, qualified } from '../../dsl/sql.ts';
import type { Endpoint } from '../../dsl/workflow/step.ts';
import { type Column, findColumn, MAX_DECIMAL_DIGITS, nameList } from '../columns.ts';
import { isNotOlder, nothingToDeleteFrom, nullKey, repeatedKey, sameKey } from '../keys.ts';
import { inTransaction, type Pair, type Table, type TableStore } from './database.ts';
import { exactInSqlite } from './sqlite.ts';

/** An engine's rows, on their way to a table. */
export interface TableRows {
  /** Whether a source of the job inferred a decimal's scale from its values. */
  hasInferredDecimals: boolean;
  /** Whether they come through other connections, which see a new table only once it is committed. */
  isRemote?: boolean;
  columns(): Promise<Column[]>;
  /** Reads all rows now. */
  keep(): Promise<void>;
  /** Checks that the table can hold the values. */
  fit(table: Table, pairs: Pair[]): Promise<FittedRows>;
}

/** Rows under the names of the table's columns. */
export interface FittedRows {
  hasNull(keys: Column[]): Promise<boolean>;
  /** Adds them to a table in the open transaction, and resolves to their number. */
  load(into: string, batchSize: number): Promise<number>;
}

export interface TableWrite {
  mode: WriteMode;
  settings: Endpoint['settings'];
  /** Runs last in the transaction, with the number of rows written. */
  beforeCommit(count: number): Promise<void>;
}

/** The temporary table that holds the rows of an upsert or a delete. */
const STAGE = 'millrace_stage';
const DROP_STAGE: Record<TableStore['dialect'], string> = {
  mysql: `drop temporary table if exists ${STAGE}`,
  postgres: `drop table if exists pg_temp.${STAGE}`,
  sqlite: `drop table if exists temp.${STAGE}`,
  duckdb: `drop table if exists temp.${STAGE}`,
};

/** MySQL has no decimal of any scale. Later rows with more places than this are refused. */
const MYSQL_OPEN_SCALE = 10;

/**
 * A type with room for more decimal places than the first rows had. An inferred decimal has 18 digits or more, and
 * so has what is computed from one. A narrower one was declared, and stays as it is.
 */
function withOpenScale({ type }: Column, dialect: Dialect): string | undefined {
  const [, precision = 0, scale = 0] = /^DECIMAL\((\d+),(\d+)\)$/.exec(type)?.map(Number) ?? [];
  if (precision < 18 || dialect === 'duckdb') return undefined;
  if (dialect !== 'mysql') return dialect === 'sqlite' ? exactInSqlite('decimal') : 'numeric';
  const isTooLong =
    precision < MAX_DECIMAL_DIGITS && precision - scale > MAX_DECIMAL_DIGITS - MYSQL_OPEN_SCALE;
  return `decimal(${MAX_DECIMAL_DIGITS},${scale === 0 || isTooLong ? scale : Math.max(scale, MYSQL_OPEN_SCALE)})`;
}

async function createTable(store: TableStore, rows: TableRows, name: string, keys: string[]) {
  const { dialect } = store;
  const columns = await rows.columns();
  const keyColumns = keys.map((key) => findColumn(columns, key, 'the rows'));
  const typeOf = (column: Column) =>
    (rows.hasInferredDecimals && withOpenScale(column, dialect)) ||
    store.typeFor(column, keyColumns.includes(column));
  const lines = columns.map((column) => `${identifier(column.name, dialect)} ${typeOf(column)}`);
  if (keys.length > 0 && dialect !== 'duckdb') lines.push(`primary key (${nameList(keyColumns, dialect)})`);
  await store.execute(
    `create table ${dialect === 'duckdb' ? identifier(name) : qualified(name, dialect)} (${lines.join(', ')})`,
  );
  return (await store.describe(name))!;
}

/** The database is asked, since its types and collations decide which keys are the same. */
async function refuseRepeatedKeys(store: TableStore, keys: Column[]): Promise<void> {
  const list = nameList(keys, store.dialect);
  const [values] = await store.rows(
    `select ${list} from ${STAGE} group by ${list} having count(*) > 1 limit 1`,
  );
  if (values) throw repeatedKey(keys, values);
}

/** Statements that apply the staged rows to the table. They need no unique index on it. */
function merge(
  mode: WriteMode,
  table: string,
  columns: Column[],
  keys: Column[],
  version: Column | undefined,
  dialect: Dialect,
): string[] {
  const quoted = (column: Column) => identifier(column.name, dialect);
  const same = sameKey(keys, dialect);
  if (mode === 'delete') {
    if (dialect === 'mysql') return [`delete t from ${table} t join ${STAGE} s on ${same}`];
    return [
      `delete from ${table} where (${nameList(keys, dialect)}) in (select ${nameList(keys, dialect)} from ${STAGE})`,
    ];
  }
  const changes = columns
    .filter((column) => !keys.includes(column))
    .map((column) => `${quoted(column)} = s.${quoted(column)}`);
  const isNewer = version ? ` and ${isNotOlder(version, dialect)}` : '';
  const update =
    dialect === 'mysql'
      ? `update ${table} t join ${STAGE} s on ${same}${isNewer} set ${changes.map((change) => `t.${change}`).join(', ')}`
      : `update ${table} as t set ${changes.join(', ')} from ${STAGE} s where ${same}${isNewer}`;
  const names = nameList(columns, dialect);
  const insert = `insert into ${table} (${names}) select ${names} from ${STAGE} s where not exists (select 1 from ${table} t where ${same})`;
  return changes.length > 0 ? [update, insert] : [insert];
}

/** Matches the rows' columns with the table's by name, and checks that the table can hold the values. */
async function prepareRows(rows: TableRows, { mode, settings }: TableWrite, table: Table) {
  const given = await rows.columns();
  const wanted =
    mode === 'delete' ? listOf(settings.primaryKeys).map((key) => findColumn(given, key, 'the rows')) : given;
  const pairs = wanted.map((from) => ({
    from,
    to: findColumn(table.columns, from.name, `the table ${settings.tableName}`),
  }));
  return { table, columns: pairs.map(({ to }) => to), fitted: await rows.fit(table, pairs) };
}

type PreparedRows = Awaited<ReturnType<typeof prepareRows>>;

/** Resolves to the number of rows changed. */
async function apply(
  store: TableStore,
  { mode, settings }: TableWrite,
  { table, columns, fitted }: PreparedRows,
): Promise<number> {
  const { dialect } = store;
  const load = (into: string) => fitted.load(into, Number(settings.batchSize ?? Infinity));
  if (mode === 'overwrite')
    await store.execute(`delete from ${table.name} where ${nested(settings.replaceWhere ?? 'true')}`);
  if (!isKeyed(mode)) return load(table.name);

  const keys = listOf(settings.primaryKeys).map((key) => findColumn(columns, key, 'the rows'));
  const version = settings.versionColumn
    ? findColumn(columns, settings.versionColumn, 'the rows')
    : undefined;
  if (await fitted.hasNull(keys)) throw nullKey(keys);
  await store.execute(
    `create temporary table ${STAGE} as select ${nameList(columns, dialect)} from ${table.name} limit 0`,
  );
  await load(STAGE);
  if (dialect === 'postgres') await store.execute(`analyze ${STAGE}`);
  if (mode === 'upsert') await refuseRepeatedKeys(store, keys);
  let count = 0;
  for (const statement of merge(mode, table.name, columns, keys, version, dialect))
    count += await store.execute(statement);
  return count;
}

/** Creates the table if it is missing. A failed write leaves no new table behind, since its types might be wrong. */
export async function writeTable(store: TableStore, rows: TableRows, write: TableWrite): Promise<number> {
  const { mode, settings } = write;
  const { dialect } = store;
  const tableName = settings.tableName!;
  const existing = await store.describe(tableName);
  if (!existing && mode === 'delete') throw nothingToDeleteFrom(tableName);
  // Creating a table ends a transaction in MySQL. So it is created beforehand, once all rows have been read.
  const createsFirst = !existing && (dialect === 'mysql' || rows.isRemote);
  // A temp table may be read by the very query that replaces its rows.
  if (createsFirst || dialect === 'duckdb') await rows.keep();
  const create = () => createTable(store, rows, tableName, listOf(settings.primaryKeys));
  const created = createsFirst ? await create() : undefined;
  const prepare = (table: Table) => prepareRows(rows, write, table);
  try {
    // Outside the transaction where possible, since the check reads through a second connection to DuckDB.
    const table = existing ?? created;
    const prepared = table && (await prepare(table));
    return await inTransaction(store, async () => {
      const count = await apply(store, write, prepared ?? (await prepare(await create())));
      await write.beforeCommit(count);
      return count;
    });
  } catch (error) {
    if (created) await dropIfEmpty(store, created).catch(() => {});
    throw error;
  } finally {
    if (isKeyed(mode)) await store.execute(DROP_STAGE[dialect]).catch(() => {});
  }
}

/** Another writer may have added rows to the new table meanwhile. */
async function dropIfEmpty(store: TableStore, { name }: Table): Promise<void> {
  if ((await store.rows(`select 1 from ${name} limit 1`)).length === 0)
    await store.execute(`drop table ${name}`);
}
