import { expect, test } from 'vitest';
import { readRewindTime } from './rewind-time.ts';

const NOW = Date.parse('2027-01-31T12:00:00Z');

test.each([
  [' Start ', '1970-01-01T00:00:00.000Z'],
  ['2027-01-31', '2027-01-31T00:00:00.000Z'],
  ['2027-01-31 09:30', '2027-01-31T09:30:00.000Z'],
  ['2027-01-31t09:30:15.5z', '2027-01-31T09:30:15.500Z'],
  ['2027-01-31T09:30:00-02:00', '2027-01-31T11:30:00.000Z'],
  [String(NOW - 1), '2027-01-31T11:59:59.999Z'],
  ['2h', '2027-01-31T10:00:00.000Z'],
  ['PT30M', '2027-01-31T11:30:00.000Z'],
  ['7d', '2027-01-24T12:00:00.000Z'],
])('%s is %s', (text, time) => {
  expect(new Date(readRewindTime(text, NOW)).toISOString()).toBe(time);
});

test.each(['', '2027', '1801396800', '01/02/2027', '2026-02-30', 'yesterday'])('"%s" is refused', (text) => {
  expect(() => readRewindTime(text, NOW)).toThrow('is not a time');
});

test('a time in the future is refused', () => {
  expect(() => readRewindTime('2027-01-31T12:01', NOW)).toThrow('in the future');
});
