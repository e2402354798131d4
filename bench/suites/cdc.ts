// Change capture from PostgreSQL beside Debezium's embedded engine. Each is one process with no broker, which prints events.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { SqlClient } from '../../connectors/sql/index.ts';
import { distPath } from '../../runtime/modules/installation.ts';
import { startPostgres } from '../../test/services/rigs/postgres.ts';
import { median, percentile, row, type Target } from '../harness/rows.ts';
import type { Bench } from '../harness/suite.ts';
import { residentMegabytes } from '../harness/usage.ts';
import { asArguments, DEBEZIUM, debeziumProgram, propertiesFor } from '../peers/debezium/engine.ts';

const ROWS_PER_TRANSACTION = 100;
const LATENCY_SAMPLES = 500;
const TIMEOUT_MS = 120_000;

const TUNED = {
  'max.batch.size': '8192',
  'max.queue.size': '32768',
  'snapshot.fetch.size': '10240',
  'poll.interval.ms': '1',
};

const FIGURES: Record<string, Target> = {
  'rows/s in the copy': '>= 2x',
  'rows/s in the log': '>= 2x',
  'commit-to-sink p99, ms': '<= 0.5x',
  'peak memory, MB': '<= 0.2x',
};

const inserting = (from: number, count: number) => `insert into orders
  select i, 'customer-' || i % 9973, (i::bigint * 7919 % 1000000) / 100.0, i % 3 = 0, now() - i * interval '1.37 seconds',
    case when i % 7 > 0 then repeat(md5(i::text), 1 + i % 4) end from generate_series(${from}, ${from + count - 1}) i`;

/** Resolves to the figures, in their order. */
async function measure(url: string, [command, ...given]: string[], rows: number): Promise<number[]> {
  const client = new SqlClient({ url });
  await client.script(
    `create table orders (id int primary key, customer text, amount numeric(12,2), paid boolean, at timestamptz, note text); ${inserting(0, rows)}`,
  );
  const child = spawn(command!, given, { stdio: ['ignore', 'pipe', 'pipe'] });
  const exited = once(child, 'exit');
  let [lines, firstAt, lastAt, errors] = [0, 0, 0, ''];
  child.stderr.on('data', (text) => (errors = (errors + String(text)).slice(-2000)));
  child.stdout.on('data', (bytes: Buffer) => {
    lastAt = performance.now();
    firstAt ||= lastAt;
    for (let at = -1; (at = bytes.indexOf(10, at + 1)) >= 0;) lines++;
  });
  const untilLines = async (count: number) => {
    for (const start = performance.now(); ; await sleep(2)) {
      if (lines === count) return;
      if (lines > count || child.exitCode !== null || performance.now() - start > TIMEOUT_MS)
        throw new Error(`${command} printed ${lines} of ${count} events. ${errors}`);
    }
  };
  try {
    await untilLines(rows);
    const copyRate = (rows * 1000) / (lastAt - firstAt);

    // One row shows that the log is being read. The backlog is then written while the reader is stopped.
    await client.run({ sql: inserting(-1, 1) });
    await untilLines(rows + 1);
    child.kill('SIGSTOP');
    for (let at = 0; at < rows; at += ROWS_PER_TRANSACTION)
      await client.run({ sql: inserting(rows + at, Math.min(ROWS_PER_TRANSACTION, rows - at)) });
    const resumedAt = performance.now();
    child.kill('SIGCONT');
    await untilLines(2 * rows + 1);
    const logRate = (rows * 1000) / (lastAt - resumedAt);

    const delays: number[] = [];
    for (let at = 0; at < Math.min(LATENCY_SAMPLES, rows); at++) {
      const sentAt = performance.now();
      await client.run({ sql: inserting(2 * rows + at, 1) });
      await untilLines(2 * rows + 2 + at);
      delays.push(lastAt - sentAt);
    }
    return [copyRate, logRate, percentile(delays, 0.99), residentMegabytes(child.pid!, 'peak')];
  } finally {
    child.kill('SIGKILL');
    await Promise.all([exited, client.close()]);
  }
}

export async function cdcSuite({ options, directory, includes, attempt, report }: Bench): Promise<void> {
  const rig = await startPostgres({ logsChanges: true });
  const program = includes('debezium')
    ? await attempt(DEBEZIUM, () => debeziumProgram(directory))
    : undefined;
  let slots = 0;
  const ours = (url: string) => [
    process.execPath,
    distPath('cli', 'main.js'),
    'run',
    '--quiet',
    `cdc --url=${url} | stdout`,
  ];
  const theirs = (url: string) => [
    'java',
    '-XX:+UseParallelGC',
    '-Xmx512m',
    ...program!,
    ...asArguments({ ...propertiesFor(url), ...TUNED, 'slot.name': `peer${++slots}` }),
  ];
  try {
    for (const rows of options.rows ?? [300_000]) {
      const [millrace, debezium]: [number[][], number[][]] = [[], []];
      for (let round = 0; round < options.runs; round++) {
        for (const [results, command] of [
          [millrace, ours] as const,
          ...(program ? [[debezium, theirs] as const] : []),
        ]) {
          const url = await rig.createDatabase();
          results.push(await measure(url, command(url), rows));
        }
      }
      const place = { scenario: `cdc from PostgreSQL, ${rows} rows`, broker: 'none' };
      Object.entries(FIGURES).forEach(([metric, target], at) => {
        const middle = (results: number[][]) => median(results.map((figures) => figures[at]!));
        report(
          row(place, `${metric} vs ${DEBEZIUM}`, middle(millrace), program ? middle(debezium) : null, target),
        );
      });
    }
  } finally {
    await rig.stop();
  }
}
