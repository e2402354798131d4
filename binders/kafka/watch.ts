import { sleep } from '../../core/retry.ts';
import type { Message } from '../../core/message.ts';
import { type KafkaClient, leadersOf } from '../../connectors/kafka/client.ts';
import { childController } from '../../connectors/kafka/connections.ts';
import { Fetcher } from '../../connectors/kafka/fetcher.ts';
import { offsetsAt, type Position } from '../../connectors/kafka/offsets.ts';
import type { KafkaRecord } from '../../connectors/kafka/record-batch.ts';

const SAMPLE_GAP_MS = 50;

/** Reads from the topic's end without a group, and skips ahead whenever it falls behind. */
export async function watch(
  client: KafkaClient,
  topic: string,
  onRecords: (records: Message[]) => void,
): Promise<{ close(): Promise<void> }> {
  const ends = await client.retryBriefly(() => offsetsAt(client, topic, 'latest'));
  const cursors: Position[] = ends.map((offset, partition) => ({ topic, partition, offset }));
  const lost = new Set<Position>();
  const fetcher = new Fetcher<Position>(client, {
    topics: [topic],
    async cursors(topics) {
      const leaders = leadersOf(topics, topic);
      while (cursors.length < leaders.length) cursors.push({ topic, partition: cursors.length, offset: 0 });
      const latest = lost.size > 0 ? await offsetsAt(client, topic, 'latest', leaders) : [];
      for (const cursor of lost)
        Object.assign(cursor, { offset: latest[cursor.partition] ?? 0, epoch: undefined });
      lost.clear();
      return cursors;
    },
    waitForRoom: (signal) => sleep(SAMPLE_GAP_MS, signal),
    onChunk(cursor, chunk, end) {
      const records: KafkaRecord[] = [];
      chunk.read(records);
      if (end > cursor.offset) Object.assign(cursor, { offset: end, epoch: undefined });
      if (records.length > 0) onRecords(records);
    },
    onInvalidPosition(cursor) {
      lost.add(cursor);
      throw new Error(`The sample of "${topic}" fell behind the records that Kafka keeps.`);
    },
  });
  const watching = childController(client.signal);
  // A sample that cannot be read just ends. The topic's groups report why.
  fetcher.run(watching.signal).catch(() => {});
  return { close: async () => watching.abort() };
}
