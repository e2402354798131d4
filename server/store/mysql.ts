import { CompiledQuery, MysqlDialect, sql } from 'kysely';
import { createPool } from 'mysql2';
import { CONNECT_TIMEOUT_MS, type StoreDialect } from './dialect.ts';

// As PostgreSQL behaves, whatever this server's own defaults are.
const SESSION = [
  'set session transaction isolation level read committed',
  "set session sql_mode = 'STRICT_ALL_TABLES', time_zone = '+00:00'",
];

export function createDialect(url: string): StoreDialect {
  const pool = createPool({ uri: url, connectTimeout: CONNECT_TIMEOUT_MS, keepAliveInitialDelay: 10_000 });
  return {
    kind: 'mysql',
    kysely: new MysqlDialect({
      pool,
      async onCreateConnection(connection) {
        for (const statement of SESSION) await connection.executeQuery(CompiledQuery.raw(statement));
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
