// Follows the latest event time of each origin. It depends on the messages and their order alone, never on speed.
import { comparePositions, type Position } from '../../core/marks/position.ts';
import type { Message } from '../../core/message.ts';
import { finiteOrNull, type LatestTimes } from './progress.ts';

/**
 * A timestamp that is more than the lateness ahead of its origin's latest may be wrong, so it counts only once another
 * message confirms it. An origin's first few messages may step further, so that one typed by hand closes a window.
 */
const AT_FIRST = { messages: 16, stepMs: 2 * 60_000 };
/** A timestamp this far in the future, as from a device with a wrong clock, needs this many messages in a row. */
const FAR_FUTURE = { ms: 24 * 3_600_000, messages: 100 };
const MAX_ORIGINS = 1000;

interface Origin {
  latest: number;
  /** While `votes` messages in a row have been suspiciously far ahead, this is the earliest of their times. */
  unconfirmed: number;
  votes: number;
  /** How many messages it has had. */
  count: number;
  /** The highest position in the origin so far. The outputs of a splitter all have their input's. */
  position: number;
  /** For such an output, the full position, which orders it among the others. */
  part?: Position | null;
  hasChanged: boolean;
}

export type SavedTimes = Record<
  string,
  [...LatestTimes, votes: number, count: number, position: number, part?: Position | null]
>;

export class OriginTimes {
  readonly #latenessMs: number;
  readonly #originOf: (route: string) => string | undefined;
  readonly #origins = new Map<string, Origin>();
  #last: { route: string; origin: Origin | undefined } | undefined;

  constructor(latenessMs: number, originOf: (route: string) => string | undefined) {
    this.#latenessMs = latenessMs;
    this.#originOf = originOf;
  }

  /** Takes the message's time. Returns the clock by the messages of its origin that came before it. */
  observe(message: Message, time: number): number {
    const { origin: entry, prefix } = message.lineage;
    if (this.#last?.route !== entry.route)
      this.#last = { route: entry.route, origin: this.#find(entry.route) };
    const { origin } = this.#last;
    if (!origin) return -Infinity;
    const position = prefix.length > 0 ? prefix[0]! : message.index;
    const part = prefix.length > 0 ? message.position : undefined;
    const order =
      position - origin.position || (part && origin.part ? comparePositions(part, origin.part) : 0);
    // A message that others have overtaken on the way is not late on their account.
    const clock = order >= 0 ? origin.latest - this.#latenessMs : -Infinity;
    // One wrong timestamp that a splitter has copied must not confirm itself. But the rows of a file, which are also
    // outputs of one message, have times of their own.
    const isAnother =
      position !== origin.position || (time !== origin.unconfirmed && time <= entry.time + this.#latenessMs);
    if (order >= 0) {
      origin.position = position;
      origin.part = part;
    }
    origin.hasChanged = true;
    origin.count++;
    if (this.#isPlausible(time, origin, entry.time)) {
      if (time > origin.latest) origin.latest = time;
      if (origin.votes === 0 || !isAnother) return clock;
      if (origin.unconfirmed <= time + this.#latenessMs)
        origin.latest = Math.max(origin.latest, origin.unconfirmed);
      origin.votes = 0;
    } else this.#leap(origin, time, entry.time, isAnother);
    return clock;
  }

  /** The origins that have had a message since the last call. */
  takeChanges(): Record<string, LatestTimes> {
    const changed = [...this.#origins].filter(([, origin]) => origin.hasChanged);
    for (const [, origin] of changed) origin.hasChanged = false;
    return Object.fromEntries(changed.map(([id, origin]) => [id, timesOf(origin)]));
  }

  /** Confirmed times alone. */
  latest(): number[] {
    return Array.from(this.#origins.values(), ({ latest }) => latest);
  }

  save(): SavedTimes {
    return Object.fromEntries(
      Array.from(this.#origins, ([id, origin]) => [
        id,
        [...timesOf(origin), origin.votes, origin.count, origin.position, origin.part],
      ]),
    );
  }

  restore(saved: SavedTimes): void {
    for (const [id, [latest, unconfirmed, votes, count, position, part]] of Object.entries(saved)) {
      const times = { latest: latest ?? -Infinity, unconfirmed: unconfirmed ?? 0 };
      this.#origins.set(id, { ...times, votes, count, position, part, hasChanged: false });
    }
  }

  forget(id: string): void {
    this.#origins.delete(id);
    this.#last = undefined;
  }

  /** A step within the lateness is always harmless, since the clock then stays behind the earlier messages. */
  #isPlausible(time: number, { latest, count }: Origin, arrivedAt: number): boolean {
    const step = time - latest - this.#latenessMs;
    if (step <= 0) return true;
    return count <= AT_FIRST.messages && step <= AT_FIRST.stepMs && time <= arrivedAt + this.#latenessMs;
  }

  /** Counts a suspicious time, and accepts it once enough messages in a row have had one. */
  #leap(origin: Origin, time: number, arrivedAt: number, isAnother: boolean): void {
    if (origin.votes > 0 && !isAnother) return;
    origin.unconfirmed = origin.votes++ > 0 ? Math.min(origin.unconfirmed, time) : time;
    const future = arrivedAt + FAR_FUTURE.ms;
    const leavesThePresent =
      origin.unconfirmed > future && Number.isFinite(origin.latest) && origin.latest < future;
    if (origin.votes < (leavesThePresent ? FAR_FUTURE.messages : 2)) return;
    origin.latest = origin.unconfirmed;
    origin.votes = 0;
    if (this.#isPlausible(time, origin, arrivedAt)) origin.latest = time;
    else this.#leap(origin, time, arrivedAt, true);
  }

  #find(route: string): Origin | undefined {
    const id = this.#originOf(route);
    if (id === undefined) return undefined;
    let origin = this.#origins.get(id);
    if (origin) return origin;
    if (this.#origins.size >= MAX_ORIGINS) this.#origins.delete(this.#origins.keys().next().value!);
    origin = {
      latest: -Infinity,
      unconfirmed: 0,
      votes: 0,
      count: 0,
      position: -Infinity,
      hasChanged: false,
    };
    this.#origins.set(id, origin);
    return origin;
  }
}

function timesOf({ latest, unconfirmed, votes }: Origin): LatestTimes {
  return [finiteOrNull(latest), votes > 0 ? unconfirmed : null];
}
