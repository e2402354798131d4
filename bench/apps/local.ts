// The apps that need no service. Ours also pack, send and read back each message, which a bare loop does not.
import { createReadStream } from 'node:fs';
import { mkdtemp, open, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { parse } from 'csv-parse/sync';
import { stringify } from 'csv-stringify/sync';
import fileSink from '../../apps/sinks/file.ts';
import router from '../../apps/sinks/router.ts';
import fileSource from '../../apps/sources/file.ts';
import loadGenerator from '../../apps/sources/load-generator.ts';
import time from '../../apps/sources/time.ts';
import type { StreamApp } from '../../sdk/define.ts';
import { runApp, type TestOptions } from '../../sdk/testing.ts';
import { backlogRate, whileRunning } from './messaging/timing.ts';
import { batchesOf, rateOf, type Rates, sinkRate, sourceRate } from './storage/timing.ts';

const COUNT = 200_000;
const NOTE = 'n'.repeat(140);

interface Order {
  id: number;
  country: string;
  amount: number;
  items: number[];
}

const orderOf = (id: number) => ({
  id,
  country: id % 3 ? 'NO' : 'SE',
  amount: id % 200,
  items: [id, 7],
  note: NOTE,
});
const json = () => Array.from({ length: COUNT }, (_, id) => JSON.stringify(orderOf(id)));
const csv = () => [
  'id,amount,note',
  ...Array.from({ length: COUNT - 1 }, (_, id) => `${id},${id % 200},${NOTE}`),
];
const read = (text: string) => JSON.parse(text) as Order;

type Loop = (texts: string[]) => unknown;
const each =
  (work: (text: string, at: number) => unknown): Loop =>
  (texts) =>
    texts.map(work);
const keeping =
  (isKept: (order: Order) => boolean): Loop =>
  (texts) =>
    texts.filter((text) => isKept(read(text)));
const grouping =
  (keyOf: (order: Order) => unknown): Loop =>
  (texts) => {
    const groups = new Map<unknown, string[]>();
    for (const text of texts) {
      const key = keyOf(read(text));
      if (!groups.get(key)?.push(text)) groups.set(key, [text]);
    }
  };

const TABLE: [path: string, options: TestOptions, bare: Loop, input?: () => string[]][] = [
  ['processors/bridge', {}, each((text) => text)],
  ['processors/filter', { expression: 'payload.amount > 100' }, keeping(({ amount }) => amount > 100)],
  ['processors/validate', { 'error.positive': 'payload.amount >= 0' }, keeping(({ amount }) => amount >= 0)],
  [
    'processors/transform',
    { expression: '{id: payload.id}' },
    each((text) => JSON.stringify({ id: read(text).id })),
  ],
  [
    'processors/script',
    { script: 'JSON.parse(payload).amount * 2' },
    each((text) => String(read(text).amount * 2)),
  ],
  [
    'processors/header-enricher',
    { headers: 'country=payload.country' },
    each((text) => ({ text, country: read(text).country })),
  ],
  ['processors/header-filter', { remove: 'http_*' }, each((text) => ({ text, headers: {} }))],
  ['processors/splitter', { expression: 'payload.items' }, each((text) => read(text).items.map(String))],
  [
    'processors/aggregator',
    { correlation: 'payload.amount', release: 'size() == 10' },
    grouping(({ amount }) => amount),
  ],
  ['processors/dedupe', { key: 'payload.id' }, grouping(({ id }) => id)],
  ['processors/strip', {}, each((text) => text.trim())],
  ['processors/throttle', { rate: 1e9 }, each(() => performance.now())],
  [
    'processors/parse',
    { format: 'csv' },
    (lines) => parse(lines.join('\n'), { columns: true }).map((row) => JSON.stringify(row)),
    csv,
  ],
  [
    'processors/format',
    { format: 'csv', columns: 'id,note' },
    (texts) => stringify(texts.map(read), { columns: ['id', 'note'] }),
  ],
  [
    'sinks/analytics',
    { 'analytics.tag.expression.country': 'payload.country' },
    grouping(({ country }) => country),
  ],
  ['sinks/throughput', { reportEveryMs: 600_000 }, each((text) => Buffer.byteLength(text))],
];

const onFile = (app: string, measure: (path: string) => Promise<Rates>) => ({
  app,
  async run() {
    const directory = await mkdtemp(join(tmpdir(), 'millrace-bench-'));
    return measure(join(directory, 'orders')).finally(() => rm(directory, { recursive: true }));
  },
});

export const cases = [
  ...TABLE.map(([path, options, loop, input = json]) => ({
    app: path.split('/')[1]!,
    async run(): Promise<Rates> {
      const { default: app } = (await import(`../../apps/${path}.ts`)) as { default: StreamApp };
      const texts = input();
      // Like a stage, the loop starts from bytes.
      const payloads = texts.map((text) => Buffer.from(text));
      const bare = await rateOf(COUNT, async () => loop(payloads.map(String)));
      return { millrace: await sinkRate(app, options, texts), bare };
    },
  })),
  {
    app: 'router',
    run: () =>
      whileRunning(router, { expression: 'payload.country' }, async ({ send, sentTo, finish }) => {
        const texts = json();
        await Promise.all(['NO', 'SE'].map(sentTo));
        const bare = await rateOf(COUNT, async () => grouping(({ country }) => country)(texts));
        return { millrace: await rateOf(COUNT, () => send(texts).then(finish)), bare };
      }),
  },
  onFile('file sink', async (path) => {
    const [texts, file] = [json(), await open(`${path}.bare`, 'a')];
    const bare = await rateOf(COUNT, async () => {
      for (const batch of batchesOf(texts, 5000))
        await file.write(`${batch.join('\n')}\n`).then(() => file.datasync());
    }).finally(() => file.close());
    return { millrace: await sinkRate(fileSink, { path }, texts), bare };
  }),
  onFile('file source', async (path) => {
    await writeFile(path, json().join('\n'));
    const bare = await rateOf(COUNT, async () => {
      let rest = '';
      for await (const text of createReadStream(path, 'utf8'))
        rest = (rest + String(text)).split('\n').pop()!;
    });
    return { millrace: await sourceRate(fileSource, { path, mode: 'lines', settleTime: 0 }, COUNT), bare };
  }),
  {
    app: 'time',
    run: async (): Promise<Rates> => ({
      millrace: await backlogRate(time, { fixedDelay: 1, maxMessagesPerPoll: 10_000 }, COUNT),
      bare: await rateOf(COUNT, async () => Array.from({ length: COUNT }, () => new Date().toISOString())),
    }),
  },
  {
    app: 'load-generator',
    run: async (): Promise<Rates> => ({
      millrace: await rateOf(COUNT, () => runApp(loadGenerator, { messageCount: COUNT, messageSize: 200 })),
      bare: await rateOf(COUNT, async () =>
        Array.from({ length: COUNT }, () => Buffer.allocUnsafe(200).fill(0)),
      ),
    }),
  },
];
