// A plain record's position and marks, as one header: a `RecordMark`, whose head is the JSON list
// `[audience, origin, prefix, ranges?, replay?]`. Without ranges, it marks its own message and the skipped positions.
import { crc32 } from 'node:zlib';
import { divideRanges } from '../core/marks/divide.ts';
import { type MarkRange, rangeOf } from '../core/marks/marks.ts';
import { comparePositions, type Lineage, NO_LINEAGE } from '../core/marks/position.ts';
import { MARK_HEADER, RecordMark } from '../core/marks/record-mark.ts';
import { type Headers, type HeaderValue, joinHeaders, Message } from '../core/message.ts';
import { isRangeList, readOrigin, type Reroute, writeOrigin } from './lineage-index.ts';

/** Keeps the header small. Leaving a range out can only let a repeat through. */
const MAX_RANGES = 128;

/** What a stage does with a replayed dead letter that was never its input. */
export type Replay =
  /** Sends it on, to this named destination or else to its output. */
  | { output: string | null }
  /** Dead-letters it again, with this reason. */
  | { refuse: string };

export interface Marking {
  /** From `audienceOf`. */
  audience: string;
  /** Other programs write there too, and may copy the header to another payload. It then has a checksum. */
  isShared?: boolean;
  ranges: readonly MarkRange[];
  reroute: Reroute;
  replay?: Replay;
}

/**
 * Stands for the destination where a header is valid. A Spring app copies its
 * input's headers to all its outputs, and the next stage must not take those for repeats of one message.
 */
export const audienceOf = (name: string) => crc32(name).toString(36);

/** The same for a stage's dead letters. It differs from that of the stage's output, which has the stage's name. */
export const deadLetterAudienceOf = (stage: string) => audienceOf(`dead letters of ${stage}`);

function checksumOf({ body, start, end }: Message): number {
  return crc32(typeof body === 'string' ? body : body.subarray(start, end));
}

/** How many positions the ranges hold before the message. Undefined if that number cannot stand for them. */
function skippedIn(ranges: readonly MarkRange[], message: Message): number | undefined {
  if (ranges.length !== 1) return undefined;
  const [route, after, through] = ranges[0]!;
  const skipped = message.index - 1 - after.at(-1)!;
  const own = rangeOf(message, skipped);
  const isSame =
    route === own[0] && comparePositions(after, own[1]) === 0 && comparePositions(through, own[2]) === 0;
  return isSame && skipped >= 0 ? skipped : undefined;
}

export function rerouted(ranges: readonly MarkRange[], reroute: Reroute): MarkRange[] {
  return ranges
    .map(([route, after, through]): MarkRange => [reroute(route), after, through])
    .filter(([route]) => route !== '');
}

function headOf(
  { origin, prefix }: Lineage,
  { audience, reroute, replay }: Marking,
  ranges?: readonly MarkRange[],
) {
  const fields: unknown[] = [audience, writeOrigin(origin, reroute), prefix];
  if (ranges) fields.push(rerouted(ranges.slice(-MAX_RANGES), reroute));
  if (replay) fields.push(replay);
  return JSON.stringify(fields);
}

/** `head` is the lineage's head without ranges, if it is known already. */
function markOf(message: Message, ranges: readonly MarkRange[], marking: Marking, head?: string): RecordMark {
  const skipped = marking.replay ? undefined : skippedIn(ranges, message);
  if (skipped === undefined) head = headOf(message.lineage, marking, ranges);
  const checksum = marking.isShared ? checksumOf(message) : undefined;
  return new RecordMark(head ?? headOf(message.lineage, marking), message.index, skipped, checksum);
}

/** A dead letter keeps its mark among its headers, where every binder stores it. */
export function withMarkHeader(message: Message, marking: Marking): Message {
  const headers = joinHeaders(message.headers, {
    [MARK_HEADER]: markOf(message, marking.ranges, marking).text,
  });
  return new Message(message.body, headers, message.key, message.start, message.end);
}

/** Neighbours of one lineage whose positions rise. */
function runsOf(messages: readonly Message[]): Message[][] {
  const runs: Message[][] = [];
  let last: Message | undefined;
  for (const message of messages) {
    if (last?.lineage === message.lineage && last.index < message.index) runs.at(-1)!.push(message);
    else runs.push([message]);
    last = message;
  }
  return runs;
}

function markRun(run: Message[], ranges: readonly MarkRange[], marking: Marking, into: RecordMark[]): void {
  const [first, last] = [run[0]!, run.at(-1)!];
  const head = headOf(first.lineage, marking);
  const [route, after = [], through = []] = ranges[0] ?? [];
  const isCovered =
    ranges.length === 1 &&
    route === first.lineage.origin.route &&
    comparePositions(after, first.position) < 0 &&
    comparePositions(last.position, through) <= 0;
  if (run.length < 3 || !isCovered) {
    const shares = divideRanges(
      ranges,
      run.map((message) => [message]),
    );
    run.forEach((message, at) => into.push(markOf(message, shares[at]!, marking, head)));
    return;
  }
  into.push(markOf(first, [[route, after, first.position]], marking, head));
  for (let at = 1; at < run.length - 1; at++) {
    const message = run[at]!;
    const skipped = message.index - run[at - 1]!.index - 1;
    into.push(
      new RecordMark(head, message.index, skipped, marking.isShared ? checksumOf(message) : undefined),
    );
  }
  into.push(markOf(last, [[route, run.at(-2)!.position, through]], marking, head));
}

/** The mark of each message, with its share of the ranges. */
export function marksOf(messages: readonly Message[], marking: Marking): RecordMark[] {
  const marks: RecordMark[] = [];
  const runs = runsOf(messages);
  divideRanges(marking.ranges, runs).forEach((ranges, at) => markRun(runs[at]!, ranges, marking, marks));
  return marks;
}

let lastHeaders: Headers = {};
let lastHeaderCount = 0;

/** Gives the same object as last time if it can, since a packed record stores each object once. */
function otherHeaders(headers: Headers): Headers {
  let count = 0;
  let isSame = true;
  for (const name in headers) {
    if (name === MARK_HEADER) continue;
    count++;
    isSame &&= headers[name] === lastHeaders[name];
  }
  if (isSame && count === lastHeaderCount) return lastHeaders;
  const others: [string, HeaderValue][] = Object.entries(headers).filter(([name]) => name !== MARK_HEADER);
  lastHeaderCount = count;
  return (lastHeaders = Object.fromEntries(others));
}

/** Also true of a record to which another program has copied the header. */
export const hasMark = (record: Message) =>
  record.mark !== undefined || record.headers[MARK_HEADER] !== undefined;

function unmarkedCopy({ body, headers, key, start, end }: Message): Message {
  return new Message(
    body,
    headers[MARK_HEADER] === undefined ? headers : otherHeaders(headers),
    key,
    start,
    end,
  );
}

interface Head {
  audience: unknown;
  lineage: Lineage;
  ranges: MarkRange[] | undefined;
  replay: Replay | undefined;
}

function parseHead(text: string): Head | undefined {
  try {
    const [audience, written, prefix, ranges, replay] = JSON.parse(text) as unknown[];
    const origin = readOrigin(written);
    if (!origin || !Array.isArray(prefix) || !prefix.every(Number.isSafeInteger)) return undefined;
    return {
      audience,
      lineage: { origin, prefix: prefix as number[] },
      ranges: isRangeList(ranges) ? ranges : undefined,
      replay: typeof replay === 'object' && replay !== null ? (replay as Replay) : undefined,
    };
  } catch {
    return undefined;
  }
}

let lastHead: { text: string; head: Head | undefined } = { text: '', head: undefined };

/** Undefined if it is malformed. Neighbours get the same object, and so one lineage. */
function readHead({ head: text }: RecordMark): Head | undefined {
  if (text !== lastHead.text) lastHead = { text, head: parseHead(text) };
  return lastHead.head;
}

/** False if the mark is malformed, or was made for another payload. */
function isValidFor(record: Message, { index, checksum }: RecordMark): boolean {
  return Number.isSafeInteger(index) && (checksum === undefined || checksum === checksumOf(record));
}

/**
 * Takes the mark off a record. One that is malformed, or meant for another audience, is ignored: the message then
 * has no position. Without `audiences`, any is accepted.
 */
export function readMarkHeader(
  record: Message,
  audiences?: readonly unknown[],
): { message: Message; ranges: MarkRange[]; replay?: Replay } {
  const message = unmarkedCopy(record);
  const mark = record.mark ?? RecordMark.parse(record.headers[MARK_HEADER]);
  const head = mark && isValidFor(record, mark) ? readHead(mark) : undefined;
  if (!mark || !head || audiences?.includes(head.audience) === false) return { message, ranges: [] };
  message.placedAt(head.lineage, mark.index);
  return { message, ranges: head.ranges ?? [rangeOf(message, mark.skipped)], replay: head.replay };
}

/**
 * Reads on from the record at `at`, whose message is the last in `into`, for as long as each mark follows the one
 * before it. They give one range. Returns the index of the next record.
 */
export function readRun(
  records: readonly Message[],
  at: number,
  into: Message[],
  ranges: MarkRange[],
): number {
  const first = into.at(-1)!;
  const { lineage } = first;
  let last = records[at++]!.mark;
  if (!last || lineage === NO_LINEAGE || readHead(last)?.ranges) return at;
  for (; at < records.length; at++) {
    const record = records[at]!;
    if (!record.mark?.follows(last) || !isValidFor(record, record.mark)) break;
    last = record.mark;
    into.push(unmarkedCopy(record).placedAt(lineage, last.index));
  }
  if (last.index > first.index) ranges.push([lineage.origin.route, first.position, into.at(-1)!.position]);
  return at;
}

/** A dead letter as users see it: its message has its id and time, and not the header that holds them. */
export function unmarked<Stored extends { message: Message }>(deadLetter: Stored): Stored {
  const { message } = deadLetter;
  return MARK_HEADER in message.headers
    ? { ...deadLetter, message: readMarkHeader(message).message }
    : deadLetter;
}
