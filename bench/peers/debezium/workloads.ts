// A database with some rows, a random workload for it, and the differences that the migration page lists for it.
import { setTimeout as sleep } from 'node:timers/promises';
import { BSON, MongoClient } from 'mongodb';
import { SqlClient } from '../../../connectors/sql/index.ts';
import { type JsonObject, parseJson } from '../../../core/json/index.ts';
import { seeded } from '../../../test/faults/soak/random.ts';
import { startMariadb, startMysql } from '../../../test/services/rigs/mariadb.ts';
import { startMongodb } from '../../../test/services/rigs/mongodb.ts';
import { startPostgres } from '../../../test/services/rigs/postgres.ts';
import type { Connector } from './engine.ts';

export const ROWS = 20;
const STEPS = 100;

export interface Workload {
  url: string;
  properties: Record<string, string>;
  run: () => Promise<void>;
  /** Is in the last event. */
  lastText: string;
  /** Reads a line of events, without what may differ. */
  comparable: (line: string) => unknown;
  stop: () => Promise<void>;
}

/** Types that the migration page lists as spelled differently are left out. */
const BINLOG = {
  columns: 'at datetime(6), zoned timestamp(6) null, raw blob, doc json, flag bit(1)',
  bytes: "x'00ff'",
  after: 'do 0',
  constants: [
    ['boolean', 'true'],
    ['year', '2026'],
    ['int unsigned', '4294967295'],
    ['float', '0.1'],
    ['char(4)', "'a'"],
    ['binary(4)', "x'0100'"],
    ["enum('a', 'b')", "'b'"],
    ["set('x', 'y')", "'x,y'"],
  ],
};
const POSTGRES = {
  columns: 'at timestamp(6), zoned timestamptz(6), raw bytea, doc jsonb, flag boolean',
  bytes: "'\\x00ff'",
  after: 'alter table orders replica identity full',
  constants: [
    ['smallint', '7'],
    ['real', '0.1'],
    ['char(4)', "'a'"],
    ['uuid', "'123e4567-e89b-12d3-a456-426614174000'"],
    ['json', `'{"b":  1}'`],
    ['xml', "'<a/>'"],
    ['inet', "'10.0.0.1/8'"],
    ['int[]', "'{1,NULL}'"],
    ['text[]', "'{a,b}'"],
    ['int4range', "'[1,5)'"],
    ['tsvector', "'a:1'"],
  ],
};

const comparableRows = (line: string) =>
  parseJson(
    line
      // Debezium ends every date and time with Z, even one that has no zone.
      .replace(/("\d{4}-\d\d-\d\d(?:T[\d:]+(?:\.\d*[1-9])?)?)(?:\.?0*)(?:Z|\+00:00)?"/g, '$1"')
      // It spells a MySQL document with spaces in its copy, and without them in its log.
      .replaceAll('{\\"a\\":[1,2]}', '{\\"a\\": [1, 2]}'),
  );

async function sqlWorkload(
  start: typeof startMysql,
  { columns, bytes, after, constants }: typeof BINLOG,
): Promise<Workload> {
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
      ...constants.map(([, literal]) => literal),
    ]
      .map((value) => (random.fraction() < 0.2 ? 'null' : value))
      .join();
  const insert = () => `insert into orders values (${++nextId}, ${values()})`;
  const some = () => `id = ${random.between(1, nextId)}`;
  await client.script(
    `create table orders (id int primary key, total decimal(12,2), big bigint, share double precision, note varchar(40), day date, ${columns}, ${constants.map(([type], at) => `c${at} ${type}`).join()}); ${after}`,
  );
  for (let row = 0; row < ROWS; row++) await client.run({ sql: insert() });

  const changes = [
    insert,
    () =>
      `update orders set total = ${random.between(1, 999)}.75, note = 'step ${random.between(1, 1e9)}' where ${some()}`,
    () => `update orders set id = ${nextId + 1} where ${[some(), nextId++][0]}`,
    () => `delete from orders where ${some()}`,
  ];
  return {
    url: rig.url,
    properties: { 'decimal.handling.mode': 'double', 'time.precision.mode': 'isostring' },
    async run() {
      for (let step = 0; step < STEPS; step++) await client.run({ sql: random.pick(changes)() });
      await client.run({ sql: 'truncate table orders' });
    },
    lastText: '"op":"t"',
    comparable: comparableRows,
    stop: () => client.close().then(() => rig.stop()),
  };
}

/** Debezium writes version 1 of Extended JSON, whose bytes and dates the driver does not read. */
const asVersion2 = (text: string) =>
  text
    .replace(/\{"\$binary": ("[^"]*"),"\$type": ("\w+")\}/g, '{"$$binary":{"base64":$1,"subType":$2}}')
    .replace(/"\$date": (-?\d+)/g, '"$$date":{"$$numberLong":"$1"}')
    // The driver would round a long that is written as a number.
    .replace(/:(\d{16,})/g, ':{"$$numberLong":"$1"}');

/** A document and an id are text, in which the two spell the same BSON differently. */
function comparableDocuments(line: string) {
  const [destination, key, event] = parseJson(line) as [string, JsonObject, JsonObject];
  const canonical = (text: unknown) =>
    typeof text === 'string'
      ? BSON.EJSON.serialize(BSON.EJSON.parse(asVersion2(text), { relaxed: false }), { relaxed: false })
      : text;
  return [destination, { id: canonical(key.id) }, { ...event, after: canonical(event.after) }];
}

async function mongoWorkload(): Promise<Workload> {
  const rig = await startMongodb({ logsChanges: true });
  const client = await MongoClient.connect(rig.uri);
  const orders = client.db('store').collection<{ _id: number | string | BSON.ObjectId }>('orders');
  const random = seeded('debezium');
  let nextId = 0;
  const idOf = (at: number) => [at, `id ${at}`, new BSON.ObjectId(String(at).padStart(24, '0'))][at % 3]!;
  const values = () => ({
    total: BSON.Decimal128.fromString(`${random.between(1, 1e6)}.25`),
    big: BSON.Long.fromString('9007199254740993'),
    share: 0.1,
    note: `é "${random.between(1, 99)}"`,
    at: new Date(random.between(1e12, 2e12)),
    raw: new BSON.Binary(Buffer.of(0, 255)),
    doc: { a: [1, 2, null] },
    flag: true,
  });
  const insert = () => orders.insertOne({ _id: idOf(++nextId), ...values() });
  const some = () => ({ _id: idOf(random.between(1, nextId)) });
  for (let row = 0; row < ROWS; row++) await insert();
  const changes: (() => Promise<unknown>)[] = [
    insert,
    () => orders.updateOne(some(), { $set: { note: `step ${random.between(1, 1e9)}` }, $unset: { flag: 1 } }),
    () => orders.replaceOne(some(), values()),
    () => orders.deleteOne(some()),
  ];
  return {
    url: `${rig.uri}/store`,
    properties: { 'mongodb.connection.string': `${rig.uri}/?replicaSet=rs0` },
    async run() {
      // Both look an updated document up afterwards, and must find it as the update left it.
      for (let step = 0; step < STEPS; step++)
        await random
          .pick(changes)()
          .then(() => sleep(300));
      await orders.insertOne({ _id: 'the last' });
    },
    lastText: 'the last',
    comparable: comparableDocuments,
    stop: () => client.close().then(() => rig.stop()),
  };
}

export const WORKLOADS: Record<Connector, () => Promise<Workload>> = {
  postgres: () => sqlWorkload(startPostgres, POSTGRES),
  mysql: () => sqlWorkload(startMysql, BINLOG),
  mariadb: () => sqlWorkload(startMariadb, BINLOG),
  mongodb: mongoWorkload,
};
