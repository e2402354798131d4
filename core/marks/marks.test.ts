import fc from 'fast-check';
import { expect, test, vi } from 'vitest';
import { Message } from '../message.ts';
import { divideRanges } from './divide.ts';
import { Marks, rangeOf, withoutMessages } from './marks.ts';
import { Sequence } from './sequence.ts';

const SEED = { seed: 16, numRuns: 300 };

function at(route: string, ...position: number[]) {
  const origin = { route, name: route, base: 0, time: 1 };
  return new Message('').placedAt({ origin, prefix: position.slice(0, -1) }, position.at(-1));
}

/** Whole messages and parts of messages, on two routes. */
const EVERY_MESSAGE = ['a', 'b'].flatMap((route) =>
  Array.from({ length: 30 }, (_, n) =>
    n % 3 ? [at(route, n + 1)] : [0, 1, 2].map((part) => at(route, n + 1, part)),
  ).flat(),
);
const anyRange = fc
  .tuple(fc.constantFrom('a', 'b'), fc.nat(29), fc.integer({ min: 1, max: 6 }))
  .map(([route, after, length]) => [route, [after], [after + length]]);
const covers = (ranges, { lineage, position: [n] }) =>
  ranges.some(([route, [after], [through]]) => route === lineage.origin.route && n > after && n <= through);
const covered = (ranges) => {
  const marks = new Marks().addAll(ranges);
  return EVERY_MESSAGE.filter((message) => marks.has(message));
};

test('marks hold exactly the messages of their ranges, in any order and once stored', () => {
  fc.assert(
    fc.property(fc.array(anyRange), anyRange, (ranges, asked) => {
      const marks = Marks.from(JSON.parse(JSON.stringify(new Marks().addAll(ranges))));
      expect(covered(marks.ranges())).toEqual(EVERY_MESSAGE.filter((message) => covers(ranges, message)));
      expect(covered(marks.missing(asked))).toEqual(
        EVERY_MESSAGE.filter((message) => covers([asked], message) && !covers(ranges, message)),
      );
    }),
    SEED,
  );
});

test("dividing ranges gives each group its own messages, no other group's, and leaves no gap", () => {
  const whole = [
    ['a', [0], [30]],
    ['b', [0], [30]],
  ];
  fc.assert(
    fc.property(
      fc.oneof(fc.subarray(EVERY_MESSAGE), fc.shuffledSubarray(EVERY_MESSAGE)),
      fc.integer({ min: 1, max: 9 }),
      (messages, size) => {
        const groups = [[]];
        for (const message of messages)
          (groups.at(-1).length < size ? groups.at(-1) : groups[groups.push([]) - 1]).push(message);
        const shares = divideRanges(whole, groups);
        shares.forEach((share, group) => {
          expect(new Set(covered(share).filter((message) => messages.includes(message)))).toEqual(
            new Set(groups[group]),
          );
        });
        expect(
          new Marks()
            .addAll(shares.flat())
            .ranges()
            .toSorted(([a], [b]) => a.localeCompare(b)),
        ).toEqual(whole);
      },
    ),
    SEED,
  );
});

test('messages can be taken out of ranges', () => {
  const taken = [at('a', 2), at('a', 4, 1)];
  expect(covered(withoutMessages([['a', [0], [5]]], taken)).map(({ id }) => id)).toEqual(
    ['1.0', '1.1', '1.2', '3', '4.0', '4.2', '5'].map((position) => `a-${position}`),
  );
});

test('marks stay small: they forget old ranges and quiet routes, and keep the newest', () => {
  const marks = new Marks();
  for (let n = 0; n < 10_000; n++) marks.add(rangeOf(at('gaps', 2 * n)));
  expect([marks.has(at('gaps', 0)), marks.has(at('gaps', 19_998)), marks.has(at('gaps', 19_997))]).toEqual([
    false,
    true,
    false,
  ]);
  for (let n = 0; n < 5000; n++) marks.add(rangeOf(at(`route${n}`, 1)));
  expect(marks.toJSON()).toHaveLength(1024);
  using _clock = vi.spyOn(Date, 'now').mockReturnValue(Date.now() + 8 * 24 * 3_600_000);
  marks.add(rangeOf(at('new', 1)));
  expect(marks.toJSON().map(([route]) => route)).toEqual(['new']);
});

test("ids follow from a source's own positions, and are otherwise unique", () => {
  const ids = (sequence, count, provenance?) => {
    const messages = Array.from({ length: count }, () => new Message(''));
    sequence.number(messages, provenance);
    return messages.map(({ id }) => id);
  };
  const sequence = new Sequence();
  const unnamed = [...ids(sequence, 2), ...ids(sequence, 1), ...ids(new Sequence(), 2)];
  expect(new Set(unnamed).size).toBe(5);
  expect(ids(sequence, 1, { id: 'order-7' })).toEqual(['order-7']);
  expect(ids(sequence, 2, { id: 'file', first: 41 })).toEqual(['file-41', 'file-42']);
  expect(ids(sequence, 2, { id: 't-0', offsets: [5, 9] })).toEqual(['t-0-5', 't-0-9']);
  expect(ids(sequence, 2, { id: 't-0', offsets: [5, 9], log: { name: 'log', after: 3 } })).toEqual([
    't-0-5',
    't-0-9',
  ]);
});

test('renumbered messages keep their ids and times, and get rising positions within the range', () => {
  const shapes = fc.array(fc.tuple(fc.nat(2), fc.nat(9)), { maxLength: 20 });
  const origins = [0, 4, null].map((base) => ({ route: 'r', name: 'n', base, time: base ?? 7 }));
  const lineages = [[], [3]].flatMap((prefix) => origins.map((origin) => ({ origin, prefix })));
  fc.assert(
    fc.property(shapes, fc.nat(1), (given, depth) => {
      const before = given.map(([kind, index]) =>
        new Message('').placedAt(lineages[kind + 3 * depth], index),
      );
      const after = [...before];
      const marks = new Marks().addAll(new Sequence().renumber(after));
      expect(after.map(({ id, time }) => [id, time])).toEqual(before.map(({ id, time }) => [id, time]));
      expect(after.every((each, at) => marks.has(each) && each.index > (after[at - 1]?.index ?? 0))).toBe(
        true,
      );
    }),
    SEED,
  );
});
