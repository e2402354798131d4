// Kafka's record batch, version 2. It is written into one buffer here, and read in fetched-batches.ts.
// kafkajs-patches.ts puts it in the place of kafkajs's codec, and says what that gains.
import { crc32c } from '@node-rs/crc32';
import type { RecordMark } from '../../core/marks/record-mark.ts';
import { Message } from '../../core/message.ts';
import { compress, type Compression, COMPRESSIONS } from './compression.ts';
import { HeaderWriter } from './header-writer.ts';
import { Copier } from './short-bytes.ts';
import { varintSize, writeVarint } from './varint.ts';

/** Where each field of a batch's header starts. */
export const At = {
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
export const MAGIC = 2;
export const Attribute = { compression: 7, appendTime: 8, transactional: 16, control: 32 } as const;
/** The most that a record's lengths, attributes, timestamp and offset take. */
const RECORD_OVERHEAD_BYTES = 22;
/** A value of this size goes to the socket from where it is. */
const UNCOPIED_BYTES = 16 * 1024;
const NO_MARK = Buffer.alloc(0);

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
  /** With a mark, they end before its length. */
  headers: Buffer;
  markHead: Buffer;
  /** In ASCII, and empty without a mark. */
  markTail: string;
  /** An upper bound on the bytes that it takes in a batch. */
  size: number;
}

export function outgoing(
  key: OutgoingRecord['key'],
  value: Message | null,
  headers: Buffer,
  markHead = NO_MARK,
  markTail = '',
): OutgoingRecord {
  const keyBytes = key === undefined ? 0 : Buffer.byteLength(key);
  const valueBytes = value ? value.size : 0;
  const markBytes = markHead.length + markTail.length;
  const headerBytes = headers.length + (markBytes && varintSize(markBytes) + markBytes);
  const size = RECORD_OVERHEAD_BYTES + keyBytes + valueBytes + headerBytes;
  return { key, keyBytes, value, valueBytes, headers, markHead, markTail, size };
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
  let [head, headBytes] = ['', NO_MARK];
  return messages.map((message) => {
    const { mark } = message;
    const value = message instanceof KafkaRecord && message.tombstone ? null : message;
    const headers = writer.sectionOf(message.headers, mark !== undefined);
    if (!mark) return outgoing(keyOf(message), value, headers);
    if (mark.head !== head) headBytes = Buffer.from((head = mark.head));
    return outgoing(keyOf(message), value, headers, headBytes, mark.tail);
  });
}

/** The records of one batch, without its header. */
export interface EncodedRecords {
  count: number;
  pieces: Buffer[];
}

export function encodeRecords(records: readonly OutgoingRecord[]): EncodedRecords {
  let room = 0;
  for (const { size, valueBytes } of records) room += size - (valueBytes < UNCOPIED_BYTES ? 0 : valueBytes);
  const target = Buffer.allocUnsafe(room);
  const copier = new Copier(target);
  const pieces: Buffer[] = [];
  let from = 0;
  let at = 0;
  for (let index = 0; index < records.length; index++) {
    const { key, keyBytes, value, valueBytes, headers, markHead, markTail, size } = records[index]!;
    const lengths = varintSize(index) + varintSize(keyBytes) + varintSize(valueBytes);
    at = writeVarint(target, at, 2 + lengths + size - RECORD_OVERHEAD_BYTES);
    target[at++] = 0; // Attributes.
    target[at++] = 0; // Timestamp delta.
    at = writeVarint(target, at, index);
    at = writeVarint(target, at, key === undefined ? -1 : keyBytes);
    if (typeof key === 'string') at = copier.text(key, keyBytes, at);
    else if (key) at = copier.bytes(key, 0, keyBytes, at);
    at = writeVarint(target, at, value ? valueBytes : -1);
    if (valueBytes >= UNCOPIED_BYTES) {
      pieces.push(target.subarray(from, (from = at)), value!.bytes());
    } else if (value) {
      const { body, start, end } = value;
      at = typeof body === 'string' ? copier.text(body, valueBytes, at) : copier.bytes(body, start, end, at);
    }
    target.set(headers, at);
    at += headers.length;
    if (markTail === '') continue;
    at = writeVarint(target, at, markHead.length + markTail.length);
    target.set(markHead, at);
    at = copier.text(markTail, markTail.length, at + markHead.length);
  }
  pieces.push(target.subarray(from, at));
  return { count: records.length, pieces };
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
  { count, pieces: plain }: EncodedRecords,
  compression: Compression,
  producer?: BatchProducer,
): Promise<Buffer[]> {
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
  head.writeInt32BE(count - 1, At.lastOffsetDelta);
  head.writeBigInt64BE(now, At.firstTimestamp);
  head.writeBigInt64BE(now, At.maxTimestamp);
  head.writeInt32BE(count, At.count);
  const checksum = body.reduce((sum, piece) => crc32c(piece, sum), crc32c(head.subarray(At.attributes)));
  head.writeUInt32BE(checksum, At.crc);
  return [head, ...body];
}
