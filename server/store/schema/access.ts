import type { Generated } from 'kysely';
import type { AuditAction, AuditOperation, Role } from '../../../client/schemas/access.ts';
import type { Migrations } from '../dialect.ts';

export interface AccessTables {
  tokens: {
    name: string;
    hash: string;
    role: Role;
    createdBy: string;
    createdAt: number;
    expiresAt: number | null;
  };
  secrets: { name: string; sealed: string; updatedAt: number };
  /** Values that were replaced or deleted, for as long as a log may show them. */
  formerSecrets: { name: string; sealed: string; endedAt: number };
  auditRecords: {
    id: Generated<number>;
    createdBy: string;
    createdAt: number;
    action: AuditAction;
    operation: AuditOperation;
    subject: string;
    data: string;
    platform: string | null;
  };
}

export const accessMigrations: Migrations = {
  'access-1': (db, types) => [
    db.schema
      .createTable('tokens')
      .addColumn('name', types.name(), (column) => column.primaryKey())
      .addColumn('hash', types.name(64), (column) => column.notNull().unique())
      .addColumn('role', types.name(16), (column) => column.notNull())
      .addColumn('createdBy', types.text, (column) => column.notNull())
      .addColumn('createdAt', types.bigint, (column) => column.notNull())
      .addColumn('expiresAt', types.bigint),
    db.schema
      .createTable('secrets')
      .addColumn('name', types.name(), (column) => column.primaryKey())
      .addColumn('sealed', types.text, (column) => column.notNull())
      .addColumn('updatedAt', types.bigint, (column) => column.notNull()),
    db.schema
      .createTable('auditRecords')
      .addColumn('id', types.id, types.generated)
      .addColumn('createdBy', types.text, (column) => column.notNull())
      .addColumn('createdAt', types.bigint, (column) => column.notNull())
      .addColumn('action', types.name(32), (column) => column.notNull())
      .addColumn('operation', types.name(32), (column) => column.notNull())
      .addColumn('subject', types.text, (column) => column.notNull())
      .addColumn('data', types.text, (column) => column.notNull())
      .addColumn('platform', types.name()),
    db.schema.createIndex('auditRecordsByTime').on('auditRecords').column('createdAt'),
  ],
  'access-2': (db, types) => [
    db.schema
      .createTable('formerSecrets')
      .addColumn('name', types.name(), (column) => column.notNull())
      .addColumn('sealed', types.text, (column) => column.notNull())
      .addColumn('endedAt', types.bigint, (column) => column.notNull()),
  ],
};
