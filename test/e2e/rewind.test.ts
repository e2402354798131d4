// What a rewind does alike on every broker that has one. The operations contract has the rest.
import { expect, test } from 'vitest';
import { fileSink, pair, PAIRS, RETAINED } from '../contracts/operations-rewind.ts';
import { streamScene, useStreamServer } from '../support/streams.ts';

const server = useStreamServer();

test('a rewind goes back only to where the partitions changed, and an exact sink takes its input again', async () => {
  const { streams } = server.client;
  const [scene, { sink, holds }] = [streamScene(server), fileSink()];
  await scene.deploy(`http | ${PAIRS} | ${sink}`, { 'app.*.producer.retention': '1h' });
  await scene.post('a:1', 'a:2');
  await scene.update({ 'deployer.aggregator.count': '2' });
  await scene.post('b:1', 'b:2');
  const [a, b] = [pair('a:1', 'a:2'), pair('b:1', 'b:2')];
  await holds([a, b]);
  await expect.poll(() => scene.stage('aggregator')).toMatchObject({ backlog: { records: 0 } });

  const { inputs } = await streams.rewind(scene.name, { to: 'start' });
  expect(inputs).toMatchObject([{ isRepartitioned: true, records: 2 }]);
  await scene.running();
  await holds([a, b, b]);

  expect(await streams.rewind(scene.name, { label: 'file', to: 'start' })).toMatchObject({ resets: [] });
  await holds([a, b, b, a, b, b]);
}, 120_000);

test('a join reads both its inputs again, and the window after it closes again', async () => {
  const { streams } = server.client;
  const [scene, other, { sink, holds }] = [streamScene(server), streamScene(server), fileSink()];
  const time = '--lateness=0 --idle=1s';
  await other.deploy('http | log');
  await scene.deploy(
    `http | join --with=${other.name}.http --key=payload.id --within=3s --time=payload.at ${time} | window --size=1s --time=payload.left.at ${time} --compute.n='count()' | ${sink}`,
    RETAINED,
  );
  await expect(streams.rewind(scene.name, { to: 'start' })).rejects.toThrow(`not kept on ${other.name}.http`);
  await other.update(RETAINED);

  for (const { name } of [other, scene])
    for (const id of [1, 2])
      await streams.send(name, 'http', { payload: `{"id":${id},"at":"2020-01-01T00:00:00Z"}` });
  const result = '{"start":"2020-01-01T00:00:00.000Z","end":"2020-01-01T00:00:01.000Z","n":2}';
  await holds([result]);
  expect(await streams.rewind(scene.name, { to: 'start' })).toMatchObject({
    inputs: [{ destination: `${scene.name}.http` }, { destination: `${other.name}.http` }],
    resets: ['join', 'window'],
  });
  await holds([result, result]);
  expect((await server.client.deadLetters.list(scene.name)).total).toBe(0);
}, 120_000);
