import { once } from 'node:events';
import { createServer } from 'node:net';
import { expect, onTestFinished, test } from 'vitest';
import { isLong, openScene, useSceneServer } from './scene.ts';

const [STREAMS, ROUNDS] = isLong ? [20, 5] : [5, 1];
const server = useSceneServer(() => 'embedded');

test(
  `${STREAMS} streams deployed at once each get a port of their own`,
  { timeout: ROUNDS * 300_000 },
  async () => {
    for (let round = 0; round < ROUNDS; round++) {
      const scenes = Array.from({ length: STREAMS }, () => openScene(server, expect));
      await Promise.all(scenes.map((scene) => scene.launch(`http | ${scene.recorder}`)));
      const statuses = async () => (await server.client.streams.list()).map(({ status }) => status);
      await expect.poll(statuses, { timeout: 240_000, interval: 500 }).toEqual(scenes.map(() => 'deployed'));

      for (const scene of scenes) await scene.post(scene.name);
      for (const scene of scenes) await expect.poll(scene.texts).toEqual([scene.name]);
      // A collision would have healed by a restart on another port.
      const instances = (await server.client.streams.overview()).flatMap(({ stages }) =>
        stages.flatMap((stage) => stage.instances),
      );
      expect(instances.map(({ restarts }) => restarts)).toEqual(Array(2 * STREAMS).fill(0));
      await server.client.streams.destroyAll({ removeData: true });
    }
  },
);

test('a taken port is named with its stage, which starts once it is free', async () => {
  const stranger = createServer().listen(0, '127.0.0.1');
  onTestFinished(() => void stranger.close());
  await once(stranger, 'listening');
  const { port } = stranger.address();
  const scene = openScene(server, expect);
  await scene.launch(`intake: http --port=${port} | ${scene.recorder}`);
  await expect
    .poll(async () => (await scene.info()).statusDescription)
    .toMatch(new RegExp(`intake: .*${port}.* (taken|in use)`));

  stranger.close();
  const post = () => fetch(`http://127.0.0.1:${port}`, { method: 'POST', body: 'in' });
  await expect.poll(async () => (await post()).status).toBe(202);
  await scene.expectReceived(['in']);
});
