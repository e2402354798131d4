// The write modes for tables. Each is one transaction.
import { listOf, type WriteMode } from '../../dsl/workflow/keys.ts';
import { type Dialect, identifier, literal, qualified } from '../../dsl/workflow/sql.ts';
import type { Endpoint } from '../../dsl/workflow/step.ts';
import { type Column, findColumn, nameList, TIMESTAMPTZ } from '../columns.ts';
import { type Engine, nested } from '../engine.ts';
import { problem } from '../problem.ts';
import { type Database, inTransaction } from './database.ts';

export type TableStore = Pick<Database, 'dialect' | 'execute' | 'describe' | 'typeFor' | 'load'>;

export interface TableWrite {
  mode: WriteMode;
  settings: Endpoint['settings'];
  query: string;
  /** Runs last in the transaction, with the number of rows written. */
  beforeCommit(count: number): Promise<void>;
}

const STAGE = 'millrace_stage';

async function createTable(store: TableStore, name: string, columns: Column[], keys: string[]) {
  const { dialect } = store;
  const keyColumns = keys.map((key) => findColumn(columns, key, 'the rows'));
  const lines = columns.map(
    (column) => `${identifier(column.name, dialect)} ${store.typeFor(column, keyColumns.includes(column))}`,
  );
  if (keys.length > 0 && dialect !== 'duckdb') lines.push(`primary key (${nameList(keyColumns, dialect)})`);
  await store.execute(
    `create table ${dialect === 'duckdb' ? identifier(name) : qualified(name, dialect)} (${lines.join(', ')})`,
  );
  return (await store.describe(name))!;
}

/** Keeps a database from guessing where it would do so silently. */
function fitted(from: Column, to: Column, dialect: Dialect): [expression: string, type: string] {
  const name = identifier(from.name);
  const isTime = /^(DATE|TIMESTAMP)/.test(to.type);
  if (from.type === 'VARCHAR' && isTime) {
    const message = `${literal(`Column ${from.name} holds "`)} || ${name} || '", which is not a date written year first. Convert it with strptime.'`;
    return [
      `case when ${name} is null or regexp_matches(${name}, '^(\\d{4}|-?infinity)') then ${name}::${to.type} else error(${message}) end`,
      to.type,
    ];
  }
  // MySQL's session is in UTC whatever the workflow's zone, and the others would drop the offset.
  const changesZone =
    to.type === TIMESTAMPTZ && isTime && /^(DATE|TIMESTAMP)$/.test(from.type) && dialect === 'mysql';
  return changesZone ? [`${name}::${to.type}`, to.type] : [name, from.type];
}

async function checkKeys(
  engine: Engine,
  query: string,
  keys: Column[],
  mustBeUnique: boolean,
): Promise<void> {
  const missing = keys.map(({ name }) => `${identifier(name)} is null`).join(' or ');
  const [[values, isNull] = []] = await engine.rows(
    `select concat_ws(', ', ${nameList(keys)}), ${missing} from ${nested(query)} group by ${nameList(keys)}
     having ${missing} ${mustBeUnique ? 'or count(*) > 1' : ''} limit 1`,
  );
  const key = keys.map(({ name }) => name).join(', ');
  if (isNull === 'true')
    throw problem(
      'null-key',
      `A row has NULL in its key (${key}).`,
      'Add a null check for it, or filter such rows.',
    );
  if (isNull) {
    throw problem(
      'duplicate-key',
      `Several rows have the key (${key}) = (${values}).`,
      'Set idColumn and sortColumn in the options of the source to keep the latest.',
    );
  }
}

/** Statements that apply the stage to the table. They need no unique index there. */
function merge(
  mode: WriteMode,
  table: string,
  columns: Column[],
  keys: Column[],
  version: Column | undefined,
  dialect: Dialect,
): string[] {
  const quoted = (column: Column) => identifier(column.name, dialect);
  const same = keys.map((key) => `t.${quoted(key)} = s.${quoted(key)}`).join(' and ');
  if (mode === 'delete') {
    if (dialect === 'mysql') return [`delete t from ${table} t join ${STAGE} s on ${same}`];
    return [
      `delete from ${table} where (${nameList(keys, dialect)}) in (select ${nameList(keys, dialect)} from ${STAGE})`,
    ];
  }
  const changes = columns
    .filter((column) => !keys.includes(column))
    .map((column) => `${quoted(column)} = s.${quoted(column)}`);
  const isNewer = version
    ? ` and (t.${quoted(version)} is null or s.${quoted(version)} >= t.${quoted(version)})`
    : '';
  const update =
    dialect === 'mysql'
      ? `update ${table} t join ${STAGE} s on ${same}${isNewer} set ${changes.map((change) => `t.${change}`).join(', ')}`
      : `update ${table} as t set ${changes.join(', ')} from ${STAGE} s where ${same}${isNewer}`;
  const names = nameList(columns, dialect);
  const insert = `insert into ${table} (${names}) select ${names} from ${STAGE} s where not exists (select 1 from ${table} t where ${same})`;
  return changes.length > 0 ? [update, insert] : [insert];
}

/** Creates the table if there is none. Columns are matched by name. Resolves to the number of rows changed. */
export async function writeTable(store: TableStore, engine: Engine, write: TableWrite): Promise<number> {
  const { mode, settings } = write;
  const { dialect } = store;
  const [tableName, keyNames] = [settings.tableName!, listOf(settings.primaryKeys)];
  const given = await engine.columnsOf(write.query);
  const existing = await store.describe(tableName);
  if (!existing && mode === 'delete')
    throw problem('missing-table', `There is no table ${tableName} to delete from.`, 'Check tableName.');
  const table = existing ?? (await createTable(store, tableName, given, keyNames));

  const wanted = mode === 'delete' ? keyNames.map((key) => findColumn(given, key, 'the rows')) : given;
  const pairs = wanted.map((from) => {
    const to = findColumn(table.columns, from.name, `the table ${tableName}`);
    const [expression, type] = fitted(from, to, dialect);
    return { name: to.name, type, selected: `${expression} as ${identifier(to.name)}` };
  });
  let query = `select ${pairs.map(({ selected }) => selected).join(', ')} from ${nested(write.query)}`;
  const isKeyed = mode === 'upsert' || mode === 'delete';
  const keys = isKeyed ? keyNames.map((key) => findColumn(pairs, key, 'the rows')) : [];
  const version = settings.versionColumn ? findColumn(pairs, settings.versionColumn, 'the rows') : undefined;
  // A temp table may be read by the very query that replaces its rows.
  if (isKeyed || dialect === 'duckdb') query = await engine.keep(query);
  if (isKeyed) await checkKeys(engine, query, keys, mode === 'upsert');
  const load = (into: string) =>
    store.load(into, pairs, query, engine, Number(settings.batchSize ?? Infinity));

  async function apply(): Promise<number> {
    if (mode === 'overwrite')
      await store.execute(`delete from ${table.name} where ${nested(settings.replaceWhere ?? 'true')}`);
    if (!isKeyed) return load(table.name);
    await store.execute(
      `create temporary table ${STAGE} as select ${nameList(pairs, dialect)} from ${table.name} limit 0`,
    );
    await load(STAGE);
    if (dialect === 'postgres') await store.execute(`analyze ${STAGE}`);
    let count = 0;
    for (const statement of merge(mode, table.name, pairs, keys, version, dialect))
      count += await store.execute(statement);
    return count;
  }
  try {
    return await inTransaction(store, async () => {
      const count = await apply();
      await write.beforeCommit(count);
      return count;
    });
  } finally {
    const drop = {
      mysql: `temporary table if exists `,
      postgres: 'table if exists pg_temp.',
      sqlite: 'table if exists temp.',
      duckdb: 'table if exists temp.',
    };
    if (isKeyed) await store.execute(`drop ${drop[dialect]}${STAGE}`).catch(() => {});
  }
}
