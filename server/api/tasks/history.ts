import * as z from 'zod';
import { commaList, empty, flag, pageOf, pageQuery } from '../../../client/hal.ts';
import { executionState, taskExecution, thinExecution } from '../../../client/schemas/tasks.ts';
import * as commands from '../../tasks/runs/commands.ts';
import type { TaskContext } from '../../tasks/context.ts';
import { findDefinition } from '../../tasks/definitions/definitions.ts';
import {
  type ExecutionRow,
  findExecution,
  inHistory,
  pageOfExecutions,
  removeLogs,
  removeRuns,
  sweepHistory,
} from '../../tasks/history/history.ts';
import { stopRuns } from '../../tasks/runs/runs.ts';
import * as views from '../../tasks/history/views.ts';
import { withJobs } from '../../tasks/spring/views.ts';
import type { Api } from '../api.ts';
import { refuseLastSlash } from '../http/errors.ts';
import { type Linking, page, sortOf } from '../http/hal.ts';
import { deploy, view } from '../streams/common.ts';
import { byId, byIds, optionalText } from './common.ts';

const SORTABLE = {
  executionId: 'id',
  taskExecutionId: 'id',
  taskName: 'taskName',
  startTime: 'startedAt',
  endTime: 'endedAt',
  exitCode: 'exitCode',
} as const;

const name = optionalText.describe("A task's name.");
const listing = pageQuery.extend({
  name,
  state: executionState.optional(),
  schedule: optionalText,
  steps: z.stringbool().default(true).describe('False leaves out the steps of composed tasks.'),
});
const history = z.object({
  name,
  completed: flag.describe('Only those that have ended.'),
  days: optionalText
    .pipe(z.coerce.number<string | undefined>().min(0).max(100_000).optional())
    .describe('Only those that ended so many days ago or more.'),
});
const action = commaList(z.enum(['CLEANUP', 'REMOVE_DATA']))
  .default(['CLEANUP'])
  .describe('CLEANUP removes logs, and REMOVE_DATA the records too.');

export function historyRoutes(api: Api, context: TaskContext): void {
  const { db, audit } = context.server;

  const full = (request: Linking, rows: ExecutionRow[]) =>
    withJobs(
      rows.map((row) => views.fullExecution(request, row)),
      context.server,
    );

  async function find(query: z.infer<typeof listing>) {
    const found = await pageOfExecutions(db, query, query, sortOf(query, SORTABLE, 'executionId,desc'));
    if (found.total === 0 && query.name !== undefined) await findDefinition(db, query.name);
    return found;
  }

  for (const [url, summary, resource, item, describe] of [
    ['/tasks/executions', 'Lists executions, the newest first.', 'taskExecution', taskExecution, full],
    [
      '/tasks/thinexecutions',
      'Lists executions without their arguments and properties.',
      'taskExecutionThin',
      thinExecution,
      (request: Linking, rows: ExecutionRow[]) => rows.map((row) => views.thinExecution(request, row)),
    ],
  ] as const) {
    const schema = {
      summary,
      querystring: listing,
      response: { 200: pageOf<string, unknown>(resource, item) },
    };
    api.get(url, { config: view, schema }, async (request) => {
      const { rows, total } = await find(request.query);
      return page<string, unknown>(request, resource, await describe(request, rows), total);
    });
  }

  api.get(
    '/tasks/executions/:id',
    {
      config: view,
      schema: { summary: 'Shows an execution.', params: byId, response: { 200: taskExecution } },
    },
    async (request) => (await full(request, [await findExecution(db, request.params.id)]))[0]!,
  );

  api.get(
    '/tasks/info/executions',
    {
      config: view,
      schema: {
        summary: 'Counts executions.',
        querystring: history,
        response: { 200: z.object({ totalExecutions: z.number() }) },
      },
    },
    async ({ query }) => {
      const { count } = await inHistory(db, query)
        .select(({ fn }) => fn.countAll().as('count'))
        .executeTakeFirstOrThrow();
      return { totalExecutions: Number(count) };
    },
  );

  api.delete(
    '/tasks/executions/:id',
    {
      config: deploy,
      schema: {
        summary: 'Removes the logs or the records of runs that have ended.',
        params: byIds,
        querystring: z.object({ action }),
        response: { 200: empty },
      },
    },
    async ({ params, query, caller }, reply) => {
      await commands.remove(
        params.id,
        { by: caller.name, records: query.action.includes('REMOVE_DATA') },
        context,
      );
      return reply.send();
    },
  );

  api.delete(
    '/tasks/executions',
    {
      onRequest: refuseLastSlash('NoSuchTaskExecution', 'the id of an execution'),
      config: deploy,
      schema: {
        summary: 'Removes the logs or the records of all runs that match and have ended.',
        querystring: history.extend({
          action,
          stop: flag.describe('With REMOVE_DATA: also stop and remove those that have not.'),
        }),
        response: { 200: empty },
      },
    },
    async ({ query, caller }, reply) => {
      const records = query.action.includes('REMOVE_DATA');
      await context.write(async (trx) => {
        if (records && query.stop && !query.completed && query.days === undefined)
          await stopRuns(trx, { taskName: query.name }, true);
        await audit(
          {
            by: caller.name,
            action: 'DELETE',
            operation: 'TASK',
            subject: query.name?.slice(0, 255) ?? '*',
            data: query,
          },
          trx,
        );
      });
      await sweepHistory(query, records ? removeRuns : removeLogs, context);
      return reply.send();
    },
  );
}
