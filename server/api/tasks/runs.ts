import * as z from 'zod';
import { empty, pageOf, pageQuery } from '../../../client/hal.ts';
import { platformInfo } from '../../../client/schemas/streams.ts';
import { currentExecutions, launched, launchRequest, taskRun } from '../../../client/schemas/tasks.ts';
import * as commands from '../../tasks/runs/commands.ts';
import type { TaskContext } from '../../tasks/context.ts';
import { logFollower, readLog } from '../../tasks/history/logs.ts';
import { identifyTrigger } from '../../tasks/runs/trigger-token.ts';
import { describeRun } from '../../tasks/history/views.ts';
import type { Api } from '../api.ts';
import { sendEvents } from '../http/events.ts';
import { pageOfAll } from '../http/hal.ts';
import { sendText } from '../http/text.ts';
import { byName, deploy, view } from '../streams/common.ts';
import { describePlatforms } from '../streams/releases.ts';
import { byId, byIds, launchOf, launchParams } from './common.ts';

const launching = {
  querystring: z.object({ name: z.string(), ...launchParams }),
  body: launchRequest.nullish(),
};
const byLog = z.object({ logId: z.string().describe("An execution's id, or an attempt's `logId`.") });

export function runRoutes(api: Api, context: TaskContext): void {
  const { server } = context;

  function launch({
    query,
    body,
    caller,
  }: {
    query: z.infer<typeof launching.querystring>;
    body?: z.infer<typeof launching.body>;
    caller: { name: string };
  }) {
    return commands.launch(
      query.name,
      { ...launchOf(query, body), key: body?.key },
      { by: caller.name, cause: 'manual' },
      context,
    );
  }

  api.post(
    '/tasks/executions',
    {
      config: deploy,
      schema: {
        summary: "Launches a task, and answers with the execution's id.",
        ...launching,
        response: { 201: z.number() },
      },
    },
    async (request, reply) => reply.code(201).send((await launch(request)).executionId),
  );

  api.post(
    '/tasks/executions/launch',
    {
      config: deploy,
      schema: {
        summary: 'Launches a task. Beyond a limit, the run is queued.',
        ...launching,
        response: { 201: launched },
      },
    },
    async (request, reply) => reply.code(201).send(await launch(request)),
  );

  api.post(
    '/tasks/triggers/:name',
    {
      // This route checks the stage's own credential in place of an API token.
      config: { role: 'open' },
      async onRequest(request) {
        request.caller = { name: await identifyTrigger(request.headers.authorization, server), role: 'view' };
      },
      schema: {
        summary:
          "Launches a task for a stream's stage, with that stage's credential. The arguments set no option.",
        params: byName,
        body: z.strictObject(launchRequest.omit({ properties: true }).shape),
        response: { 201: launched },
      },
    },
    async ({ params, body, caller }, reply) =>
      reply
        .code(201)
        .send(await commands.launch(params.name, body, { by: caller.name, cause: 'stream' }, context)),
  );

  api.post(
    '/tasks/executions/:id',
    { config: deploy, schema: { summary: 'Stops runs.', params: byIds, response: { 200: empty } } },
    async ({ params, caller }, reply) => {
      await commands.stop(params.id, caller.name, context);
      return reply.send();
    },
  );

  api.get(
    '/tasks/runs/:id',
    {
      config: view,
      schema: {
        summary: 'Shows a run with its graph, steps, attempts and callbacks.',
        params: byId,
        response: { 200: taskRun },
      },
    },
    (request) => describeRun(request, request.params.id, server),
  );

  api.post(
    '/tasks/runs/:id/restart',
    {
      config: deploy,
      schema: {
        summary: 'Launches a failed or stopped run again, without its finished steps.',
        params: byId,
        response: { 201: launched },
      },
    },
    async ({ params, caller }, reply) =>
      reply.code(201).send(await commands.restart(params.id, caller.name, context)),
  );

  api.get(
    '/tasks/logs/:logId',
    {
      config: view,
      schema: {
        summary: 'Gives a log as text, in a JSON string if JSON is accepted.',
        params: byLog,
        response: { 200: z.string() },
      },
    },
    async ({ params }, reply) => sendText(reply, await readLog(params.logId, server)),
  );

  api.get(
    '/tasks/logs/:logId/follow',
    {
      config: view,
      schema: { summary: "Follows an attempt's log to its end, as server-sent events.", params: byLog },
    },
    async ({ params }, reply) => sendEvents(reply, server, await logFollower(params.logId, server)),
  );

  api.get(
    '/tasks/executions/current',
    {
      config: view,
      schema: { summary: 'Counts the runs on each platform.', response: { 200: z.array(currentExecutions) } },
    },
    async () => {
      const rows = await server.db
        .selectFrom('taskRuns')
        .select(({ fn }) => ['platform' as const, 'phase' as const, fn.countAll().as('count')])
        .where('phase', 'in', ['queued', 'running'])
        .groupBy(['platform', 'phase'])
        .execute();
      const count = (name: string, phase: string) =>
        Number(rows.find((row) => row.platform === name && row.phase === phase)?.count ?? 0);
      return [...server.platforms].map(([name, { type }]) => ({
        name,
        type,
        maximumTaskExecutions: server.settings.maxTasks,
        runningExecutionCount: count(name, 'running'),
        queuedExecutionCount: count(name, 'queued'),
      }));
    },
  );

  api.get(
    '/tasks/platforms',
    {
      config: view,
      schema: {
        summary: 'Lists the platforms, the default one first.',
        querystring: pageQuery,
        response: { 200: pageOf('launcher', platformInfo) },
      },
    },
    (request) => pageOfAll(request, 'launcher', describePlatforms(server)),
  );
}
