import type { AppId } from '../../client/apps.ts';
import type { AuditAction } from '../../client/schemas/access.ts';
import type { AppType } from '../../plan/manifest.ts';
import type { ResolvedApp } from '../../plan/spec.ts';
import type { Audit } from '../audit.ts';
import { ApiError } from '../errors.ts';
import type { Database } from '../store/tables.ts';
import { Catalog, type RegisteredApp } from './catalog.ts';
import { checkSource, checkSameArtifact } from './checks.ts';
import { type AppSource, readManifest } from './readers.ts';
import { appsRevision, changeApps, rowOf, saveApp } from './rows.ts';
import { maskUri, parseAppUri } from './uri.ts';

export interface AppUse extends Required<AppId> {
  /** Such as `stream "orders"`. */
  user: string;
}

function usersOf(app: RegisteredApp, uses: AppUse[]): string[] {
  // An upgrade renames a built-in app's version under the streams that run it.
  const isThis = (version: string) =>
    version === app.version || (app.uri.startsWith('builtin:') && !app.versions.includes(version));
  const found = uses.filter(
    ({ type, name, version }) => type === app.type && name === app.name && isThis(version),
  );
  return [...new Set(found.map((use) => use.user))];
}

export class Registry {
  readonly #db: Database;
  readonly #audit: Audit;
  readonly #users: (() => Promise<AppUse[]>)[] = [];
  #cached: { revision: string; catalog: Catalog } | undefined;

  constructor(db: Database, audit: Audit) {
    this.#db = db;
    this.#audit = audit;
  }

  /** Costs one small query while nothing has changed. Not for use in a transaction. */
  async catalog(): Promise<Catalog> {
    const revision = await appsRevision(this.#db);
    if (this.#cached?.revision === revision) return this.#cached.catalog;
    const catalog = await Catalog.read(this.#db);
    this.#cached = { revision, catalog };
    return catalog;
  }

  async find(type: AppType, name: string, version?: string): Promise<RegisteredApp | undefined> {
    return (await this.catalog()).find(type, name, version);
  }

  /** What the function lists cannot be unregistered. */
  addUsers(list: () => Promise<AppUse[]>): void {
    this.#users.push(list);
  }

  async register(source: AppSource, force: boolean, by: string): Promise<void> {
    const { type, name } = source;
    if (source.version === undefined) checkSameArtifact(source, (await this.catalog()).exact({ type, name }));
    if ((await this.registerAll([source], force, by)).length > 0) return;
    throw new ApiError(409, 'AppAlreadyRegistered', {
      message: `The ${type} "${name}" is already registered with version ${source.version ?? parseAppUri(source.uri).version}.`,
      remedy: 'Register it as another version, or replace it with --force.',
    });
  }

  /** Saves all or none, and returns those that were new or forced. */
  async registerAll(sources: AppSource[], force: boolean, by: string): Promise<RegisteredApp[]> {
    const versioned = sources.map((source) => ({
      ...source,
      version: source.version ?? parseAppUri(source.uri).version,
    }));
    versioned.forEach(checkSource);
    const wanted = <App extends AppId>(apps: App[], catalog: Catalog) =>
      apps.filter((app) => force || !catalog.exact(app));

    // Reading may take seconds, so it happens before other changes are held up.
    const read: (AppSource & ResolvedApp)[] = [];
    for (const source of wanted(versioned, await this.catalog()))
      read.push({ ...source, manifest: await readManifest(source) });

    return changeApps(this.#db, async (trx) => {
      const before = await Catalog.read(trx);
      const saved = wanted(read, before);
      for (const app of saved) {
        await saveApp(trx, app);
        await this.#record(before.exact(app) ? 'UPDATE' : 'CREATE', app, by, trx);
      }
      const after = await Catalog.read(trx);
      return saved.map((app) => after.get(app));
    });
  }

  setDefault(id: Required<AppId>, by: string): Promise<void> {
    return changeApps(this.#db, async (trx) => {
      const app = (await Catalog.read(trx)).get(id);
      await trx
        .updateTable('apps')
        .set({ isDefault: 0 })
        .where((row) => row.and({ type: id.type, name: id.name }))
        .execute();
      await trx.updateTable('apps').set({ isDefault: 1 }).where(rowOf(app)).execute();
      await this.#record('UPDATE', app, by, trx, { defaultVersion: true });
    });
  }

  unregister(id: AppId, by: string): Promise<void> {
    return this.#remove(by, (catalog, uses) => {
      const app = catalog.get(id);
      const users = usersOf(app, uses);
      if (users.length === 0) return [app];
      throw new ApiError(409, 'UnregisterApp', {
        message: `Version ${app.version} of the ${app.type} "${app.name}" is used by ${users.join(', ')}.`,
        remedy: 'Undeploy that first, or update it to another version.',
      });
    });
  }

  unregisterUnused(by: string): Promise<void> {
    return this.#remove(by, (catalog, uses) => catalog.all.filter((app) => usersOf(app, uses).length === 0));
  }

  async #remove(by: string, choose: (catalog: Catalog, uses: AppUse[]) => RegisteredApp[]): Promise<void> {
    const uses = (await Promise.all(this.#users.map((list) => list()))).flat();
    await changeApps(this.#db, async (trx) => {
      for (const app of choose(await Catalog.read(trx), uses)) {
        await trx.deleteFrom('apps').where(rowOf(app)).execute();
        await this.#record('DELETE', app, by, trx);
      }
    });
  }

  #record(
    action: AuditAction,
    { type, name, version, uri }: ResolvedApp,
    by: string,
    trx: Database,
    more = {},
  ) {
    const data = { type, version, uri: maskUri(uri), ...more };
    return this.#audit({ by, action, operation: 'APP_REGISTRATION', subject: name, data }, trx);
  }
}
