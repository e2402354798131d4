import { expect, test } from 'vitest';
import { catalog } from '../test/support/catalog.ts';
import { completeStream, completeTask } from './complete.ts';

const added = (complete, start: string) =>
  complete(start, catalog).map(({ text }) => text.replace(start, ''));

test.each([
  ['', ['http', 'time', 'till']],
  ['s = in: ht', ['tp']],
  ['http | l', ['og']],
  [':a.b > sp', ['ring', 'ring-log']],
  ['http | log', [' --level=', ' --expression=']],
  ['http | out: log --level=INFO ', ['--expression=']],
  ["http | log --expression='a b' --", ['level=']],
  ['http | jdbc --jdbc.consumer.t', ['able-name=']],
  ['http | log --level=', ['INFO', 'WARN']],
  ['till || ', ['till2: till']],
  ['http > ', []],
  ['http > :l', []],
  ["http | log --expression='a --", []],
])('completes the stream %j', (start, endings) => expect(added(completeStream, start)).toEqual(endings));

test.each([
  ["<x 'FAILED' -> ba", ['ckup']],
  ['backup --full=t', ['rue']],
  ['backup --pin=1 ', ['--full=', '&& backup2: backup']],
])('completes the task %j', (start, endings) => expect(added(completeTask, start)).toEqual(endings));

test('explains a proposal, and offers the next app', () => {
  expect(completeStream('http ', catalog)).toContainEqual({
    text: 'http | log',
    explanation: 'The log app.',
  });
});
