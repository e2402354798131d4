// The apps that only compute. Each bare loop turns a page of lines into the lines that the app sends, with the
// headers that it sets, and keeps no state that would survive a crash.
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { parse as parseCsv } from 'csv-parse/sync';
import { stringify } from 'csv-stringify/sync';
import aggregator from '../../apps/processors/aggregator.ts';
import bridge from '../../apps/processors/bridge.ts';
import dedupe from '../../apps/processors/dedupe.ts';
import filter from '../../apps/processors/filter.ts';
import format from '../../apps/processors/format.ts';
import headerEnricher from '../../apps/processors/header-enricher.ts';
import headerFilter from '../../apps/processors/header-filter.ts';
import lookup from '../../apps/processors/lookup.ts';
import parse from '../../apps/processors/parse.ts';
import script from '../../apps/processors/script.ts';
import splitter from '../../apps/processors/splitter.ts';
import strip from '../../apps/processors/strip.ts';
import throttle from '../../apps/processors/throttle.ts';
import transform from '../../apps/processors/transform.ts';
import validate from '../../apps/processors/validate.ts';
import analytics from '../../apps/sinks/analytics.ts';
import router from '../../apps/sinks/router.ts';
import throughput from '../../apps/sinks/throughput.ts';
import type { StreamApp } from '../../sdk/define.ts';
import type { TestOptions } from '../../runtime/testing.ts';
import { handlingRate, inDirectory } from './support/stage.ts';
import { type Case, linesOf, loopRate, toPage } from './support/timing.ts';

const COUNT = 200_000;
const NOTE = 'n'.repeat(100);
const COLUMNS = ['id', 'amount', 'note'];

const orderOf = (id: number) => ({
  id,
  side: id % 3 ? 'left' : 'right',
  amount: id % 200,
  items: [
    { sku: `a-${id}`, count: 1 },
    { sku: 'b-7', count: 2 },
  ],
  note: NOTE,
});
type Order = ReturnType<typeof orderOf>;

const json = () => Array.from({ length: COUNT }, (_, id) => JSON.stringify(orderOf(id)));
const csv = () => Array.from({ length: COUNT }, (_, id) => `${id},${id % 200},"${NOTE}, quoted"`);
const read = (text: string) => JSON.parse(text) as Order;

type Loop = (texts: string[]) => string[];

const each =
  (work: (text: string) => string): Loop =>
  (texts) =>
    texts.map(work);
const keeping =
  (isKept: (order: Order) => boolean): Loop =>
  (texts) =>
    texts.filter((text) => isKept(read(text)));
const sending =
  (work: (text: string, send: (output: string) => void) => unknown): Loop =>
  (texts) => {
    const outputs: string[] = [];
    const send = (output: string) => outputs.push(output);
    for (const text of texts) work(text, send);
    return outputs;
  };

function splitting(text: string, send: (output: string) => void): void {
  const [{ items }, correlationId] = [read(text), crypto.randomUUID()];
  items.forEach((item, at) =>
    send(
      JSON.stringify({ correlationId, sequenceSize: items.length, sequenceNumber: at + 1 }) +
        JSON.stringify(item),
    ),
  );
}

function aggregating(): Loop {
  const groups = new Map<number, Order[]>();
  return sending((text, send) => {
    const order = read(text);
    const group = groups.get(order.amount) ?? groups.set(order.amount, []).get(order.amount)!;
    if (group.push(order) === 10) send(JSON.stringify(group.splice(0)));
  });
}

function deduping(): Loop {
  const seen = new Set<string>();
  return keeping(({ id }) => seen.size < seen.add(String(id)).size);
}

function counting(): Loop {
  const counts = new Map<string, number>();
  return sending((text) => {
    const { side } = read(text);
    counts.set(side, (counts.get(side) ?? 0) + 1);
  });
}

const routing: Loop = (texts) => {
  const sides: Record<string, string[]> = { left: [], right: [] };
  for (const text of texts) sides[read(text).side]!.push(text);
  return Object.values(sides).flat();
};

const TABLE: [app: StreamApp, options: TestOptions, bare: Loop, input?: () => string[]][] = [
  [bridge, {}, (texts) => texts],
  [filter, { expression: 'payload.amount > 100' }, keeping(({ amount }) => amount > 100)],
  [validate, { 'error.positive': 'payload.amount >= 0' }, keeping(({ amount }) => amount >= 0)],
  [transform, { expression: '{id: payload.id}' }, each((text) => JSON.stringify({ id: read(text).id }))],
  [script, { script: 'JSON.parse(payload).amount * 2' }, each((text) => String(read(text).amount * 2))],
  [
    headerEnricher,
    { headers: 'side=payload.side' },
    each((text) => JSON.stringify({ side: read(text).side }) + text),
  ],
  [headerFilter, { remove: 'http_*' }, (texts) => texts],
  [splitter, { expression: 'payload.items' }, sending(splitting)],
  [aggregator, { correlation: 'payload.amount', release: 'size() == 10' }, aggregating()],
  [dedupe, { key: 'payload.id' }, deduping()],
  [strip, {}, each((text) => text.trim())],
  [throttle, { rate: 1e9 }, (texts) => texts.filter(() => performance.now() > 0)],
  [
    parse,
    { columns: COLUMNS },
    (lines) => parseCsv(lines.join('\n'), { columns: COLUMNS }).map((row) => JSON.stringify(row)),
    csv,
  ],
  [
    format,
    { columns: COLUMNS, header: false },
    (texts) => stringify(texts.map(read), { columns: COLUMNS, eof: false }).split('\n'),
  ],
  [router, { expression: 'payload.side' }, routing],
  [analytics, { 'tag.expression.side': 'payload.side' }, counting()],
  [throughput, { reportEveryMs: 600_000 }, sending((text) => Buffer.byteLength(text))],
];

export const cases: Case[] = TABLE.map(([app, options, loop, input = json]) => ({
  app: app.name,
  async run() {
    const texts = input();
    let outputs = 0;
    const bare = await loopRate(texts, (page) => {
      const lines = loop(linesOf(page));
      outputs += lines.length;
      return toPage(lines);
    });
    return { millrace: await handlingRate(app, options, texts, outputs), bare };
  },
}));

cases.push({
  app: 'lookup (file)',
  run: () =>
    inDirectory(async (directory) => {
      const rates = Array.from({ length: 200 }, (_, amount) => ({
        amount,
        fee: amount / 8,
        tier: `t${amount % 7}`,
      }));
      const table = join(directory, 'rates.json');
      writeFileSync(table, JSON.stringify(rates));
      const byAmount = new Map(rates.map((rate) => [rate.amount, rate]));
      const enrich = each((text) => {
        const order = read(text);
        return JSON.stringify({ ...order, lookup: byAmount.get(order.amount) });
      });
      const texts = json();
      return {
        millrace: await handlingRate(lookup, { table, key: 'payload.amount', missing: 'fail' }, texts, COUNT),
        bare: await loopRate(texts, (page) => toPage(enrich(linesOf(page)))),
      };
    }),
});
