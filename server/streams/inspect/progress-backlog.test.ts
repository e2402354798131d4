import { expect, test } from 'vitest';
import { withoutProgress } from './progress-backlog.ts';

test('progress records are no backlog, whether the reader keeps up or is down', () => {
  const moments = new Map();
  const messages = (records: number, sent: number, reader, restarts = 0) => {
    const spec = { count: 1, output: { link: { partitions: 12 } } };
    const producer = { stage: { spec }, instances: [{ id: 'a', restarts, counters: { sent } }] };
    const estimate = { records, messages: 100 * records };
    return withoutProgress(estimate, { name: 's' }, producer, [reader], moments).messages;
  };
  const idle = { phase: 'running', unhandled: 0 };
  expect(messages(12, 1000, idle)).toBe(0);
  expect(messages(600, 1000, undefined)).toBe(0);
  expect(messages(700, 1003, undefined)).toBe(3);
  expect(messages(700, 1003, idle)).toBe(3);
  expect(messages(2, 9000, { ...idle, unhandled: 50 })).toBe(200);
  // What the producer sent before its restart is not known.
  expect(messages(700, 0, undefined, 1)).toBe(70_000);
});
