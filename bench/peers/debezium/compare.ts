// Runs one random workload through Debezium and through the `debezium` source, and compares their events.
// Run it with: npx tsx bench/peers/debezium/compare.ts [postgres] [mysql]
import { deepStrictEqual } from 'node:assert';
import { setTimeout as sleep } from 'node:timers/promises';
import source from '../../../apps/sources/debezium.ts';
import { SqlClient } from '../../../connectors/sql/index.ts';
import { parseJson } from '../../../core/json/index.ts';
import { startApp } from '../../../runtime/testing.ts';
import { seeded } from '../../../test/faults/soak/random.ts';
import { startMysql } from '../../../test/services/rigs/mariadb.ts';
import { startPostgres } from '../../../test/services/rigs/postgres.ts';
import { removeDirectory, startProcess, temporaryDirectory } from '../../../test/services/rigs/process.ts';
import { asArguments, debeziumProgram, propertiesFor } from './engine.ts';

const ROWS = 20;
const DATABASES = {
  postgres: {
    start: startPostgres,
    columns: 'at timestamp(6), zoned timestamptz(6), raw bytea, doc jsonb, flag boolean',
    bytes: "'\\x00ff'",
    after: 'alter table orders replica identity full',
  },
  mysql: {
    start: startMysql,
    columns: 'at datetime(6), zoned timestamp(6), raw blob, doc json, flag bit(1)',
    bytes: "x'00ff'",
    after: 'do 0',
  },
};

interface Event {
  op: string;
  before: unknown;
  after: unknown;
  source: Record<string, unknown>;
}

/** Debezium ends every date and time with Z, even one that has no zone. */
const comparable = (text: string) =>
  parseJson(text.replace(/("\d{4}-\d\d-\d\d(?:T[\d:]+(?:\.\d*[1-9])?)?)(?:\.?0*)(?:Z|\+00:00)?"/g, '$1"'));

function summary(line: string) {
  const [destination, key, { op, before, after, source: from }] = comparable(line) as unknown as [
    string,
    unknown,
    Event,
  ];
  return {
    destination,
    key,
    op,
    before: before ?? null,
    after: after ?? null,
    source: [from.connector, from.name, from.db, from.schema, from.table],
  };
}

async function compare(name: keyof typeof DATABASES, program: string[]): Promise<void> {
  const { start, columns, bytes, after } = DATABASES[name];
  const rig = await start({ logsChanges: true });
  const client = new SqlClient({ url: rig.url });
  const random = seeded('debezium');
  let nextId = 0;
  const values = () =>
    [
      `${random.between(1, 1e6)}.25`,
      '9007199254740993',
      '0.1',
      `'é "${random.between(1, 99)}"'`,
      "'2026-01-31'",
      "'2026-01-31 08:09:10.123456'",
      "'2026-07-01 12:00:00.5'",
      bytes,
      `'{"a": [1, 2]}'`,
      'true',
    ]
      .map((value) => (random.fraction() < 0.2 ? 'null' : value))
      .join();
  const insert = () => `insert into orders values (${++nextId}, ${values()})`;
  const some = () => `id = ${random.between(1, nextId)}`;
  await client.script(
    `create table orders (id int primary key, total decimal(12,2), big bigint, share double precision, note varchar(40), day date, ${columns}); ${after}`,
  );
  for (let row = 0; row < ROWS; row++) await client.run({ sql: insert() });

  const properties = {
    ...propertiesFor(rig.url),
    'decimal.handling.mode': 'double',
    'time.precision.mode': 'isostring',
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
    const changes = [
      insert,
      () =>
        `update orders set total = ${random.between(1, 999)}.75, note = 'step ${random.between(1, 1e9)}' where ${some()}`,
      () => `update orders set id = ${nextId + 1} where ${[some(), nextId++][0]}`,
      () => `delete from orders where ${some()}`,
    ];
    for (let step = 0; step < 100; step++) await client.run({ sql: random.pick(changes)() });
    await client.run({ sql: 'truncate table orders' });
    await until((lines) => lines.at(-1)!.includes('"op":"t"'));
    // Debezium spells a MySQL document with spaces in its copy, and without them in its log.
    const summaries = (lines: string[]) =>
      lines.map((line) => summary(line.replaceAll('{\\"a\\":[1,2]}', '{\\"a\\": [1, 2]}')));
    const [found, wanted] = [summaries(ours()), summaries(theirs())];
    wanted.forEach((event, at) => deepStrictEqual(found[at], event));
    deepStrictEqual(found.length, wanted.length);
    console.log(`${name}: all ${wanted.length} events are the same.`);
  } finally {
    await Promise.all([peer.stop('SIGKILL'), app.stop(), client.close()]);
    await rig.stop();
  }
}

const directory = temporaryDirectory('debezium');
const program = await debeziumProgram(directory);
const names = process.argv.length > 2 ? process.argv.slice(2) : Object.keys(DATABASES);
for (const name of names) {
  await compare(name as keyof typeof DATABASES, program).catch((error: unknown) => {
    console.error(name, error);
    process.exitCode = 1;
  });
}
removeDirectory(directory);
process.exit();
