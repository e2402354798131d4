import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { tasksContract } from '../contracts/tasks.ts';
import { scratchDirectory } from '../support/apps.ts';
import { form, launchTestServer, refusal, startTestServer, type TestServer } from '../support/server.ts';
import { progress, sh, taskScene } from '../support/tasks.ts';

tasksContract('SQLite and local processes', () => ({}));

let server: TestServer;
beforeAll(async () => (server = await launchTestServer({ maxTasks: 2 })));
afterAll(() => server.dispose());

const json = async (path: string, init?: RequestInit) => (await server.fetch(path, init)).json();

test("SCDF's calls work as its clients make them", async () => {
  const created = await json(
    '/tasks/definitions',
    form({ name: 'pair', definition: 'a: timestamp && b: timestamp', description: 'two' }),
  );
  expect(created).toMatchObject({ name: 'pair', composed: true, status: 'UNKNOWN', description: 'two' });
  const listed = (await json('/tasks/definitions?taskName=PAIR'))._embedded.taskDefinitionResourceList;
  expect(listed.map(({ name, composedTaskElement }) => [name, composedTaskElement])).toEqual([
    ['pair', false],
    ['pair-a', true],
    ['pair-b', true],
  ]);
  expect(
    await refusal(server.fetch('/tasks/definitions', form({ name: 'pair', definition: 'timestamp' }))),
  ).toMatchObject({ status: 409, logref: 'DuplicateTaskException' });
  expect(
    await refusal(server.fetch('/tasks/definitions', form({ name: 'x', definition: 'nothing' }))),
  ).toMatchObject({ status: 404 });
  expect(
    await refusal(server.fetch('/tasks/definitions', form({ name: 'x', definition: 'a &' }))),
  ).toMatchObject({ status: 400, code: 150 });

  const properties =
    "app.pair.a.timestamp.format='A',app.b.format='B,C',app.composed-task-runner.interval-time-between-checks=1";
  const response = await server.fetch(
    '/tasks/executions',
    form({ name: 'pair', properties, arguments: '--x=1 --password=hunter2' }),
  );
  const id = await response.json();
  expect([response.status, typeof id]).toEqual([201, 'number']);
  await expect
    .poll(() => json(`/tasks/executions/${id}`))
    .toMatchObject({
      taskExecutionStatus: 'COMPLETE',
      exitCode: 0,
      arguments: ['--x=1', '--password=******'],
    });
  const [step] = (await json('/tasks/thinexecutions?name=pair-b'))._embedded.taskExecutionThinResourceList;
  expect(step.parentExecutionId).toBe(id);
  expect(
    await (await server.fetch(`/tasks/logs/${step.externalExecutionId}?platformName=default`)).text(),
  ).toMatch(/b: B,C\n$/);
  expect(await json('/tasks/info/executions?completed=true&name=pair&days=')).toEqual({ totalExecutions: 1 });
  expect((await json('/tasks/validation/pair')).appStatuses).toEqual({
    'task:pair-a': 'valid',
    'task:pair-b': 'valid',
  });
  expect((await json('/tasks/platforms'))._embedded.launcherResourceList[0].name).toBe('local');
  await expect(server.client.apps.unregister({ type: 'task', name: 'timestamp' })).rejects.toThrow(
    'task "pair"',
  );

  const schedule = {
    scheduleName: 'yearly',
    taskDefinitionName: 'pair',
    properties: 'deployer.cron.expression=0 0 1 1 *',
    platform: 'default',
  };
  expect((await server.fetch('/tasks/schedules', form(schedule))).status).toBe(201);
  expect((await json('/tasks/schedules/instances/pair'))._embedded.scheduleInfoResourceList).toMatchObject([
    { scheduleName: 'yearly', cron: '0 0 1 1 *' },
  ]);

  const remove = (path: string) => server.fetch(path, { method: 'DELETE' });
  expect((await remove(`/tasks/executions/${step.executionId}?action=REMOVE_DATA`)).status).toBe(400);
  expect((await remove(`/tasks/executions/${id}`)).status).toBe(200);
  expect(await server.client.tasks.log(step.executionId)).toBe('');
  expect((await remove('/tasks/definitions/pair?cleanup=true')).status).toBe(200);
  for (const path of ['definitions/pair-a', 'schedules/yearly', `executions/${id}`, 'executions?name=pair'])
    expect((await server.fetch(`/tasks/${path}`)).status).toBe(404);
});

test('the tools turn text into a graph and back, and answer mistakes with 200', async () => {
  const { toGraph, toText } = server.client.tasks;
  expect(await toText((await toGraph('a && <b || c>')).graph)).toEqual({ dsl: 'a && <b || c>', errors: [] });
  expect(await toGraph('a & b')).toMatchObject({ graph: null, errors: [{ position: 2 }] });
});

test('a passed value stays data, and a missing one fails the step without retries', async () => {
  const marker = join(scratchDirectory(), 'ran');
  const text = `'"; touch ${marker}; $(touch ${marker}) \${HOME} \${secret:x} *`;
  const scene = await taskScene(
    server.client,
    [
      `${sh('a', 'printf "%s" "$JSON"')} --env.JSON=\${args.json}`,
      sh('b', 'printf "%s|" ${steps.a.result.list[0]} "$COPY" ${steps.a.result.id}') +
        ' --env.COPY=${steps.a.result.list[0]}',
      sh('c', 'echo ${steps.a.result.absent}') + ' --step.retries=3',
    ].join(' && '),
  );
  const run = await scene.run({
    arguments: [`--json={"id":12345678901234567891,"list":[${JSON.stringify(text)}]}`],
  });
  expect(run.steps[1].result).toBe(`${text}|${text}|12345678901234567891|`);
  expect(existsSync(marker)).toBe(false);
  expect(progress(run)[2]).toBe('c failed 1');
  expect(run.errorMessage).toContain('${steps.a.result.absent} has no value');
});

test('no secret is shown, and a mask that is sent back keeps it', async () => {
  const { tasks, secrets } = server.client;
  await secrets.set('key', 'hunter2');
  const scene = await taskScene(
    server.client,
    `${sh('a', 'echo ${secret:key} $PASSWORD $1; test ${#PASSWORD} = 7')} --env.PASSWORD=hunter3`,
  );
  await tasks.save(scene.name, { definition: (await tasks.get(scene.name)).dslText });
  const run = await scene.run({ arguments: ['--token=hunter4'] });
  expect(run.state).toBe('succeeded');
  expect(await tasks.log(run.executionId)).toBe('****** ****** --token=******\n');
  expect(
    JSON.stringify([run, await tasks.list(), await json('/audit-records?size=1000'), server.logs]),
  ).not.toContain('hunter');
  expect(await tasks.list({ dslText: 'hunter3' })).toEqual([]);
});

test('a step that takes too long is ended and retried', async () => {
  const scene = await taskScene(server.client, sh('a', 'sleep 300'), {
    'step.timeout': '200ms',
    'step.retries': '1',
    'step.retry-delay': '0',
  });
  const run = await scene.run();
  expect([progress(run), run.exitCode]).toEqual([['a failed 2'], 124]);
});

test("the server's limit holds across tasks, and a key launches once", async () => {
  const gate = join(scratchDirectory(), 'gate');
  const scene = await taskScene(server.client, `file-sensor --path=${gate} --interval=20ms --min-age=0`);
  const ids = await Promise.all(['a', 'b', 'c', 'a'].map((key) => scene.launch({ key })));
  expect(new Set(ids).size).toBe(3);
  await expect
    .poll(() => server.client.tasks.current())
    .toMatchObject([{ runningExecutionCount: 2, queuedExecutionCount: 1 }]);
  writeFileSync(gate, '');
  for (const id of ids) expect((await scene.ended(id)).state).toBe('succeeded');
});

test('a schedule fires each time once, skips while its run goes on, and pauses', async () => {
  const { schedules } = server.client;
  const gate = join(scratchDirectory(), 'gate');
  const scene = await taskScene(server.client, `file-sensor --path=${gate} --interval=20ms --min-age=0`);
  const created = await schedules.create({ name: scene.name, task: scene.name, cron: '* * * * * *' });
  expect(created.nextTimes).toHaveLength(5);
  await expect.poll(async () => (await schedules.get(scene.name)).lastSkip?.reason).toMatch('had not ended');
  expect(await scene.executions()).toHaveLength(1);
  writeFileSync(gate, '');
  await expect.poll(async () => (await scene.executions()).length).toBeGreaterThan(1);
  expect(await schedules.pause(scene.name)).toMatchObject({ paused: true, nextTimes: [] });
  const resumedAt = new Date().toISOString();
  expect((await schedules.resume(scene.name)).nextTimes[0] > resumedAt).toBe(true);
});

test('task-launcher launches a task for each message, with a credential for nothing else', async () => {
  const { streams, deadLetters } = server.client;
  const scene = await taskScene(server.client, sh('a', 'printf %s ${args.text}'));
  const definition = `http | task-launcher --task=${scene.name} --arguments.text=payload.text --key-expression=payload.id`;
  await streams.create({ name: 'launching', definition });
  await streams.deploy('launching', {});
  await expect.poll(() => streams.info('launching')).toMatchObject({ status: 'deployed' });
  const [source, sink] = (await streams.info('launching')).stages.map(
    ({ instances }) => instances[0].attributes,
  );
  for (const message of [
    { id: 1, text: '$(id); *' },
    { id: 1, text: 'again' },
    { id: 2 },
    { id: 3, text: 'last' },
  ])
    await fetch(source.url, {
      method: 'POST',
      headers: { 'content-type': 'application/json' },
      body: JSON.stringify(message),
    });
  await expect.poll(async () => (await scene.executions({ state: 'succeeded' })).length).toBe(2);
  const runs = await Promise.all(
    (await scene.executions()).map(({ executionId }) => scene.ended(executionId)),
  );
  expect(runs.map(({ cause, steps }) => [cause, steps[0].result])).toEqual([
    ['stream', 'last'],
    ['stream', '$(id); *'],
  ]);
  await expect
    .poll(async () => JSON.stringify(await deadLetters.list('launching')))
    .toContain('payload.text');

  const stored = JSON.parse(readFileSync(join(dirname(sink.log), 'workload.json'), 'utf8'));
  const headers = {
    authorization: `Bearer ${stored.value.workload.environment.MILLRACE_TRIGGER_TOKEN}`,
    'content-type': 'application/json',
  };
  const post = async (path: string, body: object) =>
    (await server.fetch(path, { method: 'POST', headers, body: JSON.stringify(body) })).status;
  const trigger = `/tasks/triggers/${scene.name}`;
  expect(await post(trigger, { arguments: ['--text=a', '--command=id'] })).toBe(400);
  expect(await post(trigger, { arguments: ['--text=a'], properties: { 'app.a.command': 'id' } })).toBe(400);
  expect(await post(`/tasks/executions/launch?name=${scene.name}`, {})).toBe(401);
  expect((await server.fetch('/tasks/definitions', { headers })).status).toBe(401);
  await streams.destroy('launching');
  await expect.poll(() => post(trigger, {})).toBe(401);
});

test('old executions are removed', async () => {
  const own = await startTestServer();
  const scene = await taskScene(own.client, 'timestamp');
  await scene.run();
  await own.restart();
  expect(await own.client.tasks.count()).toBe(1);
  await own.restart({ taskHistoryDays: 1e-9 });
  await expect.poll(async () => (await own.client.tasks.executions()).page.totalElements).toBe(0);
});
