// The server's side of the task database, on rows as Spring leaves them.
import { afterAll, beforeAll, expect, test, vi } from 'vitest';
import { jobToResume, prepareAttempt } from '../../../server/tasks/spring/attempts.ts';
import { TaskDatabase } from '../../../server/tasks/spring/database.ts';
import { openRecord } from '../../../server/tasks/spring/executions.ts';
import { ensureTables } from '../../../server/tasks/spring/tables.ts';
import { startTestServer } from '../../support/server.ts';
import type { DatabaseRig } from '../rigs/database.ts';
import { startPostgres } from '../rigs/postgres.ts';

let postgres: DatabaseRig;
beforeAll(async () => {
  postgres = await startPostgres();
});
afterAll(() => postgres?.stop());

const execution = (id: number, platform = 'local') => ({ id, createdAt: 1000, platform, taskName: 'load' });

async function withTables(work: (database: TaskDatabase, taskDatabase: string) => Promise<void>) {
  const taskDatabase = await postgres.createDatabase();
  await TaskDatabase.use({ taskDatabase }, async (database) => {
    await ensureTables(database, 'boot2');
    await work(database, taskDatabase);
  });
}

async function addJob(database: TaskDatabase, task: number, id: number, instance: number, status: string) {
  for (const row of [
    `BATCH_JOB_INSTANCE values (${instance}, 0, 'load', '${instance}') on conflict do nothing`,
    `BATCH_JOB_EXECUTION (JOB_EXECUTION_ID, JOB_INSTANCE_ID, STATUS, CREATE_TIME, START_TIME)
     values (${id}, ${instance}, '${status}', '2027-01-31 08:00:0${id}', '2027-01-31 08:00:0${id}')`,
    `TASK_TASK_BATCH values (${task}, ${id})`,
  ])
    await database.run(`insert into ${row}`);
}

test("in SCDF's tables, a step takes no id that may be another task's, for itself or as its parent", () =>
  withTables(async (database, taskDatabase) => {
    async function idsOf(id: number) {
      const query = {
        selectAll: () => query,
        where: () => query,
        executeTakeFirst: async () => ({ ...execution(id), parentId: 6 }),
      };
      const server = {
        settings: { taskDatabase },
        db: { selectFrom: () => query },
        platforms: new Map(),
        registry: { find: async () => undefined },
      };
      const step = { app: { uri: 'docker:load:1' }, arguments: [], taskDatabase: true };
      const { properties } = await prepareAttempt({ state: {} }, step, id, server);
      return ['executionid', 'parent-execution-id'].map((name) => properties[`spring.cloud.task.${name}`]);
    }
    expect(await idsOf(7)).toEqual(['7', '6']);
    await database.rows("select setval('task_seq', 40)");
    expect(await idsOf(40)).toEqual(['41', undefined]);
  }));

test('the job to resume is the one that failed, even if another completed after it', () =>
  withTables(async (database) => {
    await openRecord(database, 'boot2', execution(1));
    await addJob(database, 1, 1, 1, 'FAILED');
    await addJob(database, 1, 2, 2, 'COMPLETED');
    expect(await jobToResume(database, [execution(1)])).toMatchObject({ id: 1 });
    await addJob(database, 1, 3, 1, 'COMPLETED');
    expect(await jobToResume(database, [execution(1)])).toBeUndefined();
  }));

test('jobs that have left the history keep their times, and are listed by instance', () =>
  withTables(async (database, taskDatabase) => {
    vi.stubEnv('TZ', 'Asia/Tokyo');
    await openRecord(database, 'boot2', execution(1, 'docker'));
    await openRecord(database, 'boot2', execution(2));
    await addJob(database, 1, 1, 1, 'FAILED');
    await addJob(database, 2, 2, 2, 'FAILED');
    await addJob(database, 1, 3, 1, 'COMPLETED');
    await database.run(
      `insert into BATCH_STEP_EXECUTION (STEP_EXECUTION_ID, JOB_EXECUTION_ID, STEP_NAME, STATUS)
       values (1, 3, 'a', 'COMPLETED'), (2, 3, 'b', 'COMPLETED')`,
    );
    const server = await startTestServer({ taskDatabase });
    const { jobs } = server.client;
    expect((await jobs.executions()).items).toMatchObject([
      { executionId: 3, startDateTime: '2027-01-31T08:00:03.000Z', stepExecutionCount: 2 },
      { executionId: 2, startDateTime: '2027-01-30T23:00:02.000Z', stepExecutionCount: 0 },
      { executionId: 1 },
    ]);
    expect((await jobs.executions({ name: 'load', toDate: '2020-01-01' })).items).toEqual([]);
    await expect(jobs.restart(1)).rejects.toThrow('was restarted already');
    await expect(jobs.restart(2)).rejects.toThrow('belongs to no execution');

    const read = async (path: string) => (await server.fetch(path)).json();
    const first = { jobInstanceId: 1, jobExecutions: [{ executionId: 3 }, { executionId: 1 }] };
    expect(await read('/jobs/instances/1')).toMatchObject(first);
    expect((await server.fetch('/jobs/instances/9')).status).toBe(404);
    expect((await read('/jobs/instances'))._embedded.jobInstanceResourceList).toMatchObject([
      { jobInstanceId: 2, jobExecutions: [{ executionId: 2 }] },
      first,
    ]);
  }).finally(() => vi.unstubAllEnvs()));
