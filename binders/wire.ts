// Between messages and broker records, in either wire form.
import type { WireForm } from '../dsl/link.ts';
import { stringifyWithBytes } from './header-json.ts';
import type { Headers, Message } from './message.ts';
import { CorruptRecordError, isPacked, pack, unpack } from './packed.ts';

/** Large enough to spread a broker's cost per record, and well under Kafka's default limit of 1 MB. */
const PACKED_TARGET_BYTES = 256 * 1024;
/** Counted for each message, so that a batch of empty ones is bounded too. */
export const MESSAGE_OVERHEAD_BYTES = 16;

let lastHeaders: Headers | undefined;
let lastHeadersSize = 0;

/** The size of a record's key, headers and body. */
export function recordSize(record: Message): number {
  if (record.headers !== lastHeaders) {
    lastHeadersSize = Buffer.byteLength(stringifyWithBytes(record.headers));
    lastHeaders = record.headers;
  }
  return record.size + lastHeadersSize + (record.key === undefined ? 0 : Buffer.byteLength(record.key));
}

/** A cheap stand-in for the size of the payloads, which counts text by its characters. */
export function weight(messages: readonly Message[]): number {
  let total = 0;
  for (const { start, end } of messages) total += end - start + MESSAGE_OVERHEAD_BYTES;
  return total;
}

function packWithin(messages: readonly Message[], maxBytes: number, records: Message[]): void {
  const record = pack(messages);
  if (recordSize(record) <= maxBytes) {
    records.push(record);
  } else if (messages.length === 1) {
    records.push(plain(messages[0]!));
  } else {
    const half = messages.length >> 1;
    packWithin(messages.slice(0, half), maxBytes, records);
    packWithin(messages.slice(half), maxBytes, records);
  }
}

/** A payload that claims to be a packed record travels inside a real one, so that it stays a payload. */
export function plain(message: Message): Message {
  return isPacked(message) ? pack([message]) : message;
}

export function toRecords(messages: readonly Message[], wire: WireForm, maxRecordBytes: number): Message[] {
  if (wire === 'plain') return messages.map(plain);
  const records: Message[] = [];
  let first = 0;
  let bytes = 0;
  for (let at = 0; at < messages.length; at++) {
    const { start, end } = messages[at]!;
    bytes += end - start + MESSAGE_OVERHEAD_BYTES;
    if (bytes < PACKED_TARGET_BYTES && at + 1 < messages.length) continue;
    packWithin(messages.slice(first, at + 1), maxRecordBytes, records);
    first = at + 1;
    bytes = 0;
  }
  return records;
}

export function toMessages(
  records: readonly Message[],
  onCorrupt: (record: Message, error: CorruptRecordError) => void,
): Message[] {
  const messages: Message[] = [];
  for (const record of records) {
    try {
      if (isPacked(record)) unpack(record, messages);
      else messages.push(record);
    } catch (error) {
      if (!(error instanceof CorruptRecordError)) throw error;
      onCorrupt(record, error);
    }
  }
  return messages;
}
