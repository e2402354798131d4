import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { findServer } from '../client/local.ts';
import { run } from '../test/services/rigs/process.ts';
import { startTestServer } from '../test/support/server.ts';

test('the first start writes private credentials, which a restart keeps and a local client finds', async () => {
  const { url, token, dataDir, client, restart } = await startTestServer();
  expect(url).toMatch(/^http:\/\/127\.0\.0\.1:\d+$/);
  for (const file of ['token', 'secret-key', 'millrace.db', 'millrace.db-wal']) {
    expect(statSync(join(dataDir, file)).mode & 0o777).toBe(0o600);
  }
  await restart();
  expect(readFileSync(join(dataDir, 'token'), 'utf8').trim()).toBe(token);
  expect((await client.about()).millrace).toMatchObject({
    broker: 'embedded',
    database: 'sqlite',
    leader: true,
  });
  expect(findServer({ url, dataDir }).token).toBe(token);
  expect(findServer({ url: 'https://elsewhere.example', dataDir }).token).toBeUndefined();
});

test('a second server on the same directory or port is refused, and the first goes on', async () => {
  const { url, dataDir, client } = await startTestServer();
  await expect(startTestServer({ dataDir })).rejects.toThrow(`Another server is using ${dataDir}`);
  await expect(startTestServer({ port: new URL(url).port })).rejects.toThrow(/Port \d+ is in use/);
  expect(await client.health()).toEqual({ status: 'UP' });
});

test('a crash releases the data directory', async () => {
  const server = await startTestServer();
  await server.stop();
  const holding = `globalThis.release = (await import('./server/data-dir.ts')).lockDataDir(process.argv[1]);
    console.log('locked'); process.stdin.resume();`;
  const other = spawn(process.execPath, [
    '--import',
    'tsx',
    '--input-type=module',
    '-e',
    holding,
    server.dataDir,
  ]);
  onTestFinished(() => void other.kill('SIGKILL'));
  await once(other.stdout, 'data');
  await expect(server.restart()).rejects.toThrow('Another server is using');

  other.kill('SIGKILL');
  await once(other, 'exit');
  await server.restart();
  expect(await server.client.health()).toEqual({ status: 'UP' });
});

test("the manual's example of the client runs", async () => {
  const { url, token } = await startTestServer();
  const [, example] = /```ts\n(.*?)```/s.exec(readFileSync('docs/server.md', 'utf8'))!;
  const args = ['--input-type=module', '-e', example.replace('http://localhost:9393', url)];
  expect(await run(process.execPath, args, { env: { MILLRACE_TOKEN: token } })).toContain(
    "uri: 'docker:acme/archive:1.0'",
  );
});
