// Makes the progress of an input that brings none, from what the stage has taken and what is still waiting.
import type { LogStatus } from '../../core/delivery.ts';
import type { MarkRange, Marks } from '../../core/marks/marks.ts';
import { comparePositions, type Position } from '../../core/marks/position.ts';
import type { Progress } from './progress.ts';

/** Progress is sent this often while nothing else is. */
export const HEARTBEAT_MS = 1000;
/** A head that has not reported for this long was frozen or held back, so its input was not quiet. */
const STALL_MS = 3 * HEARTBEAT_MS;
/** A gap that lasts this long without a backlog is of messages that were dropped, or that another instance took. */
const GAP_MS = 10_000;
const MAX_GAPS = 1000;
const MAX_ROUTES = 1000;

export interface HeadParts {
  /** Tells this input from those of the stage's other instances. */
  name: string;
  now: () => number;
  originOf: (route: string) => string | undefined;
  /** What the stage has had. Set where several writers may have put one origin's messages out of order. */
  seen?: Marks;
}

export class Head {
  readonly #parts: HeadParts;
  /** The origins in each log's latest delivery. */
  readonly #origins = new Map<string, string[]>();
  readonly #highest = new Map<string, Position>();
  /** Messages that later ones have overtaken, each with a time by which none of those had been taken. */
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
