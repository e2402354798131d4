// Creates progress records (see progress.ts) for an input that carries none, from what the stage has read and from the
// input's backlog.
import type { LogStatus } from '../../core/delivery.ts';
import type { MarkRange, Marks } from '../../core/marks/marks.ts';
import { comparePositions, type Position } from '../../core/marks/position.ts';
import type { Progress } from './progress.ts';

/** How often progress is sent while no messages arrive. */
export const HEARTBEAT_MS = 1000;
/** A head that has not reported for this long was frozen or held back, so that time does not count as idle. */
const STALL_MS = 3 * HEARTBEAT_MS;
/**
 * With no backlog, stop waiting for missing messages after this long: they were dropped, or went to another
 * instance.
 */
const GAP_MS = 10_000;
const MAX_GAPS = 1000;
const MAX_ROUTES = 1000;

export interface HeadParts {
  /** Distinguishes this input from those of the stage's other instances. */
  name: string;
  now: () => number;
  originOf: (route: string) => string | undefined;
  /** The positions that the stage has received. Set only if several writers can reorder one origin's messages. */
  seen?: Marks;
}

export class Head {
  readonly #parts: HeadParts;
  /** The origins in each log's latest delivery. */
  readonly #origins = new Map<string, string[]>();
  readonly #highest = new Map<string, Position>();
  /**
   * Ranges of messages that later ones have overtaken. Progress stays at a gap's `at`, from before it opened,
   * until it fills.
   */
  #gaps: { range: MarkRange; at: number }[] = [];
  #since: number;
  #lastReport: { at: number; realTime: number };
  #hasNews = false;

  constructor(parts: HeadParts) {
    this.#parts = parts;
    this.#since = parts.now();
    this.#lastReport = { at: this.#since - 1, realTime: performance.now() };
  }

  get isReportDue(): boolean {
    return this.#hasNews || performance.now() - this.#lastReport.realTime >= HEARTBEAT_MS;
  }

  /** Notes messages that the stage has taken from a log. */
  took(log: string, ranges: readonly MarkRange[]): void {
    const routes = new Set(ranges.map(([route]) => route));
    const origins = [...routes].flatMap((route) => this.#parts.originOf(route) ?? []);
    if (origins.length > 0) this.#origins.set(log, origins);
    if (this.#parts.seen) for (const range of ranges) this.#noteGapBefore(range);
    this.#hasNews = true;
  }

  report(logs: readonly LogStatus[], trouble: string | undefined): Progress {
    const { name, now, seen } = this.#parts;
    const [time, realTime] = [now(), performance.now()];
    if (trouble || realTime - this.#lastReport.realTime > STALL_MS) this.#since = time;
    const mayStillCome = trouble !== undefined || logs.some(({ hasBacklog }) => hasBacklog);
    this.#gaps = this.#gaps.filter(
      ({ range, at }) => (mayStillCome || time - at < GAP_MS) && seen!.missing(range).length > 0,
    );
    this.#lastReport = { at: time, realTime };
    this.#hasNews = false;
    const origins = logs.flatMap(({ id, hasBacklog }): Progress['origins'] => {
      const label = id ? `${name}, partition ${id}` : name;
      return (this.#origins.get(id) ?? [label]).map((origin) => [origin, label, hasBacklog, !seen]);
    });
    const [gap] = this.#gaps;
    return { at: gap?.at ?? time, since: this.#since, trouble, origins, isOrdered: !gap };
  }

  #noteGapBefore([route, after, through]: MarkRange): void {
    const highest = this.#highest.get(route);
    if (highest && comparePositions(through, highest) <= 0) return;
    if (highest && comparePositions(after, highest) > 0 && this.#gaps.length < MAX_GAPS)
      this.#gaps.push({ range: [route, highest, after], at: this.#lastReport.at });
    if (!highest && this.#highest.size >= MAX_ROUTES) this.#highest.clear();
    if (this.#parts.originOf(route)) this.#highest.set(route, through);
  }
}
