// What a workflow needs of a database beyond the connector's `Connection`: moving rows to and from DuckDB in bulk,
// locks, and receipts. postgres.ts, mysql.ts and sqlite.ts implement it.
import type { ColumnType } from '../../connectors/sql/column-type.ts';
import {
  type Column as SqlColumn,
  type Connection,
  queryAll,
  type SqlValue,
} from '../../connectors/sql/connection.ts';
import { findTable } from '../../connectors/sql/names.ts';
import { type Dialect, nested, qualified } from '../../dsl/sql.ts';
import type { Endpoint } from '../../dsl/workflow/step.ts';
import { ANY_NUMBER, type Column, MAX_DECIMAL_DIGITS, type TextRow, TIMESTAMPTZ } from '../columns.ts';
import type { DuckDb } from '../engines/duckdb/duckdb.ts';

/** A column of a table. `type` is DuckDB's nearest type, and `stored` the table's own. */
export interface TableColumn extends Column {
  stored: ColumnType;
}

/** A column of the rows, and the column of the table that it goes to. */
export interface Pair {
  from: Column;
  to: TableColumn;
}

export interface Table {
  /** Quoted, for use in SQL. */
  name: string;
  columns: TableColumn[];
}

/** What the write modes need. Temp tables in DuckDB provide it too. */
export interface TableStore {
  dialect: Exclude<Dialect, 'spark'>;
  /** The time zone of the session, where the URL can choose one. */
  timeZone?: string;
  /** For small results. */
  rows(query: string): Promise<TextRow[]>;
  /** Runs any number of statements, and resolves to the number of rows changed. */
  execute(sql: string): Promise<number>;
  /** Starts a transaction, for a database where the statement `begin` is not enough. */
  begin?(): Promise<void>;
  /** Takes the name as the user typed it. Undefined when there is no such table. */
  describe(name: string): Promise<Table | undefined>;
  /** The type to give this column in a new table. */
  typeFor(column: Column, isKey: boolean): string;
  /** Adds the rows of a DuckDB query that has these columns, and resolves to their number. */
  load(
    table: string,
    columns: LoadColumn[],
    query: string,
    engine: DuckDb,
    batchSize?: number,
  ): Promise<number>;
}

/** `type` is that of the rows in DuckDB, and `stored` that of the column that they go to. */
export type LoadColumn = Column & { stored?: ColumnType };

/**
 * A receipt is a token for the open transaction. The log stores it just before the commit, so that after a crash the
 * next run can ask the database whether the commit happened.
 */
export interface Receipts {
  /** Called before the transaction starts. */
  prepareReceipt?(): Promise<unknown>;
  receipt(): Promise<string>;
  wasCommitted(receipt: string): Promise<boolean>;
}

/**
 * Called before a write commits. It stores the receipt in the log, which fails if the run has lost its lock on the
 * workflow, and so stops the commit. `takeReceipt` is called only if the write must not be repeated.
 */
export type BeforeCommit = (count: number | null, takeReceipt?: () => Promise<string>) => Promise<void>;

/** One session, which is never reopened, since its locks end with it. */
export interface WorkflowDatabase extends TableStore, Receipts {
  columnsOf(query: string): Promise<TableColumn[]>;
  /** Runs a read-only query, and resolves to a DuckDB query that gives its rows. */
  extract(query: string, engine: DuckDb): Promise<string>;
  /** Takes a lock that lasts until the session ends, even by a crash. False when another session holds it. */
  tryLock(name: string): Promise<boolean>;
  /** Whether another session holds the lock. */
  isLocked(name: string): Promise<boolean>;
  /** Ends the session at once, which rolls back an open transaction. */
  close(): Promise<void>;
}

const DUCKDB_TYPES: Partial<Record<ColumnType['kind'], string>> = {
  boolean: 'BOOLEAN',
  bits: 'UBIGINT',
  bytes: 'BLOB',
  date: 'DATE',
  timestamp: 'TIMESTAMP',
  instant: TIMESTAMPTZ,
  json: 'JSON',
};

/** The DuckDB type that holds every value of a database's type. */
export function duckDbType({
  kind,
  bits = 64,
  unsigned,
  precision = Infinity,
  scale = -1,
}: ColumnType): string {
  if (kind === 'float') return bits === 32 ? 'FLOAT' : 'DOUBLE';
  if (kind === 'integer' && unsigned) return bits === 64 ? 'UBIGINT' : 'BIGINT';
  if (kind === 'integer') return bits > 32 ? 'BIGINT' : bits > 16 ? 'INTEGER' : 'SMALLINT';
  if (kind !== 'decimal') return DUCKDB_TYPES[kind] ?? 'VARCHAR';
  const fits = precision <= MAX_DECIMAL_DIGITS && scale >= 0 && scale <= precision;
  return fits ? `DECIMAL(${precision},${scale})` : ANY_NUMBER;
}

/** Rewrites a DuckDB type by the first pattern that matches it. */
export function mappedType(type: string, types: [RegExp, string][]): string | undefined {
  const match = types.find(([pattern]) => pattern.test(type));
  return match && type.replace(...match);
}

/** Bytes become hexadecimal. */
export const textOf = (value: SqlValue) =>
  value === null ? null : value instanceof Uint8Array ? Buffer.from(value).toString('hex') : String(value);

/** The part of `WorkflowDatabase` that is the same on every connection. */
export function basicsOf(connection: Connection, typeOf = duckDbType) {
  const dialect = connection.kind;
  const columnOf = ({ name, type }: SqlColumn): TableColumn => ({ name, type: typeOf(type), stored: type });
  return {
    dialect,
    rows: async (sql: string) => (await queryAll(connection, { sql })).rows.map((row) => row.map(textOf)),
    execute: (sql: string) => connection.script(sql),
    columnsOf: async (query: string) =>
      (await queryAll(connection, { sql: `select * from ${nested(query)} q limit 0` })).columns.map(columnOf),
    async describe(typed: string): Promise<Table | undefined> {
      // PostgreSQL stores a name that was created without quotes in lower case.
      const spellings = dialect === 'postgres' ? [typed, typed.toLowerCase()] : [typed];
      const table = await findTable(
        connection,
        spellings.map((name) => qualified(name, dialect)),
      );
      return table && { name: table.name, columns: table.columns.map(columnOf) };
    },
    close: () => connection.close(),
  };
}

export async function inTransaction<Result>(
  database: Pick<TableStore, 'execute' | 'begin'>,
  work: () => Promise<Result>,
): Promise<Result> {
  await (database.begin?.() ?? database.execute('begin'));
  try {
    const result = await work();
    await database.execute('commit');
    return result;
  } catch (error) {
    // If the session is lost, the database has rolled back by itself.
    await database.execute('rollback').catch(() => {});
    throw error;
  }
}

/** A query for every row of the table that a user has named. */
export async function wholeTable(database: TableStore, typed: string): Promise<string> {
  const table = database.dialect === 'postgres' ? await database.describe(typed) : undefined;
  return `select * from ${table?.name ?? qualified(typed, database.dialect)}`;
}

/** The receipt stores its connection's name, since the run that reads it has not yet set the variables that chose it. */
export function withReceipt(beforeCommit: BeforeCommit, database: Receipts, { settings }: Endpoint) {
  const { connectionName, dbName } = settings;
  const receipt = async () => JSON.stringify({ connectionName, dbName, token: await database.receipt() });
  return (count: number) => beforeCommit(count, receipt);
}
