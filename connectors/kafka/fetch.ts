// Reading by partition and offset, with no group. Every read skips aborted and open transactions.
import { MAX_DELIVERY_BYTES } from '../../core/delivery.ts';
import { type KafkaClient, leaderOf } from './client.ts';
import { type ConnectionPool, REQUEST_TIMEOUT_MS } from './connections.ts';
import { Code, KafkaError, notYet } from './errors.ts';
import { decodeBatches, describeFirstBatch, type FetchedPartition } from './fetched-batches.ts';
import { errorOfCode, type FetchResponse } from './kafkajs-patches.ts';
import { byTopic, type Position } from './offsets.ts';
import type { KafkaRecord } from './record-batch.ts';

const READ_COMMITTED = 1;
/** Keeps a scan from spinning while a new leader catches up. */
const SCAN_WAIT_MS = 500;
const FIRST_SCAN_BYTES = 16 * 1024;
const SCAN_BYTES = 4 * 1024 * 1024;

/** A partition's error is left in its result. A broker returns one whole batch even if it is over `maxBytes`. */
export async function fetchFrom(
  pool: ConnectionPool,
  leader: number,
  positions: readonly Position[],
  maxWaitTime: number,
  maxBytes = MAX_DELIVERY_BYTES,
): Promise<FetchedPartition[]> {
  const topics = byTopic(
    positions.map(({ topic, partition, offset }) => ({
      topic,
      partition,
      fetchOffset: String(offset),
      maxBytes,
    })),
  );
  const request = {
    replicaId: -1,
    isolationLevel: READ_COMMITTED,
    maxWaitTime,
    maxBytes: 2 * maxBytes,
    topics,
  };
  const action = `read "${positions[0]!.topic}"`;
  const { errorCode, partitions } = await pool.run(
    action,
    async (connections) => (await connections.broker(leader)).fetch(request) as Promise<FetchResponse>,
    maxWaitTime + REQUEST_TIMEOUT_MS,
  );
  if (errorCode !== 0) throw new KafkaError(action, errorOfCode(errorCode));
  return partitions;
}

/** Throws the partition's error, if it has one. */
export function checked(fetched: FetchedPartition): FetchedPartition {
  const { errorCode, partition, topic } = fetched;
  if (errorCode !== 0)
    throw new KafkaError(`read partition ${partition} of "${topic}"`, errorOfCode(errorCode));
  return fetched;
}

export async function chunkOf(fetched: FetchedPartition, from: number) {
  return decodeBatches(checked(fetched), from);
}

/** The records of one partition, from a position up to `end`. The next fetch runs while the caller works. */
export async function* scan(
  client: KafkaClient,
  { topic, partition, offset }: Position,
  end: number,
): AsyncGenerator<KafkaRecord[], void> {
  let leader: number | undefined;
  const attempt = async (from: number, maxBytes: number) => {
    try {
      leader ??= leaderOf(await client.leaders(topic), topic, partition);
      const positions = [{ topic, partition, offset: from }];
      const [fetched] = await fetchFrom(client.control, leader, positions, SCAN_WAIT_MS, maxBytes);
      const chunk = await chunkOf(fetched!, from);
      if (chunk.next > from) return chunk;
      throw notYet(`read partition ${partition} of "${topic}"`, `It does not reach offset ${end}`);
    } catch (error) {
      leader = undefined;
      throw error;
    }
  };
  const fetchNext = (from: number, maxBytes: number) =>
    from < end ? client.retryBriefly(() => attempt(from, maxBytes)) : undefined;

  // Many callers want only the first record, so the first fetch is small and nothing is read ahead of it.
  const first = await fetchNext(offset, FIRST_SCAN_BYTES);
  if (!first) return;
  yield first.records.filter((record) => record.offset < end);
  for (let fetching = fetchNext(first.next, SCAN_BYTES); fetching;) {
    const { records, next } = await fetching;
    fetching = fetchNext(next, SCAN_BYTES);
    // The caller may stop before it comes to this one.
    fetching?.catch(() => {});
    yield records.filter((record) => record.offset < end);
  }
}

/** The batch that holds the offset, or the next one after a gap. Undefined outside the log. */
export async function batchAt(client: KafkaClient, position: Position) {
  const leader = leaderOf(await client.leaders(position.topic), position.topic, position.partition);
  const fetched = (await fetchFrom(client.control, leader, [position], 0, 1))[0]!;
  return fetched.errorCode === Code.offsetOutOfRange ? undefined : describeFirstBatch(checked(fetched));
}

/**
 * After an unclean election or a power cut, a new leader's log can be shorter than what was read, and then grows
 * again with other records. Gives the offset of the first of those, if it is before the position.
 */
export async function findTruncation(client: KafkaClient, position: Position): Promise<number | undefined> {
  const { offset, epoch } = position;
  if (epoch === undefined || offset === 0) return undefined;
  /** Where the batch at this offset starts, if a later leader wrote it. */
  const rewrittenFrom = async (at: number): Promise<number> => {
    const batch = await batchAt(client, { ...position, offset: at });
    return batch && batch.epoch > epoch ? batch.offset : Infinity;
  };
  let first = await rewrittenFrom(offset - 1);
  if (first >= offset) return undefined;
  // Epochs only rise along a log, so a binary search finds where the later ones begin.
  for (let low = 0; low < first;) {
    const middle = Math.floor((low + first) / 2);
    const found = await rewrittenFrom(middle);
    if (found < first) first = found;
    if (found > middle) low = middle + 1;
  }
  return first;
}
