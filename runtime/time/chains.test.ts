import { expect, test } from 'vitest';
import { runDefinition } from '../run/index.ts';

const MINUTE = 60_000;

/** Sends each step on its own, as a live stream would. */
async function runLive(definition: string, input: object[]) {
  const [results, failed] = [[], []];
  await runDefinition({
    definition,
    input,
    isTest: true,
    clock: { time: Date.now() },
    output: (messages) => results.push(...messages.map((message) => message.json())),
    onFailed: (some) => void failed.push(...some.map(({ error }) => error)),
  });
  return { results, failed };
}

test('a window after a left join counts the messages that the join sends last', async () => {
  const input = Array.from({ length: 24 }, (_, id) => {
    const order = { payload: { id, at: id * MINUTE } };
    const payment = { payload: { id, at: id * MINUTE + 1000 }, destination: 'payments' };
    return id % 4 === 0 ? [order] : [order, payment];
  }).flat();
  const { results, failed } = await runLive(
    `http | join --with=payments --key=payload.id --time=payload.at --within=5m --type=left | bridge
     | window --time=payload.left.at --size=4m --compute.orders='count()' | log`,
    input,
  );
  expect([results.map(({ orders }) => orders), failed]).toEqual([[4, 4, 4, 4, 4, 4], []]);
});

test('a window of windows goes by the times of those windows', async () => {
  const input = Array.from({ length: 9 }, (_, at) => ({ payload: { at: at * 20 * MINUTE } }));
  const { results } = await runLive(
    `http | minutes: window --time=payload.at --size=1m --compute.n='count()'
     | hours: window --size=1h --compute.n='sum(payload.n)' | log`,
    input,
  );
  expect(results.map(({ start, n }) => [start.slice(0, 13), n])).toEqual([
    ['1970-01-01T00', 3],
    ['1970-01-01T01', 3],
    ['1970-01-01T02', 3],
  ]);
});
