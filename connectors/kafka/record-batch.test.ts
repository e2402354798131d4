import { crc32c } from '@node-rs/crc32';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { describeError, DiagnosticError } from '../../core/diagnostic.ts';
import { withMark } from '../../core/marks/marked-record.ts';
import { RecordMark } from '../../core/marks/record-mark.ts';
import { Message } from '../../core/message.ts';
import { viewOf } from '../../core/view.ts';
import { COMPRESSIONS, compress, inflate, MAX_INFLATED_BYTES } from './compression.ts';
import { Chunk, decodeBatches } from './fetched-batches.ts';
import { HeaderReader } from './header-reader.ts';
import { encodeHeaders } from './header-writer.ts';
import { encodeBatch, encodeRecords, outgoingRecords } from './record-batch.ts';
import { Copier, KnownBytes } from './short-bytes.ts';
import { VarintReader, varintSize, writeVarint } from './varint.ts';

const bytes = fc.uint8Array({ maxLength: 300 }).map((array) => Buffer.from(array));
const text = fc.string({ unit: 'grapheme' });
const large = fc.constantFrom('é'.repeat(9000), Buffer.alloc(16_384, 1), Buffer.alloc(16_383, 2));
const name = fc.oneof(
  text,
  fc.constantFrom(
    'id',
    'millrace_id',
    'millrace_x',
    '__proto__',
    'kafka_offset',
    'scst_partition',
    'spring_json_header_types',
  ),
);
const value = fc.oneof(
  text,
  text.map((rest) => `"${rest}`),
  bytes,
  fc.maxSafeInteger(),
  fc.double().filter((number) => !Object.is(number, -0)),
  fc.constantFrom(true, null, [1, 'two'], { inner: Buffer.from([1]) }),
);
const message = fc
  .tuple(
    fc.oneof({ weight: 15, arbitrary: bytes }, { weight: 15, arbitrary: text }, large),
    fc.array(fc.tuple(name, value), { maxLength: 4 }),
    fc.option(text, { nil: undefined }),
  )
  .map(([body, headers, key]) => new Message(body, Object.fromEntries(headers), key));

const encode = async (messages: Message[], compression = COMPRESSIONS[0]) =>
  Buffer.concat(await encodeBatch(encodeRecords(outgoingRecords(messages)), compression));
const fetched = (batches: Buffer) => ({
  topic: 'orders',
  partition: 0,
  errorCode: 0,
  end: 0,
  aborted: [],
  batches,
});
const decode = (batches: Buffer, from = 0) => decodeBatches(fetched(batches), from);
const contents = (each: Message) => [each.bytes().toString('hex'), each.key, Object.entries(each.headers)];

test('a batch keeps payloads, keys and typed headers, from any offset', async () => {
  const messages = fc.array(message, { minLength: 1, maxLength: 80, size: 'max' });
  const property = fc.asyncProperty(
    messages,
    fc.constantFrom(...COMPRESSIONS),
    fc.nat(),
    async (sent, compression, at) => {
      const from = at % sent.length;
      const { records, next } = await decode(await encode(sent, compression), from);
      expect(records.map(contents)).toEqual(sent.slice(from).map(contents));
      expect(next).toBe(sent.length);
    },
  );
  await fc.assert(property, { seed: 1, numRuns: 60 });
});

test('headers and marks that change from record to record are kept, in whatever slices they are read', async () => {
  const few = fc.oneof(value, fc.constantFrom('a', 'b', 1, 2 ** 40, null));
  const headers = fc.record(
    { contentType: fc.constantFrom('text/plain', 'a/b'), id: few, ['__proto__']: few, n: few },
    { requiredKeys: [] },
  );
  const mark = fc
    .tuple(
      fc.constantFrom('["a"]', '["é",[1]]', '["a"]]'),
      fc.nat(),
      fc.nat(2),
      fc.option(fc.nat(), { nil: undefined }),
    )
    .map((fields) => new RecordMark(...fields));
  const marked = fc
    .tuple(text, headers, fc.option(mark))
    .map(([body, headers, mark]) => withMark(new Message(body, headers), mark));
  const view = (each: Message) => [contents(each), each.mark?.text];
  const property = fc.asyncProperty(
    fc.array(marked, { minLength: 1, maxLength: 60, size: 'max' }),
    fc.constantFrom('none', 'lz4'),
    fc.integer({ min: 1, max: 2000 }),
    async (sent, compression, room) => {
      const batches = [await encode(sent, compression), await encode(sent, compression)];
      batches[1].writeUInt32BE(sent.length, 4);
      const chunk = await Chunk.of(fetched(Buffer.concat(batches)), 0);
      const read = [];
      while (!chunk.isDone) {
        const slice = [];
        chunk.read(slice, room);
        expect(chunk.position).toBe(read.push(...slice));
      }
      expect(read.map(view)).toEqual([...sent, ...sent].map(view));
      expect(chunk.bytes).toBe(0);
    },
  );
  await fc.assert(property, { seed: 1, numRuns: 40 });
});

test('a header that an app left undefined is written as null', async () => {
  const sent = [undefined, undefined, 'eu', undefined].map((region, n) => new Message('', { region, n }));
  const { records } = await decode(await encode(sent));
  expect(records.map(({ headers }) => headers)).toEqual(
    [null, null, 'eu', null].map((region, n) => ({ region, n })),
  );
});

test('bytes that would be a NaN or a zero as a double are copied and compared exactly', () => {
  const words = ['010000000000f07f', '020000000000f07f', '0000000000000000', '0000000000000080'];
  const source = Buffer.from(words.join(''), 'hex');
  for (const own of [0, 8, 16, 24]) {
    const copy = Buffer.alloc(8);
    new Copier(copy).bytes(source, own, own + 8, 0);
    const known = new KnownBytes().set(viewOf(source), own, own + 8);
    expect(copy.toString('hex')).toBe(words[own / 8]);
    expect([0, 8, 16, 24].filter((at) => known.countAt(viewOf(source), at, 32) === 8)).toEqual([own]);
  }
});

test('the records before a malformed one are read, and then it is named', async () => {
  const batch = await encode([new Message('good'), new Message('bad')]);
  batch[batch.indexOf('bad') - 1] = 126;
  const { records, next } = await decode(withChecksum(batch));
  expect([records.map((record) => record.text()), next]).toEqual([['good'], 1]);
  expect(await decode(batch, next).catch(describeError)).toMatch(/offset 1 of "orders".*cut short/);
});

test('a batch that is cut short waits, and a damaged one is named', async () => {
  const batch = await encode([new Message('payload')]);
  expect(await decode(batch.subarray(0, -1))).toEqual({ records: [], next: 0 });
  batch[batch.length - 1] ^= 1;
  expect(await decode(batch).catch(describeError)).toMatch(/offset 0 of "orders".*checksum/);
});

test.each(['gzip', 'zstd'] as const)(
  '%s cannot inflate past the limit',
  { timeout: 60_000 },
  async (compression) => {
    const member = await compress(compression, Buffer.alloc(MAX_INFLATED_BYTES / 32));
    await expect(inflate(compression, Buffer.concat(Array(33).fill(member)))).rejects.toThrow(
      'inflates to more',
    );
  },
);

test('lz4 and snappy are refused by the size that they state', async () => {
  const frame = await compress('lz4', Buffer.alloc(4 * 1024 ** 2));
  const [head, blocks, end] = [frame.subarray(0, 7), frame.subarray(7, -4), frame.subarray(-4)];
  const repeated = (count) => Buffer.concat([head, ...Array(count).fill(blocks), end]);
  expect((await inflate('lz4', repeated(2))).length).toBe(8 * 1024 ** 2);
  await expect(inflate('lz4', repeated(2000))).rejects.toThrow('inflates to more');
  await expect(inflate('snappy', Buffer.of(255, 255, 255, 255, 15, 0))).rejects.toThrow('inflates to more');
});

const withChecksum = (batch: Buffer) => (batch.writeUInt32BE(crc32c(batch.subarray(21)), 17), batch);

test('a batch of too many records is named', async () => {
  const batch = (await encode([new Message('payload')])).fill(1, 57, 58);
  expect(await decode(withChecksum(batch)).catch(describeError)).toMatch(/more than 4000000 records/);
});

test('a batch that was written wrongly is refused, or yields records that can be sent on', async () => {
  const damage = fc.array(fc.tuple(fc.nat(), fc.nat(255)), { minLength: 1, maxLength: 4 });
  const messages = fc.array(message, { minLength: 1, maxLength: 3 });
  const isSound = async (sent, compression, changes) => {
    const batch = await encode(sent, compression);
    for (const [at, byte] of changes) batch[57 + (at % (batch.length - 57))] = byte;
    return decode(withChecksum(batch)).then(
      ({ records }) =>
        records.every(
          ({ start, end, body, headers }) => start <= end && end <= body.length && encodeHeaders(headers),
        ),
      (error) => error instanceof DiagnosticError,
    );
  };
  const property = fc.asyncProperty(
    messages,
    fc.constantFrom('none', 'none', 'lz4', 'snappy'),
    damage,
    isSound,
  );
  await fc.assert(property, { seed: 1, numRuns: 300 });
});

function varint(value: number): Buffer {
  const bytes = Buffer.alloc(varintSize(value));
  writeVarint(bytes, 0, value);
  return bytes;
}

function foreignHeaders(headers: Record<string, string>, types?: Record<string, string>) {
  const entries = Object.entries({
    ...headers,
    ...(types && { spring_json_header_types: JSON.stringify(types) }),
  });
  const fields = entries.flat().flatMap((field) => [varint(Buffer.byteLength(field)), Buffer.from(field)]);
  const [section, reader] = [Buffer.concat([varint(entries.length), ...fields]), new HeaderReader()];
  reader.read(new VarintReader(section), section.length);
  return reader.headers;
}

test.each([
  ['text/plain', 'java.lang.String', 'text/plain'],
  ['"text/plain"', 'java.lang.String', 'text/plain'],
  ['"text/plain"', 'org.springframework.util.MimeType', 'text/plain'],
  [
    '{"type":"text","subtype":"plain","parameters":{"charset":"UTF-8"}}',
    'org.springframework.util.MimeType',
    'text/plain;charset=UTF-8',
  ],
])('the content type %s is read', (contentType, type, expected) => {
  expect(foreignHeaders({ contentType }, { contentType: type })).toEqual({ contentType: expected });
});

test.each([
  '{"type":"text","subtype":"plain","parameters":{"charset":{"toString":1}}}',
  '{"type":{"toString":1},"subtype":"plain"}',
])('the malformed content type %s stays text, and the next record has its own headers', (contentType) => {
  const reader = new HeaderReader();
  for (const headers of [
    { user: 'ann', contentType: 'text/plain' },
    { user: 'bob', contentType },
    { user: 'bob', contentType: 'text/plain' },
  ]) {
    const section = encodeHeaders(headers);
    reader.read(new VarintReader(section), section.length);
    expect(reader.headers).toEqual(headers);
  }
});

test("other producers' headers lose nothing", () => {
  expect(foreignHeaders({ trace: 'abc' })).toEqual({
    contentType: 'application/json',
    trace: Buffer.from('abc'),
  });
  const headers = { long: '9007199254740993', broken: '{', deep: '['.repeat(1e5) + ']'.repeat(1e5) };
  const types = { long: 'java.lang.Long', broken: 'java.util.HashMap', deep: 'java.util.ArrayList' };
  expect(foreignHeaders(headers, types)).toEqual({ ...headers, long: 9007199254740993n });
});
