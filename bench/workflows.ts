// A workflow against the same work in bare DuckDB, and against `psql \copy`.
import { execFile } from 'node:child_process';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { promisify } from 'node:util';
import { DuckDBInstance } from '@duckdb/node-api';
import { startPostgres } from '../test/services/rigs/postgres.ts';
import { runWorkflow } from '../workflows/run.ts';
import type { Row } from './harness/rows.ts';

const TABLE =
  'orders (id bigint, customer text, city text, total numeric(12,2), day date, placed_at timestamp)';
const generate = (rows: number) => `select range + 1 as id, 'customer-' || hash(range) % 100000 as customer,
  ['Lisbon', 'Oslo', 'Paris', 'São Paulo'][range % 4 + 1] as city, (hash(range) % 1000000 / 100)::decimal(12,2) as total,
  date '2025-01-01' + (range % 365)::int as day, timestamp '2025-01-01' + to_seconds(range) as placed_at from range(${rows})`;
const transform = (from: string) =>
  `select id, upper(customer) as customer, city, total * 1.2 as gross, day, placed_at from ${from} where total > 100`;

async function bareDuckDb(sql: string): Promise<void> {
  const instance = await DuckDBInstance.create(':memory:');
  const connection = await instance.connect();
  await connection.run(sql);
  connection.closeSync();
  instance.closeSync();
}

/** The best of a few turns each, in seconds. `clock` gives milliseconds. */
async function race(
  contestants: (() => Promise<unknown>)[],
  repeats: number,
  clock: () => number,
  prepare?: () => Promise<unknown>,
) {
  const best = contestants.map(() => Infinity);
  for (let turn = 0; turn < repeats; turn++) {
    for (const [at, run] of contestants.entries()) {
      await prepare?.();
      const start = clock();
      await run();
      best[at] = Math.min(best[at]!, (clock() - start) / 1000);
    }
  }
  return best as [number, number];
}

function rowOf(
  scenario: string,
  peerName: string,
  metric: string,
  [millrace, peer]: [number, number],
  limit: number,
): Row {
  const ratio = millrace / peer;
  return {
    scenario,
    broker: 'none',
    metric,
    millrace,
    peer,
    ratio,
    target: `within ${limit}x of ${peerName}`,
    met: ratio <= limit,
  };
}

const cpuClock = () => Object.values(process.cpuUsage()).reduce((sum, part) => sum + part) / 1000;

/** Both sides run in this process or from it, so Node's start is in neither. `byCpu` suits a busy machine. */
export async function measureWorkflows(rows: number, { byCpu = false, repeats = 3 } = {}): Promise<Row[]> {
  const directory = mkdtempSync(join(tmpdir(), 'millrace-bench-'));
  const path = (name: string) => join(directory, name);
  const quiet = () => {};
  const log = { info: quiet, warn: quiet, error: quiet, redact: (text: string) => text };
  const postgres = await startPostgres();
  async function workflow(settings: string[], sql: string, expected?: number) {
    writeFileSync(
      path('bench.sql'),
      [...['workflow=bench', 'step=1', ...settings].map((line) => `-- ${line}`), sql].join('\n'),
    );
    const options = {
      file: path('bench.sql'),
      logUrl: `sqlite:${path('log.db')}`,
      connections: { db: postgres.url },
      log,
      print: quiet,
    };
    const { rowsWritten } = await runWorkflow(options);
    if (rowsWritten === 0 || rowsWritten !== (expected ?? rowsWritten))
      throw new Error(`The workflow wrote ${rowsWritten} rows.`);
  }
  const size = `${rows.toLocaleString('en-US')} rows`;
  const results: Row[] = [];
  try {
    const formats = ['csv', 'parquet', 'json'];
    await bareDuckDb(
      formats.map((format) => `copy (${generate(rows)}) to '${path(`in.${format}`)}'`).join(';'),
    );
    for (const [from, to] of [
      ['csv', 'parquet'],
      ['parquet', 'csv'],
      ['json', 'parquet'],
    ]) {
      const settings = [
        `source=${from}`,
        ` filePath=in.${from}`,
        `target=${to}`,
        ` filePath=out.${to}`,
        'writeMode=overwrite',
      ];
      const peer = () =>
        bareDuckDb(`copy (${transform(`'${path(`in.${from}`)}'`)}) to '${path(`bare.${to}`)}'`);
      const times = await race(
        [() => workflow(settings, transform('source')), peer],
        repeats,
        byCpu ? cpuClock : () => performance.now(),
      );
      results.push(
        rowOf(
          `Workflow, ${from} to ${to}, ${size}`,
          'bare DuckDB',
          byCpu ? 'CPU seconds' : 'seconds',
          times,
          1.3,
        ),
      );
    }
    const psql = (command: string) =>
      promisify(execFile)('psql', [postgres.url, '-X', '-v', 'ON_ERROR_STOP=1', '-c', command]);
    const settings = [
      'source=csv',
      ' filePath=in.csv',
      'target=postgres',
      ' connectionName=db',
      ' tableName=orders',
      'writeMode=append',
    ];
    const times = await race(
      [
        () => workflow(settings, '', rows),
        () => psql(String.raw`\copy orders from '${path('in.csv')}' csv header`),
      ],
      repeats,
      () => performance.now(),
      () => psql(`drop table if exists orders; create table ${TABLE}; checkpoint`),
    );
    return [
      ...results,
      rowOf(`Workflow, csv to PostgreSQL, ${size}`, String.raw`psql \copy`, 'seconds', times, 2),
    ];
  } finally {
    await postgres.stop();
    rmSync(directory, { recursive: true, force: true });
  }
}

if (import.meta.url === pathToFileURL(process.argv[1] ?? '').href) {
  console.table(
    await measureWorkflows(Number(process.argv[2] ?? 1_000_000), {
      byCpu: process.argv.includes('--cpu'),
      repeats: Number(process.argv[3]) || undefined,
    }),
  );
}
