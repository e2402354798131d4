import fc from 'fast-check';
import { afterEach, expect, test, vi } from 'vitest';
import { SEEDED } from '../../../test/support/messages.ts';
import { LookBack } from './look-back.ts';

const LOOK_BACK_MS = 10_000;
const { signal } = new AbortController();

afterEach(() => vi.useRealTimers());

/** A source over `table`, whose state and output go back to their last commit at a crash. */
function scene({ hasIds = true, limit = Infinity, pageRows = 1000 } = {}) {
  vi.useFakeTimers();
  let [entries, committed] = [new Map(), new Map()];
  let commitsLeft = Infinity;
  const state = {
    get: (name) => (entries.has(name) ? JSON.parse(entries.get(name)) : undefined),
    set: (name, value) => void entries.set(name, JSON.stringify(value)),
    delete: (name) => void entries.delete(name),
    keys: () => entries.keys(),
    async commit() {
      if (commitsLeft-- === 0) throw new Error('crash');
      committed = new Map(entries);
    },
  };
  const position = { get: () => state.get('at') ?? 0, set: (at) => state.set('at', at) };
  const open = (more = {}) => new LookBack({ state, position, query: '', lookBackMs: LOOK_BACK_MS, ...more });
  let lookBack = open();
  const [table, sent] = [[], []];

  /** The first rows, and all further ones that share the last position. */
  const takeFrom = (rows, count: number) => rows.filter(({ at }) => at <= (rows[count - 1]?.at ?? Infinity));
  async function query(after: number) {
    const all = table.filter(({ at }) => at > after).toSorted((a, b) => a.at - b.at);
    const result = takeFrom(all, limit);
    let moved = false;
    for (
      let left = result, rows;
      (rows = takeFrom(left, pageRows)).length > 0;
      left = left.slice(rows.length)
    ) {
      const page = lookBack.unsent({
        payloads: rows.map((row) => JSON.stringify(row)),
        identities: rows.map(({ at, id }) => `${at} ${hasIds ? id : ''}`),
        position: rows.at(-1).at,
      });
      if (!page) continue;
      lookBack.record(page);
      await state.commit();
      sent.push(...page.payloads.map((payload) => JSON.parse(payload).id));
      moved = true;
    }
    return { moved, isComplete: result.length === all.length };
  }
  function restart(more = {}) {
    entries = new Map(committed);
    lookBack = open(more);
  }
  async function poll({ queries = Infinity, crashAfter = Infinity } = {}) {
    commitsLeft = crashAfter;
    try {
      while (queries-- > 0 && (await lookBack.read(signal, query)));
    } catch (error) {
      if (error.message !== 'crash') throw error;
      restart();
    }
  }
  return { table, sent, poll, restart, storedBytes: () => [...committed.values()].join().length };
}

test('each row that commits within the look-back is sent once, through limits, changes and crashes', async () => {
  const step = fc.record({
    rows: fc.array(fc.record({ rise: fc.nat(1), lateBy: fc.nat(8) }), { maxLength: 4 }),
    queries: fc.integer({ min: 1, max: 4 }),
    crashAfter: fc.nat(6),
    deletesLast: fc.nat(5),
  });
  const settings = fc.record({
    hasIds: fc.boolean(),
    limit: fc.constantFrom(1, 3, Infinity),
    pageRows: fc.constantFrom(1, 2, 1000),
  });
  await fc.assert(
    fc.asyncProperty(settings, fc.array(step, { maxLength: 40, size: 'max' }), async (given, steps) => {
      const { table, sent, poll } = scene(given);
      const written = [];
      const commitDue = (now: number) => {
        for (const { commitsAt, ...row } of written) if (commitsAt === now) table.push(row);
      };
      for (const [now, { rows, deletesLast, ...polling }] of steps.entries()) {
        // A position is a time, so no new row shares one that was given out in an earlier second.
        let at = 10 * (now + 1);
        for (const { rise, lateBy } of rows)
          written.push({ id: written.length, at: (at += rise), commitsAt: now + lateBy });
        commitDue(now);
        if (given.hasIds) for (const row of table) row.version = now;
        if (given.hasIds && deletesLast === 0 && sent.includes(table.at(-1)?.id)) table.pop();
        await poll(polling);
        vi.advanceTimersByTime(1000);
      }
      for (let now = steps.length; now < steps.length + 25; now++) {
        commitDue(now);
        await poll();
        vi.advanceTimersByTime(1000);
      }
      expect(sent.toSorted((a, b) => a - b)).toEqual(written.map(({ id }) => id));
    }),
    { ...SEEDED, numRuns: 300 },
  );
});

test('a row that committed while the source was down is sent, and then all is forgotten', async () => {
  const { table, sent, poll, restart, storedBytes } = scene();
  table.push({ id: 2, at: 2 });
  await poll();
  table.push({ id: 1, at: 1 });
  vi.advanceTimersByTime(100 * LOOK_BACK_MS);
  restart();
  await poll();
  vi.advanceTimersByTime(LOOK_BACK_MS);
  await poll();
  expect(sent).toEqual([2, 1]);
  expect(storedBytes()).toBeLessThan(100);
});

test('what is remembered of a long result is bounded, and covers the stated number of rows', async () => {
  const { table, sent, poll, storedBytes } = scene({ pageRows: 10_000 });
  for (let id = 1; id <= 200_000; id++) if (id !== 150_001) table.push({ id, at: id });
  await poll();
  table.push({ id: 150_001, at: 150_001 });
  vi.advanceTimersByTime(1000);
  await poll();
  expect([sent.length, sent.at(-1)]).toEqual([200_000, 150_001]);
  expect(storedBytes()).toBeLessThan(3_000_000);
});

test.each([{ lookBackMs: 0 }, { query: 'another' }])(
  'nothing is repeated after a run with %j',
  async (more) => {
    const { table, sent, poll, restart } = scene();
    for (const [at, settings] of [{}, more, {}].entries()) {
      restart(settings);
      table.push({ id: at, at: at + 1 });
      await poll();
    }
    expect(sent).toEqual([0, 1, 2]);
  },
);
