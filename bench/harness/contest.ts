// Times contestants in turns. Each run is a burst of a known number of messages, which every sink must verify.
import { micros } from '../probes/control.ts';
import { type Load, verify } from './load.ts';
import type { Remote } from './remote.ts';
import { median, percentile, row, type Row, type Target } from './rows.ts';
import type { BrokerBench } from './suite.ts';
import { cpuSeconds, javaCompilerSeconds } from './usage.ts';

const FIRST_BURST_BYTES = 200_000;
const MIN_BURST = 16;
const MAX_GROWTH = 8;
/** A burst may wait in the broker as a whole. */
const MAX_BURST_BYTES = 400_000_000;
/** Each contestant is measured for this many times `--seconds`. */
const MEASURED_LENGTHS = 5;
/** A rate is steady after this many bursts in a row that gained little, and in which the JVMs compiled little. */
const STEADY = { bursts: 2, maxGain: 1.05, maxCompilerShare: 0.05 };
/** Warming ends after this many times the load that a contestant is owed, steady or not. */
const MAX_WARM_UPS = 4;

export interface Source {
  load(load: Load): Promise<unknown>;
  /** Flat out when `perSecond` is 0. */
  send(count: number, perSecond: number): Promise<unknown>;
}

export interface Contestant {
  name: string;
  /** Its stages, from the source on. */
  pids: number[];
  source: Source;
  sinks: Remote[];
  /** Seconds of load that it is still owed before a measurement, for its compiler. */
  warmUp: number;
  /** The kinds of compression that it has yet to try. It keeps the fastest. */
  compression?: { kinds: string[]; use(kind: string): Promise<unknown> };
}

export interface Speed {
  perSecond: number;
  cpuPerMillion: number;
  /** The part of that which the broker used. */
  brokerCpuPerMillion: number;
}

export const remoteSource = (remote: Remote): Source => ({
  load: ({ file }) => remote.ask('load', file),
  send: (count, perSecond) => remote.ask('send', count, perSecond),
});

/** From the order to send until the last sink has the last message. */
export async function burst({ name, source, sinks }: Contestant, load: Load, count: number, perSecond = 0) {
  const wanted = load.expected(count);
  await Promise.all(sinks.map((sink) => sink.ask('expect', wanted.count, perSecond > 0)));
  const start = micros();
  const [, ...answers] = await Promise.all([
    source.send(count, perSecond),
    ...sinks.map((sink) => sink.ask('report')),
  ]);
  const reports = answers.map((answer) => {
    const [received, checksum, lastAt, latencies = ''] = answer.split(' ');
    verify(name, { count: Number(received), checksum: Number(checksum) }, wanted);
    return { lastAt: Number(lastAt), latencies };
  });
  return {
    seconds: (Math.max(...reports.map(({ lastAt }) => lastAt)) - start) / 1e6,
    latenciesMs: reports[0]!.latencies.split(',').map((each) => Number(each) / 1000),
  };
}

const failed = new WeakSet<Contestant>();

/** Gives each a turn. One that fails is left out from then on, since its sinks may hold strays. */
async function inTurn(
  bench: BrokerBench,
  contestants: Contestant[],
  turn: (contestant: Contestant) => Promise<unknown>,
) {
  for (const contestant of contestants) {
    if (failed.has(contestant)) continue;
    const passed = await bench.attempt(contestant.name, () => turn(contestant).then(() => true));
    if (!passed) failed.add(contestant);
  }
}

/** Gives each contestant's samples by its name. The order of turns is reversed after each round. */
async function rounds<Sample>(
  bench: BrokerBench,
  contestants: Contestant[],
  sample: (contestant: Contestant) => Promise<Sample>,
) {
  const samples = new Map(contestants.map((contestant) => [contestant, [] as Sample[]]));
  for (let run = 0; run < bench.options.runs; run++) {
    const order = run % 2 ? contestants.toReversed() : contestants;
    await inTurn(bench, order, async (contestant) => samples.get(contestant)!.push(await sample(contestant)));
  }
  return [...samples]
    .filter(([contestant]) => !failed.has(contestant))
    .map(([{ name }, own]) => [name, own] as const);
}

function resized(count: number, factor: number, load: Load): number {
  const most = Math.floor(MAX_BURST_BYTES / load.meanBytes);
  return Math.min(most, Math.max(MIN_BURST, Math.ceil(count * Math.min(MAX_GROWTH, factor))));
}

/** Sends bursts, each sized by the one before it to take `seconds`. */
async function burstsOf(bench: BrokerBench, contestant: Contestant, load: Load, seconds: number) {
  await contestant.source.load(load);
  let next = Math.max(MIN_BURST, Math.ceil((FIRST_BURST_BYTES * Math.min(1, seconds)) / load.meanBytes));
  const used = () => ({
    stages: cpuSeconds(contestant.pids),
    broker: cpuSeconds(bench.broker.pids),
    compiler: javaCompilerSeconds([...contestant.pids, ...bench.broker.pids]),
  });
  return async () => {
    const [count, before] = [next, used()];
    const took = (await burst(contestant, load, count)).seconds;
    const after = used();
    contestant.warmUp -= took;
    next = resized(count, seconds / took, load);
    return {
      count,
      seconds: took,
      isFullSize: took > seconds / 3 || next === count,
      stages: after.stages - before.stages,
      broker: after.broker - before.broker,
      compiler: after.compiler - before.compiler,
    };
  };
}

type NextBurst = Awaited<ReturnType<typeof burstsOf>>;
type Burst = Awaited<ReturnType<NextBurst>>;

const total = (bursts: Burst[], what: 'count' | 'seconds' | 'stages' | 'broker') =>
  bursts.reduce((sum, each) => sum + each[what], 0);

/** Gives load until the contestant and the broker are as fast as they will get. */
async function warm({ options }: BrokerBench, contestant: Contestant, nextBurst: NextBurst): Promise<void> {
  const most = Math.max(MAX_WARM_UPS * contestant.warmUp, options.warmUp);
  let [best, steady, spent] = [0, 0, 0];
  while (steady < STEADY.bursts || contestant.warmUp > 0) {
    const { count, seconds, compiler, isFullSize } = await nextBurst();
    if (!isFullSize) continue;
    if ((spent += seconds) > most)
      return console.error(`${contestant.name} was not steady after ${spent.toFixed(1)} s.`);
    const isSteady = count / seconds < best * STEADY.maxGain && compiler < seconds * STEADY.maxCompilerShare;
    steady = isSteady ? steady + 1 : 0;
    best = Math.max(best, count / seconds);
  }
}

/** Tries each kind there and back, so that none gains by coming last. */
async function chooseCompression(contestant: Contestant, nextBurst: NextBurst): Promise<void> {
  const compression = contestant.compression!;
  const rates = new Map<string, number>();
  for (const kind of [...compression.kinds, ...compression.kinds.toReversed()]) {
    await compression.use(kind);
    const { count, seconds } = await nextBurst();
    rates.set(kind, Math.max(rates.get(kind) ?? 0, count / seconds));
  }
  const ranked = [...rates].sort(([, one], [, other]) => other - one);
  await compression.use(ranked[0]![0]);
  contestant.compression = undefined;
  const trial = ranked.map(([kind, rate]) => `${kind} ${Math.round(rate)}`).join(', ');
  console.error(`${contestant.name} takes the first of these kinds of compression, by messages/s: ${trial}.`);
}

export const medianSpeed = (speeds: Speed[]): Speed => ({
  perSecond: median(speeds.map((speed) => speed.perSecond)),
  cpuPerMillion: median(speeds.map((speed) => speed.cpuPerMillion)),
  brokerCpuPerMillion: median(speeds.map((speed) => speed.brokerCpuPerMillion)),
});

/** Throughput and CPU cost over all the timed bursts, the broker's cost included, by name. */
export async function contestSpeed(
  bench: BrokerBench,
  contestants: Contestant[],
  load: Load,
): Promise<Map<string, Speed>> {
  const { seconds } = bench.options;
  const senders = new Map<Contestant, NextBurst>();
  await inTurn(bench, contestants, async (contestant) => {
    const nextBurst = await burstsOf(bench, contestant, load, seconds);
    senders.set(contestant, nextBurst);
    await warm(bench, contestant, nextBurst);
    if (!contestant.compression) return;
    await chooseCompression(contestant, nextBurst);
    await warm(bench, contestant, nextBurst);
  });
  const timed = new Map(contestants.map((contestant) => [contestant, [] as Burst[]]));
  const isDue = (each: Contestant) =>
    !failed.has(each) && total(timed.get(each)!, 'seconds') < MEASURED_LENGTHS * seconds;
  for (let due = contestants.filter(isDue); due.length > 0; due = due.filter(isDue).reverse())
    await inTurn(bench, due, async (each) => timed.get(each)!.push(await senders.get(each)!()));
  const speeds = new Map<string, Speed>();
  for (const [contestant, bursts] of timed) {
    if (failed.has(contestant)) continue;
    const [count, broker] = [total(bursts, 'count'), total(bursts, 'broker')];
    speeds.set(contestant.name, {
      perSecond: count / total(bursts, 'seconds'),
      cpuPerMillion: ((total(bursts, 'stages') + broker) * 1e6) / count,
      brokerCpuPerMillion: (broker * 1e6) / count,
    });
  }
  return speeds;
}

/** The median of each run's 99th percentile, in milliseconds, by name. */
export async function contestLatency(
  bench: BrokerBench,
  contestants: Contestant[],
  load: Load,
  perSecond: number,
) {
  const count = Math.ceil(perSecond * bench.options.seconds);
  await inTurn(bench, contestants, async (contestant) => {
    await warm(bench, contestant, await burstsOf(bench, contestant, load, bench.options.seconds / 4));
    // Single messages take other paths than bursts do.
    await burst(contestant, load, 2 * count, 2 * perSecond);
  });
  const results = await rounds(bench, contestants, async (contestant) =>
    percentile((await burst(contestant, load, count, perSecond)).latenciesMs, 0.99),
  );
  return new Map(results.map(([name, samples]) => [name, median(samples)]));
}

/** Rows against each peer that ran, or alone if none did. */
export function speedRows(
  place: Pick<Row, 'scenario' | 'broker'>,
  speeds: Map<string, Speed>,
  own: string,
  targets: Record<string, Target | null>,
): Row[] {
  const ours = speeds.get(own);
  if (!ours) return [];
  const pair = (against: string, peer?: Speed, target?: Target | null) => [
    row(place, `messages/s${against}`, ours.perSecond, peer?.perSecond, target),
    row(place, `CPU s per million${against}`, ours.cpuPerMillion, peer?.cpuPerMillion),
    row(place, `broker's CPU s per million${against}`, ours.brokerCpuPerMillion, peer?.brokerCpuPerMillion),
  ];
  const peers = Object.keys(targets).filter((name) => speeds.has(name));
  return peers.length === 0
    ? pair('')
    : peers.flatMap((name) => pair(` vs ${name}`, speeds.get(name), targets[name]));
}
