import kafkajs from 'kafkajs';
import type { Message } from '../../core/message.ts';
import type { TopicDescription } from './admin.ts';
import type { KafkaClient } from './client.ts';
import type { Compression } from './compression.ts';
import { encodeRecords, type OutgoingRecord, outgoingRecords } from './record-batch.ts';
import type { TransactionBatch } from './transactions.ts';
import { addTo, batchesOf, Writer } from './writer.ts';

/** For the batch's own header and the list of header types, which a message's size does not count. */
const FRAMING_BYTES = 4096;

const PARTITION_CHECK_MS = 2000;

const hashLikeJava = kafkajs.Partitioners.DefaultPartitioner();

/** How a `TopicProducer` writes. */
export interface ProducerOptions {
  compression?: Compression;
  /** Spreads messages evenly even if they have keys. By default a key picks the partition, as in Java's producer. */
  ignoreKeys?: boolean;
  /** Says over how many partitions to spread, every few seconds while messages are sent. By default, all. */
  countPartitions?: () => Promise<number>;
}

/**
 * Sends messages to one topic, in order for each partition, and waits out an outage.
 *
 * @example
 * ```ts
 * import { Message } from 'millrace';
 * import { describeTopic, KafkaClient, TopicProducer } from 'millrace/connectors/kafka';
 *
 * const client = new KafkaClient({ seeds: [{ host: 'localhost', port: 9092 }], clientId: 'shop' });
 * const producer = new TopicProducer(client, (await describeTopic(client, 'orders'))!, { compression: 'lz4' });
 * await producer.send([new Message('{"id":1}', undefined, 'customer-7')]);
 * client.close();
 * ```
 */
export class TopicProducer {
  /** Messages are spread over this many partitions, from 0. */
  partitions: number;
  /** The largest message, with its key and headers, that the topic is known to take. */
  readonly maxRecordBytes: number;
  readonly #topic: TopicDescription;
  readonly #compression: Compression | undefined;
  readonly #writer: Writer;
  readonly #ignoreKeys: boolean;
  readonly #countPartitions: () => Promise<number>;
  #checkedAt = Date.now();
  #turn: number;

  constructor(client: KafkaClient, topic: TopicDescription, options: ProducerOptions = {}) {
    const { compression, ignoreKeys = false, countPartitions } = options;
    this.#countPartitions = countPartitions ?? (async () => (await client.leaders(topic.name)).length);
    this.partitions = topic.partitions;
    this.maxRecordBytes = topic.maxBatchBytes - Math.min(FRAMING_BYTES, topic.maxBatchBytes >> 1);
    this.#topic = topic;
    this.#compression = compression;
    this.#writer = new Writer(client, topic, compression);
    this.#ignoreKeys = ignoreKeys;
    this.#turn = Math.floor(Math.random() * topic.partitions);
  }

  /** Resolves once every replica in sync holds them. Rejects with `RecordRefusedError` when no retry can help. */
  async send(messages: readonly Message[], partition?: number): Promise<void> {
    await this.#writer.write(this.#sharesOf(messages, partition));
  }

  /** What `send` would write, for an `ExactWriter` to write instead. */
  batchesOf(messages: readonly Message[], chosen?: number): TransactionBatch[] {
    const { name: topic, maxBatchBytes } = this.#topic;
    const compression = this.#compression;
    return [...this.#sharesOf(messages, chosen)].flatMap(([partition, share]) =>
      Array.from(batchesOf(share, maxBatchBytes), (records) => ({
        topic,
        partition,
        records: encodeRecords(records),
        compression,
      })),
    );
  }

  /** Sends that are waiting reject. */
  close(): void {
    this.#writer.close();
  }

  #sharesOf(messages: readonly Message[], partition: number | undefined): Map<number, OutgoingRecord[]> {
    if (Date.now() - this.#checkedAt > PARTITION_CHECK_MS) void this.#checkPartitions();
    const records = outgoingRecords(messages, partition);
    return partition === undefined ? this.#spread(records) : new Map([[partition, records]]);
  }

  async #checkPartitions(): Promise<void> {
    this.#checkedAt = Infinity;
    // The writer reports an outage.
    this.partitions = await this.#countPartitions().catch(() => this.partitions);
    this.#checkedAt = Date.now();
  }

  /** Records that no key places go to the partitions in turn, in runs of equal length. */
  #spread(records: OutgoingRecord[]): Map<number, OutgoingRecord[]> {
    const { partitions } = this;
    if (partitions === 1) return new Map([[0, records]]);
    // The partitioner takes only the count from this list.
    const partitionMetadata = Array.from<never>({ length: partitions }).fill({ leader: -1 } as never);
    const shares = new Map<number, OutgoingRecord[]>();
    const runLength = Math.ceil(records.length / partitions);
    records.forEach((record, at) => {
      if (at % runLength === 0) this.#turn = (this.#turn + 1) % partitions;
      const key = this.#ignoreKeys ? undefined : record.key;
      const partition =
        key === undefined
          ? this.#turn
          : hashLikeJava({ topic: '', partitionMetadata, message: { key, value: null } });
      addTo(shares, partition, record);
    });
    return shares;
  }
}
