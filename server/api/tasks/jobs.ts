// SCDF's calls for Spring Batch jobs, which are read from the task database.
import type { FastifyRequest } from 'fastify';
import * as z from 'zod';
import { flag, type PageQuery, pageOf, pageQuery } from '../../../client/hal.ts';
import * as schemas from '../../../client/schemas/jobs.ts';
import { launched } from '../../../client/schemas/tasks.ts';
import { describeError } from '../../../core/diagnostic.ts';
import { UnavailableError } from '../../../core/errors.ts';
import { ApiError } from '../../errors.ts';
import type { TaskContext } from '../../tasks/context.ts';
import { findExecution } from '../../tasks/history/history.ts';
import { restartJob, stopJob } from '../../tasks/spring/commands.ts';
import { SET_UP_TASK_DATABASE, TaskDatabase } from '../../tasks/spring/database.ts';
import { findRecords } from '../../tasks/spring/executions.ts';
import * as jobs from '../../tasks/spring/jobs.ts';
import { fullJobs, JobView } from '../../tasks/spring/views.ts';
import type { Api } from '../api.ts';
import { page, pageOfAll, selfLink } from '../http/hal.ts';
import { deploy, view } from '../streams/common.ts';
import { byId } from './common.ts';

const ONE_OF_EACH_TARGET = { page: 0, size: schemas.schemaTarget.options.length };
const listing = pageQuery.omit({ sort: true }).extend(schemas.jobExecutionFilter.shape);
const byStep = byId.extend({ stepId: byId.shape.id });
const one = { params: byId, querystring: schemas.inTarget };

type Listing = PageQuery & schemas.JobExecutionFilter;
type Lookup = { params: { id: number }; query: { schemaTarget?: schemas.SchemaTarget } };

export function jobRoutes(api: Api, context: TaskContext): void {
  const { server } = context;

  function missing(exception: string, what: string): never {
    const remedy = server.settings.taskDatabase
      ? 'See `millrace job execution list`.'
      : `Jobs are kept in a task database. ${SET_UP_TASK_DATABASE}`;
    throw new ApiError(404, exception, { message: `There is no ${what}.`, remedy });
  }

  const use = <Result>(work: (database: TaskDatabase) => Promise<Result>) =>
    TaskDatabase.use(server.settings, work).catch((error: unknown) => {
      if (!(error instanceof UnavailableError)) throw error;
      const remedy = 'Try again once the task database is back.';
      throw new ApiError(503, 'DatabaseUnavailable', { message: `${describeError(error)}.`, remedy });
    });

  async function list<Item>(
    { taskExecutionId, ...query }: Listing & { instances?: boolean },
    describe: (found: jobs.Job[], database: TaskDatabase) => Promise<Item[]>,
  ): Promise<[Item[], total: number]> {
    const listed = await use(async (database): Promise<[Item[], number]> => {
      let search: jobs.JobSearch = query;
      if (taskExecutionId !== undefined) {
        const [record] = await findRecords(database, [await findExecution(server.db, taskExecutionId)]);
        search = { ...query, schemaTarget: record?.target, ids: record?.jobIds ?? [] };
      }
      const { keys, total } = await jobs.searchJobs(database, search, query);
      return [await describe(await jobs.loadJobs(database, keys), database), total];
    });
    const otherFilter =
      query.status ?? query.fromDate ?? query.toDate ?? query.jobInstanceId ?? taskExecutionId;
    if (query.name && otherFilter === undefined && !listed?.[1]) missing('NoSuchJob', `job "${query.name}"`);
    return listed ?? [[], 0];
  }

  async function withJob<Result extends object>(
    { params: { id }, query }: Lookup,
    work: (job: jobs.Job, database: TaskDatabase) => Promise<Result | undefined>,
  ): Promise<Result> {
    const result = await use(async (database) => {
      const job = await jobs.findJob(database, id, query.schemaTarget);
      return job && work(job, database);
    });
    return result ?? missing('NoSuchJobExecution', `job execution ${id}`);
  }

  const stepsOf = async ({ target, id }: jobs.Job, database: TaskDatabase) =>
    (await jobs.loadSteps(database, target, [id])).get(id) ?? [];

  const findStep = async (job: jobs.Job, id: number, database: TaskDatabase) =>
    (await stepsOf(job, database)).find((row) => Number(row.step_execution_id) === id) ??
    missing('NoSuchStepExecution', `step execution ${id} in job execution ${job.id}`);

  /** Takes one job of each instance. */
  async function instancesOf(
    request: FastifyRequest,
    found: jobs.Job[],
    database: TaskDatabase,
  ): Promise<schemas.JobInstance[]> {
    const all = await jobs.loadJobs(database, await jobs.executionsOfInstances(database, found));
    const described = await fullJobs(request, all, database, server);
    return found.map(({ name, instanceId, target }) => ({
      jobName: name,
      jobInstanceId: instanceId,
      jobExecutions: described.filter(
        (each) => each.instanceId === instanceId && each.schemaTarget === target,
      ),
      _links: selfLink(request, `/jobs/instances/${instanceId}?schemaTarget=${target}`),
    }));
  }

  api.get(
    '/jobs/executions',
    {
      config: view,
      schema: {
        summary: "Lists Spring Batch's job executions, the newest first.",
        querystring: listing,
        response: { 200: pageOf('jobExecution', schemas.jobExecution) },
      },
    },
    async (request) => {
      const found = await list(request.query, (all, database) => fullJobs(request, all, database, server));
      return page(request, 'jobExecution', ...found);
    },
  );

  api.get(
    '/jobs/thinexecutions',
    {
      config: view,
      schema: {
        summary: 'Lists job executions without their steps.',
        querystring: listing,
        response: { 200: pageOf('jobExecutionThin', schemas.thinJobExecution) },
      },
    },
    async (request) => {
      const thin = async (job: jobs.Job) => (await JobView.of(request, job, server)).thin();
      const found = await list(request.query, (all) => Promise.all(all.map(thin)));
      return page(request, 'jobExecutionThin', ...found);
    },
  );

  api.get(
    '/jobs/executions/:id',
    {
      config: view,
      schema: { summary: 'Shows a job execution.', ...one, response: { 200: schemas.jobExecution } },
    },
    (request) =>
      withJob(request, async (job, database) => (await fullJobs(request, [job], database, server))[0]),
  );

  api.put(
    '/jobs/executions/:id',
    {
      config: deploy,
      schema: {
        summary:
          "Stops a job after its current chunk, or restarts it. A restart answers with the new run's id.",
        params: byId,
        querystring: schemas.inTarget
          .extend({ stop: flag, restart: flag })
          .refine(({ stop, restart }) => stop !== restart, {
            path: ['restart'],
            error: 'give either restart=true or stop=true',
          }),
        response: { 200: launched.partial() },
      },
    },
    (request) =>
      withJob(request, async (job, database): Promise<Partial<z.infer<typeof launched>> | undefined> => {
        const { schemaTarget = job.target, restart } = request.query;
        if (schemaTarget !== job.target) return undefined;
        if (restart) return restartJob(job, request.caller.name, context);
        await stopJob(database, job, request.caller.name, server);
        return {};
      }),
  );

  api.get(
    '/jobs/executions/:id/steps',
    {
      config: view,
      schema: {
        summary: "Lists a job execution's steps.",
        params: byId,
        querystring: pageQuery.omit({ sort: true }).extend(schemas.inTarget.shape),
        response: { 200: pageOf('stepExecution', schemas.stepExecutionResource) },
      },
    },
    (request) =>
      withJob(request, async (job, database) => {
        const shown = await JobView.of(request, job, server);
        const steps = (await stepsOf(job, database)).map((row) => shown.step(row));
        return pageOfAll(request, 'stepExecution', steps);
      }),
  );

  api.get(
    '/jobs/executions/:id/steps/:stepId',
    {
      config: view,
      schema: {
        summary: "Shows a step's execution.",
        ...one,
        params: byStep,
        response: { 200: schemas.stepExecutionResource },
      },
    },
    (request) =>
      withJob(request, async (job, database) =>
        (await JobView.of(request, job, server)).step(await findStep(job, request.params.stepId, database)),
      ),
  );

  api.get(
    '/jobs/executions/:id/steps/:stepId/progress',
    {
      config: view,
      schema: {
        summary: "Compares a step's execution with the step's last 1,000.",
        ...one,
        params: byStep,
        response: { 200: schemas.stepProgress },
      },
    },
    (request) =>
      withJob(request, async (job, database) => {
        const step = await findStep(job, request.params.stepId, database);
        const history = await jobs.stepHistory(database, job, step.step_name!);
        return (await JobView.of(request, job, server)).progress(step, history);
      }),
  );

  api.get(
    '/jobs/instances',
    {
      config: view,
      schema: {
        summary: 'Lists job instances with their executions, the newest first.',
        querystring: listing.pick({ page: true, size: true, name: true }),
        response: { 200: pageOf('jobInstance', schemas.jobInstance) },
      },
    },
    async (request) => {
      const found = await list({ ...request.query, instances: true }, (firsts, database) =>
        instancesOf(request, firsts, database),
      );
      return page(request, 'jobInstance', ...found);
    },
  );

  api.get(
    '/jobs/instances/:id',
    {
      config: view,
      schema: { summary: 'Shows a job instance.', ...one, response: { 200: schemas.jobInstance } },
    },
    async (request) => {
      const { id } = request.params;
      const found = await use(async (database) => {
        const { keys } = await jobs.searchJobs(
          database,
          { jobInstanceId: id, instances: true },
          ONE_OF_EACH_TARGET,
        );
        const first = await jobs.loadJobs(database, jobs.inOneTarget(keys, request.query.schemaTarget));
        return instancesOf(request, first, database);
      });
      return found?.[0] ?? missing('NoSuchJobInstance', `job instance ${id}`);
    },
  );
}
