import { createHash } from 'node:crypto';
import { existsSync, mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import type Sqlite from 'better-sqlite3';
import { nested } from '../../dsl/sql.ts';
import type { ColumnType } from '../../connectors/sql/column-type.ts';
import type { SqlValue } from '../../connectors/sql/connection.ts';
import { errorCode } from '../../connectors/sql/errors.ts';
import { openDatabase } from '../../connectors/sql/sqlite-driver.ts';
import { columnOf, connect, DECIMAL_TEXT } from '../../connectors/sql/sqlite.ts';
import { DigitCounter, isInteger, nameList, TIMESTAMPTZ } from '../columns.ts';
import { asText, type DuckDb } from '../engines/duckdb/duckdb.ts';
import { problem } from '../problem.ts';
import { readSpool, SpoolWriter } from '../engines/duckdb/spool.ts';
import { killable } from '../stopping.ts';
import { basicsOf, duckDbType, type LoadColumn, textOf, type WorkflowDatabase } from './database.ts';
import { fitterOf } from '../engines/duckdb/fit.ts';
import { receiptTable } from './receipts.ts';

type Value = string | number | bigint | Buffer | null;

const BUSY_TIMEOUT_MS = 60_000;
const BUSY_RETRY_MS = 20;
/** The driver is synchronous, so a long read pauses to let a stop or a timeout be noticed. */
const ROWS_BETWEEN_PAUSES = 20_000;
/** Bit flags for the kinds of value that a column has held. `LONG_INTEGER` is one that a double would round. */
const [INTEGER, REAL, TEXT, BYTES, LONG_INTEGER, TYPED_TEXT, ZONED_TEXT] = [1, 2, 4, 8, 16, 32, 64];
const DAY = String.raw`\d{4}-\d\d-\d\d`;
const TIME = String.raw`[T ]\d\d:\d\d(:\d\d(\.\d{1,6}0*)?)?`;
const ZONED = new RegExp(String.raw`^${DAY}${TIME}(Z|[+-]\d\d(:?\d\d)?)$`);
const LOCAL = new RegExp(`^${DAY}(${TIME})?$`);
/** By declared type, the text that DuckDB reads as that type without losing anything. */
const EXACT_TEXT: Record<string, RegExp> = {
  decimal_text: /^-?\d*\.?\d+$/,
  date: new RegExp(`^${DAY}$`),
  timestamp: LOCAL,
  'timestamp with time zone': LOCAL,
};

export const exactInSqlite = (type: string) => type.replace(/^(decimal|numeric) ?(?=\(|$)/i, DECIMAL_TEXT);

/** Any column may hold any value in SQLite, so a result's types are found from its values. */
class TypeFinder {
  readonly #declared: ColumnType;
  readonly #digits = new DigitCounter();
  #kinds = 0;

  constructor(column: Sqlite.ColumnDefinition) {
    this.#declared = columnOf(column).type;
    const [, precision = 1, scale = 0] = /\((\d+)(?:, ?(\d+))?\)/.exec(column.type ?? '') ?? [];
    Object.assign(this.#digits, { whole: Number(precision) - Number(scale), scale: Number(scale) });
  }

  add(value: Value): void {
    if (typeof value === 'bigint')
      this.#kinds |= Number.isSafeInteger(Number(value)) ? INTEGER : INTEGER | LONG_INTEGER;
    else if (typeof value === 'number') this.#kinds |= REAL;
    else if (typeof value === 'string') {
      const { name } = this.#declared;
      if (EXACT_TEXT[name]?.test(value)) this.#kinds |= TYPED_TEXT;
      else this.#kinds |= name.startsWith('timestamp') && ZONED.test(value) ? ZONED_TEXT : TEXT;
      if (name === 'decimal_text') this.#digits.add(value);
    } else if (value) this.#kinds |= BYTES;
  }

  get type(): string {
    const [kinds, { kind, name }] = [this.#kinds, this.#declared];
    const isText = /^(decimal|json|timestamp|instant)$/.test(kind) && !Object.hasOwn(EXACT_TEXT, name);
    if (kinds === 0 && isText) return 'VARCHAR';
    if (kinds === 0 || kinds === TYPED_TEXT)
      return kind === 'decimal' ? this.#digits.type : duckDbType(this.#declared);
    if ((kinds & ~TYPED_TEXT) === ZONED_TEXT) return TIMESTAMPTZ;
    if (kinds === INTEGER && kind === 'boolean') return 'BOOLEAN';
    if ((kinds & ~LONG_INTEGER) === INTEGER) return 'BIGINT';
    if ((kinds & ~INTEGER) === REAL) return 'DOUBLE';
    return kinds === BYTES ? 'BLOB' : 'VARCHAR';
  }
}

async function extract(database: Sqlite.Database, query: string, engine: DuckDb): Promise<string> {
  const statement = database.prepare<[], Value[]>(query);
  if (!statement.reader || !statement.readonly) {
    throw problem('not-a-query', 'The SQL is not a query.', 'Use writeMode=execute to change a database.');
  }
  const columns = statement
    .columns()
    .map((column) => ({ name: column.name, finder: new TypeFinder(column) }));
  const spool = new SpoolWriter(engine.scratchFile());
  const found = statement.raw().iterate();
  try {
    // The first row may take long, since sorting and grouping happen before it.
    for (
      let row = await killable(() => found.next(), engine.signal), count = 1;
      !row.done;
      row = found.next()
    ) {
      for (const [at, { finder }] of columns.entries()) finder.add(row.value[at]!);
      spool.add(row.value.map(textOf));
      if (count++ % ROWS_BETWEEN_PAUSES === 0) await sleep(0, undefined, { signal: engine.signal });
    }
  } finally {
    found.return?.();
    spool.close();
  }
  if (statement.columns().some(({ type }) => type?.toUpperCase() === DECIMAL_TEXT))
    engine.hasInferredDecimals = true;
  return readSpool(
    spool.path,
    columns.map(({ name, finder }) => ({ name, type: finder.type })),
  );
}

/** SQLite stores a value by the type that it is bound with, unless the column's declared type converts it. */
function converterOf({ name, type, stored }: LoadColumn): (text: string) => SqlValue {
  if (type === 'BOOLEAN') return (text) => BigInt(text === 'true');
  if (type === 'BLOB') return (text) => Buffer.from(text, 'hex');
  const isFloat = /^(DOUBLE|FLOAT)$/.test(type);
  // A column with no declared type takes a number as a number.
  const isUntyped = !stored || (stored.kind === 'other' && !stored.storesDoubles);
  const own = isFloat ? 'double' : isInteger(type) && !/UBIG|HUGE/.test(type) ? 'bigint' : 'text';
  const fit = fitterOf({ name, stored: isUntyped ? columnOf({ name, type: own }).type : stored });
  return (text) => {
    const value = fit(text);
    return typeof value === 'boolean' ? BigInt(value) : value;
  };
}

/** False while another connection writes. */
function tryBegin(database: Sqlite.Database): boolean {
  database.pragma('busy_timeout = 0');
  try {
    database.exec('begin immediate');
    return true;
  } catch (error) {
    if (errorCode(error).startsWith('SQLITE_BUSY')) return false;
    throw error;
  } finally {
    database.pragma(`busy_timeout = ${BUSY_TIMEOUT_MS}`);
  }
}

/** Each lock is a write transaction on a file of its own, so that the database itself stays free. */
function lockFile(path: string): Sqlite.Database | undefined {
  const lock = openDatabase(path, { timeout: 0 });
  if (tryBegin(lock)) return lock;
  lock.close();
  return undefined;
}

export function open(file: string, mustExist: boolean): WorkflowDatabase {
  if (mustExist && !existsSync(file))
    throw problem('missing-file', `There is no file ${file}.`, "Check the connection's URL.");
  const connection = connect(file, { timeout: BUSY_TIMEOUT_MS });
  const { driver: database } = connection;
  const basics = basicsOf(connection);
  const locks: Sqlite.Database[] = [];
  const lockPath = (name: string) => join(`${file}-locks`, createHash('sha256').update(name).digest('hex'));
  return {
    ...basics,
    ...receiptTable(basics),
    // SQLite's own wait for a lock would block the thread, and Ctrl-C with it.
    async begin() {
      for (const deadline = Date.now() + BUSY_TIMEOUT_MS; !tryBegin(database); await sleep(BUSY_RETRY_MS)) {
        if (Date.now() > deadline)
          throw problem('database-locked', `${file} has been locked for a minute.`, 'End the other writer.');
      }
    },
    extract: (query, engine) => extract(database, query, engine),
    typeFor({ type }) {
      if (/^DECIMAL\(\d+,\d+\)$/.test(type)) return exactInSqlite(type);
      if (/^(UBIGINT|U?HUGEINT)$/.test(type)) return `${DECIMAL_TEXT}(38,0)`;
      if (isInteger(type)) return 'BIGINT';
      return /^(DATE|TIMESTAMP( WITH TIME ZONE)?|BOOLEAN|BLOB|DOUBLE|FLOAT|VARCHAR)$/.test(type)
        ? type
        : 'TEXT';
    },
    async load(table, columns, query, engine) {
      const insert = database.prepare(
        `insert into ${table} (${nameList(columns, 'sqlite')}) values (${columns.map(() => '?').join()})`,
      );
      const converters = columns.map(converterOf);
      let count = 0;
      for await (const batch of engine.batches(
        `select ${columns.map(asText).join()} from ${nested(query)}`,
      )) {
        for (const row of batch)
          count += insert.run(row.map((text, at) => (text === null ? null : converters[at]!(text)))).changes;
      }
      return count;
    },
    async tryLock(name) {
      mkdirSync(`${file}-locks`, { recursive: true });
      const lock = lockFile(lockPath(name));
      if (lock) locks.push(lock);
      return lock !== undefined;
    },
    isLocked: async (name) => existsSync(lockPath(name)) && !lockFile(lockPath(name))?.close(),
    async close() {
      for (const opened of [database, ...locks]) opened.close();
    },
  };
}
