import type { Kysely } from 'kysely';
import type { Migrations } from '../dialect.ts';

export interface ServerTables {
  sharedValues: { name: string; value: string };
  /** One row: the lease of the server that reconciles. */
  leader: { id: number; holder: string; expiresAt: number };
}

export const serverMigrations: Migrations = {
  'server-1': (db, types) => [
    db.schema
      .createTable('sharedValues')
      .addColumn('name', types.name(), (column) => column.primaryKey())
      .addColumn('value', types.text, (column) => column.notNull()),
    db.schema
      .createTable('leader')
      .addColumn('id', types.integer, (column) => column.primaryKey())
      .addColumn('holder', types.name(), (column) => column.notNull())
      .addColumn('expiresAt', types.bigint, (column) => column.notNull()),
    (db as Kysely<ServerTables>).insertInto('leader').values({ id: 1, holder: '', expiresAt: 0 }),
  ],
};
