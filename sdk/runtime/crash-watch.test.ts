// A watch that is never closed stands for a process that died.
import { expect, test } from 'vitest';
import { Message } from '../../binders/message.ts';
import { scratchDirectory } from '../../test/support/apps.ts';
import { CrashWatch } from './crash-watch.ts';

const [a, b, c, d] = ['a', 'b', 'c', 'd'].map((text) => new Message(text));

function diesTwice(during: (watch: CrashWatch) => void) {
  const directory = scratchDirectory();
  const restart = () => new CrashWatch(directory);
  during(restart());
  during(restart());
  return restart;
}

test('a crash counts against a batch while one of its messages waits to be tried again', () => {
  const restart = diesTwice((watch) => {
    watch.handlingBatch([a, b]);
    watch.suspend();
  });
  expect(restart().isSuspect([a, b])).toBe(true);
});

test('a batch stays suspect when it comes back in pieces, across further crashes', () => {
  const restart = diesTwice((watch) => watch.handlingBatch([a, b, c]));
  const first = restart();
  expect(first.isSuspect([a])).toBe(true);
  first.forget([a]);
  expect(first.isSuspect([b])).toBe(true);
  const second = restart();
  expect([b, c, d].map((message) => second.isSuspect([message]))).toEqual([true, true, false]);
});

test('a message is not blamed for one that differs only in its headers', () => {
  const watch = diesTwice((dying) => dying.handlingAlone(a.with({ headers: { kind: 'bad' } })))();
  const verdicts = ['bad', 'good'].map((kind) => watch.verdictOn(a.with({ headers: { kind } })));
  expect(verdicts).toEqual(['deadly', 'clean']);
});

test.each([
  ['it waits to be tried again', (watch) => watch.suspend()],
  ['a later hook is tried again', (watch) => [watch.handled(), watch.suspend(), watch.resume()]],
])('a message is not blamed for a death while %s', (_, then) => {
  const restart = diesTwice((watch) => {
    watch.handlingAlone(a);
    then(watch);
  });
  expect(restart().verdictOn(a)).toBe('clean');
});

test('a culprit is remembered if a crash may have undone its acknowledgement, and not after a stop', () => {
  const restart = diesTwice((watch) => watch.handlingAlone(a));
  const crashing = restart();
  crashing.forget([a]);
  crashing.handlingBatch([b]);
  const stopping = restart();
  expect([crashing.verdictOn(a), stopping.verdictOn(a)]).toEqual(['clean', 'deadly']);
  stopping.forget([a]);
  stopping.close();
  expect(restart().verdictOn(a)).toBe('clean');
});
