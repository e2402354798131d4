// Real Spring Cloud Task jars with a Spring Batch job, on each kind of task database.
import { readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { SqlClient } from '../../../connectors/sql/index.ts';
import { textsInJar } from '../../../deploy/artifacts/zip.ts';
import { checksum, serveFiles } from '../../support/artifacts.ts';
import { cliFor, scratch } from '../../support/cli.ts';
import { refusal, startTestServer } from '../../support/server.ts';
import { sh, taskScene } from '../../support/tasks.ts';
import { useBrowser, visit } from '../dashboard/visit.ts';
import { DATABASE_PASSWORD, type DatabaseRig } from '../rigs/database.ts';
import { startMariadb, startMysql } from '../rigs/mariadb.ts';
import { mavenJar } from '../rigs/maven.ts';
import { startPostgres } from '../rigs/postgres.ts';
import { springTaskJar } from '../rigs/spring.ts';

const QUICK = { 'deployer.*.local.java-opts': '-XX:TieredStopAtLevel=1 -XX:+UseSerialGC' };
const jars = { boot2: '', boot3: '' };
let postgres: DatabaseRig;

useBrowser();
beforeAll(async () => {
  for (const boot of ['boot2', 'boot3'] as const) jars[boot] = await springTaskJar(boot);
  postgres = await startPostgres();
});
afterAll(() => postgres?.stop());

/** A server with these of the jars as apps, from a Maven repository. */
async function serverWith(settings: object, ...names: (keyof typeof jars)[]) {
  const files = names.flatMap((name) => {
    const [path, bytes] = [`/millrace/${name}/1.0/${name}-1.0.jar`, readFileSync(jars[name])];
    return [
      [path, bytes],
      [`${path}.sha1`, checksum('sha1', bytes)],
    ];
  });
  const { url } = await serveFiles(Object.fromEntries(files));
  const server = await startTestServer({
    mavenRepository: url,
    mavenLocalRepository: scratch(),
    ...settings,
  });
  for (const name of names) {
    await server.client.apps.register({ type: 'task', name, uri: `maven://millrace:${name}:1.0` });
    await expect
      .poll(async () => (await server.client.apps.get({ type: 'task', name })).manifest.unread)
      .toBeFalsy();
  }
  return server;
}

const flagFile = () => join(scratch({ flag: '' }), 'flag');
const written = (log: string) => log.match(/(?<=^wrote )\d+/gm)?.map(Number) ?? [];
const stepsOf = ({ jobExecution }) =>
  jobExecution.stepExecutions.map((step) => `${step.stepName} ${step.status} ${step.writeCount}`);

async function expectFailureAndRestart({ client }, boot: string) {
  const broken = flagFile();
  // With an incrementer, a plain second launch would be a new job instance.
  const scene = await taskScene(client, `${boot} --broken=${broken} --increment=true`, QUICK);
  const failed = await scene.run({ arguments: ['day=monday'] });
  expect(failed.errorMessage).toMatch(/job "load" ended as FAILED.*Row 7 has no price/);
  expect(failed).toMatchObject({
    state: 'failed',
    schemaTarget: boot,
    jobExecutionIds: [expect.any(Number)],
  });
  const job = await client.jobs.execution(failed.jobExecutionIds[0]);
  expect(job).toMatchObject({
    name: 'load',
    status: 'FAILED',
    restartable: true,
    taskExecutionId: failed.executionId,
    jobParameters: { day: 'monday', 'run.id': '1' },
  });
  expect(stepsOf(job)).toEqual(['prepare COMPLETED 0', 'copy FAILED 6']);
  expect(failed.startTime < job.startDateTime && job.startDateTime < failed.endTime).toBe(true);
  expect(await client.tasks.log(failed.executionId)).toContain('preparing with ******');

  rmSync(broken);
  const resumed = await scene.ended((await client.jobs.restart(job.executionId)).executionId);
  expect(resumed).toMatchObject({ state: 'succeeded', exitMessage: `${scene.name} #${resumed.executionId}` });
  expect(written(await client.tasks.log(resumed.executionId))).toEqual([7, 8, 9, 10]);
  const next = await client.jobs.execution(resumed.jobExecutionIds[0]);
  expect(next).toMatchObject({ status: 'COMPLETED', instanceId: job.instanceId, restartable: false });
  expect(stepsOf(next)).toEqual(['copy COMPLETED 4']);
  await expect(client.jobs.restart(job.executionId)).rejects.toThrow('was restarted already');
  await expect(client.jobs.restart(next.executionId)).rejects.toThrow('is COMPLETED');
  await expect(client.jobs.stop(next.executionId)).rejects.toThrow('is not running');
}

test.each(['PostgreSQL', 'MariaDB'])(
  'on %s, the jobs of Boot 2 and Boot 3 are recorded, and restart at the failed chunk',
  async (product) => {
    const rig = product === 'MariaDB' ? await startMariadb() : postgres;
    if (rig !== postgres) onTestFinished(() => rig.stop());
    const server = await serverWith({ taskDatabase: await rig.createDatabase() }, 'boot2', 'boot3');
    await Promise.all(['boot2', 'boot3'].map((boot) => expectFailureAndRestart(server, boot)));

    const { jobs } = server.client;
    const total = async (query) => (await jobs.executions(query)).page.totalElements;
    expect(await total({ name: 'lo%', fromDate: '2020-01-01T00:00:00,000' })).toBe(4);
    expect(await total({ status: 'FAILED' })).toBe(2);
    expect(await total({ toDate: '2020-01-01' })).toBe(0);
    expect((await jobs.executions({ size: 3, page: 1 })).items).toMatchObject([{ status: 'FAILED' }]);
    await expect(jobs.executions({ name: "x' or ''='" })).rejects.toThrow('There is no job');
    const instances = await (await server.fetch('/jobs/instances?name=load')).text();
    expect(JSON.parse(instances)._embedded.jobInstanceResourceList).toMatchObject([
      { jobExecutions: [{ status: 'COMPLETED' }, { status: 'FAILED' }] },
      { jobExecutions: [{ status: 'COMPLETED' }, { status: 'FAILED' }] },
    ]);
    expect(instances + server.logs.join()).not.toContain(DATABASE_PASSWORD);
  },
);

test('on MySQL, tasks use the JDBC URL that the server was given for them', async () => {
  const rig = await startMysql();
  onTestFinished(() => rig.stop());
  const { host, pathname } = new URL(rig.url);
  const taskJdbcUrl = `jdbc:mariadb://${host}${pathname}?sslMode=trust`;
  const server = await serverWith({ taskDatabase: rig.url, taskJdbcUrl }, 'boot3');
  await expectFailureAndRestart(server, 'boot3');
  expect((await server.client.jobs.executions()).items).toHaveLength(2);
});

test('a job is stopped in the CLI, restarted in the dashboard, and restarted again after its JVM is killed', async () => {
  const server = await serverWith({ taskDatabase: await postgres.createDatabase() }, 'boot3');
  const { client } = server;
  const cli = cliFor(() => server);
  const hold = flagFile();
  const scene = await taskScene(client, `boot3 --hold=${hold}`, QUICK);
  const untilWriting = (id: number) =>
    expect
      .poll(() => client.jobs.execution(id).then(stepsOf, () => []), { interval: 500 })
      .toContainEqual(expect.stringMatching(/^copy STARTED [1-9]/));

  const first = await scene.launch({ arguments: ['day=monday'] });
  await untilWriting(1);
  await expect(client.jobs.restart(1)).rejects.toThrow('still runs');
  await cli.ok('job execution stop 1');
  expect((await scene.ended(first)).errorMessage).toBe('The Spring Batch job "load" ended as STOPPED.');
  expect(await cli.ok('job execution list')).toMatch(/^1 +load +STOPPED .* day=monday$/m);
  expect(await cli.ok('job execution display 1')).toMatch(/^copy +STOPPED +[1-9]/m);

  const browser = await visit(server, '/jobs');
  await browser.go('load #1');
  await browser.sees('prepare');
  await browser.expectAccessible('job');
  await browser.click('Restart');
  await browser.confirm('Restart');
  await browser.sees('load #2');
  await browser.page.close();

  await untilWriting(2);
  const [{ executionId: second }] = await scene.executions();
  const pid = (await client.tasks.log(second)).match(/with PID (\d+)/)[1];
  expect(readFileSync(`/proc/${pid}/cmdline`, 'utf8')).not.toContain(DATABASE_PASSWORD);
  process.kill(Number(pid), 'SIGKILL');
  await scene.ended(second);
  expect(stepsOf(await client.jobs.execution(2))).toEqual([expect.stringMatching(/^copy FAILED/)]);
  rmSync(hold);
  await cli.ok('job execution restart 2 --wait');
  expect(await client.jobs.execution(3)).toMatchObject({ status: 'COMPLETED', instanceId: 1 });
});

test("in Spring's own tables, a retry resumes the job, and the exit message chooses the next step", async () => {
  const url = await postgres.createDatabase();
  const scripts = await textsInJar(jars.boot2, 'the jar', /(core|task)\/schema-postgresql\.sql$/);
  const database = new SqlClient({ url });
  for (const { text } of scripts) await database.script(text);
  await database.script(`select setval('task_seq', 40);
    insert into task_execution (task_execution_id, task_name) select generate_series(1, 40), 'earlier'`);
  await database.close();

  const { client } = await serverWith({ taskDatabase: url }, 'boot2');
  const broken = flagFile();
  const scene = await taskScene(
    client,
    `a: boot2 --broken=${broken} --increment=true --step.retries=1 '*-a #41' -> ${sh('b', 'true')}`,
    { 'deployer.a.local.java-opts': QUICK['deployer.*.local.java-opts'] },
  );
  const id = await scene.launch();
  await expect.poll(async () => (await client.tasks.run(id)).steps[0].attempts[0]?.state).toBe('failed');
  rmSync(broken);
  expect((await scene.ended(id)).steps.map(({ state }) => state)).toEqual(['succeeded', 'succeeded']);
  expect(stepsOf(await client.jobs.execution(2))).toEqual(['copy COMPLETED 4']);
});

test('a task with a datasource of its own runs while the task database is down', async () => {
  const server = await serverWith({ taskDatabase: await postgres.createDatabase() }, 'boot3');
  const scene = await taskScene(server.client, 'boot3', QUICK);
  await postgres.halt();
  onTestFinished(() => postgres.resume());
  expect(await refusal(server.fetch('/jobs/executions'))).toMatchObject({ status: 503 });
  const { executionId, warnings } = await server.client.tasks.launch(scene.name, {
    arguments: ['--spring.datasource.url=jdbc:h2:mem:own'],
  });
  expect(await scene.ended(executionId)).toMatchObject({ state: 'succeeded', jobExecutionIds: [] });
  expect(warnings.join()).not.toContain(DATABASE_PASSWORD);
  expect(await server.client.tasks.log(executionId)).toContain('preparing with null');
});

test("without a task database, a job's status decides the run's, and the server says what to set up", async () => {
  const jar = await mavenJar('spring-batch', join(import.meta.dirname, 'batch-in-memory'), ['plain']);
  const server = await startTestServer();
  const { client } = server;
  await client.apps.register({ type: 'task', name: 'plain', uri: pathToFileURL(jar).href });
  await client.apps.register({ type: 'task', name: 'boot2', uri: pathToFileURL(jars.boot2).href });
  const plain = await taskScene(client, 'plain --logging.level.root=warn', QUICK);
  const task = await taskScene(client, 'boot2', QUICK);
  const launched = await client.tasks.launch(task.name);
  const [good, bad] = await Promise.all([
    task.ended(launched.executionId),
    plain.run({ arguments: ['--batch.fail=true', 'day=monday'] }),
  ]);
  expect(good).toMatchObject({ state: 'succeeded', exitCode: 0 });
  expect(bad).toMatchObject({ state: 'failed', exitCode: 1, taskExecutionStatus: 'ERROR' });
  expect(bad.errorMessage).toMatch(/job "load" ended as FAILED.*Row 7 has no price/);
  expect(launched.warnings.join()).toContain('--task-database');
  expect(await cliFor(() => server).ok('job execution list')).toContain('--task-database');
});
