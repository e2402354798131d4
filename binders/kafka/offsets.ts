// Single attempts at reading and moving offsets. Each list is indexed by partition.
import { type Cluster, leaderOf, type Leaders } from './cluster.ts';
import { Code, expectSuccess } from './errors.ts';
import * as requests from './requests.ts';
import type { Address } from './settings.ts';

export interface Position {
  topic: string;
  partition: number;
  offset: number;
}

export function groupByLeader<T>(items: readonly T[], leader: (item: T) => Address): [Address, T[]][] {
  const groups = new Map<Address, T[]>();
  for (const item of items) {
    const address = leader(item);
    if (!groups.get(address)?.push(item)) groups.set(address, [item]);
  }
  return [...groups];
}

/** At a time in epoch milliseconds, a partition with nothing that recent gives -1. */
export async function offsetsAt(
  cluster: Cluster,
  topic: string,
  time: 'earliest' | 'latest' | number,
  knownLeaders?: Leaders,
): Promise<number[]> {
  const leaders = knownLeaders ?? (await cluster.leaders(topic));
  const timestamp = time === 'earliest' ? -2 : time === 'latest' ? -1 : time;
  const wanted = leaders.map((_, partition) => ({ partition, timestamp }));
  const offsets = leaders.map(() => 0);
  const shares = groupByLeader(wanted, ({ partition }) => leaderOf(leaders, topic, partition));
  await Promise.all(
    shares.map(async ([leader, partitions]) => {
      const request = requests.listOffsets({
        isolationLevel: requests.READ_COMMITTED,
        topics: [{ topic, partitions }],
      });
      const answers = (await cluster.control.send(leader, request)).responses[0]!.partitions;
      expectSuccess(answers, `list the offsets of "${topic}"`);
      for (const { partition, offset } of answers) offsets[partition] = Number(offset);
    }),
  );
  return offsets;
}

export interface Range {
  start: number;
  end: number;
}

export async function ranges(cluster: Cluster, topic: string, leaders: Leaders): Promise<Range[]> {
  const starts = await offsetsAt(cluster, topic, 'earliest', leaders);
  const ends = await offsetsAt(cluster, topic, 'latest', leaders);
  return starts.map((start, partition) => ({ start, end: ends[partition]! }));
}

export type Committed = (number | undefined)[];

export function hasOffsets(committed: Committed): boolean {
  return committed.some((offset) => offset !== undefined);
}

export function committedOffsets(
  cluster: Cluster,
  groupId: string,
  topic: string,
  count: number,
): Promise<Committed> {
  return cluster.withCoordinator(groupId, async (coordinator) => {
    const partitions = Array.from({ length: count }, (_, partition) => ({ partition }));
    const answer = await cluster.control.send(
      coordinator,
      requests.offsetFetch({ groupId, topics: [{ topic, partitions }] }),
    );
    const answers = answer.responses[0]?.partitions ?? [];
    expectSuccess([answer, ...answers], `read the offsets of group "${groupId}"`);
    const committed: Committed = partitions.map(() => undefined);
    for (const { partition, offset } of answers)
      if (Number(offset) >= 0) committed[partition] = Number(offset);
    return committed;
  });
}

export interface Member {
  memberId: string;
  groupGenerationId: number;
}

/** Kafka takes a commit from outside a group only while the group has no members. */
const OUTSIDER: Member = { memberId: '', groupGenerationId: -1 };

export function commitOffsets(
  cluster: Cluster,
  groupId: string,
  positions: readonly Position[],
  member = OUTSIDER,
): Promise<void> {
  return cluster.withCoordinator(groupId, async (coordinator) => {
    const request = requests.offsetCommit({ groupId, ...member, topics: requests.byTopic(positions) });
    const { responses } = await cluster.control.send(coordinator, request);
    expectSuccess(
      responses.flatMap(({ partitions }) => partitions),
      `commit the offsets of group "${groupId}"`,
    );
  });
}

export function deleteOffsets(cluster: Cluster, group: string, topic: string, count: number): Promise<void> {
  return cluster.withCoordinator(group, async (coordinator) => {
    const outcomes = await cluster.control.send(coordinator, requests.offsetDelete(group, topic, count));
    expectSuccess(outcomes, `remove group "${group}" from "${topic}"`, Code.groupNotFound, Code.unknownTopic);
  });
}

export async function deleteRecordsBefore(
  cluster: Cluster,
  topic: string,
  offsets: readonly number[],
): Promise<void> {
  const leaders = await cluster.leaders(topic);
  const wanted = offsets
    .map((offset, partition) => ({ partition, offset }))
    .filter(({ offset }) => offset > 0);
  for (const [leader, partitions] of groupByLeader(wanted, ({ partition }) =>
    leaderOf(leaders, topic, partition),
  )) {
    const { topics } = await cluster.control.send(
      leader,
      requests.deleteRecords({ topics: [{ topic, partitions }] }),
    );
    expectSuccess(topics[0]!.partitions, `delete records of "${topic}"`);
  }
}
