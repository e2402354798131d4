import {
  AclOperationTypes,
  AclPermissionTypes,
  AclResourceTypes,
  Kafka,
  logLevel,
  Partitioners,
  ResourcePatternTypes,
} from 'kafkajs';
import { afterAll, beforeAll, expect, onTestFinished, test, vi } from 'vitest';
import sink from '../../../apps/sinks/kafka.ts';
import source from '../../../apps/sources/kafka.ts';
import { describeTopic, ExactWriter, TopicProducer, TopicReader } from '../../../connectors/kafka/index.ts';
import { Marks, rangeOf } from '../../../core/marks/marks.ts';
import { Sequence } from '../../../core/marks/sequence.ts';
import { Message } from '../../../core/message.ts';
import { retry } from '../../../core/retry.ts';
import { runApp } from '../../../runtime/testing.ts';
import { numbered, started, texts } from '../../support/apps.ts';
import { otherClients } from '../kafka/support.ts';
import { startKafka } from '../rigs/kafka.ts';
import { type Proxy, startProxy } from '../rigs/proxy.ts';
import { kafkaSchemas } from './kafka-schemas.ts';
import { exampleOptions, expectHeldBack, reasons } from './storage-support.ts';

let rig, admin, producer, network: Proxy;
const broker = () => ({ 'bootstrap-servers': `127.0.0.1:${network.port}` });

beforeAll(async () => {
  rig = await startKafka({
    secure: true,
    advertise: async ([port]) => [(network = await startProxy({ port })).port],
  });
  const kafka = new Kafka({ brokers: [broker()['bootstrap-servers']], logLevel: logLevel.NOTHING });
  [admin, producer] = [kafka.admin(), kafka.producer({ createPartitioner: Partitioners.DefaultPartitioner })];
  await Promise.all([admin.connect(), producer.connect()]);
});
afterAll(async () => {
  await Promise.all([admin?.disconnect(), producer?.disconnect()]);
  await network?.stop();
  await rig?.stop();
});

async function create(numPartitions: number, ...names: string[]) {
  await admin.createTopics({
    topics: names.map((topic) => ({ topic, numPartitions })),
    waitForLeaders: false,
  });
  for (const name of names)
    await expect.poll(() => admin.fetchTopicOffsets(name)).toHaveLength(numPartitions);
}
const produce = (topic: string, ...values: string[]) =>
  producer.send({ topic, messages: values.map((value) => ({ value })) });
const committed = async (groupId: string, topic: string) =>
  (await admin.fetchOffsets({ groupId, topics: [topic] }))[0].partitions[0].offset;
const { openClient, readCommitted } = otherClients(() => rig);

kafkaSchemas(broker, (...topics) => create(1, ...topics));

test("the examples: a key picks the partition that Java's producer would, and offsets outlive a restart", async () => {
  await create(3, 'orders');
  await producer.send({ topic: 'orders', messages: numbered(9).map((key) => ({ key, value: 'theirs' })) });
  const orders = numbered(9).map((id) => ({ payload: `{"id":${id}}`, headers: { n: 7 } }));
  await runApp(sink, { ...exampleOptions(sink, {}), ...broker() }, orders);
  const app = await started(source, { ...exampleOptions(source, {}), ...broker() });
  await expect.poll(() => app.outputs.length).toBe(18);
  expect(
    new Set(app.outputs.map(({ key, headers }) => `${key} ${Number(headers.kafka_receivedPartitionId)}`))
      .size,
  ).toBe(9);
  expect(app.outputs.find((message) => message.text() === '{"id":4}').headers).toMatchObject({
    n: 7,
    kafka_receivedTopic: 'orders',
    kafka_receivedMessageKey: '4',
    kafka_offset: expect.any(Number),
  });
  await app.restart();
  await produce('orders', 'last');
  await expect.poll(() => texts(app.outputs).slice(18)).toEqual(['last']);
});

test('a pattern finds later topics, and `latest` passes over only what was there at first', async () => {
  await create(1, 'log.a', 'xlog.a');
  await Promise.all([produce('log.a', 'old'), produce('xlog.a', 'other')]);
  const app = await started(source, {
    ...broker(),
    topicPattern: 'log\\..*',
    groupId: 'pattern',
    autoOffsetReset: 'latest',
    discoverEvery: 200,
  });
  await expect.poll(() => committed('pattern', 'log.a')).toBe('1');
  await create(1, 'log.b');
  await Promise.all([produce('log.a', 'a'), produce('log.b', 'b')]);
  await expect.poll(() => [...new Set(texts(app.outputs))].sort()).toEqual(['a', 'b']);
});

test('`latest` starts in a group that has live members', async () => {
  await create(1, 'busy', 'late');
  await Promise.all([produce('busy', 'a'), produce('late', 'old')]);
  const member = await started(source, { ...broker(), topics: 'busy', groupId: 'live' });
  await expect.poll(() => member.outputs.length).toBe(1);
  const app = await started(source, {
    ...broker(),
    topics: 'late',
    groupId: 'live',
    autoOffsetReset: 'latest',
  });
  await expect.poll(() => committed('live', 'late')).toBe('1');
  await produce('late', 'new');
  await expect.poll(() => texts(app.outputs)).toEqual(['new']);
});

test('a copy over TLS and SASL keeps binary keys and tombstones', async () => {
  await create(1, 'from', 'to');
  const key = Buffer.of(0xff, 1);
  await producer.send({ topic: 'from', messages: [{ key, value: null }, { value: '' }] });
  const { host, username, password } = new URL(rig.secure.url);
  const login = { username: decodeURIComponent(username), password: decodeURIComponent(password) };
  const secure = { bootstrapServers: host, securityProtocol: 'SASL_SSL', ca: rig.secure.ca, ...login };
  const from = await started(source, { ...secure, topics: 'from', groupId: 'from', metadataHeaders: false });
  await expect.poll(() => from.outputs.length).toBe(2);
  await runApp(sink, { ...secure, topic: 'to', compression: 'gzip' }, from.outputs);
  const to = await started(source, { ...broker(), topics: 'to', groupId: 'to' });
  await expect
    .poll(() => to.outputs.map(({ headers }) => [headers.kafka_receivedMessageKey, headers.kafka_tombstone]))
    .toEqual([
      [key, true],
      [undefined, undefined],
    ]);
});

test('a message with a bad topic, partition or size is dead-lettered alone', async () => {
  await create(2, 'chosen');
  const to = (topic, partition, payload = 'x') => ({ payload, headers: { topic, partition } });
  const inputs = [
    to('chosen', 1),
    to('a b', 0),
    to('missing', 0),
    to('chosen', 2),
    to('chosen', 0, 'x'.repeat(2_000_000)),
    to('chosen', 1),
  ];
  const { deadLetters } = await runApp(
    sink,
    { ...broker(), topicExpression: 'headers.topic', partitionExpression: 'headers.partition' },
    inputs,
  );
  expect(reasons(deadLetters).join()).toMatch(
    /cannot be the name.*no topic "missing".*partitions 0 to 1.*max.message.bytes/,
  );
  await expect.poll(async () => (await readCommitted('chosen')).map(texts)).toEqual([[], ['x', 'x']]);
});

test('a record that the stream cannot take is not committed', async () => {
  await create(1, 'kept');
  await produce('kept', 'no JSON');
  const output = { link: { keyed: true, partitions: 2 }, partitionKeyExpression: 'payload.id' };
  await expect(
    runApp(source, { ...broker(), topics: 'kept', groupId: 'kept' }, [], { output }),
  ).rejects.toThrow('stays in topic "kept"');
  expect(await committed('kept', 'kept')).toBe('0');
});

test('both wait for a topic that is missing, and lose nothing in an outage', async () => {
  const writer = await started(sink, { ...broker(), topic: 'outage' });
  const reader = await started(source, { ...broker(), topics: 'outage', groupId: 'outage' });
  await writer.send(numbered(5000).slice(0, 4000));
  await Promise.all([expectHeldBack(writer), expectHeldBack(reader)]);
  await create(1, 'outage');
  await expect.poll(() => reader.outputs.length, { interval: 1 }).toBeGreaterThan(0);
  network.refuse();
  await writer.send(numbered(5000).slice(4000));
  await Promise.all([expectHeldBack(writer), expectHeldBack(reader)]);
  network.accept();
  await writer.finish();
  await expect.poll(() => [...new Set(texts(reader.outputs))]).toEqual(numbered(5000));
  expect((await readCommitted('outage')).map(texts)).toEqual([numbered(5000)]);
});

test('the source takes ids and times from the records', async () => {
  await create(1, 'timed');
  const messages = [
    { value: 'a', timestamp: '1700000000000' },
    { value: 'b', timestamp: '1700000000007' },
  ];
  await producer.send({ topic: 'timed', messages });
  const { outputs } = await started(source, { ...broker(), topics: 'timed', groupId: 'timed' });
  await expect.poll(() => outputs.map(({ id }) => id)).toEqual(['timed-0-0', 'timed-0-1']);
  expect(outputs.map(({ time }) => time)).toEqual([1_700_000_000_000, 1_700_000_000_007]);
});

test('records keep their marks when they come again, but not after a reset or in a new group or topic', async () => {
  const [topic, groupId] = ['again', 'again'];
  const read = async (acknowledge = false) => {
    const reader = new TopicReader(openClient(), { group: groupId, topic, index: 0 });
    const delivery = await reader.next();
    if (acknowledge) delivery.ack();
    await reader.close();
    return delivery.provenance.log;
  };
  await create(1, topic);
  await produce(topic, 'a', 'b');
  const first = await read();
  expect(await read(true)).toEqual(first);
  await produce(topic, 'c');
  expect(await read()).toEqual({ name: first.name, after: 1 });

  const logs = [first];
  const expectNew = async () => {
    const log = await read();
    expect(log.after).toBe(-1);
    expect(logs).not.toContainEqual(log);
    logs.push(log);
  };
  await admin.setOffsets({ groupId, topic, partitions: [{ partition: 0, offset: '0' }] });
  await expectNew();
  await admin.deleteGroups([groupId]);
  await expectNew();
  await admin.deleteTopics({ topics: [topic] });
  await create(1, topic);
  await produce(topic, 'other');
  await expectNew();
});

test('instances that get the same messages at once write each of them once, until a reset', async () => {
  await create(2, 'shared');
  const messages = numbered(120).map((text) => new Message(text));
  new Sequence().number(messages);
  const marksOf = (stored) => Marks.from(JSON.parse(stored ?? '[]'));
  const instance = async (index: number, marksName = 'first') => {
    const client = openClient();
    const topic = new TopicProducer(client, await describeTopic(client, 'shared'));
    const context = { stream: 'shared', stageId: 'kafka', marksName, instance: { index }, atLeastOnce() {} };
    const writer = new ExactWriter(client, context, 'shared');
    return async (some: Message[]) => {
      const batch = {
        unwritten: (stored) => some.filter((message) => !marksOf(stored).has(message)),
        marksAfter: (stored) => JSON.stringify(marksOf(stored).addAll(some.map(rangeOf))),
      };
      const attempt = () => writer.write(batch, async (unwritten) => topic.batchesOf(unwritten));
      expect(await retry(attempt, { when: (error) => /same messages/.test(String(error)) })).toBe(true);
    };
  };
  const expectWritten = (wanted: string[]) =>
    expect.poll(async () => texts((await readCommitted('shared')).flat()).sort()).toEqual(wanted.sort());

  const [one, other] = [await instance(0), await instance(1)];
  for (let at = 0; at < 60; at += 20)
    await Promise.all([one(messages.slice(at, at + 15)), other(messages.slice(at + 5, at + 20))]);
  // More transactions than a newcomer reads at first.
  for (const message of messages.slice(60, 80)) await one([message]);
  await (
    await instance(2)
  )(messages.slice(0, 100));
  await other(messages);
  await expectWritten(numbered(120));
  await (
    await instance(0, 'rewound')
  )(messages.slice(0, 2));
  await expectWritten([...numbered(120), '0', '1']);
});

test('a record that the broker refuses in a transaction is dead-lettered alone', async () => {
  const configEntries = [{ name: 'cleanup.policy', value: 'compact' }];
  await admin.createTopics({
    topics: [{ topic: 'compacted', numPartitions: 1, configEntries }],
    waitForLeaders: false,
  });
  const inputs = [{ payload: 'a', key: 'a' }, 'no key', { payload: 'b', key: 'b' }, 'none either'];
  const { deadLetters } = await runApp(sink, { ...broker(), topic: 'compacted' }, inputs);
  expect(texts(deadLetters.map(({ message }) => message))).toEqual(['no key', 'none either']);
  await expect.poll(async () => (await readCommitted('compacted')).map(texts)).toEqual([['a', 'b']]);
});

test('partitions that are added while the sink runs get their records', async () => {
  await create(1, 'grown');
  const app = await started(sink, { ...broker(), topic: 'grown' });
  const sent: string[] = [];
  const sendAndRead = async () => {
    const pair = [`${sent.length}`, `${sent.length + 1}`];
    sent.push(...pair);
    await app.send(pair);
    return readCommitted('grown');
  };
  await expect.poll(async () => (await sendAndRead())[0].length).toBeGreaterThan(0);
  await admin.createPartitions({ topicPartitions: [{ topic: 'grown', count: 2 }] });
  await expect.poll(async () => (await sendAndRead())[1]?.length).toBeGreaterThan(0);
  await app.finish();
  await expect.poll(async () => texts((await readCommitted('grown')).flat()).sort()).toEqual(sent.sort());
});

test.each([
  ['TRANSACTIONAL_ID', 'WRITE'],
  ['TOPIC', 'CREATE'],
  ['TOPIC', 'WRITE'],
  ['TOPIC', 'READ'],
])(
  'when an ACL on a %s denies %s, the sink says so and does without transactions until it is lifted',
  async (type, operation) => {
    const topic = `denied-${type}-${operation}`;
    await create(1, topic);
    const entry = {
      resourceType: AclResourceTypes[type],
      resourceName: 'millrace.marks.',
      resourcePatternType: ResourcePatternTypes.PREFIXED,
      principal: 'User:*',
      host: '*',
    };
    const denial = {
      ...entry,
      operation: AclOperationTypes[operation],
      permissionType: AclPermissionTypes.DENY,
    };
    // The right to create any topic would override the denial.
    const onCluster = {
      resourceType: AclResourceTypes.CLUSTER,
      resourceName: 'kafka-cluster',
      resourcePatternType: ResourcePatternTypes.LITERAL,
    };
    const denials = operation === 'CREATE' ? [denial, { ...denial, ...onCluster }] : [denial];
    const allowances = denials.map((each) => ({
      ...each,
      operation: AclOperationTypes.ALL,
      permissionType: AclPermissionTypes.ALLOW,
    }));
    await admin.createAcls({ acl: [...allowances, ...denials] });
    const app = await started(sink, { ...broker(), topic });
    await app.send('plain');
    await expect.poll(async () => (await readCommitted(topic)).map(texts)).toEqual([['plain']]);
    expect(app.status().atLeastOnce).toMatch(/AUTHORIZATION_FAILED.*"millrace\.marks\.test\.kafka\./);

    await admin.deleteAcls({ filters: denials });
    const { now } = Date;
    let minutes = 0;
    const clock = vi.spyOn(Date, 'now').mockImplementation(() => now() + minutes * 60_000);
    onTestFinished(() => clock.mockRestore());
    const sendLater = async () => {
      minutes++;
      await app.send('later');
      return app.status().atLeastOnce;
    };
    await expect.poll(sendLater, { interval: 300 }).toBeUndefined();
    await app.finish();
    await expect.poll(async () => (await readCommitted(topic))[0].length).toBe(1 + minutes);
  },
);
