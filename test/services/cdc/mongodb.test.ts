import { BSON, MongoClient } from 'mongodb';
import { afterAll, beforeAll, expect, test } from 'vitest';
import sink from '../../../apps/sinks/mongodb.ts';
import { runApp } from '../../../runtime/testing.ts';
import type { Random } from '../../faults/soak/random.ts';
import { reasons } from '../catalog/storage-support.ts';
import { startMongodb } from '../rigs/mongodb.ts';
import { captureContract, capturing, failureOf, untilEvents } from './contract.ts';
import { BSON_VALUES as VALUES } from './dialects.ts';
import { ROW_CHANGES, rowChange } from './row-changes.ts';
import type { Scene } from './scene.ts';
import { summaries } from './sql-contract.ts';

let rig, client: MongoClient;
beforeAll(async () => {
  rig = await startMongodb({ logsChanges: true });
  client = await MongoClient.connect(rig.uri, { serverSelectionTimeoutMS: 60_000 });
});
afterAll(() => client?.close().then(() => rig.stop()));

/** An index sorts ids by their type first. */
const idOf = (at: number) =>
  [at, `id ${at}`, new BSON.ObjectId(String(at).padStart(24, '0')), { b: at, a: new Date(at) }, at + 0.5][
    at % 5
  ];

let databases = 0;

async function sceneOf() {
  const [source, replica] = ['source', 'replica'].map((side) => client.db(`${side}${++databases}`));
  const things = source.collection('things');
  let size = 0;
  const documentOf = (random: Random) => ({ one: random.pick(VALUES), two: random.pick(VALUES) });
  const some = (random: Random) => ({ _id: idOf(random.between(0, 2 * size)) });
  const counters = async (name: string, rows: number) =>
    await source
      .collection(name)
      .insertMany(Array.from({ length: rows }, (_, at) => ({ _id: at + 1, id: at + 1, n: 0 })));
  const inTransaction = (work) =>
    client.withSession((session) => session.withTransaction(() => work({ session })));
  const scene: Scene = {
    url: `${rig.uri}/${source.databaseName}`,
    sink: `mongodb --uri=${rig.uri}/${replica.databaseName}`,
    async fill(rows, random) {
      size = 2 * rows;
      await things.insertMany(
        Array.from({ length: size }, (_, at) => ({ _id: idOf(2 * at), ...documentOf(random), all: VALUES })),
      );
      await counters('dropped', 20);
    },
    change: (random) =>
      random.pick([
        () => things.insertOne({ ...some(random), ...documentOf(random) }),
        () => things.updateOne(some(random), { $set: { two: random.pick(VALUES) }, $unset: { all: 1 } }),
        () => things.replaceOne(some(random), documentOf(random)),
        () => things.deleteOne(some(random)),
        () => source.collection('dropped').insertOne(some(random)),
        () =>
          inTransaction(async (options) => {
            await things.deleteOne(some(random), options);
            await things.updateOne(some(random), { $inc: { n: 1 } }, { ...options, upsert: true });
          }),
      ])(),
    upheavals: [() => source.collection('dropped').drop(), () => counters('later', 30)],
    async contents(side) {
      const contents = {};
      for (const name of ['things', 'dropped', 'later']) {
        const found = await (side === 'source' ? source : replica)
          .collection(name)
          .find({}, { promoteValues: false, bsonRegExp: true })
          .toArray();
        contents[name] = found.map((document) => BSON.EJSON.stringify(document, { relaxed: false })).sort();
      }
      return contents;
    },
    counters,
    increment: (name, from, to) =>
      source.collection(name).updateMany({ _id: { $gte: from, $lte: to } }, { $inc: { n: 1 } }),
  };
  return { ...scene, source, replica };
}

captureContract(sceneOf, () => rig);

test('a document is sent as an object, a drop as a truncation, and a renamed collection is copied', async () => {
  const { url, source } = await sceneOf();
  await source.collection('a').insertOne({ _id: 1, n: 2n ** 60n });
  await source.collection('spare').insertOne({ _id: 2 });
  const app = await capturing(url, { tables: 'a,b*' });
  await untilEvents(app, 1);
  expect(app.outputs.shift().text()).toContain('"after":{"_id":1,"n":1152921504606846976}');
  await source.collection('a').deleteOne({ _id: 1 });
  await source.collection('a').drop();
  await source.collection('spare').rename('b');
  await expect.poll(() => summaries(app)).toEqual(['d a {"_id":1}', 't a', 'r b {"_id":2} {"_id":2}']);
});

test('the source resumes after a document whose id is no 32-bit integer', async () => {
  const { url, source } = await sceneOf();
  await source.collection('a').insertOne({ _id: 1 });
  const app = await capturing(url);
  const ids = [0.5, new BSON.Double(2), BSON.Long.fromInt(3), BSON.Decimal128.fromString('4.50'), 5];
  for (const [at, _id] of ids.entries()) {
    await untilEvents(app, at + 1);
    await app.restart();
    await source.collection('a').insertOne({ _id });
  }
  await expect.poll(() => app.outputs.length).toBe(ids.length + 1);
});

test("the sink applies a table's changes, and keeps a newer version", async () => {
  const { replica } = await sceneOf();
  const options = { uri: `${rig.uri}/${replica.databaseName}` };
  const stored = () => replica.collection('orders').find().sort({ _id: 1 }).toArray();
  expect(reasons((await runApp(sink, options, ROW_CHANGES)).deadLetters)).toEqual([]);
  expect(await stored()).toEqual([{ _id: 2, id: 2, version: 10, body: 'kept' }]);
  const stale = [
    rowChange('u', { id: 2, version: 9, body: 'stale' }),
    rowChange('c', { id: 4, version: 2, body: 'new' }),
    rowChange('u', { id: 4, version: 1, body: 'stale' }),
  ];
  await runApp(sink, { ...options, versionColumn: 'version' }, stale);
  const shared = await runApp(sink, { ...options, collection: 'orders' }, [rowChange('t', undefined, 'b')]);
  expect(reasons(shared.deadLetters)).toEqual([expect.stringContaining('b.orders was truncated')]);
  expect((await stored()).map(({ body }) => body)).toEqual(['kept', 'new']);
});

test('a time-series collection is reported, and refused if it is named', async () => {
  const { url, source } = await sceneOf();
  await source.createCollection('readings', { timeseries: { timeField: 'at' } });
  const app = await capturing(url);
  await expect.poll(() => app.status().waitingFor).toMatch(/readings is a time-series.*left out/);
  expect(await failureOf(capturing(url, { tables: 'readings' }))).toContain('is a time-series collection');
});

// The server trims its oplog once a minute, so this is part of the long run only.
// oxlint-disable-next-line vitest/no-conditional-tests
if (process.env.MILLRACE_CDC_ROUNDS)
  test('an oplog that no longer has the position fails the source', { timeout: 200_000 }, async () => {
    const { url, source, replica, counters } = await sceneOf();
    await counters('t', 1);
    const app = await capturing(url);
    await untilEvents(app, 1);
    app.pause(true);
    await expect.poll(() => app.status().phase).toBe('paused');
    const { insertedId } = await source.collection('t').insertOne({});
    const oplog = client.db('local').collection('oplog.rs');
    const { ts } = await oplog.findOne({ 'o._id': insertedId });
    const isGone = async () => {
      await replica.collection('filler').insertOne({ bytes: Buffer.alloc(15e6) });
      // Only what is before a checkpoint is removed.
      await client.db('admin').command({ fsync: 1 });
      return (await oplog.findOne({}, { projection: { ts: 1 } })).ts.greaterThan(ts);
    };
    await expect.poll(isGone, { interval: 2000, timeout: 150_000 }).toBe(true);
    app.pause(false);
    expect(await failureOf(app)).toMatch(/oplog no longer has the stored position.*changes are missing/);
  });
