import { readdirSync, readlinkSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { seeded } from '../soak/random.ts';
import { isLong, openScene, type SceneBroker, type SceneServer, SEED } from './scene.ts';

const ROUNDS = isLong ? 5 : 1;
const KEYED = { 'app.http.producer.partitionKeyExpression': 'payload' };

type Change = 'deploy' | 'update' | 'undeploy' | 'destroy';

/** Asks the kernel who writes to a log of the stream, since an orphan is a process that no record names. */
function processesOf(stream: string, dataDir: string): string[] {
  return readdirSync('/proc').filter((pid) => {
    try {
      const output = readlinkSync(`/proc/${pid}/fd/1`);
      return output.startsWith(dataDir) && output.includes(stream);
    } catch {
      return false;
    }
  });
}

export function serverKillScenes(broker: SceneBroker, server: SceneServer, shortForm: Change[]): void {
  test(
    'a server killed in any change leaves a name that can be used again, and no orphan',
    { timeout: ROUNDS * 600_000 },
    async () => {
      const { streams } = server.client;
      const scene = openScene(server, expect);
      const { name, recorder } = scene;
      const random = seeded(SEED);
      const gone = () => expect.poll(() => processesOf(name, server.dataDir), { interval: 250 }).toEqual([]);
      let life = 0;
      // Each life has links of its own, so that none can take over what an earlier one has left behind.
      const definition = () => `http | step${++life}: dedupe | ${recorder}`;
      const changes = {
        deploy: () => scene.launch(definition(), KEYED),
        update: () => streams.update(name, { definition: definition() }),
        undeploy: () => streams.undeploy(name),
        destroy: () => scene.destroy(),
      };

      const usualMs = new Map<string, number>();
      for (const [change, make] of Object.entries(changes)) {
        const started = performance.now();
        await make();
        if (change !== 'destroy') await scene.settled();
        usualMs.set(change, performance.now() - started);
      }
      usualMs.set('destroy', usualMs.get('destroy')! + usualMs.get('undeploy')!);

      for (let round = 0; round < ROUNDS; round++) {
        for (const change of isLong ? (Object.keys(changes) as Change[]) : shortForm) {
          const making = changes[change]().catch(() => {});
          await sleep(random.fraction() * usualMs.get(change)!);
          await server.halt();
          await making;
          await server.resume();

          if ((await streams.list({ search: name })).length > 0) await scene.destroy();
          await gone();
          await scene.deploy(definition(), KEYED);
          await scene.post(`after ${change} ${round}`);
          await scene.expectReceived([`after ${change} ${round}`]);
          expect(processesOf(name, server.dataDir)).toHaveLength(3);
        }
        expect((await broker.resources()).filter((each) => each.includes(name))).not.toEqual([]);
        await scene.destroy();
        await gone();
        await expect
          .poll(async () => (await broker.resources()).filter((each) => each.includes(name)))
          .toEqual([]);
      }
    },
  );
}
