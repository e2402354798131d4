import { expect } from 'vitest';
import { type Delivery, MAX_DELIVERY_BYTES, RecordRefusedError } from '../../binders/binder.ts';
import { Compressor } from '../../binders/compressor.ts';
import { compressedAway, pack } from '../../binders/packed.ts';
import { withMark } from '../../core/marks/marked-record.ts';
import { MARK_HEADER } from '../../core/marks/record-mark.ts';
import { Message } from '../../core/message.ts';
import { recordSize, toRecords } from '../../binders/wire.ts';
import type { WireForm } from '../../core/link.ts';
import { type Cases, Collector, numbered, type Scene, texts, textsOf } from './binder-scene.ts';

const BINARY = { contentType: 'application/octet-stream' };
const VARIED = [
  new Message('{"name":"Zoë 🌊"}'),
  new Message('keyed', { contentType: 'text/plain' }, 'kéy 1'),
  new Message('empty key', undefined, ''),
  new Message(''),
  new Message(Buffer.alloc(0), BINARY, 'no payload'),
  new Message(Buffer.from(Array.from({ length: 256 }, (_, byte) => byte)), BINARY),
  new Message(Buffer.from('--slice--'), BINARY, undefined, 2, 7),
  new Message('typed', {
    contentType: 'text/plain;charset=utf-8',
    text: 'naïve "quoted"',
    digits: '42',
    blank: '',
    whole: 42,
    large: 2 ** 53 - 1,
    fraction: -1.5,
    flag: false,
    nothing: null,
    bytes: Buffer.from([0, 255, 128]),
    list: [1, 'two', [true]],
    nested: { inner: { bytes: Buffer.from([1]) } },
  }),
  new Message('only claims to be packed', { contentType: 'application/vnd.millrace.packed' }),
];

async function carriesMessages({ link, provision, collect }: Scene, wire: WireForm) {
  link.wire = wire;
  const publisher = await provision();
  expect(publisher.mayPack).toBe(true);
  await publisher.send(toRecords(VARIED, wire, publisher.maxRecordBytes));
  const reader = await collect();
  await expect.poll(() => reader.messages.length).toBe(VARIED.length);
  // A broker may add headers of its own.
  reader.messages.forEach((message, at) => {
    expect(message.bytes()).toEqual(VARIED[at].bytes());
    expect(message.key).toBe(VARIED[at].key);
    expect(message.headers).toMatchObject(VARIED[at].headers);
  });
}

async function carriesMarks({ link, provision, collect }: Scene) {
  link.wire = 'plain';
  const publisher = await provision();
  const marks = [
    '["a"]0',
    '["a"]1',
    '["a"]5,3',
    '["a"]9007199254740991',
    '["a"]6,0,4294967295',
    '["bé"]7',
    undefined,
    `["${'c'.repeat(200)}"]8,1`,
  ];
  const records = marks.map((mark) => withMark(new Message('x', BINARY), mark));
  await publisher.send(records);
  const reader = await collect();
  await expect.poll(() => reader.messages.length).toBe(marks.length);
  await publisher.send(records.slice(0, 1));
  const received = () => reader.deliveries.flatMap((delivery) => delivery.records);
  await expect.poll(() => received().map(({ mark }) => mark?.text)).toEqual([...marks, marks[0]]);
  expect(received().filter(({ headers }) => MARK_HEADER in headers)).toEqual([]);
}

function inPartition({ deliveries }: Collector, partition: number): string[] {
  return deliveries.filter((each) => each.partition === partition).flatMap(({ records }) => textsOf(records));
}

const PARTITIONS = [0, 1, 2, 3];

export const deliveryCases = {
  'plain records keep their bytes, keys and typed headers': (scene) => carriesMessages(scene, 'plain'),
  'packed records keep their bytes, keys and typed headers': (scene) => carriesMessages(scene, 'packed'),
  'a plain record keeps its mark, apart from its headers': carriesMarks,

  async 'a waiting reader gets what is sent, and an empty send is nothing'({ provision, collect }) {
    const publisher = await provision();
    const reader = await collect();
    for (const count of [1, 2, 3]) {
      await publisher.send([]);
      await publisher.send(texts(String(count - 1)));
      await reader.sees(numbered(count));
    }
  },

  async 'thousands of small records in one send arrive in order'({ provision, collect }) {
    await (await provision()).send(texts(...numbered(5000)));
    await (await collect()).sees(numbered(5000));
  },

  async 'overlapping sends keep their order in each partition'({ partition, provision, collect }) {
    partition(4);
    const publisher = await provision();
    expect(publisher.partitions).toBe(4);
    await Promise.all(
      numbered(100).flatMap((at) => PARTITIONS.map((p) => publisher.send(texts(`${p}:${at}`), p))),
    );
    const reader = await collect();
    await expect.poll(() => reader.texts.length).toBe(400);
    for (const p of PARTITIONS) expect(inPartition(reader, p)).toEqual(numbered(100, `${p}:`));
  },

  async 'each group gets its own copy'({ anotherGroup, provision, collect, drained }) {
    const audit = anotherGroup('audit');
    await (await provision(audit)).send(texts('a', 'b'));
    await (await collect()).sees(['a', 'b']);
    await drained();
    await (await collect(audit)).sees(['a', 'b']);
  },

  async 'competing readers share the work and miss nothing'({ link, group, provision, subscribe }) {
    link.partitions = 2;
    const publisher = await provision();
    const subscriptions = await Promise.all([0, 1].map((index) => subscribe(group, { index, count: 2 })));
    // Each stays busy with its first delivery until the other has one too.
    const held: Delivery[] = [];
    for (const each of subscriptions) void each.next().then((delivery) => delivery && held.push(delivery));
    const sent: string[] = [];
    await expect
      .poll(async () => {
        const round = numbered(8, `${sent.length}:`);
        sent.push(...round);
        await Promise.all(round.map((text) => publisher.send(texts(text))));
        return held.length;
      })
      .toBe(2);
    for (const delivery of held) delivery.ack();
    const readers = subscriptions.map((each) => new Collector(each, true));
    const received = () => [
      ...held.flatMap(({ records }) => textsOf(records)),
      ...readers.flatMap((reader) => reader.texts),
    ];
    await expect.poll(() => new Set(received())).toEqual(new Set(sent));
    expect(received().length).toBeLessThan(2 * sent.length);
  },

  async 'partitions follow their readers from 4 to 2'({ group, partition, provision, collect }) {
    partition(4);
    const publisher = await provision();
    const send = (text: string) => Promise.all(PARTITIONS.map((p) => publisher.send(texts(text + p), p)));
    const four = await Promise.all(
      PARTITIONS.map((index) => collect(group, { reader: { index, count: 4 }, ack: false })),
    );
    await send('done');
    for (const p of PARTITIONS) await four[p].sees([`done${p}`]);
    for (const { deliveries } of four) deliveries[0].ack();
    await send('held');
    for (const p of PARTITIONS) await four[p].sees([`done${p}`, `held${p}`]);
    await Promise.all(four.map(({ subscription }) => subscription.close()));
    await send('new');

    const two = await Promise.all([0, 1].map((index) => collect(group, { reader: { index, count: 2 } })));
    for (const p of PARTITIONS) {
      await expect.poll(() => inPartition(two[p % 2], p)).toEqual([`held${p}`, `new${p}`]);
    }
    expect(two.map((reader) => reader.texts.length)).toEqual([4, 4]);
  },

  async 'a partition has one active reader'({ partition, provision, collect, group }) {
    partition(2);
    const publisher = await provision();
    const first = await collect(group, { ack: false });
    await publisher.send(texts('a'), 1);
    await first.sees(['a']);
    const second = await collect();
    await publisher.send(texts('b'), 1);
    await first.sees(['a', 'b']);
    expect(second.texts).toEqual([]);
    await first.subscription.close();
    await second.sees(['a', 'b']);
  },

  async 'acknowledging a later delivery does not lose an earlier one'({ provision, subscribe, collect }) {
    const publisher = await provision();
    const first = await subscribe();
    await publisher.send(texts('early'));
    await first.next();
    await publisher.send(texts('late'));
    const late = (await first.next())!;
    expect(textsOf(late.records)).toEqual(['late']);
    late.ack();
    await first.close();
    const second = await collect();
    await expect.poll(() => second.texts).toContain('early');
  },

  async 'closing keeps acknowledgements and returns the rest'({ provision, subscribe, collect }) {
    const publisher = await provision();
    const first = await subscribe();
    await publisher.send(texts('done'));
    const done = (await first.next())!;
    await publisher.send(texts('open'));
    const open = (await first.next())!;
    const waiting = first.next();
    first.stop();
    expect(await waiting).toBeUndefined();
    expect(await first.next()).toBeUndefined();
    done.ack();
    await first.close();
    open.ack();
    await (await collect()).sees(['open']);
  },

  async 'closing a binder closes what it opened'({ link, group, open, provision, collect }) {
    await provision();
    const binder = await open();
    const publisher = await binder.openPublisher(link);
    const subscription = await binder.subscribe(group, { index: 0, count: 1 });
    await publisher.send(texts('held'));
    await subscription.next();
    const waiting = subscription.next();
    await binder.close();
    expect(await waiting).toBeUndefined();
    await expect(publisher.send(texts('too late'))).rejects.toThrow(Error);
    await (await collect()).sees(['held']);
  },

  async 'a large backlog comes in bounded deliveries'({ provision, collect }) {
    const publisher = await provision();
    const record = new Message(Buffer.alloc(128 * 1024), BINARY);
    for (let round = 0; round < 6; round++) await publisher.send(Array(8).fill(record));
    const reader = await collect();
    await expect.poll(() => reader.messages.length).toBe(48);
    for (const { records } of reader.deliveries) {
      expect(records.length * record.size).toBeLessThanOrEqual(2 * MAX_DELIVERY_BYTES);
    }
  },

  async 'a delivery is bounded by its size once decompressed'({ provision, collect }) {
    const publisher = await provision();
    const records = [pack(Array(2).fill(new Message(Buffer.alloc(128 * 1024), BINARY)), undefined, 2)];
    await new Compressor().compress(records);
    expect(compressedAway(records[0])).toBeGreaterThan(250_000);
    await publisher.send(Array(24).fill(records[0]));
    const reader = await collect();
    await expect.poll(() => reader.deliveries.flatMap((delivery) => delivery.records).length).toBe(24);
    for (const delivery of reader.deliveries)
      expect(delivery.records.length * 256 * 1024).toBeLessThanOrEqual(2 * MAX_DELIVERY_BYTES);
  },

  async 'the largest record passes, and an oversize one is refused alone'({ fixture, provision, collect }) {
    const publisher = await provision();
    const sized = (bytes: number) => new Message(Buffer.alloc(bytes), BINARY);
    const oversize = sized(fixture.refusedBytes ?? 2 * publisher.maxRecordBytes);
    await expect(publisher.send([oversize])).rejects.toThrow(RecordRefusedError);
    const largest = sized(publisher.maxRecordBytes - recordSize(sized(0)));
    const reader = await collect();
    await publisher.send([largest]);
    await publisher.send(texts('after'));
    await expect.poll(() => reader.messages.map(({ size }) => size)).toEqual([largest.size, 5]);
  },
} satisfies Cases;
