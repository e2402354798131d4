// What an app needs to work by the time at which things happened, and to read a second input.
import * as z from 'zod';
import { option } from '../core/option.ts';
import type { Awaitable, Result } from './result.ts';
import type { Timer } from './state.ts';

/** The options of every app that declares `eventTime`. Spread them into its own. */
export const eventTimeOptions = {
  time: option
    .expression()
    .optional()
    .describe("Gives the time at which the event happened. By default it is the message's own time."),
  timeFormat: z
    .string()
    .meta({ syntax: 'time-format' })
    .optional()
    .describe(
      'How the time is spelt, if not as ISO 8601 or milliseconds since 1970: `seconds`, `microseconds`, `nanoseconds`, or a pattern such as `dd.MM.yyyy HH:mm`.',
    ),
  zone: z
    .string()
    .meta({ syntax: 'zone' })
    .default('UTC')
    .describe('The time zone of text without an offset, and the one that windows are aligned in.'),
  lateness: option.duration().default(10_000).describe('How far out of order events may arrive.'),
  idle: option
    .duration()
    .default(10_000)
    .describe('An input with no backlog that sends nothing for this long no longer holds the clock back.'),
};

/** The options of every app that declares `secondInput`. Spread them into its own. */
export const secondInputOptions = {
  with: z.string().min(1).describe('The second input: a named destination, or `stream.label`.'),
  withKey: option
    .expression()
    .optional()
    .describe('The key of a message of the second input, if it differs from that of the first.'),
  withTime: option
    .expression()
    .optional()
    .describe('The time of a message of the second input, if it differs from `time`.'),
};

/**
 * The clock and the timers of a processor that declares `key` and `eventTime`. Times are milliseconds since 1970.
 *
 * @example
 * ```ts
 * import { defineProcessor, eventTimeOptions, option, z } from 'millrace';
 *
 * export default defineProcessor({
 *   name: 'hourly',
 *   description: 'Counts the events of each key and hour.',
 *   options: z.object({ key: option.expression(), ...eventTimeOptions }),
 *   key: { option: 'key' },
 *   eventTime: true,
 *   create(_options, { keyed, eventTime }) {
 *     const counts = keyed.map<number>('counts');
 *     eventTime.onTimer(({ at }) => {
 *       const count = counts.get(String(at));
 *       counts.delete(String(at));
 *       return { payload: { key: keyed.key, end: at, count } };
 *     });
 *     return () => {
 *       const end = (Math.floor(eventTime.time / 3_600_000) + 1) * 3_600_000;
 *       if (end <= eventTime.clock) eventTime.late();
 *       counts.set(String(end), (counts.get(String(end)) ?? 0) + 1);
 *       eventTime.setTimer(end);
 *     };
 *   },
 * });
 * ```
 */
export interface EventTime {
  /** The time of the message that is being handled, or of the timer. */
  readonly time: number;
  /**
   * Whatever ends at or before this is closed. It is `-Infinity` until a time is known, and while a finite input
   * lasts. For a message, it is at least as far as that message's own input had come, so it can be past a timer that
   * a slower input still holds back. Judge lateness by this alone, and the result does not depend on speed.
   */
  readonly clock: number;
  /** Has `onTimer` called for this key once the clock reaches that time. Setting the same time and tag again does nothing. */
  setTimer(at: number, tag?: string): void;
  deleteTimer(at: number, tag?: string): void;
  /** Timers fire in the order of their times. The hook's result is sent. */
  onTimer(hook: (timer: Timer) => Awaitable<Result>): void;
  /**
   * For an app with a second input, in `create`: its outputs may have times up to this long before the clock. A later
   * stage of the stream keeps its windows open for them.
   */
  holdBack(ms: number): void;
  /** Throws an error that dead-letters the message as late, and counts it. */
  late(): never;
}
