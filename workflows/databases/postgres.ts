import { createWriteStream } from 'node:fs';
import { open as openFile } from 'node:fs/promises';
import { pipeline } from 'node:stream/promises';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Client } from 'pg';
import copy from 'pg-copy-streams';
import type { ColumnType } from '../../connectors/sql/column-type.ts';
import { queryAll } from '../../connectors/sql/connection.ts';
import { connect } from '../../connectors/sql/postgres.ts';
import type { SqlServer } from '../../connectors/sql/url.ts';
import { identifier, literal, nested } from '../../dsl/sql.ts';
import { ANY_NUMBER, type Column, DigitCounter, isNested, MAX_DECIMAL_DIGITS, nameList } from '../columns.ts';
import { asText, type DuckDb } from '../engines/duckdb/duckdb.ts';
import { readSpool } from '../engines/duckdb/spool.ts';
import { basicsOf, duckDbType, mappedType, type WorkflowDatabase } from './database.ts';

type Postgres = Awaited<ReturnType<typeof connect>>;

/** From DuckDB's types to those of a new table. */
const NEW_TYPES: [RegExp, string][] = [
  [
    /^(BOOLEAN|SMALLINT|INTEGER|BIGINT|DATE|UUID|INTERVAL|DECIMAL\(\d+,\d+\)|TIME(STAMP)?( WITH TIME ZONE)?)$/,
    '$&',
  ],
  [/^(U?TINYINT|USMALLINT|UINTEGER)$/, 'bigint'],
  [/^(UBIGINT|U?HUGEINT|BIGNUM)$/, 'numeric'],
  [/^TIMESTAMP_\w+$/, 'timestamp'],
  [/^FLOAT$/, 'real'],
  [/^DOUBLE$/, 'double precision'],
  [/^BLOB$/, 'bytea'],
  [/^JSON$/, 'jsonb'],
];
/** DuckDB SQL that reads the types which PostgreSQL spells in its own way. `$` stands for the text. */
const DECODERS: Record<string, string> = { BLOB: 'unhex($[3:])', INTERVAL: "replace($, '+', '')::interval" };
const READ_BYTES = 1024 ** 2;

/** DuckDB has these three under the same names. */
const typeOf = (type: ColumnType) =>
  /^(time|interval|uuid)$/.test(type.name) ? type.name.toUpperCase() : duckDbType(type);

/** Finds a type for a `numeric` that has no declared precision, such as a sum, by measuring its values. */
async function exactType(engine: DuckDb, texts: string, column: string): Promise<string> {
  const [[whole, scale, isOdd] = []] = await engine.rows(
    `select max(length(split_part(ltrim(${column}, '-'), '.', 1))), max(length(split_part(${column}, '.', 2))),
     bool_or(${column} in ('NaN', 'Infinity', '-Infinity')) from ${nested(texts)}`,
  );
  const { type } = Object.assign(new DigitCounter(), { whole: Number(whole), scale: Number(scale) });
  return isOdd === 'true' || type === 'VARCHAR'
    ? 'VARCHAR'
    : `DECIMAL(${MAX_DECIMAL_DIGITS},${Number(scale)})`;
}

async function extract(connection: Postgres, query: string, engine: DuckDb): Promise<string> {
  const { client } = connection;
  const path = engine.scratchFile();
  await client.query('begin read only');
  try {
    const shape = await queryAll(connection, { sql: `select * from ${nested(query)} q limit 0` });
    const columns = shape.columns.map(({ name, type }) => ({ name, type: typeOf(type) }));
    await pipeline(
      client.query(copy.to(`copy ${nested(query)} to stdout (format csv)`)),
      createWriteStream(path),
    );
    const texts = readSpool(
      path,
      columns.map((_column, at) => ({ name: `t${at}`, type: 'VARCHAR' })),
    );
    for (const [at, column] of columns.entries()) {
      if (column.type !== ANY_NUMBER) continue;
      column.type = await exactType(engine, texts, `t${at}`);
      engine.hasInferredDecimals = true;
    }
    const decoded = columns.map((column) => ({ ...column, expression: DECODERS[column.type] }));
    return readSpool(path, decoded);
  } finally {
    await client.query('rollback').catch(() => {});
  }
}

/** Reads a file while `write` is still writing it, so that DuckDB and PostgreSQL work at the same time. */
async function* follow(path: string, write: () => Promise<unknown>): AsyncGenerator<Buffer> {
  const file = await openFile(path, 'w+');
  let isWritten = false;
  const writing = write().finally(() => (isWritten = true));
  const settled = writing.catch(() => {});
  try {
    for (let position = 0; ;) {
      const isLast = isWritten;
      const { buffer, bytesRead } = await file.read(Buffer.allocUnsafe(READ_BYTES), 0, READ_BYTES, position);
      // DuckDB may write a later part first, and the gap before it reads as zeros until it is filled.
      const gap = isLast ? -1 : buffer.subarray(0, bytesRead).indexOf(0);
      const length = gap < 0 ? bytesRead : gap;
      position += length;
      if (length > 0) yield buffer.subarray(0, length);
      else if (isLast) break;
      else await Promise.race([settled, sleep(10)]);
    }
    await writing;
  } finally {
    await settled;
    await file.close();
  }
}

async function load(client: Client, table: string, columns: Column[], query: string, engine: DuckDb) {
  const path = engine.scratchFile();
  const list = columns.map((column) => {
    if (column.type === 'BLOB') return String.raw`'\x' || ${asText(column)}`;
    return isNested(column.type) ? asText(column) : identifier(column.name);
  });
  // COPY ends at a line that holds only \. and so a single column is always quoted.
  const quoting = columns.length === 1 ? ', force_quote *' : '';
  const options = `format csv, header false, use_tmp_file false${quoting}`;
  const write = () =>
    engine.run(`copy (select ${list.join(', ')} from ${nested(query)}) to ${literal(path)} (${options})`);
  const stream = client.query(copy.from(`copy ${table} (${nameList(columns)}) from stdin (format csv)`));
  await pipeline(follow(path, write), stream);
  return stream.rowCount;
}

export async function open(server: SqlServer): Promise<WorkflowDatabase> {
  const connection = await connect(server);
  const database = basicsOf(connection, typeOf);
  // With these keep-alives, the server ends the session and frees its locks within a minute of this machine vanishing.
  await database.execute(`set standard_conforming_strings = on; set intervalstyle = postgres;
    set datestyle = 'ISO, YMD'; set client_min_messages = error;
    set tcp_keepalives_idle = 30; set tcp_keepalives_interval = 10; set tcp_keepalives_count = 3`);
  // Makes the server cancel a long statement whose client has died. Older servers, and those on Windows, cannot.
  await database.execute('set client_connection_check_interval = 5000').catch(() => {});
  const value = async (expression: string) => (await database.rows(`select ${expression}`))[0]![0];
  const lockOf = (name: string) => `hashtextextended(${literal(name)}, 0)`;
  return {
    ...database,
    timeZone: server.timeZone,
    extract: (query, engine) => extract(connection, query, engine),
    typeFor: ({ type }) => mappedType(type, NEW_TYPES) ?? (isNested(type) ? 'jsonb' : 'text'),
    load: (table, columns, query, engine) => load(connection.client, table, columns, query, engine),
    receipt: async () => (await value('txid_current()'))!,
    async wasCommitted(receipt) {
      for (;;) {
        const status = await value(`txid_status(${BigInt(receipt)})`);
        if (status !== 'in progress') return status === 'committed';
        await sleep(200);
      }
    },
    tryLock: async (name) => (await value(`pg_try_advisory_lock(${lockOf(name)})`)) === 'true',
    // A shared lock that ends with this statement, so that two readers do not take each other for a run.
    isLocked: async (name) => (await value(`pg_try_advisory_xact_lock_shared(${lockOf(name)})`)) === 'false',
  };
}
