// What a link and a group consist of on Kafka.
import { commitFromOutside, startGroupAt } from '../../connectors/kafka/membership.ts';
import { committedOffsets, NO_OFFSET, ranges } from '../../connectors/kafka/offsets.ts';
import type { Group, Link } from '../../core/link.ts';
import { retentionOf } from '../batch.ts';
import { deadLetterTopic, replayTopic, topicName } from './names.ts';
import type { Ownership, Role } from './ownership.ts';
import { DEAD_LETTER_ROOM_BYTES, type Topic, type Topics } from './topics.ts';

const keepsAll = ({ kafka }: Link | Group) => kafka?.topicProperties?.['retention.ms'] === '-1' || undefined;

export async function provisionLink(topics: Topics, link: Link): Promise<Topic> {
  const { destination: name, partitions, owned, keyed } = link;
  const wanted: Ownership = owned
    ? { role: 'link', width: partitions, keepsAll: keepsAll(link) }
    : { role: 'named', keepsAll: keepsAll(link) };
  let topic = await topics.ensure({ ...link.kafka, name, partitions, ownership: wanted });
  // More partitions would move the keys of someone else's topic, and an unkeyed link can do without them.
  if (keyed || (topics.mayProvision && (owned || topic.ownership)))
    topic = await topics.grow(topic, partitions);
  if (!topic.ownership || !topics.mayProvision) return topic;
  // A group may have created it, which knows neither whose link it is nor the producer's settings.
  const ownership = {
    ...(owned ? wanted : { ...topic.ownership, keepsAll: wanted.keepsAll ?? topic.ownership.keepsAll }),
    retention: retentionOf(link, topic.ownership.retention),
  };
  await topics.configure(topic, link.kafka?.topicProperties);
  await topics.setOwnership(topic, ownership);
  return { ...topic, ownership };
}

export function ensureDestination(topics: Topics, group: Group): Promise<Topic> {
  const { destination: name, partitions = 1, kafka } = group;
  return topics.ensure({
    ...kafka,
    name,
    partitions,
    ownership: { role: 'named', keepsAll: keepsAll(group) },
  });
}

/** A topic with the partitions of a group's destination, which takes any record that the destination takes. */
async function ensureMirror(
  topics: Topics,
  group: Group,
  destination: Topic,
  name: string,
  role: Role,
): Promise<Topic> {
  const topic = await topics.ensure({
    name,
    ownership: { role },
    partitions: destination.partitions,
    replicationFactor: group.kafka?.replicationFactor,
    topicProperties: {
      'max.message.bytes': String(Math.min(2 ** 31 - 1, destination.maxBatchBytes + DEAD_LETTER_ROOM_BYTES)),
    },
  });
  return topic.ownership && topics.mayProvision ? topics.grow(topic, destination.partitions) : topic;
}

export function ensureDeadLetterTopic(topics: Topics, group: Group, destination: Topic): Promise<Topic> {
  return ensureMirror(topics, group, destination, deadLetterTopic(group), 'store');
}

export async function ensureReplayTopic(topics: Topics, group: Group, destination: Topic): Promise<Topic> {
  const topic = await ensureMirror(topics, group, destination, replayTopic(group), 'link');
  return topics.grow(topic, destination.partitions);
}

export async function provisionGroup(topics: Topics, group: Group): Promise<void> {
  // The names are checked before anything is created.
  const [, , replays] = [topicName(group.destination), deadLetterTopic(group), replayTopic(group)];
  let destination = await ensureDestination(topics, group);
  if (destination.partitions < (group.partitions ?? 1) && (await countUnread(topics, group)) === 0) {
    destination = await topics.grow(destination, group.partitions!);
  }
  // A group whose offsets have expired still has its replay topic, and must not skip to the end.
  const existed = await topics.findOptional(replays);
  await startGroupAt(topics.client, group.name, destination.name, existed ? 'earliest' : group.start);
  await Promise.all([
    ensureDeadLetterTopic(topics, group, destination),
    topics.mayProvision && ensureReplayTopic(topics, group, destination),
  ]);
}

/** Leaves the group's offsets in other topics, since the stages of a stream share one group id. */
export async function removeOffsets(
  { client }: Topics,
  group: Group,
  { name, partitions }: Topic,
): Promise<void> {
  const committed = await client.retryBriefly(() => committedOffsets(client, group.name, name, partitions));
  const removals = committed.flatMap((position) =>
    position ? { topic: name, partition: position.partition, offset: NO_OFFSET } : [],
  );
  if (removals.length > 0) await commitFromOutside(client, group.name, removals);
}

/** The records that a group has yet to commit, replays included. */
export async function countUnread(topics: Topics, group: Group): Promise<number> {
  const { client } = topics;
  const replays = replayTopic(group);
  const names = topics.mayProvision || (await topics.findOptional(replays)) ? [replays] : [];
  return client.retryBriefly(async () => {
    const found = await client.metadata(topicName(group.destination), ...names);
    let records = 0;
    for (const [topic, leaders] of found) {
      const committed = await committedOffsets(client, group.name, topic, leaders.length);
      if (!committed.some(Boolean) && !found.has(replays)) continue;
      for (const [partition, { start, end }] of (await ranges(client, topic, leaders)).entries()) {
        records += Math.max(0, end - (committed[partition]?.offset ?? start));
      }
    }
    return records;
  });
}
