import * as z from 'zod';
import { flag } from '../../../client/hal.ts';
import { path } from '../../../client/http.ts';
import { platformInfo, streamDeployment, streamRelease } from '../../../client/schemas/streams.ts';
import type { StreamContext } from '../../streams/context.ts';
import { findRelease, findStream } from '../../streams/lookup.ts';
import { historyEntry, manifestOf, propertiesByLabel } from '../../streams/releases/manifest.ts';
import { effectiveDefinition } from '../../streams/inspect/masked.ts';
import { liveView } from '../../streams/inspect/view.ts';
import type { Api } from '../api.ts';
import { selfLink } from '../http/hal.ts';
import { sendText } from '../http/text.ts';
import { byName, view as config } from './common.ts';

const PLATFORMS = {
  local: "Processes on the server's machine.",
  docker: 'Docker containers.',
  kubernetes: 'Kubernetes pods.',
};

export const describePlatforms = (server: StreamContext['server']) =>
  [...server.platforms].map(([name, { type }]) => ({
    name,
    type,
    description: PLATFORMS[type],
    options: [],
  }));

export function releaseRoutes(api: Api, context: StreamContext): void {
  const { store, server } = context;

  api.get(
    '/streams/deployments/:name',
    {
      config,
      schema: {
        summary: 'Shows the deployment properties of a stream.',
        params: byName,
        querystring: z.object({
          'reuse-deployment-properties': flag.describe('If it is undeployed, those of its last release.'),
        }),
        response: { 200: streamDeployment },
      },
    },
    async (request) => {
      const record = await findStream(request.params.name, context);
      const { name, description, intent } = record;
      const history =
        !intent.current && request.query['reuse-deployment-properties'] ? await store.history(name) : [];
      const release = intent.current ?? history.find(({ status }) => status !== 'FAILED')?.release;
      const catalog = await server.registry.catalog();
      const { status, statusDescription } = await liveView(record, context);
      return {
        streamName: name,
        dslText: effectiveDefinition(record, catalog),
        description,
        status,
        statusDescription,
        deploymentProperties: release ? JSON.stringify(propertiesByLabel(release, catalog)) : '',
        _links: selfLink(request, path`/streams/deployments/${name}`),
      };
    },
  );

  api.get(
    '/streams/deployments/history/:name',
    {
      config,
      schema: {
        summary: "Lists a stream's releases, the newest first.",
        params: byName,
        response: { 200: z.array(streamRelease) },
      },
    },
    async ({ params: { name } }) => {
      const record = await findStream(name, context);
      const catalog = await server.registry.catalog();
      const { status, statusDescription: reason } = await liveView(record, context);
      // A first deployment is retried without end, so its failure is not stored. It is taken from the live status.
      const failing =
        ['failed', 'partial'].includes(status) && !record.intent.proven ? record.intent.current : undefined;
      return (await store.history(name)).map((stored) =>
        historyEntry(
          stored.version === failing?.version ? { ...stored, status: 'FAILED', reason } : stored,
          catalog,
        ),
      );
    },
  );

  api.get(
    '/streams/deployments/manifest/:name/:version',
    {
      config,
      schema: {
        summary:
          'Gives a release as YAML, in a JSON string if JSON is accepted. Version 0 is the one in force.',
        params: byName.extend({ version: z.coerce.number().int().min(0) }),
        response: { 200: z.string() },
      },
    },
    async ({ params: { name, version } }, reply) => {
      const { current } = (await findStream(name, context)).intent;
      const release = await findRelease(name, version, context, (each) =>
        current ? each.version === current.version : each.status !== 'FAILED',
      );
      return sendText(reply, manifestOf(release, await server.registry.catalog()));
    },
  );

  api.get(
    '/streams/deployments/platform/list',
    {
      config,
      schema: {
        summary: 'Lists the platforms, the default one first.',
        response: { 200: z.array(platformInfo) },
      },
    },
    async () => describePlatforms(server),
  );
}
