import { RecordRefusedError } from '../../core/delivery.ts';
import type { TopicDescription } from './admin.ts';
import { type KafkaClient, leaderOf, type Leaders } from './client.ts';
import { type Compression } from './compression.ts';
import { childController, ConnectionPool } from './connections.ts';
import { closedError, Code, hasCode } from './errors.ts';
import { produce } from './produce.ts';
import { BATCH_HEADER_BYTES, encodeRecords, type OutgoingRecord } from './record-batch.ts';

/** A reader gets whole batches, so larger ones would only cost it memory. */
export const TARGET_BATCH_BYTES = 1024 * 1024;

interface Write {
  records: readonly OutgoingRecord[];
  /** How many of them the broker holds. */
  stored: number;
  resolve(): void;
  reject(error: unknown): void;
}

export function isRefusal(error: unknown): boolean {
  return hasCode(error, Code.messageTooLarge, Code.batchTooLarge, Code.invalidRecord, Code.invalidTimestamp);
}

/** Divides records into batches that a topic with this limit takes, unless a single one is too large. */
export function* batchesOf(records: readonly OutgoingRecord[], maxBatchBytes: number) {
  const limit = Math.min(TARGET_BATCH_BYTES, maxBatchBytes - BATCH_HEADER_BYTES);
  for (let first = 0, end = 0; first < records.length; first = end) {
    let bytes = records[end++]!.size;
    while (end < records.length && (bytes += records[end]!.size) <= limit) end++;
    yield records.slice(first, end);
  }
}

/** Sends batches to a topic's leaders. */
export class Appender {
  readonly #client: KafkaClient;
  readonly #topic: string;
  readonly #compression: Compression;
  readonly #connections: ConnectionPool;
  #leaders: Leaders | undefined;

  /** Its connections close with the signal. */
  constructor(client: KafkaClient, topic: string, signal: AbortSignal, compression: Compression = 'none') {
    this.#client = client;
    this.#topic = topic;
    this.#compression = compression;
    this.#connections = new ConnectionPool(client, signal);
  }

  /** One attempt. Kafka stores a batch whole or not at all. Gives its offset, once every replica in sync holds it. */
  async append(partition: number, records: readonly OutgoingRecord[]): Promise<number> {
    const topic = this.#topic;
    const batch = { topic, partition, records: encodeRecords(records), compression: this.#compression };
    try {
      const leader = leaderOf((this.#leaders ??= await this.#client.leaders(topic)), topic, partition);
      return await produce(this.#connections, leader, [batch]);
    } catch (error) {
      this.#leaders = undefined;
      throw error;
    }
  }
}

/**
 * Appends to the partitions of a topic, through outages. Each partition has one batch in flight, which keeps its
 * order across retries, and whatever gathers meanwhile makes up the next.
 */
export class Writer {
  readonly #client: KafkaClient;
  readonly #topic: TopicDescription;
  readonly #closing: AbortController;
  readonly #appender: Appender;
  readonly #queues = new Map<number, Write[]>();
  readonly #batchBytes: number;

  constructor(client: KafkaClient, topic: TopicDescription, compression: Compression = 'none') {
    this.#client = client;
    this.#topic = topic;
    this.#closing = childController(client.signal);
    this.#appender = new Appender(client, topic.name, this.#closing.signal, compression);
    this.#batchBytes = Math.min(TARGET_BATCH_BYTES, topic.maxBatchBytes - BATCH_HEADER_BYTES);
  }

  /** Resolves once every replica in sync holds them. If one is too large, none is sent. */
  async write(shares: ReadonlyMap<number, readonly OutgoingRecord[]>): Promise<void> {
    if (this.#closing.signal.aborted) throw closedError();
    const { name, maxBatchBytes } = this.#topic;
    for (const records of shares.values()) {
      const large = records.find(({ size }) => size + BATCH_HEADER_BYTES > maxBatchBytes);
      if (!large) continue;
      throw new RecordRefusedError(
        `A record of ${large.size} bytes is too large for topic "${name}", which takes ${maxBatchBytes}. Raise its max.message.bytes.`,
      );
    }
    await Promise.all([...shares].map(([partition, records]) => this.#enqueue(partition, records)));
  }

  /** Pending writes reject. */
  close(): void {
    this.#closing.abort();
  }

  #enqueue(partition: number, records: readonly OutgoingRecord[]): Promise<void> {
    return new Promise((resolve, reject) => {
      if (records.length === 0) return resolve();
      const write = { records, stored: 0, resolve, reject };
      if (this.#queues.get(partition)?.push(write)) return;
      const queue = [write];
      this.#queues.set(partition, queue);
      // Writes of the same tick share the first batch.
      queueMicrotask(() => void this.#drain(partition, queue));
    });
  }

  async #drain(partition: number, queue: Write[]): Promise<void> {
    let maxCount = Infinity;
    while (queue.length > 0) {
      const records = this.#nextBatch(queue, maxCount);
      try {
        const attempt = () => this.#appender.append(partition, records);
        await this.#client.retryUntilDone(attempt, this.#closing.signal, isRefusal);
        settle(queue, records.length);
        maxCount *= 2;
      } catch (error) {
        if (!isRefusal(error)) {
          for (const write of queue.splice(0)) write.reject(error);
        } else if (records.length > 1) {
          // Narrows down to the record at fault, so that it fails no other write.
          maxCount = records.length >> 1;
        } else {
          queue.shift()!.reject(new RecordRefusedError((error as Error).message, { cause: error }));
        }
      }
    }
    this.#queues.delete(partition);
  }

  #nextBatch(queue: readonly Write[], maxCount: number): OutgoingRecord[] {
    const batch: OutgoingRecord[] = [];
    let bytes = 0;
    for (const { records, stored } of queue) {
      for (let at = stored; at < records.length; at++) {
        bytes += records[at]!.size;
        if (batch.length >= maxCount || (batch.length > 0 && bytes > this.#batchBytes)) return batch;
        batch.push(records[at]!);
      }
    }
    return batch;
  }
}

/** Credits the oldest writes with the records that were stored. */
function settle(queue: Write[], stored: number): void {
  let complete = 0;
  for (const write of queue) {
    const credited = Math.min(stored, write.records.length - write.stored);
    write.stored += credited;
    stored -= credited;
    if (write.stored < write.records.length) break;
    write.resolve();
    complete++;
  }
  queue.splice(0, complete);
}

/** Adds a record to its partition's share of a write. */
export function addTo(
  shares: Map<number, OutgoingRecord[]>,
  partition: number,
  record: OutgoingRecord,
): void {
  if (!shares.get(partition)?.push(record)) shares.set(partition, [record]);
}
