import type { StreamPlan } from '../../../plan/spec.ts';
import { linkAliases } from '../../../plan/streams/identity.ts';
import type { KnownStream } from '../../../plan/streams/neighbours.ts';
import { changesPartitions } from './differences.ts';
import type { Release, StreamRecord } from './intent.ts';
import { groupsOf, linksOf, releasesOf } from './topology.ts';

export function planOf(stream: string, { stages, warnings }: Release): StreamPlan {
  return { stream, stages: stages.map(({ spec }) => spec), warnings };
}

/** The destinations on which the stream's update changes the partitions of its group. */
function repartitioning({ intent }: StreamRecord): string[] {
  const { interim, previous = interim, current, next, reverting, paused } = intent;
  const [from, to] = previous ? [previous, current] : [current, next];
  if (!from || !to || reverting || paused) return [];
  return groupsOf(from).flatMap(({ group }) => (changesPartitions(group, to) ? group.destination : []));
}

/** The current plan, and the links that an update under way adds to it, so that a tap can be planned on those. */
function planWithNewLinks({ name, intent: { current, next } }: StreamRecord): StreamPlan | undefined {
  if (!current) return undefined;
  const known = new Set(linksOf(current).map(({ destination }) => destination));
  const added = (next?.stages ?? []).flatMap(({ spec }) =>
    spec.output?.link.owned && !known.has(spec.output.link.destination)
      ? { ...spec, input: undefined, secondInput: undefined }
      : [],
  );
  const plan = planOf(name, current);
  return { ...plan, stages: [...plan.stages, ...added] };
}

/** The stream's entry in the index of who reads and writes each destination. */
export function knownStream(record: StreamRecord): KnownStream {
  const { name, destroyed, intent } = record;
  const { definition, identities } = intent.next ?? record;
  const others = releasesOf(record).filter((release) => release !== intent.current);
  const groups = intent.resources.groups.flatMap(({ group, removed }) => (removed ? [] : group));
  return {
    name,
    definition: destroyed ? undefined : definition,
    aliases: linkAliases(identities),
    plan: planWithNewLinks(record),
    changing: others.flatMap((release) => planOf(name, release).stages),
    // What a destroyed stream keeps must not hold back a producer.
    groups: destroyed ? [] : groups,
    links: intent.resources.links.map(({ destination }) => destination),
    repartitioning: repartitioning(record),
  };
}
