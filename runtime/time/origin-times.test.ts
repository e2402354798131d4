import { expect, test } from 'vitest';
import { Sequence } from '../../core/marks/sequence.ts';
import { Message } from '../../core/message.ts';
import { OriginTimes } from './origin-times.ts';

const [MINUTE, NOW] = [60_000, 1e12];

/** Observes parts of one message, whose times are minutes from its arrival. */
function start() {
  const whole = [new Message('')];
  new Sequence(() => NOW).number(whole);
  const parent = { origin: whole[0].lineage.origin, prefix: whole[0].position };
  const times = new OriginTimes(10_000, (route) => route);
  const observe = (minutes: number, at: number) =>
    times.observe(new Message('').placedAt(parent, at), NOW + minutes * MINUTE);
  return { times, observe };
}

function latestAfter(minutes: number[]) {
  const { times, observe } = start();
  minutes.forEach(observe);
  return (times.latest()[0] - NOW) / MINUTE;
}

test('the rows of a file that came as one message move the clock', () => {
  expect(latestAfter([-600, -590, -400, -399, -398])).toBe(-398);
});

test('stray times among them do not', () => {
  expect(latestAfter([-600, -590, -100, -589, -50, -588])).toBe(-588);
});

test('parts do not confirm a time that they share, or times in the future', () => {
  expect(latestAfter([-600, -599, -100, -100])).toBe(-599);
  expect(latestAfter([-600, -599, 100, 101])).toBe(-599);
});

test('a part that later ones have overtaken is not late, after a restart too', () => {
  const { times, observe } = start();
  observe(-500, 5);
  observe(-499, 6);
  times.restore(JSON.parse(JSON.stringify(times.save())));
  expect(observe(-600, 0)).toBe(-Infinity);
  expect(observe(-600, 7)).toBe(NOW - 499 * MINUTE - 10_000);
});
