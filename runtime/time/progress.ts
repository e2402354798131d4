// A progress record tells a later stage how far its input is complete. It travels among the messages, to every
// partition, as a packed record that holds none of them, so a reader that does not know of it passes it over.
import { isPacked, pack } from '../../binders/packed.ts';
import { Message } from '../../core/message.ts';

const PROGRESS_HEADER = 'millrace_progress';
/** On a message that is out of order: the clock by its own origin, which a reader of one partition cannot work out. */
export const CLOCK_HEADER = 'millrace_clock';
/** Ends the part of a route that names its origin, where that is more than the name that a source gave it. */
export const END_OF_ORIGIN = '|';

/** The latest time of an origin that is believed, and a later one that no other message has confirmed. */
export type LatestTimes = [latest: number | null, unconfirmed: number | null];

/**
 * A chain of stages that send progress starts at a head: a source, or a stage whose input has no progress records.
 * An origin is a sequence of messages that a head takes in order: an instance of a source, or a partition. All times
 * here but those in `times` are of the wall clock.
 */
export interface Progress {
  /** Whatever the heads had taken by this time has gone before this record. */
  at: number;
  /** Since when the heads have been able to take whatever came. Only that time can count as quiet. */
  since: number;
  /** Why they are not able to now. */
  trouble?: string;
  /**
   * The origins that the heads read. One that has sent nothing yet is listed under its name. One that `isSole` has
   * ended when another takes its name, as when a source restarts.
   */
  origins: [id: string, name: string, hasBacklog: boolean, isSole: boolean][];
  /** There is a single path from the head, so no message can have overtaken another. */
  isOrdered: boolean;
  /** From the stage just before a partitioned one that works by event time: the origins whose times have changed. */
  times?: Record<string, LatestTimes>;
  /** Those times count once `at` has reached this, since earlier messages may be on another path until then. */
  timesAt?: number;
}

export interface SentProgress extends Progress {
  /** The sender's instance, of how many, and the number of partitions that it writes. */
  channel: [index: number, count: number, partitions: number];
}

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

/** Undefined for a replayed dead letter, whose time says nothing of how far its origin has come. See routes.ts. */
export function originOf(route: string): string | undefined {
  if (route.includes('~')) return undefined;
  const end = route.lastIndexOf(END_OF_ORIGIN);
  return end < 0 ? route.split(/[?!@#>/+]/, 1)[0]! : route.slice(0, end).replaceAll(/[?!]/g, '');
}

/** The same for a route as a head reads it. Partitions that it has passed through before are origins of their own. */
export const originAtHead = (route: string) => originOf(route + END_OF_ORIGIN);

/** What is true of several inputs together. */
export function combine(all: readonly Progress[]): Progress {
  const origins = new Map<string, Progress['origins'][number]>();
  for (const origin of all.flatMap((each) => each.origins)) {
    if (!origins.get(origin[0])?.[2]) origins.set(origin[0], origin);
  }
  return {
    at: Math.min(...all.map(({ at }) => at)),
    since: Math.max(...all.map(({ since }) => since)),
    trouble: all.find(({ trouble }) => trouble)?.trouble,
    origins: [...origins.values()],
    isOrdered: all.length === 1 && all[0]!.isOrdered,
  };
}
