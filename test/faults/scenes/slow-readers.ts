import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { test } from 'vitest';
import { numbered } from '../../support/apps.ts';
import { ALL_FORMS, type Form, FORMS, isLong, openScene, type SceneServer } from './scene.ts';

const MIB = 1024 ** 2;
const STALL_MS = isLong ? 30_000 : 3000;

/** `ms` is longer than the broker waits for a sign of life, or for an acknowledgement. */
export function slowHandlerScenes(server: SceneServer, ms: number): void {
  const cases = [
    ['sink', 'blocking'],
    ['processor', 'awaiting'],
  ];
  if (isLong) cases.push(['sink', 'awaiting'], ['processor', 'blocking']);
  test.concurrent.for(cases)(
    'a %s that is %s for too long gets past its message',
    async ([type, mishap], { expect }) => {
      const scene = openScene(server, expect);
      const options = `--mishap=${mishap} --on=1 --amount=${ms}`;
      const end =
        type === 'sink' ? `${scene.fragileSink} ${options}` : `fragile ${options} | ${scene.recorder}`;
      await scene.deploy(`http | ${end}`, { 'app.http.producer.partitionKeyExpression': "'one key'" });
      await scene.post('{"id":0}', '{"id":1}');
      await scene.expectReceived(['1']);
      await scene.post('{"id":2}');
      await scene.expectReceived(['2']);
      await scene.drained();
      expect([...new Set(scene.texts())]).toEqual(['0', '1', '2']);
      expect(await scene.stage('fragile')).toMatchObject({ instances: [{ restarts: 0 }], deadLetters: 0 });
      expect(scene.texts().lastIndexOf('1')).toBeLessThan(scene.texts().indexOf('2'));
      await scene.destroy();
    },
  );
}

export function stalledSinkScenes(server: SceneServer, shortForm: Form[]): void {
  test.concurrent.for(isLong ? ALL_FORMS : shortForm)(
    'a sink stalled under full load stops the source, and memory stays flat (%s)',
    async (form, { expect }) => {
      const scene = openScene(server, expect);
      const gate = join(server.dataDir, `${scene.name}.gate`);
      const source = 'load-generator --format=json --message-size=4000 --message-count=1000000';
      const properties = { ...FORMS[form], 'app.*.producer.maxBacklog': '4MB' };
      await scene.deploy(`${source} | bridge | ${scene.recorder} --gate=${gate}`, properties);
      const sample = async () => {
        const instances = (await scene.info()).stages.map((stage) => stage.instances[0]);
        return { sent: instances[0].counters.sent, memory: instances.map(({ memoryBytes }) => memoryBytes) };
      };
      const reason = async () =>
        (await scene.stage(form === 'fused' ? 'recorder' : 'load-generator')).instances[0].reason;
      await expect
        .poll(reason)
        .toContain(form === 'fused' ? 'The gate is shut' : 'has reached the backlog cap');
      let before = await sample();
      const sentMeanwhile = async () => {
        const { sent } = (before = await sample());
        await sleep(STALL_MS);
        return (await sample()).sent - sent;
      };
      await expect.poll(sentMeanwhile, { timeout: 150_000 }).toBe(0);

      // Of the 4 GB on offer: two links, two stages' buffers, and what RabbitMQ sends ahead.
      expect(before.sent * 4000).toBeLessThan(150 * MIB);
      for (const [at, bytes] of (await sample()).memory.entries()) {
        expect(bytes).toBeLessThan(Math.min(300 * MIB, before.memory[at] + 16 * MIB));
      }

      writeFileSync(gate, '');
      await expect.poll(async () => (await sample()).sent).toBeGreaterThan(before.sent);
      await server.client.streams.pause(scene.name);
      await scene.drained();
      const ids = [...new Set(scene.texts().map((text) => String(JSON.parse(text).id)))];
      expect(ids).toEqual(numbered((await sample()).sent));
      await scene.destroy();
    },
  );
}

export function stuckTapScenes(server: SceneServer): void {
  // A sink that cannot start is given up at once, and one that is stalled at the deadline.
  const faults = { 'cannot start': '--fault=crash', ...(isLong && { 'is stalled': '--gate=never' }) };
  test.concurrent.for(Object.entries(faults))(
    'a tap that %s is undeployed without losing its backlog',
    async ([, fault], { expect }) => {
      const { streams, deadLetters } = server.client;
      const [scene, tap] = [openScene(server, expect), openScene(server, expect)];
      await scene.deploy(`http | ${scene.recorder}`, {
        'app.http.producer.partitionKeyExpression': 'payload',
        'app.http.producer.partitionCount': '3',
      });
      await tap.launch(`:${scene.name}.http > ${tap.recorder} ${fault}`);
      await tap.settled();
      await scene.post(...numbered(30));

      await streams.undeploy(tap.name);
      const payloads = async () => [...new Set((await tap.letters()).map(({ payload }) => Number(payload)))];
      await expect
        .poll(async () => (await payloads()).sort((a, b) => a - b).map(String), { interval: 500 })
        .toEqual(numbered(30));
      expect((await tap.letters())[0].error).toContain('undeployed before');

      await streams.apply(tap.name, { definition: `:${scene.name}.http > ${tap.recorder}` });
      await tap.running();
      await deadLetters.replay(tap.name);
      await tap.expectReceived(numbered(30));

      await streams.undeploy(tap.name);
      expect(await tap.letters()).toEqual([]);
      await tap.destroy();
      await scene.destroy();
    },
  );
}
