import type { AppType } from '../plan/manifest.ts';
import type { Page } from './hal.ts';
import { type Http, path } from './http.ts';
import type { AppDetails, AppRegistration } from './schemas/apps.ts';

/** Without a version, the app's default one. */
export interface AppId {
  type: AppType;
  name: string;
  version?: string;
}

const pathOf = ({ type, name, version }: AppId) =>
  version === undefined ? path`/apps/${type}/${name}` : path`/apps/${type}/${name}/${version}`;

export function appsClient(http: Http) {
  return {
    list: (query: { type?: AppType; search?: string; version?: string; defaultVersion?: boolean } = {}) =>
      http.all<AppRegistration>('/apps', 'appRegistration', query),
    get: (app: AppId) => http.json<AppDetails>('GET', pathOf(app)),
    register: (app: AppId & { uri: string; metadataUri?: string; bootVersion?: string; force?: boolean }) =>
      http.send('POST', pathOf(app), {
        form: {
          uri: app.uri,
          'metadata-uri': app.metadataUri,
          bootVersion: app.bootVersion,
          force: app.force,
        },
      }),
    /** Registers a list of `type.name=uri` lines, given as text or by its URI, and returns what was saved. */
    async import(form: ({ apps: string } | { uri: string }) & { force?: boolean }) {
      const saved = await http.json<Page<'appRegistration', AppRegistration>>('POST', '/apps', {
        query: { size: 2000 },
        form,
      });
      return saved._embedded?.appRegistrationResourceList ?? [];
    },
    setDefault: (app: Required<AppId>) => http.send('PUT', pathOf(app)),
    unregister: (app: AppId) => http.send('DELETE', pathOf(app)),
    /** Keeps those that are in use. */
    unregisterAll: () => http.send('DELETE', '/apps'),
  };
}
