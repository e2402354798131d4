// `window` and `join` on several instances and partitions, crashed and scaled as they run, against DuckDB.
import { describe, expect, test } from 'vitest';
import join from '../../apps/processors/join.ts';
import window from '../../apps/processors/window.ts';
import { namedLink } from '../../core/link.ts';
import { sleep } from '../../core/retry.ts';
import { parseOptions } from '../../runtime/modules/options.ts';
import { rawOptions } from '../../runtime/tasks/testing.ts';
import { defineSource } from '../../sdk/index.ts';
import {
  DAY,
  type Event,
  expectPairs,
  expectWindows,
  JOIN_CASES,
  JOIN_SPREAD,
  randomEvents,
  seeded,
  SEEDS,
  WINDOW_CASES,
  WINDOW_OPTIONS,
} from '../support/event-oracle.ts';
import { Cluster } from './cluster.ts';
import { collector, crashing } from './real-apps.ts';

const COUNT = 120;
const [SENDERS, PARTITIONS, ROUNDS] = [2, 4, 4];
const RETRY = { maxAttempts: 1, initialDelayMs: 0, multiplier: 1, maxDelayMs: 0 };
const BY_KEY = { stateKeyExpression: 'payload.key' };

const groupOf = (label: string, partitions?: number) => ({
  destination: `s.${label}`,
  name: 's',
  start: 'earliest' as const,
  partitions,
});
const inputFrom = (label: string, partitions?: number) => ({
  group: groupOf(label, partitions),
  concurrency: 1,
  retry: RETRY,
  deadLetters: true,
});
const linkOf = (label: string) => ({ ...namedLink(`s.${label}`), owned: true, wire: 'packed' });

const sending = (queues: Event[][]) =>
  defineSource({
    name: 'events',
    create:
      (_, { instance }) =>
      async ({ emit, signal }) => {
        while (!signal.aborted) {
          const page = queues[instance.index].splice(0, 7);
          const messages = page.map((payload) => ({ payload }));
          await (page.length > 0
            ? emit(messages, { id: 'event', offsets: page.map(({ id }) => id) })
            : sleep(5));
        }
      },
  });

/** Runs `events | app | collect`, with each input spread over several senders, until the clock is past all events. */
async function run(app, given, seed: number, inputs: Event[][]): Promise<object[]> {
  const cluster = new Cluster();
  cluster.maxMessageBytes = 4000;
  const { below } = seeded(seed);
  const { app: sink, messages } = collector();
  const queues = inputs.map(() => Array.from({ length: SENDERS }, (): Event[] => []));
  const labels = ['left', 'right'].slice(0, inputs.length);
  const [input, secondInput] = labels.map((label) => ({
    ...inputFrom(label, PARTITIONS),
    partitionedBy: BY_KEY,
    progress: true,
  }));
  const options = parseOptions(app, rawOptions({ ...given, idle: '1d' }));
  const start = (each, label: string, count: number, spec) => {
    for (let index = 0; index < count; index++)
      cluster.start(() => each, { stream: 's', label, count, marks: true, options: {}, ...spec }, index);
  };
  const startApp = (count: number) =>
    start(app, 'app', count, { options, input, secondInput, commits: true, output: { link: linkOf('app') } });
  const groups = [...labels.map((label) => groupOf(label, PARTITIONS)), groupOf('app')];
  const isDrained = async () =>
    queues.flat(2).length === 0 &&
    (await Promise.all(groups.map((group) => cluster.binder.backlog(group)))).every(
      ({ records }) => records === 0,
    );
  const statuses = () =>
    cluster.instances.filter(({ name }) => name.startsWith('app')).map(({ stage }) => stage.status());

  for (const group of groups) await cluster.binder.provisionGroup(group);
  const onStep = (cluster.onStep = crashing('app', /append|send|ack/, 19 + below(20), 4));
  labels.forEach((label, at) => {
    const link = { ...linkOf(label), keyed: true, partitions: PARTITIONS };
    const eventTime = { time: given.time, lateness: String(given.lateness) };
    start(sending(queues[at]), label, SENDERS, { output: { ...BY_KEY, link, progress: true, eventTime } });
  });
  start(sink, 'collect', 1, { input: inputFrom('app') });

  for (let round = 0; round < ROUNDS; round++) {
    for (const instance of cluster.release('app')) instance.crash();
    startApp(2 + ((seed + round) % 3));
    inputs.forEach((events, at) => {
      for (const event of events.slice((round * COUNT) / ROUNDS, ((round + 1) * COUNT) / ROUNDS))
        queues[at][below(SENDERS)].push(event);
    });
    await expect.poll(isDrained, { interval: 10 }).toBe(true);
  }
  const last = Math.max(...inputs.flat().map(({ at }) => at));
  for (const queue of queues.flat())
    queue.push(...[1000, 1001].map((id) => ({ id, key: 'end', at: last + 60 * DAY })));
  // Only the key that moved the clock still has a timer.
  const timers = () => statuses().reduce((sum, { eventTime }) => sum + (eventTime?.timers ?? NaN), 0);
  const hasPassed = () =>
    statuses().every(({ eventTime, inFlight }) => eventTime?.clock > last + 20 * DAY && inFlight === 0);
  await expect
    .poll(async () => hasPassed() && timers() === 1 && (await isDrained()), { interval: 10 })
    .toBe(true);
  // A stage that stops first sends what it has committed.
  cluster.onStep = () => {};
  for (const instance of cluster.release('app')) await instance.stop();
  await expect
    .poll(async () => (await cluster.binder.backlog(groupOf('app'))).records, { interval: 10 })
    .toBe(0);

  expect([cluster.failures, onStep.crashes > 0]).toEqual([[], true]);
  for (const group of groups)
    expect(await cluster.binder.deadLetters(group).list({ offset: 0, limit: 1 })).toEqual([]);
  return messages.map((message) => message.json()).filter(({ left }) => left?.key !== 'end');
}

describe.each(SEEDS)('seed %i', (base) => {
  test.each(WINDOW_CASES)('%s', async (name, shape, spread) => {
    const [seed, disorder] = [base * 100 + name.length, spread.span / 10];
    const events = randomEvents(seed, COUNT, { ...spread, disorder });
    const rows = await run(window, { ...WINDOW_OPTIONS, ...shape, lateness: disorder }, seed, [events]);
    await expectWindows(rows, events, shape);
  });

  test.each(JOIN_CASES)('$type join within $within', async (kind) => {
    const disorder = JOIN_SPREAD.span / 10;
    const [lefts, rights] = [0, 1].map((side) =>
      randomEvents(base * 100 + side, COUNT, { ...JOIN_SPREAD, disorder }),
    );
    const options = { with: 'right', key: 'payload.key', time: 'payload.at', lateness: disorder, ...kind };
    await expectPairs(await run(join, options, base, [lefts, rights]), lefts, rights, kind);
  });
});
