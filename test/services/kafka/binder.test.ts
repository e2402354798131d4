import { statSync, truncateSync } from 'node:fs';
import { join } from 'node:path';
import { ConfigResourceTypes } from 'kafkajs';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { assignmentOf } from '../../../binders/kafka/assignment.ts';
import { stateTopic } from '../../../binders/kafka/names.ts';
import { Topics } from '../../../binders/kafka/topics.ts';
import { Trimmer } from '../../../binders/kafka/trimmer.ts';
import { deleteRecordsBefore } from '../../../connectors/kafka/admin.ts';
import { commitOffsets, offsetsAt } from '../../../connectors/kafka/offsets.ts';
import { TopicReader } from '../../../connectors/kafka/reader.ts';
import { encodeRecords, outgoingRecords } from '../../../connectors/kafka/record-batch.ts';
import { TransactionalProducer } from '../../../connectors/kafka/transactions.ts';
import { Message } from '../../../core/message.ts';
import { Collector, numbered, openScene, SOLE_READER, texts } from '../../contracts/binder-scene.ts';
import { deadLetter } from '../../contracts/binder-storage.ts';
import { type BinderFixture, binderContract } from '../../contracts/binder.ts';
import { type KafkaRig, startKafka } from '../rigs/kafka.ts';
import { type Proxy, startProxy } from '../rigs/proxy.ts';
import { allRecords, buffers, changelogTests } from './changelogs.ts';
import { failure, otherClients } from './support.ts';

const SETTINGS = {
  'unclean.leader.election.enable': true,
  // Frees the disk soon.
  'log.cleaner.backoff.ms': 200,
  'log.retention.check.interval.ms': 500,
  'log.initial.task.delay.ms': 0,
};

let kafka: KafkaRig;
let proxy: Proxy;

beforeAll(async () => {
  const advertise = async ([port]: number[]) => [(proxy = await startProxy({ port })).port];
  kafka = await startKafka({ advertise, settings: SETTINGS });
});
afterAll(async () => {
  await kafka?.stop();
  await proxy?.stop();
});

const fixture = (): BinderFixture => ({
  settings: { url: kafka.url, provision: true },
  cutConnections: async () => proxy.cut(),
  async restart(whileDown) {
    await kafka.halt();
    await whileDown().finally(() => kafka.resume());
  },
});

binderContract('kafka', async () => fixture());

const { bareAdmin, bareProducer, bareReader, foreignTopic, openClient } = otherClients(() => kafka);
const asText = (headers: object) =>
  Object.fromEntries(Object.entries(headers).map(([name, value]) => [name, String(value)]));
const open = () => openScene(fixture());

describe('beside other clients', () => {
  test('plain records and dead letters look as Spring writes them', async () => {
    const { binder, link, group, partition, provision, collect } = await open();
    partition(2);
    const headers = { contentType: 'text/plain', n: 7, big: 2 ** 40, raw: Buffer.from('r'), id: 'mine' };
    await (await provision()).send([new Message('hello', headers, 'key')], 1);
    const reader = await collect();
    await reader.sees(['hello']);
    expect(reader.messages[0].headers).toEqual(headers);
    await binder.deadLetters(group).add([deadLetter(reader.messages[0], 1)]);

    const [plain, dead] = await Promise.all(
      [link.destination, `error.${link.destination}.${group.name}`].map((topic) => bareReader(topic)),
    );
    await expect.poll(() => [plain.length, dead.length]).toEqual([1, 1]);
    for (const record of [plain[0], dead[0]]) {
      expect(record).toMatchObject({ partition: 1, key: Buffer.from('key'), value: Buffer.from('hello') });
    }
    const { spring_json_header_types: types, ...rest } = asText(plain[0].headers);
    expect(rest).toEqual({
      contentType: 'text/plain',
      n: '7',
      big: '1099511627776',
      raw: 'r',
      millrace_id: 'mine',
      scst_partition: '1',
    });
    expect(JSON.parse(types)).toEqual({
      contentType: 'java.lang.String',
      n: 'java.lang.Integer',
      big: 'java.lang.Long',
      millrace_id: 'java.lang.String',
      scst_partition: 'java.lang.Integer',
    });
    expect(dead[0].headers).toMatchObject({
      'x-original-topic': Buffer.from(link.destination),
      'x-original-partition': Buffer.from([0, 0, 0, 1]),
      'x-original-offset': Buffer.alloc(8),
      'x-original-timestamp-type': Buffer.from('CreateTime'),
      'x-exception-message': Buffer.from(deadLetter('').error),
    });
    expect(String(dead[0].headers['x-original-timestamp'].readBigInt64BE())).toBe(plain[0].timestamp);
    expect(String(dead[0].headers.spring_json_header_types)).not.toContain('x-');
  });

  test('a topic and its offsets are adopted as they are', async () => {
    const { binder, link, group, provision, collect } = await open();
    const topic = link.destination;
    const admin = await foreignTopic(topic, 1, { 'retention.ms': '12345678' });
    await (
      await bareProducer()
    ).send({ topic, messages: [{ value: 'read' }, { value: 'unread' }, { value: null }] });
    await commitOffsets(openClient(), group.name, [{ topic, partition: 0, offset: 1 }]);

    expect((await provision()).mayPack).toBe(false);
    await (await collect()).sees(['unread', '']);
    await binder.removeLink(link);
    const { resources } = await admin.describeConfigs({
      includeSynonyms: false,
      resources: [{ type: ConfigResourceTypes.TOPIC, name: topic, configNames: ['retention.ms'] }],
    });
    expect(resources[0].configEntries[0].configValue).toBe('12345678');
  });

  test('stages commit and taps start while a foreign app is a member of their group', async () => {
    const { id, binder, group, provision, collect, drained } = await open();
    const publisher = await provision();
    await foreignTopic(`${id}.foreign`);
    await bareReader(`${id}.foreign`, group.name);
    const late = { ...group, destination: `${id}.late`, start: 'latest' } as const;
    await foreignTopic(late.destination);
    const producer = await bareProducer();
    await producer.send({ topic: late.destination, messages: [{ value: 'before' }] });
    await binder.provisionGroup(late);
    await producer.send({ topic: late.destination, messages: [{ value: 'after' }] });
    expect(await binder.backlog(late)).toEqual({ records: 1 });
    await binder.removeGroup(late);
    expect(await binder.backlog(late)).toEqual({ records: 0 });

    await publisher.send(texts('a'));
    await (await collect()).sees(['a']);
    await drained();
  });

  test('aborted transactions are skipped, and their markers leave no backlog', async () => {
    const { id, link, provision, collect, drained } = await open();
    await provision();
    const producer = await bareProducer({ transactionalId: id, idempotent: true, maxInFlightRequests: 1 });
    for (const [value, end] of [
      ['a', 'commit'],
      ['dropped', 'abort'],
      ['b', 'commit'],
      ['dropped', 'abort'],
    ]) {
      const transaction = await producer.transaction();
      await transaction.send({ topic: link.destination, messages: [{ value }] });
      await transaction[end]();
    }
    const reader = await collect();
    await reader.sees(['a', 'b']);
    await drained();
    expect(reader.texts).toEqual(['a', 'b']);
  });

  test('a transaction is read whole or not at all, and a second producer fences the first', async () => {
    const { id, link, partition, provision, collect, drained } = await open();
    partition(2);
    await provision();
    const batch = (partition: number, ...payloads: string[]) => ({
      topic: link.destination,
      partition,
      records: encodeRecords(outgoingRecords(texts(...payloads))),
    });
    const [first, second, third] = [0, 1, 2].map(() => new TransactionalProducer(openClient(), id));
    await first.commit([batch(0, 'a', 'b'), batch(1, 'c')]);
    await first.commit([batch(0, 'd')]);
    await second.commit([batch(1, 'e')]);
    expect(await failure(first.commit([batch(0, 'fenced')]))).toMatch(/epoch/i);
    expect(await failure(second.commit([batch(0, 'half'), batch(1, 'x'.repeat(9e6))]))).toMatch(/larger/);
    await third.commit([batch(0, 'f')]);
    const reader = await collect();
    await drained();
    expect(reader.texts.sort()).toEqual(['a', 'b', 'c', 'd', 'e', 'f']);
  });

  test("a tracer's header is read as text", async () => {
    const { link, provision, collect } = await open();
    await provision();
    const traceparent = '00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01';
    await (
      await bareProducer()
    ).send({ topic: link.destination, messages: [{ value: 'a', headers: { traceparent } }] });
    const reader = await collect();
    await reader.sees(['a']);
    expect(reader.messages[0].headers.traceparent).toBe(traceparent);
  });

  test('a log that was truncated and has grown again is not skipped, whether its reader ran on or not', async () => {
    const { id, binder, link, group, anotherGroup, provision, subscribe, collect, drained } = await open();
    const topic = link.destination;
    const running = anotherGroup('running');
    const publisher = await provision(running);
    const client = openClient();
    const topics = new Topics(client, { provision: true });
    expect((await topics.find(topic)).config['unclean.leader.election.enable']).toBe('false');
    const segmentOf = (name: string) => join(kafka.logDirectory, `${name}-0`, `${'0'.repeat(20)}.log`);
    const segment = segmentOf(topic);
    for (const payload of ['0', '1', '2']) await publisher.send(texts(payload));
    const { size } = statSync(segment);
    await publisher.send(texts('lost 3', 'lost 4'));
    const [stopped, live] = [await collect(), await collect(running)];
    await Promise.all([drained(), drained(running)]);
    await stopped.subscription.close();

    const states = [];
    for (const name of [`${id}.running`, `${id}.stopped`]) {
      const changelog = await binder.openChangelog(name);
      await changelog.append(buffers('kept'));
      const file = segmentOf(stateTopic(name));
      states.push({ name, changelog, file, size: statSync(file).size });
      states.at(-1).position = await changelog.append(buffers('lost', 'lost too'));
    }

    // As after a power cut.
    await kafka.halt();
    for (const state of states) truncateSync(state.file, state.size);
    truncateSync(segment, size);
    const grown = publisher.send(texts('3', '4', '5'));
    await kafka.resume();
    await grown;
    const lostState = 'has lost its newest records';
    expect(await failure(states[0].changelog.append(buffers('next')))).toContain(lostState);
    for (const { name } of states) await binder.openChangelog(name);
    expect(await failure(allRecords(binder, states[0].name))).toContain(lostState);
    expect(await failure(allRecords(binder, states[1].name, states[1].position))).toContain(lostState);
    expect(await failure((await subscribe()).next())).toMatch(
      /lost the records from offset 3.*--to-offset 3 /s,
    );
    await expect
      .poll(() => failure(Promise.resolve().then(() => live.texts)))
      .toMatch(/from offset 3|out of range/);

    const trimmer = new Trimmer(topics);
    for (const _ of [1, 2]) await trimmer.trimAll([link]);
    expect(await offsetsAt(client, topic, 'earliest')).toEqual([3]);
    await commitOffsets(client, group.name, [{ topic, partition: 0, offset: 3 }]);
    await (await collect()).sees(['3', '4', '5']);
  });

  // The broker inflates what we send, and compresses it again with Java's own codec.
  test.each([
    ['gzip', 'snappy'],
    ['snappy', 'lz4'],
    ['lz4', 'zstd'],
    ['zstd', 'gzip'],
  ] as const)('writes %s and reads %s', async (compression, stored) => {
    const { link, provision, collect } = await open();
    link.kafka = { compression, topicProperties: { 'compression.type': stored } };
    const payloads = numbered(3000, 'x'.repeat(200));
    await (await provision()).send(texts(...payloads));
    const reader = await collect();
    await expect.poll(() => reader.texts).toEqual(payloads);
  });

  test('an offset out of range fails with the remedy', async () => {
    const { link, provision, subscribe } = await open();
    await (await provision()).send(texts('lost', 'kept'));
    await deleteRecordsBefore(openClient(), link.destination, new Map([[0, 1]]));
    expect(await failure((await subscribe()).next())).toMatch(/offset 0 .* out of range.*--reset-offsets/);
  });

  test('a watch leaves no group behind', async () => {
    const { binder, link } = await open();
    await binder.provisionLink(link);
    const admin = await bareAdmin();
    const before = (await admin.listGroups()).groups.map(({ groupId }) => groupId);
    const seen = [];
    await binder.watch(link, (records) => seen.push(...records));
    await (await binder.openPublisher(link)).send(texts('a'));
    await expect.poll(() => seen.length).toBe(1);
    expect((await admin.listGroups()).groups.filter(({ groupId }) => !before.includes(groupId))).toEqual([]);
  });
});

describe('groups', () => {
  test('readers that know nothing of each other share a named destination', async () => {
    const { link, provision, collect, drained } = await open();
    Object.assign(link, { owned: false, partitions: 2 });
    const publisher = await provision();
    const readers = [await collect(), await collect()];
    await publisher.send(texts('a', 'b'));
    await expect.poll(() => readers.map((reader) => reader.texts.length)).toEqual([1, 1]);
    await readers[0].subscription.close();
    await publisher.send(texts('c', 'd'));
    await expect.poll(() => readers[1].texts.length).toBe(3);
    await drained();
  });

  test('two streams in one group read a link of one partition in turn', async () => {
    const { group, provision, collect, drained } = await open();
    group.shared = true;
    const publisher = await provision();
    const readers = [await collect(), await collect()];
    await publisher.send(texts('a', 'b'));
    await drained();
    await readers[0].subscription.close();
    await publisher.send(texts('c'));
    await drained();
    expect(readers.map((reader) => reader.texts)).toEqual([['a', 'b'], ['c']]);
  });

  test('a stream notices another that comes into its group later', async () => {
    const { group, provision, collect, drained } = await open();
    const publisher = await provision();
    const readers = [await collect(), await collect({ ...group, shared: true })];
    let sent = 0;
    async function copiesOfNext() {
      const text = String(sent++);
      await publisher.send(texts(text));
      await drained();
      return readers.filter((reader) => reader.texts.includes(text)).length;
    }
    const admin = await bareAdmin();
    const members = async () =>
      (await admin.describeGroups([`millrace.competing.${group.destination}.${group.name}`])).groups[0];
    await expect.poll(members).toMatchObject({ state: 'Stable', members: [{}, {}] });
    expect([await copiesOfNext(), await copiesOfNext()]).toEqual([1, 1]);
  });

  test('a message that fits its topic only compressed is dead-lettered and replayed', async () => {
    const { binder, link, group, provision, collect } = await open();
    await foreignTopic(link.destination, 1, { 'max.message.bytes': '20000' });
    await provision();
    const large = 'x'.repeat(500_000);
    await binder.deadLetters(group).add([deadLetter(large)]);
    expect(await binder.deadLetters(group).replay()).toBe(1);
    await (await collect()).sees([large]);
  });

  test("the largest message fits a dead-letter topic that is not ours and has its destination's limit", async () => {
    const { binder, link, group, provision } = await open();
    for (const topic of [link.destination, `error.${link.destination}.${group.name}`]) {
      await foreignTopic(topic, 1, { 'max.message.bytes': '20000' });
    }
    const { maxRecordBytes } = await provision();
    await binder
      .deadLetters(group)
      .add([{ ...deadLetter('x'.repeat(maxRecordBytes)), error: 'é'.repeat(2000) }]);
    expect(await binder.deadLetters(group).count()).toBe(1);
  });

  test('a killed reader is replaced with no rebalance', async () => {
    const { id, group, partition, provision, open: openAs } = await open();
    partition(1);
    await (await provision()).send(texts('held'));
    const dying = openClient(id);
    const topic = await new Topics(dying, { provision: true }).find(group.destination);
    const assign = assignmentOf(group, topic, SOLE_READER);
    await new TopicReader(dying, { group: id, topic: topic.name, index: 0, assign }).next();
    dying.close();

    const successor = await (await openAs({ clientId: id })).subscribe(group, SOLE_READER);
    const { groups } = await (
      await bareAdmin()
    ).describeGroups([`millrace.exclusive.${group.destination}.${id}`]);
    expect(groups[0]).toMatchObject({ state: 'Stable', members: [{ clientId: id }] });
    await new Collector(successor, true).sees(['held']);
  });

  test('a running producer and reader follow an unkeyed link as it is scaled up and down', async () => {
    const { binder, link, group, provision, collect, drained } = await open();
    const publisher = await provision();
    const readers = [await collect()];
    async function partitionsRead() {
      for (const { deliveries } of readers) deliveries.length = 0;
      await publisher.send(texts('a', 'b'));
      await drained();
      return readers.map(({ deliveries }) => deliveries.map(({ partition }) => partition));
    }
    await binder.provisionLink({ ...link, partitions: 2 });
    readers.push(await collect(group, { reader: { index: 1, count: 2 } }));
    await expect.poll(partitionsRead).toEqual([[0], [1]]);
    await readers.pop().subscription.close();
    await binder.provisionLink(link);
    await expect.poll(partitionsRead).toEqual([[0]]);
  });

  test('groups that share a dead-letter topic keep to their own', async () => {
    const { id, binder, anotherGroup, provision } = await open();
    const groups = ['a', 'b'].map((name) => anotherGroup(name, { deadLetterName: `${id}.dead` }));
    await provision(...groups);
    const [a, b] = groups.map((group) => binder.deadLetters(group));
    await a.add([deadLetter('of a')]);
    await b.add([deadLetter('of b')]);
    expect(await b.purge()).toBe(1);
    expect([await a.count(), await b.count()]).toEqual([1, 0]);
  });
});

changelogTests(fixture, () => kafka);

describe('settings', () => {
  test('what Kafka cannot take is refused with the reason', async () => {
    const { binder, link, group } = await open();
    for (const destination of ['a b', 'größe', '..', 'x'.repeat(250)]) {
      expect(await failure(binder.provisionLink({ ...link, destination }))).toContain('Kafka cannot take');
    }
    expect(await failure(binder.provisionGroup({ ...group, name: 'a/b' }))).toContain('Kafka cannot take');
    expect(await failure(binder.provisionLink({ ...link, kafka: { replicationFactor: 3 } }))).toMatch(
      /replication factor/i,
    );
  });
});
