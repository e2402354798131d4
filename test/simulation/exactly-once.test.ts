// A stream with a crash at every step that any of its stages takes, and then with crashes at random.
import { setImmediate } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { Message } from '../../core/message.ts';
import { seeded } from '../faults/soak/random.ts';
import { scratch } from '../support/cli.ts';
import { Scene, type Shape } from './scene.ts';

/**
 * Runs the stream with one crash, at a point of that stage such as `before ack 2`, and adds the points on the way to
 * `points`. Returns the step's name, if it came. Each kind of step is counted apart, since timing decides how the
 * kinds interleave and where batches end.
 */
async function crashAt(
  shape: Shape,
  label: string,
  point: string,
  points: Set<string>,
  rescale?: number,
): Promise<string | undefined> {
  const scene = new Scene(shape);
  let crashed: string | undefined;
  const counts = {};
  const count = (instance, step) => {
    if (!instance.name.startsWith(label) || crashed) return;
    const reached = `${step} ${(counts[step] = (counts[step] ?? 0) + 1)}`;
    points.add(reached);
    if (reached !== point) return;
    crashed = step;
    instance.crash();
  };
  if (rescale) scene.allowed = shape.orders / 2;
  else scene.cluster.onStep = count;
  await scene.start();
  await scene.drained();
  if (rescale) {
    scene.cluster.onStep = count;
    scene.allowed = shape.orders;
    await scene.scaleSums(rescale);
    await scene.drained();
  }
  await scene.expectExact(`A crash of ${label} ${point}`);
  await scene.cluster.close();
  return crashed;
}

async function crashAtEveryStep(shape: Shape, label: string, rescale?: number): Promise<string[]> {
  const steps = new Set<string>();
  // The first run has no crash, and finds the points. The loop also visits any that a later run adds.
  const points = new Set(['never']);
  for (const point of points) {
    const step = await crashAt(shape, label, point, points, rescale);
    if (step) steps.add(step);
  }
  return [...steps];
}

const around = (...steps: string[]) =>
  expect.arrayContaining(steps.flatMap((step) => [`before ${step}`, `after ${step}`]));

test.each([
  ['orders', { orders: 16 }, ['open', 'append', 'truncate', 'send']],
  ['split', { orders: 16, sums: 2 }, ['send', 'ack']],
  ['split', { orders: 12, sums: 2, wire: 'plain' }, ['send', 'ack']],
  ['sum', { orders: 16 }, ['open', 'append', 'truncate', 'dead letter', 'send', 'ack']],
  ['store', { orders: 16 }, ['transaction', 'dead letter', 'ack']],
])('a crash of %s at any step changes no result, with %j', async (label, shape, steps) => {
  expect(await crashAtEveryStep(shape, label)).toEqual(around(...steps));
});

test.each([
  [1, 3],
  [3, 2],
])(
  'a crash at any step of scaling from %i to %i changes no result',
  async (from, to) => {
    expect(await crashAtEveryStep({ orders: 8, sums: from }, 'sum', to)).toEqual(
      around('append', 'removeChangelog'),
    );
  },
  120_000,
);

async function runWithFaults(seed: number, shape: Partial<Shape>): Promise<void> {
  const random = seeded(`${seed}`).fraction;
  const scene = new Scene({
    orders: 240,
    splitters: 2,
    stores: 2,
    wire: seed % 3 ? 'packed' : 'plain',
    ...shape,
  });
  const { cluster } = scene;
  if (seed % 2) cluster.stateDirectory = scratch();
  if (seed % 4 < 2) cluster.cacheBytes = 600;
  let faults = 0;
  const thawed: Promise<unknown>[] = [];
  cluster.onStep = async (instance) => {
    for (let turns = Math.floor(random() * 3); turns > 0; turns--) await setImmediate();
    if (random() > 0.012 || !cluster.instances.includes(instance)) return;
    faults++;
    const [label, index] = instance.name.split('.');
    const spec = scene.specs.find((each) => each.label === label);
    if (random() < 0.8 || label === 'orders') return instance.crash();
    // It is frozen while another takes its place, and then goes on for a while.
    cluster.start(scene.apps[label], spec, Number(index));
    const successor = cluster.instances.find(({ name }) => name === instance.name);
    await cluster.until(() => successor.isDead || successor.stage.status().phase !== 'starting');
    thawed.push(
      Array.from({ length: 20 })
        .reduce((turn) => turn.then(() => setImmediate()), setImmediate())
        .then(() => instance.crash()),
    );
  };
  await scene.start();
  for (const [at, sums] of [3, 2, 1].entries()) {
    await cluster.until(() => scene.table.rows.length > 40 * (at + 1));
    await scene.scaleSums(sums);
  }
  await scene.drained();
  await Promise.all(thawed);
  await scene.drained();
  expect(faults).toBeGreaterThan(3);
  await scene.expectExact(`Seed ${seed}`, true);
  await cluster.close();
}

const SEEDS = Array.from({ length: Number(process.env.MILLRACE_SIMULATION_SEEDS ?? 8) }, (_, at) => at + 1);

test.each(SEEDS)('random crashes, takeovers and scaling change no result, with seed %i', async (seed) => {
  await expect(runWithFaults(seed, {})).resolves.toBeUndefined();
});

test('without marks, the same faults do change the results', async () => {
  await expect(runWithFaults(1, { marks: false })).rejects.toThrow(/Seed 1: expected/);
});

test("a message in another key's partition is dead-lettered, and not counted apart from its key", async () => {
  const scene = new Scene({ orders: 0, sums: 2 });
  await scene.start();
  const publisher = await scene.cluster.binder.openPublisher(scene.specs[1].output.link);
  // The hash of "b" is even, and that of "a" is odd.
  await publisher.send([new Message('{"key":"b","item":1}'), new Message('{"key":"a","item":2}')], 0);
  await scene.drained();
  expect([scene.table.rows.map(({ item }) => item), await scene.deadItems('sum')]).toEqual([[1], [2]]);
});
