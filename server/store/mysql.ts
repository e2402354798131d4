import type { Socket } from 'node:net';
import { CompiledQuery, MysqlDialect, sql } from 'kysely';
import { createPool } from 'mysql2';
import { CONNECT_TIMEOUT_MS, dropWhenSilent, type StoreDialect } from './dialect.ts';

// As PostgreSQL behaves, whatever this server's own defaults are.
const SESSION = [
  'set session transaction isolation level read committed',
  "set session sql_mode = 'STRICT_ALL_TABLES', time_zone = '+00:00'",
];

/** The driver's own default accepts a trusted certificate of any host. */
function verifyingHost(url: string): string {
  const parsed = new URL(url);
  const ssl = parsed.searchParams.get('ssl');
  if (ssl !== 'true' && !ssl?.startsWith('{')) return url;
  parsed.searchParams.set('ssl', JSON.stringify({ verifyIdentity: true, ...(JSON.parse(ssl) as object) }));
  return parsed.href;
}

export function createDialect(url: string, silenceMs: number): StoreDialect {
  const pool = createPool({ uri: verifyingHost(url), connectTimeout: CONNECT_TIMEOUT_MS });
  pool.on('connection', (connection) => {
    if ('stream' in connection) dropWhenSilent(connection.stream as Socket, silenceMs);
  });
  // Frees the locks of a server that vanished in the middle of a transaction.
  const session = [...SESSION, `set session wait_timeout = ${Math.ceil(silenceMs / 1000) + 1}`];
  return {
    kind: 'mysql',
    kysely: new MysqlDialect({
      pool,
      async onCreateConnection(connection) {
        for (const statement of session) await connection.executeQuery(CompiledQuery.raw(statement));
      },
    }),
    now: sql`cast(unix_timestamp(now(3)) * 1000 as signed)`,
    async columnTypes(db) {
      // The usual collations ignore case or trailing spaces, and the two products name the exact one differently.
      const { rows } = await sql<{ version: string }>`select version() as version`.execute(db);
      const exact = sql.raw(rows[0]?.version.includes('MariaDB') ? 'utf8mb4_nopad_bin' : 'utf8mb4_0900_bin');
      return {
        name: (length = 255) => sql`varchar(${sql.lit(length)}) character set utf8mb4 collate ${exact}`,
        text: sql`longtext character set utf8mb4 collate ${exact}`,
        integer: 'integer',
        bigint: 'bigint',
        id: 'bigint',
        generated: (column) => column.primaryKey().autoIncrement(),
      };
    },
  };
}
