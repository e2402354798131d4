import { createHash } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { crc32 } from 'node:zlib';
import fc from 'fast-check';
import { expect, test, vi } from 'vitest';
import { Message } from '../core/message.ts';
import { anyHeaders, anyMessages, canonical, SEEDED } from '../test/support/messages.ts';
import { CompressedPayloads } from './compressed-payloads.ts';
import { Compressor } from './compressor.ts';
import {
  compressedAway,
  compressiblePayloads,
  CorruptRecordError,
  messageCount,
  pack,
  PACKED_CONTENT_TYPE,
  unpack,
  withCompressed,
} from './packed.ts';
import { toMessages, toRecords } from './wire.ts';

const asRecord = (body: Buffer) => new Message(body, { contentType: PACKED_CONTENT_TYPE });
const packed = (messages) => pack(messages, undefined, 2);
const lazily = (record) => unpack(record, [], [], true);
const blockOf = (record) => lazily(record)[0].source.block;
const noise = (seed, bytes) => createHash('shake128', { outputLength: bytes }).update(String(seed)).digest();

async function compressed(messages) {
  const record = packed(messages);
  const payloads = compressiblePayloads(record);
  return payloads ? withCompressed(record, await CompressedPayloads.of(payloads)) : record;
}

const events = (count) =>
  Array.from({ length: count }, (_, at) => {
    const headers = { contentType: 'application/json', region: ['north', 'south'][at % 2], trace: `t-${at}` };
    return new Message(`{"id":${at},"note":"${'Zoë '.repeat(30)}"}`, headers, `key-${at}`);
  });

test('any messages come back as they were, compressed or not, and when packed again in either version', async () => {
  await fc.assert(
    fc.asyncProperty(anyMessages, async (messages) => {
      for (const record of [packed(messages), await compressed(messages)]) {
        expect(messageCount(record)).toBe(messages.length);
        for (const again of [record, packed(lazily(record)), pack(lazily(record))])
          expect(canonical(unpack(again))).toEqual(canonical(messages));
      }
    }),
    { ...SEEDED, numRuns: 100 },
  );
});

test('headers come back in their order, however their names and values are mixed', () => {
  const own = fc.oneof(fc.nat(3), fc.nat().map(String), fc.constant(undefined));
  const drafts = fc.array(fc.tuple(fc.nat(2), own), { minLength: 2, maxLength: 150, size: 'max' });
  fc.assert(
    fc.property(fc.tuple(anyHeaders, anyHeaders, anyHeaders), drafts, (bases, given) => {
      const messages = given.map(
        ([base, value]) => new Message('', value === undefined ? bases[base] : { ...bases[base], value }),
      );
      expect(canonical(unpack(packed(messages)))).toEqual(canonical(messages));
    }),
    { ...SEEDED, numRuns: 60 },
  );
});

test('a stored record of version 2 is read', () => {
  const record = asRecord(readFileSync(new URL('../test/fixtures/packed-v2.bin', import.meta.url)));
  const odd = new Message('', { n: 2n ** 63n, raw: Buffer.of(0, 255) });
  expect(compressedAway(record)).toBeGreaterThan(0);
  expect(canonical(unpack(record))).toEqual(canonical([...events(3), odd]));
});

test('a name or value that repeats is stored once, though each message has its own trace', () => {
  const text = packed(events(200)).bytes().toString('latin1');
  for (const word of ['contentType', 'application/json', 'region', 'south', 'trace'])
    expect(text.split(word)).toHaveLength(2);
});

test('messages that shared their headers still do', () => {
  const sets = [{ a: 1 }, { a: 2 }];
  const read = unpack(packed([0, 1, 0, 1].map((at) => new Message('', sets[at]))));
  expect(new Set(read.map(({ headers }) => headers)).size).toBe(2);
});

test('more headers than a table holds are not lost', () => {
  const headers = Object.fromEntries(Array.from({ length: 200 }, (_, at) => [`h${at}`, at]));
  const messages = [new Message('a', headers), new Message('b')];
  expect(canonical(unpack(packed(messages)))).toEqual(canonical(messages));
});

test('payloads are forwarded without being decompressed, whatever happens to their headers and keys', async () => {
  const [first, second] = [await compressed(events(200)), await compressed(events(300))];
  const read = vi.spyOn(CompressedPayloads.prototype, 'read');
  const given = [new Message('before'), ...lazily(first), ...lazily(second)];
  const changed = given.map((message, at) => message.with({ headers: { seen: at }, key: at }));
  const records = toRecords(changed, 'packed', Infinity, undefined, undefined, 2);
  expect(read).not.toHaveBeenCalled();
  read.mockRestore();
  expect(records.slice(1).map(blockOf)).toEqual([first, second].map(blockOf));
  expect(canonical(toMessages(records, () => {}))).toEqual(canonical(changed));
});

test('any choice of a block’s messages is sent as it is, and without the payloads that were left out', async () => {
  const all = lazily(await compressed(['a', '', 'bb', 'SECRET', ''].map((text) => new Message(text))));
  fc.assert(
    fc.property(fc.array(fc.nat(4), { maxLength: 7 }), (places) => {
      const messages = places.map((at) => all[at]);
      const records = toRecords(messages, 'packed', Infinity, undefined, undefined, 2);
      expect(canonical(toMessages(records, () => {}))).toEqual(canonical(messages));
      expect(records.some((record) => record.bytes().includes('SECRET'))).toBe(places.includes(3));
    }),
    { ...SEEDED, examples: [[[0, 1, 2]], [[0, 2, 3]], [[0, 1, 2, 3, 4, 0]]] },
  );
});

test('a message that is over the limit is refused, even where it would fit compressed', async () => {
  const messages = lazily(await compressed([new Message('x'.repeat(5000)), new Message('y')]));
  const refused: Message[] = [];
  const records = toRecords(messages, 'packed', 1000, (message) => refused.push(message), undefined, 2);
  expect(refused).toEqual([messages[0]]);
  expect(toMessages(records, () => {}).map((message) => message.text())).toEqual(['y']);
});

test('a lone message and a small batch are not compressed, and a large batch is', async () => {
  const compressor = new Compressor();
  expect(
    compressor.compress([packed([new Message('x'.repeat(100_000))]), packed(events(20))]),
  ).toBeUndefined();
  const records = [packed(events(500))];
  const { size } = records[0];
  await compressor.compress(records);
  expect(records[0].size).toBeLessThan(size / 3);
  expect(records[0].size + compressedAway(records[0])).toBe(size);
});

test('payloads that do not shrink are sent as they are and seldom tried, until they shrink again', async () => {
  const compressor = new Compressor();
  const random = packed([1, 2].map((seed) => new Message(noise(seed, 10_000))));
  let tries = 0;
  for (let round = 0; round < 200; round++) {
    const records = [random];
    if (await compressor.compress(records)) tries++;
    expect(records[0]).toBe(random);
  }
  expect(tries).toBeLessThan(10);
  const records = Array(65).fill(packed(events(200)));
  await compressor.compress(records);
  expect(compressedAway(records.at(-1))).toBeGreaterThan(0);
});

test('a record that is cut short or too long is corrupt, also for a reader that does not decompress it', async () => {
  for (const whole of [packed(events(3)).bytes(), (await compressed(events(3))).bytes()]) {
    const bodies = [...whole.keys()].map((length) => whole.subarray(0, length));
    for (const body of [...bodies, Buffer.concat([whole, Buffer.alloc(1)])]) {
      expect(() => lazily(asRecord(body))).toThrow(CorruptRecordError);
      expect(compressedAway(asRecord(body))).toBeLessThan(whole.length * 10);
    }
  }
});

test('a damaged record is corrupt, or its payloads are whole', async () => {
  const messages = [...events(5), new Message('x', { n: 1 })];
  const whole = (await compressed(messages)).bytes();
  const joined = (some) => Buffer.concat(some.map((message) => message.bytes())).toString('hex');
  fc.assert(
    fc.property(fc.array(fc.tuple(fc.nat(), fc.nat(255)), { minLength: 1, maxLength: 2 }), (changes) => {
      const body = Buffer.from(whole);
      for (const [at, byte] of changes) body[4 + (at % (body.length - 4))] = byte;
      let read: Message[];
      try {
        read = lazily(asRecord(body));
      } catch (error) {
        return error instanceof CorruptRecordError;
      }
      return joined(read) === joined(messages);
    }),
    { ...SEEDED, numRuns: 2000 },
  );
});

/** One message of this length, under a correct checksum. */
function forged(headers: unknown, length = 0, block?: Buffer): Message {
  const index = Buffer.from(JSON.stringify({ headers }));
  const numbers = (...values: number[]) => Buffer.from(Uint32Array.from(values).buffer);
  const payloads = block ? Buffer.concat([numbers(length), block]) : Buffer.alloc(0);
  const preamble = numbers(1, index.length, block ? 1 : 0, crc32(payloads));
  return asRecord(Buffer.concat([Buffer.from('MRP\x02'), preamble, index, numbers(length), payloads]));
}

const table = (rows, ...columns) => ({ tables: [{ rows, columns }] });

test('a block is refused by the size that it states, and if it gives another', async () => {
  const block = (await CompressedPayloads.of(Buffer.alloc(100_000))).block.subarray(4);
  expect(unpack(forged(table(1), 100_000, block))[0].size).toBe(100_000);
  expect(() => lazily(forged(table(1), 2 ** 32 - 1, block))).toThrow('more than 1048576 bytes');
  for (const length of [10, 100_001]) {
    expect(() => unpack(forged(table(1), length, block))).toThrow(CorruptRecordError);
    expect(() => lazily(forged(table(1), length, block))[0].bytes()).toThrow('do not decompress');
  }
});

test.each([
  null,
  [{}],
  { tables: [] },
  table(1e9),
  table(1, ['a', []]),
  table(1, ['a', ['x', 'y']]),
  table(1, ['a', ['x'], [1]]),
  table(1, ['a', '{']),
  table(1, [7, ['x']]),
  table(1, ...Array(129).fill(['a', ['x']])),
  { ...table(1), tableOf: [1] },
  { ...table(1), tableOf: [0, 0] },
])('malformed tables are corrupt, case %#', (headers) => {
  expect(unpack(forged(table(1, ['a', ['x']])))[0].headers).toEqual({ a: 'x' });
  expect(() => unpack(forged(headers))).toThrow(CorruptRecordError);
});
