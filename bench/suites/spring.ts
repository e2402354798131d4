// Three stages against Spring Cloud Stream and a bare client loop: start, throughput, memory and latency.
import { BARE, bareStream } from '../contestants/bare.ts';
import {
  MILLRACE,
  MILLRACE_FUSED,
  MILLRACE_PLAIN,
  millraceFirstMessage,
  millraceStream,
} from '../contestants/millrace.ts';
import {
  SPRING_DEFAULTS,
  SPRING_TUNED,
  SPRING_UNBATCHED,
  springStream,
  type SpringVariant,
} from '../contestants/spring.ts';
import { burst, type Contestant, contestLatency, contestSpeed, speedRows } from '../harness/contest.ts';
import { createLoad, IRREGULAR, type Load, type Payloads } from '../harness/load.ts';
import { median, row } from '../harness/rows.ts';
import { type Defer, scoped } from '../harness/scope.ts';
import type { BrokerBench } from '../harness/suite.ts';
import { residentMegabytes } from '../harness/usage.ts';
import { WORK, type WorkName } from '../harness/work.ts';

const MAX_SMALL_BYTES = 5000;
/** The least and the most work. Plain links do the others only on request. */
const PLAIN_WORK: WorkName[] = ['pass-through', 'transform'];
const PACED_PER_SECOND = 1000;
const SMALL_TARGETS = { [SPRING_DEFAULTS]: '>= 10x', [SPRING_TUNED]: '>= 2x' } as const;
const LARGE_TARGETS = { [BARE]: '>= 0.8x', [SPRING_DEFAULTS]: null, [SPRING_TUNED]: null } as const;

const isSmall = (payloads: Payloads) => payloads === IRREGULAR || payloads <= MAX_SMALL_BYTES;
const processorMemory = ({ pids }: Contestant, when: 'now' | 'peak') => residentMegabytes(pids[1]!, when);
const least = (values: number[]) => (values.length > 0 ? Math.min(...values) : null);

/** Returns it once a message has passed, with the time that this took after its start. */
async function startSpring(bench: BrokerBench, defer: Defer, variant: SpringVariant, taps = 0) {
  if (!bench.includes(variant === SPRING_DEFAULTS ? 'spring-defaults' : 'spring')) return [];
  const started = await bench.attempt(variant, async () => {
    const load = createLoad(bench.directory, 100);
    const stream = await springStream(bench, defer, variant, taps);
    await stream.source.load(load);
    const { seconds } = await burst(stream, load, 1);
    return Object.assign(stream, { joinMs: seconds * 1000, idleMegabytes: processorMemory(stream, 'now') });
  });
  return started ? [started] : [];
}

type Springs = Awaited<ReturnType<typeof startSpring>>;

const startSprings = async (bench: BrokerBench, defer: Defer, taps = 0): Promise<Springs> => [
  ...(await startSpring(bench, defer, SPRING_DEFAULTS, taps)),
  ...(await startSpring(bench, defer, SPRING_TUNED, taps)),
];

async function startBare(bench: BrokerBench, defer: Defer): Promise<Contestant[]> {
  const bare = bench.includes('bare') && (await bench.attempt(BARE, () => bareStream(bench, defer)));
  return bare ? [bare] : [];
}

async function compareStarts(bench: BrokerBench, springs: Springs): Promise<void> {
  const times: number[] = [];
  while (times.length < bench.options.runs)
    times.push(await scoped((defer) => millraceFirstMessage(bench, defer)));
  const place = { scenario: 'deploy to first message', broker: bench.broker.name };
  bench.report(
    row(
      place,
      "ms vs Spring's start alone",
      median(times),
      least(springs.map(({ startMs }) => startMs)),
      '<= 0.1x',
    ),
    row(
      place,
      "ms vs Spring's start, group join and first message",
      median(times),
      least(springs.map(({ startMs, joinMs }) => startMs + joinMs)),
    ),
  );
}

async function compareSpeed(bench: BrokerBench, contestants: Contestant[], load: Load): Promise<void> {
  const speeds = await contestSpeed(bench, contestants, load);
  const [scenario, broker] = [`${load.workName}, ${load.name}`, bench.broker.name];
  const plainPeer = broker === 'rabbit' ? SPRING_UNBATCHED : SPRING_TUNED;
  const targets = isSmall(load.payloads) ? SMALL_TARGETS : LARGE_TARGETS;
  bench.report(
    ...speedRows({ scenario, broker }, speeds, MILLRACE, targets),
    ...speedRows({ scenario: `${scenario}, plain`, broker }, speeds, MILLRACE_PLAIN, {
      [plainPeer]: '>= 1.2x',
    }),
    ...speedRows({ scenario: `${scenario}, fused`, broker }, speeds, MILLRACE_FUSED, {
      [SPRING_TUNED]: null,
    }),
  );
}

/** Every kind of work, and the processor's memory meanwhile. */
async function compareSmall(bench: BrokerBench, springs: Springs, all: Payloads[]): Promise<void> {
  const { options, broker } = bench;
  const memory = { idle: [] as number[], loaded: [] as number[] };
  for (const work of options.scenario ?? (Object.keys(WORK) as WorkName[])) {
    const loads = all.map((payloads) => createLoad(bench.directory, payloads, work));
    const wires = options.wire.filter(
      (wire) => wire !== 'plain' || (options.scenario ?? PLAIN_WORK).includes(work),
    );
    const rivals = springs.filter(({ name }) => name !== SPRING_UNBATCHED || wires.includes('plain'));
    await bench.attempt(work, () =>
      scoped(async (defer) => {
        await Promise.all(rivals.map((spring) => spring.choose(loads[0]!)));
        const ours = await Promise.all(
          wires.map((wire) => millraceStream(bench, defer, { work: loads[0]!.work, wire })),
        );
        const measured = ours.filter(({ name }) => name === MILLRACE);
        memory.idle.push(...measured.map((stream) => processorMemory(stream, 'now')));
        for (const load of loads) await compareSpeed(bench, [...ours, ...rivals], load);
        memory.loaded.push(...measured.map((stream) => processorMemory(stream, 'peak')));
      }),
    );
  }
  if (memory.loaded.length === 0) return;
  const place = { scenario: "a processor's memory", broker: broker.name };
  const idle = least(springs.map((spring) => spring.idleMegabytes));
  const loaded = least(springs.map((spring) => processorMemory(spring, 'peak')));
  bench.report(
    row(place, "idle resident MB vs Spring's least", Math.max(...memory.idle), idle, '<= 0.2x'),
    row(place, "peak resident MB vs Spring's least", Math.max(...memory.loaded), loaded, '<= 0.333x'),
  );
}

async function compareLarge(bench: BrokerBench, defer: Defer, springs: Springs, all: Payloads[]) {
  const rivals = springs.filter(({ name }) => name !== SPRING_UNBATCHED);
  for (const work of bench.options.scenario ?? (['pass-through'] as const)) {
    const loads = all.map((payloads) => createLoad(bench.directory, payloads, work));
    await Promise.all(rivals.map((spring) => spring.choose(loads[0]!)));
    const ours = await millraceStream(bench, defer, { work: loads[0]!.work });
    const bare = work === 'pass-through' ? await startBare(bench, defer) : [];
    for (const load of loads) await compareSpeed(bench, [ours, ...rivals, ...bare], load);
  }
}

export function springSuite(bench: BrokerBench): Promise<void> {
  const { options, broker, attempt } = bench;
  const all: Payloads[] = options.size ?? [IRREGULAR];
  const [small, large] = [all.filter(isSmall), all.filter((payloads) => !isSmall(payloads))];
  return scoped(async (defer) => {
    const springs = await startSprings(bench, defer);
    if (broker.name === 'rabbit' && options.wire.includes('plain') && small.length > 0)
      springs.push(...(await startSpring(bench, defer, SPRING_UNBATCHED)));
    await attempt('deploy to first message', () => compareStarts(bench, springs));
    if (small.length > 0) await attempt('small payloads', () => compareSmall(bench, springs, small));
    // Last, so that large payloads do not count towards the peak of memory.
    if (large.length > 0) await compareLarge(bench, defer, springs, large);
  });
}

export function latencySuite(bench: BrokerBench): Promise<void> {
  return scoped(async (defer) => {
    const load = createLoad(bench.directory, 1000);
    const springs = await startSprings(bench, defer);
    const contestants = [await millraceStream(bench, defer, load), ...(await startBare(bench, defer))];
    const p99 = await contestLatency(bench, [...contestants, ...springs], load, PACED_PER_SECOND);
    const own = p99.get(MILLRACE);
    if (own === undefined) return;
    const place = { scenario: `latency at 1,000 messages/s, ${load.name}`, broker: bench.broker.name };
    const best = least(springs.flatMap(({ name }) => p99.get(name) ?? []));
    bench.report(
      row(place, "p99 ms vs Spring's best", own, best, '<= 0.5x'),
      row(place, `p99 ms vs ${BARE}`, own, p99.get(BARE), '<= 1.25x'),
    );
  });
}

/** A stream with three taps, each a process with a group of its own. */
export function tapsSuite(bench: BrokerBench): Promise<void> {
  return scoped(async (defer) => {
    const contestants = [
      await millraceStream(bench, defer, { work: WORK['pass-through'], taps: 3 }),
      ...(await startSprings(bench, defer, 3)),
    ];
    for (const payloads of bench.options.size ?? ([IRREGULAR] as const)) {
      const load = createLoad(bench.directory, payloads);
      const speeds = await contestSpeed(bench, contestants, load);
      const place = { scenario: `three taps, ${load.name}`, broker: bench.broker.name };
      bench.report(...speedRows(place, speeds, MILLRACE, isSmall(payloads) ? SMALL_TARGETS : LARGE_TARGETS));
    }
  });
}
