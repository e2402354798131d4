// Kafka's record batch, version 2. It is written into one buffer, and payloads are read as ranges of the response.
// kafkajs-patches.ts puts it in the place of kafkajs's codec, and says what that gains.
import { crc32c } from '@node-rs/crc32';
import { describeError, DiagnosticError } from '../../core/diagnostic.ts';
import type { RecordMark } from '../../core/marks/record-mark.ts';
import { Message } from '../../core/message.ts';
import { compress, type Compression, COMPRESSIONS, inflate } from './compression.ts';
import { HeaderReader, HeaderWriter } from './header-cache.ts';
import { VarintReader, varintSize, writeVarint } from './varint.ts';

/** Where each field of a batch's header starts. */
const At = {
  length: 8,
  leaderEpoch: 12,
  magic: 16,
  crc: 17,
  attributes: 21,
  lastOffsetDelta: 23,
  firstTimestamp: 27,
  maxTimestamp: 35,
  producerId: 43,
  producerEpoch: 51,
  firstSequence: 53,
  count: 57,
} as const;
export const BATCH_HEADER_BYTES = 61;
const MAGIC = 2;
const Attribute = { compression: 7, appendTime: 8, transactional: 16, control: 32 } as const;
/** The most that a record's lengths, attributes, timestamp and offset take. */
const RECORD_OVERHEAD_BYTES = 22;
/** A value of this size goes to the socket from where it is. */
const UNCOPIED_BYTES = 16 * 1024;
/** The rest of a response is fetched again, so that small batches cannot inflate without bound. */
const MAX_DECODED_BYTES = 8 * 1024 * 1024;
const MAX_BATCH_RECORDS = 4_000_000;

/**
 * A message with what only a Kafka record has. Readers give these, and writers honour `tombstone` and `binaryKey`.
 *
 * @example
 * ```ts
 * import { KafkaRecord } from 'millrace/connectors/kafka';
 *
 * const deletion = new KafkaRecord('', undefined, 'customer-7');
 * deletion.tombstone = true;
 * ```
 */
export class KafkaRecord extends Message {
  offset = 0;
  timestamp = 0;
  appendTime = false;
  /** Its size in the batch, once inflated. */
  storedBytes = 0;
  /** The record has no value, and the payload is empty. */
  tombstone = false;
  /** Set when the key is not UTF-8, which `key` cannot hold. */
  binaryKey: Buffer | undefined;
  /** @internal */
  override mark: RecordMark | undefined = undefined;
}

export interface OutgoingRecord {
  key: string | Buffer | undefined;
  keyBytes: number;
  /** Null for a tombstone. */
  value: Message | null;
  valueBytes: number;
  /** With a mark, they lack its tail, which is ASCII. */
  headers: Buffer;
  markTail: string;
  /** An upper bound on the bytes that it takes in a batch. */
  size: number;
}

export function outgoing(
  key: OutgoingRecord['key'],
  value: Message | null,
  headers: Buffer,
  markTail = '',
): OutgoingRecord {
  const keyBytes = key === undefined ? 0 : Buffer.byteLength(key);
  const valueBytes = value ? value.size : 0;
  const size = RECORD_OVERHEAD_BYTES + keyBytes + valueBytes + headers.length + markTail.length;
  return { key, keyBytes, value, valueBytes, headers, markTail, size };
}

/**
 * The key that a message gets on Kafka: its own, or else its `kafka_messageKey` header, as in Spring.
 *
 * @example
 * ```ts
 * import { Message } from 'millrace';
 * import { keyOf } from 'millrace/connectors/kafka';
 *
 * keyOf(new Message('{}', { kafka_messageKey: 7 })); // '7'
 * ```
 */
export function keyOf(message: Message): OutgoingRecord['key'] {
  if (message.key !== undefined) return (message instanceof KafkaRecord && message.binaryKey) || message.key;
  const given = message.headers.kafka_messageKey;
  if (given instanceof Uint8Array) return Buffer.from(given);
  return typeof given === 'string' || typeof given === 'number' ? String(given) : undefined;
}

/** Headers that neighbouring messages share are encoded once. */
export function outgoingRecords(messages: readonly Message[], keyedPartition?: number): OutgoingRecord[] {
  const writer = new HeaderWriter(keyedPartition);
  return messages.map((message) => {
    const tail = message.mark?.tail;
    const isTombstone = message instanceof KafkaRecord && message.tombstone;
    return outgoing(keyOf(message), isTombstone ? null : message, writer.sectionOf(message, tail), tail);
  });
}

function writeRecords(records: readonly OutgoingRecord[]): Buffer[] {
  const target = Buffer.allocUnsafe(
    records.reduce(
      (bytes, { size, valueBytes }) => bytes + size - (valueBytes < UNCOPIED_BYTES ? 0 : valueBytes),
      0,
    ),
  );
  const pieces: Buffer[] = [];
  let from = 0;
  let at = 0;
  for (let index = 0; index < records.length; index++) {
    const { key, keyBytes, value, valueBytes, headers, markTail } = records[index]!;
    const lengths = varintSize(index) + varintSize(keyBytes) + varintSize(valueBytes);
    at = writeVarint(target, at, 2 + lengths + keyBytes + valueBytes + headers.length + markTail.length);
    target[at++] = 0; // Attributes.
    target[at++] = 0; // Timestamp delta.
    at = writeVarint(target, at, index);
    at = writeVarint(target, at, key === undefined ? -1 : keyBytes);
    if (key !== undefined) at += typeof key === 'string' ? target.write(key, at) : key.copy(target, at);
    at = writeVarint(target, at, value ? valueBytes : -1);
    if (valueBytes >= UNCOPIED_BYTES) {
      pieces.push(target.subarray(from, (from = at)), value!.bytes());
    } else if (value) {
      const { body, start, end } = value;
      at += typeof body === 'string' ? target.write(body, at) : body.copy(target, at, start, end);
    }
    target.set(headers, at);
    at += headers.length;
    // For so few characters, a loop is several times quicker than a call of `write`.
    for (let char = 0; char < markTail.length; char++) target[at++] = markTail.charCodeAt(char);
  }
  return [...pieces, target.subarray(from, at)];
}

export const lengthOf = (pieces: Buffer[]) => pieces.reduce((bytes, { length }) => bytes + length, 0);

/** Who writes a batch that is part of a transaction. */
export interface BatchProducer {
  producerId: string | number;
  producerEpoch: number;
  firstSequence: number;
}

/** The batch's header and its records. */
export async function encodeBatch(
  records: readonly OutgoingRecord[],
  compression: Compression,
  producer?: BatchProducer,
): Promise<Buffer[]> {
  const plain = writeRecords(records);
  const compressed = compression === 'none' ? plain : [await compress(compression, Buffer.concat(plain))];
  // What does not shrink goes as it is, so that a batch never outgrows the size it was admitted at.
  const body = lengthOf(compressed) < lengthOf(plain) ? compressed : plain;
  const now = BigInt(Date.now());
  // The leader epoch stays -1, and so do the producer's fields outside a transaction.
  const head = Buffer.allocUnsafe(BATCH_HEADER_BYTES).fill(0xff).fill(0, 0, At.length);
  head.writeInt32BE(BATCH_HEADER_BYTES - At.leaderEpoch + lengthOf(body), At.length);
  head[At.magic] = MAGIC;
  const codec = body === plain ? 0 : COMPRESSIONS.indexOf(compression);
  head.writeInt16BE(producer ? codec | Attribute.transactional : codec, At.attributes);
  if (producer) {
    head.writeBigInt64BE(BigInt(producer.producerId), At.producerId);
    head.writeInt16BE(producer.producerEpoch, At.producerEpoch);
    head.writeInt32BE(producer.firstSequence, At.firstSequence);
  }
  head.writeInt32BE(records.length - 1, At.lastOffsetDelta);
  head.writeBigInt64BE(now, At.firstTimestamp);
  head.writeBigInt64BE(now, At.maxTimestamp);
  head.writeInt32BE(records.length, At.count);
  const checksum = body.reduce((sum, piece) => crc32c(piece, sum), crc32c(head.subarray(At.attributes)));
  head.writeUInt32BE(checksum, At.crc);
  return [head, ...body];
}

function readLong(bytes: Buffer, at: number): number {
  return bytes.readInt32BE(at) * 2 ** 32 + bytes.readUInt32BE(at + 4);
}

const headerReader = new HeaderReader();

function readRecords(batch: Buffer, body: Buffer, from: number, into: KafkaRecord[]): void {
  const baseOffset = readLong(batch, 0);
  const appendTime = (batch.readInt16BE(At.attributes) & Attribute.appendTime) !== 0;
  const baseTime = readLong(batch, appendTime ? At.maxTimestamp : At.firstTimestamp);
  const reader = new VarintReader(body);
  const view = new DataView(body.buffer, body.byteOffset, body.length);
  const count = batch.readInt32BE(At.count);
  if (count > MAX_BATCH_RECORDS) throw new Error(`it has more than ${MAX_BATCH_RECORDS} records`);
  for (let left = count; left > 0; left--) {
    const length = reader.next();
    const end = reader.at++ + length;
    if (length < 0 || end > body.length) throw new Error('a record is cut short');
    const timeDelta = reader.next();
    const offset = baseOffset + reader.next();
    if (offset >= from) {
      const keyBytes = reader.next();
      const keyAt = reader.at;
      const key = keyBytes < 0 ? undefined : body.toString('utf8', keyAt, (reader.at += keyBytes));
      const valueBytes = reader.next();
      const valueEnd = reader.at + Math.max(0, valueBytes);
      const mark = headerReader.read(body, view, valueEnd, end);
      const record = new KafkaRecord(body, headerReader.headers, key, reader.at, valueEnd);
      record.mark = mark;
      record.offset = offset;
      record.timestamp = appendTime ? baseTime : baseTime + timeDelta;
      record.appendTime = appendTime;
      record.storedBytes = length;
      record.tombstone = valueBytes < 0;
      if (key?.includes('\ufffd')) record.binaryKey = body.subarray(keyAt, keyAt + keyBytes);
      into.push(record);
    }
    reader.at = end;
  }
}

async function bodyOf(batch: Buffer): Promise<Buffer> {
  if (crc32c(batch.subarray(At.attributes)) !== batch.readUInt32BE(At.crc))
    throw new Error('its checksum is wrong');
  const compression = COMPRESSIONS[batch.readInt16BE(At.attributes) & Attribute.compression];
  if (!compression) throw new Error('its compression is unknown');
  const body = batch.subarray(BATCH_HEADER_BYTES);
  return compression === 'none' ? body : inflate(compression, body);
}

/** One partition of a fetch response. */
export interface FetchedPartition {
  topic: string;
  partition: number;
  errorCode: number;
  /** The offset after the last record that may be read. */
  end: number;
  aborted: { producerId: string; firstOffset: number }[];
  batches: Buffer | null;
}

/** Says of each batch, in order, whether it holds data rather than a marker or an aborted transaction. */
function committedFilter(aborted: FetchedPartition['aborted']): (batch: Buffer, last: number) => boolean {
  const upcoming = aborted.toSorted((a, b) => b.firstOffset - a.firstOffset);
  const aborting = new Set<string>();
  return (batch, last) => {
    const attributes = batch.readInt16BE(At.attributes);
    if (!(attributes & (Attribute.transactional | Attribute.control))) return true;
    while (upcoming.length > 0 && upcoming.at(-1)!.firstOffset <= last)
      aborting.add(upcoming.pop()!.producerId);
    const producer = String(batch.readBigInt64BE(At.producerId));
    if (!(attributes & Attribute.control)) return !aborting.has(producer);
    aborting.delete(producer);
    return false;
  };
}

/** The records of consecutive batches, all written under one leader. */
export interface Chunk {
  records: KafkaRecord[];
  /** Where to read on. It passes over markers and gaps, so it can move without any record. */
  next: number;
  /** The leader epoch of the batches, if there were any. */
  epoch?: number;
}

/** Where the first batch starts, how many offsets it covers, its size and its leader epoch. */
export function describeFirstBatch({ batches }: FetchedPartition) {
  if (!batches || batches.length < BATCH_HEADER_BYTES) return undefined;
  return {
    offset: readLong(batches, 0),
    offsets: batches.readInt32BE(At.lastOffsetDelta) + 1,
    bytes: At.leaderEpoch + batches.readInt32BE(At.length),
    epoch: batches.readInt32BE(At.leaderEpoch),
  };
}

export async function decodeBatches(fetched: FetchedPartition, from: number): Promise<Chunk> {
  const chunk: Chunk = { records: [], next: from };
  const isCommitted = committedFilter(fetched.aborted);
  let rest = fetched.batches;
  let decoded = 0;
  try {
    while (rest && rest.length > At.magic && decoded < MAX_DECODED_BYTES) {
      const size = At.leaderEpoch + rest.readInt32BE(At.length);
      // A response may end in the middle of a batch.
      if (size > rest.length) break;
      if (rest[At.magic] !== MAGIC) throw new Error('it is in a format from before Kafka 0.11');
      const epoch = rest.readInt32BE(At.leaderEpoch);
      // The reader checks for truncation before it takes another leader's batch.
      if (epoch !== (chunk.epoch ??= epoch)) break;
      const batch = rest.subarray(0, size);
      rest = rest.subarray(size);
      const last = readLong(batch, 0) + batch.readInt32BE(At.lastOffsetDelta);
      if (isCommitted(batch, last)) {
        const body = await bodyOf(batch);
        decoded += body.length;
        readRecords(batch, body, from, chunk.records);
      }
      chunk.next = Math.max(chunk.next, last + 1);
    }
  } catch (error) {
    // The good batches go first, and the next fetch starts at the bad one.
    if (chunk.next > from)
      return { ...chunk, records: chunk.records.filter(({ offset }) => offset < chunk.next) };
    throw new DiagnosticError({
      code: 'unreadable-batch',
      message: `Cannot read the batch at offset ${from} of "${fetched.topic}", partition ${fetched.partition}: ${describeError(error)}.`,
      remedy: 'Stop the stream and move its group past the batch with kafka-consumer-groups --reset-offsets.',
    });
  }
  return chunk;
}
