// `window` and `join` on one instance, against DuckDB. test/simulation has them on several.
import { describe, expect, onTestFinished, test } from 'vitest';
import { startApp } from '../../runtime/testing.ts';
import {
  expectPairs,
  expectRunningTotals,
  expectWindows,
  JOIN_CASES,
  JOIN_SPREAD,
  randomEvents,
  seeded,
  SEEDS,
  WINDOW_CASES,
  WINDOW_OPTIONS,
} from '../../test/support/event-oracle.ts';
import join from './join.ts';
import window from './window.ts';

const COUNT = 150;

/** Sends the inputs in random batches, with restarts. State that is left at the end would be a dead letter. */
async function run(app, options, seed: number, inputs: object[][], hasFiniteInput = false) {
  const running = await startApp(app, { idle: '1d', ...options }, { hasFiniteInput });
  onTestFinished(() => running.stop());
  const { below } = seeded(seed);
  const queues = inputs.map((events) => events.map((event) => JSON.stringify(event)));
  while (queues.some(({ length }) => length > 0)) {
    const side = below(queues.length);
    const batch = queues[side].splice(0, 1 + below(25));
    if (batch.length > 0) await (side === 0 ? running.send : running.sendSecond)(batch);
    await running.advanceClock(0);
    if (below(6) === 0) await running.restart();
  }
  const sentEarly = running.outputs.length;
  await running.finish();
  const deadLetters = await running.deadLetters();
  for (const { error } of deadLetters) expect(error).toContain('The message is late');
  const late = deadLetters.map(({ message }) => message.json());
  return { rows: running.outputs.map((message) => message.json()), late, sentEarly };
}

const without = (events, late) => events.filter(({ id }) => !late.some((each) => each.id === id));

/** A correction replaces the window with its bounds, and a session all that it overlaps. */
function lastVersions(rows, areSessions: boolean) {
  const replaces = (later, row) =>
    later.key === row.key &&
    (areSessions ? later.start < row.end && row.start < later.end : later.start === row.start);
  return rows.filter((row, at) => !rows.slice(at + 1).some((later) => replaces(later, row)));
}

describe.each(SEEDS)('seed %i', (base) => {
  describe.each(WINDOW_CASES)('%s', (name, shape, spread) => {
    const seed = base * 100 + name.length;
    const options = { ...WINDOW_OPTIONS, ...shape };
    const disorder = spread.span / 6;

    test('a finite input in any order', async () => {
      const events = randomEvents(seed, COUNT, { ...spread, disorder: 100 * spread.span });
      const { rows, late } = await run(window, options, seed, [events], true);
      expect(late).toEqual([]);
      await expectWindows(rows, events, shape);
    });

    test('each message is in all of its windows, or is dead-lettered as late', async () => {
      const events = randomEvents(seed + 1, COUNT, { ...spread, disorder });
      const { rows, late, sentEarly } = await run(window, { ...options, lateness: disorder / 10 }, seed, [
        events,
      ]);
      expect(Math.min(sentEarly, late.length)).toBeGreaterThan(0);
      await expectWindows(rows, without(events, late), shape);
    });

    test('late messages correct their windows', async () => {
      const events = randomEvents(seed + 2, COUNT, { ...spread, disorder });
      const updating = { ...options, lateness: 0, late: 'update', keep: disorder / 2 };
      const { rows, late } = await run(window, updating, seed, [events]);
      const last = lastVersions(rows, 'gap' in shape);
      expect(last.length).toBeLessThan(rows.length);
      await expectWindows(last, without(events, late), shape);
    });
  });

  test('running totals', async () => {
    const events = randomEvents(base, COUNT, { ...JOIN_SPREAD, disorder: JOIN_SPREAD.span });
    const { rows } = await run(window, WINDOW_OPTIONS, base, [events]);
    await expectRunningTotals(rows, events);
  });

  describe.each(JOIN_CASES)('$type join within $within', (kind) => {
    const options = { with: 'second', key: 'payload.key', time: 'payload.at', ...kind };
    const sides = (disorder: number) => [
      randomEvents(base * 100, COUNT, { ...JOIN_SPREAD, disorder }),
      randomEvents(base * 100 + 1, COUNT, { ...JOIN_SPREAD, disorder }).map((event) => ({
        ...event,
        id: COUNT + event.id,
      })),
    ];

    test('finite inputs in any order', async () => {
      const [lefts, rights] = sides(100 * JOIN_SPREAD.span);
      const { rows } = await run(join, options, base, [lefts, rights], true);
      await expectPairs(rows, lefts, rights, kind);
    });

    test('the same messages are late however the inputs interleave, and the rest are paired', async () => {
      const [lefts, rights] = sides(30_000);
      const lateIds = [];
      for (const seed of [base, base + 1000]) {
        const { rows, late, sentEarly } = await run(join, options, seed, [lefts, rights]);
        expect(Math.min(sentEarly, late.length)).toBeGreaterThan(0);
        await expectPairs(rows, without(lefts, late), without(rights, late), kind);
        lateIds.push(late.map(({ id }) => id));
      }
      expect(lateIds[1]).toEqual(lateIds[0]);
    });
  });
});
