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

const collator = new Intl.Collator('en', { numeric: true });

/** `1.10` is above `1.9`, and a release is above its own pre-releases, such as `1.0-SNAPSHOT`. */
function compareVersions(a: string, b: string): number {
  const release = (version: string) => version.replace(/-.*/, '');
  return (
    collator.compare(release(a), release(b)) || +b.includes('-') - +a.includes('-') || collator.compare(a, b)
  );
}

/** Makes the highest version the default of each app that has none, and returns those versions. */
export async function promoteDefaults(trx: Database) {
  const rows = await trx.selectFrom('apps').select(['type', 'name', 'version', 'uri', 'isDefault']).execute();
  // The last row of each app wins: its default if it has one.
  rows.sort((a, b) => a.isDefault - b.isDefault || compareVersions(a.version, b.version));
  const best = new Map(rows.map((row) => [`${row.type}:${row.name}`, row]));
  const promoted = [...best.values()].filter(({ isDefault }) => !isDefault);
  for (const app of promoted) await trx.updateTable('apps').set({ isDefault: 1 }).where(rowOf(app)).execute();
  return promoted;
}

/** Adds or replaces the version. It becomes the default if the app has none. */
export async function saveApp(
  trx: Database,
  app: ResolvedApp & { metadataUri?: string; bootVersion?: string },
): Promise<void> {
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
      manifest: JSON.stringify({ ...app.manifest, bootVersion: app.bootVersion }),
    })
    .execute();
}
