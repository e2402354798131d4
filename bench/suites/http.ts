import { BENTHOS, benthosIngest } from '../contestants/benthos.ts';
import { MILLRACE, millraceIngest } from '../contestants/millrace.ts';
import { SPRING_TUNED, springIngest } from '../contestants/spring.ts';
import { contestSpeed, speedRows } from '../harness/contest.ts';
import { createLoad, IRREGULAR } from '../harness/load.ts';
import { scoped } from '../harness/scope.ts';
import type { BrokerBench } from '../harness/suite.ts';

const CONNECTIONS = 128;
const PEERS = { spring: springIngest, 'benthos-http': benthosIngest };

/** One message a request, answered only once the broker holds it. */
export function httpSuite(bench: BrokerBench): Promise<void> {
  return scoped(async (defer) => {
    const contestants = [await millraceIngest(bench, defer, CONNECTIONS)];
    for (const [name, start] of Object.entries(PEERS)) {
      if (bench.broker.url && bench.includes(name))
        await bench.attempt(name, async () => contestants.push(await start(bench, defer, CONNECTIONS)));
    }
    for (const payloads of bench.options.size ?? ([IRREGULAR] as const)) {
      const load = createLoad(bench.directory, payloads);
      const speeds = await contestSpeed(bench, contestants, load);
      const place = { scenario: `HTTP ingest, ${load.name}`, broker: bench.broker.name };
      bench.report(...speedRows(place, speeds, MILLRACE, { [SPRING_TUNED]: '>= 2x', [BENTHOS]: null }));
    }
  });
}
