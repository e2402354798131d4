import { readFileSync } from 'node:fs';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { anyMessages, canonical, SEEDED } from '../test/support/messages.ts';
import { Message } from '../core/message.ts';
import { CorruptRecordError, messageCount, pack, PACKED_CONTENT_TYPE, unpack } from './packed.ts';

const asRecord = (body: Buffer) => new Message(body, { contentType: PACKED_CONTENT_TYPE });
const VERSION_1 = readFileSync(new URL('../test/fixtures/packed-v1.bin', import.meta.url));

/** One empty message under the given index. */
function withIndex(index: string): Message {
  const preamble = Buffer.from('MRP\x01\x01\0\0\0\0\0\0\0');
  preamble.writeUInt32LE(Buffer.byteLength(index), 8);
  return asRecord(Buffer.concat([preamble, Buffer.from(index), Buffer.alloc(4)]));
}

test('any messages come back as they were, also when packed again', () => {
  fc.assert(
    fc.property(anyMessages, (messages) => {
      const record = pack(messages);
      expect(messageCount(record)).toBe(messages.length);
      expect(canonical(unpack(record))).toEqual(canonical(messages));
      expect(canonical(unpack(pack(unpack(record))))).toEqual(canonical(messages));
    }),
    SEEDED,
  );
});

test('a record of version 1 is read', () => {
  expect(canonical(unpack(asRecord(VERSION_1)))).toEqual(
    canonical([
      new Message('{"id":1}'),
      new Message('Zoë', { contentType: 'text/plain', n: 1.5, raw: Buffer.from([0, 255]) }, 'key'),
      new Message(''),
    ]),
  );
});

test('a newer record stops the reader instead of counting as corrupt', () => {
  const newer = asRecord(Buffer.from(VERSION_1).fill(3, 3, 4));
  expect(() => unpack(newer)).toThrow(/format version 3.*Upgrade/);
  expect(() => unpack(newer)).not.toThrow(CorruptRecordError);
  expect(() => unpack(asRecord(Buffer.from(VERSION_1).fill(0, 3, 4)))).toThrow(CorruptRecordError);
});

test('a record that is cut short or too long is corrupt, and appends nothing', () => {
  const bodies = [...VERSION_1.keys()].map((length) => VERSION_1.subarray(0, length));
  for (const body of [...bodies, Buffer.concat([VERSION_1, Buffer.alloc(1)])]) {
    const into = [new Message('kept')];
    expect(() => unpack(asRecord(body), into)).toThrow(CorruptRecordError);
    expect(into).toHaveLength(1);
  }
});

test.each([
  'null',
  '{"headers":[]}',
  '{"headers":[[]]}',
  '{"headers":[{"$bytes":""}]}',
  '{"headers":[{}],"sets":["__proto__"]}',
  '{"headers":[{}],"sets":[1]}',
  '{"headers":[{}],"sets":null}',
  '{"headers":[{}],"keys":"abc"}',
])('the index %s is corrupt', (index) => {
  expect(unpack(withIndex('{"headers":[{}]}'))).toHaveLength(1);
  expect(() => unpack(withIndex(index))).toThrow(CorruptRecordError);
});

test('a damaged record is corrupt, or yields messages that lie within it', () => {
  const damage = fc.array(fc.tuple(fc.nat(), fc.nat(255)), { minLength: 1, maxLength: 4 });
  function isSound(record: Message): boolean {
    try {
      return unpack(record).every(({ start, end }) => start <= end && end <= record.size);
    } catch (error) {
      return error instanceof CorruptRecordError;
    }
  }
  fc.assert(
    fc.property(anyMessages, damage, (messages, changes) => {
      const body = pack(messages).bytes();
      for (const [at, byte] of changes) body[4 + (at % (body.length - 4))] = byte;
      expect(isSound(asRecord(body))).toBe(true);
      expect(messageCount(asRecord(body))).toBeLessThan(body.length);
    }),
    { ...SEEDED, numRuns: 1500 },
  );
});

test('payloads that are pieces of one buffer come back as they were, in any order and with any gaps', () => {
  const body = Buffer.from(Array.from({ length: 20_000 }, (_, at) => at % 251));
  const pieces = fc.array(fc.tuple(fc.integer({ min: -20, max: 600 }), fc.nat(300)), { maxLength: 20 });
  fc.assert(
    fc.property(pieces, (given) => {
      let end = 400;
      const messages = given.map(
        ([gap, size]) => new Message(body, {}, undefined, end + gap, (end += gap + size)),
      );
      const hex = (message) => message.bytes().toString('hex');
      expect(unpack(pack(messages)).map(hex)).toEqual(messages.map(hex));
    }),
    { seed: 1, numRuns: 100 },
  );
});
