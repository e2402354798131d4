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
  owner(partition: number, partitions: number, members: Candidate[]): Candidate | undefined;
}

/** Equal runs of partitions. Spring apps in the same group offer a strategy of this name too. */
export const RANGES: Strategy = {
  name: 'range',
  userData: NO_DATA,
  owner: (partition, partitions, members) => members[Math.floor((partition * members.length) / partitions)],
};

/** Each reader claims `p % count === index`, and a partition goes to its longest-standing claimant. */
export function claims({ index, count }: Reader): Strategy {
  return {
    name: 'millrace-claims-1',
    userData: Buffer.from(JSON.stringify({ index, count, since: Date.now() })),
    owner: (partition, _partitions, members) =>
      members
        .map((member) => ({
          member,
          ...(JSON.parse(member.userData.toString()) as Reader & { since: number }),
        }))
        .sort((a, b) => a.since - b.since)
        .find((claim) => partition % claim.count === claim.index)?.member,
  };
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
      leaders.map((_, partition) => strategy.owner(partition, leaders.length, readers)),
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
