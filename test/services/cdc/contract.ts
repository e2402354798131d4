// What change capture must do on every database. MILLRACE_CDC_ROUNDS makes the random run longer, and MILLRACE_CDC_SEED repeats one.
// With MILLRACE_CDC_BROKER=rabbit it runs on that broker, which is killed too.
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, onTestFinished, test } from 'vitest';
import cdc from '../../../apps/sources/cdc.ts';
import { describeError } from '../../../core/diagnostic.ts';
import { startApp } from '../../../runtime/testing.ts';
import { seeded } from '../../faults/soak/random.ts';
import { startTestServer } from '../../support/server.ts';
import { streamScene } from '../../support/streams.ts';
import { startRabbit } from '../rigs/rabbit.ts';
import type { Scene } from './scene.ts';

const ROUNDS = Number(process.env.MILLRACE_CDC_ROUNDS ?? 1);
const SEED = process.env.MILLRACE_CDC_SEED ?? (ROUNDS > 1 ? String(Date.now()) : 'fixed');

interface Crashable {
  halt(): Promise<void>;
  resume(): Promise<void>;
}

let slots = 0;
/** In-process stages all have the same name, which two readers of one server must not. */
export async function capturing(url: string, options = {}) {
  const app = await startApp(cdc, { url, slot: `slot_${++slots}`, ...options });
  // Waiting for its end also keeps a failure from being an unhandled rejection.
  const ended = app.finish().catch((error: unknown) => error);
  onTestFinished(() => app.stop().catch(() => {}));
  return { ...app, ended };
}

/** The message and the remedy of the error that stops the source. */
export const failureOf = (app) =>
  Promise.resolve(app)
    .then(
      ({ ended }) => ended,
      (error) => error,
    )
    .then((error) => describeError(error));

export const eventsOf = (app) => app.outputs.map((message) => message.json());
export const untilEvents = (app, count: number) =>
  expect.poll(() => app.outputs.length).toBeGreaterThanOrEqual(count);
export const untilCopied = (app) =>
  expect.poll(() => app.status().metrics.find(({ name }) => name === 'tables_to_copy')?.value).toBe(0);

/** Deploys `cdc | sink`, and kills its stages and these services while a random workload runs during the first copy. */
export async function expectReplicaAfterFaults(scene: Scene, services: Crashable[], settings = {}) {
  console.log(`MILLRACE_CDC_SEED=${SEED}`);
  const [random, faults] = [seeded(SEED), seeded(`${SEED} faults`)];
  await scene.fill(150 * ROUNDS, random);
  const server = await startTestServer(settings);
  const stream = streamScene(server);
  await stream.deploy(`cdc --url='${scene.url}' --chunk-size=3 | out: ${scene.sink}`);

  const stopped = new AbortController();
  let committed = 0;
  const workload = (async () => {
    while (!stopped.signal.aborted)
      await scene
        .change(random)
        .then(
          () => committed++,
          () => sleep(10),
        )
        .then(() => sleep(15));
  })();
  const kill = async (label: string) => {
    const active = async () =>
      (await stream.stage(label)).instances.find(({ counters }) => counters?.sent + counters?.received > 0);
    let instance;
    await expect.poll(async () => (instance = await active()), { interval: 20 }).toBeDefined();
    const metrics = label === 'cdc' ? await (await server.fetch('/metrics')).text() : '';
    process.kill(Number(instance.attributes.pid), 'SIGKILL');
    return metrics;
  };
  try {
    expect(await kill('cdc'), 'The first copy is still under way').toMatch(/tables_to_copy\S* [1-9]/);
    const upheavals = [...scene.upheavals];
    for (let round = 0; round < ROUNDS; round++) {
      const crashes = services.map((service) => () => service.halt().then(() => service.resume()));
      for (const fault of faults.shuffled([...crashes, () => kill('out'), () => kill('cdc')])) {
        await sleep(faults.between(200, 700));
        await upheavals.shift()?.();
        await fault();
        // The first call after a crash finds its connection gone.
        await scene.contents('source').catch(() => {});
      }
    }
    for (const upheaval of upheavals) await upheaval();
    const before = committed;
    await expect.poll(() => committed).toBeGreaterThan(before + 30);
  } finally {
    stopped.abort();
    await workload;
  }

  const wanted = await scene.contents('source');
  expect(Object.values(wanted).flat().length).toBeGreaterThan(100);
  const differences = async () => {
    const { letters } = await server.client.deadLetters.list(stream.name, { size: 5 });
    const found = await scene.contents('replica');
    const only = (one, other) =>
      Object.entries(one).flatMap(([table, rows]) => {
        const left = [...(other[table] ?? [])];
        return rows
          .filter((row) => !(left.includes(row) && left.splice(left.indexOf(row), 1)))
          .slice(0, 2)
          .map((row) => `${table}: ${row}`);
      });
    const reasons = (await stream.info()).stages.flatMap(({ instances }) =>
      instances.flatMap(({ reason }) => reason ?? []),
    );
    return {
      missing: only(wanted, found),
      extra: only(found, wanted),
      letters: letters.map(({ error }) => error),
      reasons,
    };
  };
  await expect
    .poll(differences, { interval: 500, timeout: 60_000 * ROUNDS })
    .toEqual({ missing: [], extra: [], letters: [], reasons: [] });
}

export function captureContract(sceneOf: () => Promise<Scene>, rig: () => Crashable) {
  test(
    'the replica equals the source after a random workload, with crashes during the first copy',
    { timeout: 180_000 * ROUNDS },
    async () => {
      const broker = process.env.MILLRACE_CDC_BROKER === 'rabbit' ? await startRabbit() : undefined;
      onTestFinished(() => broker?.stop());
      await expectReplicaAfterFaults(
        await sceneOf(),
        broker ? [rig(), broker] : [rig()],
        broker && { broker: broker.url },
      );
    },
  );

  test('no row is sent older than it has been, while it changes during a copy that is resumed', async () => {
    const scene = await sceneOf();
    await scene.counters('counters', 120);
    const app = await capturing(scene.url, { chunkSize: 8 });
    const random = seeded(SEED);
    const totals = new Map(Array.from({ length: 120 }, (_, at) => [at + 1, 0]));
    for (let step = 0; step < 60; step++) {
      const from = random.between(1, 116);
      await scene.increment('counters', from, from + 4);
      for (let id = from; id <= from + 4; id++) totals.set(id, totals.get(id) + 1);
      if (step % 20 === 5) await app.restart();
    }
    const latest = () => new Map(eventsOf(app).map(({ after }) => [after.id, after.n]));
    await expect.poll(latest).toEqual(totals);
    const seen = new Map();
    for (const { after } of eventsOf(app)) {
      expect(after.n).toBeGreaterThanOrEqual(seen.get(after.id) ?? 0);
      seen.set(after.id, after.n);
    }
    const copied = eventsOf(app).flatMap(({ op, after }) => (op === 'r' ? after.id : []));
    expect(copied).toEqual([...new Set(copied)]);
  });

  test('a large transaction is sent in parts, and each change once although the source restarts in it', async () => {
    const scene = await sceneOf();
    const count = 12_000;
    await scene.counters('big', count);
    const app = await capturing(scene.url, { copy: false, flatten: true });
    await untilCopied(app);
    await scene.increment('big', 1, count);
    while (app.outputs.length === 0) await sleep(1);
    app.pause(true);
    await expect.poll(() => app.status().phase).toBe('paused');
    expect(app.outputs.length).toBeLessThan(count);
    await app.restart();
    await scene.increment('big', 1, 1);
    await expect.poll(() => app.outputs.at(-1).json().n).toBe(2);
    expect(app.outputs).toHaveLength(count + 1);
    expect(new Set(app.outputs.map(({ key }) => key)).size).toBe(count);
  });
}
