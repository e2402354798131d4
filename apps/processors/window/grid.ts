// The boundaries of tumbling and sliding windows. They are computed on "positions": local times, in which every day has
// 24 hours despite daylight saving. Windows under a day that start at least hourly only take their alignment from the
// zone, so that an hour which the clocks repeat is two windows.
import { invalidOption } from '../../../sdk/index.ts';
import { timeZone, type TimeZone } from '../../../sdk/kit/time/index.ts';

const HOUR = 3_600_000;
export const DAY = 24 * HOUR;
/** Every zone's offset is a multiple of this. */
const OFFSET_STEP = HOUR / 4;
/** The most windows that one message may belong to, since each of them must be sent. */
const MAX_OVERLAP = 100_000;

/** The first time after `low` for which the condition holds. It must hold for `high`. */
function firstWhere(low: number, high: number, holds: (time: number) => boolean): number {
  while (high - low > 1) {
    const middle = Math.floor((low + high) / 2);
    if (holds(middle)) high = middle;
    else low = middle;
  }
  return high;
}

/** False if the windows are the same in every zone. */
export const dependsOnZone = (size: number, slide: number) => size >= DAY || OFFSET_STEP % slide !== 0;

export class Grid {
  readonly size: number;
  readonly slide: number;
  readonly #zone: TimeZone;

  constructor(size: number, slide: number, zone: string) {
    if (size > MAX_OVERLAP * slide)
      invalidOption(
        `Each message would be in more than ${MAX_OVERLAP} windows.`,
        'Give a longer --slide, with its unit, as in --slide=10s.',
      );
    this.size = size;
    this.slide = slide;
    this.#zone = timeZone(zone, size < DAY && slide <= HOUR ? slide : undefined);
  }

  /** The position stands still during the hour that daylight saving repeats, so that no window is entered twice. */
  positionOf(time: number): number {
    const zone = this.#zone;
    const local = zone.localTime(time);
    const firstShown = zone.instant(local);
    if (firstShown === time) return local;
    const setBackAt = firstWhere(firstShown, time, (each) => zone.localTime(each) - each === local - time);
    return zone.localTime(setBackAt - 1);
  }

  /** The first instant whose position is at least this. */
  timeOf(position: number): number {
    const zone = this.#zone;
    const time = zone.instant(position);
    const skipped = zone.localTime(time) - position;
    return skipped === 0
      ? time
      : firstWhere(time - skipped - 1, time, (each) => zone.localTime(each) >= position);
  }

  /** The start of the position's pane. Panes are cut wherever a window starts or ends, so at most twice a slide. */
  paneOf(position: number): number {
    const start = this.#floor(position);
    const cut = start + (this.size % this.slide);
    return position >= cut ? cut : start;
  }

  /** The end of the first window that holds the position. */
  firstEnd(position: number): number {
    return this.#floor(position - this.size) + this.slide + this.size;
  }

  /** The end of the last window that holds the position. */
  lastEnd(position: number): number {
    return this.#floor(position) + this.size;
  }

  #floor(position: number): number {
    return Math.floor(position / this.slide) * this.slide;
  }
}
