import * as z from 'zod';
import { commaList, pageOf, pageQuery } from '../../client/hal.ts';
import { path } from '../../client/http.ts';
import { appInstanceStatus, type AppStatus, appStatus, streamStatus } from '../../client/schemas/runtime.ts';
import { suggest } from '../../core/diagnostic.ts';
import { ApiError } from '../errors.ts';
import type { StreamContext } from '../streams/context.ts';
import type { StreamRecord } from '../streams/releases/intent.ts';
import { findStreams } from '../streams/lookup.ts';
import type { StageView } from '../streams/inspect/status.ts';
import { platformOf } from '../streams/releases/topology.ts';
import { liveView } from '../streams/inspect/view.ts';
import type { Api } from './api.ts';
import { type Linking, page, pageOfAll, selfLink } from './http/hal.ts';
import { type FoundInstance, instanceRoutes } from './instances.ts';
import { view as config } from './streams/common.ts';

const byId = z.object({ id: z.string().describe('Such as `orders.log-v1`.') });
const names = commaList(z.string());

function appResource(request: Linking, { stage, deploymentId, state, instances }: StageView): AppStatus {
  const { stream, label } = stage.spec;
  const resources = instances.map(({ id, state, attributes, reason, restarts }) => ({
    instanceId: id,
    state,
    guid: id,
    attributes: {
      ...attributes,
      ...(reason && { reason }),
      guid: id,
      restarts: String(restarts),
      'skipper.release.name': stream,
      'skipper.release.version': String(stage.since),
      'skipper.application.name': label,
    },
    _links: selfLink(request, path`/runtime/apps/${deploymentId}/instances/${id}`),
  }));
  return {
    deploymentId,
    name: label,
    state,
    instances: { _embedded: { appInstanceStatusResourceList: resources } },
    _links: selfLink(request, path`/runtime/apps/${deploymentId}`),
  };
}

export function runtimeRoutes(api: Api, context: StreamContext): void {
  const deployed = async () => (await findStreams(undefined, context)).filter(platformOf);
  const stagesOf = async (records: StreamRecord[]) =>
    (await Promise.all(records.map((record) => liveView(record, context)))).flatMap(({ stages }) => stages);

  async function findStage(id: string): Promise<StageView> {
    const stages = await stagesOf((await deployed()).filter(({ name }) => id.startsWith(`${name}.`)));
    const found = stages.find(({ deploymentId }) => deploymentId === id);
    if (found) return found;
    const known = stages.map(({ deploymentId }) => deploymentId);
    const remedy = known.length > 0 ? suggest(id, known) : 'List them with `millrace runtime apps`.';
    throw new ApiError(404, 'NoSuchApp', { message: `No app is deployed as "${id}".`, remedy });
  }

  async function findInstance({
    id,
    instanceId,
  }: {
    id: string;
    instanceId: string;
  }): Promise<FoundInstance> {
    const stage = await findStage(id);
    const instance = stage.instances.find((each) => each.id === instanceId);
    if (instance) return { stage, instance };
    const known = stage.instances.map((each) => each.id);
    throw new ApiError(404, 'NoSuchAppInstance', {
      message: `"${id}" has no instance "${instanceId}".`,
      remedy: suggest(instanceId, known),
    });
  }

  const instancesOf = (request: Linking, stage: StageView) =>
    appResource(request, stage).instances._embedded.appInstanceStatusResourceList;

  instanceRoutes(api, context.server, findInstance);

  api.get(
    '/runtime/apps',
    {
      config,
      schema: {
        summary: 'Lists the deployed stages.',
        querystring: pageQuery,
        response: { 200: pageOf('appStatus', appStatus) },
      },
    },
    async (request) => {
      const apps = (await stagesOf(await deployed())).map((stage) => appResource(request, stage));
      return pageOfAll(request, 'appStatus', apps);
    },
  );

  api.get(
    '/runtime/apps/:id',
    { config, schema: { summary: 'Shows a deployed stage.', params: byId, response: { 200: appStatus } } },
    async (request) => appResource(request, await findStage(request.params.id)),
  );

  api.get(
    '/runtime/apps/:id/instances',
    {
      config,
      schema: {
        summary: "Lists a stage's instances.",
        params: byId,
        querystring: pageQuery,
        response: { 200: pageOf('appInstanceStatus', appInstanceStatus) },
      },
    },
    async (request) =>
      pageOfAll(request, 'appInstanceStatus', instancesOf(request, await findStage(request.params.id))),
  );

  api.get(
    '/runtime/apps/:id/instances/:instanceId',
    {
      config,
      schema: {
        summary: 'Shows an instance.',
        params: byId.extend({ instanceId: z.string() }),
        response: { 200: appInstanceStatus },
      },
    },
    async (request) => {
      const { stage, instance } = await findInstance(request.params);
      return instancesOf(request, { ...stage, instances: [instance] })[0]!;
    },
  );

  async function streamPage(request: Parameters<typeof page>[0], wanted: string[] | undefined) {
    const { page: number, size } = request.query;
    const records = await findStreams(wanted, context);
    const statuses = records.slice(number * size, (number + 1) * size).map(async (record) => {
      const { release, stages } = await liveView(record, context);
      const apps = stages.map((stage) => appResource(request, stage));
      return {
        name: record.name,
        version: String(release?.version ?? ''),
        applications: { _embedded: apps.length > 0 ? { appStatusResourceList: apps } : undefined },
        _links: selfLink(request, path`/runtime/streams/${record.name}`),
      };
    });
    return page(request, 'streamStatus', await Promise.all(statuses), records.length);
  }

  const response = { 200: pageOf('streamStatus', streamStatus) };
  api.get(
    '/runtime/streams',
    {
      config,
      schema: {
        summary: 'Lists streams with their stages.',
        querystring: pageQuery.extend({ names: names.optional() }),
        response,
      },
    },
    (request) => streamPage(request, request.query.names),
  );

  api.get(
    '/runtime/streams/:names',
    {
      config,
      schema: {
        summary: 'Lists the named streams with their stages.',
        params: z.object({ names }),
        querystring: pageQuery,
        response,
      },
    },
    (request) => streamPage(request, request.params.names),
  );
}
