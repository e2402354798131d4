import type { Socket } from 'node:net';
import mysql from 'mysql2';
import { PermanentError } from '../../core/errors.ts';
import {
  type Connection,
  CONNECT_TIMEOUT_MS,
  dropWhenSilent,
  KEEP_ALIVE_MS,
  type Row,
  type SqlValue,
} from './connection.ts';
import { columnOf } from './mysql-types.ts';
import { negotiateTls, tlsOptions } from './tls.ts';
import type { SqlServer } from './url.ts';
import { learnZone, parseOffset, SessionZone, UTC } from './zone.ts';

/** Decimals, 64-bit integers, times and JSON arrive as text. */
const EXACT_VALUES = {
  supportBigNumbers: true,
  bigNumberStrings: true,
  dateStrings: true,
  jsonStrings: true,
};

export function configOf(server: SqlServer, secure: boolean): mysql.ConnectionOptions {
  const { host, port, database, user, password, allowPublicKeyRetrieval } = server;
  return {
    ...(host.startsWith('/') ? { socketPath: host } : { host, port }),
    database,
    user,
    password,
    ...(allowPublicKeyRetrieval && { allowPublicKeyRetrieval }),
    ssl: secure ? { ...tlsOptions(server), verifyIdentity: server.tls === 'verify-full' } : undefined,
    connectTimeout: CONNECT_TIMEOUT_MS,
    keepAliveInitialDelay: KEEP_ALIVE_MS,
    // The server allows 16,382 for all of its clients together.
    maxPreparedStatements: 64,
    // Otherwise a server may ask for any file of this machine.
    flags: ['-LOCAL_FILES'],
  };
}

const socketOf = (connection: object) => (connection as { stream: Socket }).stream;

/** A pool for a query builder, with the driver's own conversions of values. It fails unless the server answers. */
export function openPool(
  server: SqlServer,
  extra: mysql.PoolOptions,
  silenceMs: number,
): Promise<mysql.Pool> {
  return negotiateTls(server, async (secure) => {
    const pool = mysql.createPool({ ...configOf(server, secure), ...extra });
    pool.on('connection', (connection) => dropWhenSilent(socketOf(connection), silenceMs));
    (await pool.promise().getConnection()).release();
    return pool;
  });
}

async function offsetsAt(driver: mysql.Connection, instants: number[]): Promise<number[]> {
  const list = instants.map((at) => `timestampdiff(second, '1970-01-01', from_unixtime(${at})) - ${at}`);
  const [rows] = await driver
    .promise()
    .query<mysql.RowDataPacket[][]>({ sql: `select ${list.join()}`, rowsAsArray: true });
  return rows[0]!.map(Number);
}

/** The session is strict whatever the server's own mode, so a value that is out of range or too long is an error. */
async function openSession(server: SqlServer, secure: boolean, extra: mysql.ConnectionOptions) {
  const driver = mysql.createConnection({ ...configOf(server, secure), ...EXACT_VALUES, ...extra });
  // A lost connection fails its queries. Without a listener, its error event would also end the process.
  driver.on('error', () => {});
  try {
    const session = driver.promise();
    await session.query("set sql_mode = concat_ws(',', nullif(@@sql_mode, ''), 'STRICT_ALL_TABLES')");
    // The server knows zones by name only if its time zone tables are loaded.
    if (server.timeZone)
      await session.execute('set time_zone = ?', [server.timeZone.replace(/^UTC$/i, '+00:00')]);
    const [[settings]] = await session.query<mysql.RowDataPacket[]>(
      "select @@max_allowed_packet as bytes, if(@@time_zone = 'SYSTEM', @@system_time_zone, @@time_zone) as zone",
    );
    const name = String(settings!.zone);
    // A system's zone such as "-03" is only the abbreviation that it has today.
    const isFixed = /^[+-]\d\d:\d\d$/.test(name);
    const zone =
      name === 'UTC'
        ? UTC
        : isFixed
          ? new SessionZone(parseOffset(name))
          : await learnZone((at) => offsetsAt(driver, at));
    return { driver, zone, maxBytes: Number(settings!.bytes) };
  } catch (error) {
    driver.destroy();
    throw error;
  }
}

/** The driver sends every number as a double, which a decimal column would take inexactly. */
function bound(value: SqlValue): Exclude<SqlValue, Uint8Array | bigint> | Buffer {
  if (value instanceof Uint8Array) return Buffer.from(value.buffer, value.byteOffset, value.length);
  const inexact = typeof value === 'bigint' || (typeof value === 'number' && (value | 0) !== value);
  return inexact ? String(value) : value;
}

/** The server would hang up on a larger packet, which looks like an outage and would be retried for ever. */
function checkSize(values: ReturnType<typeof bound>[], maxBytes: number): void {
  let bytes = 0;
  for (const value of values)
    bytes += 12 + (typeof value === 'string' || Buffer.isBuffer(value) ? Buffer.byteLength(value) : 0);
  if (bytes > maxBytes)
    throw new PermanentError(`The row has ${bytes} bytes, and max_allowed_packet is ${maxBytes}.`);
}

/** Unless `extra` allows `multipleStatements`, a script runs in a session of its own. */
export async function connect(server: SqlServer, extra: mysql.ConnectionOptions = {}): Promise<Connection> {
  const { driver, zone, maxBytes } = await negotiateTls(server, (secure) =>
    openSession(server, secure, extra),
  );
  const session = driver.promise();
  let selectLimit = Infinity;
  // A query that is read row by row gets no error of its own when the connection is lost.
  let onLost: (error: Error) => void = () => {};
  driver.on('error', (error: Error) => onLost(error));
  const failIfLost = <T>(call: Promise<T>) =>
    new Promise<T>((resolve, reject) => call.then(resolve, (onLost = reject)));

  return {
    kind: 'mysql',
    socket: socketOf(driver),
    async read({ sql, values = [] }, reader, limit) {
      if (limit !== selectLimit)
        await session.query(`set sql_select_limit = ${limit === Infinity ? 'default' : limit}`);
      selectLimit = limit;
      await new Promise((resolve, reject) => {
        let [results, rows] = [0, 0];
        const guarded =
          <T>(listener: (given: T) => void) =>
          (given: T) => {
            try {
              listener(given);
            } catch (error) {
              reject(error);
              driver.destroy();
            }
          };
        const onFields = (fields?: mysql.FieldPacket[]) => {
          if (!fields) return;
          if (results++ > 0) throw new Error('The query gives several results');
          reader.columns(fields.map((field) => columnOf(field, zone)));
        };
        const onRow = (row: unknown) => Array.isArray(row) && rows++ < limit && reader.row(row as Row);
        onLost = reject;
        driver
          .execute({ sql, rowsAsArray: true }, values.map(bound))
          .on('fields', guarded(onFields))
          .on('result', guarded(onRow))
          .on('error', reject)
          .on('end', () => resolve(undefined));
      });
    },
    async run({ sql, values }) {
      if (!values) return (await failIfLost(session.query<mysql.ResultSetHeader>(sql)))[0].affectedRows;
      const sent = values.map(bound);
      checkSize(sent, maxBytes);
      return (await failIfLost(session.execute<mysql.ResultSetHeader>(sql, sent)))[0].affectedRows;
    },
    async script(sql) {
      if (!extra.multipleStatements) {
        const other = await connect(server, { multipleStatements: true });
        return other.script(sql).finally(() => other.close());
      }
      const [results] = await failIfLost(session.query<mysql.ResultSetHeader[]>(sql));
      return [results].flat().reduce((sum, result) => sum + Number(result.affectedRows ?? 0), 0);
    },
    zone: async () => zone,
    async close() {
      driver.end();
      // A server that has gone silent would never confirm the end.
      socketOf(driver).destroySoon();
      onLost(new Error('Connection terminated'));
    },
  };
}
