import { readFileSync } from 'node:fs';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { Decimal, parseJson, stringifyJson } from '../../core/json/index.ts';
import { literal, openEngine } from './engine.ts';
import { ParquetColumns, readParquet, writeParquet } from './index.ts';

async function rowsOf(file: Buffer, path?: string) {
  const rows = [];
  for await (const page of readParquet([file], path)) rows.push(...page);
  return rows;
}

async function roundTrip(rows: string[], types: string[] = []) {
  const columns = new ParquetColumns(types);
  const refused = [];
  const lines = rows.flatMap((row) => {
    try {
      return `${columns.add(parseJson(row), row)}\n`;
    } catch (error) {
      refused.push(error.message);
      return [];
    }
  });
  const file = await writeParquet([Buffer.from(lines.join(''))], columns.type);
  return { file, refused, rows: await rowsOf(file) };
}

test('values of every type come back as they were', async () => {
  const orNull = (values) => fc.option(values, { freq: 8 });
  const time = fc
    .date({ min: new Date('0001-01-01'), max: new Date('9999-12-31'), noInvalidDate: true })
    .map((date) => date.toISOString());
  const text = fc.oneof(fc.string({ unit: 'binary' }), fc.string({ unit: 'binary-ascii' }));
  const decimal = (digits, scale) =>
    fc.bigInt({ min: 1n - 10n ** digits, max: 10n ** digits - 1n }).map((units) => Decimal.of(units, scale));
  const fields = {
    long: fc.bigInt({ min: -(2n ** 63n), max: 2n ** 63n - 1n }),
    double: fc.double().map((value) => (value === 0 ? 0 : value)),
    money: decimal(38n, 9),
    share: decimal(3n, 3),
    'it\'s "x"': text,
    yes: fc.boolean(),
    day: time.map((iso) => iso.slice(0, 10)),
    at: time.map((iso) => iso.replace('Z', '007Z')),
    local: time.map((iso) => iso.slice(0, 19)),
    blob: fc.uint8Array(),
    any: fc.constantFrom({ a: [1, 'b', Decimal.from('0.12345678901234567890123')] }, 'text', 7),
    nested: fc.record({ list: fc.array(orNull(fc.record({ name: text, sums: fc.array(decimal(20n, 2)) }))) }),
  };
  const types =
    'double:double,money:decimal(38,9),share:decimal(3,3),day:date,at:timestamp,local:timestamp,blob:bytes,any:json';
  const row = fc.record(
    Object.fromEntries(Object.entries(fields).map(([name, values]) => [name, orNull(values)])),
  );
  const given = fc.sample(row, { seed: 1, numRuns: 300 }).map((each) => stringifyJson(each));
  const { rows, refused } = await roundTrip(given, types.split(','));
  expect(refused).toEqual([]);
  // A decimal comes back with the scale of its column, and a double in DuckDB's spelling.
  const byValue = (json) => {
    const { double, ...rest } = parseJson(json);
    const exact = (value) =>
      value instanceof Decimal || /^(number|bigint)$/.test(typeof value)
        ? Decimal.from(value).round(30).text
        : value;
    return [
      Number(double),
      stringifyJson(
        Object.entries(rest).sort(([a], [b]) => a.localeCompare(b)),
        { replace: exact },
      ),
    ];
  };
  expect(rows.map(byValue)).toEqual(given.map(byValue));
});

test('columns are added and widened, and a row that is refused leaves no trace in them', async () => {
  const { rows, refused } = await roundTrip([
    '{"a":1,"b":9007199254740993,"c":null,"e":{}}',
    '{"new":1,"a":"one"}',
    '{"a":1.5,"b":0.25,"c":[true],"d":"2026-01-01"}',
    '{"A":1}',
    '{"a":0.12345678901234567890}',
    '{"d":"\\ud800"}',
    '[1]',
  ]);
  expect(rows).toEqual([
    '{"a":1.0,"b":9007199254740993.000000000000000000,"c":null,"e":{},"d":null}',
    '{"a":1.5,"b":0.250000000000000000,"c":[true],"e":null,"d":"2026-01-01"}',
  ]);
  expect(refused).toEqual([
    expect.stringMatching(/"a" is "one", which is not an integer.*--types/),
    expect.stringContaining('only in letter case'),
    expect.stringContaining('a number that a double holds'),
    expect.stringContaining('"d"'),
    expect.stringContaining('not an object'),
  ]);
});

test.each([
  ['decimal(4,2)', '1.005'],
  ['decimal(4,2)', '100'],
  ['integer', '9223372036854775808'],
  ['date', '"2026-02-30"'],
  ['timestamp', '"2026-02-01T00:00:00.0000001Z"'],
])('a column of %s refuses %s', async (type, value) => {
  const { refused } = await roundTrip(['{"v":null}', `{"v":${value}}`], [`v:${type}`]);
  expect(refused).toEqual([expect.stringContaining(`"v" is ${value}`)]);
});

test('a row that DuckDB would misread or refuse is written anew', async () => {
  const { rows } = await roundTrip(['{"a":1,"a" :2,"b":[1.0]}', '{"a":1e3,"b":[9007199254740993.0]}']);
  expect(rows).toEqual([
    '{"a":2,"b":[1.000000000000000000]}',
    '{"a":1000,"b":[9007199254740993.000000000000000000]}',
  ]);
});

test('folders become fields, and a damaged file is refused', async () => {
  const { file } = await roundTrip(['{"id":1}']);
  expect(await rowsOf(file, 'a=0/lake/city=K%C3%B6ln/id=2/zip=__HIVE_DEFAULT_PARTITION__/x.parquet')).toEqual(
    ['{"id":1,"city":"Köln","zip":null}'],
  );
  await expect(rowsOf(file.subarray(0, -9))).rejects.toThrow('cannot be read as Parquet');
});

test('a decimal too wide to be read exactly is refused', async () => {
  // One row of decimal(50,2), written by pyarrow.
  const file =
    'UEFSMRUGFS4VLlwVAhUAFQIVABUEFQASHAAAAAIBAAAAAAAAAAAAAAAAAAAAAAAAAAB9FQQZLDUAGAZzY2hlbWEVAgAVDhUqFQIYBHdpZGUlChUEFWQsXBUEFWQAAAAWAhkcGRwmABwVDhklBgAZGAR3aWRlFQAWAhZeFl4mCEkcFQAVABUCADwpBhkmAAIAAAAWXhYCJggWXgAoIHBhcnF1ZXQtY3BwLWFycm93IHZlcnNpb24gMjcuMC4wGRwcAAAAkAAAAFBBUjE=';
  await expect(rowsOf(Buffer.from(file, 'base64'))).rejects.toThrow('"wide" has over 38 digits');
});

test('a number keeps its spelling in a column of text or JSON', async () => {
  const row = '{"a":19.90,"b":[{"c":1e3},{"c":2.50}],"d":{"e":1.0}}';
  const { rows } = await roundTrip([row], ['a:text', 'b.c:text', 'd:json']);
  expect(rows).toEqual(['{"a":"19.90","b":[{"c":"1e3"},{"c":"2.50"}],"d":{"e":1.0}}']);
});

test('INT96 times keep their nanoseconds and their range, and names their letter case', async () => {
  const { connection, directory, close } = await openEngine();
  await connection.run(`COPY (SELECT TIMESTAMP '2026-01-01 00:00:01' AS near, [TIMESTAMP '9999-12-31 23:59:59.5', NULL] AS far,
      [{xxa: 1, xxb: 2}] AS twins, {xxa: 3, xxA_1: 4} AS others, 5 AS xxa, 6 AS xxb)
    TO ${literal(`${directory}/file`)} (FORMAT parquet, COMPRESSION uncompressed, WRITE_TIMESTAMP_AS_INT96 true)`);
  const written = readFileSync(`${directory}/file`, 'latin1');
  await close();
  // DuckDB writes neither, so a second gains a nanosecond, and `xxb` becomes `xxA`.
  const file = written.replaceAll('\x00\xca\x9a\x3b', '\x01\xca\x9a\x3b').replaceAll('xxb', 'xxA');
  expect(await rowsOf(Buffer.from(file, 'latin1'))).toEqual([
    '{"near":"2026-01-01T00:00:01.000000001","far":["9999-12-31T23:59:59.5",null],"twins":[{"xxa":1,"xxA":2}],"others":{"xxa":3,"xxA_1":4},"xxa":5,"xxA":6}',
  ]);
});
