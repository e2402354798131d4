import { cpSync, readFileSync, writeFileSync } from 'node:fs';
import { relative } from 'node:path';
import { expect, test } from 'vitest';
import { Collector, SOLE_READER, texts, textsOf } from '../../test/contracts/binder-scene.ts';
import { deadLetter } from '../../test/contracts/binder-storage.ts';
import { embeddedScene } from '../../test/support/embedded.ts';
import { Message } from '../../core/message.ts';
import { pack } from '../packed.ts';
import { openDatabase } from '../../connectors/sql/sqlite-driver.ts';
import { recordSize } from '../wire.ts';

const MEBIBYTE = 1024 * 1024;
const LARGE = new Message(Buffer.alloc(MEBIBYTE / 4));
const mebibytes = (count: number): Message[] => Array(4 * count).fill(LARGE);

test('files stop growing while groups keep up', async () => {
  const { provision, subscribe, file } = await embeddedScene();
  const [publisher, subscription] = [await provision(), await subscribe()];
  for (let round = 0; round < 100; round++) {
    await publisher.send([LARGE]);
    (await subscription.next())!.ack();
  }
  const records = openDatabase(file('records.db'), { readonly: true });
  const pages = records.pragma('page_count', { simple: true }) as number;
  records.close();
  expect(pages * 16 * 1024).toBeLessThan(5 * MEBIBYTE);
});

test('space goes back to the disk once the slowest group has read, with no producer left', async () => {
  const { provision, anotherGroup, collect, drained, diskBytes } = await embeddedScene();
  const slow = anotherGroup('slow');
  const publisher = await provision(slow);
  await publisher.send(mebibytes(20));
  await publisher.close();
  const fast = await collect();
  await drained();
  await fast.subscription.close();
  expect(diskBytes()).toBeGreaterThan(20 * MEBIBYTE);
  const reader = await collect(slow);
  await expect.poll(diskBytes).toBeLessThan(3 * MEBIBYTE);
  expect(reader.messages).toHaveLength(80);
});

test('removing the last group frees its backlog, and a live reader of it fails visibly', async () => {
  const { binder, group, provision, subscribe, diskBytes } = await embeddedScene();
  const publisher = await provision();
  await publisher.send(mebibytes(8));
  const subscription = await subscribe();
  await binder.removeGroup(group);
  expect(diskBytes()).toBeLessThan(3 * MEBIBYTE);
  await expect(subscription.next()).rejects.toThrow('does not exist');
});

test('at the cap a lagging link waits, while the next link still flows and drains it', async () => {
  const { link, group, open, provision, subscribe, binder, diskBytes } = await embeddedScene({
    maxDiskBytes: 8 * MEBIBYTE,
  });
  await provision();
  let trouble: string | undefined;
  const publisher = await (await open({ onTrouble: (cause) => (trouble = cause) })).openPublisher(link);
  let sent = 0;
  const sending = (async () => {
    for (; sent < 80; sent++) await publisher.send([LARGE]);
  })();
  await expect.poll(() => trouble).toContain('cap of 8388608 bytes');
  expect(sent).toBeLessThan(40);
  expect(diskBytes()).toBeLessThan(20 * MEBIBYTE);

  const sink = new Collector(await binder.subscribe({ ...group, destination: 'next' }, SOLE_READER), true);
  const output = await binder.openPublisher({ ...link, destination: 'next' });
  const input = await subscribe();
  for (let moved = 0; moved < 80;) {
    const delivery = (await input.next())!;
    await output.send(delivery.records);
    delivery.ack();
    moved += delivery.records.length;
  }
  await sending;
  await expect.poll(() => sink.messages.length).toBe(80);
  expect(trouble).toBeUndefined();
});

test('backlog is exact with acknowledgements out of order and replays', async () => {
  const { binder, group, provision, subscribe } = await embeddedScene();
  const [publisher, subscription] = [await provision(), await subscribe()];
  const [held, done, unread, replayed] = [pack(texts('a', 'b')), ...texts('done', 'ünread', 'replayed')];
  await publisher.send([held]);
  await subscription.next();
  await publisher.send([done]);
  (await subscription.next())!.ack();
  await publisher.send([unread]);
  await binder.deadLetters(group).add([deadLetter(replayed)]);
  await binder.deadLetters(group).replay();
  const bytes = recordSize(held) + recordSize(unread) + recordSize(replayed);
  await expect.poll(() => binder.backlog(group)).toEqual({ records: 3, messages: 4, bytes });
  await expect(binder.provisionGroup({ ...group, partitions: 2 })).rejects.toThrow('has unread messages');
});

test('acknowledgements undone by a power cut leave no backlog that never drains', async () => {
  const { provision, subscribe, collect, drained, file, binder, link, group } = await embeddedScene();
  const publisher = await provision();
  await publisher.send(texts('freed'));
  await publisher.close();
  const subscription = await subscribe();
  const delivery = (await subscription.next())!;
  const groups = openDatabase(file('groups.db'));
  const beforeAck = groups.serialize();
  groups.close();
  delivery.ack();
  await subscription.close();
  writeFileSync(file('groups.db'), beforeAck);
  expect((await binder.backlog(group)).records).toBe(1);

  await (await binder.openPublisher(link)).send(texts('new'));
  await (await collect()).sees(['new']);
  await drained();
});

test('a send to a link that was removed meanwhile is not accepted', async () => {
  const { link, open, provision } = await embeddedScene();
  const stale = await provision();
  const other = await open();
  await other.removeLink(link);
  await other.provisionLink(link);
  await expect(stale.send(texts('lost'))).rejects.toThrow('does not exist');
});

test('any names stay apart and inside the directory', async () => {
  const { binder, link, group, directory, files } = await embeddedScene();
  const long = 'x'.repeat(500);
  const names = [
    'a',
    'A',
    'a/b',
    'a_b',
    '../../up',
    '..',
    'CON',
    '',
    'é',
    'e\u0301',
    '\0',
    `${long}1`,
    `${long}2`,
  ];
  for (const name of names)
    await (await binder.openPublisher({ ...link, destination: name })).send(texts(name));
  for (const name of names) {
    const subscription = await binder.subscribe({ ...group, destination: name, name }, SOLE_READER);
    expect(textsOf((await subscription.next())!.records)).toEqual([name]);
  }
  const logs = files().filter((file) => file.endsWith('records.db'));
  expect(logs).toHaveLength(names.length);
  for (const file of logs)
    expect(relative(directory, file)).toMatch(/^destinations.[a-z0-9_]*-\w{24}.records\.db$/);
});

test.each(['format.db', 'records.db', 'groups.db'])('a newer %s is refused untouched', async (name) => {
  const { binder, group, open, provision, file, files } = await embeddedScene();
  await (await provision()).send(texts('a'));
  await binder.close();
  openDatabase(file(name)).exec('PRAGMA user_version = 2').close();
  const contents = () => files().map((each) => [each, readFileSync(each, 'base64')]);
  const before = contents();
  await expect((await open()).subscribe(group, SOLE_READER)).rejects.toThrow(/has format version 2/);
  expect(contents()).toEqual(before);
});

test('a damaged file is named', async () => {
  const { binder, group, file } = await embeddedScene();
  await binder.provisionGroup(group);
  writeFileSync(file('records.db'), 'not a database'.repeat(100));
  await expect(binder.backlog(group)).rejects.toThrow(/records\.db is damaged/);
});

test('files of version 1 are read', async () => {
  const { binder, directory, collect } = await embeddedScene();
  cpSync(new URL('../../test/fixtures/broker-v1', import.meta.url), directory, { recursive: true });
  const group = { destination: 'Orders.http', name: 'Orders', partitions: 2, start: 'earliest' as const };
  expect(await binder.backlog(group)).toMatchObject({ records: 4, messages: 5 });
  const reader = await collect(group);
  await reader.sees(['claimed', 'plain 1', 'plain 2', 'packed 1', 'packed 2']);
  expect(reader.deliveries[0]).toMatchObject({ partition: 1, records: [{ key: 'k', headers: { n: 1 } }] });
  const [dead] = await binder.deadLetters(group).list({ offset: 0, limit: 10 });
  expect([dead.message.text(), dead.stage, dead.error, dead.attempts]).toEqual([
    'dead',
    'Orders.log',
    'Failed',
    3,
  ]);
  expect(await binder.readOldState('Orders.http.0')).toEqual(new Map([['position', '42']]));
});

test("retained records give way to another link's producer at the broker's cap", async () => {
  const { binder, link, group, provision, collect, drained } = await embeddedScene({
    maxDiskBytes: 32 * MEBIBYTE,
  });
  link.retentionMs = 86_400_000;
  const publisher = await provision();
  const reader = await collect();
  for (let sent = 0; sent < 16; sent++) await publisher.send(mebibytes(1));
  await drained();
  await Promise.all([reader.subscription.close(), publisher.close()]);
  const retained = async () => (await binder.rewind(group, 0, { dryRun: true })).readAgain.records;
  expect(await retained()).toBe(64);

  const unread = await binder.openPublisher({ ...link, destination: 'unread', retentionMs: undefined });
  for (let sent = 0; sent < 24; sent++) await unread.send(mebibytes(1));
  expect(await retained()).toBeLessThan(64);
});

test('what was retained for the last group is no backlog once that is removed', async () => {
  const { binder, link, group, provision } = await embeddedScene();
  Object.assign(link, { owned: false, retentionMs: 86_400_000 });
  await (await provision()).send(texts('a'));
  await binder.removeGroup(group);
  expect((await binder.backlogWithoutGroup(link)).records).toBe(0);
});

test('a changelog that has shrunk gives its space back', async () => {
  const { binder, diskBytes } = await embeddedScene();
  const changelog = await binder.openChangelog('large');
  await changelog.append(Array(70).fill(Buffer.alloc(MEBIBYTE)));
  await changelog.truncate(await changelog.append([Buffer.from('last')], { startsSegment: true }));
  await changelog.close();
  expect(diskBytes()).toBeLessThan(MEBIBYTE);
});
