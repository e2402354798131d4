import { setTimeout as sleep } from 'node:timers/promises';
import { startProcess } from '../../test/services/rigs/process.ts';
import { median, row } from '../harness/rows.ts';
import { scoped } from '../harness/scope.ts';
import { pidsOf } from '../harness/server.ts';
import type { BrokerBench } from '../harness/suite.ts';
import { cpuPercent, residentMegabytes } from '../harness/usage.ts';

/** A built-in processor that has nothing to do, beside a Node process that only waits. */
export function idleSuite({ server, broker, options, report }: BrokerBench): Promise<void> {
  return scoped(async (defer) => {
    const bare = startProcess(process.execPath, ['-e', 'console.log("up"); setInterval(() => {}, 1e9)']);
    defer(() => bare.stop());
    const stages: number[] = [];
    while (stages.length < options.runs) {
      const stream = await server.deploy(defer, 'http | transform --expression=payload.toUpperCase() | log');
      stages.push(pidsOf(stream)[1]!);
    }
    await bare.waitUntil(() => bare.log());
    // V8 gives back what the start left behind only after some seconds of quiet.
    await sleep(options.warmUp * 1000);
    // Long enough that one tick of the kernel's clock, or one late collection, is a small share.
    const seconds = 5 * options.seconds * options.runs;
    const [theirs, ...ours] = await Promise.all([bare.pid, ...stages].map((pid) => cpuPercent(pid, seconds)));
    const place = { scenario: 'an idle stage', broker: broker.name };
    report(
      row(
        place,
        'resident MB vs bare Node',
        median(stages.map((pid) => residentMegabytes(pid))),
        residentMegabytes(bare.pid),
        '<= 1.5x',
      ),
      row(place, '% of a core vs bare Node', median(ours), theirs, '< 1'),
    );
  });
}
