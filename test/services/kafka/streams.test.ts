import { setTimeout as sleep } from 'node:timers/promises';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { describeTopic, TopicProducer } from '../../../connectors/kafka/index.ts';
import { Message } from '../../../core/message.ts';
import { deliveryContract } from '../../contracts/delivery.ts';
import { numbered, texts } from '../../support/apps.ts';
import { startTestServer } from '../../support/server.ts';
import { type KafkaRig, startKafka } from '../rigs/kafka.ts';
import { otherClients } from './support.ts';

let rig: KafkaRig;
beforeAll(async () => void (rig = await startKafka()));
afterAll(() => rig?.stop());

deliveryContract('Kafka', () => ({ broker: rig.url }));

const { foreignTopic, openClient, readCommitted } = otherClients(() => rig);

test("another program's records reach the kafka sink's topic once, though every stage is killed", async () => {
  for (const topic of ['theirs', 'via-source', 'via-link']) await foreignTopic(topic, 3);
  const { streams } = (await startTestServer({ broker: rig.url, logLevel: 'warn' })).client;
  const servers = `--bootstrap-servers=${rig.url.replace('kafka://', '')}`;
  const inputs = { 'via-source': `in: kafka ${servers} --topics=theirs |`, 'via-link': ':theirs >' };
  for (const [name, input] of Object.entries(inputs)) {
    await streams.create({ name, definition: `${input} out: kafka ${servers} --topic=${name}` });
    await streams.deploy(name, name === 'via-link' ? { 'deployer.out.count': '2' } : {});
  }
  const stages = async () =>
    (await Promise.all(Object.keys(inputs).map((name) => streams.info(name)))).flatMap((info) => info.stages);
  await expect
    .poll(async () => (await stages()).flatMap(({ guarantee }) => guarantee ?? []))
    .toMatchObject([{ level: 'exactly once' }, { limits: [{ at: ':theirs' }] }]);

  const client = openClient();
  const producer = new TopicProducer(client, await describeTopic(client, 'theirs'));
  let [sent, isSending] = [0, true];
  onTestFinished(() => void (isSending = false));
  const sending = (async () => {
    for (; isSending && sent < 200_000; await sleep(10))
      await producer.send(numbered(12).map((key) => new Message(String(sent++), undefined, key)));
  })();

  const killed = new Set<number>();
  for (let round = 0; round < 3; round++) {
    const working = async () =>
      (await stages())
        .flatMap(({ instances }) => instances)
        .filter(({ counters }) => counters?.received > 0 || counters?.sent > 0)
        .map(({ attributes }) => Number(attributes.pid))
        .filter((pid) => pid > 0 && !killed.has(pid));
    await expect.poll(working).toHaveLength(4);
    for (const pid of await working()) {
      killed.add(pid);
      process.kill(pid, 'SIGKILL');
      await sleep(100);
    }
  }
  isSending = false;
  await sending;

  const byKey = (records: Message[]) =>
    numbered(12).map((key) => texts(records.filter((record) => record.key === key)).join());
  const wanted = byKey((await readCommitted('theirs')).flat());
  for (const topic of Object.keys(inputs)) {
    const copied = async () => (await readCommitted(topic)).flat();
    await expect.poll(async () => new Set(texts(await copied())).size, { interval: 500 }).toBe(sent);
    expect((await copied()).length).toBe(sent);
    expect(byKey(await copied())).toEqual(wanted);
  }

  const marksTopics = async () =>
    (await client.listTopics()).filter((name) => name.startsWith('millrace.marks.via-'));
  expect(await marksTopics()).toHaveLength(2);
  await streams.undeploy('via-link');
  await streams.destroyAll({ removeData: true });
  await expect.poll(marksTopics).toEqual([]);
});
