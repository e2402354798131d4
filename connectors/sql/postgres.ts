import type { Socket } from 'node:net';
import pg from 'pg';
import Cursor from 'pg-cursor';
import {
  type Connection,
  CONNECT_TIMEOUT_MS,
  dropWhenSilent,
  KEEP_ALIVE_MS,
  type Row,
  type SqlValue,
} from './connection.ts';
import { columnOf, readArrayTypes } from './postgres-types.ts';
import { negotiateTls, tlsOptions } from './tls.ts';
import type { SqlServer } from './url.ts';
import { learnZone } from './zone.ts';

const PAGE_BYTES = 2 * 1024 * 1024;
const FIRST_PAGE_ROWS = 32;
const MAX_PAGE_ROWS = 10_000;

/** Booleans and bytes arrive as such, and every other value as PostgreSQL's text for it. */
const EXACT_VALUES: pg.CustomTypesConfig = {
  getTypeParser: (id) =>
    id === pg.types.builtins.BOOL || id === pg.types.builtins.BYTEA
      ? pg.types.getTypeParser(id)
      : (text: string) => text,
};

export function configOf(server: SqlServer, secure: boolean): pg.ClientConfig {
  const { host, port, database, user, password, options, application = 'millrace' } = server;
  const anyHost = server.tls === 'verify-full' ? {} : { checkServerIdentity: () => undefined };
  return {
    host,
    port,
    database,
    user,
    password,
    options,
    ssl: secure && { ...tlsOptions(server), ...anyHost },
    application_name: application,
    connectionTimeoutMillis: CONNECT_TIMEOUT_MS,
    keepAlive: true,
    keepAliveInitialDelayMillis: KEEP_ALIVE_MS,
  };
}

/** A lost connection fails its queries. Without a listener, its error event would also end the process. */
const ignore = () => {};

async function setUpSession(client: pg.ClientBase, { schema, timeZone }: SqlServer): Promise<void> {
  const settings = {
    datestyle: 'ISO',
    bytea_output: 'hex',
    extra_float_digits: '3',
    search_path: schema,
    // PostgreSQL takes a bare offset in the POSIX way, with the opposite sign.
    timezone: timeZone?.replace(
      /^([+-])([\d:]+)$/,
      (_, sign, time) => `UTC${sign === '+' ? '-' : '+'}${time}`,
    ),
  };
  const given = Object.entries(settings).filter(([, value]) => value);
  const calls = given.map(([name], at) => `set_config('${name}', $${at + 1}, false)`);
  await client.query(
    `select ${calls.join()}`,
    given.map(([, value]) => value),
  );
}

/** A pool for a query builder, with the driver's own conversions of values. It fails unless the server answers. */
export function openPool(server: SqlServer, extra: pg.PoolConfig, silenceMs: number): Promise<pg.Pool> {
  return negotiateTls(server, async (secure) => {
    const onConnect = (client: pg.ClientBase) => {
      dropWhenSilent((client as pg.Client).connection.stream as Socket, silenceMs);
      return setUpSession(client.on('error', ignore), server);
    };
    // oxlint-disable-next-line typescript/no-misused-promises -- The pool awaits it, though its type does not say so.
    const pool = new pg.Pool({ ...configOf(server, secure), onConnect, ...extra }).on('error', ignore);
    (await pool.connect()).release();
    return pool;
  });
}

const fetchRows = (cursor: Cursor<Row>, count: number) =>
  new Promise<{ rows: Row[]; fields?: pg.FieldDef[] }>((resolve, reject) =>
    cursor.read(count, (error, rows, result) =>
      error ? reject(error) : resolve({ rows, fields: result?.fields }),
    ),
  );

const sizeOf = (value: SqlValue) =>
  typeof value === 'string' || value instanceof Uint8Array ? value.length + 16 : 16;

async function openClient(server: SqlServer, secure: boolean) {
  const client = new pg.Client({ ...configOf(server, secure), types: EXACT_VALUES }).on('error', ignore);
  try {
    await client.connect();
    await setUpSession(client, server);
    return { client, arrays: await readArrayTypes(client) };
  } catch (error) {
    client.connection.stream.destroy();
    throw error;
  }
}

/** `client` is for what only PostgreSQL has, such as COPY. */
export async function connect(server: SqlServer): Promise<Connection & { client: pg.Client }> {
  const { client, arrays } = await negotiateTls(server, (secure) => openClient(server, secure));
  const socket = client.connection.stream as Socket;
  // A cursor that is closing does not notice that the connection is gone.
  let onLost: (error: Error) => void = ignore;
  client.on('error', (error) => onLost(error));
  const closeCursor = (cursor: Cursor) =>
    new Promise<void>((resolve, reject) => {
      onLost = reject;
      cursor.close(() => resolve());
    });

  return {
    kind: 'postgres',
    client,
    socket,
    async read({ sql, values = [] }, reader, limit) {
      const cursor = client.query(new Cursor<Row>(sql, [...values], { rowMode: 'array' }));
      // The first page is small. Later ones are sized by the width of the rows so far.
      for (let read = 0, page = FIRST_PAGE_ROWS; read < limit;) {
        const wanted = Math.min(page, limit - read);
        const { rows, fields = [] } = await fetchRows(cursor, wanted);
        if (read === 0) reader.columns(fields.map((field) => columnOf(field, arrays)));
        let bytes = 1;
        for (const row of rows) {
          for (const value of row) bytes += sizeOf(value);
          reader.row(row);
        }
        if (rows.length < wanted) return;
        read += wanted;
        page = Math.min(MAX_PAGE_ROWS, Math.ceil((PAGE_BYTES * wanted) / bytes));
      }
      await closeCursor(cursor);
    },
    run: async ({ sql, values = [] }) => (await client.query(sql, [...values])).rowCount ?? 0,
    async script(sql) {
      const results: pg.QueryResult[] = [await client.query(sql)].flat();
      return results.reduce(
        (sum, { command, rowCount }) => sum + (command === 'SELECT' ? 0 : (rowCount ?? 0)),
        0,
      );
    },
    zone: () =>
      learnZone(async (instants) => {
        const sql = 'select extract(timezone from to_timestamp(unnest($1::float8[]))) as seconds';
        return (await client.query<{ seconds: string }>(sql, [instants])).rows.map(({ seconds }) =>
          Number(seconds),
        );
      }),
    async close() {
      client.end().catch(ignore);
      // A server that has gone silent would never confirm the end.
      socket.destroySoon();
    },
  };
}
