import { setImmediate } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { openScene, texts, textsOf } from '../../test/contracts/binder-scene.ts';
import { WITHOUT_REWIND } from '../../test/contracts/binder-rewind.ts';
import { binderContract } from '../../test/contracts/binder.ts';
import { Message } from '../../core/message.ts';
import { MAX_QUEUE_BYTES } from './endpoints.ts';

const fixture = { settings: { url: 'memory:test', provision: true } };

binderContract('memory', async () => fixture, {
  ...WITHOUT_REWIND,
  'cut connections lose nothing and keep first copies in order': 'It has no connections.',
  'sends, reads, dead letters and state outlast a restart': 'It ends with its process.',
});

test('a send waits while a group is full, and rejects when its publisher closes', async () => {
  const { binder, group, provision, subscribe } = await openScene(fixture);
  const publisher = await provision();
  const full = [new Message(Buffer.alloc(MAX_QUEUE_BYTES))];
  await publisher.send(full);
  const waiting = publisher.send(full);
  await setImmediate();
  expect((await binder.backlog(group)).records).toBe(1);
  (await (await subscribe()).next())!.ack();
  await waiting;
  const refused = publisher.send(full);
  await publisher.close();
  await expect(refused).rejects.toThrow('closed');
});

test('a subscription ends once every publisher has ended and all is read', async () => {
  const { binder, link, provision, subscribe } = await openScene(fixture);
  const [first, second] = [await provision(), await binder.openPublisher(link)];
  const subscription = await subscribe();
  first.end!();
  const next = subscription.next();
  await setImmediate();
  void second.send(texts('last'));
  second.end!();
  expect(textsOf((await next)!.records)).toEqual(['last']);
  expect(await subscription.next()).toBeUndefined();
});

test('a broker is freed with its last binder', async () => {
  const { binder, group, open, provision } = await openScene(fixture);
  await (await provision()).send(texts('a'));
  const second = await open();
  await binder.close();
  expect((await second.backlog(group)).records).toBe(1);
  await second.close();
  expect((await (await open()).backlog(group)).records).toBe(0);
});
