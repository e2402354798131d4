import * as z from 'zod';
import { empty, flag, pageOf, pageQuery } from '../../client/hal.ts';
import { path } from '../../client/http.ts';
import {
  type AppDetails,
  appDetails,
  type AppRegistration,
  appRegistration,
  appType,
} from '../../client/schemas/apps.ts';
import type { ServerContext } from '../context.ts';
import { exposedPaths } from '../exposure.ts';
import { repeatWhileLeading } from '../leader-loop.ts';
import { loadAppList } from '../registry/app-list.ts';
import type { RegisteredApp } from '../registry/catalog.ts';
import { listOptions } from '../registry/options.ts';
import { maskUri } from '../../core/secrets.ts';
import type { Api } from './api.ts';
import { refuseLastSlash } from './http/errors.ts';
import { type Linking, pageOfAll, selfLink, sortedBy, sortOf } from './http/hal.ts';

export function registrationResource(request: Linking, app: RegisteredApp): AppRegistration {
  const { name, type, version } = app;
  return {
    name,
    type,
    uri: maskUri(app.uri),
    metaDataUri: app.metadataUri && maskUri(app.metadataUri),
    version,
    defaultVersion: app.isDefault,
    versions: app.versions,
    label: null,
    description: app.manifest.description,
    _links: selfLink(request, path`/apps/${type}/${name}/${version}`),
  };
}

function detailsResource(request: Linking, app: RegisteredApp): AppDetails {
  const { manifest, type } = app;
  return {
    ...registrationResource(request, app),
    options: listOptions(manifest),
    shortDescription: manifest.description,
    inboundPortNames: type === 'processor' || type === 'sink' ? ['input'] : [],
    outboundPortNames: type === 'processor' || type === 'source' ? ['output'] : [],
    optionGroups: {},
    manifest,
  };
}

const CLEANUP_INTERVAL_MS = 600_000;
const view = { role: 'view' } as const;
// Whoever may register an app may run code.
const admin = { role: 'admin' } as const;
const refuseEmptyName = refuseLastSlash('NoSuchAppRegistration', "an app's name or version");
const registrations = pageOf('appRegistration', appRegistration);
const byName = z.object({ type: appType, name: z.string() });
const byVersion = byName.extend({ version: z.string() });
const force = flag.describe('Replace a version that is registered already.');
const SORTABLE = {
  name: 'name',
  type: 'type',
  version: 'version',
  uri: 'uri',
  defaultVersion: 'defaultVersion',
} as const;

const filters = pageQuery.extend({
  type: z.preprocess((type) => type || undefined, appType.optional()),
  search: z.string().default('').describe('Part of the name.'),
  version: z.string().optional(),
  defaultVersion: flag.describe('Only default versions.'),
});

const oneApp = z.object({
  uri: z.string().describe('`file:`, `npm:`, `docker:`, `maven://`, `https:` or `builtin:`.'),
  'metadata-uri': z.string().optional().describe("Where a Spring app's options are described."),
  bootVersion: z
    .preprocess((version) => version || undefined, z.enum(['2', '3', '4']).optional())
    .describe("Of a Spring task's image. A jar tells its own."),
  force,
});

const appList = pageQuery.extend({
  uri: z.string().optional().describe('A `file:` or `https:` URI of the list.'),
  apps: z.string().optional().describe('The list itself: lines of `type.name=uri`.'),
  force,
});

export function appRoutes(api: Api, server: ServerContext): void {
  const { registry, settings, snapshots } = server;
  repeatWhileLeading(server, 'Removing unused snapshots', CLEANUP_INTERVAL_MS, () =>
    snapshots.removeUnused(),
  );

  api.get(
    '/apps',
    {
      config: view,
      schema: {
        summary: 'Lists apps, a row for each version.',
        querystring: filters,
        response: { 200: registrations },
      },
    },
    async (request) => {
      const { type, search, version, defaultVersion } = request.query;
      const found = (await registry.catalog()).all
        .filter((app) => (!type || app.type === type) && (!version || app.version === version))
        .filter(
          (app) =>
            (app.isDefault || !defaultVersion) && app.name.toLowerCase().includes(search.toLowerCase()),
        )
        .map((app) => registrationResource(request, app));
      return pageOfAll(request, 'appRegistration', sortedBy(found, sortOf(request.query, SORTABLE, 'name')));
    },
  );

  api.post(
    '/apps',
    {
      config: admin,
      schema: {
        summary: 'Registers a list of apps, all or none.',
        querystring: appList,
        response: { 201: registrations },
      },
    },
    async (request, reply) => {
      const saved = await registry.registerAll(
        await loadAppList(request.query, exposedPaths(settings)),
        request.query.force,
        request.caller.name,
      );
      const resources = saved.map((app) => registrationResource(request, app));
      return reply.code(201).send(pageOfAll(request, 'appRegistration', resources));
    },
  );

  api.delete(
    '/apps',
    {
      config: admin,
      onRequest: refuseEmptyName,
      schema: { summary: 'Unregisters every app that is not in use.', response: { 200: empty } },
    },
    async (request, reply) => {
      await registry.unregisterUnused(request.caller.name);
      return reply.send();
    },
  );

  for (const [url, params, which] of [
    ['/apps/:type/:name', byName, "an app's default version"],
    ['/apps/:type/:name/:version', byVersion, 'a version of an app'],
  ] as const) {
    api.get(
      url,
      {
        config: view,
        schema: { summary: `Describes ${which}, with its options.`, params, response: { 200: appDetails } },
      },
      async (request) => detailsResource(request, await registry.describe(request.params)),
    );

    const summary =
      params === byName ? 'Registers an app under the version that its URI names.' : `Registers ${which}.`;
    api.post(
      url,
      { config: admin, schema: { summary, params, querystring: oneApp, response: { 201: empty } } },
      async ({ params, query, caller }, reply) => {
        const app = {
          ...params,
          uri: query.uri,
          metadataUri: query['metadata-uri'],
          bootVersion: query.bootVersion,
        };
        await registry.register(app, query.force, caller.name);
        return reply.code(201).send();
      },
    );

    api.delete(
      url,
      {
        config: admin,
        async onRequest(request) {
          // SCDF's shell ends the path with a slash when it is given no version.
          if (!request.headers['user-agent']?.startsWith('Apache-HttpClient/'))
            await refuseEmptyName(request);
        },
        schema: { summary: `Unregisters ${which}, unless it is in use.`, params, response: { 200: empty } },
      },
      async (request, reply) => {
        await registry.unregister(request.params, request.caller.name);
        return reply.send();
      },
    );
  }

  api.put(
    '/apps/:type/:name/:version',
    {
      config: admin,
      schema: { summary: 'Makes a version the default.', params: byVersion, response: { 202: empty } },
    },
    async (request, reply) => {
      await registry.setDefault(request.params, request.caller.name);
      return reply.code(202).send();
    },
  );
}
