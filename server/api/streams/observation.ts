import * as z from 'zod';
import { stageHistory } from '../../../client/schemas/diagnosis.ts';
import { streamInfo as infoSchema, streamLogs } from '../../../client/schemas/runtime.ts';
import { stageName } from '../../../plan/spec.ts';
import type { StreamContext } from '../../streams/context.ts';
import { streamInfo } from '../../streams/inspect/info.ts';
import type { StreamRecord } from '../../streams/releases/intent.ts';
import { checkLabel, followLogs, readLogs } from '../../streams/inspect/logs.ts';
import { findStage, findStream, findStreams } from '../../streams/lookup.ts';
import { addStreams } from '../../streams/inspect/metrics.ts';
import { StageSeries } from '../../streams/inspect/stage-series.ts';
import { platformOf } from '../../streams/releases/topology.ts';
import { liveView } from '../../streams/inspect/view.ts';
import { addTasks } from '../../tasks/history/metrics.ts';
import type { Api } from '../api.ts';
import { sendEvents } from '../http/events.ts';
import { byLabel, byName, view as config } from './common.ts';

const MAX_LOG_LINES = 10_000;
const lines = z.coerce
  .number()
  .int()
  .min(0)
  .max(MAX_LOG_LINES)
  .describe("How many of each instance's last lines.");

export function observationRoutes(api: Api, context: StreamContext): void {
  async function measure(records: readonly StreamRecord[]) {
    const catalog = await context.server.registry.catalog();
    return Promise.all(
      records.map(async (record) => {
        const view = await liveView(record, context, true);
        return { info: await streamInfo(record, view, catalog, context), seen: view.seen };
      }),
    );
  }
  const measureDeployed = async () => measure((await findStreams(undefined, context)).filter(platformOf));

  api.get(
    '/streams/info',
    {
      config,
      schema: {
        summary: 'Gives the details of every deployed stream.',
        response: { 200: z.array(infoSchema) },
      },
    },
    async () => (await measureDeployed()).map(({ info }) => info),
  );

  api.get(
    '/streams/info/:name',
    {
      config,
      schema: {
        summary: "Gives a stream's stages, instances, counters, backlog and links.",
        params: byName,
        response: { 200: infoSchema },
      },
    },
    async ({ params }) => (await measure([await findStream(params.name, context)]))[0]!.info,
  );

  api.get(
    '/streams/metrics/:name/:label',
    {
      config,
      schema: {
        summary: "Gives a deployed stage's rates, backlog and delay over the last hour.",
        params: byLabel,
        response: { 200: stageHistory },
      },
    },
    async ({ params: { name, label } }) => {
      // A chart may still be open when its stream is undeployed, and then becomes empty.
      const { current } = (await findStream(name, context)).intent;
      const series = current && context.series.get(stageName(findStage(name, label, current).spec));
      return (series ?? new StageSeries()).history(Date.now() / 1000);
    },
  );

  api.get(
    '/metrics',
    { config, schema: { summary: 'Gives metrics for Prometheus.', response: { 200: z.string() } } },
    async (_request, reply) => {
      const families = new (await import('../../metrics.ts')).Families();
      const deployed = await measureDeployed();
      addStreams(families, context.store.visible.length, deployed);
      await addTasks(families, context.server.db);
      const { contentType, text } = await families.render();
      return reply.type(contentType).send(text);
    },
  );

  for (const [url, params, whose] of [
    ['/streams/logs/:name', byName, 'a stream'],
    ['/streams/logs/:name/:label', byLabel, 'a stage'],
  ] as const) {
    const querystring = z.object({ lines: lines.default(500) });
    api.get(
      url,
      {
        config,
        schema: {
          summary: `Gives the logs of ${whose}.`,
          params,
          querystring,
          response: { 200: streamLogs },
        },
      },
      async (request) => {
        const record = await findStream(request.params.name, context);
        const { label: given } = request.params as { label?: string };
        // SCDF's clients name a stage by its deployment id. A label has no dot.
        const [, stream, ofId] = /^([^.]+)\.(.+)-v\d+$/.exec(given ?? '') ?? [];
        const label = stream === record.name ? ofId : given;
        return { logs: await readLogs(record, { label, ...request.query }, context) };
      },
    );
  }

  api.get(
    '/streams/follow/:name',
    {
      config,
      schema: {
        summary: "Follows a stream's logs, as server-sent events of `{label, instanceId, text}`.",
        params: byName,
        querystring: z.object({ label: z.string().optional(), lines: lines.default(20) }),
      },
    },
    async ({ params: { name }, query }, reply) => {
      checkLabel(await findStream(name, context), query.label);
      return sendEvents(reply, context.server, (signal) => followLogs(name, query, context, signal));
    },
  );
}
