import { expect, test } from 'vitest';
import { InputClock } from './input-clock.ts';

test('progress from before a message that it does not report is not quiet after it', () => {
  const clock = new InputClock(1000);
  const reach = (at: number) =>
    clock.accept({ at, since: 0, origins: [['a', 'http', false]], isOrdered: false });
  [0, 60_000].forEach(reach);
  expect([clock.slowest(), clock.quietMs]).toEqual([undefined, 60_000]);

  clock.noteUnreported(70_000);
  reach(61_000);
  expect([clock.slowest(), clock.quietMs]).toEqual([{ latest: -Infinity }, 0]);
  reach(72_000);
  expect([clock.slowest(), clock.quietMs]).toEqual([undefined, 2000]);
});
