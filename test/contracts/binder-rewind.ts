// What a broker keeps of acknowledged records, and how a group reads them again.
import { randomBytes } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect } from 'vitest';
import { Message } from '../../core/message.ts';
import { type Cases, numbered, type Scene, texts } from './binder-scene.ts';

const DAY_MS = 86_400_000;

/** Kafka deletes only what could have gone a round before. */
async function reclaim({ binder, link }: Scene) {
  for (let round = 0; round < 2; round++) await binder.reclaimSpace([link]);
}

async function readAll({ collect, drained }: Scene) {
  const reader = await collect();
  await drained();
  await reader.subscription.close();
  return reader;
}

const places = ({ deliveries }) =>
  deliveries
    .flatMap(({ provenance: { id, offsets, times } }) =>
      offsets.map((offset, at) => `${id} ${offset} ${times[at]}`),
    )
    .sort();

export const rewindCases = {
  async 'a group reads retained records again, from a time or from the start'(scene) {
    const { binder, link, group, partition, provision, anotherGroup, collect, drained } = scene;
    link.retentionMs = DAY_MS;
    partition(2);
    const other = anotherGroup('other');
    const publisher = await provision(other);
    const send = (text: string) => Promise.all([0, 1].map((at) => publisher.send(texts(text + at), at)));
    const began = Date.now();
    await send('a');
    await sleep(5);
    const between = Date.now();
    await send('b');
    await collect(other);
    await drained(other);
    const first = await readAll(scene);
    await reclaim(scene);

    const { readAgain, oldest } = await binder.rewind(group, 0, { dryRun: true });
    expect([readAgain.records, (await binder.backlog(group)).records]).toEqual([4, 0]);
    expect(oldest).toBeGreaterThanOrEqual(began);
    expect(oldest).toBeLessThan(between);

    expect((await binder.rewind(group, between)).readAgain.records).toBe(2);
    // Neither the same time again nor a later one moves it.
    for (const to of [between, Date.now() + 1])
      expect((await binder.rewind(group, to)).readAgain.records).toBe(0);
    expect((await readAll(scene)).texts.sort()).toEqual(['b0', 'b1']);

    await binder.rewind(group, 0);
    expect(places(await readAll(scene))).toEqual(places(first));
    expect((await binder.backlog(other)).records).toBe(0);
    expect(await binder.rewind(anotherGroup('none'), 0)).toBeUndefined();
  },

  async 'retained records give way by size and by age, and unread ones never do'(scene) {
    const { binder, link, group, provision } = scene;
    Object.assign(link, { retentionMs: DAY_MS, maxBacklogBytes: 100_000 });
    const publisher = await provision();
    const send = async (keys: string[]) => {
      for (const key of keys) await publisher.send([new Message(randomBytes(10_000), undefined, key)]);
    };
    const keys = async () => (await readAll(scene)).messages.map(({ key }) => key);
    await send(numbered(20));
    await reclaim(scene);
    expect(await keys()).toEqual(numbered(20));

    await send(numbered(5, 'unread '));
    await reclaim(scene);
    await binder.rewind(group, 0);
    // Kafka's sizes are estimates, and records go whole.
    const again = await keys();
    expect([9, 10]).toContain(again.length);
    expect(again).toEqual([...numbered(20), ...numbered(5, 'unread ')].slice(-again.length));

    link.retentionMs = 1;
    await binder.provisionLink(link);
    await send(['last']);
    await sleep(5);
    await reclaim(scene);
    await binder.rewind(group, 0);
    expect(await keys()).toEqual(['last']);

    link.retentionMs = undefined;
    await binder.provisionLink(link);
    expect(await binder.rewind(group, 0)).toBeUndefined();
  },
} satisfies Cases;

/** For the `omitted` of a broker that keeps nothing once it is acknowledged. */
export const WITHOUT_REWIND = Object.fromEntries(
  Object.keys(rewindCases).map((title) => [title, 'It deletes a record once that is acknowledged.']),
);
