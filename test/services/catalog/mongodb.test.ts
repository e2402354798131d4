import fc from 'fast-check';
import { Long, MongoClient, ObjectId } from 'mongodb';
import { afterAll, beforeAll, expect, test } from 'vitest';
import sink from '../../../apps/sinks/mongodb.ts';
import source from '../../../apps/sources/mongodb.ts';
import { runApp } from '../../../runtime/testing.ts';
import { Decimal } from '../../../sdk/index.ts';
import { anyNumberText } from '../../support/json.ts';
import { SEEDED } from '../../support/messages.ts';
import { started, texts } from '../../support/apps.ts';
import { startMongodb } from '../rigs/mongodb.ts';
import { exampleOptions, expectHeldBack, faultyNetwork, reasons } from './storage-support.ts';
import { range } from './sql-contract.ts';

let rig, client;
beforeAll(async () => {
  rig = await startMongodb();
  client = await MongoClient.connect(rig.uri);
});
afterAll(async () => {
  await client?.close();
  await rig?.stop();
});

let collections = 0;
function scene() {
  const name = `c${++collections}`;
  const options = { uri: `${rig.uri}/shop`, collection: name };
  return { collection: client.db('shop').collection(name), options, once: { ...options, watch: false } };
}
const documents = (count: number, first = 0) => range(count, first).map((_id) => ({ _id }));
const idsOf = (messages) => messages.map((message) => message.json()._id);

test('the sink keeps types and digits, and the source gives them back', async () => {
  const { collection, options, once } = scene();
  const json =
    '{"_id":{"$oid":"65a1b2c3d4e5f60718293a4b"},"big":9007199254740993,"ms":1767225600000,"ratio":0.30000000000000004,"at":{"$date":"2026-01-01T00:00:00.123Z"},"price":{"$numberDecimal":"1.10"},"list":[null,true,{"__proto__":{"a":"é"}}]}';
  expect(reasons((await runApp(sink, options, [json])).deadLetters)).toEqual([]);
  const types = { _id: 'objectId', big: 'long', ms: 'long', ratio: 'double', at: 'date', price: 'decimal' };
  const filter = Object.fromEntries(Object.entries(types).map(([field, $type]) => [field, { $type }]));
  expect(await collection.countDocuments(filter)).toBe(1);
  expect(texts((await runApp(source, { ...once, query: '{big: 9007199254740993}' })).outputs)).toEqual([
    json,
  ]);
});

test('any number that MongoDB can hold comes back with its value, and keys come back in their order', async () => {
  const { options, once } = scene();
  const holdable = (text) => text.replace(/e.*|\D/gi, '').length <= 34;
  const numbers = fc.sample(anyNumberText.filter(holdable), SEEDED);
  const rest =
    '"at":{"$date":"2026-01-01T00:00:00.123Z"},"time":"2026-01-01T10:00:00.123456789+05:30","raw":{"$binary":{"base64":"AP+A","subType":"00"}},"l":[{"b":1,"7":2,"0":3}],"2024":true}';
  const sent = numbers.map((text, at) => `{"_id":${at},"n":${text},${rest}`);
  expect(reasons((await runApp(sink, options, sent)).deadLetters)).toEqual([]);
  const { outputs } = await runApp(source, { ...once, positionField: '_id' });
  expect(outputs).toHaveLength(numbers.length);
  outputs.forEach((output, at) => {
    const { n } = output.json();
    expect([numbers[at], Decimal.from(n.$numberDecimal ?? n).compare(numbers[at])]).toEqual([numbers[at], 0]);
    expect(output.text().slice(-rest.length)).toBe(rest);
  });
});

test('a value that MongoDB would change is refused', async () => {
  const refusals = {
    '0.12345678901234567890123456789012345': '34 digits',
    '{"$numberLong":"9223372036854775808"}': '64 bits',
    '{"$numberInt":"2147483648"}': '32 bits',
    '{"$date":"2026-01-01T00:00:00.123456Z"}': 'milliseconds',
    '{"$date":"2026-01-01T00:00:00"}': 'no offset',
    '"\\ud83d"': 'half of a character',
  };
  const { deadLetters } = await runApp(
    sink,
    scene().options,
    Object.keys(refusals).map((value) => `{"a":${value}}`),
  );
  expect(deadLetters.map(({ error }) => error)).toEqual(
    Object.values(refusals).map((part) => expect.stringContaining(part)),
  );
});

test('a document with an _id replaces the earlier one, and a bad one is dead-lettered alone', async () => {
  const { collection, options } = scene();
  await collection.createIndex({ email: 1 }, { unique: true });
  const deep = `${'{"a":'.repeat(300)}1${'}'.repeat(300)}`;
  const bad = [
    '[1]',
    '{"_id":2,"email":"a"}',
    '{"_id":{"$ne":0},"email":"z"}',
    '{"at":{"$date":"soon"}}',
    '{"a\\u0000":1}',
    '{"$set":{"a":1},"_id":6}',
    deep,
  ];
  const { deadLetters } = await runApp(sink, options, [
    '{"_id":1,"email":"a","v":1}',
    ...bad,
    '{"_id":1,"email":"a","v":2}',
    '{"_id":3,"email":"b"}',
  ]);
  expect(deadLetters.map(({ message }) => message.text()).sort()).toEqual(bad.toSorted());
  expect(await collection.find().toArray()).toEqual([
    { _id: 1, email: 'a', v: 2 },
    { _id: 3, email: 'b' },
  ]);
});

test('an expression chooses the collection, under the names that Spring gave the options', async () => {
  const options = {
    'spring.data.mongodb.host': '127.0.0.1',
    'spring.data.mongodb.port': rig.port,
    'spring.data.mongodb.database': 'routed',
    'mongodb.consumer.collection-expression': 'payload.to',
  };
  const names = ['a', 'b', 'a', 'system.users', 'x'.repeat(300), '.a'];
  const { deadLetters } = await runApp(
    sink,
    options,
    names.map((to) => ({ payload: { to } })),
  );
  expect(deadLetters).toHaveLength(3);
  expect(await client.db('routed').collection('a').countDocuments()).toBe(2);
});

test('mistakes are refused at start', async () => {
  const { options, once } = scene();
  await expect(runApp(source, { ...once, query: '{a:' })).rejects.toThrow('Cannot read --query');
  await expect(runApp(source, { ...once, query: '{a: {$near2: 1}}' })).rejects.toThrow('$near2');
  await expect(runApp(sink, { ...options, username: 'nobody', password: 'x' })).rejects.toThrow(
    'Authentication failed',
  );
  await expect(runApp(sink, { ...options, uri: `${options.uri}?w=0` })).rejects.toThrow('w=0');
});

test('an account is used', async () => {
  const { options, collection } = scene();
  await client.db('admin').command({ createUser: 'ada', pwd: 'p@ss/word', roles: ['root'] });
  await runApp(
    sink,
    { ...options, username: 'ada', password: 'p@ss/word', authenticationDatabase: 'admin' },
    ['{}'],
  );
  expect(await collection.countDocuments()).toBe(1);
});

test('the source marks what it sent, and only that', async () => {
  const { collection, once } = scene();
  await collection.insertMany(documents(4500));
  const options = { ...once, query: '{sent: {$ne: true}}', updateExpression: "'{$set: {sent: true}}'" };
  await expect(
    runApp(source, options, [], { output: { messageKeyExpression: 'payload.absent.length()' } }),
  ).rejects.toThrow('length');
  expect(idsOf((await runApp(source, options)).outputs)).toEqual(range(4500));
  expect(await collection.countDocuments({ sent: true })).toBe(4500);
});

test('split=false sends one array', async () => {
  const { collection, once } = scene();
  await collection.insertMany(documents(3));
  const options = { ...once, split: false, queryExpression: "'{_id: {$lt: ' + (1 + 1) + '}}'" };
  expect(texts((await runApp(source, options)).outputs)).toEqual(['[{"_id":0},{"_id":1}]']);
});

test('a position survives a restart, also among documents that share it', async () => {
  const { collection, options } = scene();
  const step = Long.fromString('9007199254740993');
  await collection.insertMany([
    { _id: 9, at: { step: 1 } },
    { _id: 1, at: { step } },
  ]);
  const app = await started(source, { ...options, positionField: 'at.step', fixedDelay: 20 });
  await expect.poll(() => app.outputs.length).toBe(2);
  await app.restart();
  await collection.insertOne({ _id: 2, at: { step } });
  await expect.poll(() => idsOf(app.outputs)).toEqual([9, 1, 2]);
});

test.each([
  ['_id', {}],
  ['at', {}],
  ['at', { update: '{$inc: {sent: 1}}' }],
])('a document that shows up below the position %s is sent once %j', async (positionField, more) => {
  const { collection, options } = scene();
  const insert = (...numbers: number[]) =>
    collection.insertMany(
      numbers.map((n) => ({ _id: ObjectId.createFromTime(n), at: new Date(n >> 1), n, sent: 0 })),
    );
  await insert(1, 5);
  const app = await started(source, { ...options, ...more, positionField, fixedDelay: 20 });
  const sent = () => app.outputs.map((message) => message.json().n);
  await expect.poll(sent).toEqual([1, 5]);
  await collection.updateMany({}, { $set: { changed: true } });
  await insert(4);
  await expect.poll(sent).toEqual([1, 5, 4]);
  await app.restart();
  await insert(2);
  await expect.poll(sent).toEqual([1, 5, 4, 2]);
  await insert(6);
  await expect.poll(sent).toEqual([1, 5, 4, 2, 6]);
  await expect.poll(() => collection.countDocuments({ sent: 1 })).toBe('update' in more ? 5 : 0);
});

test('neither loses anything in an outage', async () => {
  const { options } = scene();
  const network = await faultyNetwork(rig.port);
  const uri = `mongodb://127.0.0.1:${network.port}/shop?serverSelectionTimeoutMS=100&minHeartbeatFrequencyMS=50`;
  const writer = await started(sink, { ...options, uri });
  const reader = await started(source, { ...options, uri, positionField: '_id', fixedDelay: 20 });
  await writer.send(documents(100).map((payload) => ({ payload })));
  await expect.poll(() => reader.outputs.length).toBe(100);
  network.refuse();
  await writer.send(documents(900, 100).map((payload) => ({ payload })));
  await Promise.all([expectHeldBack(writer), expectHeldBack(reader)]);
  network.accept();
  await expect.poll(() => idsOf(reader.outputs)).toEqual(range(1000));
});

test('the examples run', async () => {
  await runApp(sink, exampleOptions(sink, { uri: rig.uri }), ['{"n":1}']);
  const { outputs } = await runApp(source, exampleOptions(source, { uri: rig.uri, watch: false }));
  expect(outputs.map((message) => message.json())).toEqual([{ _id: { $oid: expect.any(String) }, n: 1 }]);
});
