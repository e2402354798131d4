import { expect, onTestFinished, test } from 'vitest';
import { Cluster } from '../../../binders/kafka/cluster.ts';
import { openScene, texts } from '../../contracts/binder-scene.ts';
import { startKafka } from '../rigs/kafka.ts';

test('a killed leader loses nothing and keeps first copies in order', { timeout: 600_000 }, async () => {
  const kafka = await startKafka({ nodes: 3 });
  const cluster = new Cluster({ url: kafka.url, clientId: 'test' });
  onTestFinished(async () => {
    cluster.close();
    await kafka.stop();
  });
  const { link, partition, provision, collect, drained } = await openScene({
    settings: { url: kafka.url, provision: true },
  });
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
  const leaderPort = async () => (await cluster.leaders(link.destination))[0]?.port;

  const traffic = setInterval(sendRound, 20);
  try {
    await expect.poll(() => reader.texts.length).toBeGreaterThan(30);
    const killed = await leaderPort();
    await kafka.halt(kafka.url.split(',').findIndex((address) => address.endsWith(`:${killed}`)));
    await expect.poll(async () => ((await leaderPort()) ?? killed) !== killed).toBe(true);
  } finally {
    clearInterval(traffic);
  }
  sendRound();
  await Promise.all(sends);
  const received = () => sent.map((_, at) => reader.firstCopies.filter((text) => text.startsWith(`${at}:`)));
  await expect.poll(received).toEqual(sent);
  await drained();
});
