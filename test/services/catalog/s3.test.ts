import { once } from 'node:events';
import { readdirSync, readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { DuckDBInstance } from '@duckdb/node-api';
import { XMLParser } from 'fast-xml-parser';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import sink from '../../../apps/sinks/s3.ts';
import source from '../../../apps/sources/s3.ts';
import { createS3Client } from '../../../connectors/s3/index.ts';
import { runApp } from '../../../runtime/testing.ts';
import { writeDurably } from '../../../sdk/kit/files/index.ts';
import { crashing, numbers, startPair } from '../../simulation/real-apps.ts';
import { numbered, scratchDirectory, started, texts } from '../../support/apps.ts';
import { pythonWith } from '../rigs/python.ts';
import { startS3 } from '../rigs/s3.ts';
import { exampleOptions, expectHeldBack, faultyNetwork } from './storage-support.ts';
import { remoteContract } from './remote-contract.ts';

let rig;
beforeAll(async () => void (rig = await startS3()));
afterAll(() => rig?.stop());

const parser = new XMLParser({
  parseTagValue: false,
  htmlEntities: true,
  isArray: (name) => name === 'Contents',
});

async function open() {
  const bucket = await rig.createBucket();
  return {
    bucket,
    reading: { ...rig.options, remoteDir: bucket },
    writing: { ...rig.options, bucket },
    naming: 'key-expression',
    put: (name, content) => rig.request('PUT', `${bucket}/${name}`, content),
    get: async (name) => Buffer.from(await (await rig.request('GET', `${bucket}/${name}`)).arrayBuffer()),
    names: async () => {
      const { Contents = [] } = parser.parse(
        await (await rig.request('GET', bucket)).text(),
      ).ListBucketResult;
      return Contents.map(({ Key }) => Key).sort();
    },
    async behindProxy() {
      const network = await faultyNetwork(rig.port);
      return { network, through: { endpoint: `http://127.0.0.1:${network.port}` } };
    },
  };
}

remoteContract(source, sink, open);

test('a folder is listed past its first page, under the names that Spring gave the options', async () => {
  const { bucket, writing, put } = await open();
  await put('elsewhere', 'x');
  await runApp(sink, { ...writing, keyExpression: "'in box/' + payload" }, numbered(1010));
  const { outputs } = await runApp(source, {
    's3.supplier.remote-dir': `s3://${bucket}/in box/`,
    's3.supplier.list-only': true,
    'spring.cloud.aws.credentials.access-key': rig.options.accessKey,
    'cloud.aws.credentials.secretKey': rig.options.secretKey,
    'spring.cloud.aws.region.static': 'us-east-1',
    'spring.cloud.aws.s3.endpoint': rig.options.endpoint,
    'spring.cloud.aws.s3.path-style-access-enabled': true,
    watch: false,
  });
  expect(outputs).toHaveLength(1010);
  expect(outputs[0].json()).toMatchObject({ bucketName: bucket, key: 'in box/0', size: 1 });
});

test('an object is decompressed as its Content-Encoding says, unless a .gz file is sent whole', async () => {
  const { bucket, reading } = await open();
  const { send } = await createS3Client(rig.options);
  const [body, headers] = [gzipSync('1\n2\n'), { 'content-encoding': 'gzip' }];
  for (const key of ['a.txt', 'b.gz'])
    await (await send({ method: 'PUT', bucket, key, headers, body })).bytes();
  const read = async (mode) => (await runApp(source, { ...reading, mode, watch: false })).outputs;
  expect(texts(await read('lines'))).toEqual(['1', '2', '1', '2']);
  expect((await read('contents')).map((message) => message.bytes())).toEqual([Buffer.from('1\n2\n'), body]);
});

test('wrong keys stop the source, and hold the sink back', async () => {
  const { reading, writing } = await open();
  await expect(runApp(source, { ...reading, secretKey: 'wrong' })).rejects.toThrow('SignatureDoesNotMatch');
  const app = await started(sink, { ...writing, secretKey: 'wrong' });
  await app.send('kept');
  await expectHeldBack(app);
});

// AWS holds such keys, but SeaweedFS does not, so a few lines stand in for it.
test('keys that would leave the bucket or the local directory are neither fetched nor written', async () => {
  const keys = ['../other/secret', '/absolute', 'a/../../up', 'a\\..\\..\\up', 'z/fine'];
  const listing = keys.map((key) => `<Contents><Key>${key}</Key><Size>1</Size><ETag>e</ETag></Contents>`);
  const asked = [];
  const server = createServer(({ url }, response) => {
    asked.push(url);
    response.end(
      url.includes('list-type') ? `<ListBucketResult>${listing.join('')}</ListBucketResult>` : 'x',
    );
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void server.close());
  const [endpoint, above] = [`http://127.0.0.1:${server.address().port}`, scratchDirectory()];
  const app = await started(source, { ...rig.options, endpoint, localDir: join(above, 'local') });
  await expect.poll(() => texts(app.outputs)).toEqual(['x']);
  expect(app.log.filter((line) => line.includes('leaves its directory'))).toHaveLength(4);
  expect(asked.filter((url) => !/^\/bucket[/?]/.test(url) || url.includes('/../'))).toEqual([]);
  expect(readdirSync(above, { recursive: true, encoding: 'utf8' }).sort()).toEqual([
    'local',
    'local/z',
    'local/z/fine',
  ]);
});

test('the examples run', async () => {
  await Promise.all(['archive', 'exports'].map((bucket) => rig.request('PUT', bucket)));
  await rig.request('PUT', 'exports/daily/a.csv', '{"id":7}');
  const { outputs } = await runApp(source, exampleOptions(source, { ...rig.options, watch: false }));
  await runApp(sink, exampleOptions(sink, rig.options), outputs);
  expect(await (await rig.request('GET', 'archive/orders/7.json')).text()).toBe('{"id":7}');
});

test('two instances that crash write each row to Parquet once, and the source reads it', async () => {
  const { bucket, names, reading } = await open();
  const options = {
    ...rig.options,
    bucket: `${bucket}/lake`,
    format: 'parquet',
    rollSize: 1500,
    rollInterval: 100,
  };
  const crashes = crashing('sink', /before ack/, 2, 3);
  await (await startPair(numbers(400), { app: sink, options, count: 2 }, crashes)).drained();
  await expect
    .poll(async () => (await names()).filter((name) => !name.endsWith('.parquet')))
    .toEqual(['lake/.millrace/s.sink/head']);
  const { outputs } = await runApp(source, { ...reading, mode: 'lines', watch: false });
  expect(outputs.map((row) => row.json().id).sort((a, b) => a - b)).toEqual(numbered(400).map(Number));
  expect(crashes.crashes).toBeGreaterThan(0);
});

test('an object is compressed, and its lines are read back', async () => {
  const { writing, reading, names } = await open();
  await runApp(sink, { ...writing, keyExpression: "'a.txt'", compression: 'zstd' }, ['one\ntwo']);
  const { outputs } = await runApp(source, { ...reading, mode: 'lines', watch: false });
  expect([await names(), texts(outputs)]).toEqual([['a.txt.zst'], ['one', 'two']]);
});

test("pyarrow and DuckDB read our Parquet with the right types, and we read pyarrow's", async () => {
  const { writing, reading, names, get, put } = await open();
  const row = `{"id":9007199254740993,"sum":19.90,"share":0.5,"at":"2026-03-01T13:00:00.000001+01:00","local":"2026-03-01 13:00:00",
    "day":"1969-12-31","blob":"/w==","ok":true,"items":[{"sku":"Köln"}],"region":"eu/west"}`;
  const types = 'sum:decimal(12,2),at:timestamp,local:timestamp,day:date,blob:bytes';
  await runApp(sink, { ...writing, format: 'parquet', types, partitionBy: 'region' }, [row]);
  const name = (await names()).find((each) => each.endsWith('.parquet'));
  const [lake, theirs] = [scratchDirectory(), join(scratchDirectory(), 'theirs')];
  await writeDurably(join(lake, name), await get(name), false);

  const python = await pythonWith('pyarrow==27.0.0');
  const seen = JSON.parse(await python(join(import.meta.dirname, 'pyarrow-client.py'), lake, theirs));
  const duck = await (await (await DuckDBInstance.create()).connect()).run(`FROM '${lake}/*/*.parquet'`);
  const columns = duck
    .columnNames()
    .map((column, at) => [column, String(duck.columnType(at)), seen.types[column], seen.rows[0][column]]);
  expect(columns).toEqual([
    ['id', 'BIGINT', 'int64', '9007199254740993'],
    ['sum', 'DECIMAL(12,2)', 'decimal128(12, 2)', '19.90'],
    ['share', 'DOUBLE', 'double', '0.5'],
    ['at', 'TIMESTAMP WITH TIME ZONE', 'timestamp[us, tz=UTC]', '2026-03-01 12:00:00.000001+00:00'],
    ['local', 'TIMESTAMP', 'timestamp[us]', '2026-03-01 13:00:00'],
    ['day', 'DATE', 'date32[day]', '1969-12-31'],
    ['blob', 'BLOB', 'binary', "b'\\xff'"],
    ['ok', 'BOOLEAN', 'bool', 'True'],
    ['items', 'STRUCT("sku" VARCHAR)[]', 'list<element: struct<sku: string>>', "[{'sku': 'Köln'}]"],
    ['region', 'VARCHAR', expect.stringContaining('string'), 'eu/west'],
  ]);

  await put('theirs', readFileSync(theirs));
  const { outputs } = await runApp(source, {
    ...reading,
    filenamePattern: 'theirs',
    mode: 'lines',
    watch: false,
  });
  expect(texts(outputs)).toEqual([
    '{"unsigned":18446744073709551615,"float":0.1,"sum":12345678901234567890.10,"local":"1970-01-01T00:00:00.000000001",' +
      '"zoned":"1970-01-01T00:00:00.000001001Z","clock":"00:00:00.000001","map":{"1":[null,"/w=="]},"none":null,"side":"L"}',
  ]);
});
