export const MAX_TIME = 2 ** 52 - 1;
const HALF = 2 ** 28;

/** `toString(16)` is several times slower for a number of more than 31 bits. */
const hex = (part: number) => part.toString(16).padStart(7, '0');

let last = { time: NaN, text: '' };

/**
 * A time as text of a fixed length that sorts as the times do, to name the entries of a keyed map.
 *
 * @example
 * ```ts
 * import { sortableTime } from 'millrace/kit/time';
 *
 * sortableTime(-1) < sortableTime(9) && sortableTime(9) < sortableTime(10); // true
 * ```
 */
export function sortableTime(time: number): string {
  // The keys of one window ask for the same time, one after another.
  if (time === last.time) return last.text;
  const shifted = Math.max(-MAX_TIME, Math.min(MAX_TIME, Math.ceil(time))) + MAX_TIME;
  const high = Math.floor(shifted / HALF);
  last = { time, text: hex(high | 0) + hex((shifted - high * HALF) | 0) };
  return last.text;
}
