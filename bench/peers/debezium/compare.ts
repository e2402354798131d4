// Runs one random workload through Debezium and through the `debezium` source, and compares their events.
// Run it with: npx tsx bench/peers/debezium/compare.ts [postgres] [mysql] [mariadb] [mongodb]
import { deepStrictEqual } from 'node:assert';
import { setTimeout as sleep } from 'node:timers/promises';
import source from '../../../apps/sources/debezium.ts';
import { startApp } from '../../../runtime/testing.ts';
import { removeDirectory, startProcess, temporaryDirectory } from '../../../test/services/rigs/process.ts';
import { asArguments, type Connector, debeziumProgram, propertiesFor } from './engine.ts';
import { ROWS, WORKLOADS } from './workloads.ts';

interface Event {
  op: string;
  before: unknown;
  after: unknown;
  source: Record<string, unknown>;
}

function summary(line: unknown) {
  const [destination, key, { op, before, after, source: from }] = line as [string, unknown, Event];
  return {
    destination,
    key,
    op,
    before: before ?? null,
    after: after ?? null,
    source: [from.connector, from.name, from.db, from.schema, from.table ?? from.collection],
  };
}

async function compare(name: Connector, program: string[]): Promise<void> {
  const workload = await WORKLOADS[name]();
  const properties = {
    ...propertiesFor(workload.url, name),
    ...workload.properties,
    'skipped.operations': 'none',
  };
  const peer = startProcess('java', [
    '-Dkeys=true',
    '-XX:TieredStopAtLevel=1',
    ...program,
    ...asArguments(properties),
  ]);
  const app = await startApp(
    source,
    Object.fromEntries(
      Object.entries(properties).map(([key, value]) => [`debezium.properties.${key}`, value]),
    ),
  );
  const theirs = () =>
    peer
      .log()
      .split('\n')
      .filter((line) => line.startsWith('["'));
  const ours = () =>
    app.outputs.map(
      (each) => `["${each.headers.debezium_destination as string}",${each.key ?? null},${each.text()}]`,
    );
  const until = (isDone: (lines: string[]) => boolean) =>
    peer.waitUntil(() => isDone(theirs()) && isDone(ours()), 90_000);
  try {
    await until((lines) => lines.length >= ROWS);
    await sleep(1000);
    await workload.run();
    await until((lines) => lines.at(-1)!.includes(workload.lastText));
    const summaries = (lines: string[]) => {
      const events = lines.map((line) => summary(workload.comparable(line)));
      // The copy has no order.
      const byKey = (one: { key: unknown }, other: { key: unknown }) =>
        JSON.stringify(one.key) < JSON.stringify(other.key) ? -1 : 1;
      return [...events.slice(0, ROWS).sort(byKey), ...events.slice(ROWS)];
    };
    const [found, wanted] = [summaries(ours()), summaries(theirs())];
    wanted.forEach((event, at) => deepStrictEqual(found[at], event));
    deepStrictEqual(found.length, wanted.length);
    console.log(`${name}: all ${wanted.length} events are the same.`);
  } finally {
    await Promise.all([peer.stop('SIGKILL'), app.stop()]);
    await workload.stop();
  }
}

const directory = temporaryDirectory('debezium');
const names = process.argv.length > 2 ? process.argv.slice(2) : Object.keys(WORKLOADS);
for (const name of names as Connector[]) {
  await compare(name, await debeziumProgram(directory, name)).catch((error: unknown) => {
    console.error(name, error);
    process.exitCode = 1;
  });
}
removeDirectory(directory);
process.exit();
