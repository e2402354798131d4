import { expect, test } from 'vitest';
import { streamScene, useStreamServer } from '../support/streams.ts';

const server = useStreamServer();
const FUSED = { 'deployer.*.fuse': 'true' };

test('fused stages share a process, and keep their counters, dead letters and logs', async () => {
  const scene = streamScene(server);
  await scene.deploy(
    `http | transform --expression=payload.toUpperCase() | ${scene.recorder} --refuse=BAD`,
    FUSED,
  );
  expect(new Set(await scene.pids()).size).toBe(1);

  await scene.post('a', 'bad', 'b');
  // With no buffer between them, the answer to the sender comes after the sink's write.
  expect(scene.texts()).toEqual(['A', 'B']);
  await expect
    .poll(() => scene.stage('recorder'))
    .toMatchObject({ counters: { received: 3, failed: 1 }, deadLetters: 1 });
  expect((await scene.info()).links.map(({ wire }) => wire)).toEqual(['fused', 'fused']);
  expect(Object.values(await server.client.streams.logs(scene.name, { label: 'recorder' })).join()).toContain(
    'Refused BAD',
  );

  await scene.update({ 'app.recorder.refuse': 'nothing' });
  await scene.running();
  expect(await server.client.deadLetters.replay(scene.name)).toBe(1);
  await scene.expectReceived(['BAD']);
});

test('a tap, a kill and unfusing under traffic lose nothing', async () => {
  const scene = streamScene(server);
  const tap = streamScene(server);
  await scene.deploy(`http | bridge | ${scene.recorder}`, FUSED);
  const traffic = await scene.traffic();
  await traffic.flows();

  await tap.deploy(`:${scene.name}.bridge > ${tap.recorder}`);
  await scene.running();
  await scene.post('after the tap');
  await tap.expectReceived(['after the tap']);
  expect((await scene.info()).links.map(({ wire }) => wire)).toEqual(['fused', 'packed']);

  process.kill((await scene.pids())[0], 'SIGKILL');
  await traffic.flows();
  await scene.update({ 'deployer.*.fuse': 'false' });
  await traffic.flows();
  expect(new Set(await scene.pids()).size).toBe(3);
  await scene.expectReceived(await traffic.stop());
});

test('a stage that cannot be fused is refused by name', async () => {
  const { name } = streamScene(server);
  await server.client.streams.create({ name, definition: 'http | log' });
  const properties = { 'deployer.log.fuse': 'true', 'deployer.log.count': '2' };
  await expect(server.client.streams.deploy(name, properties)).rejects.toThrow(
    /"log" cannot be fused: its count differs/,
  );
});
