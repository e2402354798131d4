import { createHash } from 'node:crypto';
import type { TypeCast } from 'mysql2';
import type { ColumnType } from '../../connectors/sql/column-type.ts';
import type { Connection, SqlValue } from '../../connectors/sql/connection.ts';
import { bitsOf } from '../../connectors/sql/mysql-types.ts';
import { connect } from '../../connectors/sql/mysql.ts';
import { engineWithoutTransactions } from '../../connectors/sql/names.ts';
import type { SqlServer } from '../../connectors/sql/url.ts';
import { identifier, literal, nested } from '../../dsl/sql.ts';
import { ANY_NUMBER, type Column, DigitCounter, isNested, nameList, TIMESTAMPTZ } from '../columns.ts';
import { asText, type DuckDb } from '../engines/duckdb/duckdb.ts';
import { problem } from '../problem.ts';
import { readSpool, SpoolWriter } from '../engines/duckdb/spool.ts';
import { basicsOf, duckDbType, mappedType, textOf, type WorkflowDatabase } from './database.ts';
import { receiptTable } from './receipts.ts';

/** From DuckDB's types to those of a new table. */
const NEW_TYPES: [RegExp, string][] = [
  [/^(BOOLEAN|TINYINT|SMALLINT|INTEGER|BIGINT|DATE|FLOAT|DOUBLE|JSON|DECIMAL\(\d+,\d+\))$/, '$&'],
  [/^U(TINYINT|SMALLINT|INTEGER|BIGINT)$/, '$1 unsigned'],
  [/^U?HUGEINT$/, 'decimal(39,0)'],
  [/^TIMESTAMP.*/, 'datetime(6)'],
  [/^TIME$/, 'time(6)'],
  [/^BLOB$/, 'longblob'],
];
/** Well under the smallest usual max_allowed_packet. */
const STATEMENT_CHARACTERS = 512 * 1024;

/** The driver would make objects of these, which cannot be written back. */
const shapesAsBytes: TypeCast = (field, next) =>
  /^(GEOMETRY|VECTOR)$/.test(field.type) ? field.buffer() : next();

/** Small integers are widened, since arithmetic on them in DuckDB would overflow sooner than in MySQL. */
const typeOf = (type: ColumnType) =>
  duckDbType(
    type.kind === 'integer' && type.bits !== 64
      ? { ...type, bits: type.bits === 32 ? 64 : 32, unsigned: false }
      : type,
  );

/** Gives a value as the text that DuckDB reads. */
function converterOf(type: ColumnType): (value: SqlValue) => string | null {
  if (type.kind === 'bits') return (value) => String(bitsOf(value));
  return type.kind === 'instant' ? (value) => `${String(value)}+00` : textOf;
}

async function extract(connection: Connection, sql: string, engine: DuckDb): Promise<string> {
  const spool = new SpoolWriter(engine.scratchFile());
  let columns: (Column & { convert: ReturnType<typeof converterOf>; digits?: DigitCounter })[] = [];
  await connection.script('start transaction read only');
  try {
    await connection.read(
      { sql },
      {
        columns(found) {
          columns = found.map(({ name, type: stored }) => {
            const type = typeOf(stored);
            const digits = type === ANY_NUMBER ? new DigitCounter() : undefined;
            return { name, type, convert: converterOf(stored), digits };
          });
        },
        row(row) {
          const texts = columns.map(({ convert, digits }, at) => {
            const text = row[at] === null ? null : convert(row[at]!);
            if (text !== null) digits?.add(text);
            return text;
          });
          spool.add(texts);
        },
      },
      Infinity,
    );
  } finally {
    spool.close();
    await connection.script('rollback').catch(() => {});
  }
  return readSpool(
    spool.path,
    columns.map(({ name, type, digits }) => ({ name, type: digits?.type ?? type })),
  );
}

/** DuckDB SQL that writes a column's value as a MySQL literal. */
function literalOf(column: Column): string {
  const name = identifier(column.name);
  if (column.type === 'BOOLEAN') return `${name}::varchar`;
  if (column.type === 'BLOB') return `'x''' || hex(${name}) || ''''`;
  // In quotes, a number would be stored in a BIT column as its characters.
  if (/^(U?\w*INT(EGER)?|DECIMAL.*\d\))$/.test(column.type)) return `${name}::varchar`;
  const text = column.type === TIMESTAMPTZ ? `timezone('UTC', ${name})::varchar` : asText(column);
  return String.raw`'''' || replace(replace(${text}, '\', '\\'), '''', '''''') || ''''`;
}

export async function open(server: SqlServer): Promise<WorkflowDatabase> {
  const options = { multipleStatements: true, typeCast: shapesAsBytes };
  const connection = await connect({ ...server, timeZone: '+00:00' }, options);
  const database = basicsOf(connection, typeOf);
  const value = async (expression: string) => (await database.rows(`select ${expression}`))[0]![0];
  // Variables are escaped by MySQL's default rules of quoting, so the modes that change those rules are turned off.
  const modes = (await value('@@sql_mode'))!
    .split(',')
    .filter(
      (mode) => !/^(NO_BACKSLASH_ESCAPES|ANSI|ANSI_QUOTES|ORACLE|MSSQL|DB2|POSTGRESQL|MAXDB)$/.test(mode),
    );
  await database.execute(`set sql_mode = ${literal(modes.join())}, net_write_timeout = 3600`);
  // A lock's name has at most 64 characters, and is shared by all databases of the server.
  const lockOf = (name: string) =>
    `'${createHash('sha256').update(`${server.database}\0${name}`).digest('hex')}'`;

  return {
    ...database,
    ...receiptTable(database),
    async describe(name) {
      const engine = await engineWithoutTransactions(connection, name);
      if (!engine) return database.describe(name);
      const message = `${name} is a ${engine} table, where a failed step would stay half done.`;
      throw problem('no-transactions', message, 'Convert it to InnoDB.');
    },
    extract: (query, engine) => extract(connection, query, engine),
    typeFor({ type }, isKey) {
      // Without "null" or a default, older servers set a TIMESTAMP to the current time at each update.
      if (type === TIMESTAMPTZ) return `timestamp(6) ${isKey ? 'default current_timestamp(6)' : 'null'}`;
      const text = `${isKey ? 'varchar(255)' : 'longtext'} character set utf8mb4 collate utf8mb4_bin`;
      return mappedType(type, NEW_TYPES) ?? (isNested(type) ? 'json' : text);
    },
    async load(table, columns, query, engine, batchSize = Infinity) {
      const tuple = columns.map((column) => `coalesce(${literalOf(column)}, 'null')`).join(', ');
      const insert = `insert into ${table} (${nameList(columns, 'mysql')}) values `;
      let [count, length] = [0, 0];
      const tuples: string[] = [];
      async function flush() {
        length = 0;
        if (tuples.length > 0) count += await database.execute(insert + tuples.splice(0).join());
      }
      for await (const batch of engine.batches(
        `select '(' || concat_ws(',', ${tuple}) || ')' from ${nested(query)}`,
      )) {
        for (const [text] of batch) {
          length += text!.length;
          if (tuples.push(text!) >= batchSize || length >= STATEMENT_CHARACTERS) await flush();
        }
      }
      await flush();
      return count;
    },
    tryLock: async (name) => (await value(`get_lock(${lockOf(name)}, 0)`)) === '1',
    isLocked: async (name) => (await value(`is_free_lock(${lockOf(name)})`)) === '0',
  };
}
