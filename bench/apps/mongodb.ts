import { BSON, type Collection, MongoClient } from 'mongodb';
import sink from '../../apps/sinks/mongodb.ts';
import source from '../../apps/sources/mongodb.ts';
import { startMongodb } from '../../test/services/rigs/mongodb.ts';
import { handlingRate, readingRate } from './support/stage.ts';
import { caseOn, linesOf, loopRate, orders, secondRate, toPage } from './support/timing.ts';

const COUNT = 50_000;

async function start() {
  const rig = await startMongodb();
  const client = await MongoClient.connect(rig.uri, { writeConcern: { w: 'majority', journal: true } });
  const collection = await client.db().createCollection('theirs');
  return { uri: rig.uri, collection, stop: () => client.close().then(() => rig.stop()) };
}

function fill(collection: Collection): Promise<number> {
  return loopRate(orders(COUNT), (page) =>
    collection.insertMany(linesOf(page).map((payload) => JSON.parse(payload) as object)),
  );
}

export const cases = [
  caseOn('mongodb sink', start, async ({ uri, collection }) => ({
    millrace: await handlingRate(sink, { uri, collection: 'ours' }, orders(COUNT)),
    bare: await fill(collection),
  })),
  caseOn('mongodb source', start, async ({ uri, collection }) => {
    await fill(collection);
    const read = async () =>
      toPage((await collection.find().toArray()).map((document) => BSON.EJSON.stringify(document)));
    return {
      millrace: await readingRate(source, { uri, collection: 'theirs', watch: false }, COUNT),
      bare: await secondRate(COUNT, read),
    };
  }),
];
