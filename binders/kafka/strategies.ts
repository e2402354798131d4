// How the leader of a group deals partitions out to its members.
import assignerProtocol from 'kafkajs/src/consumer/assignerProtocol.js';
import type { Reader } from '../binder.ts';
import type { Cluster } from './cluster.ts';
import type { Joined } from './requests.ts';

const { MemberAssignment, MemberMetadata } = assignerProtocol;
const NO_DATA: Buffer = Buffer.alloc(0);

interface Candidate {
  memberId: string;
  topics: string[];
  userData: Buffer;
}

export interface Strategy {
  name: string;
  /** What this member tells the leader. */
  userData: Buffer;
  /** Who gets a partition, among the members that read its topic. */
  owner(partition: number, members: Candidate[]): Candidate | undefined;
}

/**
 * For a group that Spring apps may be in: they offer a strategy of this name too. It deals in turn rather than in
 * runs, so that work is shared even when only the first partitions are in use.
 */
export const RANGES: Strategy = {
  name: 'range',
  userData: NO_DATA,
  owner: (partition, members) => members[partition % members.length],
};

type Claim = Reader & { since: number; member: Candidate };

function amongReaders(
  name: string,
  { index, count }: Reader,
  pick: (partition: number, oldestFirst: Claim[]) => Claim | undefined,
): Strategy {
  const claimOf = (member: Candidate): Claim => ({
    ...(JSON.parse(member.userData.toString()) as Claim),
    member,
  });
  return {
    name,
    userData: Buffer.from(JSON.stringify({ index, count, since: Date.now() })),
    owner: (partition, members) =>
      pick(
        partition,
        members.map(claimOf).sort((a, b) => a.since - b.since),
      )?.member,
  };
}

/** Each reader claims `p % count === index`, and a partition goes to its longest-standing claimant. */
export function claims(reader: Reader): Strategy {
  return amongReaders('millrace-claims-1', reader, (partition, all) =>
    all.find(({ index, count }) => partition % count === index),
  );
}

/**
 * In turn among the readers that are there, whatever `count` they were started with. Partition 0 is kept for
 * reader 0, which reads it without joining until it notices that there are more.
 */
export function turns(reader: Reader): Strategy {
  return amongReaders('millrace-turns-1', reader, (partition, all) =>
    partition === 0
      ? all.find(({ index }) => index === 0)
      : all.sort((a, b) => a.index - b.index)[partition % all.length],
  );
}

export function offer({ name, userData }: Strategy, topics: string[]): object {
  return { name, metadata: MemberMetadata.encode({ version: 0, topics, userData }) };
}

export async function deal(
  cluster: Cluster,
  strategy: Strategy,
  members: Joined['members'],
): Promise<object[]> {
  const candidates = members
    .toSorted((a, b) => (a.memberId < b.memberId ? -1 : 1))
    .map(({ memberId, memberMetadata }): Candidate => ({
      memberId,
      ...MemberMetadata.decode(memberMetadata)!,
    }));
  const names = [...new Set(candidates.flatMap(({ topics }) => topics))];
  const owners = new Map<string, (Candidate | undefined)[]>();
  for (const [topic, leaders] of names.length > 0 ? (await cluster.layout(...names)).topics : []) {
    const readers = candidates.filter(({ topics }) => topics.includes(topic));
    owners.set(
      topic,
      leaders.map((_, partition) => strategy.owner(partition, readers)),
    );
  }
  return candidates.map((candidate) => {
    const owned = (topic: string): number[] =>
      (owners.get(topic) ?? []).flatMap((owner, partition) => (owner === candidate ? [partition] : []));
    const assignment = Object.fromEntries(candidate.topics.map((topic) => [topic, owned(topic)]));
    const memberAssignment = MemberAssignment.encode({ version: 0, assignment, userData: NO_DATA });
    return { memberId: candidate.memberId, memberAssignment };
  });
}

export function dealtPartitions(memberAssignment: Buffer): number[] {
  return Object.values(MemberAssignment.decode(memberAssignment)?.assignment ?? {}).flat();
}
