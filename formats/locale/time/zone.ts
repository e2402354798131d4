import { invalidOption } from '../../../core/invalid-option.ts';
import { Failure } from '../../../dsl/expression/failure.ts';
import { DAY, offsetAt } from '../../../dsl/expression/library/moment.ts';

/**
 * Converts between instants and what a zone's clocks show. Both are milliseconds since 1970, a local time as if it
 * were in UTC.
 */
export interface TimeZone {
  localTime(instant: number): number;
  /** A local time that daylight saving repeats gives the earlier instant. One that it skips moves on by the gap. */
  instant(localTime: number): number;
}

/** The offsets of one day in UTC. No zone changes twice in a day. */
interface DayOffsets {
  before: number;
  changesAt: number;
  after: number;
}

const MAX_CACHED_DAYS = 50_000;

function offsetsOf(zone: string, day: number): DayOffsets {
  let [low, high] = [day * DAY, (day + 1) * DAY];
  const [before, after] = [offsetAt(zone, low), offsetAt(zone, high)];
  if (before === after) return { before, changesAt: high, after };
  while (high - low > 1) {
    const middle = Math.floor((low + high) / 2);
    if (offsetAt(zone, middle) === before) low = middle;
    else high = middle;
  }
  return { before, changesAt: high, after };
}

const UTC: TimeZone = { localTime: (instant) => instant, instant: (localTime) => localTime };

/** Undefined if there is no zone of that name. */
export function findZone(name: string, stepMs?: number): TimeZone | undefined {
  if (name === 'UTC') return UTC;
  try {
    offsetAt(name, 0);
  } catch (error) {
    if (error instanceof Failure) return undefined;
    throw error;
  }
  // Asking `Intl` takes microseconds, which is too long for every message.
  const days = new Map<number, DayOffsets>();
  const offset = (instant: number) => {
    const day = Math.floor(instant / DAY);
    let offsets = days.get(day);
    if (!offsets) {
      if (days.size >= MAX_CACHED_DAYS) days.clear();
      days.set(day, (offsets = offsetsOf(name, day)));
    }
    const whole = instant < offsets.changesAt ? offsets.before : offsets.after;
    return stepMs ? whole - Math.floor(whole / stepMs) * stepMs : whole;
  };
  return {
    localTime: (instant) => instant + offset(instant),
    instant(localTime) {
      const before = offset(localTime - DAY);
      if (offset(localTime - before) === before) return localTime - before;
      const after = offset(localTime + DAY);
      return localTime - (offset(localTime - after) === after ? after : before);
    },
  };
}

/**
 * The zone of a `--zone` option: a name or a fixed offset. Any other text is refused as an invalid option.
 * With `stepMs`, whole steps are left out of its offset, so a change of the clocks by whole steps has no effect.
 *
 * @example
 * ```ts
 * import { timeZone } from 'millrace/kit/time';
 *
 * const midnight = timeZone('Europe/Paris').instant(Date.UTC(2027, 0, 1));
 * new Date(midnight).toISOString(); // 2026-12-31T23:00:00.000Z
 * ```
 */
export function timeZone(name: string, stepMs?: number): TimeZone {
  return (
    findZone(name, stepMs) ??
    invalidOption(`There is no time zone "${name}".`, 'Give --zone one like Europe/Paris, UTC or +02:00.')
  );
}
