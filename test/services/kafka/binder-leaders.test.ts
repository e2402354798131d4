import { expect, onTestFinished, test } from 'vitest';
import { FencedError } from '../../../binders/binder.ts';
import { stateTopic } from '../../../binders/kafka/names.ts';
import { createTopic } from '../../../connectors/kafka/admin.ts';
import { encodeRecords, outgoingRecords } from '../../../connectors/kafka/record-batch.ts';
import { TransactionalProducer } from '../../../connectors/kafka/transactions.ts';
import { sleep } from '../../../core/retry.ts';
import { openScene, texts } from '../../contracts/binder-scene.ts';
import { clientOf, startKafka } from '../rigs/kafka.ts';
import { allRecords, buffers } from './changelogs.ts';
import { otherClients } from './support.ts';

test('a killed leader loses nothing and keeps first copies in order', { timeout: 600_000 }, async () => {
  const kafka = await startKafka({ nodes: 3, settings: { 'transaction.state.log.replication.factor': 3 } });
  const client = clientOf(kafka.url);
  onTestFinished(async () => {
    client.close();
    await kafka.stop();
  });
  const { readCommitted } = otherClients(() => kafka);
  const fixture = { settings: { url: kafka.url, provision: true } };
  const { id, binder, link, partition, provision, collect, drained } = await openScene(fixture);
  await createTopic(client, { name: 'fragile', partitions: 3, replicationFactor: 1, config: {} });
  partition(3);
  const publisher = await provision();
  const reader = await collect();
  const sent: string[][] = [[], [], []];
  const sends: Promise<void>[] = [];
  function sendRound(): void {
    for (const [at, log] of sent.entries()) {
      log.push(`${at}:${log.length}`);
      sends.push(publisher.send(texts(log.at(-1)), at));
    }
  }
  const leader = async () => (await client.leaders(link.destination))[0];

  // One of them has the leader that is killed.
  const states = [];
  while (states.at(-1)?.leader !== (await leader())) {
    const name = `${id}.${states.length}`;
    const [frozen, owner] = [await binder.openChangelog(name), await binder.openChangelog(name)];
    states.push({ name, frozen, owner, leader: (await client.leaders(stateTopic(name)))[0] });
  }
  const { name, frozen, owner } = states.at(-1);
  const appended: string[] = [];
  let isAppending = true;
  const appending = (async () => {
    while (isAppending) await owner.append(buffers(appended[appended.push(String(appended.length)) - 1]));
  })();

  // Each transaction has two batches for each of three leaders. The outcome of one that fails is unknown.
  await createTopic(client, { name: 'whole', partitions: 3, replicationFactor: 3, config: {} });
  const committed: string[] = [];
  let transactions = new TransactionalProducer(client, id);
  let attempts = 0;
  async function transact(): Promise<boolean> {
    const text = String(attempts++);
    const records = encodeRecords(outgoingRecords(texts(text)));
    try {
      await transactions.commit(
        [0, 1, 2, 0, 1, 2].map((partition) => ({ topic: 'whole', partition, records })),
      );
      return committed.push(text) > 0;
    } catch {
      transactions = new TransactionalProducer(client, id);
      return false;
    }
  }
  await expect.poll(transact).toBe(true);
  const transacting = (async () => {
    while (isAppending) await transact().then(() => sleep(20));
  })();

  const traffic = setInterval(sendRound, 20);
  try {
    await expect.poll(() => reader.texts.length).toBeGreaterThan(30);
    const killed = await leader();
    await kafka.halt(killed);
    await expect.poll(async () => ((await leader()) ?? killed) !== killed).toBe(true);
  } finally {
    clearInterval(traffic);
    isAppending = false;
  }
  await Promise.all([appending, transacting]);
  await expect.poll(transact).toBe(true);
  const whole = async () => (await readCommitted('whole')).map((log) => log.map((record) => record.text()));
  await expect
    .poll(async () => (await whole()).map((log) => log.at(-1)))
    .toEqual(Array(3).fill(committed.at(-1)));
  const logs = await whole();
  const stored = [...new Set(logs[0])];
  expect(logs).toEqual(Array(3).fill(stored.flatMap((text) => [text, text])));
  expect(stored.filter((text) => committed.includes(text))).toEqual(committed);
  await expect(frozen.append(buffers('late'))).rejects.toThrow(FencedError);
  await owner.append(buffers('last'));
  expect(await allRecords(binder, name)).toEqual([...appended, 'last']);
  sendRound();
  await Promise.all(sends);
  const received = () => sent.map((_, at) => reader.firstCopies.filter((text) => text.startsWith(`${at}:`)));
  await expect.poll(received).toEqual(sent);
  await drained();

  // Somebody else's topic is now partly offline, which must not keep a stream from starting.
  expect(await client.retryBriefly(() => client.leaders('fragile'))).toContain(undefined);
  const other = await openScene(fixture);
  await (await other.provision()).send(texts('a'));
  await (await other.collect()).sees(['a']);
});
