import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { quote } from '../../dsl/syntax/value.ts';
import { catalog } from '../../test/support/catalog.ts';
import { awkwardText } from '../../test/support/definitions.ts';
import { startTestServer } from '../../test/support/server.ts';
import { RECORDER, streamScene } from '../../test/support/streams.ts';
import { serveHttp, taskScene } from '../../test/support/tasks.ts';
import { Cipher } from './cipher.ts';
import { Sealer } from './sealer.ts';

/** Each place in the database's files that matches. */
const stored = (pattern: string, dataDir: string) =>
  readdirSync(dataDir)
    .filter((file) => file.startsWith('millrace.db'))
    .flatMap(
      (file) =>
        readFileSync(join(dataDir, file), 'latin1').match(new RegExp(`${pattern}[ -~]{0,60}`, 'g')) ?? [],
    );

test('a definition comes back exactly as it was typed', () => {
  const sealer = new Sealer(new Cipher('k'.repeat(32)));
  fc.assert(
    fc.property(
      awkwardText.filter((text) => !text.includes('${')),
      (text) => {
        const value = `marker${text}`;
        const written = {
          definition: `http  | jdbc --pin=${quote(value)}   --table-name="t" --password=${quote(value)}`,
          properties: { 'app.jdbc.password': value, 'app.http.port': '80' },
        };
        const sealed = sealer.written(written, catalog);
        expect(JSON.stringify(sealed)).not.toContain('marker');
        expect(sealer.open(sealed)).toEqual(written);
      },
    ),
    { seed: 1 },
  );
});

test("a stream's typed passwords reach its stage but not the database, and outlast a start with another key", async () => {
  const server = await startTestServer();
  const { apps, streams } = server.client;
  await apps.register(RECORDER);
  await apps.register({ type: 'sink', name: 'jar', uri: 'https://me:marker0@127.0.0.1:1/a.jar?sig=marker0' });
  const stream = streamScene(server);
  await stream.deploy(`http | ${stream.recorder} --password='marker 1'`, {
    'app.recorder.url': 'postgres://me:marker2@db/a',
    'deployer.recorder.local.env.API_TOKEN': 'marker3',
  });
  expect(stored('recorder --path', server.dataDir)).not.toEqual([]);
  expect(stored('marker ?\\d', server.dataDir)).toEqual([]);
  await streams.undeploy(stream.name);

  await server.restart({ secretKey: 'another-key-'.repeat(3) });
  expect((await streams.get(stream.name)).originalDslText).toContain('--password=******');
  await expect(streams.rollback(stream.name, 1)).rejects.toMatchObject({ code: 'wrong-secret-key' });
  const { definition, properties } = await stream.info();
  await streams.apply(stream.name, { definition, properties, description: 'Stored anew.', deploy: false });

  await server.restart();
  await streams.deploy(stream.name, {}, { reuse: true });
  await stream.running();
  await stream.post('one');
  await expect
    .poll(stream.received)
    .toMatchObject([{ password: 'marker 1', url: 'postgres://me:marker2@db/a' }]);
  expect((await apps.list({ search: 'jar' }))[0].uri).toBe('https://******@127.0.0.1:1/a.jar?******');
});

test("a task's typed passwords reach its steps and its webhook but not the database", async () => {
  const server = await startTestServer();
  const hook = await serveHttp();
  const call = (label: string, user: string) =>
    `${label}: http-call --url=${hook.url.replace('//', `//${user}@`)}`;
  const task = await taskScene(
    server.client,
    `${call('a', 'me:marker1')} && ${call('b', 'me:${args.password}')}`,
    {
      'run.on-success': `${hook.url}/marker3`,
    },
  );
  const given = {
    arguments: ['--password=marker2'],
    properties: { 'deployer.a.local.env.API_TOKEN': 'marker4' },
  };
  await server.client.schedules.create({ name: 'yearly', task: task.name, cron: '0 0 1 1 *', ...given });
  const { runs } = await server.client.schedules.backfill('yearly', { from: '2025-01-01', to: '2025-01-01' });
  expect(await task.ended(runs[0].executionId)).toMatchObject({
    state: 'succeeded',
    callbacks: [{ target: hook.url }],
  });
  await expect
    .poll(() =>
      hook.requests.map(({ url, headers }) => `${url} ${atob(headers.authorization?.slice(6) ?? '')}`),
    )
    .toEqual(['/ me:marker1', '/ me:marker2', '/marker3 ']);
  expect(stored('marker ?\\d', server.dataDir)).toEqual([]);
});
