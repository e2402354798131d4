import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { startTestServer } from '../support/server.ts';
import { serveHttp, serveMail, sh, taskScene } from '../support/tasks.ts';

const linesOf = (path: string) =>
  existsSync(path)
    ? readFileSync(path, 'utf8')
        .trim()
        .split('\n')
        .map((line) => JSON.parse(line))
    : [];

test('a webhook, a mailbox and a destination are told of steps and runs', async () => {
  const [hook, smtp] = await Promise.all([serveHttp(), serveMail()]);
  const { client, dataDir } = await startTestServer({ smtpUrl: smtp.url, mailFrom: 'millrace@example.com' });
  await client.secrets.set('hook', `${hook.url}/private`);
  const target = '${secret:hook}';
  const scene = await taskScene(
    client,
    `${sh('a', 'echo 42')} && ${sh('b', 'echo broken >&2; exit 3')} --step.retries=1 --step.retry-delay=0`,
    {
      'step.on-success': target,
      'step.on-retry': target,
      'step.on-failure': target,
      'run.on-retry': target,
      'run.on-failure': `${target} mailto:ops@example.com :failures`,
    },
  );
  const { executionId } = await scene.run();
  const states = async () =>
    new Set((await client.tasks.run(executionId)).callbacks.map(({ state }) => state));
  await expect.poll(states).toEqual(new Set(['delivered']));
  const error = 'The command exited with code 3: broken';
  const events = () => hook.requests.map(({ body }) => JSON.parse(body));
  expect(events()).toMatchObject([
    {
      scope: 'step',
      event: 'success',
      task: scene.name,
      step: 'a',
      execution: executionId,
      attempt: 1,
      result: '42',
    },
    { scope: 'step', event: 'retry', step: 'b', attempt: 1, error, exitCode: 3 },
    { scope: 'step', event: 'failure', step: 'b', attempt: 2, error },
    { scope: 'run', event: 'failure', step: null, attempt: 1, result: { a: '42', b: null } },
  ]);
  expect(smtp.mails).toEqual([
    { to: ['ops@example.com'], text: expect.stringContaining(`Subject: Task ${scene.name} failed`) },
  ]);

  await client.streams.create({
    name: 'alerts',
    definition: `:failures > file --directory=${dataDir} --name=failures`,
  });
  await client.streams.deploy('alerts', {});
  await expect.poll(() => linesOf(join(dataDir, 'failures'))).toEqual([events()[3]]);

  await scene.ended((await client.tasks.restart(executionId)).executionId);
  await expect
    .poll(events)
    .toContainEqual(expect.objectContaining({ scope: 'run', event: 'retry', execution: executionId }));
});

test('a callback outlives a restart, and its failure leaves the result alone', async () => {
  let status = 500;
  const hook = await serveHttp((_request, response) => response.writeHead(status).end());
  const server = await startTestServer();
  const scene = await taskScene(server.client, 'timestamp', { 'run.on-success': `${hook.url}/private` });
  const { dslText, properties } = await server.client.tasks.get(scene.name);
  expect(properties).toEqual({ 'run.on-success': `${hook.url}/******` });
  await server.client.tasks.save(scene.name, { definition: dslText, properties });
  const { executionId } = await scene.run();
  const run = () => server.client.tasks.run(executionId);
  await expect.poll(run).toMatchObject({
    state: 'succeeded',
    callbacks: [{ target: hook.url, state: 'pending', error: 'The webhook answered 500.' }],
  });
  await server.stop();
  status = 204;
  await server.restart();
  await expect
    .poll(run)
    .toMatchObject({ state: 'succeeded', callbacks: [{ state: 'delivered', error: null }] });
  const [first, last] = [hook.requests[0], hook.requests.at(-1)];
  expect(last).toMatchObject({ url: '/private', headers: { 'idempotency-key': JSON.parse(first.body).id } });
  await expect(taskScene(server.client, 'timestamp', { 'run.on-failure': 'mailto:a@b.c' })).rejects.toThrow(
    'cannot send mail',
  );
});

test("the functions of a task's module are called", async () => {
  const { client, dataDir } = await startTestServer();
  await client.apps.register({
    type: 'task',
    name: 'flaky',
    uri: new URL('../support/task-app.mjs', import.meta.url).href,
  });
  const path = join(dataDir, 'calls');
  const scene = await taskScene(client, `flaky --path=${path} --failures=1`, {
    'step.retries': '1',
    'step.retry-delay': '0',
  });
  const { executionId } = await scene.run();
  await expect
    .poll(() => client.tasks.run(executionId))
    .toMatchObject({
      state: 'succeeded',
      callbacks: [
        { state: 'delivered' },
        { state: 'delivered' },
        { scope: 'run', state: 'pending', error: 'The callback broke' },
      ],
    });
  expect(linesOf(path)).toMatchObject([
    { name: 'onRetry', step: 'flaky', attempt: 1, error: 'Attempt 1 broke' },
    { name: 'onSuccess', attempt: 2, result: { attempt: 2 } },
  ]);
});
