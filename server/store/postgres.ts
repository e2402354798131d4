import type { Socket } from 'node:net';
import { CompiledQuery, PostgresDialect, sql } from 'kysely';
import pg from 'pg';
import { CONNECT_TIMEOUT_MS, dropWhenSilent, type StoreDialect } from './dialect.ts';

export function createDialect(url: string, silenceMs: number): StoreDialect {
  const types = new pg.TypeOverrides();
  types.setTypeParser(pg.types.builtins.INT8, Number);
  const pool = new pg.Pool({
    connectionString: url,
    application_name: 'millrace',
    connectionTimeoutMillis: CONNECT_TIMEOUT_MS,
    types,
  });
  // A lost connection fails its query and leaves the pool. Unheard, its event would also end the process.
  pool.on('error', () => {});
  pool.on('connect', (client) => {
    client.on('error', () => {});
    dropWhenSilent(client.connection.stream as Socket, silenceMs);
  });
  return {
    kind: 'postgres',
    kysely: new PostgresDialect({
      pool,
      // Frees the locks of a server that vanished in the middle of a transaction.
      async onCreateConnection(connection) {
        await connection.executeQuery(
          CompiledQuery.raw(`set idle_in_transaction_session_timeout = ${silenceMs}`),
        );
      },
    }),
    now: sql`cast(extract(epoch from clock_timestamp()) * 1000 as bigint)`,
    columnTypes: async () => ({
      name: (length = 255) => sql`varchar(${sql.lit(length)}) collate "C"`,
      text: sql`text`,
      integer: 'integer',
      bigint: 'bigint',
      id: 'bigserial',
      generated: (column) => column.primaryKey(),
    }),
  };
}
