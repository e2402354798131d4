// A workflow against the same work in bare DuckDB, and against `psql \copy`. Node's start is in neither side.
import { execFile } from 'node:child_process';
import { rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { DuckDBInstance } from '@duckdb/node-api';
import { startPostgres } from '../test/services/rigs/postgres.ts';
import { temporaryDirectory } from '../test/services/rigs/process.ts';
import { runWorkflow } from '../workflows/run.ts';
import type { Row } from './harness/rows.ts';
import { type Defer, scoped } from './harness/scope.ts';

/** A contest starts no further turn after this long, so a large table gets fewer. */
const CONTEST_MS = 20_000;
const MAX_TURNS = 5;
const CONVERSIONS = [
  ['csv', 'parquet'],
  ['parquet', 'csv'],
  ['json', 'parquet'],
] as const;
const TABLE =
  'orders (id bigint, customer text, city text, total numeric(12,2), day date, placed_at timestamp)';
const generate = (rows: number) => `select range + 1 as id, 'customer-' || hash(range) % 100000 as customer,
  ['Lisbon', 'Oslo', 'Paris', 'São Paulo'][range % 4 + 1] as city, (hash(range) % 1000000 / 100)::decimal(12,2) as total,
  date '2025-01-01' + (range % 365)::int as day, timestamp '2025-01-01' + to_seconds(range) as placed_at from range(${rows})`;
const transform = (from: string) =>
  `select id, upper(customer) as customer, city, total * 1.2 as gross, day, placed_at from ${from} where total > 100`;

/** Resolves to the number of rows that it wrote. */
type Contestant = () => Promise<number>;

async function bareDuckDb(sql: string, signal: AbortSignal): Promise<number> {
  const instance = await DuckDBInstance.create(':memory:');
  const connection = await instance.connect();
  // A query that has not quite started misses a single interrupt.
  const watch = setInterval(() => signal.aborted && connection.interrupt(), 100);
  try {
    signal.throwIfAborted();
    return Number((await connection.runAndReadAll(sql)).getRows()[0]![0]);
  } finally {
    clearInterval(watch);
    connection.closeSync();
    instance.closeSync();
  }
}

/** The best turn of each, in seconds. */
async function contest(contestants: [Contestant, Contestant], prepare: () => unknown) {
  const best = [Infinity, Infinity];
  const counts = new Set<number>();
  const deadline = performance.now() + CONTEST_MS;
  for (let turn = 0; turn < MAX_TURNS && performance.now() < deadline; turn++) {
    for (const [at, run] of contestants.entries()) {
      await prepare();
      const start = performance.now();
      counts.add(await run());
      best[at] = Math.min(best[at]!, (performance.now() - start) / 1000);
    }
  }
  if (counts.size > 1) throw new Error(`The contestants wrote ${[...counts].join(' and ')} rows.`);
  return { millrace: best[0]!, peer: best[1]!, ratio: best[0]! / best[1]! };
}

async function measure(rows: number, report: (row: Row) => void, defer: Defer, signal: AbortSignal) {
  const directory = temporaryDirectory('bench');
  defer(() => rmSync(directory, { recursive: true, force: true }));
  const path = (name: string) => join(directory, name);
  const quiet = () => {};
  const log = { info: quiet, warn: quiet, error: quiet, redact: (text: string) => text };
  async function workflow(settings: string, sql: string, connections = {}) {
    const lines = `workflow=bench,step=1,${settings}`.split(',').map((line) => `-- ${line}`);
    const [file, logUrl] = [path('bench.sql'), `sqlite:${path('log.db')}`];
    writeFileSync(file, [...lines, sql].join('\n'));
    return (await runWorkflow({ file, logUrl, connections, log, print: quiet, signal })).rowsWritten;
  }
  function record(name: string, peer: string, limit: number, times: Awaited<ReturnType<typeof contest>>) {
    const scenario = `Workflow, ${name}, ${rows.toLocaleString('en-US')} rows`;
    const goal = { target: `within ${limit}x of ${peer}`, met: times.ratio <= limit };
    report({ scenario, broker: 'none', metric: 'seconds', ...times, ...goal });
  }

  for (const [from, to] of CONVERSIONS) {
    const [input, output] = [path(`in.${from}`), path(`out.${to}`)];
    await bareDuckDb(`copy (${generate(rows)}) to '${input}'`, signal);
    // Otherwise the input is still on its way to the disk when the clock starts.
    await promisify(execFile)('sync', [input]);
    const settings = `source=${from}, filePath=${input},target=${to}, filePath=${output},writeMode=overwrite`;
    const times = await contest(
      [
        () => workflow(settings, transform('source')),
        () => bareDuckDb(`copy (${transform(`'${input}'`)}) to '${output}'`, signal),
      ],
      () => rmSync(output, { force: true }),
    );
    record(`${from} to ${to}`, 'bare DuckDB', 1.3, times);
  }

  const postgres = await startPostgres();
  defer(() => postgres.stop());
  async function psql(command: string) {
    const words = [postgres.url, '-X', '-v', 'ON_ERROR_STOP=1', '-c', command];
    return Number(/\d+/.exec((await promisify(execFile)('psql', words, { signal })).stdout)?.[0]);
  }
  const load =
    'source=csv, filePath=in.csv,target=postgres, connectionName=db, tableName=orders,writeMode=append';
  const times = await contest(
    [
      () => workflow(load, '', { db: postgres.url }),
      () => psql(String.raw`\copy orders from '${path('in.csv')}' csv header`),
    ],
    () => psql(`drop table if exists orders; create table ${TABLE}; checkpoint`),
  );
  record('csv to PostgreSQL', String.raw`psql \copy`, 2, times);
}

export function measureWorkflows(rows: number, report: (row: Row) => void): Promise<void> {
  const stop = new AbortController();
  const measuring = scoped((defer) => measure(rows, report, defer, stop.signal));
  return scoped((defer) => {
    // A process cannot exit while DuckDB runs a query in it.
    defer(() => {
      stop.abort();
      return measuring.catch(() => {});
    });
    return measuring;
  });
}
