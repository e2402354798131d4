import type Sqlite from 'better-sqlite3';
import type { ColumnType } from './column-type.ts';
import type { Column, Connection, Row, SqlValue } from './connection.ts';
import { flagJson, numberJson, valueJson } from './json.ts';
import { openDatabase } from './sqlite-driver.ts';
import { UTC } from './zone.ts';

/** The driver blocks the process while it waits for a lock. */
const BUSY_WAIT_MS = 1000;
const KEPT_STATEMENTS = 32;

/** A type name of ours. It has "text" in it, so SQLite keeps its digits where it would round those of a `decimal`. */
export const DECIMAL_TEXT = 'DECIMAL_TEXT';

/**
 * A column has no fixed type in SQLite, which converts values by words in the declared type (its "affinity") and
 * ignores declared limits. The first pattern that matches decides.
 */
const TYPES: [RegExp, Omit<ColumnType, 'name'>][] = [
  [/^decimal_text$/, { kind: 'decimal' }],
  [/(?<!po)int(?!erval)/, { kind: 'integer', bits: 64 }],
  [/char|clob|text/, { kind: 'text' }],
  [/blob/, { kind: 'bytes' }],
  [/^(any)?$/, { kind: 'other' }],
  [/real|floa|doub/, { kind: 'float', bits: 64, storesDoubles: true }],
  [/^(dec|num|money)/, { kind: 'decimal', storesDoubles: true }],
  [/^bool/, { kind: 'boolean' }],
  [/binary|bytea/, { kind: 'bytes' }],
  [/^date$/, { kind: 'date', keepsText: true }],
  [/^timestamp(tz| with time zone)$/, { kind: 'instant', keepsText: true }],
  [/^(datetime|timestamp)/, { kind: 'timestamp', keepsText: true }],
  [/^jsonb?$/, { kind: 'json', storesDoubles: true, keepsText: true }],
  [/^/, { kind: 'other', storesDoubles: true, keepsText: true }],
];

function isJson(value: SqlValue): value is string {
  try {
    return typeof value === 'string' && JSON.parse(value) !== undefined;
  } catch {
    return false;
  }
}

/** Any column may hold any value, so one that is not of the declared type is written as it is. */
const WRITERS: Partial<Record<ColumnType['kind'], Column['json']>> = {
  boolean: flagJson,
  decimal: (value) => (typeof value === 'string' ? numberJson(value) : valueJson(value)),
  json: (value) => (isJson(value) ? value : valueJson(value)),
};

export function columnOf({ name, type: declared }: Pick<Sqlite.ColumnDefinition, 'name' | 'type'>): Column {
  const typeName = (declared ?? '').replace(/\s*\(.*\)/, '').toLowerCase();
  const type: ColumnType = { ...TYPES.find(([pattern]) => pattern.test(typeName))![1], name: typeName };
  return { name, type, json: WRITERS[type.kind] ?? valueJson };
}

/** The driver refuses booleans, and sends every number as a real, which a text column would store as `1.0`. */
function bound(value: SqlValue): SqlValue {
  return typeof value === 'boolean' || Number.isSafeInteger(value) ? BigInt(value as number) : value;
}

/** Integers arrive as bigints, and a commit survives a power cut. `driver` is for what only SQLite has. */
export function connect(file: string, options: Sqlite.Options): Connection & { driver: Sqlite.Database } {
  const driver = openDatabase(file, { timeout: BUSY_WAIT_MS, ...options }).defaultSafeIntegers();
  driver.pragma('synchronous = FULL');
  const statements = new Map<string, Sqlite.Statement>();
  const prepared = (sql: string) => {
    if (statements.size > KEPT_STATEMENTS) statements.clear();
    if (!statements.has(sql)) statements.set(sql, driver.prepare(sql));
    return statements.get(sql)!;
  };
  const changes = () => Number(prepared('select total_changes()').pluck().get());

  return {
    kind: 'sqlite',
    driver,
    async read({ sql, values = [] }, reader, limit) {
      const statement = prepared(sql).raw() as Sqlite.Statement<[SqlValue[]], Row>;
      let rows = 0;
      // The columns are asked for after the first step, at which SQLite notices a change of the schema.
      const describe = () => reader.columns(statement.columns().map(columnOf));
      for (const row of statement.iterate(values.map(bound))) {
        if (rows === 0) describe();
        reader.row(row);
        if (++rows >= limit) break;
      }
      if (rows === 0) describe();
    },
    run: async ({ sql, values = [] }) => prepared(sql).run(values.map(bound)).changes,
    async script(sql) {
      const before = changes();
      driver.exec(sql);
      return changes() - before;
    },
    zone: async () => UTC,
    close: async () => void driver.close(),
  };
}
