// How far one input of a stage has come in event time: each origin's latest time, and whether it is still active.
import { finiteOrNull, type LatestTimes, type Progress } from './progress.ts';

const MAX_WAITING = 64;
const FORGET_MS = 3_600_000;

interface Origin {
  name?: string;
  hasBacklog: boolean;
  isSole?: boolean;
  hasEnded?: boolean;
  /** The wall time of its latest message, or of when it was first listed. */
  activeAt: number;
  /** The latest event time that is safe to use, because all messages sent before it have arrived. */
  latest: number;
  unconfirmed: number | null;
  /**
   * Newer times that are not safe yet, oldest first. Each becomes `latest` once the input's progress has
   * reached its `at`.
   */
  waiting: { at: number; times: LatestTimes }[];
}

const newest = ({ latest, waiting }: Origin) => Math.max(latest, waiting.at(-1)?.times[0] ?? -Infinity);

export class InputClock {
  progress: Progress | undefined;
  /** How long the input has been idle. Time during an outage or a pause does not count. */
  quietMs = 0;
  readonly #idleMs: number;
  readonly #origins = new Map<string, Origin>();
  /** The wall time of the latest message whose time the producer may not have reported yet. */
  #unreportedAt = -Infinity;

  constructor(idleMs: number) {
    this.#idleMs = idleMs;
  }

  /** The latest time that has been seen, whether or not it counts yet. */
  get newest(): number {
    return Math.max(...Array.from(this.#origins.values(), newest));
  }

  add(times: Record<string, LatestTimes>, at: number): void {
    for (const [id, [latest, unconfirmed]] of Object.entries(times)) {
      const origin = this.#origin(id, at);
      // Each of several producers has seen only some of the origin's messages.
      const highest = finiteOrNull(Math.max(newest(origin), latest ?? -Infinity));
      const after = Math.max(at, origin.waiting.at(-1)?.at ?? at);
      // Dropping every second entry bounds the list. It can delay the clock, but never moves it too early.
      if (origin.waiting.push({ at: after, times: [highest, unconfirmed] }) > MAX_WAITING)
        origin.waiting = origin.waiting.filter((_, index) => index % 2 === 0);
      this.quietMs = 0;
    }
  }

  /**
   * Notes messages whose times the producer has yet to report, so that older progress is not mistaken for
   * idle time.
   */
  noteUnreported(at: number): void {
    this.#unreportedAt = at;
    this.quietMs = 0;
  }

  /** Applies a progress record. Returns the ids of the origins that it dropped because they are no longer in use. */
  accept(progress: Progress | undefined): string[] {
    const before = this.progress;
    this.progress = progress;
    if (!progress) return [];
    const listed = new Set(progress.origins.map(([id]) => id));
    const names = new Set(progress.origins.map(([, name]) => name));
    const forgotten: string[] = [];
    for (const [id, origin] of this.#origins) {
      origin.hasBacklog = false;
      origin.hasEnded = origin.isSole && !listed.has(id) && names.has(origin.name!);
      const wasOnlyListed = origin.name === id;
      if (listed.has(id) || !(wasOnlyListed || progress.at - origin.activeAt > FORGET_MS)) continue;
      // The origin with the newest time stays, so that the clock can move on from it.
      if (!wasOnlyListed && (origin.waiting.length > 0 || newest(origin) === this.newest)) continue;
      this.#origins.delete(id);
      forgotten.push(id);
    }
    for (const [id, name, hasBacklog, isSole] of progress.origins)
      Object.assign(this.#origin(id, progress.at), { name, hasBacklog, isSole });
    const origins = [...this.#origins.values()];
    if (origins.some(({ hasBacklog }) => hasBacklog)) return forgotten;
    const lastMessages = origins.map((origin) => origin.waiting.at(-1)?.at ?? origin.activeAt);
    const from = Math.max(before?.at ?? progress.at, progress.since, this.#unreportedAt, ...lastMessages);
    this.quietMs += Math.max(0, progress.at - from);
    return forgotten;
  }

  /** Makes the waiting event times that were seen by the wall time `upTo` count towards the clock. */
  release(upTo: number): void {
    for (const origin of this.#origins.values()) {
      while (origin.waiting[0] && origin.waiting[0].at <= upTo) {
        const { at, times } = origin.waiting.shift()!;
        origin.latest = times[0] ?? -Infinity;
        origin.unconfirmed = times[1];
        origin.activeAt = Math.min(at, this.progress!.at);
      }
    }
  }

  /** The active origin with the lowest time, or undefined if the whole input is idle. */
  slowest(): { latest: number; name?: string } | undefined {
    if (!this.progress) return { latest: -Infinity };
    const { at, since } = this.progress;
    if (this.#origins.size === 0 && at - since < this.#idleMs) return { latest: -Infinity };
    const isActive = ({ hasBacklog, waiting, activeAt, hasEnded }: Origin) =>
      hasBacklog ||
      waiting.length > 0 ||
      (!hasEnded && at - Math.max(since, activeAt) < Math.max(1, this.#idleMs));
    const [slowest] = [...this.#origins.values()]
      .filter(isActive)
      .sort((one, other) => one.latest - other.latest || 0);
    return slowest ?? (at < this.#unreportedAt ? { latest: -Infinity } : undefined);
  }

  /**
   * The time from which the clock runs on when all inputs are idle. An unconfirmed time counts unless it is
   * in the future.
   */
  lastTime(now: number): number {
    const times = Array.from(this.#origins.values(), ({ latest, unconfirmed }) =>
      unconfirmed !== null && unconfirmed <= now ? Math.max(latest, unconfirmed) : latest,
    );
    return Math.max(...times);
  }

  save(): Record<string, LatestTimes> {
    const timed = Array.from(this.#origins, ([id, { latest, unconfirmed, waiting }]) => {
      return [id, waiting.at(-1)?.times ?? [finiteOrNull(latest), unconfirmed]] as [string, LatestTimes];
    });
    return Object.fromEntries(timed.filter(([, times]) => times.some((time) => time !== null)));
  }

  #origin(id: string, at: number): Origin {
    let origin = this.#origins.get(id);
    if (origin) return origin;
    origin = { hasBacklog: false, activeAt: at, latest: -Infinity, unconfirmed: null, waiting: [] };
    this.#origins.set(id, origin);
    return origin;
  }
}
