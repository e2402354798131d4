import { expect, test } from 'vitest';
import { numbered } from '../../support/apps.ts';
import { openScene, useSceneServer } from './scene.ts';

const server = useSceneServer(() => 'embedded');

test('an aggregator that is scaled down sends the open groups that no instance would take over', async () => {
  const scene = openScene(server, expect);
  const aggregator = 'aggregator --correlation=payload --release=size()==2 --payloads=text';
  await scene.deploy(`http | ${aggregator} | ${scene.recorder}`, {
    'app.http.producer.partitionKeyExpression': 'payload',
    'deployer.aggregator.count': '2',
  });
  const keys = numbered(10).map((key) => `key ${key}`);
  await scene.post(...keys);
  await scene.drained();

  await server.client.streams.scale(scene.name, 'aggregator', 1);
  await scene.running();
  // The remaining instance's groups are still open, and a second message completes them.
  await scene.post(...keys);
  const sizes = () =>
    scene
      .texts()
      .map((text) => JSON.parse(text).length)
      .sort((a, b) => a - b);
  await expect.poll(sizes).toEqual([...Array(5).fill(1), ...Array(5).fill(2)]);
});
