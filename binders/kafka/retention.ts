// Our topics have no retention limit, so that nothing unread expires. This decides what may be deleted in one.
import { isReading, listGroups } from '../../connectors/kafka/admin.ts';
import type { KafkaClient } from '../../connectors/kafka/client.ts';
import { Code, ignoring } from '../../connectors/kafka/errors.ts';
import { batchAt, findTruncation } from '../../connectors/kafka/fetch.ts';
import {
  byPartition,
  type Committed,
  type CommittedOffsets,
  committedOffsets,
  fetchCommits,
  groupBy,
  offsetsAt,
  type Range,
} from '../../connectors/kafka/offsets.ts';
import type { Link } from '../../core/link.ts';
import type { Retention } from '../binder.ts';
import { replayTopicsAmong } from './names.ts';
import type { Topic } from './topics.ts';

/** Kafka's default retention. Records stay this long where there may be readers that we cannot see. */
export const HISTORY_MS = 7 * 24 * 3_600_000;

const SIZE_SAMPLES = 5;

/** What exists on the cluster, listed once for all the topics of a pass. */
export interface Survey {
  topics: Set<string>;
  /** By topic, the commits of each group that we may see. */
  commits: Map<string, (Committed & { group: string })[]>;
}

export async function surveyCluster(client: KafkaClient): Promise<Survey> {
  const topics = new Set(await client.listTopics());
  const commits: (Committed & { group: string })[] = [];
  for (const group of await listGroups(client)) {
    if (/^millrace\.(?:topics$|exclusive\.|competing\.)/.test(group)) continue;
    for (const commit of (await fetchCommits(client, group).catch(ignoring(Code.groupForbidden))) ?? [])
      if (commit.offset >= 0) commits.push({ ...commit, group });
  }
  return { topics, commits: groupBy(commits, ({ topic }) => topic) };
}

/** False where the user's own retention settings decide, and Kafka does the deleting. */
export function isTrimmed({ ownership, config }: Topic): boolean {
  if (!ownership || ownership.role === 'store' || ownership.keepsAll) return false;
  return config['retention.ms'] === '-1' && config['cleanup.policy'] === 'delete';
}

/** Kafka tells offsets but not sizes, so this estimates them from batches across the longest of the ranges. */
export async function bytesPerOffset(client: KafkaClient, topic: string, ranges: Range[]): Promise<number> {
  const length = Math.max(...ranges.map(({ start, end }) => end - start));
  const partition = ranges.findIndex(({ start, end }) => end - start === length);
  const sizes: number[] = [];
  for (let sample = 0; sample < SIZE_SAMPLES; sample++) {
    const offset = ranges[partition]!.start + Math.floor((length * (sample + 0.5)) / SIZE_SAMPLES);
    const batch = await batchAt(client, { topic, partition, offset });
    if (batch) sizes.push(batch.bytes / batch.offsets);
  }
  return sizes.sort((a, b) => a - b)[sizes.length >> 1] ?? 0;
}

export const countOffsets = (ranges: Range[]) =>
  ranges.reduce((total, { start, end }) => total + Math.max(0, end - start), 0);

/** In each partition, the first offset of what is recent enough and fits. */
async function historyStarts(
  client: KafkaClient,
  topic: Topic,
  ranges: Range[],
  { ms, maxBytes }: Retention,
) {
  const recent = await offsetsAt(client, topic.name, Math.max(1, Math.floor(Date.now() - ms)));
  const count = countOffsets(ranges);
  const mayExceed = count * topic.maxBatchBytes > maxBytes;
  const keptShare = mayExceed ? maxBytes / (count * (await bytesPerOffset(client, topic.name, ranges))) : 1;
  return ranges.map(({ start, end }, partition) =>
    Math.max(
      recent[partition]! < 0 ? end : recent[partition]!,
      end - Math.ceil((end - start) * Math.min(1, keptShare)),
    ),
  );
}

/** Offsets by partition. */
export interface Deletable {
  /** Nobody but a group that is behind needs what comes before this. */
  expired: number[];
  /** What comes before this may be deleted. */
  limits: number[];
  /** Why the limits are lower than `expired`, and what to do about it. */
  obstacle?: string;
}

/**
 * Nothing goes that one of Millrace's groups has yet to read, or another group that is reading now. Other readers,
 * seen or not, get the history. A packed link has a history only for groups that we see, since other programs
 * cannot read its records. What the link retains for a rewind stays in any case.
 */
export async function findDeletable(
  client: KafkaClient,
  survey: Survey,
  { topic, link, ranges, ourGroups }: { topic: Topic; link: Link; ranges: Range[]; ourGroups?: string[] },
  historyMs: number,
): Promise<Deletable> {
  const { name } = topic;
  const ours = ourGroups ?? [...replayTopicsAmong(survey.topics, name).keys()];
  const others = [...groupBy(survey.commits.get(name) ?? [], ({ group }) => group)]
    .filter(([group]) => !ours.includes(group))
    .map(([group, commits]) => ({ group, offsets: byPartition(commits, ranges.length) }));
  const offsetIn = (offsets: CommittedOffsets, partition: number) =>
    offsets[partition]?.offset ?? ranges[partition]!.start;

  const isPacked = link.owned && link.wire === 'packed';
  let expired = ranges.map(({ start, end }, partition) =>
    isPacked ? Math.min(end, ...others.map(({ offsets }) => offsetIn(offsets, partition))) : start,
  );
  if (ranges.some(({ end }, partition) => expired[partition]! < end)) {
    const history = { ms: historyMs, maxBytes: link.owned ? link.maxBacklogBytes : Infinity };
    const starts = await historyStarts(client, topic, ranges, history);
    expired = expired.map((offset, partition) => Math.max(offset, starts[partition]!));
  }
  if (topic.ownership?.retention) {
    const starts = await historyStarts(client, topic, ranges, topic.ownership.retention);
    expired = expired.map((offset, partition) => Math.min(offset, starts[partition]!));
  }

  const deletable: Deletable = { expired, limits: [...expired] };
  const keepFor = (offsets: CommittedOffsets, obstacle: string): void => {
    for (const [partition, limit] of deletable.limits.entries()) {
      if (offsetIn(offsets, partition) >= limit) continue;
      deletable.limits[partition] = offsetIn(offsets, partition);
      deletable.obstacle = obstacle;
    }
  };
  if (ours.length + others.length === 0)
    keepFor([], "No group has read them. Deploy a reader, or set the topic's retention.ms.");
  for (const { group, offsets } of others) {
    const isBehind = expired.some((offset, partition) => offsetIn(offsets, partition) < offset);
    if (isBehind && (await isReading(client, group, name)))
      keepFor(offsets, `Group "${group}" has yet to read them. Speed it up or stop it.`);
  }
  for (const group of ours) {
    const offsets = await committedOffsets(client, group, name, ranges.length);
    // After a truncation, the records before a group's offset are not those that it read.
    for (const position of offsets) {
      if (!position) continue;
      const { start, end } = ranges[position.partition]!;
      const offset = Math.min(position.offset, end);
      if (offset > start) position.offset = (await findTruncation(client, { ...position, offset })) ?? offset;
    }
    keepFor(
      offsets,
      `Group "${group}" has yet to read them. Deploy its stream, or destroy it with its data.`,
    );
  }
  return deletable;
}
