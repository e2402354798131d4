// `load-generator | transform | throughput` in steady state, beside a loop that does the same work with no broker.
import { setTimeout as sleep } from 'node:timers/promises';
import { bareJsonLoop } from '../contestants/bare.ts';
import { linkProperties } from '../contestants/millrace.ts';
import type { Speed } from '../harness/contest.ts';
import { sizeName } from '../harness/load.ts';
import { median, row, type Target } from '../harness/rows.ts';
import { type Defer, scoped } from '../harness/scope.ts';
import { pidsOf } from '../harness/server.ts';
import type { BrokerBench } from '../harness/suite.ts';
import { cpuSeconds } from '../harness/usage.ts';
import { ORDER_WORK } from '../harness/work.ts';

/** The generator outruns the transform until its link is full, so a small cap brings the steady state sooner. */
const MAX_BACKLOG: Record<string, string> = { packed: '48MB', plain: '8MB', fused: '48MB' };
const TIMEOUT_MS = 60_000;

type Sample = Pick<Speed, 'perSecond' | 'cpuPerMillion'>;

async function measure(
  { server, broker, options }: BrokerBench,
  defer: Defer,
  size: number,
  wire: string,
): Promise<Sample[]> {
  const stream = await server.deploy(
    defer,
    `load-generator --message-count=1000000000 --message-size=${size} --format=json | ${ORDER_WORK.transform.stage} | throughput`,
    {
      ...linkProperties(wire, ['load-generator', 'transform']),
      'app.load-generator.producer.maxBacklog': MAX_BACKLOG[wire]!,
    },
  );
  const pids = [...pidsOf(stream), ...broker.pids];

  async function sample() {
    const [at, cpu] = [performance.now(), cpuSeconds(pids)];
    const { stages } = await server.client.streams.info(stream.name);
    if (stages.some(({ counters, restarts }) => counters.failed + restarts > 0))
      throw new Error('A stage failed.');
    return { at, cpu, received: stages.at(-1)!.counters.received };
  }

  async function window(from: Awaited<ReturnType<typeof sample>>, seconds: number) {
    while (performance.now() < from.at + TIMEOUT_MS) {
      await sleep(seconds * 1000);
      const to = await sample();
      if (to.received > from.received) return to;
    }
    throw new Error(`Nothing reached the sink for ${TIMEOUT_MS} ms.`);
  }

  const speeds: Sample[] = [];
  for (let from = await window(await sample(), options.warmUp / 5); speeds.length < options.runs;) {
    const to = await window(from, options.seconds);
    const count = to.received - from.received;
    speeds.push({
      perSecond: (count * 1000) / (to.at - from.at),
      cpuPerMillion: ((to.cpu - from.cpu) * 1e6) / count,
    });
    from = to;
  }
  return speeds;
}

export async function loopSuite(bench: BrokerBench): Promise<void> {
  const { options, broker } = bench;
  for (const size of options.size ?? [200]) {
    const bare = bench.includes('bare') ? median(await bareJsonLoop(size, options)) : null;
    for (const wire of options.wire) {
      const place = {
        scenario: `load-generator | transform | throughput, ${sizeName(size)}, ${wire}`,
        broker: broker.name,
      };
      await bench.attempt(place.scenario, async () => {
        const speeds = await scoped((defer) => measure(bench, defer, size, wire));
        const target: Target = broker.name === 'embedded' ? '>= 0.7x' : '>= 0.4x';
        bench.report(
          row(
            place,
            'messages/s vs a bare JSON loop',
            median(speeds.map((speed) => speed.perSecond)),
            bare,
            wire === 'packed' ? target : null,
          ),
          row(
            place,
            'CPU s per million vs a bare JSON loop',
            median(speeds.map((speed) => speed.cpuPerMillion)),
          ),
        );
      });
    }
  }
}
