// A JSON transform from one file of lines to another in a single process, timed from its start to its end.
import { readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { distPath } from '../../sdk/installation.ts';
import { run } from '../../test/services/rigs/process.ts';
import { BENTHOS, BENTHOS_ENV, benthosCommand } from '../contestants/benthos.ts';
import { MILLRACE } from '../contestants/millrace.ts';
import { createLoad, sizeName, totalsOf, verify } from '../harness/load.ts';
import { median, row } from '../harness/rows.ts';
import type { Bench } from '../harness/suite.ts';
import { WORK } from '../harness/work.ts';

/** Of input for each second that a run should roughly take. */
const BYTES_PER_SECOND = 30_000_000;

function benthosConfig(input: string, output: string): object {
  return {
    input: {
      batched: {
        child: { file: { paths: [input], scanner: { lines: { max_buffer_size: 1 << 20 } } } },
        policy: { count: 1000, period: '10ms' },
      },
    },
    pipeline: {
      threads: -1,
      processors: [
        { mutation: 'root.customer = this.customer.uppercase()' },
        { archive: { format: 'lines' } },
      ],
    },
    output: { file: { path: output, codec: 'lines' } },
  };
}

export async function runSuite({ options, directory, includes, attempt, report }: Bench): Promise<void> {
  const [input, output] = [join(directory, 'input.jsonl'), join(directory, 'output.jsonl')];
  const definition = `file --path=${input} --mode=lines | ${WORK.transform.stage} | out: file --path=${output}`;
  const contestants = new Map([
    [
      MILLRACE,
      () =>
        run(process.execPath, [distPath('cli', 'main.js'), 'run', '--quiet', definition], { cwd: directory }),
    ],
  ]);
  const benthos =
    includes('benthos') &&
    (await attempt(BENTHOS, () => benthosCommand(directory, benthosConfig(input, output))));
  if (benthos) contestants.set(BENTHOS, () => run(...benthos, { env: BENTHOS_ENV }));

  for (const size of options.size ?? [200]) {
    const { payloads, ...load } = createLoad(directory, size, 'transform');
    const cycle = `${payloads.join('\n')}\n`;
    const cycles = Math.ceil((BYTES_PER_SECOND * options.seconds) / cycle.length);
    const count = cycles * payloads.length;
    writeFileSync(input, cycle.repeat(cycles));
    const rates: Record<string, number[]> = {};
    for (let round = 0; round < options.runs; round++) {
      for (const [name, transform] of contestants) {
        rmSync(output, { force: true });
        const start = performance.now();
        await transform();
        (rates[name] ??= []).push((count * 1000) / (performance.now() - start));
        verify(
          name,
          totalsOf(readFileSync(output, 'utf8').split('\n').filter(Boolean)),
          load.expected(count),
        );
      }
    }
    const place = { scenario: `millrace run, JSON transform, ${sizeName(size)}`, broker: 'none' };
    report(
      row(
        place,
        `messages/s vs ${BENTHOS}`,
        median(rates[MILLRACE]!),
        rates[BENTHOS] ? median(rates[BENTHOS]) : null,
        '>= 2x',
      ),
    );
  }
}
