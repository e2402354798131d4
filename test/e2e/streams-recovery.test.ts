import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { numbered } from '../support/apps.ts';
import { startTestServer, type TestServer } from '../support/server.ts';
import { isAlive, RECORDER, streamScene } from '../support/streams.ts';

/** Takes the server's place with a process of its own, and returns a function that kills that. */
async function runKillable(server: TestServer) {
  await server.stop();
  const script = `await (await import('./server/start.ts')).startServer(JSON.parse(process.argv[1])); console.error('up');`;
  const settings = JSON.stringify({ dataDir: server.dataDir, port: new URL(server.url).port });
  const child = spawn(process.execPath, ['--import=tsx', '--input-type=module', '-e', script, settings], {
    stdio: ['ignore', 'ignore', 'pipe'],
  });
  const exited = once(child, 'exit');
  const kill = async () => {
    child.kill('SIGKILL');
    await exited;
    // The next server adopts the stages, and stops them when the test ends.
    await server.restart();
  };
  onTestFinished(() => (child.signalCode ? undefined : kill()));
  expect(String(await once(child.stderr, 'data'))).toBe('up\n');
  return kill;
}

test('stopping the server drains its stages, and starting it brings them back', async () => {
  const server = await startTestServer();
  await server.client.apps.register(RECORDER);
  const [scene, tap] = [streamScene(server), streamScene(server)];
  await Promise.all([
    scene.deploy(`http | ${scene.recorder} --delay-ms=10`),
    tap.deploy(`:${scene.name}.http > ${tap.recorder} --delay-ms=10`),
  ]);
  const pids = [...(await scene.pids()), ...(await tap.pids())];
  await scene.post(...numbered(100));
  await server.stop();
  expect([scene.texts(), tap.texts()]).toEqual([numbered(100), numbered(100)]);
  expect(pids.filter(isAlive)).toEqual([]);

  await server.restart();
  await Promise.all([scene.running(), tap.running()]);
  await scene.post('again');
  await Promise.all([scene.expectReceived(['again']), tap.expectReceived(['again'])]);
  expect(await server.client.streams.history(scene.name)).toHaveLength(1);
});

test('a server that is killed in the middle of an update and a destroy leaves both for the next to finish', async () => {
  const server = await startTestServer();
  const { streams, apps } = server.client;
  await apps.register(RECORDER);
  const kill = await runKillable(server);
  const [updated, destroyed] = [streamScene(server), streamScene(server)];
  const gate = join(server.dataDir, 'gate');
  await Promise.all([
    updated.deploy(`http | ${updated.recorder}`),
    destroyed.deploy(`http | ${destroyed.recorder} --gate=${gate}`),
  ]);
  const [source, sink] = await updated.pids();
  const doomed = await destroyed.pids();
  await destroyed.post('held');
  const traffic = await updated.traffic();

  const destroying = streams.destroy(destroyed.name, { removeData: true }).catch(() => {});
  await expect.poll(() => doomed.map(isAlive)).toEqual([false, true]);
  await streams.update(updated.name, { updateProperties: { 'app.recorder.tag': 'new' } });
  await kill();
  await destroying;

  await streams.create({
    name: destroyed.name,
    definition: `http | ${destroyed.recorder} --tag=new`,
    deploy: true,
  });
  writeFileSync(gate, '');
  await Promise.all([updated.running(), destroyed.running()]);
  await traffic.flows();
  await updated.expectReceived(await traffic.stop());
  expect(updated.received().at(-1).tag).toBe('new');
  expect([source, sink, ...doomed].map(isAlive)).toEqual([true, false, false, false]);
  await destroyed.post('fresh');
  await expect.poll(destroyed.received).toMatchObject([
    { text: 'held', tag: 'none' },
    { text: 'fresh', tag: 'new' },
  ]);
});

test('with the broker down, a stream says so, and can still be destroyed and created again', async () => {
  const hangsUp = createServer((socket) => socket.destroy()).listen(0, '127.0.0.1');
  onTestFinished(() => void hangsUp.close());
  await once(hangsUp, 'listening');
  const { client } = await startTestServer({
    broker: `amqp://me:hush-hush@127.0.0.1:${hangsUp.address().port}`,
  });
  for (const definition of ['http | log', 'time | log']) {
    await client.streams.create({ name: 'patient', definition, deploy: true });
    await expect
      .poll(() => client.streams.get('patient'))
      .toMatchObject({
        status: 'deploying',
        statusDescription: expect.stringMatching(/^(?!.*hush).*Waiting for the broker/),
      });
    await expect(client.deadLetters.list('patient')).rejects.toMatchObject({ status: 503 });
    await client.streams.destroy('patient', { removeData: true });
    expect(await client.streams.list()).toEqual([]);
  }
});
