// `orders | pass | minutes`, with real stages: the windows must not depend on speed, instances or crashes.
import { expect, test } from 'vitest';
import { toMessages } from '../../binders/wire.ts';
import { namedLink } from '../../core/link.ts';
import { sleep } from '../../core/retry.ts';
import { defineProcessor, defineSource } from '../../sdk/index.ts';
import { minuteCounts } from '../support/minute-counts.ts';
import { Cluster } from './cluster.ts';

const START = Date.parse('2020-05-01T10:00:00Z');
const PARTITIONS = 4;
const OPTIONS = { key: 'payload.key', time: 'payload.at', zone: 'UTC', lateness: 10_000, idle: 60_000 };
const RETRY = { maxAttempts: 1, initialDelayMs: 0, multiplier: 1, maxDelayMs: 0 };

const eventAt = (second: number, key = `k${second % 5}`) => ({ key, at: START + second * 1000 });
const upTo = (end: number, from = 0) => Array.from({ length: end - from }, (_, at) => eventAt(from + at));

function countsOf(events, beforeSecond: number): string[] {
  const counts = new Map<string, number>();
  for (const { key, at } of events.filter((event) => event.at < START + beforeSecond * 1000)) {
    const name = `${key} ${new Date(at).toISOString().slice(11, 16)}`;
    counts.set(name, (counts.get(name) ?? 0) + 1);
  }
  return [...counts].map(([name, count]) => `${name} ${count}`).sort();
}

class Stream {
  readonly cluster = new Cluster();
  /** What each instance of the source has yet to send. */
  readonly queues: object[][] = [[], []];
  readonly outputs = new Map<string, string>();
  /** The first instance of `pass` waits for this before each message. */
  gate: Promise<unknown> | undefined;
  counts: { orders: number; pass: number; minutes: number };
  idle = OPTIONS.idle;

  constructor(counts: Partial<Stream['counts']>) {
    this.counts = { orders: 1, pass: 1, minutes: 1, ...counts };
  }

  readonly apps = {
    orders: () =>
      defineSource({
        name: 'orders',
        create:
          (_, { instance }) =>
          async ({ emit, signal }) => {
            while (!signal.aborted) {
              const page = this.queues[instance.index].splice(0, 50);
              await (page.length > 0 ? emit(page.map((payload) => ({ payload }))) : sleep(5));
            }
          },
      }),
    pass: () =>
      defineProcessor({
        name: 'pass',
        create:
          (_, { instance }) =>
          (message) =>
            instance.index === 0 && this.gate ? this.gate.then(() => message) : message,
      }),
    minutes: () => minuteCounts,
  };

  get specs() {
    const byPosition = this.counts.pass > 1 ? { byPosition: true } : undefined;
    const byKey = this.counts.minutes > 1 ? { stateKeyExpression: OPTIONS.key } : undefined;
    const stage = (label, from, by, nextBy, progress) => ({
      stream: 's',
      label,
      count: this.counts[label],
      options: { ...OPTIONS, idle: this.idle },
      marks: true,
      input: from && {
        group: { destination: `s.${from}`, name: 's', start: 'earliest', partitions: by && PARTITIONS },
        partitionedBy: by,
        progress: true,
        concurrency: 1,
        retry: RETRY,
        deadLetters: true,
      },
      output: {
        ...nextBy,
        progress,
        eventTime: nextBy?.stateKeyExpression && { time: OPTIONS.time },
        link: {
          ...namedLink(`s.${label}`),
          owned: true,
          wire: 'packed',
          keyed: !!nextBy,
          partitions: nextBy ? PARTITIONS : 1,
        },
      },
    });
    return [
      stage('orders', undefined, undefined, byPosition, true),
      { ...stage('pass', 'orders', byPosition, byKey, true), deterministic: '' },
      { ...stage('minutes', 'pass', byKey), commits: true },
    ];
  }

  async start(...labels: string[]): Promise<this> {
    const { binder } = this.cluster;
    for (const { input } of this.specs) if (input) await binder.provisionGroup(input.group);
    if (!this.isCollecting) void this.#collect();
    for (const spec of this.specs.filter(({ label }) => labels.length === 0 || labels.includes(label))) {
      for (let index = 0; index < spec.count; index++) this.cluster.start(this.apps[spec.label], spec, index);
    }
    return this;
  }

  /** By id and text, so that a window that is sent again with another count shows, and a mere repeat does not. */
  async #collect(): Promise<void> {
    this.isCollecting = true;
    const group = { destination: 's.minutes', name: 'test', start: 'earliest' } as const;
    await this.cluster.binder.provisionGroup(group);
    const subscription = await this.cluster.binder.subscribe(group, { index: 0, count: 1 });
    for (let delivery = await subscription.next(); delivery; delivery = await subscription.next()) {
      for (const message of toMessages(delivery.records, () => {}))
        this.outputs.set(`${message.id} ${message.text()}`, message.text());
      delivery.ack();
    }
  }

  readonly windows = () => [...this.outputs.values()].sort();

  async late(): Promise<object[]> {
    const listed = await this.cluster.binder
      .deadLetters(this.specs[2].input.group)
      .list({ offset: 0, limit: 1000 });
    return listed.map(({ message }) => message.json());
  }

  status(name: string) {
    return this.cluster.instances.find((instance) => instance.name === name).stage.status();
  }
}

test.each([1, 3])(
  'a backlog gives the windows and late messages of a live run, at %i instances',
  async (minutes) => {
    const events = [...upTo(200), eventAt(30, 'late'), ...upTo(310, 200), eventAt(310, 'alone')];
    for (const isBacklog of [false, true]) {
      const stream = await new Stream({ minutes }).start(...(isBacklog ? ['orders', 'pass'] : []));
      for (let at = 0; at < events.length; at += 100) {
        stream.queues[0].push(...events.slice(at, at + 100));
        await sleep(isBacklog ? 20 : 250);
      }
      if (isBacklog) await stream.start('minutes');
      await expect.poll(stream.windows).toEqual(countsOf(upTo(300), 300));
      expect(await stream.late()).toEqual([eventAt(30, 'late')]);
    }
  },
);

test.each([1, 3])('a slow instance before %i of the window makes nothing late', async (minutes) => {
  const stream = new Stream({ pass: 3, minutes });
  stream.gate = sleep(1500);
  stream.queues[0].push(...upTo(1211));
  await stream.start();
  await expect.poll(() => stream.status('pass.1').counters.sent).toBeGreaterThan(0);
  await expect.poll(stream.windows).toEqual(countsOf(upTo(1200), 1200));
  expect(await stream.late()).toEqual([]);
});

test('a source instance that is behind holds the clock, and is named', async () => {
  const stream = await new Stream({ orders: 2, minutes: 2 }).start();
  stream.queues[0].push(...upTo(600));
  stream.queues[1].push(...upTo(71));
  await expect.poll(stream.windows).toEqual(countsOf([...upTo(60), ...upTo(60)], 60));
  expect(stream.status('minutes.0').eventTime.heldBy).toBe('orders instance 1');
  stream.queues[1].push(...upTo(600, 71));
  await expect.poll(stream.windows).toEqual(countsOf([...upTo(600), ...upTo(600)], 540));
});

test('quiet closes the last window, but a stopped stage is not quiet', async () => {
  const stream = new Stream({ minutes: 2 });
  stream.idle = 1500;
  const events = [eventAt(59), eventAt(60), eventAt(69)];
  stream.queues[0].push(...events);
  await stream.start();
  await expect.poll(() => stream.status('pass.0').counters.sent).toBe(3);
  for (const instance of stream.cluster.release('orders')) await instance.stop();
  await sleep(3000);
  expect(stream.windows()).toEqual([]);
  await stream.start('orders');
  await expect.poll(stream.windows).toEqual(countsOf(events, 60));
});

test('a source that has restarted does not wait for its former self', async () => {
  const stream = await new Stream({}).start();
  stream.queues[0].push(...upTo(100));
  await expect.poll(stream.windows).toEqual(countsOf(upTo(100), 60));
  for (const instance of stream.cluster.release('orders')) await instance.stop();
  stream.queues[0].push(...upTo(200, 100));
  await stream.start('orders');
  await expect.poll(stream.windows).toEqual(countsOf(upTo(200), 180));
});

test('crashes and scaling close each window once, and open none again', async () => {
  const stream = await new Stream({ pass: 2, minutes: 2 }).start();
  for (let round = 0; round < 8; round++) {
    stream.queues[0].push(...upTo(150 * (round + 1), 150 * round));
    await sleep(180);
    const crashing = stream.cluster.instances.filter(({ name }) => !name.startsWith('orders'));
    crashing[round % crashing.length].crash();
  }
  await expect.poll(stream.windows).toEqual(countsOf(upTo(1200), 1140));

  for (const instance of stream.cluster.release('orders')) await instance.stop();
  for (const instance of stream.cluster.release('minutes')) instance.crash();
  stream.counts.minutes = 3;
  stream.queues[0].push(...upTo(5), ...upTo(1211, 1200));
  await stream.start('orders', 'minutes');
  await expect.poll(async () => (await stream.late()).length).toBe(5);
  expect(stream.windows()).toEqual(countsOf(upTo(1200), 1140));
  const timers = [0, 1, 2].map((index) => () => stream.status(`minutes.${index}`).eventTime.timers);
  await expect.poll(() => timers.reduce((total, count) => total + count(), 0)).toBe(10);
});
