// Three stages against Spring Cloud Stream and a bare client loop: start, throughput, latency and memory.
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
  type SpringStream,
  springStream,
  type SpringVariant,
} from '../contestants/spring.ts';
import { burst, type Contestant, contestLatency, contestSpeed, speedRows } from '../harness/contest.ts';
import { createLoad, sizeName } from '../harness/load.ts';
import { median, row } from '../harness/rows.ts';
import { type Defer, scoped } from '../harness/scope.ts';
import type { BrokerBench } from '../harness/suite.ts';
import { residentMegabytes } from '../harness/usage.ts';
import { WORK, type WorkName } from '../harness/work.ts';

const SMALL = 1000;
const SIZES = [100, SMALL, 100_000];
const PACED_PER_SECOND = 1000;
const SMALL_TARGETS = { [SPRING_DEFAULTS]: '>= 10x', [SPRING_TUNED]: '>= 2x' } as const;
const LARGE_TARGETS = { [BARE]: '>= 0.8x', [SPRING_DEFAULTS]: null, [SPRING_TUNED]: null } as const;

interface Peers {
  springs: SpringStream[];
  bare: Contestant[];
}

const processorMemory = ({ pids }: Contestant, when: 'now' | 'peak') => residentMegabytes(pids[1]!, when);
const least = (values: number[]) => (values.length > 0 ? Math.min(...values) : null);

/** Returns it once a message has passed, with the time that this took after its start. */
async function startSpring(bench: BrokerBench, defer: Defer, variant: SpringVariant, taps = 0) {
  if (!bench.includes('spring')) return [];
  const started = await bench.attempt(variant, async () => {
    const load = createLoad(bench.directory, 100, 'pass-through');
    const stream = await springStream(bench, defer, variant, taps);
    await stream.source.load(load);
    const { seconds } = await burst(stream, load, 1);
    return Object.assign(stream, { joinMs: seconds * 1000, idleMegabytes: processorMemory(stream, 'now') });
  });
  return started ? [started] : [];
}

async function compareStarts(
  bench: BrokerBench,
  springs: Awaited<ReturnType<typeof startSpring>>,
): Promise<void> {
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

async function compareSpeed(
  bench: BrokerBench,
  ours: Contestant[],
  { springs, bare }: Peers,
  work: WorkName,
  size: number,
) {
  const isSmall = size <= SMALL;
  const contestants = isSmall
    ? [...ours, ...springs]
    : [...ours, ...springs, ...(work === 'pass-through' ? bare : [])].filter(
        ({ name }) => name !== MILLRACE_PLAIN && name !== SPRING_UNBATCHED,
      );
  const speeds = await contestSpeed(bench, contestants, createLoad(bench.directory, size, work));
  const [scenario, broker] = [`${work}, ${sizeName(size)}`, bench.broker.name];
  const plainPeer = broker === 'rabbit' ? SPRING_UNBATCHED : SPRING_TUNED;
  bench.report(
    ...speedRows({ scenario, broker }, speeds, MILLRACE, isSmall ? SMALL_TARGETS : LARGE_TARGETS),
    ...speedRows({ scenario: `${scenario}, plain`, broker }, speeds, MILLRACE_PLAIN, {
      [plainPeer]: '>= 1x',
    }),
    ...speedRows({ scenario: `${scenario}, fused`, broker }, speeds, MILLRACE_FUSED, {
      [SPRING_TUNED]: null,
    }),
  );
}

async function compareLatency(bench: BrokerBench, ours: Contestant, { springs, bare }: Peers): Promise<void> {
  // The unbatched variant waits for a batch of deliveries to fill, so it cannot be Spring's best here.
  const rivals = springs.filter(({ name }) => name !== SPRING_UNBATCHED);
  const load = createLoad(bench.directory, SMALL, 'pass-through');
  const p99 = await contestLatency(bench, [ours, ...rivals, ...bare], load, PACED_PER_SECOND);
  const own = p99.get(ours.name);
  if (own === undefined) return;
  const place = { scenario: `latency at 1,000 messages/s, ${sizeName(SMALL)}`, broker: bench.broker.name };
  bench.report(
    row(
      place,
      "p99 ms vs Spring's best",
      own,
      least(rivals.flatMap(({ name }) => p99.get(name) ?? [])),
      '<= 0.5x',
    ),
    row(place, `p99 ms vs ${BARE}`, own, p99.get(BARE), '<= 1.25x'),
  );
}

export function springSuite(bench: BrokerBench): Promise<void> {
  const { options, broker, attempt, report } = bench;
  const sizes = options.size ?? SIZES;
  const works = options.scenario ?? (Object.keys(WORK) as WorkName[]);
  return scoped(async (defer) => {
    const springs = [
      ...(await startSpring(bench, defer, SPRING_DEFAULTS)),
      ...(await startSpring(bench, defer, SPRING_TUNED)),
    ];
    if (broker.name === 'rabbit' && options.wire.includes('plain'))
      springs.push(...(await startSpring(bench, defer, SPRING_UNBATCHED)));
    await attempt('deploy to first message', () => compareStarts(bench, springs));
    const wantsBare = bench.includes('bare') && works.includes('pass-through');
    const bare = (wantsBare && (await attempt(BARE, async () => [await bareStream(bench, defer)]))) || [];

    const contest = (work: WorkName, wires: string[], body: (ours: Contestant[]) => Promise<unknown>) =>
      attempt(work, () =>
        scoped(async (deferInContest) => {
          await Promise.all(springs.map((spring) => spring.choose(work)));
          await body(
            await Promise.all(wires.map((wire) => millraceStream(bench, deferInContest, { work, wire }))),
          );
        }),
      );

    const memory = { idle: [] as number[], loaded: [] as number[] };
    const small = sizes.filter((size) => size <= SMALL);
    for (const work of small.length > 0 ? works : []) {
      await contest(work, options.wire, async (ours) => {
        const measured = ours.filter(({ name }) => name === MILLRACE);
        memory.idle.push(...measured.map((stream) => processorMemory(stream, 'now')));
        for (const size of small) await compareSpeed(bench, ours, { springs, bare }, work, size);
        memory.loaded.push(...measured.map((stream) => processorMemory(stream, 'peak')));
      });
    }
    await attempt('memory', async () => {
      if (memory.loaded.length === 0) return;
      const place = { scenario: "a processor's memory", broker: broker.name };
      report(
        row(
          place,
          "idle resident MB vs Spring's least",
          Math.max(...memory.idle),
          least(springs.map((spring) => spring.idleMegabytes)),
          '<= 0.2x',
        ),
        row(
          place,
          "peak resident MB vs Spring's least",
          Math.max(...memory.loaded),
          least(springs.map((spring) => processorMemory(spring, 'peak'))),
          '<= 0.2x',
        ),
      );
    });

    // Last, so that large payloads do not count towards the peak above.
    const large = sizes.filter((size) => size > SMALL);
    for (const work of options.scenario ?? (['pass-through'] as const)) {
      if (work !== 'pass-through' && large.length === 0) continue;
      await contest(work, ['packed'], async (ours) => {
        if (work === 'pass-through') await compareLatency(bench, ours[0]!, { springs, bare });
        for (const size of large) await compareSpeed(bench, ours, { springs, bare }, work, size);
      });
    }
  });
}

/** A stream with three taps, each a process with a group of its own. */
export function tapsSuite(bench: BrokerBench): Promise<void> {
  return scoped(async (defer) => {
    const contestants = [
      await millraceStream(bench, defer, { work: 'pass-through', taps: 3 }),
      ...(await startSpring(bench, defer, SPRING_DEFAULTS, 3)),
      ...(await startSpring(bench, defer, SPRING_TUNED, 3)),
    ];
    for (const size of bench.options.size ?? [100, SMALL]) {
      const speeds = await contestSpeed(
        bench,
        contestants,
        createLoad(bench.directory, size, 'pass-through'),
      );
      const place = { scenario: `three taps, ${sizeName(size)}`, broker: bench.broker.name };
      bench.report(...speedRows(place, speeds, MILLRACE, size <= SMALL ? SMALL_TARGETS : LARGE_TARGETS));
    }
  });
}
