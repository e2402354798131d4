// A keyed count beside Kafka Streams: throughput, latency, memory and restarts.
import { type Counter, millraceCounter, streamsCounters } from '../contestants/counters.ts';
import { PEERS } from '../contestants/engines.ts';
import { MILLRACE } from '../contestants/millrace.ts';
import { medianSpeed, type Speed, speedRows } from '../harness/contest.ts';
import type { Input } from '../harness/job.ts';
import { median, percentile, row } from '../harness/rows.ts';
import { type Defer, scoped } from '../harness/scope.ts';
import type { BrokerBench } from '../harness/suite.ts';
import { cpuSeconds, peakMegabytes, resetPeak } from '../harness/usage.ts';
import { createVisits } from '../harness/visits.ts';

const KEYS = [10_000, 10_000_000];
const EVENTS = 500_000;
const FILL_STEP = 1_000_000;
const PER_SECOND = 1000;
/** The messages that wait for a contestant while it restarts. Their counts show that its state is back. */
const RESTART_EVENTS = 1000;
const LONG_PATIENCE_MS = 600_000;
const THROUGHPUT_COMMIT_MS = 10_000;
/** Kafka Streams is tried with each, and its best counts. */
const LATENCY_COMMIT_MS = [3, 10];
const STREAMS = PEERS['kafka-streams'].name;

type Visits = ReturnType<typeof createVisits>;
type StreamsCounter = Awaited<ReturnType<typeof streamsCounters>>;

const placeOf = (keys: number) => ({
  scenario: `keyed count, ${keys.toLocaleString('en')} keys`,
  broker: 'kafka',
});

async function handle({ name, topics }: Counter, input: Input, onFed?: () => void): Promise<number> {
  await topics.feed(input, onFed);
  return topics.results(LONG_PATIENCE_MS).catch((cause: unknown) => {
    throw new Error(`${name} failed.`, { cause });
  });
}

/** Gives every key a count, and goes on until the contestants are warm. They work side by side, since it is not timed. */
async function fill(
  { options }: BrokerBench,
  counters: Counter[],
  visits: Visits,
  keys: number,
): Promise<void> {
  const warmAt = performance.now() + options.warmUp * 1000;
  const give = (input: Input) => Promise.all(counters.map((counter) => handle(counter, input)));
  for (let from = 0; from < keys; from += FILL_STEP)
    await give(visits.ofEach(from, Math.min(keys, from + FILL_STEP)));
  do await give(visits.random(options.events ?? EVENTS));
  while (performance.now() < warmAt);
}

async function speedOf({ broker }: BrokerBench, counter: Counter, input: Input): Promise<Speed> {
  const read = () => ({
    at: performance.now(),
    own: cpuSeconds(counter.pids),
    broker: cpuSeconds(broker.pids),
  });
  let before = read();
  const doneAt = await handle(counter, input, () => (before = read()));
  const after = read();
  const millions = input.due.length / 1e6;
  return {
    perSecond: (input.due.length * 1000) / (doneAt - before.at),
    cpuPerMillion: (after.own - before.own + after.broker - before.broker) / millions,
    brokerCpuPerMillion: (after.broker - before.broker) / millions,
  };
}

async function throughputRows(bench: BrokerBench, counters: Counter[], visits: Visits, keys: number) {
  const samples = new Map(counters.map(({ name }) => [name, [] as Speed[]]));
  for (let run = 0; run < bench.options.runs; run++) {
    const input = visits.random(bench.options.events ?? EVENTS);
    for (const counter of run % 2 ? counters.toReversed() : counters)
      samples.get(counter.name)!.push(await speedOf(bench, counter, input));
  }
  const speeds = new Map([...samples].map(([name, own]) => [name, medianSpeed(own)]));
  return speedRows(placeOf(keys), speeds, MILLRACE, { [STREAMS]: '>= 2x' });
}

/** Seconds from a clean stop until the results of the messages that waited are committed. */
async function restartSeconds(counters: Counter[], input: Input, disk: 'kept' | 'emptied') {
  const seconds: number[] = [];
  for (const counter of counters) {
    const start = await counter.stop(disk);
    const stoppedAt = performance.now();
    const [doneAt] = await Promise.all([handle(counter, input), start()]);
    seconds.push((doneAt - stoppedAt) / 1000);
  }
  return seconds as [number, number?];
}

async function measureKeys(
  bench: BrokerBench,
  defer: Defer,
  keys: number,
  isMost: boolean,
  streams?: StreamsCounter,
) {
  const { report } = bench;
  const counters = [await millraceCounter(bench, defer)];
  if (streams) counters.push(await streams(defer, THROUGHPUT_COMMIT_MS));
  for (const pid of counters.flatMap(({ pids }) => pids)) resetPeak(pid);
  const visits = createVisits(keys);
  await fill(bench, counters, visits, keys);
  report(...(await throughputRows(bench, counters, visits, keys)));
  if (!isMost) return;

  const place = placeOf(keys);
  const against = streams ? ` vs ${STREAMS}` : '';
  const [ours, theirs] = counters.map(({ pids }) => peakMegabytes(pids)) as [number, number?];
  report(
    row(place, 'peak MB of all three stages', ours, null, '< 300'),
    row(place, 'peak MB of the counting stage', peakMegabytes([counters[0]!.pids[1]!])),
  );
  if (streams) report(row(place, `peak MB${against}`, ours, theirs, '<= 0.333x'));
  const inPlace = await restartSeconds(counters, visits.random(RESTART_EVENTS), 'kept');
  report(row(place, `seconds to restart in place${against}`, inPlace[0], inPlace[1], '<= 2'));
  const anew = await restartSeconds(counters, visits.random(RESTART_EVENTS), 'emptied');
  report(row(place, `seconds to restart on an empty disk${against}`, anew[0], anew[1], '<= 0.5x'));
}

/** The median of each run's 99th percentile, in milliseconds. */
function latencyOf({ options }: BrokerBench, keys: number, start: (defer: Defer) => Promise<Counter>) {
  return scoped(async (defer) => {
    const counter = await start(defer);
    const visits = createVisits(keys);
    const count = Math.ceil(2 * PER_SECOND * options.seconds);
    await handle(counter, visits.random(Math.ceil((options.events ?? EVENTS) / 20)));
    // Single messages take other paths than bursts do.
    await counter.topics.pace(visits.random(4 * count), 2 * PER_SECOND);
    const samples: number[] = [];
    while (samples.length < options.runs)
      samples.push(percentile(await counter.topics.pace(visits.random(count), PER_SECOND), 0.99));
    return median(samples);
  });
}

async function measureLatency(bench: BrokerBench, keys: number, streams?: StreamsCounter): Promise<void> {
  const ours = await latencyOf(bench, keys, (defer) => millraceCounter(bench, defer));
  const theirs: number[] = [];
  for (const commitMs of streams ? LATENCY_COMMIT_MS : [])
    theirs.push(await latencyOf(bench, keys, (defer) => streams!(defer, commitMs)));
  const metric = `p99 ms to the committed result at 1,000/s${streams ? ` vs ${STREAMS}` : ''}`;
  bench.report(row(placeOf(keys), metric, ours, streams && Math.min(...theirs), '<= 0.5x'));
}

/** Latency is measured with the fewest keys, and memory and restarts with the most. */
export function stateSuite(bench: BrokerBench): Promise<void> {
  const sizes = (bench.options.keys ?? KEYS).toSorted((a, b) => a - b);
  return scoped(async (deferJvm) => {
    const streams = bench.includes('kafka-streams') ? await streamsCounters(bench, deferJvm) : undefined;
    for (const keys of sizes) {
      await bench.attempt(placeOf(keys).scenario, () =>
        scoped((defer) => measureKeys(bench, defer, keys, keys === sizes.at(-1), streams)),
      );
      if (keys === sizes[0]) await bench.attempt('its latency', () => measureLatency(bench, keys, streams));
    }
  });
}
