// `window` and `join`. Each bare loop keeps its windows or rows in a map that would not survive a crash.
import join from '../../apps/processors/join.ts';
import window from '../../apps/processors/window.ts';
import { expectSent, handlingRate, withStage } from './support/stage.ts';
import { batchesOf, type Case, linesOf, loopRate, rateOf, splitWarming, toPage } from './support/timing.ts';

const COUNT = 200_000;
const CUSTOMERS = 200;
const WINDOW_MS = 10_000;
const PAGE = 5000;
const NOTE = 'n'.repeat(100);

const orderOf = (id: number) => ({ id, customer: id % CUSTOMERS, at: id, cents: id % 9973, note: NOTE });
const read = (text: string) => JSON.parse(text) as ReturnType<typeof orderOf>;
const orders = (count: number) => Array.from({ length: count }, (_, id) => JSON.stringify(orderOf(id)));

function totalling(): (page: Buffer) => Buffer {
  const totals = new Map<number, { key: number; start: number; total: number }>();
  return (page) => {
    const closed: string[] = [];
    for (const { customer, at, cents } of linesOf(page).map(read)) {
      const [start, open] = [at - (at % WINDOW_MS), totals.get(customer)];
      if (open?.start === start) open.total += cents;
      else totals.set(customer, { key: customer, start, total: cents });
      if (open && open.start !== start) closed.push(JSON.stringify(open));
    }
    return toPage(closed);
  };
}

function pairing(): (page: Buffer) => Buffer {
  const waiting = new Map<number, string>();
  return (page) => {
    const pairs: string[] = [];
    for (const text of linesOf(page)) {
      const { id } = read(text);
      if (waiting.has(id)) pairs.push(`{"left":${waiting.get(id)},"right":${text}}`);
      if (!waiting.delete(id)) waiting.set(id, text);
    }
    return toPage(pairs);
  };
}

/** Each page goes to both inputs, so every message finds one partner. */
function joiningRate(texts: string[]): Promise<number> {
  const options = { with: 'second', key: 'payload.id', time: 'payload.at', within: '1s', lateness: '1s' };
  return withStage(join, options, async ({ counters, prepare, finish }) => {
    const prepareBoth = (payloads: string[]) => {
      const sends = [...batchesOf(payloads, PAGE)].flatMap((page) => [
        prepare(page),
        prepare(page, 'second'),
      ]);
      return async () => {
        for (const send of sends) await send();
      };
    };
    const [warming, timed] = splitWarming(texts);
    await prepareBoth(warming)();
    const rate = await rateOf(2 * timed.length, prepareBoth(timed));
    await finish();
    expectSent(join, counters, texts.length);
    return rate;
  });
}

export const cases: Case[] = [
  {
    app: 'window',
    async run() {
      const texts = orders(COUNT);
      const options = {
        key: 'payload.customer',
        time: 'payload.at',
        size: WINDOW_MS,
        'compute.total': 'sum(payload.cents)',
      };
      const millrace = await handlingRate(window, options, texts, (CUSTOMERS * COUNT) / WINDOW_MS);
      return { millrace, bare: await loopRate(texts, totalling()) };
    },
  },
  {
    app: 'join',
    async run() {
      const texts = orders(COUNT / 2);
      const bothInputs = [...batchesOf(texts, PAGE)].flatMap((page) => [...page, ...page]);
      return { millrace: await joiningRate(texts), bare: await loopRate(bothInputs, pairing()) };
    },
  },
];
