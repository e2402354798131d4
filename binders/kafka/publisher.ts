import murmur2 from 'kafkajs/src/producer/partitioners/default/murmur2.js';
import type { Link } from '../../dsl/link.ts';
import type { Publisher } from '../binder.ts';
import type { Message } from '../message.ts';
import type { Cluster } from './cluster.ts';
import { type OutgoingRecord, outgoingRecords } from './record-batch.ts';
import type { Topic } from './topics.ts';
import { addTo, Writer } from './writer.ts';

/** For the batch's own header and the list of header types, which `recordSize` does not count. */
const FRAMING_BYTES = 4096;

export function createPublisher(cluster: Cluster, topic: Topic, link: Link, onSent?: () => void): Publisher {
  const writer = new Writer(cluster, topic, link.kafka?.compression);
  // Partitions cannot be taken away, so a link that was scaled down leaves its extra ones unused.
  const width =
    link.keyed || (!link.owned && !topic.role)
      ? topic.partitions
      : Math.min(link.partitions, topic.partitions);
  let turn = Math.floor(Math.random() * width);

  /** Equal runs, in turn. Where outsiders may read, a key picks the partition as it does for Java's producer. */
  function spread(records: OutgoingRecord[]): Map<number, OutgoingRecord[]> {
    if (width === 1) return new Map([[0, records]]);
    const shares = new Map<number, OutgoingRecord[]>();
    const run = Math.ceil(records.length / width);
    records.forEach((record, at) => {
      if (at % run === 0) turn = (turn + 1) % width;
      const key = link.owned ? undefined : record.key;
      addTo(shares, key === undefined ? turn : (murmur2(key) & 0x7f_ff_ff_ff) % width, record);
    });
    return shares;
  }

  return {
    partitions: width,
    mayPack: topic.role !== undefined,
    maxRecordBytes: topic.maxBatchBytes - Math.min(FRAMING_BYTES, topic.maxBatchBytes >> 1),
    async send(messages: readonly Message[], partition?: number) {
      const records = outgoingRecords(messages, partition);
      await writer.write(partition === undefined ? spread(records) : new Map([[partition, records]]));
      onSent?.();
    },
    close: async () => writer.close(),
  };
}
