// A workflow on Spark against the same SQL sent straight to it, and the memory of the process that runs the workflow.
import { execFile } from 'node:child_process';
import { rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { temporaryDirectory } from '../test/services/rigs/process.ts';
import { SparkClient } from '../workflows/engines/spark/connect/client.ts';
import { parseSparkUrl } from '../workflows/engines/spark/connect/url.ts';
import { runWorkflow } from '../workflows/run.ts';
import { median, type Row, row } from './harness/rows.ts';
import type { Defer } from './harness/scope.ts';

const CLI = join(import.meta.dirname, '..', 'dist', 'cli', 'main.js');
const PRINT_PEAK =
  "data:text/javascript,process.on('exit',()=>console.error('peak',process.resourceUsage().maxRSS))";
const generate = (rows: number) => `select id, 'customer-' || pmod(hash(id), 100000) as customer,
  elt(pmod(id, 4)::int + 1, 'Lisbon', 'Oslo', 'Paris', 'São Paulo') as city, (pmod(hash(id), 1000000) / 100)::decimal(12,2) as total,
  if(id % 100 = 0, null, date '2025-01-01' + (id % 365)::int) as day from range(${rows})`;
const TRANSFORM = `select id, upper(customer) as customer, city, total * 1.2 as gross, day,
  sum(total) over (partition by customer order by id) as running from bench_orders where total > 100`;
const TARGET = 'target=delta, tableName=bench_out,writeMode=overwrite';

export async function measureSpark(
  engine: string,
  sizes: number[],
  runs: number,
  report: (row: Row) => void,
  defer: Defer,
) {
  const directory = temporaryDirectory('bench');
  defer(() => rmSync(directory, { recursive: true, force: true }));
  const [file, logUrl] = [join(directory, 'bench.sql'), `sqlite:${join(directory, 'log.db')}`];
  const write = (settings: string) =>
    writeFileSync(
      file,
      [...`workflow=bench,step=1,${settings}`.split(',').map((line) => `-- ${line}`), TRANSFORM].join('\n'),
    );
  const quiet = () => {};
  const log = { info: quiet, warn: quiet, error: quiet, redact: (text: string) => text };
  /** In a session of its own, as a job has. */
  async function straight(query: string) {
    const client = new SparkClient(parseSparkUrl(engine));
    try {
      return (await client.execute({ root: { sql: { query } } })).rows;
    } finally {
      await client.release().finally(() => client.close());
    }
  }

  let firstPeak: number | undefined;
  for (const rows of sizes) {
    await straight('drop table if exists bench_orders');
    await straight(`create table bench_orders using parquet as ${generate(rows)}`);
    write(TARGET);
    let written = 0;
    const contestants = [
      async () => (written = (await runWorkflow({ file, engine, logUrl, log, print: quiet })).rowsWritten),
      () => straight(`insert overwrite bench_out ${TRANSFORM}`),
    ];
    const seconds: number[][] = [[], []];
    // The first turn warms the JVMs, and the order is reversed after each.
    for (let turn = 0; turn <= runs; turn++) {
      for (const at of turn % 2 ? [1, 0] : [0, 1]) {
        const start = performance.now();
        await contestants[at]!();
        if (turn > 0) seconds[at]!.push((performance.now() - start) / 1000);
      }
    }
    const stored = Number((await straight('select count(*) from bench_out'))[0]![0]);
    if (stored !== written)
      throw new Error(`The table has ${stored} rows, and the workflow counted ${written}.`);
    const place = { scenario: `Workflow on Spark, ${rows.toLocaleString('en-US')} rows`, broker: 'none' };
    report(row(place, 'seconds', median(seconds[0]!), median(seconds[1]!), '<= 1.1x'));

    // A rule rejects one row in a hundred, so that rows could come back if anything let them.
    write(`source=temp, options,  column.day.qualityCheckRules=null check,${TARGET}`);
    const words = ['--import', PRINT_PEAK, CLI, 'workflow', 'run', file, '--engine', engine, '--log', logUrl];
    const peak =
      Number(/peak (\d+)/.exec((await promisify(execFile)(process.execPath, words)).stderr)![1]) / 1024;
    // The peer of a later size is the first one. A tenth is within the noise of garbage collection.
    report(row(place, 'peak MB', peak, firstPeak, firstPeak ? '<= 1.1x' : null));
    firstPeak ??= peak;
  }
}
