// The settings and the tables of a MySQL or MariaDB server.
import { identifier } from '../../../dsl/sql.ts';
import type { CapturedTable, TableSelection } from '../database.ts';
import { notSetUp } from '../errors.ts';
import { RowShape, type Session } from '../sql.ts';
import { columnOf, SPATIAL } from './values.ts';

export const SYSTEM_DATABASES = ['mysql', 'sys', 'information_schema', 'performance_schema'];

/** A setting that the server lacks is not checked. */
const SETTINGS = {
  binlog_format: 'ROW',
  binlog_row_image: 'FULL',
  // The log then names its columns itself, so no history of the schema is needed.
  binlog_row_metadata: 'FULL',
  binlog_row_value_options: '',
  binlog_transaction_compression: 'OFF',
};

/** Only a transaction's id tells when queries see it, and it survives a failover. */
const TURN_ON_GTIDS = [
  'enforce_gtid_consistency = ON',
  'gtid_mode = OFF_PERMISSIVE',
  'gtid_mode = ON_PERMISSIVE',
  'gtid_mode = ON',
];

export interface Server {
  connector: 'mysql' | 'mariadb';
  /** Quoted, as in a GRANT. */
  account: string;
  /** Whether the letter case of a table's name does not count. */
  ignoresCase: boolean;
  /** The statement that shows the binary log's position and filters. MySQL 8.2 renamed it. */
  showLogStatus: string;
}

/** Whether MariaDB applies changes from a primary, or from other nodes of a Galera cluster. */
async function isReplica(session: Session): Promise<boolean> {
  const counts = await session.rows(
    "show global status where variable_name in ('Slaves_running', 'wsrep_cluster_size')",
  );
  return counts.some(([, count]) => Number(count) > 0);
}

export async function checkServer(session: Session): Promise<Server> {
  const names = [
    ...Object.keys(SETTINGS),
    'log_bin',
    'log_slave_updates',
    'gtid_mode',
    'version',
    'lower_case_table_names',
  ].map((name) => `'${name}'`);
  const values = new Map(
    await session.rows<[string, string]>(`show global variables where variable_name in (${names.join()})`),
  );
  const connector = /mariadb/i.test(values.get('version')!) ? 'mariadb' : 'mysql';
  if (!values.has('binlog_row_metadata'))
    throw notSetUp(
      `The server has version ${values.get('version')}.`,
      'Use MySQL 8 or MariaDB 10.5, or later.',
    );
  if (values.get('log_bin') !== 'ON')
    throw notSetUp(
      'The server keeps no binary log.',
      'Put log_bin under [mysqld] in its configuration, and restart it.',
    );

  // This is MariaDB's default, with which the copy would succeed and no change would follow.
  if (values.get('log_slave_updates') === 'OFF' && (await isReplica(session)))
    throw notSetUp(
      'The server is a replica, and does not log the changes that it replicates.',
      'Put log_slave_updates under [mysqld] in its configuration and restart it, or capture from the primary.',
    );

  const wrong = Object.entries(SETTINGS).filter(([name, wanted]) => (values.get(name) ?? wanted) !== wanted);
  const changes = wrong.map(([name, wanted]) => `${name} = '${wanted}'`);
  const found = wrong.map(([name]) => name);
  if ((values.get('gtid_mode') ?? 'ON') !== 'ON') {
    found.push('gtid_mode');
    changes.push(...TURN_ON_GTIDS);
  }
  if (found.length > 0) {
    const statements = changes.map(
      (change) => `SET ${connector === 'mysql' ? 'PERSIST' : 'GLOBAL'} ${change};`,
    );
    throw notSetUp(
      `The binary log cannot be captured with ${found.map((name) => `${name}=${values.get(name)}`).join(', ')}.`,
      `Run: ${statements.join(' ')}${connector === 'mysql' ? '' : " Put the same in the server's configuration."}`,
    );
  }
  const account = (await session.text('select current_user()')).replace(/^(.*)@(.*)$/, "'$1'@'$2'");
  const hasOldName = connector === 'mariadb' || /^8\.[01]\./.test(values.get('version')!);
  const showLogStatus = `show ${hasOldName ? 'master' : 'binary log'} status`;
  return { connector, account, ignoresCase: values.get('lower_case_table_names') !== '0', showLogStatus };
}

export const mayNotReadLog = ({ account }: Server) =>
  notSetUp(
    'The account may not read the binary log.',
    `Run: GRANT REPLICATION SLAVE, REPLICATION CLIENT ON *.* TO ${account};`,
  );

export function capturedTable({ connector }: Server, db: string, name: string, key: string[]): CapturedTable {
  return { id: `${db}.${name}`, name, key, source: { connector, db, table: name } };
}

export const quotedName = ({ source, name }: CapturedTable) =>
  `${identifier(source.db!, 'mysql')}.${identifier(name, 'mysql')}`;

/** MySQL gives some of the catalog's text as bytes. */
async function textRows(session: Session, sql: string, ...values: string[]): Promise<string[][]> {
  return (await session.rows(sql, ...values)).map((row) => row.map(String));
}

/** The tables of a database, or only one of them. */
export async function describeTables(session: Session, server: Server, db: string, only?: string) {
  const where = `table_schema = ?${only === undefined ? '' : ' and table_name = ?'}`;
  const given = only === undefined ? [db] : [db, only];
  const byTable = async (sql: string) => {
    const groups = new Map<string, string[][]>();
    for (const [table, ...rest] of await textRows(session, sql, ...given))
      if (!groups.get(table!)?.push(rest)) groups.set(table!, [rest]);
    return groups;
  };
  const columns = await byTable(
    `select table_name, column_name, column_type, column_key,
      is_nullable = 'NO' or coalesce(column_default, 'NULL') <> 'NULL' or extra <> ''
      from information_schema.columns where ${where} order by ordinal_position`,
  );
  const indexes = await byTable(
    `select table_name, index_name, column_name from information_schema.statistics
      where ${where} and non_unique = 0 order by index_name <> 'PRIMARY', index_name, seq_in_index`,
  );
  return new Map(
    [...columns].map(([name, own]) => {
      // Without a primary key, the first unique key that has no nulls counts as one.
      const primary = own.filter(([, , key]) => key === 'PRI').map(([column]) => column!);
      const unique = indexes.get(name) ?? [];
      const key = unique
        .map(([index]) => unique.filter(([each]) => each === index).map(([, column]) => column!))
        .find((each) => each.length === primary.length && each.every((column) => primary.includes(column)));
      const shape = new RowShape(
        capturedTable(server, db, name, key ?? primary),
        own.map(([column, type]) => columnOf(column!, type!)),
      );
      return [name, { shape, filledColumns: own.filter((row) => row[3] === '1').map(([column]) => column!) }];
    }),
  );
}

function problemOf({ table, columns }: RowShape, type: string, { connector }: Server) {
  const remedy = 'Leave it out of --tables.';
  if (type !== 'BASE TABLE') return notSetUp(`The table ${table.id} is system-versioned.`, remedy);
  // The binlog library would then take the character sets of the other columns wrongly.
  const isSpatial = connector === 'mariadb' && columns.some((column) => SPATIAL.test(column.type));
  return isSpatial ? notSetUp(`The table ${table.id} has a spatial column.`, remedy) : undefined;
}

/** The server's `binlog_do_db` and `binlog_ignore_db`, each a list with commas. */
type LogFilters = [only: string, ignored: string];

/** The server heeds `binlog_ignore_db` only if there is no `binlog_do_db`. */
function filterProblem({ id, source }: CapturedTable, [only, ignored]: LogFilters, { ignoresCase }: Server) {
  const folded = (text: string) => `,${ignoresCase ? text.toLowerCase() : text},`;
  const isIn = (list: string) => folded(list).includes(folded(source.db!));
  if (only ? isIn(only) : !isIn(ignored)) return undefined;
  return notSetUp(
    `Changes to ${id} are not logged, because of ${only ? `binlog_do_db=${only}` : `binlog_ignore_db=${ignored}`}.`,
    "Take that setting out of the server's configuration, and restart it.",
  );
}

export async function findTables(
  session: Session,
  server: Server,
  { includes }: TableSelection,
  filters: LogFilters,
) {
  const all = await textRows(
    session,
    `select table_schema, table_name, table_type from information_schema.tables
      where table_type in ('BASE TABLE', 'SYSTEM VERSIONED') order by 1, 2`,
  );
  const selected = all.filter(([db, name]) => !SYSTEM_DATABASES.includes(db!) && includes(db!, name!));
  const found = [];
  for (const db of new Set(selected.map(([each]) => each!))) {
    const described = await describeTables(session, server, db);
    for (const [, name, type] of selected.filter(([each]) => each === db)) {
      const table = described.get(name!);
      if (!table) continue;
      const { shape } = table;
      const problem = filterProblem(shape.table, filters, server) ?? problemOf(shape, type!, server);
      found.push({ ...table, id: shape.table.id, problem });
    }
  }
  return found;
}
