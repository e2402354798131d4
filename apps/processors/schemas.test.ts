import { join } from 'node:path';
import avsc from 'avsc';
import fc from 'fast-check';
import protobuf from 'protobufjs';
import { describe, expect, test } from 'vitest';
import { avroDecoder, avroEncoder } from '../../formats/avro/index.ts';
import { protobufDecoder, protobufEncoder } from '../../formats/protobuf/index.ts';
import { runApp } from '../../runtime/testing.ts';
import { Decimal, Message, orderedObject, stringifyJson } from '../../sdk/index.ts';
import { scratchDirectory, texts } from '../../test/support/apps.ts';
import format from './format.ts';
import parse from './parse.ts';

const record = (name, fields) => ({
  type: 'record',
  name,
  fields: Object.entries(fields).map(([name, type]) =>
    type.field ? { name, ...type.field } : { name, type },
  ),
});
const logical = (type, logicalType, more = {}) => ({ type, logicalType, ...more });
const avro = (schema) => ({ text: JSON.stringify(schema) });

const text = fc.string({ unit: 'binary' });
const long = fc.bigInt({ min: -(2n ** 63n), max: 2n ** 63n - 1n });
const double = fc.double().map((value) => (value === 0 ? 0 : value));
const decimal = (digits, scale) =>
  fc.bigInt({ min: 1n - 10n ** digits, max: 10n ** digits - 1n }).map((units) => Decimal.of(units, scale));
const time = (from, to) =>
  fc.date({ min: new Date(from), max: new Date(to), noInvalidDate: true }).map((date) => date.toISOString());
const anyTime = time('0001-01-01', '9999-12-31');
const mapOf = (keys, values) =>
  fc
    .uniqueArray(fc.tuple(keys.map(String), values), { selector: ([key]) => key })
    .map((entries) => orderedObject(entries));
const keys = fc.oneof(fc.stringMatching(/^[a-z]{0,4}$/), fc.constantFrom('__proto__', 'constructor'));

function expectRoundTrip(fields, encode, decode) {
  for (const row of fc.sample(fc.record(fields), { seed: 1, numRuns: 300 })) {
    const json = stringifyJson({ ...row });
    expect(decode(encode(json))).toBe(json);
  }
}

/** Any bytes give JSON or a refusal, and soon. */
function expectNoiseHandled(decode) {
  const failures = new Set();
  for (const bytes of fc.sample(fc.uint8Array({ maxLength: 40 }), { seed: 1, numRuns: 1000 })) {
    try {
      JSON.parse(decode(Buffer.from(bytes)));
    } catch (error) {
      failures.add(error.name);
    }
  }
  expect([...failures]).toEqual(['PermanentError']);
}

describe('Avro', () => {
  test('values of every type come back as they were', () => {
    const columns = {
      long: ['long', long],
      int: ['int', fc.integer()],
      double: ['double', double],
      float: ['float', fc.constantFrom(0.1, 3.4028235e38, 16777216, 'NaN')],
      yes: ['boolean', fc.boolean()],
      bytes: ['bytes', fc.uint8Array()],
      fixed: [{ type: 'fixed', name: 'Two', size: 2 }, fc.uint8Array({ minLength: 2, maxLength: 2 })],
      money: [logical('bytes', 'decimal', { precision: 38, scale: 4 }), decimal(38n, 4)],
      small: [
        ['null', logical('fixed', 'decimal', { name: 'Small', size: 4, precision: 9, scale: 2 })],
        fc.option(decimal(9n, 2)),
      ],
      uuid: [logical('fixed', 'uuid', { name: 'Id', size: 16 }), fc.uuid()],
      day: [logical('int', 'date'), anyTime.map((iso) => iso.slice(0, 10))],
      clock: [logical('int', 'time-millis'), anyTime.map((iso) => iso.slice(11, 19))],
      millis: [
        logical('long', 'timestamp-millis'),
        fc.oneof(
          anyTime.map((iso) => iso.replace('.000', '')),
          fc.constant(2n ** 63n - 1n),
        ),
      ],
      micros: [logical('long', 'local-timestamp-micros'), anyTime.map((iso) => iso.replace('Z', '001'))],
      nanos: [
        logical('long', 'timestamp-nanos'),
        time('1700-01-01', '2200-01-01').map((iso) => iso.replace('Z', '000001Z')),
      ],
      any: [
        ['null', 'bytes', 'long', 'double', 'string', { type: 'array', items: 'string' }],
        fc.oneof(fc.constant(null), long, fc.constant(0.5), text, fc.array(text)),
      ],
      map: [
        { type: 'map', values: { type: 'enum', name: 'Side', symbols: ['L', 'R'] } },
        mapOf(keys, fc.constantFrom('L', 'R')),
      ],
      chain: [
        record('Link', { next: ['null', 'Link'] }),
        fc.constantFrom({ next: null }, { next: { next: { next: null } } }),
      ],
    };
    const side = (at) => Object.fromEntries(Object.entries(columns).map(([name, both]) => [name, both[at]]));
    const settings = { schema: avro(record('Row', side(0))) };
    expectRoundTrip(side(1), avroEncoder(settings), avroDecoder(settings));
  });

  test('damaged records are refused, and a count of items cannot hang the reader', () => {
    const decode = avroDecoder({
      schema: avro({ type: 'array', items: { type: 'map', values: ['null', 'string', 'double'] } }),
    });
    expectNoiseHandled(decode);
    const endless = avsc.Type.forSchema('long').toBuffer(2 ** 50);
    expect(() => avroDecoder({ schema: avro({ type: 'array', items: 'null' }) })(endless)).toThrow(
      'longer than its record',
    );
  });

  test('an old record is read with a new schema', () => {
    const old = avro(
      record('Order', {
        gone: 'string',
        count: 'int',
        state: { type: 'enum', name: 'S', symbols: ['A', 'B'] },
        sum: logical('bytes', 'decimal', { precision: 4, scale: 2 }),
      }),
    );
    const fields = {
      sum: ['null', logical('bytes', 'decimal', { precision: 9, scale: 3 })],
      total: { field: { type: 'long', aliases: ['count'] } },
      state: { type: 'enum', name: 'S', symbols: ['A', 'OTHER'], default: 'OTHER' },
      since: { field: { type: logical('long', 'timestamp-millis'), default: 1000 } },
    };
    const bytes = avroEncoder({ schema: old })('{"gone":"x","count":3,"state":"B","sum":19.9}');
    const read = (given) => avroDecoder({ schema: avro(record('Order', given)), writerSchema: old })(bytes);
    expect(read(fields)).toBe('{"sum":19.90,"total":3,"state":"OTHER","since":"1970-01-01T00:00:01Z"}');
    expect(() => read({ added: 'int' })).toThrow('no field "added"');
    expect(() => read({ gone: 'int' })).toThrow('string where --schema has int');
  });

  test.each([
    ['int', '2147483648', '"v" is 2147483648'],
    ['long', '1.5', '"v" is 1.5'],
    ['float', '16777217', 'a float holds'],
    ['double', '9007199254740993', 'a double holds'],
    [logical('bytes', 'decimal', { precision: 4, scale: 2 }), '1.005', 'a decimal of 4 digits'],
    [logical('long', 'timestamp-millis'), '"2026-01-01T00:00:00.0001Z"', 'whole milliseconds'],
    [logical('long', 'timestamp-millis'), '"2026-01-01T00:00:00"', '14:30:00Z'],
    [
      { type: 'array', items: record('R', { a: 'int' }) },
      '[{"a":1},{"a":1,"b":2}]',
      '"v[1].b" is not in the schema',
    ],
    [record('R', { a: 'int' }), '{}', '"v.a" is missing'],
  ])('%j refuses %s', (type, value, problem) => {
    expect(() => avroEncoder({ schema: avro(record('Row', { v: type })) })(`{"v":${value}}`)).toThrow(
      problem,
    );
  });
});

describe('Protobuf', () => {
  const schema = {
    text: `syntax = "proto3"; package shop;
      import "google/protobuf/timestamp.proto"; import "google/protobuf/duration.proto"; import "confluent/type/decimal.proto";
      import "google/protobuf/wrappers.proto"; import "google/protobuf/struct.proto";
      message Row {
        enum Side { L = 0; R = 1; }
        int64 a_long = 1; uint64 unsigned = 2; repeated sfixed64 longs = 3; sint32 int = 4; double double = 5; float float = 6;
        string text = 7; bytes bytes = 8; optional bool yes = 9; Side side = 10; map<sint64, string> by_long = 11;
        map<bool, int32> by_bool = 12; map<string, Side> by_text = 13; google.protobuf.Timestamp at = 14;
        google.protobuf.Duration took = 15; google.protobuf.Int64Value wrapped = 16; google.protobuf.Struct any = 17;
        confluent.type.Decimal money = 18; oneof choice { int32 one = 19; string other = 20; }
      }`,
  };

  test('values of every type come back as they were', () => {
    const fields = {
      a_long: long,
      unsigned: fc.bigInt({ min: 0n, max: 2n ** 64n - 1n }),
      longs: fc.array(long),
      int: fc.integer(),
      double,
      float: fc.constantFrom(0, 0.1, '-Infinity'),
      text,
      bytes: fc.uint8Array(),
      yes: fc.option(fc.boolean()),
      side: fc.constantFrom('L', 'R', 7),
      by_long: mapOf(
        long.filter((key) => key < 0n || key > 2n ** 32n),
        text,
      ),
      by_bool: mapOf(fc.boolean(), fc.integer()),
      by_text: mapOf(keys, fc.constantFrom('L', 'R')),
      at: fc.option(anyTime.map((iso) => iso.replace('Z', '000001Z'))),
      took: fc.constantFrom(null, '0s', '-0.500s', '3.000000001s'),
      wrapped: fc.option(long),
      any: fc.constantFrom(null, {}, { a: [0, '', false, null, { b: 1.5 }] }),
      money: fc.option(decimal(30n, 2).filter((value) => !value.text.endsWith('0'))),
      one: fc.option(fc.integer()),
      other: fc.constant(null),
    };
    expectRoundTrip(fields, protobufEncoder({ schema }), protobufDecoder({ schema }));
    expectNoiseHandled(protobufDecoder({ schema }));
  });

  test.each([
    ['0a020801', 'int64 field "a_long" was written as text, bytes or a message'],
    ['3800', 'string field "text" was written as an integer'],
    ['1801', 'sfixed64 field "longs" was written as an integer'],
    ['8201040a020801', 'int64 field "value" was written as text'],
  ])('a field of another wire type is refused: %s', (hex, problem) =>
    expect(() => protobufDecoder({ schema })(Buffer.from(hex, 'hex'))).toThrow(problem),
  );

  test('groups, lists in both forms and unknown fields have the right wire types', () => {
    const text = 'syntax = "proto2"; message M { optional group G = 1 { repeated int32 n = 2; } }';
    expect(protobufDecoder({ schema: { text } })(Buffer.from('0b1001120202030c2001', 'hex'))).toBe(
      '{"g":{"n":[1,2,3]}}',
    );
  });

  test('maps and zeros are written as the library writes them', () => {
    const small = { text: 'syntax = "proto3"; message M { int32 zero = 1; map<string, int32> counts = 2; }' };
    const theirs = protobuf
      .parse(small.text)
      .root.lookupType('M')
      .encode({ counts: { a: 0, b: 2 } })
      .finish();
    expect(protobufEncoder({ schema: small })('{"zero":0,"counts":{"a":0,"b":2}}')).toEqual(theirs);
  });

  test.each([
    ['{"unsigned":-1}', 'an unsigned integer'],
    ['{"one":1,"other":"x"}', 'only one of them'],
    ['{"side":"UP"}', 'a value of Side'],
    ['{"nope":1}', '"nope" is not in the schema'],
  ])('refuses %s', (json, problem) => expect(() => protobufEncoder({ schema })(json)).toThrow(problem));
});

const FILES = {
  'a.avsc': `\ufeff${JSON.stringify(record('Order', { id: 'long' }))}`,
  'a.proto':
    'syntax = "proto3";\r\nimport "id.proto";\r\nmessage Other {}\r\nmessage Order { int64 id = 1; }',
  'id.proto': 'syntax = "proto3"; // Lines end as on an old Mac.\rmessage Id { int64 id = 1; }',
  'a.json':
    '{"$schema":"https://json-schema.org/draft/2020-12/schema","type":"object","properties":{"id":{"type":"integer"}}}',
};

test.each([
  ['avro', 'a.avsc', {}],
  ['protobuf', 'a.proto', { messageType: 'Order' }],
  ['json-schema', 'a.json', {}],
])('format and parse carry keys and values of %s, and fail a bad message alone', async (kind, file, more) => {
  const options = {
    format: kind,
    schema: join(scratchDirectory(FILES), file),
    ...more,
    keyFormat: 'avro',
    keySchema: '{"type":"long"}',
  };
  const good = new Message('{"id":9007199254740993}', undefined, '-9007199254740993');
  const written = await runApp(format, options, ['{"id":"x"}', good]);
  expect(written.deadLetters.map(({ error }) => error)).toEqual([expect.stringContaining('id')]);
  const read = await runApp(parse, options, [new Message(Buffer.of(0, 0, 0, 0, 1, 2)), ...written.outputs]);
  expect([texts(read.outputs), read.outputs[0].key]).toEqual([[good.text()], good.key]);
  expect(read.deadLetters.map(({ error }) => error)).toEqual([
    expect.stringContaining('give --schema-registry'),
  ]);
});

test.each([
  [{ format: 'avro' }, 'needs --schema or --schema-registry'],
  [{ schema: 'a.avsc' }, 'needs --format=avro'],
  [{ format: 'avro', schema: '{"type":"lung"}' }, 'lung'],
  [{ format: 'protobuf', schema: 'missing.proto' }, 'missing.proto cannot be used'],
])('parse refuses %j', (options, problem) => expect(runApp(parse, options, [])).rejects.toThrow(problem));

test('a Protobuf string that is cut short or is not UTF-8 is refused', () => {
  const decode = protobufDecoder({ schema: { text: 'syntax = "proto3"; message A { string s = 1; }' } });
  expect(decode(Buffer.from('\n\x02é'))).toBe('{"s":"é"}');
  expect(() => decode(Buffer.from('\n\x0bhello'))).toThrow('no Protobuf message');
  expect(() => decode(Buffer.of(10, 2, 0xc3, 0x28))).toThrow('not utf-8');
});
