// Finds or creates the sink's table, and learns its columns and unique keys.
import { readFile } from 'node:fs/promises';
import { describeError, DiagnosticError, invalidOption } from '../../../sdk/index.ts';
import {
  engineWithoutTransactions,
  findColumn,
  findTable,
  quoteIdentifier,
  type SqlClient,
  type SqlKind,
  type Table,
  unquoted,
} from '../../../connectors/sql/index.ts';
import { textOf } from '../../../formats/text/index.ts';

/** How long the types of the columns are trusted, since the table may be altered while the stream runs. */
export const DESCRIBE_AGAIN_MS = 1000;

/** The table, with only the columns of --columns, in that order. */
export interface Target extends Table {
  /** The indexes in `columns` of --key-columns. */
  keys: number[];
  /** The index in `columns` of --version-column. */
  version?: number;
  /** Only set for MySQL. */
  hasOtherUniqueKey: boolean;
  engineWithoutTransactions: string | undefined;
}

export interface TableRequest {
  tableName: string;
  columns: string[];
  /** Indexes in `columns`. */
  keys: number[];
  version?: number;
  initialize: string;
}

/** PostgreSQL reads a name without quotes in lower case. */
const folded = (kind: SqlKind, name: string) => (kind === 'postgres' ? name.toLowerCase() : name);

/** The quoted names that `schema.table` may mean: first as SQL would read it, and then as it is spelled. */
export function spellingsOf(kind: SqlKind, tableName: string): string[] {
  const parts = tableName.match(/"[^"]*"|`[^`]*`|[^.]+/g) ?? [];
  const quoted = (names: string[]) => names.map((name) => quoteIdentifier(name, kind)).join('.');
  const asSql = parts.map((part) => (part === unquoted(part) ? folded(kind, part) : unquoted(part)));
  return [quoted(asSql), quoted(parts.map(unquoted))];
}

function creation(kind: SqlKind, name: string, { columns, keys }: TableRequest): string {
  const quoted = columns.map((column) => quoteIdentifier(folded(kind, column), kind));
  // MySQL can index 768 characters, and by default takes keys that differ in case for the same.
  const mysqlKey = `varchar(${Math.floor(768 / keys.length)}) collate utf8mb4_bin`;
  const typeOf = (at: number) => (kind !== 'mysql' ? 'text' : keys.includes(at) ? mysqlKey : 'longtext');
  const parts = quoted.map((column, at) => `${column} ${typeOf(at)}`);
  if (keys.length > 0) parts.push(`primary key (${keys.map((at) => quoted[at]).join(', ')})`);
  return `create table if not exists ${name} (${parts.join(', ')})${kind === 'mysql' ? ' character set utf8mb4' : ''}`;
}

async function readScript(location: string): Promise<string> {
  try {
    return textOf(await readFile(location.replace(/^file:(\/\/)?/, '')));
  } catch (error) {
    return invalidOption(
      `Cannot read the script of --initialize: ${describeError(error)}.`,
      'Give true, false, or the path of a SQL file.',
    );
  }
}

/**
 * Resolves to whether a MySQL table has a unique key besides this one. The other databases refuse an upsert on columns
 * that are no unique key, where MySQL would add a second row, so that is checked here.
 */
export async function checkUniqueKey(client: SqlClient, table: string, keys: string[]): Promise<boolean> {
  const { rows } = await client.query({ sql: `show index from ${table}` });
  const indexes = new Map<unknown, string[]>();
  for (const [, isRepeatable, index, , column] of rows)
    if (Number(isRepeatable) === 0) indexes.set(index, [...(indexes.get(index) ?? []), String(column)]);
  if ([...indexes.values()].some((columns) => columns.sort().join() === keys.toSorted().join()))
    return indexes.size > 1;
  return invalidOption(
    `Table ${table} has no unique key on (${keys.join(', ')}).`,
    'Add one, or change --key-columns.',
  );
}

/** The start of a quoted name that names a schema, with its dot. It may be empty. */
export const schemaOf = (name: string) => name.replace(/(?:"[^"]*")+$|(?:`[^`]*`)+$/, '');

/** Whether --initialize is true, as opposed to false or a script. */
export const createsTables = (initialize: string) => /^(true|yes|on|1)$/i.test(initialize);

export const initializes = (initialize: string) => !/^(false|no|off|0|)$/i.test(initialize);

/**
 * Resolves to whether the table had to be created. One that exists is left as it is, so a script that starts with
 * `drop table` does no harm either.
 */
export async function initializeTable(client: SqlClient, request: TableRequest): Promise<boolean> {
  const { tableName, initialize } = request;
  const spellings = spellingsOf(client.kind, tableName);
  if (!initializes(initialize) || (await findTable(client, spellings))) return false;
  const isScript = !createsTables(initialize);
  const sql = isScript ? await readScript(initialize) : creation(client.kind, spellings[0]!, request);
  await client.script(sql).catch(async (error: unknown) => {
    // Another instance may have created the table at the same moment.
    if (isScript || !(await findTable(client, spellings))) throw error;
  });
  return true;
}

export async function describeTarget(client: SqlClient, request: TableRequest): Promise<Target> {
  const { tableName, keys } = request;
  const table = await findTable(client, spellingsOf(client.kind, tableName));
  if (!table) {
    throw new DiagnosticError({
      code: 'unknown-table',
      message: `There is no table ${tableName} in ${client.name}.`,
      remedy: 'Check --table-name, create the table, or add --initialize=true.',
    });
  }
  const columns = request.columns.map((name) => findColumn(table.columns, name, `table ${tableName}`));
  const keyNames = keys.map((at) => columns[at]!.name);
  const hasOtherUniqueKey =
    keys.length > 0 && client.kind === 'mysql' && (await checkUniqueKey(client, table.name, keyNames));
  return {
    name: table.name,
    columns,
    keys,
    version: request.version,
    hasOtherUniqueKey,
    engineWithoutTransactions: await engineWithoutTransactions(client, tableName),
  };
}
