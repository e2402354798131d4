// Random events, and what DuckDB makes of them in windows and joins.
import { DuckDBInstance } from '@duckdb/node-api';
import { afterAll, expect } from 'vitest';

export interface Event {
  /** Its place in the order of arrival. */
  id: number;
  key: string | number | null;
  at: number;
  amount: number | null;
  name: string | null;
}

export const [SECOND, MINUTE, HOUR, DAY] = [1000, 60_000, 3_600_000, 86_400_000];

/** Set MILLRACE_TEST_SEEDS for a longer run. */
export const SEEDS = Array.from({ length: Number(process.env.MILLRACE_TEST_SEEDS ?? 1) }, (_, seed) => seed);

export function seeded(seed: number) {
  let state = Math.imul(seed + 1, 0x9e3779b1);
  const below = (limit: number) => {
    state = (Math.imul(state, 1664525) + 1013904223) >>> 0;
    return Math.floor((state / 2 ** 32) * limit);
  };
  return { below, pick: <T>(choices: readonly T[]) => choices[below(choices.length)]! };
}

export interface Spread {
  from: number;
  span: number;
  /** Most times are a multiple of this, or a millisecond off one, so that they tie and lie on boundaries. */
  step: number;
  /** An event arrives at most this much after its time. */
  disorder: number;
}

export function randomEvents(seed: number, count: number, { from, span, step, disorder }: Spread): Event[] {
  const { below, pick } = seeded(seed);
  const events = Array.from({ length: count }, () => {
    const at = from + below(span / step) * step + pick([0, 0, 0, -1, 1, below(step)]);
    return {
      arrival: at + below(disorder),
      key: pick(['a', 'a', 'a', 'a', 'b', 'b', 7, null, `rare ${below(8)}`]),
      at,
      amount: pick([null, below(5), (below(200_000) - 50_000) / 100, below(1e9) / 1e4, 0.1]),
      name: pick([null, 'x', 'y', `n"${below(20)}`, 'long '.repeat(20) + below(3)]),
    };
  });
  return events
    .sort((a, b) => a.arrival - b.arrival)
    .map(({ key, at, amount, name }, id) => ({ id, key, at, amount, name }));
}

/** Each function as a window's option, and in SQL. */
const FUNCTIONS = {
  messages: ['count()', 'count(*)'],
  amounts: ['count(payload.amount)', 'count(amount)'],
  total: ['sum(payload.amount)', 'sum(amount)'],
  mean: ['avg(payload.amount)', 'avg(amount)'],
  least: ['min(payload.amount)', 'min(amount)'],
  greatest: ['max(payload.name)', 'max(name)'],
  opening: ['first(payload.amount)', 'first(amount ORDER BY ms, id) FILTER (amount IS NOT NULL)'],
  closing: ['last(payload.name)', 'last(name ORDER BY ms, id) FILTER (name IS NOT NULL)'],
  cheapest: [
    'minBy(payload.id, payload.amount)',
    'first(id ORDER BY amount, ms, id) FILTER (amount IS NOT NULL)',
  ],
  dearest: [
    'maxBy(payload, payload.amount)',
    'first(doc ORDER BY amount DESC, ms, id) FILTER (amount IS NOT NULL)',
  ],
  names: ['countDistinct(payload.name)', 'count(DISTINCT name)'],
  all: ['collect(payload.amount)', 'coalesce(list(amount ORDER BY ms, id) FILTER (amount IS NOT NULL), [])'],
  median: ['percentile(payload.amount, 0.5)', 'quantile_disc(amount, 0.5)'],
  high: ['percentile(payload.amount, 0.9)', 'quantile_disc(amount, 0.9)'],
  range: ['max(payload.amount) - min(payload.amount)', 'max(amount) - min(amount)'],
};
/** The relative error that each may have. The others must be exact. */
const ERRORS = { mean: 1e-12, median: 0.005, high: 0.005 };
const FIELDS = Object.entries(FUNCTIONS).map(([name, [, sql]]) => `'${name}', ${sql}`);

export const WINDOW_OPTIONS = {
  key: 'payload.key',
  time: 'payload.at',
  ...Object.fromEntries(Object.entries(FUNCTIONS).map(([name, [call]]) => [`compute.${name}`, call])),
};

const instance = await DuckDBInstance.create(':memory:', { threads: '1' });
const connection = await instance.connect();
afterAll(() => instance.closeSync());

async function query(sql: string, tables: Record<string, Event[]>) {
  for (const [name, events] of Object.entries(tables)) {
    await connection.run(
      `CREATE OR REPLACE TABLE ${name} AS
       SELECT doc, (doc->>'id')::INT AS id, nullif(doc->'key', 'null') AS key, (doc->>'at')::BIGINT AS ms,
              (doc->>'amount')::DECIMAL(18, 4) AS amount, doc->>'name' AS name
       FROM (SELECT unnest($1::JSON::JSON[]) AS doc)`,
      [JSON.stringify(events)],
    );
  }
  return (await connection.runAndReadAll(sql)).getRows().map(([json]) => JSON.parse(json as string));
}

export interface Shape {
  size?: number;
  slide?: number;
  gap?: number;
  zone?: string;
}

/** The events, each with the `opens` and `closes` of every window that holds it. */
function withBounds({ size, slide = size, gap, zone = 'UTC' }: Shape): string {
  if (gap !== undefined) {
    return `SELECT *, min(ms) OVER session AS opens, max(ms) OVER session + ${gap} AS closes
      FROM (SELECT *, count(*) FILTER (isFirst) OVER (PARTITION BY key ORDER BY ms, id) AS number
            FROM (SELECT *, ms - lag(ms) OVER (PARTITION BY key ORDER BY ms, id) >= ${gap} AS isFirst FROM events))
      WINDOW session AS (PARTITION BY key, number)`;
  }
  const instant = (local: string) => `epoch_ms(timezone('${zone}', epoch_ms(${local})))`;
  const margin = size! + (zone === 'UTC' ? 0 : DAY);
  return `SELECT * FROM events JOIN (
      SELECT ${instant(`n * ${slide}`)} AS opens, ${instant(`n * ${slide} + ${size}`)} AS closes
      FROM (SELECT unnest(range((min(ms) - ${margin}) // ${slide} - 1, (max(ms) + ${margin}) // ${slide} + 1)) AS n FROM events)
    ) ON ms >= opens AND ms < closes`;
}

function sortedBy(rows: object[], nameOf: (row) => unknown) {
  const named = rows.map((row) => ({ row, name: JSON.stringify(nameOf(row)) }));
  return named.sort((a, b) => (a.name < b.name ? -1 : 1)).map(({ row }) => row);
}

function expectSameRows(actual: object[], expected: object[]): void {
  expect(expected.length).toBeGreaterThan(0);
  const [got, wanted] = [actual, expected].map((rows) =>
    sortedBy(rows, (row) => [row.key, row.start, row.end, row.messages]),
  );
  const rounded = got.map((row, at) => {
    const isClose = ([name, error]) =>
      row[name] !== null && Math.abs(row[name] - wanted[at]?.[name]) <= Math.abs(error * wanted[at]?.[name]);
    const close = Object.entries(ERRORS).filter(isClose);
    return { ...row, ...Object.fromEntries(close.map(([name]) => [name, wanted[at][name]])) };
  });
  expect(rounded).toEqual(wanted);
}

export async function expectWindows(actual: object[], events: Event[], shape: Shape): Promise<void> {
  const iso = (ms: string) => `strftime(epoch_ms(${ms}), '%Y-%m-%dT%H:%M:%S.%gZ')`;
  const sql = `SELECT json_object('key', key, 'start', ${iso('opens')}, 'end', ${iso('closes')}, ${FIELDS.join()})
    FROM (${withBounds(shape)}) GROUP BY key, opens, closes`;
  expectSameRows(actual, await query(sql, { events }));
}

/** One total for each event, of all that have arrived up to it. */
export async function expectRunningTotals(actual: object[], events: Event[]): Promise<void> {
  const sql = `SELECT json_object('key', key, ${FIELDS.join()})
    FROM (SELECT events.*, upTo.id AS upTo FROM events JOIN events upTo
          ON events.key IS NOT DISTINCT FROM upTo.key AND events.id <= upTo.id)
    GROUP BY key, upTo`;
  expectSameRows(actual, await query(sql, { events }));
}

export async function expectPairs(actual: object[], lefts: Event[], rights: Event[], { type, within }) {
  const isNear = within === undefined ? 'true' : `abs(l.ms - r.ms) <= ${within}`;
  const kind = { inner: 'INNER', left: 'LEFT', outer: 'FULL' }[type];
  // ASOF leaves a tie open, so only the last value of each time takes part.
  const sql = kind
    ? `SELECT json_object('left', l.doc, 'right', r.doc) FROM lefts l ${kind} JOIN rights r ON l.key = r.key AND ${isNear}`
    : `SELECT json_object('left', l.doc, 'right', if(${isNear}, r.doc, NULL)) FROM lefts l ASOF LEFT JOIN
       (SELECT key, ms, arg_max(doc, id) AS doc FROM rights GROUP BY ALL) r ON l.key = r.key AND l.ms >= r.ms`;
  const expected = await query(sql, { lefts, rights });
  expect(expected.some(({ left, right }) => left && right)).toBe(true);
  const ids = ({ left, right }) => [left?.id, right?.id];
  expect(sortedBy(actual, ids)).toEqual(sortedBy(expected, ids));
}

const around = (time: string, span: number, step: number) => ({
  from: Date.parse(time) - span / 2,
  span,
  step,
});
const minutes = around('1970-01-01', 10 * MINUTE, 5 * SECOND);
const days = (time: string) => around(time, 6 * DAY, 30 * MINUTE);

/** The short ones lie on both sides of 1970, and the long ones on days when the clocks change. */
export const WINDOW_CASES: [name: string, shape: Shape, spread: Omit<Spread, 'disorder'>][] = [
  ['tumbling', { size: MINUTE }, minutes],
  ['many tumbling', { size: 5 * SECOND }, minutes],
  ['sliding', { size: MINUTE, slide: 20 * SECOND }, minutes],
  ['sliding by a step that does not divide the size', { size: 50 * SECOND, slide: 15 * SECOND }, minutes],
  ['sliding with a large overlap', { size: 3 * MINUTE, slide: 7 * SECOND }, minutes],
  ['sessions', { gap: 10 * SECOND }, minutes],
  ['long sessions', { gap: 25 * SECOND }, minutes],
  ['hours, half an hour off UTC', { size: HOUR, zone: 'Asia/Kolkata' }, days('2021-03-28')],
  ['quarters of a day, with one of 5 hours', { size: 6 * HOUR, zone: 'Europe/Berlin' }, days('2021-03-28')],
  ['days, with one of 23 hours', { size: DAY, zone: 'Europe/Paris' }, days('2021-03-28')],
  ['days, with one of 25 hours', { size: DAY, zone: 'America/New_York' }, days('2021-11-07')],
  ['days, with no midnight', { size: DAY, zone: 'America/Sao_Paulo' }, days('2018-11-04')],
  ['sliding days', { size: 3 * DAY, slide: 2 * DAY, zone: 'Australia/Lord_Howe' }, days('2021-04-04')],
  ['days that slide by hours', { size: DAY, slide: 6 * HOUR, zone: 'Europe/Paris' }, days('2021-10-31')],
];

export const JOIN_CASES = [
  { type: 'inner', within: 10 * SECOND },
  { type: 'inner', within: 0 },
  { type: 'left', within: 5 * SECOND },
  { type: 'outer', within: 15 * SECOND },
  { type: 'latest' },
  { type: 'latest', within: 20 * SECOND },
];
export const JOIN_SPREAD = minutes;
