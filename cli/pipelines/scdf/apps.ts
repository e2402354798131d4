// Which of an SCDF server's apps Millrace has built in, and which it must register.
import { maskUri } from '../../../core/secrets.ts';
import type { AppType } from '../../../plan/manifest.ts';
import type { Catalog } from '../../../plan/streams/plan.ts';
import { offlineCatalog } from '../check.ts';
import type { ScdfApp } from './read.ts';

const PUBLISHED_BY_SPRING =
  /org[./]springframework[./]cloud[./](?:stream|task)[./]app\b|\bspringcloud(?:stream|task)\/|\/io\.spring:/;

export class ImportedApps {
  /** Each app's default version comes first, since the first that is registered becomes the default. */
  readonly own: ScdfApp[];
  readonly catalog: Catalog;
  readonly #all: ScdfApp[];
  readonly #builtIn = offlineCatalog();

  constructor(all: ScdfApp[]) {
    this.#all = all;
    this.own = all
      .filter((app) => app.name !== 'composed-task-runner' && !this.#isBuiltIn(app))
      .toSorted((a, b) => Number(b.defaultVersion) - Number(a.defaultVersion));
    const defaults = this.own.filter(({ defaultVersion }) => defaultVersion);
    this.catalog = offlineCatalog(defaults.map(({ type, name }) => ({ type, name, foreign: true })));
  }

  #isBuiltIn({ type, name, uri }: ScdfApp): boolean {
    return PUBLISHED_BY_SPRING.test(uri) && this.#builtIn.find(type, name) !== undefined;
  }

  /** The version that a stage or step must name, if Millrace's default would be another app than SCDF ran. */
  versionToPin(type: AppType, name: string, deployed?: string): string | undefined {
    const versions = this.#all.filter((app) => app.type === type && app.name === name);
    const app = versions.find((each) => (deployed ? each.version === deployed : each.defaultVersion));
    if (!app || !this.own.includes(app)) return undefined;
    return app.defaultVersion && !this.#builtIn.find(type, name) ? undefined : app.version;
  }

  /** In the form that `app import` reads. A password in a URI is masked. */
  list(): string {
    return this.own
      .flatMap(({ type, name, uri, metaDataUri, bootVersion, defaultVersion }) => [
        `${type}.${name}=${maskUri(uri)}\n`,
        ...(metaDataUri ? [`${type}.${name}.metadata=${maskUri(metaDataUri)}\n`] : []),
        ...(type === 'task' && defaultVersion ? [`task.${name}.bootVersion=${bootVersion ?? 2}\n`] : []),
      ])
      .join('');
  }
}
