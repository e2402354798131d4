// A progress record plays the part of a watermark: it tells a later stage how complete its input is. It is sent to
// every partition as a packed record with no messages, so a reader that does not know about progress skips it.
import { isPacked, pack } from '../../binders/packed.ts';
import { Message } from '../../core/message.ts';

const PROGRESS_HEADER = 'millrace_progress';
/** Gives an out-of-order message its origin's clock, which a reader of one partition could not compute. */
export const CLOCK_HEADER = 'millrace_clock';
/** In a route, marks the end of the origin's id when that id is more than the source's name. */
export const END_OF_ORIGIN = '|';

/** An origin's latest accepted event time, and a jump ahead that no second message has confirmed yet. */
export type LatestTimes = [latest: number | null, unconfirmed: number | null];

/**
 * A "head" is the stage where progress records start: a source, or a stage whose input carries none.
 * An "origin" is one ordered sequence of messages that a head reads: an instance of a source, or a partition.
 * The values in `times` are event times. All other times here are wall-clock times.
 */
export interface Progress {
  /** Every message that the heads had read by this time was sent before this record. */
  at: number;
  /** The heads have been able to read without a break since this time. Only time after it can count as idle. */
  since: number;
  /** Why the heads cannot read at present, such as an outage. */
  trouble?: string;
  /**
   * The origins that the heads read. Until an origin sends a message, its name serves as its id. `isSole` means that
   * only one origin has that name at a time, so a new one, such as a restarted source, ends the old one.
   */
  origins: [id: string, name: string, hasBacklog: boolean, isSole: boolean][];
  /** There is a single path from the head, so no message can have overtaken another. */
  isOrdered: boolean;
  /**
   * The origins' new event times. Sent only to a partitioned event-time stage, whose instances each see just
   * a part.
   */
  times?: Record<string, LatestTimes>;
  /** After a join: the earliest event time that it may still send, or null if that may be any. */
  ceiling?: number | null;
  /** `times` applies once `at` reaches this. Until then, earlier messages may still be on another path. */
  timesAt?: number;
}

export interface SentProgress extends Progress {
  /** The sender's instance index, its stage's instance count, and the number of partitions that it writes. */
  channel: [index: number, count: number, partitions: number];
}

/** JSON has no infinities. */
export const finiteOrNull = (time: number) => (Number.isFinite(time) ? time : null);

export function toProgressRecord(progress: SentProgress): Message {
  const { body, headers } = pack([]);
  return new Message(body, { ...headers, [PROGRESS_HEADER]: JSON.stringify(progress) });
}

export function isProgressRecord(record: Message): boolean {
  return isPacked(record) && typeof record.headers[PROGRESS_HEADER] === 'string';
}

export function fromProgressRecord(record: Message): SentProgress {
  return JSON.parse(record.headers[PROGRESS_HEADER] as string) as SentProgress;
}

/** The id of a route's origin. Undefined for a replayed dead letter, which must not move the clock. See routes.ts. */
export function originOf(route: string): string | undefined {
  if (route.includes('~')) return undefined;
  const end = route.lastIndexOf(END_OF_ORIGIN);
  return end < 0 ? route.split(/[?!@#>/+]/, 1)[0]! : route.slice(0, end).replaceAll(/[?!]/g, '');
}

/** Like `originOf`, at a head. There, each upstream partition in the route counts as a separate origin. */
export const originAtHead = (route: string) => originOf(route + END_OF_ORIGIN);

/** Merges the progress of several inputs. The result is only as far along as the slowest. */
export function combine(all: readonly Progress[]): Progress {
  const origins = new Map<string, Progress['origins'][number]>();
  for (const origin of all.flatMap((each) => each.origins)) {
    if (!origins.get(origin[0])?.[2]) origins.set(origin[0], origin);
  }
  const ceilings = all.flatMap(({ ceiling }) => (ceiling === undefined ? [] : [ceiling ?? -Infinity]));
  return {
    ceiling: ceilings.length > 0 ? finiteOrNull(Math.min(...ceilings)) : undefined,
    at: Math.min(...all.map(({ at }) => at)),
    since: Math.max(...all.map(({ since }) => since)),
    trouble: all.find(({ trouble }) => trouble)?.trouble,
    origins: [...origins.values()],
    isOrdered: all.length === 1 && all[0]!.isOrdered,
  };
}
