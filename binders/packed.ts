// The packed record: many messages in one body. docs/brokers/wire.md describes both versions. Numbers are little-endian.
//
//   "MRP" | 1 | count: u32 | index length: u32 | index: JSON | count × payload length: u32 | payloads
//   "MRP" | 2 | count: u32 | index length: u32 | codec: u32 | checksum: u32 | index | lengths | payloads
//
// The index has each distinct set of headers once, the set of each message, and the key of each message if any has
// one. It may also have the messages' positions (see `lineage-index.ts`) and the record's `marks`, a list of ranges.
// Where it holds plain records, as a row of the embedded broker does, `recordMarks` has the mark of each. Version 2
// stores the headers in tables (see `header-table.ts`), and may compress the payloads.
import { PermanentError } from '../core/errors.ts';
import { parseWithBytes, stringifyWithBytes } from '../core/header-json.ts';
import type { MarkRange } from '../core/marks/marks.ts';
import { withMark } from '../core/marks/marked-record.ts';
import { RecordMark } from '../core/marks/record-mark.ts';
import { type Headers, Message } from '../core/message.ts';
import { CompressedPayloads, MAX_DECOMPRESSED_BYTES } from './compressed-payloads.ts';
import { type HeaderTables, readTables, writeTables } from './header-table.ts';
import { joinPayloads } from './joined-payloads.ts';
import { isRangeList, type LineageIndex, readLineage, writeLineage } from './lineage-index.ts';
import { type Marking, rerouted } from './mark-header.ts';

export const PACKED_CONTENT_TYPE = 'application/vnd.millrace.packed';

const MAGIC = 'MRP';
const LATEST_VERSION = 2;
const At = { version: 3, count: 4, indexLength: 8, codec: 12, checksum: 16 } as const;
const Codec = { none: 0, lz4: 1 } as const;
/** Past this many sets of headers, most messages have their own, and looking for shared ones is not worth it. */
const MAX_SHARED_SETS = 64;

const preambleBytes = (version: number) => (version === 2 ? 20 : 12);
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

export type PackedVersion = 1 | 2;

type Marks = Pick<Marking, 'ranges' | 'reroute'>;

export class CorruptRecordError extends Error {
  override readonly name = 'CorruptRecordError';
}

export function isPacked(record: Message): boolean {
  return record.headers.contentType === PACKED_CONTENT_TYPE;
}

function startsLikeRecord(body: Buffer): boolean {
  const version = body[At.version];
  return body.toString('latin1', 0, 3) === MAGIC && !!version && body.length >= preambleBytes(version);
}

/** How many messages a record of either form holds, without unpacking it. */
export function messageCount(record: Message): number {
  if (!isPacked(record)) return 1;
  const body = record.bytes();
  const count = startsLikeRecord(body) ? body.readUInt32LE(At.count) : 1;
  return 4 * count <= body.length ? count : 1;
}

function startOfPayloads(body: Buffer): number {
  return (
    preambleBytes(body[At.version]!) + body.readUInt32LE(At.indexLength) + 4 * body.readUInt32LE(At.count)
  );
}

/** The payloads of a record of version 2 that has this codec. */
function payloadsIn(codec: number, record: Message): Buffer | undefined {
  if (!isPacked(record)) return undefined;
  const body = record.bytes();
  const hasCodec = body[At.version] === 2 && startsLikeRecord(body) && body.readUInt32LE(At.codec) === codec;
  return hasCodec ? body.subarray(startOfPayloads(body)) : undefined;
}

export const compressiblePayloads = (record: Message) => payloadsIn(Codec.none, record);

/** How many bytes a record of either form grows by when its payloads are decompressed. */
export function compressedAway(record: Message): number {
  const block = payloadsIn(Codec.lz4, record);
  if (!block || block.length < 4) return 0;
  return Math.max(0, Math.min(block.readUInt32LE(), MAX_DECOMPRESSED_BYTES) - block.length);
}

function writeBlock(body: Buffer, { block, checksum }: CompressedPayloads): void {
  body.writeUInt32LE(Codec.lz4, At.codec);
  body.writeUInt32LE(checksum, At.checksum);
  body.set(block, body.length - block.length);
}

/** The record with these in place of its `compressiblePayloads`. */
export function withCompressed(record: Message, payloads: CompressedPayloads): Message {
  const head = record.bytes().subarray(0, startOfPayloads(record.bytes()));
  const body = Buffer.allocUnsafe(head.length + payloads.block.length);
  body.set(head);
  writeBlock(body, payloads);
  return new Message(body, PACKED_HEADERS);
}

/** If the messages from `first` on make up all of a compressed block, in order, the index that follows them. */
export function endOfBlock(messages: readonly Message[], first: number): number | undefined {
  const { source } = messages[first]!;
  if (!(source instanceof CompressedPayloads)) return undefined;
  let [at, offset] = [first, 0];
  while (messages[at]?.source === source && messages[at]!.start === offset) offset = messages[at++]!.end;
  return offset === source.length && at > first ? at : undefined;
}

function envelopesOf(messages: readonly Message[], maxShared: number): Index {
  const shared = messages[0]?.headers;
  if (shared && messages.every(({ headers, key }) => headers === shared && key === undefined)) {
    return { headers: [shared] };
  }
  const positions = new Map<Headers, number>();
  const distinct: Headers[] = [];
  const sets: number[] = [];
  let previous: Headers | undefined;
  let position = 0;
  let keyed = false;
  for (const { headers, key } of messages) {
    if (headers !== previous) {
      position = positions.get(headers) ?? distinct.push(headers) - 1;
      if (positions.size < maxShared) positions.set(headers, position);
      previous = headers;
    }
    sets.push(position);
    keyed ||= key !== undefined;
  }
  return {
    headers: distinct,
    sets: distinct.length > 1 ? sets : undefined,
    keys: keyed ? messages.map(({ key }) => key ?? null) : undefined,
  };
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

function marksOf(messages: readonly Message[], marking: Marks | undefined): Partial<Index> | undefined {
  if (marking)
    return { ...writeLineage(messages, marking.reroute), marks: rerouted(marking.ranges, marking.reroute) };
  if (!messages.some(({ mark }) => mark !== undefined)) return undefined;
  return { recordMarks: messages.map(({ mark }, at) => writeMark(mark, messages[at - 1]?.mark)) };
}

function indexOfVersion1(messages: readonly Message[], marking: Marks | undefined): string {
  const index = stringifyWithBytes(envelopesOf(messages, Infinity));
  // These hold only text and small numbers, for which the plain writer is much quicker.
  const marks = marksOf(messages, marking);
  return marks ? `${index.slice(0, -1)},${JSON.stringify(marks).slice(1)}` : index;
}

/** Undefined if the headers do not go into tables. */
function indexOfVersion2(messages: readonly Message[], marking: Marks | undefined): string | undefined {
  const { headers, sets, keys } = envelopesOf(messages, MAX_SHARED_SETS);
  const tables = writeTables(headers);
  const hasOwnSets = headers.length === messages.length;
  const index = { headers: tables, sets: hasOwnSets ? undefined : sets, keys };
  return tables && JSON.stringify(Object.assign(index, marksOf(messages, marking)));
}

/**
 * Without `marking`, the record holds no positions. A lone message gains nothing from version 2, and gets version 1.
 * Payloads that make up a whole compressed block stay in it.
 */
export function pack(messages: readonly Message[], marking?: Marks, maxVersion: PackedVersion = 1): Message {
  const { sizes, length, write } = joinPayloads(messages);
  const inTables = maxVersion === 2 && messages.length > 1 ? indexOfVersion2(messages, marking) : undefined;
  const version = inTables ? 2 : 1;
  const index = inTables ?? indexOfVersion1(messages, marking);
  const isForwarded = version === 2 && endOfBlock(messages, 0) === messages.length;
  const compressed = isForwarded ? (messages[0]!.source as CompressedPayloads) : undefined;

  const indexBytes = Buffer.byteLength(index);
  const lengthsAt = preambleBytes(version) + indexBytes;
  const payloadsAt = lengthsAt + 4 * messages.length;
  const body = Buffer.allocUnsafe(payloadsAt + (compressed?.block.length ?? length));
  body.write(MAGIC, 'latin1');
  body.writeUInt8(version, At.version);
  body.writeUInt32LE(messages.length, At.count);
  body.writeUInt32LE(indexBytes, At.indexLength);
  body.fill(0, At.codec, preambleBytes(version));
  body.write(index, preambleBytes(version), indexBytes === index.length ? 'latin1' : 'utf8');
  const lengths = new DataView(body.buffer, body.byteOffset + lengthsAt);
  for (let at = 0; at < sizes.length; at++) lengths.setUint32(4 * at, sizes[at]!, true);
  if (compressed) writeBlock(body, compressed);
  else write(body.subarray(payloadsAt));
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

function readIndex(text: string, version: number, count: number): Index {
  let index: Partial<Index> | null;
  try {
    index = (version === 1 ? parseWithBytes(text) : JSON.parse(text)) as typeof index;
  } catch (error) {
    throw corrupt('its index is not JSON', error);
  }
  try {
    if (version === 2) index!.headers = readTables(index!.headers as unknown as HeaderTables, count);
  } catch (error) {
    throw corrupt('its tables of headers are malformed', error);
  }
  if (!Array.isArray(index?.headers) || (version === 1 && !index.headers.every(isHeaderSet))) {
    throw corrupt('its index lists no headers');
  }
  const { sets = [], keys = [] } = index;
  if (!Array.isArray(sets) || !sets.every(Number.isInteger) || !Array.isArray(keys)) {
    throw corrupt('its index is malformed');
  }
  return index as Index;
}

function readBlock(body: Buffer, blockAt: number, isLazy: boolean): CompressedPayloads {
  if (body.readUInt32LE(At.codec) !== Codec.lz4) throw corrupt('its compression is unknown');
  if (blockAt + 4 > body.length) throw corrupt('it is cut short');
  const payloads = new CompressedPayloads(body.subarray(blockAt));
  if (payloads.length > MAX_DECOMPRESSED_BYTES)
    throw corrupt(`its payloads would decompress to more than ${MAX_DECOMPRESSED_BYTES} bytes`);
  if (payloads.checksum !== body.readUInt32LE(At.checksum))
    throw corrupt('its payloads do not match their checksum');
  try {
    if (!isLazy) payloads.read();
  } catch (error) {
    throw error instanceof PermanentError ? corrupt('its payloads do not decompress', error.cause) : error;
  }
  return payloads;
}

/**
 * Appends the record's messages, which share its bytes. A corrupt record appends nothing. With `isLazy`, compressed
 * payloads are checked by their checksum alone, and are decompressed when the first of them is read.
 */
export function unpack(
  record: Message,
  into: Message[] = [],
  ranges: MarkRange[] = [],
  isLazy = false,
): Message[] {
  const body = record.bytes();
  if (!startsLikeRecord(body)) throw corrupt('it does not start like one');
  const version = body[At.version]!;
  if (version > LATEST_VERSION) {
    throw new Error(
      `A packed record has format version ${version}, and this Millrace reads up to version ${LATEST_VERSION}. Upgrade this stage.`,
    );
  }
  const count = body.readUInt32LE(At.count);
  const payloadsAt = startOfPayloads(body);
  const lengthsAt = payloadsAt - 4 * count;
  if (payloadsAt > body.length) throw corrupt('it is cut short');
  const index = readIndex(body.toString('utf8', preambleBytes(version), lengthsAt), version, count);
  const { headers, sets, keys, marks = [], recordMarks } = index;
  const hasOwnSets = version === 2 && headers.length === count;
  const lengths = new DataView(body.buffer, body.byteOffset + lengthsAt);
  const isCompressed = version === 2 && body.readUInt32LE(At.codec) !== Codec.none;
  const source = isCompressed ? readBlock(body, payloadsAt, isLazy) : body;
  let start = isCompressed ? 0 : payloadsAt;

  const kept = into.length;
  let mark: RecordMark | undefined;
  for (let at = 0; at < count; at++) {
    const end = start + lengths.getUint32(4 * at, true);
    const set = headers[sets?.[at] ?? (hasOwnSets ? at : 0)];
    const key = keys?.[at];
    if (!set) break;
    const message = new Message(source, set, typeof key === 'string' ? key : undefined, start, end);
    if (recordMarks) mark = readMark(recordMarks[at], mark);
    into.push(mark ? withMark(message, mark) : message);
    start = end;
  }
  const isWhole = into.length - kept === count && start === source.length && isRangeList(marks);
  if (isWhole && (!index.runs || readLineage(index as LineageIndex, into, kept))) {
    for (const range of marks) ranges.push(range);
    return into;
  }
  into.length = kept;
  throw corrupt('its lengths, headers or positions do not match its messages');
}
