import { startSpark } from '../../test/services/rigs/spark.ts';
import { scoped } from '../harness/scope.ts';
import type { Bench, BrokerBench, BrokerName } from '../harness/suite.ts';
import { appsSuite } from './apps.ts';
import { cdcSuite } from './cdc.ts';
import { eventsSuite } from './events.ts';
import { httpSuite } from './http.ts';
import { idleSuite } from './idle.ts';
import { instancesSuite } from './instances.ts';
import { loopSuite } from './loop.ts';
import { nexmarkSuite } from './nexmark.ts';
import { runSuite } from './run.ts';
import { serverSuite } from './server.ts';
import { latencySuite, springSuite, tapsSuite } from './spring.ts';
import { stateSuite } from './state.ts';

export const HEADLINE_SUITES = ['spring', 'http', 'taps', 'run', 'events'];

/** These share one broker and one server for each kind of broker. */
export const BROKER_SUITES: Record<string, { skips?: BrokerName[]; run(bench: BrokerBench): Promise<void> }> =
  {
    idle: { run: idleSuite },
    spring: { run: springSuite, skips: ['embedded'] },
    http: { run: httpSuite },
    taps: { run: tapsSuite, skips: ['embedded'] },
    latency: { run: latencySuite, skips: ['embedded'] },
    instances: { run: instancesSuite },
    loop: { run: loopSuite },
    state: { run: stateSuite, skips: ['embedded', 'rabbit'] },
    nexmark: { run: nexmarkSuite, skips: ['embedded', 'rabbit'] },
  };

export const OTHER_SUITES: Record<string, (bench: Bench) => Promise<void>> = {
  run: runSuite,
  events: eventsSuite,
  cdc: cdcSuite,
  server: serverSuite,
  tasks: async ({ report }) => report(...(await (await import('../tasks.ts')).benchTasks())),
  async workflows({ options, report, attempt }) {
    const { measureWorkflows } = await import('../workflows.ts');
    for (const rows of options.rows ?? [1_000_000, 10_000_000])
      await attempt(`workflows at ${rows} rows`, () => measureWorkflows(rows, report));
  },
  spark: ({ options, report }) =>
    scoped(async (defer) => {
      const spark = await startSpark({ fullSpeed: true });
      defer(() => spark.stop());
      const { measureSpark } = await import('../spark.ts');
      await measureSpark(spark.url, options.rows ?? [1_000_000, 10_000_000], options.runs, report, defer);
    }),
  apps: appsSuite,
};
