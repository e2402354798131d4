// A server with 1,000 streams and 50 running stages, beside one with 10 streams and 10 stages.
import { setTimeout as sleep } from 'node:timers/promises';
import { median, row } from '../harness/rows.ts';
import { type Defer, scoped } from '../harness/scope.ts';
import { type MillraceServer, startMillrace } from '../harness/server.ts';
import type { Bench } from '../harness/suite.ts';
import { cpuPercent } from '../harness/usage.ts';

const REQUESTS_PER_RUN = 100;
const SETTLING_SECONDS = 3;
const nameOf = (index: number) => `stream-${String(index).padStart(4, '0')}`;

/** A page holds ten, so that both servers' answers are of one size. */
const CALLS = {
  'a page of the list': '/streams/definitions?size=10',
  "a stream's status": `/runtime/streams/${nameOf(0)}`,
  "a stream's counters and backlog": `/streams/info/${nameOf(0)}`,
};

async function populate(defer: Defer, defined: number, deployed: number): Promise<MillraceServer> {
  const server = await startMillrace(defer);
  for (let index = 0; index < defined; index++) {
    await server.client.streams.create({
      name: nameOf(index),
      definition: 'http | log',
      deploy: index < deployed,
    });
    if (index < deployed) await server.running(nameOf(index));
  }
  return server;
}

async function timeCall(server: MillraceServer, path: string): Promise<number> {
  const start = performance.now();
  await server.get(path);
  return performance.now() - start;
}

export function serverSuite({ options, report }: Bench): Promise<void> {
  return scoped(async (defer) => {
    const [small, large] = [await populate(defer, 10, 5), await populate(defer, 1000, 25)];
    const place = { scenario: '1,000 streams, 50 stages', broker: 'embedded' };
    for (const [name, path] of Object.entries(CALLS)) {
      const times = { small: [] as number[], large: [] as number[] };
      while (times.large.length < REQUESTS_PER_RUN * options.runs) {
        times.small.push(await timeCall(small, path));
        times.large.push(await timeCall(large, path));
      }
      report(row(place, `ms for ${name} vs 10 streams`, median(times.large), median(times.small), '<= 2x'));
    }
    await sleep(SETTLING_SECONDS * 1000);
    report(
      row(
        place,
        "the idle server's % of a core",
        await cpuPercent(large.pid, 2 * options.runs * options.seconds),
        null,
        '< 2',
      ),
    );
  });
}
