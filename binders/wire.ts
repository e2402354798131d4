// Converts between messages and broker records, in either wire form.
import type { WireForm } from '../core/link.ts';
import { sizeWithBytes } from '../core/header-json.ts';
import { divideRanges } from '../core/marks/divide.ts';
import type { MarkRange } from '../core/marks/marks.ts';
import { NO_LINEAGE } from '../core/marks/position.ts';
import { withMark } from '../core/marks/marked-record.ts';
import { MARK_HEADER } from '../core/marks/record-mark.ts';
import type { Headers, Message } from '../core/message.ts';
import { hasMark, type Marking, marksOf, readMarkHeader, type Replay } from './mark-header.ts';
import {
  compressedAway,
  CorruptRecordError,
  endOfBlock,
  isPacked,
  pack,
  type PackedVersion,
  unpack,
} from './packed.ts';

/** Large enough to spread a broker's cost per record, and well under Kafka's default limit of 1 MB. */
const PACKED_TARGET_BYTES = 256 * 1024;
/** Counted for each message, so that a batch of empty ones is bounded too. */
export const MESSAGE_OVERHEAD_BYTES = 16;
/** An estimate. Each broker's size limit leaves room for the longest tail. */
const MARK_TAIL_BYTES = 8;

let lastHeaders: Headers | undefined;
let lastHeadersSize = 0;

/** The size of a record's key and headers. */
export function envelopeSize(record: Message): number {
  if (record.headers !== lastHeaders) {
    lastHeadersSize = sizeWithBytes(record.headers);
    lastHeaders = record.headers;
  }
  const markSize =
    record.mark === undefined ? 0 : MARK_HEADER.length + record.mark.head.length + MARK_TAIL_BYTES;
  return lastHeadersSize + markSize + (record.key === undefined ? 0 : Buffer.byteLength(record.key));
}

/**
 * The bytes of a message's payload, key and headers, which is what a broker's limit on size applies to.
 *
 * @example
 * ```ts
 * import { Message } from 'millrace';
 * import { recordSize } from 'millrace/kit/messages';
 *
 * const fits = recordSize(new Message('hello')) <= 1024 * 1024;
 * ```
 */
export function recordSize(record: Message): number {
  return record.size + envelopeSize(record);
}

/** A UTF-16 unit takes at most three bytes, so short text is known to fit without measuring it. */
export function fits(record: Message, maxBytes: number): boolean {
  const room = maxBytes - envelopeSize(record);
  return 3 * (record.end - record.start) <= room || record.size <= room;
}

/** Estimates the size of the payloads cheaply, by counting a character of text as one byte. */
export function estimatedSize(messages: readonly Message[]): number {
  let total = 0;
  for (const { start, end } of messages) total += end - start + MESSAGE_OVERHEAD_BYTES;
  return total;
}

/** The same for records, as they are once decompressed. Bounds on memory and caps on backlog count this. */
export function decompressedSize(records: readonly Message[]): number {
  let total = estimatedSize(records);
  for (const record of records) total += compressedAway(record);
  return total;
}

/** Gives a message's plain record. One with the packed content type is wrapped, or its reader would unpack it. */
export function plain(message: Message): Message {
  return isPacked(message) ? pack([message]) : message;
}

/** Groups of neighbours, each about as large as a packed record should be, or else all of a compressed block. */
function groupsToPack(messages: readonly Message[], keepsBlocks: boolean): (readonly Message[])[] {
  const groups: (readonly Message[])[] = [];
  let first = 0;
  let bytes = 0;
  const cut = (at: number) => {
    if (at > first) groups.push(messages.slice(first, at));
    [first, bytes] = [at, 0];
  };
  for (let at = 0; at < messages.length;) {
    const { start, end } = messages[at]!;
    const blockEnd = keepsBlocks && start === 0 && end > 0 ? endOfBlock(messages, at) : undefined;
    if (blockEnd) cut(at);
    at = blockEnd ?? at + 1;
    bytes += end - start + MESSAGE_OVERHEAD_BYTES;
    if (blockEnd || bytes >= PACKED_TARGET_BYTES) cut(at);
  }
  cut(messages.length);
  return groups;
}

/**
 * A message that is too large for `maxRecordBytes` is passed to `onOversize` and left out of the result. With
 * `marking`, the records carry their messages' positions and their share of its ranges; plain ones only if it has
 * an audience.
 */
export function toRecords(
  messages: readonly Message[],
  wire: WireForm,
  maxRecordBytes: number,
  onOversize?: (message: Message) => void,
  marking?: Marking,
  maxVersion: PackedVersion = 1,
): Message[] {
  const records: Message[] = [];
  const addPlain = (some: readonly Message[], ranges: readonly MarkRange[]) => {
    const marks = marking?.audience ? marksOf(some, { ...marking, ranges }) : undefined;
    for (let at = 0; at < some.length; at++) {
      const marked = marks && plain(withMark(some[at]!, marks[at]));
      // A message that fits only without its mark still goes, and may then be repeated.
      const record = marked && fits(marked, maxRecordBytes) ? marked : plain(some[at]!);
      if (record === marked || !onOversize || fits(record, maxRecordBytes)) records.push(record);
      else onOversize(some[at]!);
    }
  };
  const addEach = (groups: (readonly Message[])[], ranges: readonly MarkRange[], add: typeof addPlain) =>
    divideRanges(ranges, groups).forEach((share, at) => add(groups[at]!, share));
  const addPacked = (some: readonly Message[], ranges: readonly MarkRange[]): void => {
    const record = pack(some, marking && { ranges, reroute: marking.reroute }, maxVersion);
    // A message that fitted only compressed could not become a dead letter.
    if (fits(record, maxRecordBytes - compressedAway(record))) records.push(record);
    else if (some.length === 1) addPlain(some, ranges);
    else addEach(halves(some), ranges, addPacked);
  };

  if (wire === 'packed') addEach(groupsToPack(messages, maxVersion === 2), marking?.ranges ?? [], addPacked);
  else addPlain(messages, marking?.ranges ?? []);
  return records;
}

export const halves = <T>(items: readonly T[]) => [
  items.slice(0, items.length >> 1),
  items.slice(items.length >> 1),
];

/**
 * Appends a record's messages to `into`, and its marks to `ranges`. Returns what to do with it, if it is a replayed
 * dead letter that says so. Throws a `CorruptRecordError`, and then appends nothing.
 */
export function readRecord(
  record: Message,
  into: Message[],
  ranges: MarkRange[],
  audiences?: readonly string[],
  isLazy = false,
): Replay | undefined {
  const first = into.length;
  if (isPacked(record)) unpack(record, into, ranges, isLazy);
  else into.push(record);
  if (into.length !== first + 1 || !hasMark(into[first]!)) return undefined;
  // Packed with its position, it has the header only as data, from a source that read it from a broker.
  if (into[first]!.lineage !== NO_LINEAGE) return undefined;
  const marked = readMarkHeader(into[first]!, audiences);
  into[first] = marked.message;
  for (const range of marked.ranges) ranges.push(range);
  return marked.replay;
}

export function toMessages(
  records: readonly Message[],
  onCorrupt: (record: Message, error: CorruptRecordError) => void,
): Message[] {
  const messages: Message[] = [];
  for (const record of records) {
    try {
      readRecord(record, messages, []);
    } catch (error) {
      if (!(error instanceof CorruptRecordError)) throw error;
      onCorrupt(record, error);
    }
  }
  return messages;
}
