import type { EventTime } from '../../event-time.ts';

/**
 * For an app that keeps one timer for each key: makes sure that it fires at `time` or before. `timer` is the time that
 * it is set for, if any, and the result is the one to store in its place.
 *
 * @example
 * ```ts
 * import type { EventTime, KeyedValue } from 'millrace';
 * import { wakeBy } from 'millrace/kit/time';
 *
 * function expireAt(time: number, timer: KeyedValue<number | undefined>, eventTime: EventTime) {
 *   timer.set(wakeBy(eventTime, timer.get(), time));
 * }
 * ```
 */
export function wakeBy(
  timers: Pick<EventTime, 'setTimer' | 'deleteTimer'>,
  timer: number | undefined,
  time: number,
): number | undefined {
  if (time >= (timer ?? Infinity)) return timer;
  if (timer !== undefined) timers.deleteTimer(timer);
  timers.setTimer(time);
  return time;
}
