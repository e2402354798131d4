// What a message costs as a stage gets more instances, which says what a larger cluster will need.
import { MILLRACE, millraceStream } from '../contestants/millrace.ts';
import { contestSpeed, speedRows } from '../harness/contest.ts';
import { createLoad, IRREGULAR } from '../harness/load.ts';
import { scoped } from '../harness/scope.ts';
import type { BrokerBench } from '../harness/suite.ts';

const COUNTS = [1, 2, 4, 8];

export async function instancesSuite(bench: BrokerBench): Promise<void> {
  const load = createLoad(bench.directory, IRREGULAR, 'transform');
  for (const instances of COUNTS) {
    const scenario = `transform at ${instances} instance${instances > 1 ? 's' : ''}, ${load.name}`;
    await bench.attempt(scenario, () =>
      scoped(async (defer) => {
        const stream = await millraceStream(bench, defer, { work: load.work, instances });
        const speeds = await contestSpeed(bench, [stream], load);
        bench.report(...speedRows({ scenario, broker: bench.broker.name }, speeds, MILLRACE, {}));
      }),
    );
  }
}
