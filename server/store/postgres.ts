import { PostgresDialect, sql } from 'kysely';
import pg from 'pg';
import { CONNECT_TIMEOUT_MS, type StoreDialect } from './dialect.ts';

export function createDialect(url: string): StoreDialect {
  const types = new pg.TypeOverrides();
  types.setTypeParser(pg.types.builtins.INT8, Number);
  const pool = new pg.Pool({
    connectionString: url,
    application_name: 'millrace',
    connectionTimeoutMillis: CONNECT_TIMEOUT_MS,
    keepAlive: true,
    keepAliveInitialDelayMillis: 10_000,
    types,
  });
  // A lost connection fails its query and leaves the pool. Unheard, its event would also end the process.
  pool.on('error', () => {}).on('connect', (client) => client.on('error', () => {}));
  return {
    kind: 'postgres',
    kysely: new PostgresDialect({ pool }),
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
