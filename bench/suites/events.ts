// `millrace run` on irregular events beside a bare JSON.parse loop, by the CPU time of each process from start to end.
import { readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { build } from 'esbuild';
import { distPath } from '../../runtime/modules/installation.ts';
import { run } from '../../test/services/rigs/process.ts';
import { irregularEvents } from '../harness/events.ts';
import { totalsOf, verify } from '../harness/load.ts';
import { median, row, type Target } from '../harness/rows.ts';
import type { Bench } from '../harness/suite.ts';
import { childrenCpuSeconds } from '../harness/usage.ts';
import { WORK } from '../harness/work.ts';

const EVENTS = 400_000;

const OWN_APP = `import { defineProcessor, z } from 'millrace';
export default defineProcessor({
  name: 'own',
  description: 'Adds a field.',
  options: z.object({}),
  create: () => (message) => {
    const event = message.json();
    event.large = event.amount > 100;
    return { payload: event };
  },
});`;

/** 1.43x of the bare loop's CPU time is 70% of its speed. `work` names the same work in peers/bare/events.ts. */
const SCENARIOS: { name: string; stage: string; work: string; target: Target }[] = [
  { name: 'filter', stage: WORK.filter.stage, work: 'filter', target: '<= 1x' },
  {
    name: 'transform',
    stage: WORK.transform.stage,
    work: 'reshape',
    target: '<= 1.2x',
  },
  {
    name: 'transform --set',
    stage: 'transform --set.large="payload.amount > 100"',
    work: 'addField',
    target: '<= 1.2x',
  },
  {
    name: 'script',
    stage:
      'script --script="const event = JSON.parse(payload); event.large = event.amount > 100; return event"',
    work: 'addField',
    target: '<= 1.43x',
  },
  { name: 'an app on message.json()', stage: 'own', work: 'addField', target: '<= 1.43x' },
];

/** The totals of the output as JSON.parse reads it, so that the bare loop's rounding makes no difference. */
function totalsIn(path: string) {
  const lines = readFileSync(path, 'utf8').split('\n').filter(Boolean);
  return totalsOf(lines.map((line) => ({ payload: JSON.stringify(JSON.parse(line)) })));
}

export async function eventsSuite({ options, directory, report }: Bench): Promise<void> {
  const [input, output, app, bare] = ['events.jsonl', 'output.jsonl', 'own.mjs', 'bare.mjs'].map((name) =>
    join(directory, name),
  ) as [string, string, string, string];
  writeFileSync(input, `${irregularEvents(options.events ?? EVENTS).join('\n')}\n`);
  writeFileSync(app, OWN_APP);
  await build({
    entryPoints: [join(import.meta.dirname, '..', 'peers', 'bare', 'events.ts')],
    outfile: bare,
  });

  async function cpuSecondsOf(args: string[]): Promise<number> {
    rmSync(output, { force: true });
    const before = childrenCpuSeconds();
    await run(process.execPath, args, { cwd: directory });
    return childrenCpuSeconds() - before;
  }

  for (const { name, stage, work, target } of SCENARIOS) {
    const definition = `file --path=${input} --mode=lines | ${stage} | out: file --path=${output}`;
    const millrace = [
      distPath('cli', 'main.js'),
      'run',
      '--quiet',
      ...(stage === 'own' ? ['--app', app] : []),
      definition,
    ];
    const [ours, theirs]: [number[], number[]] = [[], []];
    for (let round = 0; round < options.runs; round++) {
      theirs.push(await cpuSecondsOf([bare, work, input, output]));
      const expected = round === 0 && totalsIn(output);
      ours.push(await cpuSecondsOf(millrace));
      if (expected) verify(name, totalsIn(output), expected);
    }
    const place = { scenario: `millrace run, ${name}, irregular events`, broker: 'none' };
    report(row(place, 'CPU seconds vs a bare JSON.parse loop', median(ours), median(theirs), target));
  }
}
