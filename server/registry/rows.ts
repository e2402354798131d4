import { randomUUID } from 'node:crypto';
import type { ExpressionBuilder } from 'kysely';
import type { AppId } from '../../client/apps.ts';
import type { ResolvedApp } from '../../plan/spec.ts';
import { exclusively, sharedValue } from '../store/queries.ts';
import type { Database, Tables } from '../store/tables.ts';

/** Every write to the apps goes through this, so that all servers notice. */
export function changeApps<Result>(
  db: Database,
  change: (trx: Database) => Promise<Result>,
): Promise<Result> {
  return exclusively(db, 'apps', change);
}

export const appsRevision = (db: Database) => sharedValue(db, 'apps', randomUUID);

export function rowOf({ type, name, version }: Required<AppId>) {
  return (row: ExpressionBuilder<Tables, 'apps'>) => row.and({ type, name, version });
}

/** Adds or replaces the version. It becomes the default if the app has none. */
export async function saveApp(trx: Database, app: ResolvedApp & { metadataUri?: string }): Promise<void> {
  const { type, name, version, uri } = app;
  await trx.deleteFrom('apps').where(rowOf(app)).execute();
  const current = await trx
    .selectFrom('apps')
    .select('version')
    .where((row) => row.and({ type, name, isDefault: 1 }))
    .executeTakeFirst();
  await trx
    .insertInto('apps')
    .values({
      type,
      name,
      version,
      uri,
      metadataUri: app.metadataUri || null,
      isDefault: current ? 0 : 1,
      manifest: JSON.stringify(app.manifest),
    })
    .execute();
}
