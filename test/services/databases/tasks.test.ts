import { afterAll, beforeAll, describe, expect, test, vi } from 'vitest';
import { tasksContract } from '../../contracts/tasks.ts';
import { startTestServer } from '../../support/server.ts';
import type { DatabaseRig } from '../rigs/database.ts';
import { startMariadb } from '../rigs/mariadb.ts';
import { startPostgres } from '../rigs/postgres.ts';

// Local stages and the embedded broker stand in here for back ends that several servers can share.
vi.mock('../../../server/claim.ts', () => ({ claimDatabase: async () => {} }));

describe.each([
  ['PostgreSQL', startPostgres],
  ['MariaDB', startMariadb],
])('%s', (name, start) => {
  let rig: DatabaseRig;
  beforeAll(async () => void (rig = await start()));
  afterAll(() => rig?.stop());

  tasksContract(name, async () => ({ database: await rig.createDatabase() }));

  test('two servers fire each time once, also across a handover', async () => {
    const settings = {
      database: await rig.createDatabase(),
      leaseSeconds: 5,
      maxTasks: 1,
      secretKey: 'k'.repeat(32),
    };
    const [leader, { client }] = [await startTestServer(settings), await startTestServer(settings)];
    const query = 'select count(*) n from task_executions where task_name = ${run.task}';
    await client.tasks.create({
      name: 'job',
      definition: `sql-sensor --url=${settings.database} --query='${query}'`,
    });
    await client.schedules.create({
      name: 'often',
      task: 'job',
      cron: '* * * * * *',
      missed: 'all',
      overlap: 'queue',
    });
    const fired = async () => (await client.tasks.executions({ sort: 'executionId,asc', size: 1000 })).items;
    await expect.poll(async () => (await fired())[0]?.state).toBe('succeeded');
    await leader.stop();
    const before = (await fired()).length;
    await expect.poll(async () => (await fired()).length).toBeGreaterThan(before + 1);
    await client.schedules.pause('often');

    const times = (await fired()).map(({ scheduledTime }) => Date.parse(scheduledTime));
    expect(times).toEqual(times.map((_, at) => times[0] + 1000 * at));
    await client.tasks.destroy('job', { cleanup: true });
    await expect.poll(() => client.tasks.count()).toBe(0);
  });
});
