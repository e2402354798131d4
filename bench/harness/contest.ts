// Times contestants in turns. Each run is a burst of a known number of messages, which every sink must verify.
import { micros } from '../probes/control.ts';
import { type Load, verify } from './load.ts';
import type { Remote } from './remote.ts';
import { median, percentile, row, type Row, type Target } from './rows.ts';
import type { BrokerBench } from './suite.ts';
import { cpuSeconds } from './usage.ts';

const FIRST_BURST_BYTES = 200_000;
const MIN_BURST = 16;
const MAX_GROWTH = 8;
/** Peers free no disk space while they run, and a burst may wait in the broker as a whole. */
const MAX_BURST_BYTES = 400_000_000;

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
  const most = Math.floor(MAX_BURST_BYTES / load.payloads[0]!.length);
  return Math.min(most, Math.max(MIN_BURST, Math.ceil(count * Math.min(MAX_GROWTH, factor))));
}

/** Warms a contestant up with growing bursts, and gives the count that should take `seconds`. */
async function calibrate(contestant: Contestant, load: Load, seconds: number): Promise<number> {
  await contestant.source.load(load);
  const size = load.payloads[0]!.length;
  for (let count = Math.max(MIN_BURST, Math.ceil((FIRST_BURST_BYTES * Math.min(1, seconds)) / size)); ;) {
    const took = (await burst(contestant, load, count)).seconds;
    contestant.warmUp -= took;
    const next = resized(count, seconds / took, load);
    const wasLongEnough = took > seconds / 3 || next === count;
    count = next;
    if (wasLongEnough && contestant.warmUp <= 0) return count;
  }
}

export const medianSpeed = (speeds: Speed[]): Speed => ({
  perSecond: median(speeds.map((speed) => speed.perSecond)),
  cpuPerMillion: median(speeds.map((speed) => speed.cpuPerMillion)),
  brokerCpuPerMillion: median(speeds.map((speed) => speed.brokerCpuPerMillion)),
});

/** Median throughput and CPU cost, the broker's included, by name. */
export async function contestSpeed(
  bench: BrokerBench,
  contestants: Contestant[],
  load: Load,
): Promise<Map<string, Speed>> {
  const counts = new Map<Contestant, number>();
  await inTurn(bench, contestants, async (each) =>
    counts.set(each, await calibrate(each, load, bench.options.seconds)),
  );
  const results = await rounds(bench, contestants, async (contestant) => {
    const count = counts.get(contestant)!;
    const [stagesBefore, brokerBefore] = [cpuSeconds(contestant.pids), cpuSeconds(bench.broker.pids)];
    const { seconds } = await burst(contestant, load, count);
    counts.set(contestant, resized(count, bench.options.seconds / seconds, load));
    const broker = cpuSeconds(bench.broker.pids) - brokerBefore;
    return {
      perSecond: count / seconds,
      cpuPerMillion: ((cpuSeconds(contestant.pids) - stagesBefore + broker) * 1e6) / count,
      brokerCpuPerMillion: (broker * 1e6) / count,
    };
  });
  return new Map(results.map(([name, speeds]) => [name, medianSpeed(speeds)]));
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
    await calibrate(contestant, load, bench.options.seconds / 4);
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
