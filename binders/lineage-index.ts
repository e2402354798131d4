// The positions of a packed record's messages, as two fields of its index.
//
// `origins` lists `[route, time, name?, base?]`. The name is by default the route's first word, and the base 0.
// `runs` is a flat list of runs of messages with consecutive positions. A run is either
// `origin, prefix length, ...prefix, first index, count`, or `-skipped - 1, count` to go on from the run before it.
import type { MarkRange } from '../core/marks/marks.ts';
import { type Lineage, NO_LINEAGE, type Origin } from '../core/marks/position.ts';
import type { Message } from '../core/message.ts';

export type WrittenOrigin = [route: string, time: number, name?: string, base?: number | null];

export interface LineageIndex {
  origins: WrittenOrigin[];
  runs: number[];
}

/** Changes a route as its messages leave a stage. An empty result means that they cannot be recognised. */
export type Reroute = (route: string) => string;

const firstWord = (route: string) => /^\w*/.exec(route)![0];

export function writeOrigin({ route: given, time, name, base }: Origin, reroute: Reroute): WrittenOrigin {
  const route = reroute(given);
  return base === 0 && name === firstWord(route) ? [route, time] : [route, time, name, base];
}

/** Returns undefined if it is malformed. */
export function readOrigin(written: unknown): Origin | undefined {
  if (!Array.isArray(written) || typeof written[0] !== 'string') return undefined;
  const [route, time, name = firstWord(route), base = 0] = written as WrittenOrigin;
  const isValid =
    Number.isFinite(time) && typeof name === 'string' && (base === null || Number.isFinite(base));
  return isValid ? { route, name, base, time } : undefined;
}

export function writeLineage(messages: readonly Message[], reroute: Reroute): LineageIndex {
  const places = new Map<Origin, number>();
  const runs: number[] = [];
  let current: Lineage | undefined;
  let next = 0;
  for (const { lineage, index } of messages) {
    if (lineage === current && index === next) runs[runs.length - 1]!++;
    else if (lineage === current && index > next) runs.push(next - index - 1, 1);
    else {
      const { origin, prefix } = (current = lineage);
      if (!places.has(origin)) places.set(origin, places.size);
      runs.push(places.get(origin)!, prefix.length, ...prefix, index, 1);
    }
    next = index + 1;
  }
  return { origins: Array.from(places.keys(), (origin) => writeOrigin(origin, reroute)), runs };
}

/** Gives their positions to the messages from `first` on. Returns false if the index does not describe them. */
export function readLineage({ origins, runs }: LineageIndex, messages: Message[], first: number): boolean {
  if (!Array.isArray(origins) || !Array.isArray(runs) || !runs.every(Number.isSafeInteger)) return false;
  const known = origins.map(readOrigin);
  let lineage: Lineage | undefined;
  let index = 0;
  let message = first;
  for (let at = 0; at < runs.length;) {
    const head = runs[at++]!;
    if (head < 0) index += -head - 1;
    else {
      const [origin, length = -1] = [known[head], runs[at++]];
      if (!origin || length < 0) return false;
      lineage = { origin, prefix: length === 0 ? NO_LINEAGE.prefix : runs.slice(at, (at += length)) };
      index = runs[at++]!;
    }
    const end = message + runs[at++]!;
    if (!lineage || !(end > message && end <= messages.length)) return false;
    while (message < end) messages[message++]!.placedAt(lineage, index++);
  }
  return message === messages.length;
}

const isPosition = (value: unknown): value is number[] =>
  Array.isArray(value) && value.length > 0 && value.every(Number.isSafeInteger);

export function isRangeList(value: unknown): value is MarkRange[] {
  const isRange = (range: unknown) =>
    Array.isArray(range) && typeof range[0] === 'string' && isPosition(range[1]) && isPosition(range[2]);
  return Array.isArray(value) && value.every(isRange);
}
