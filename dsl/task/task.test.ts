import fc from 'fast-check';
import { expect, test } from 'vitest';
import { awkwardText, readCorpus, refusal } from '../../test/support/definitions.ts';
import { parseTask } from './parse.ts';
import { printTask } from './print.ts';

const tree = (text: string) => ({ ...parseTask(text), ok: true, places: undefined });
const corpus = readCorpus('task-dsl');

test.each(corpus.filter(({ ok }) => ok))('reads and reprints $dsl', ({ dsl, ...expected }) => {
  expect(tree(dsl)).toEqual(expected);
  expect(tree(printTask(expected))).toEqual(expected);
});

test.each(corpus.filter(({ ok }) => !ok))('refuses $dsl', ({ dsl, code, position }) => {
  expect(refusal(() => parseTask(dsl))).toMatchObject({ code, span: { start: position } });
});

test.each([
  ['(a && b) && c', 'a && b && c'],
  ['a --x=1&&b', 'a --x=1 && b'],
  ['a 0->b *->:x\nx: c\n&& d', 'a 0 -> b * -> :x; x: c && d'],
  ["a 'it''s'->$END && b 1->$END", `a "it's" -> $END && b 1 -> $END`],
  ['<a || b- >', '<a || b- >'],
])('reads %j', (text, printed) => expect(printTask(parseTask(text))).toBe(printed));

test.each([
  ['a; b', 158, 3],
  ['a\nb', 158, 2],
  ['a & b', 150, 2],
  ['x: y: a', 156, 3],
  ["<a || b> 'X' -> c", 163, 9],
  ["a 'X' -> :a", 160, 2],
  ['('.repeat(100_000), 'too-deep', 65],
])('refusal %#', (text, code, start) => {
  expect(refusal(() => parseTask(text))).toMatchObject({ code, span: { start } });
});

test('lists the steps that run an app', () => {
  const { places } = parseTask('a 1->x: b 2->$FAIL && <c || d>');
  expect(places.map(({ step, nameSpan }) => `${step.app}@${nameSpan.start}`)).toEqual([
    'a@0',
    'b@8',
    'c@23',
    'd@28',
  ]);
});

test('any value and any status survive printing and parsing', () => {
  const survives = (x: string, on: string) => {
    const step = {
      app: 'a',
      options: { x },
      transitions: [{ on, quoted: true, to: { app: 'b', options: { x } } }],
    };
    const sequences = [[{ split: [[step]] }, { app: 'c', options: { x } }, { app: 'd' }]];
    expect(parseTask(printTask({ sequences })).sequences).toEqual(sequences);
  };
  fc.assert(fc.property(awkwardText, awkwardText, survives), { seed: 1, numRuns: 1000 });
});
