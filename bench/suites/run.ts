// A JSON transform from one file of lines to another in a single process, timed from its start to its end.
import { appendFileSync, createReadStream, rmSync } from 'node:fs';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { crc32 } from 'node:zlib';
import { distPath } from '../../runtime/modules/installation.ts';
import { run } from '../../test/services/rigs/process.ts';
import { BENTHOS, BENTHOS_ENV, benthosCommand } from '../contestants/benthos.ts';
import { MILLRACE } from '../contestants/millrace.ts';
import { createLoad, IRREGULAR, type Load, type Totals, verify } from '../harness/load.ts';
import { median, row } from '../harness/rows.ts';
import type { Bench } from '../harness/suite.ts';
import { parseExactly } from '../harness/work.ts';

const MEGABYTES = [1, 10, 100, 1000];
/** From here on a run is long enough to stand alone. */
const ONE_RUN_MEGABYTES = 500;
/** The same work as Millrace's transform. */
const MAPPING =
  'root = {"id": this.id, "who": this.customer.name.uppercase(), "amount": this.amount, "lines": this.lines, "note": this.note}';

function benthosConfig(input: string, output: string): object {
  return {
    input: {
      batched: {
        child: { file: { paths: [input], scanner: { lines: { max_buffer_size: 1 << 20 } } } },
        policy: { count: 1000, period: '10ms' },
      },
    },
    pipeline: { threads: -1, processors: [{ mapping: MAPPING }, { archive: { format: 'lines' } }] },
    output: { file: { path: output, codec: 'lines' } },
  };
}

const sortFields = (_name: string, value: unknown) =>
  value?.constructor === Object
    ? Object.fromEntries(Object.entries(value).sort(([one], [other]) => (one < other ? -1 : 1)))
    : value;

/** The same whatever the order of fields, since Benthos sorts them. */
const hashOf = (json: string) => crc32(JSON.stringify(parseExactly(json), sortFields));

async function totalsIn(path: string): Promise<Totals> {
  // The input repeats itself, so each result is parsed only once.
  const hashes = new Map<string, number>();
  const totals = { count: 0, checksum: 0 };
  for await (const line of createInterface({ input: createReadStream(path) })) {
    if (!hashes.has(line)) hashes.set(line, hashOf(line));
    totals.count++;
    totals.checksum = (totals.checksum + hashes.get(line)!) >>> 0;
  }
  return totals;
}

/** Gives the totals of the results that are due. */
function writeInput(path: string, { messages, meanBytes, work }: Load, megabytes: number): Totals {
  const totals = { count: Math.ceil((megabytes * 1e6) / meanBytes), checksum: 0 };
  const payloads = messages.slice(0, totals.count).map(({ payload }) => payload);
  const hashes = payloads.map((payload) => hashOf(work.apply(payload)!));
  for (let left = totals.count; left > 0; left -= payloads.length) {
    appendFileSync(path, `${payloads.slice(0, left).join('\n')}\n`);
    for (const hash of hashes.slice(0, left)) totals.checksum = (totals.checksum + hash) >>> 0;
  }
  return totals;
}

export async function runSuite({ options, directory, includes, attempt, report }: Bench): Promise<void> {
  const load = createLoad(directory, IRREGULAR, 'transform');
  const [input, output] = [join(directory, 'input.jsonl'), join(directory, 'output.jsonl')];
  const definition = `file --path=${input} --mode=lines | ${load.work.stage} | out: file --path=${output}`;
  const millrace = [distPath('cli', 'main.js'), 'run', '--quiet', definition];
  const contestants = new Map([[MILLRACE, () => run(process.execPath, millrace, { cwd: directory })]]);
  const benthos =
    includes('benthos') &&
    (await attempt(BENTHOS, () => benthosCommand(directory, benthosConfig(input, output))));
  if (benthos) contestants.set(BENTHOS, () => run(...benthos, { env: BENTHOS_ENV }));

  for (const megabytes of options.megabytes ?? MEGABYTES) {
    rmSync(input, { force: true });
    const expected = writeInput(input, load, megabytes);
    const rates: Record<string, number[]> = {};
    for (let round = 0; round < (megabytes < ONE_RUN_MEGABYTES ? options.runs : 1); round++) {
      for (const [who, transform] of contestants) {
        rmSync(output, { force: true });
        const start = performance.now();
        await transform();
        (rates[who] ??= []).push((expected.count * 1000) / (performance.now() - start));
        verify(who, await totalsIn(output), expected);
      }
    }
    const place = { scenario: `millrace run, ${megabytes} MB of ${load.name}`, broker: 'none' };
    const peer = rates[BENTHOS] ? median(rates[BENTHOS]) : null;
    report(row(place, `messages/s vs ${BENTHOS}`, median(rates[MILLRACE]!), peer, '>= 2x'));
  }
  for (const file of [input, output]) rmSync(file);
}
