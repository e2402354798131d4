// One request to one leader. kafkajs's producer is not used, because it can lose records when a leader moves.
import type { Compression } from './compression.ts';
import { type ConnectionPool, REQUEST_TIMEOUT_MS } from './connections.ts';
import { KafkaError } from './errors.ts';
import { errorOfCode, type ProduceResponse } from './kafkajs-patches.ts';
import { byTopic } from './offsets.ts';
import { encodeBatch, type EncodedRecords } from './record-batch.ts';

const ALL_REPLICAS = -1;
/** How long a leader waits for the replicas. */
const PRODUCE_TIMEOUT_MS = 20_000;

export interface PartitionBatch {
  topic: string;
  partition: number;
  records: EncodedRecords;
  compression?: Compression;
  /** In a transaction. */
  firstSequence?: number;
}

export interface Transaction {
  transactionalId: string;
  producerId: string;
  producerEpoch: number;
}

export const writeAction = ({ topic, partition }: Pick<PartitionBatch, 'topic' | 'partition'>) =>
  `write to partition ${partition} of "${topic}"`;

/**
 * One attempt, with at most one batch for each partition. Kafka stores a batch whole or not at all. Gives the offset
 * of the first, once every replica in sync holds them all.
 */
export async function produce(
  pool: ConnectionPool,
  leader: number,
  batches: readonly PartitionBatch[],
  transaction?: Transaction,
): Promise<number> {
  const encoded = [];
  for (const { topic, partition, records, compression = 'none', firstSequence = 0 } of batches) {
    const producer = transaction && { firstSequence, ...transaction };
    encoded.push({ topic, partition, pieces: await encodeBatch(records, compression, producer) });
  }
  const request = {
    transactionalId: transaction?.transactionalId,
    acks: ALL_REPLICAS,
    timeout: PRODUCE_TIMEOUT_MS,
    topicData: byTopic(encoded) as never,
  };
  const first = batches[0]!;
  const { topics } = await pool.run(
    writeAction(first),
    async (connections) => (await connections.broker(leader)).produce(request) as Promise<ProduceResponse>,
    PRODUCE_TIMEOUT_MS + REQUEST_TIMEOUT_MS,
  );
  let offset!: number;
  for (const { topicName: topic, partitions } of topics) {
    for (const { partition, errorCode, baseOffset } of partitions) {
      if (errorCode !== 0) throw new KafkaError(writeAction({ topic, partition }), errorOfCode(errorCode));
      if (topic === first.topic && partition === first.partition) offset = Number(baseOffset);
    }
  }
  return offset;
}
