// The fixture is the log directory of a broker on which Millrace 0.1.0 ran. Never write it again with later code.
import { copyFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { stateTopic } from '../../../binders/kafka/names.ts';
import { openBinder } from '../../../binders/open.ts';
import { describeTopic } from '../../../connectors/kafka/admin.ts';
import { type Group, namedLink } from '../../../core/link.ts';
import { plainKey } from '../../../runtime/state/entry-keys.ts';
import { openUnshaped } from '../../../runtime/state/old-state.ts';
import { Collector, SOLE_READER } from '../../contracts/binder-scene.ts';
import { scratch } from '../../support/cli.ts';
import { startTestServer } from '../../support/server.ts';
import { RECORDER, streamScene } from '../../support/streams.ts';
import { type KafkaRig, startKafka } from '../rigs/kafka.ts';
import { otherClients } from './support.ts';

let kafka: KafkaRig;
beforeAll(async () => {
  const data = join(import.meta.dirname, '../../fixtures/kafka-0.1.0.tar.gz');
  // The fixture's offsets are older than Kafka would keep them.
  kafka = await startKafka({ data, settings: { 'offsets.retention.minutes': 2 ** 31 - 1 } });
});
afterAll(() => kafka?.stop());

const { bareAdmin, foreignTopic, openClient } = otherClients(() => kafka);
const group: Group = { destination: 'orders.http', name: 'orders', partitions: 2, start: 'earliest' };
const HEADERS = { contentType: 'text/plain', n: 7 };

async function open(provision = true) {
  const binder = await openBinder({ url: kafka.url, provision, clientId: 'test' });
  onTestFinished(() => binder.close());
  return binder;
}

const isOurs = async (topic: string) => (await (await open()).openPublisher(namedLink(topic))).mayPack;

test('records, offsets and dead letters open whole', async () => {
  const binder = await open();
  expect(await binder.backlog(group)).toEqual({ records: 2 });
  const deadLetters = binder.deadLetters(group);
  expect(await deadLetters.count()).toBe(2);
  const listed = await deadLetters.list({ offset: 0, limit: 10 });
  expect(listed.map(({ message }) => message.text())).toEqual(['kept', 'also kept']);
  expect(listed[0]).toMatchObject({
    message: { key: 'key', headers: HEADERS },
    stage: 'orders.log',
    error: 'Field "größe" is missing',
    attempts: 3,
    failedAt: 1_700_000_000_000,
    partition: 1,
  });
  expect(await deadLetters.replay()).toBe(2);

  const reader = new Collector(await binder.subscribe(group, SOLE_READER), true);
  await expect
    .poll(() => reader.texts.sort())
    .toEqual(['also kept', 'kept', 'replayed', 'unread 1', 'unread 2']);
  for (const message of reader.messages) expect(message).toMatchObject({ key: 'key', headers: HEADERS });
  const first = new Collector(
    await binder.subscribe({ destination: 'audit', name: 'first', start: 'earliest' }, SOLE_READER),
    true,
  );
  await first.sees(['waiting']);
  expect(first.messages[0].headers.id).toBe('mine');

  const scaled = await binder.openPublisher({ ...namedLink('scaled.http'), owned: true, partitions: 3 });
  expect(scaled.partitions).toBe(2);
});

test('state opens whole in its own topic, also without provisioning', async () => {
  const name = 'orders.log.0';
  const lockedDown = await open(false);
  const entries = await lockedDown.readOldState(name);
  expect([...entries.keys()]).toEqual(['position', 'large']);
  const large = 'é'.repeat(700_000);
  expect([entries.get('position'), entries.get('large') === large]).toEqual(['7', true]);
  const policy = async () => (await describeTopic(openClient(), stateTopic(name))).config['cleanup.policy'];

  const imported = await openUnshaped(name, { binder: lockedDown });
  imported.store.put(plainKey('position'), '8', 0, null, true);
  await imported.commitChanges();
  await imported.close();
  expect([await lockedDown.readOldState(name), await policy()]).toEqual([undefined, 'compact']);

  const binder = await open();
  await binder.removeOldState(name);
  expect(await policy()).toBe('delete');
  const { store } = await openUnshaped(name, { binder });
  expect([store.get(plainKey('position')).value, store.get(plainKey('large')).value === large]).toEqual([
    '8',
    true,
  ]);
});

// The server's database is from the same run: `http | aggregator > :triples-out`, which joins three messages of a
// key, was running with two instances, and had had `a:1` to `g:1`.
test("an aggregator's open groups are completed, also across a change of its instances", async () => {
  const dataDir = scratch();
  copyFileSync(
    join(import.meta.dirname, '../../fixtures/kafka-0.1.0-server.db'),
    join(dataDir, 'millrace.db'),
  );
  const server = await startTestServer({ broker: kafka.url, dataDir, secretKey: 'fixture-key-'.repeat(3) });
  await server.client.apps.register(RECORDER);
  const [scene, reader] = [streamScene(server, 'triples'), streamScene(server)];
  const keys = 'a b c d e f g'.split(' ');
  await reader.deploy(`:triples-out > ${reader.recorder}`);
  await scene.running();
  await scene.post(...keys.map((key) => `${key}:2`));
  await scene.update({ 'deployer.aggregator.count': '3' });
  await scene.running();
  await scene.post(...keys.map((key) => `${key}:3`));
  await expect
    .poll(() => reader.texts().sort((a: string, b: string) => a.localeCompare(b)))
    .toEqual(keys.map((key) => JSON.stringify([1, 2, 3].map((number) => `${key}:${number}`))));
});

test("marked topics stay ours in the server's store, which outlasts all that the broker knows of it", async () => {
  expect([await isOurs('audit'), await isOurs('theirs')]).toEqual([true, false]);
  const server = await startTestServer({ broker: kafka.url });
  const { streams } = server.client;
  for (const name of ['audit', 'theirs', 'fresh', 'replaced']) {
    await streams.create({ name: `to-${name}`, definition: `http > :${name}`, deploy: true });
    await expect.poll(async () => (await streams.info(`to-${name}`)).status).toBe('deployed');
  }
  // The server looks after its topics when it starts, and every minute.
  await server.restart();
  const client = openClient();
  const overridesOf = async (topic: string) => (await describeTopic(client, topic)).overrides;
  for (const topic of ['audit', 'error.orders.http.orders'])
    await expect.poll(() => overridesOf(topic)).toHaveProperty(['unclean.leader.election.enable'], 'false');
  expect(await overridesOf('theirs')).toEqual({});
  expect(await overridesOf('fresh')).not.toHaveProperty(['delete.retention.ms']);

  await server.stop();
  const admin = await bareAdmin();
  const { 'delete.retention.ms': _mark, ...unmarked } = await overridesOf('audit');
  const configEntries = Object.entries(unmarked).map(([name, value]) => ({ name, value }));
  await admin.alterConfigs({ resources: [{ type: 2, name: 'audit', configEntries }] });
  await admin.deleteGroups(['millrace.topics']);
  await admin.deleteTopics({ topics: ['replaced'] });
  await foreignTopic('replaced');
  expect([await isOurs('audit'), await isOurs('fresh')]).toEqual([false, false]);

  await server.restart();
  await expect.poll(async () => [await isOurs('audit'), await isOurs('fresh')]).toEqual([true, true]);
  expect([await isOurs('theirs'), await isOurs('replaced')]).toEqual([false, false]);
});
