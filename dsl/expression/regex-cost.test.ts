import { expect, test } from 'vitest';
import { affordableLength } from './regex-cost.ts';
import { Translator } from './regex-dialect.ts';
import { timed } from './timed.ts';

const untimedUpTo = (pattern: string) => affordableLength(new Translator(pattern).whole().cost, false);
const OCTET = String.raw`(25[0-5]|2[0-4]\d|1?\d?\d)`;

test.each([
  ['eu-.*', 1e8],
  [String.raw`[a-z]+(\.[a-z]+)*@[^@]+`, 1e8],
  ['.*error.*', 30_000],
  ['.*a.*b.*', 900],
  [String.raw`${OCTET}(\.${OCTET}){3}`, 15],
])('%s is not timed on %d characters', (pattern, length) => {
  expect(untimedUpTo(pattern)).toBeGreaterThan(length);
});

test.each([
  '(a|aa)*',
  '(ab?|b)+',
  '(a?){40}',
  '(a{1,9}){1,30}',
  '(?i)(a|Aa)*',
  '(é|[^a]é)*',
  '(?=(a|aa)*b)',
  String.raw`(a)(\1|aa)*`,
  '(|)'.repeat(40),
  '.*'.repeat(9),
])('%s is timed on 20 characters', (pattern) => expect(untimedUpTo(pattern)).toBeLessThan(20));

test('work that only waited is started again', () => {
  let calls = 0;
  const work = () => (++calls === 1 ? Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0) : 'done');
  expect(timed(work, 300, () => expect.unreachable())).toBe('done');
});
