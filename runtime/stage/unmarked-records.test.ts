import { expect, test } from 'vitest';
import { pack } from '../../binders/packed.ts';
import { Marks } from '../../core/marks/marks.ts';
import { texts } from '../../test/contracts/binder-scene.ts';
import { embeddedScene } from '../../test/support/embedded.ts';
import { BatchReader } from './batch-reader.ts';

test('records without marks keep their ids and times on the embedded broker, and count as repeats', async () => {
  const { binder, link, provision, subscribe } = await embeddedScene();
  const send = async () =>
    (await provision()).send([...texts('a', 'b'), pack(texts('c', 'd')), ...texts('e')]);
  async function read(seen: Marks) {
    const subscription = await subscribe();
    const batch = await new BatchReader(subscription, { limits: {}, seen, audiences: [] }).next();
    await subscription.close();
    return batch.messages.map((message) => [message.text(), message.id, message.time]);
  }
  await send();
  const seen = new Marks();
  const first = await read(seen);
  expect(first.map(([text]) => text).join('')).toBe('abcde');
  expect(new Set(first.map(([, id]) => id)).size).toBe(5);
  expect(await read(new Marks())).toEqual(first);
  expect(await read(seen)).toEqual([]);

  // The same offsets of a new destination are other messages.
  await binder.removeLink(link);
  await send();
  expect(await read(seen)).toHaveLength(5);
});
