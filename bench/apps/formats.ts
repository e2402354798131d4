// Each format beside a bare loop over its library, which turns the same records into JSON or back. Numbers and times
// are as the library gives them, so a bare loop does less than the app, which keeps them exact and checks them.
import { createReadStream } from 'node:fs';
import { open, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { createGunzip, gzip } from 'node:zlib';
import { DuckDBInstance } from '@duckdb/node-api';
import { Ajv } from 'ajv';
import avsc, { type Schema } from 'avsc';
import { XMLParser } from 'fast-xml-parser';
import protobuf from 'protobufjs';
import format from '../../apps/processors/format.ts';
import parse from '../../apps/processors/parse.ts';
import fileSink from '../../apps/sinks/file.ts';
import fileSource from '../../apps/sources/file.ts';
import { compressZstd, inflateZstd } from '../../core/zstd.ts';
import type { TestOptions } from '../../runtime/testing.ts';
import type { StreamApp } from '../../sdk/define.ts';
import { handlingRate, inDirectory, readingRate, withStage } from './support/stage.ts';
import {
  batchesOf,
  type Case,
  linesOf,
  loopRate,
  rateOf,
  secondRate,
  splitWarming,
  toPage,
} from './support/timing.ts';

const COUNT = 100_000;
const CITIES = ['Köln', 'Lyon', 'San José', 'Leeds', '京都'];

const orderOf = (id: number) => ({
  id: id * 7919,
  city: CITIES[id % 5]!,
  amount: ((id * 37) % 10_000) / 100,
  paid: id % 3 > 0,
  note: `order ${id.toString(36)} ${'n'.repeat(id % 90)}`,
  items: Array.from({ length: 1 + (id % 3) }, (_, at) => ({ sku: `a-${(id + at) % 997}`, count: at + 1 })),
});
type Order = ReturnType<typeof orderOf>;
const ordersAs = <T>(show: (order: Order) => T) =>
  Array.from({ length: COUNT }, (_, id) => show(orderOf(id)));
const json = () => ordersAs((order) => JSON.stringify(order));

const record = (name: string, fields: object) => ({
  type: 'record',
  name,
  fields: Object.entries(fields).map(([name, type]) => ({ name, type })),
});
const items = { type: 'array', items: record('Item', { sku: 'string', count: 'int' }) };
const AVRO = record('Order', {
  id: 'long',
  city: 'string',
  amount: 'double',
  paid: 'boolean',
  note: ['null', 'string'],
  items,
});
const PROTO = `syntax = "proto3";
  message Order { int64 id = 1; string city = 2; double amount = 3; bool paid = 4; optional string note = 5; repeated Item items = 6; }
  message Item { string sku = 1; int32 count = 2; }`;
const JSON_SCHEMA = {
  type: 'object',
  required: ['id'],
  properties: { id: { type: 'integer' }, city: { type: 'string' }, items: { type: 'array' } },
};
const ACCESS =
  /^(?<client>\S+) (?<ident>\S+) (?<user>\S+) \[(?<time>[^\]]+)\] "(?<method>\S+) (?<path>\S+) (?<protocol>\S+)" (?<status>\d+) (?<bytes>\d+) "(?<referer>[^"]*)" "(?<userAgent>[^"]*)"/;

const accessLines = () =>
  ordersAs(
    ({ id, city, note }) =>
      `10.0.${id % 256}.7 - - [02/Mar/2026:13:55:${10 + (id % 50)} +0100] "GET /orders/${id} HTTP/1.1" 200 ${id % 9000} "-" "${city} ${note}"`,
  );
const logfmtLines = () =>
  ordersAs(
    ({ id, city, amount, paid, note }) =>
      `id=${id} city="${city}" amount=${amount} paid=${paid} note="${note}"`,
  );
const xmlDocuments = () =>
  ordersAs(
    ({ id, city, note, items }) =>
      `<order id="${id}"><city>${city}</city><note>${note}</note>${items.map(({ sku }) => `<item>${sku}</item>`).join('')}</order>`,
  );

/** A stage is given bytes and gives bytes, so the bare loop is too. */
function converting(
  app: StreamApp,
  options: TestOptions & { format: string },
  input: () => (string | Buffer)[],
  convert: (record: Buffer) => string | Uint8Array,
): Case {
  const loop = (records: Buffer[]) => {
    for (const page of batchesOf(records, 1000)) {
      const outputs = page.map(convert);
      if (typeof outputs[0] === 'string') toPage(outputs as string[]);
      else Buffer.concat(outputs as Uint8Array[]);
    }
  };
  return {
    app: `${app.name} (${options.format})`,
    async run() {
      const records = input().map((each) => Buffer.from(each));
      const [warming, timed] = splitWarming(records);
      loop(warming);
      const bare = await rateOf(timed.length, () => loop(timed));
      return { millrace: await handlingRate(app, options, records, COUNT), bare };
    },
  };
}

function recordCases(): Case[] {
  const avro = avsc.Type.forSchema(AVRO as Schema);
  const proto = protobuf.parse(PROTO).root.lookupType('Order');
  const isValid = new Ajv().compile(JSON_SCHEMA);
  const xml = new XMLParser({ ignoreAttributes: false, parseTagValue: false });
  const toProto = (order: object) => proto.encode(proto.fromObject(order)).finish() as Buffer;
  const [asAvro, asProto] = [
    { format: 'avro', schema: JSON.stringify(AVRO) },
    { format: 'protobuf', schema: PROTO },
  ];
  const read = (bytes: Buffer) => JSON.parse(bytes.toString()) as object;
  const groups = (line: Buffer) => JSON.stringify(ACCESS.exec(line.toString())!.groups);
  const pairs = (line: Buffer) =>
    [...line.toString().matchAll(/(\w+)=(?:"([^"]*)"|(\S*))/g)].map(([, key, text, word]) => [
      key,
      text ?? word,
    ]);
  return [
    converting(
      parse,
      asAvro,
      () => ordersAs((order) => avro.toBuffer(order)),
      (bytes) => JSON.stringify(avro.fromBuffer(bytes)),
    ),
    converting(format, asAvro, json, (bytes) => avro.toBuffer(read(bytes))),
    converting(
      parse,
      asProto,
      () => ordersAs(toProto),
      (bytes) => JSON.stringify(proto.toObject(proto.decode(bytes), { longs: Number, defaults: true })),
    ),
    converting(format, asProto, json, (bytes) => toProto(read(bytes))),
    converting(parse, { format: 'json-schema', schema: JSON.stringify(JSON_SCHEMA) }, json, (bytes) =>
      isValid(read(bytes)) ? bytes : Buffer.alloc(0),
    ),
    converting(parse, { format: 'xml' }, xmlDocuments, (bytes) => JSON.stringify(xml.parse(bytes))),
    converting(parse, { format: 'logfmt' }, logfmtLines, (line) =>
      JSON.stringify(Object.fromEntries(pairs(line))),
    ),
    converting(parse, { format: 'access-log' }, accessLines, groups),
    converting(parse, { format: 'regex', pattern: ACCESS.source }, accessLines, groups),
  ];
}

const COMPRESSIONS = {
  gzip: { pack: promisify(gzip), unpack: (path: string) => createReadStream(path).pipe(createGunzip()) },
  zstd: { pack: compressZstd, unpack: (path: string) => inflateZstd(createReadStream(path)) },
};

const readingLines = (path: string) =>
  readingRate(fileSource, { path, mode: 'lines', settleTime: 0, watch: false }, COUNT);

const compressionCases = Object.entries(COMPRESSIONS).flatMap(([compression, { pack, unpack }]): Case[] => [
  {
    app: `file sink (${compression})`,
    run: () =>
      inDirectory(async (directory) => {
        const [texts, file] = [json(), await open(join(directory, 'theirs'), 'a')];
        const append = async (page: Buffer) =>
          file.write(await pack(toPage(linesOf(page)))).then(() => file.datasync());
        return {
          bare: await loopRate(texts, append, 5000).finally(() => file.close()),
          millrace: await handlingRate(fileSink, { directory, compression }, texts),
        };
      }),
  },
  {
    app: `file source (${compression})`,
    run: () =>
      inDirectory(async (directory) => {
        const path = join(directory, 'orders');
        await writeFile(path, await pack(toPage(json())));
        const bare = await secondRate(COUNT, async () => {
          for await (const piece of unpack(path)) toPage(linesOf(piece as Buffer));
        });
        return { millrace: await readingLines(path), bare };
      }),
  },
]);

/** The bare loop makes each page durable, as a sink must before it acknowledges, and leaves all else to DuckDB. */
async function parquetRates(directory: string) {
  const duck = await (await DuckDBInstance.create(':memory:', { threads: '2' })).connect();
  const [texts, rows, path] = [json(), join(directory, 'rows'), join(directory, 'theirs.parquet')];
  const pages = [...batchesOf(texts, 5000)].map((lines) => toPage([...lines, '']));
  const writing = await secondRate(COUNT, async () => {
    const file = await open(rows, 'w');
    for (const page of pages) await file.write(page).then(() => file.datasync());
    await file.close();
    await duck.run(`COPY (FROM read_json('${rows}')) TO '${path}'`);
  });
  const reading = () =>
    secondRate(COUNT, async () => {
      for await (const page of (await duck.stream(`SELECT to_json(row) FROM '${path}' AS row`)).yieldRows())
        toPage(page.flat() as string[]);
    });
  return { texts, path, writing, reading };
}

const parquetCases: Case[] = [
  {
    app: 'file sink (parquet)',
    run: () =>
      inDirectory(async (directory) => {
        const { texts, writing } = await parquetRates(directory);
        const write = () =>
          withStage(fileSink, { directory, format: 'parquet' }, ({ prepare, finish }) => {
            const send = prepare(texts);
            return rateOf(COUNT, () => send().then(finish));
          });
        return { millrace: await write().then(write), bare: writing };
      }),
  },
  {
    app: 'file source (parquet)',
    run: () =>
      inDirectory(async (directory) => {
        const { path, reading } = await parquetRates(directory);
        return { bare: await reading(), millrace: await readingLines(path) };
      }),
  },
];

export const cases: Case[] = [...recordCases(), ...compressionCases, ...parquetCases];
