// A watch that is never closed stands for a process that died.
import { expect, test } from 'vitest';
import { CompressedPayloads } from '../../binders/compressed-payloads.ts';
import { Message } from '../../core/message.ts';
import { numbered, scratchDirectory } from '../../test/support/apps.ts';
import { PoisonDetector } from './poison-detector.ts';

const [a, b, c, d] = ['a', 'b', 'c', 'd'].map((text) => new Message(text));

function dies(...lives: ((watch: PoisonDetector) => void)[]) {
  const directory = scratchDirectory();
  const restart = () => new PoisonDetector(directory);
  for (const life of lives) life(restart());
  return restart;
}

const diesTwice = (life: (watch: PoisonDetector) => void) => dies(life, life);
const isSuspect = (watch: PoisonDetector, batch: Message[]) => watch.admit(batch) === 'one by one';

test('a crash counts against a batch while one of its messages waits to be tried again', () => {
  const restart = diesTwice((watch) => [watch.admit([a, b]), watch.suspend()]);
  expect(isSuspect(restart(), [a, b])).toBe(true);
});

test('a crash counts against an earlier batch too, and reaches from there to the last', () => {
  const watch = diesTwice((dying) => [dying.admit([a]), dying.admit([b, c])])();
  expect([[a], [c], [d]].map((batch) => isSuspect(watch, batch))).toEqual([true, true, true]);
  expect(isSuspect(watch, [new Message('e')])).toBe(false);
});

test('crashes with other batches between them do not add up', () => {
  const restart = dies(...[a, b, a].map((message) => (watch) => watch.admit([message])));
  expect(isSuspect(restart(), [a])).toBe(false);
});

test('a batch stays suspect when it comes back in pieces, across further crashes', () => {
  const restart = diesTwice((watch) => watch.admit([a, b, c]));
  const first = restart();
  expect(isSuspect(first, [a])).toBe(true);
  first.forget([a]);
  expect(isSuspect(first, [b])).toBe(true);
  const second = restart();
  expect([b, c, d].map((message) => isSuspect(second, [message]))).toEqual([true, true, false]);
});

test('a message is not blamed for one that differs only in its headers', () => {
  const watch = diesTwice((dying) => dying.handlingAlone(a.with({ headers: { kind: 'bad' } }), 0, 1))();
  expect(['bad', 'good'].map((kind) => watch.isDeadly(a.with({ headers: { kind } })))).toEqual([true, false]);
});

test.each([
  ['it waits to be tried again', 1, (watch) => watch.suspend()],
  ['a later hook is tried again', 1, (watch) => [watch.acquit(), watch.suspend(), watch.resume()]],
  ['the message before it may still be at work', 2, () => {}],
])('a message is not blamed for a death while %s', (_, count, then) => {
  const restart = diesTwice((watch) => [watch.handlingAlone(a, 0, count), then(watch)]);
  expect(restart().isDeadly(a)).toBe(false);
});

test.each([
  ['at once', 0, numbered(1000)],
  ['5 messages later', 5, numbered(1000)],
  ['300 messages later', 300, numbered(1000)],
  ['among equal messages', 40, numbered(1000).map((text) => (text === '617' ? text : 'same'))],
])('a message that crashes %s is found, and no other', (_, lag, texts) => {
  const batch = texts.map((text) => new Message(text));
  const restart = dies();
  let watch = restart();
  for (let crashes = 0; !watch.isDeadly(batch[617]); watch = restart()) {
    expect(++crashes).toBeLessThan(8);
    const quiet = watch.quietPlaces(batch);
    for (let at = 0, count = 1; ; count = quiet.has(at++) ? 1 : count + 1) {
      watch.handlingAlone(batch[at], at, count);
      if (at === 617 + lag || (at >= 617 && quiet.has(at))) break;
    }
  }
  expect(batch.filter((message) => watch.isDeadly(message))).toEqual([batch[617]]);
});

test('a culprit is remembered if a crash may have undone its acknowledgement, and not after a stop', () => {
  const restart = diesTwice((watch) => watch.handlingAlone(a, 0, 1));
  const crashing = restart();
  crashing.forget([a]);
  crashing.admit([b]);
  const stopping = restart();
  expect([crashing.isDeadly(a), stopping.isDeadly(a)]).toEqual([false, true]);
  stopping.forget([a]);
  stopping.close();
  expect(restart().isDeadly(a)).toBe(false);
});

test('a compressed batch is recognised without being decompressed', async () => {
  const { block } = await CompressedPayloads.of(Buffer.from('aabb'));
  const from = (start) => {
    const payloads = new CompressedPayloads(block);
    payloads.read = () => expect.unreachable();
    return [new Message(payloads, undefined, undefined, start, start + 2)];
  };
  const watch = diesTwice((dying) => dying.admit(from(0)))();
  expect([2, 0].map((start) => isSuspect(watch, from(start)))).toEqual([false, true]);
});
