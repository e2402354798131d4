// Finds the table that change events go to. With --initialize, it creates that table, and adds and widens columns.
import { DiagnosticError } from '../../../sdk/index.ts';
import type { ChangeEvent } from '../../../connectors/cdc/index.ts';
import {
  type Column,
  findTable,
  quoteIdentifier,
  type SqlClient,
  type Table,
} from '../../../connectors/sql/index.ts';
import { mysqlKeyType, typeForDeclared, typeForValue } from './column-types.ts';
import { kindOfValue } from './documents.ts';
import { checkUniqueKey, spellingsOf } from './table.ts';
import { widen } from './widen.ts';

export interface ReplicaTable extends Table {
  hasOtherUniqueKey: boolean;
  /** The columns that the database computes itself. */
  generated: string[];
  /** Whether the sink chooses the types of its columns. */
  isManaged: boolean;
}

/** The quoted names that the event's table may have here. The first is the one to create. */
export function targetNames(
  client: SqlClient,
  template: string | undefined,
  { namespace, table }: ChangeEvent,
) {
  const quoted = (name: string) => quoteIdentifier(name, client.kind);
  const names =
    template === undefined
      ? [quoted(table), quoted(table.toLowerCase())]
      : spellingsOf(client.kind, template);
  const inQuotes = (name: string) => quoted(name).slice(1, -1);
  return names.map((name) =>
    name.replace(/\{(schema|table)\}/g, (_, part) => inQuotes(part === 'table' ? table : namespace)),
  );
}

export const columnNamed = ({ columns }: Table, name: string): Column | undefined =>
  columns.find((column) => column.name === name) ??
  columns.find((column) => column.name.toLowerCase() === name.toLowerCase());

/** The columns that the events need, each with an event that has it. */
export function columnsOf(events: ChangeEvent[]): Map<string, ChangeEvent> {
  const needed = new Map<string, ChangeEvent>();
  let last: ChangeEvent['columns'];
  for (const event of events) {
    if (event.op === 'truncate' || (event.columns && event.columns === last)) continue;
    last = event.columns;
    // Without declared types, the type of a column that has only held null is not known yet.
    const names =
      last?.map(([name]) => name) ?? Object.keys(event.row).filter((name) => event.row[name] !== null);
    for (const name of names) if (!needed.has(name)) needed.set(name, event);
  }
  return needed;
}

function typeOf(name: string, event: ChangeEvent, { kind }: SqlClient): string {
  const declared = event.columns?.find(([each]) => each === name)?.[1];
  if (declared !== undefined) return typeForDeclared(declared, event.connector, kind);
  return typeForValue(kindOfValue(event.row[name], event), kind);
}

/** Keys that differ only in letter case or in spaces at the end must stay apart. */
async function exactCollation(client: SqlClient): Promise<string> {
  const sql = `select collation_name from information_schema.collations
    where collation_name in ('utf8mb4_0900_bin', 'utf8mb4_nopad_bin', 'utf8mb4_bin') order by collation_name = 'utf8mb4_bin'`;
  return String((await client.query({ sql })).rows[0]![0]);
}

async function create(client: SqlClient, name: string, needed: Map<string, ChangeEvent>, key: string[]) {
  const quoted = (column: string) => quoteIdentifier(column, client.kind);
  const collation = client.kind === 'mysql' ? ` collate ${await exactCollation(client)}` : '';
  const parts = [...needed].map(([column, event]) => {
    const type = typeOf(column, event, client);
    if (client.kind !== 'mysql') return `${quoted(column)} ${type}`;
    if (!key.includes(column)) return `${quoted(column)} ${type} null`;
    const keyType = mysqlKeyType(type, key.length);
    // An old server would otherwise set a timestamp anew at each update.
    const pinned = keyType.startsWith('timestamp') ? " default '2000-01-01'" : '';
    return `${quoted(column)} ${keyType}${/char/.test(keyType) ? collation : pinned}`;
  });
  if (key.length > 0) parts.push(`primary key (${key.map(quoted).join(', ')})`);
  const settings = client.kind === 'mysql' ? ' character set utf8mb4' : '';
  await client.run({ sql: `create table if not exists ${name} (${parts.join(', ')})${settings}` });
}

async function generatedColumns(client: SqlClient, table: string): Promise<string[]> {
  if (client.kind !== 'mysql') return [];
  const { rows } = await client.query({ sql: `show columns from ${table}` });
  return rows
    .filter((row) => /(VIRTUAL|STORED) GENERATED/.test(String(row[5])))
    .map(([name]) => String(name));
}

export interface TableNeeds {
  names: string[];
  columns: Map<string, ChangeEvent>;
  /** One event for each set of column types. */
  declarations: ChangeEvent[];
  key: string[];
  mayAlter: boolean;
}

/** Resolves to undefined if there is no such table and nothing to write to it. */
export async function prepareTable(
  client: SqlClient,
  { names, columns, declarations, key, mayAlter }: TableNeeds,
) {
  const refuse = (code: string, message: string) =>
    new DiagnosticError({ code, message, remedy: 'Create it, or add --initialize=true.' });
  let table = await findTable(client, names);
  if (!table && columns.size === 0) return undefined;
  if (!table && !mayAlter) throw refuse('unknown-table', `There is no table ${names[0]} in ${client.name}.`);
  // If another instance does the same at this moment, the batch is tried again.
  if (!table) await create(client, names[0]!, columns, key);
  table ??= (await findTable(client, names))!;

  const missing = [...columns].filter(([name]) => !columnNamed(table!, name));
  for (const [name, event] of missing) {
    if (!mayAlter) throw refuse('unknown-column', `There is no column "${name}" in the table ${table.name}.`);
    const column = `${quoteIdentifier(name, client.kind)} ${typeOf(name, event, client)} null`;
    await client.run({ sql: `alter table ${table.name} add column ${column}` });
  }
  if (missing.length > 0) table = (await findTable(client, [table.name]))!;
  for (const { columns: types = [], connector } of mayAlter ? declarations : []) {
    for (const [name, declared] of types) {
      const column = columnNamed(table, name);
      const keyColumns = key.includes(name) ? key.length : undefined;
      if (column && (await widen(client, { table: table.name, column, declared, connector, keyColumns })))
        table = (await findTable(client, [table.name]))!;
    }
  }
  const keyNames = key.map((name) => columnNamed(table, name)?.name ?? name);
  const hasOtherUniqueKey =
    key.length > 0 && client.kind === 'mysql' && (await checkUniqueKey(client, table.name, keyNames));
  return {
    ...table,
    hasOtherUniqueKey,
    isManaged: mayAlter,
    generated: await generatedColumns(client, table.name),
  } satisfies ReplicaTable;
}
