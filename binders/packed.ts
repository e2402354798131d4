// The packed record: many messages in one body. All numbers are little-endian.
//
//   "MRP" | version: u8 | count: u32 | index length: u32 | index: JSON | count × payload length: u32 | payloads
//
// The index is `{headers, sets?, keys?}`: each distinct set of headers once, the set of each message if there
// are several, and the key of each message if any has one. It may also have the messages' positions (see
// `lineage-index.ts`) and the record's `marks`, a list of ranges. Where it holds plain records, as a row of the
// embedded broker does, `recordMarks` has the mark of each. A reader that does not know those ignores them.
import { parseWithBytes, stringifyWithBytes } from '../core/header-json.ts';
import type { MarkRange } from '../core/marks/marks.ts';
import { withMark } from '../core/marks/marked-record.ts';
import { RecordMark } from '../core/marks/record-mark.ts';
import { type Headers, Message } from '../core/message.ts';
import { isRangeList, type LineageIndex, readLineage, writeLineage } from './lineage-index.ts';
import { type Marking, rerouted } from './mark-header.ts';

export const PACKED_CONTENT_TYPE = 'application/vnd.millrace.packed';

const MAGIC = 'MRP';
const VERSION = 1;
const PREAMBLE_BYTES = 12;
/** Copying this many bytes in vain costs less than a further call. */
const MAX_COPIED_GAP = 512;
const PACKED_HEADERS: Headers = Object.freeze({ contentType: PACKED_CONTENT_TYPE });

/** Its text, or its tail if it has the head of the one before. Where it `follows` that one, how many it skips. */
type WrittenMark = string | number | null;

interface Index extends Partial<LineageIndex> {
  marks?: MarkRange[];
  recordMarks?: WrittenMark[];
  headers: Headers[];
  sets?: number[];
  keys?: (string | null)[];
}

export class CorruptRecordError extends Error {
  override readonly name = 'CorruptRecordError';
}

export function isPacked(record: Message): boolean {
  return record.headers.contentType === PACKED_CONTENT_TYPE;
}

function startsLikeRecord(body: Buffer): boolean {
  return body.length >= PREAMBLE_BYTES && body.toString('latin1', 0, 3) === MAGIC && body[3] !== 0;
}

/** How many messages a record of either form holds, without unpacking it. */
export function messageCount(record: Message): number {
  if (!isPacked(record)) return 1;
  const body = record.bytes();
  const count = startsLikeRecord(body) ? body.readUInt32LE(4) : 1;
  return 4 * count <= body.length ? count : 1;
}

function indexOf(messages: readonly Message[]): Index {
  const shared = messages[0]?.headers;
  if (shared && messages.every(({ headers, key }) => headers === shared && key === undefined)) {
    return { headers: [shared] };
  }
  const positions = new Map<Headers, number>();
  const sets: number[] = [];
  let previous: Headers | undefined;
  let position = 0;
  let keyed = false;
  for (const { headers, key } of messages) {
    if (headers !== previous) {
      position = positions.get(headers) ?? positions.size;
      positions.set(headers, position);
      previous = headers;
    }
    sets.push(position);
    keyed ||= key !== undefined;
  }
  return {
    headers: [...positions.keys()],
    sets: positions.size > 1 ? sets : undefined,
    keys: keyed ? messages.map(({ key }) => key ?? null) : undefined,
  };
}

/** The payloads as one string, if all are ASCII text: one write is much cheaper than one for each. */
function joinedAscii(messages: readonly Message[]): string | undefined {
  let joined = '';
  for (const { body } of messages) {
    if (typeof body !== 'string') return undefined;
    joined += body;
  }
  return Buffer.byteLength(joined) === joined.length ? joined : undefined;
}

/**
 * Payloads that lie in order in one buffer, as when a stage forwards its input or a file is cut into lines, are copied
 * in one call and then moved together. That is several times quicker than a copy of each.
 */
function writePayloads(messages: readonly Message[], target: Buffer, offset: number): void {
  for (let at = 0; at < messages.length;) {
    const { body, start, end } = messages[at]!;
    if (typeof body === 'string') {
      offset += target.write(body, offset);
      at++;
      continue;
    }
    const shift = offset - start;
    let [past, runEnd] = [at + 1, end];
    for (; past < messages.length; past++) {
      const next = messages[past]!;
      const gap = next.start - runEnd;
      if (next.body !== body || gap < 0 || gap > MAX_COPIED_GAP || next.end + shift > target.length) break;
      runEnd = next.end;
    }
    target.set(runEnd - start === body.length ? body : body.subarray(start, runEnd), offset);
    for (; at < past; at++) {
      const { start: from, end: to } = messages[at]!;
      if (from + shift !== offset) target.copyWithin(offset, from + shift, to + shift);
      offset += to - from;
    }
  }
}

function writeMark(mark: RecordMark | undefined, last: RecordMark | undefined): WrittenMark {
  if (!mark) return null;
  if (last?.head !== mark.head) return mark.text;
  return mark.checksum === undefined && mark.follows(last) ? mark.skipped : mark.tail;
}

function readMark(written: WrittenMark | undefined, last: RecordMark | undefined): RecordMark | undefined {
  if (typeof written !== 'number') return RecordMark.parse(written, last?.head);
  return last && written >= 0 ? new RecordMark(last.head, last.index + 1 + written, written) : undefined;
}

function writeIndex(
  messages: readonly Message[],
  marking: Pick<Marking, 'ranges' | 'reroute'> | undefined,
): string {
  const index = stringifyWithBytes(indexOf(messages));
  if (!marking && !messages.some(({ mark }) => mark !== undefined)) return index;
  // These hold only text and small numbers, for which the plain writer is much quicker.
  const more = JSON.stringify(
    marking
      ? { ...writeLineage(messages, marking.reroute), marks: rerouted(marking.ranges, marking.reroute) }
      : { recordMarks: messages.map(({ mark }, at) => writeMark(mark, messages[at - 1]?.mark)) },
  );
  return `${index.slice(0, -1)},${more.slice(1)}`;
}

/** Without `marking`, the record holds no positions. */
export function pack(messages: readonly Message[], marking?: Pick<Marking, 'ranges' | 'reroute'>): Message {
  const index = writeIndex(messages, marking);
  const indexBytes = Buffer.byteLength(index);
  const ascii = joinedAscii(messages);
  const sizes = new Uint32Array(messages.length);
  let total = 0;
  for (let at = 0; at < sizes.length; at++) {
    total += sizes[at] = ascii === undefined ? messages[at]!.size : messages[at]!.end;
  }
  const lengthsAt = PREAMBLE_BYTES + indexBytes;
  const payloadsAt = lengthsAt + 4 * messages.length;

  const body = Buffer.allocUnsafe(payloadsAt + total);
  body.write(MAGIC, 'latin1');
  body.writeUInt8(VERSION, 3);
  body.writeUInt32LE(messages.length, 4);
  body.writeUInt32LE(indexBytes, 8);
  body.write(index, PREAMBLE_BYTES);
  const lengths = new DataView(body.buffer, body.byteOffset + lengthsAt);
  for (let at = 0; at < sizes.length; at++) lengths.setUint32(4 * at, sizes[at]!, true);
  if (ascii === undefined) writePayloads(messages, body, payloadsAt);
  else body.write(ascii, payloadsAt, 'latin1');
  return new Message(body, PACKED_HEADERS);
}

function corrupt(what: string, cause?: unknown): CorruptRecordError {
  return new CorruptRecordError(`The record's content type is ${PACKED_CONTENT_TYPE}, but ${what}.`, {
    cause,
  });
}

function isHeaderSet(value: unknown): boolean {
  return typeof value === 'object' && value !== null && Object.getPrototypeOf(value) === Object.prototype;
}

function readIndex(text: string): Index {
  let index: Partial<Index> | null;
  try {
    index = parseWithBytes(text) as typeof index;
  } catch (error) {
    throw corrupt('its index is not JSON', error);
  }
  if (!Array.isArray(index?.headers) || !index.headers.every(isHeaderSet)) {
    throw corrupt('its index lists no headers');
  }
  const { sets = [], keys = [] } = index;
  if (!Array.isArray(sets) || !sets.every(Number.isInteger) || !Array.isArray(keys)) {
    throw corrupt('its index is malformed');
  }
  return index as Index;
}

/** Appends the record's messages, which share its bytes. A corrupt record appends nothing. */
export function unpack(record: Message, into: Message[] = [], ranges: MarkRange[] = []): Message[] {
  const body = record.bytes();
  if (!startsLikeRecord(body)) throw corrupt('it does not start like one');
  if (body[3] !== VERSION) {
    throw new Error(
      `A packed record has format version ${body[3]}, and this Millrace reads version ${VERSION}. Upgrade this stage.`,
    );
  }
  const count = body.readUInt32LE(4);
  const lengthsAt = PREAMBLE_BYTES + body.readUInt32LE(8);
  let start = lengthsAt + 4 * count;
  if (start > body.length) throw corrupt('it is cut short');
  const index = readIndex(body.toString('utf8', PREAMBLE_BYTES, lengthsAt));
  const { headers, sets, keys, marks = [], recordMarks } = index;
  const lengths = new DataView(body.buffer, body.byteOffset + lengthsAt);

  const kept = into.length;
  let mark: RecordMark | undefined;
  for (let at = 0; at < count; at++) {
    const end = start + lengths.getUint32(4 * at, true);
    const set = headers[sets?.[at] ?? 0];
    const key = keys?.[at];
    if (!set) break;
    const message = new Message(body, set, typeof key === 'string' ? key : undefined, start, end);
    if (recordMarks) mark = readMark(recordMarks[at], mark);
    into.push(mark ? withMark(message, mark) : message);
    start = end;
  }
  const isWhole = into.length - kept === count && start === body.length && isRangeList(marks);
  if (isWhole && (!index.runs || readLineage(index as LineageIndex, into, kept))) {
    for (const range of marks) ranges.push(range);
    return into;
  }
  into.length = kept;
  throw corrupt('its lengths, headers or positions do not match its messages');
}
