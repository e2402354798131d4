// The time zone of a session. MySQL reads and writes instants only as local times, and its zone often has no name
// ("SYSTEM"), so the offsets are learnt by asking the database.

/** All times are seconds since 1970. A local time is counted as if it were in UTC. */
export class SessionZone {
  /** From each time on, until the next entry, the zone has this offset. The first entry has no start. */
  readonly #periods: [start: number, offset: number][];

  constructor(offset: number, changes: [start: number, offset: number][] = []) {
    this.#periods = [[-Infinity, offset], ...changes];
  }

  get isUtc(): boolean {
    return this.#periods.every(([, offset]) => offset === 0);
  }

  /** Undefined outside the years 1970 to 2037, unless the zone has only one offset. */
  offsetAt(instant: number): number | undefined {
    if (this.#periods.length > 1 && (instant < 0 || instant > LAST_SECOND)) return undefined;
    return this.#periods.findLast(([start]) => start <= instant)![1];
  }

  /** Undefined for a local time that occurs twice because the clocks go back. */
  offsetOfLocal(local: number): number | undefined {
    const [before, after] = [local - DAY, local + DAY].map((near) => this.offsetAt(clamped(near))!);
    const fitting = [...new Set([before!, after!])].filter(
      (offset) => this.offsetAt(local - offset) === offset,
    );
    return fitting.length === 1 ? fitting[0] : undefined;
  }
}

const DAY = 86_400;
/** The range of MySQL's TIMESTAMP. */
const LAST_SECOND = 2 ** 31 - 1;
/** No zone has changed its offset and changed it back in less time. */
const STEP = 14 * DAY;

const clamped = (instant: number) => Math.min(Math.max(instant, 0), LAST_SECOND);

/** The zone whose offset is always zero. */
export const UTC = new SessionZone(0);

/** Samples the offset every two weeks, and then finds the second of each change by bisection. */
export async function learnZone(offsetsAt: (instants: number[]) => Promise<number[]>): Promise<SessionZone> {
  const samples = Array.from({ length: Math.ceil(LAST_SECOND / STEP) + 1 }, (_, at) =>
    clamped(at * STEP + 1),
  );
  const offsets = await offsetsAt(samples);
  const changes = offsets.flatMap((offset, at) =>
    at > 0 && offset !== offsets[at - 1] ? { before: samples[at - 1]!, after: samples[at]!, offset } : [],
  );
  while (changes.some(({ before, after }) => after - before > 1)) {
    const middles = changes.map(({ before, after }) => Math.floor((before + after) / 2));
    for (const [at, offset] of (await offsetsAt(middles)).entries())
      changes[at]![offset === changes[at]!.offset ? 'after' : 'before'] = middles[at]!;
  }
  return new SessionZone(
    offsets[0]!,
    changes.map(({ after, offset }) => [after, offset]),
  );
}

/** The seconds of `Z`, `+02`, `-0530` or `+05:30:15`. */
export function parseOffset(text: string): number {
  const [hours = 0, minutes = 0, seconds = 0] = text.match(/\d\d?/g)?.map(Number) ?? [];
  return (text.startsWith('-') ? -1 : 1) * (hours * 3600 + minutes * 60 + seconds);
}

export const formatOffset = (offset: number) =>
  (offset < 0 ? '-' : '+') + new Date(Math.abs(offset) * 1000).toISOString().slice(11, offset % 60 ? 19 : 16);
