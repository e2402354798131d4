import { TopicProducer } from '../../connectors/kafka/producer.ts';
import type { Link } from '../../core/link.ts';
import type { Publisher } from '../binder.ts';
import type { Topic, Topics } from './topics.ts';
import type { Trimmer } from './trimmer.ts';

/** Partitions cannot be taken away, so a link that was scaled down leaves its extra ones unused. */
function widthOf(link: Link, topic: Topic, opened: Topic): number {
  if (link.keyed || !link.owned) return topic.partitions;
  const hasGrown = topic.partitions > opened.partitions;
  return Math.min(topic.partitions, topic.ownership?.width ?? (hasGrown ? Infinity : link.partitions));
}

export function createPublisher(topics: Topics, trimmer: Trimmer, topic: Topic, link: Link): Publisher {
  const currentWidth = async () => widthOf(link, (await topics.find(topic.name)) ?? topic, topic);
  const producer = new TopicProducer(topics.client, topic, {
    compression: link.kafka?.compression,
    // Only outsiders, who may read a named destination, expect a key to pick the partition of an unkeyed link.
    ignoreKeys: link.owned,
    // A producer runs on while its reader is scaled.
    countPartitions: link.owned && !link.keyed ? currentWidth : undefined,
  });
  producer.partitions = widthOf(link, topic, topic);
  const trimming = trimmer.follow(link);

  return {
    partitions: producer.partitions,
    mayPack: topic.ownership !== undefined,
    compresses: link.kafka?.compression === undefined,
    maxRecordBytes: producer.maxRecordBytes,
    async send(messages, partition) {
      await trimming.waitForRoom();
      await producer.send(messages, partition);
      trimming.onSent();
    },
    async close() {
      trimming.close();
      producer.close();
    },
  };
}
