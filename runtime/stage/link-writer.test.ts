import { expect, test } from 'vitest';
import { RecordRefusedError } from '../../binders/binder.ts';
import { compressedAway } from '../../binders/packed.ts';
import { Message } from '../../core/message.ts';
import { recordSize, toMessages } from '../../binders/wire.ts';
import { namedLink } from '../../core/link.ts';
import { createLogger } from '../logging.ts';
import { LinkWriter } from './link-writer.ts';
import { yieldToEventLoop, Telemetry } from './telemetry.ts';

function writerOver(send, wire = 'plain', more = {}) {
  const publisher = {
    partitions: 1,
    mayPack: wire === 'packed',
    maxRecordBytes: 1000,
    ...more,
    send,
    close: async () => {},
  };
  return new LinkWriter(
    publisher,
    { stream: 'test', label: 'stage', marks: wire === 'packed' || undefined },
    { link: { ...namedLink('out'), wire } },
    new Telemetry(createLogger('test', [])),
  );
}

test.each([
  ['body', new Message('x'.repeat(200))],
  ['headers', new Message('x', { note: 'x'.repeat(200) })],
])('no later write overtakes the neighbours of a message that is refused for its %s', async (_, large) => {
  const stored: string[] = [];
  const writer = writerOver(async (records) => {
    const isRefused = records.some((record) => recordSize(record) > 100);
    if (!isRefused) stored.push(...records.map((record) => record.text()));
    for (let turn = 0; turn < 5; turn++) await yieldToEventLoop();
    if (isRefused) throw new RecordRefusedError('too large');
  });
  await writer.send([new Message('a')]);
  const first = writer.send([large, new Message('b')]);
  await yieldToEventLoop();
  await writer.send([new Message('c')]);
  expect(await first).toMatchObject([{ at: 0 }]);
  expect(stored).toEqual(['a', 'b', 'c']);
});

test.each(['packed', 'plain'])(
  'each sender learns which of its messages were refused, on a %s link',
  async (wire) => {
    const stored: string[] = [];
    const writer = writerOver(async (records) => {
      if (records.some((record) => recordSize(record) > 300)) throw new RecordRefusedError('too large');
      stored.push(...toMessages(records, () => {}).map((message) => message.text()));
    }, wire);
    const send = (...texts: string[]) => writer.send(texts.map((text) => new Message(text)));
    const [known, unknown] = ['k'.repeat(2000), 'u'.repeat(500)];
    const refusals = await Promise.all([send('a', known, 'b', unknown), send(known, 'c', unknown, 'd')]);
    expect(refusals).toMatchObject([
      [{ at: 1 }, { at: 3 }],
      [{ at: 0 }, { at: 2 }],
    ]);
    expect(stored).toEqual(['a', 'b', 'c', 'd']);
  },
);

test.each([Infinity, 300])(
  'writes keep their order while some are compressed, up to %d bytes',
  async (limit) => {
    const stored: Message[] = [];
    const send = async (records) => {
      const isRefused = records.some((record) => recordSize(record) > limit);
      if (!isRefused) stored.push(...records);
      await yieldToEventLoop();
      if (isRefused) throw new RecordRefusedError('too large');
    };
    const writer = writerOver(send, 'packed', { compresses: true, maxRecordBytes: Infinity });
    writer.packedVersion = () => 2;
    const batches = [1, 400, 1, 300, 2, 1].map((count, batch) =>
      Array.from({ length: count }, (_, at) => `${batch} ${at} `.padEnd(60)),
    );
    const sends: Promise<unknown>[] = [];
    for (const texts of batches) {
      sends.push(writer.send(texts.map((text) => new Message(text))));
      await yieldToEventLoop();
    }
    expect((await Promise.all(sends)).flat()).toEqual([]);
    expect(toMessages(stored, () => {}).map((message) => message.text())).toEqual(batches.flat());
    expect(stored.some((record) => compressedAway(record) > 0)).toBe(limit === Infinity);
  },
);

test('only a link within the process is sure to take messages, and only those that fit', async () => {
  const [small, large] = [new Message('a'), new Message('x'.repeat(1001))];
  const direct = writerOver(undefined, 'plain', { pass: async () => {} });
  expect(writerOver(async () => {}).takesAll([small])).toBe(false);
  expect([direct.takesAll([small]), direct.takesAll([small, large])]).toEqual([true, false]);
  expect(await direct.send([small, large])).toMatchObject([{ at: 1 }]);
});
