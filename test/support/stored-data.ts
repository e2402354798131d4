// One of everything that a server stores, and the proof that it is all there. It depends on no file outside,
// since test/fixtures/data-dirs/ keeps what released versions made of it.
import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'vitest';
import { cliFor, scratch } from './cli.ts';
import type { TestServer } from './server.ts';
import { streamScene } from './streams.ts';
import { step } from './workflows.ts';

/** Holds a password, which is stored encrypted. */
const HOME = 'ftp://ada:typed@host';
const ORDERS = `http | dedupe
  | transform --expression="'\${secret:greeting} ' + payload.substring(2) + ' at ${HOME}'"
  > :greetings`;

export async function storeEverything(server: TestServer): Promise<void> {
  const { client } = server;
  await client.secrets.set('greeting', 'hello');
  await client.tokens.create({ name: 'ci', role: 'deploy' });
  await client.apps.register({ type: 'sink', name: 'archive', uri: 'docker:acme/archive:1.0' });

  await client.tasks.create({ name: 'count', definition: "a: shell --command='echo 42'" });
  const { executionId } = await client.tasks.launch('count');
  await client.schedules.create({ name: 'yearly', task: 'count', cron: '0 0 1 1 *' });
  await client.schedules.pause('yearly');
  const checked = 'source=temp options column.city.qualityCheckRules=null check target=temp tableName=sales';
  const sql = `-- workflow=sales\n${step('check', checked, "select * from (values (1, 'Oslo'), (2, null)) t(id, city)")}`;
  const workflow = cliFor(() => server).start(['workflow', 'run', 'sales.sql'], {
    cwd: scratch({ 'sales.sql': sql }),
  });

  // Leaves a plain record in :greetings, a dead letter, the keys that dedupe has seen, and a packed backlog.
  const orders = streamScene(server, 'orders');
  const backlog = async (label: string) => (await orders.stage(label)).backlog.messages;
  await orders.deploy(ORDERS);
  await orders.post('1:Ada', 'x');
  await expect.poll(() => client.deadLetters.list('orders')).toMatchObject({ letters: [{}] });
  await orders.update({ 'deployer.transform.count': '0' });
  await orders.post('2:Bo');
  await expect.poll(async () => [await backlog('dedupe'), await backlog('transform')]).toEqual([0, 1]);

  await expect.poll(() => client.tasks.run(executionId)).toMatchObject({ state: 'succeeded' });
  expect(await workflow.ended).toMatchObject({ code: 0 });
}

export async function expectEverything(server: TestServer): Promise<void> {
  const { client } = server;
  expect(await client.tokens.list()).toMatchObject([{ name: 'ci', role: 'deploy' }]);
  expect(await client.apps.get({ type: 'sink', name: 'archive' })).toMatchObject({ version: '1.0' });
  expect(JSON.stringify(await client.audit.page())).toContain('greeting');
  expect(await client.tasks.run(1)).toMatchObject({ state: 'succeeded', steps: [{ result: '42' }] });
  expect(await client.schedules.list()).toMatchObject([{ scheduleName: 'yearly', paused: true }]);
  expect(JSON.stringify(await client.workflows.rejected(1))).toContain('city: null check');
  expect(await client.streams.history('orders')).toMatchObject([{ version: 2 }, { version: 1 }]);
  expect(await client.deadLetters.list('orders')).toMatchObject({ letters: [{ payload: 'x' }] });

  const orders = streamScene(server, 'orders');
  const output = join(scratch(), 'greetings');
  const reading = streamScene(server).deploy(`:greetings > file --path=${output}`);
  await orders.running();
  await client.streams.rollback('orders', 1);
  await Promise.all([reading, orders.running()]);
  await orders.post('1:Ada', '3:Cy');
  await expect
    .poll(() => existsSync(output) && readFileSync(output, 'utf8'))
    .toBe(['Ada', 'Bo', 'Cy'].map((name) => `hello ${name} at ${HOME}\n`).join(''));
}
