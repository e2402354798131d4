// The disk that holds the logs is full, while the broker has room.
import { readFileSync } from 'node:fs';
import { expect, onTestFinished, test } from 'vitest';
import { freePort, startProcess } from '../services/rigs/process.ts';
import { numbered, scratchDirectory } from '../support/apps.ts';
import { postAll } from '../support/traffic.ts';
import { CLI, startKillableServer } from './server.ts';
import { mountDisk } from './soak/disk.ts';

test('a log sink waits for room without crashing, and then writes every message whole', async () => {
  const disk = await mountDisk();
  const server = await startKillableServer(disk.dataDir, {
    MILLRACE_BROKER: `embedded:${scratchDirectory()}`,
  });
  onTestFinished(() => server.stop());
  const info = () => server.client.streams.info('logged');
  await server.client.streams.create({ name: 'logged', definition: 'http | log', deploy: true });
  await expect.poll(info).toMatchObject({ status: 'deployed', settled: true });
  const [source, sink] = (await info()).stages.map(({ instances }) => instances[0].attributes);

  // Each is larger than the room that is left in the log's last block.
  const bodies = numbered(5).map((id) => id.padEnd(100_000, '.'));
  await disk.fullDuring(async () => {
    await postAll(source.url, bodies, { senders: 1 }).done;
    await expect.poll(async () => (await info()).statusDescription).toContain('no space left');
  });
  const logged = () => [...readFileSync(sink.log, 'utf8').matchAll(/^\S+ INFO  log-sink: (.*)\n/gm)];
  const whole = () => [...new Set(logged().map(([, text]) => bodies.indexOf(text)))];
  await expect.poll(whole).toEqual([0, 1, 2, 3, 4]);
  expect((await info()).stages.map(({ restarts }) => restarts)).toEqual([0, 0]);
});

test('the server runs though its own log cannot be written', async () => {
  const port = await freePort();
  const command = [process.execPath, CLI, 'server', `--port=${port}`, `--data-dir=${scratchDirectory()}`];
  const server = startProcess('sh', ['-c', 'exec "$@" --log-level=debug >/dev/full', 'sh', ...command]);
  onTestFinished(() => server.stop('SIGKILL'));
  const health = async () => (await fetch(`http://127.0.0.1:${port}/health`)).status;
  await server.waitUntil(health);
  expect([await health(), await health()]).toEqual([200, 200]);
});
