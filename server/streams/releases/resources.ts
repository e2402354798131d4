// Keeps track of what a stream has on the broker, and of which stage each part belongs to. Pure.
import { stageId, stateName } from '../../../plan/spec.ts';
import { partitioningOf } from '../../../plan/streams/partitioning.ts';
import type { BrokerResources, GroupReader, Release, Stage, StageGroup } from './intent.ts';
import { groupsOf, instanceIds, linksOf, readerOf, sameGroup } from './topology.ts';

/**
 * Whether messages that wait for `reader` may enter the release at this stage. They must still reach their reader,
 * or they would skip its work, and must not pass again through a stage that has already handled them.
 */
export function mayEnterAt(entry: Stage, reader: GroupReader, { stages }: Release): boolean {
  const ahead = stages.slice(stages.indexOf(entry)).map(({ spec }) => stageId(spec));
  return (
    ahead.includes(reader.repartitionsFor ?? reader.id) && !reader.upstream.some((id) => ahead.includes(id))
  );
}

/** Whether the release reads this group, but would take its backlog down the wrong path. */
export function isMisdirected(waiting: StageGroup, release: Release): boolean {
  const entry = readerOf(waiting.group, release);
  // What waits for a stream's first stage has not entered the stream yet, so the new definition applies to it.
  return !waiting.removed && waiting.upstream.length > 0 && !!entry && !mayEnterAt(entry, waiting, release);
}

/** A group's dead letters outlast a change of its reader, so the earlier readers are remembered. */
function withFormerReaders(entry: StageGroup, old: StageGroup | undefined, release: Release): StageGroup {
  if (!old) return entry;
  const { id, label, upstream, repartitionsFor, formerReaders } = old;
  if (id === entry.id && mayEnterAt(readerOf(entry.group, release)!, old, release))
    return { ...entry, formerReaders };
  return {
    ...entry,
    formerReaders: [...(formerReaders ?? []), { id, label, upstream, repartitionsFor, until: Date.now() }],
  };
}

function withPartitioning(entry: StageGroup, old: StageGroup | undefined, { stages }: Release): StageGroup {
  const { destination, partitions } = entry.group;
  const output = stages.find(({ spec }) => spec.output?.link.destination === destination)?.spec.output;
  const partitioning =
    partitions === undefined ? undefined : JSON.stringify([partitions, output && partitioningOf(output)]);
  const repartitionedAt = !old || old.partitioning === partitioning ? old?.repartitionedAt : Date.now();
  return { ...entry, partitioning, repartitionedAt };
}

export const hasChangelog = ({ spec }: Stage) => spec.app.stateful === true || spec.commits === true;

/** What `http` remembers of its senders is no reason to ask anybody, whereas the keys of a `dedupe` decide results. */
const isBookkeeping = ({ spec: { app, input } }: Stage) => !app.stateful || (!input && !!app.disposableState);

/** The id of the stage in the name of an instance's state. */
export const ownerOfState = (name: string) => name.slice(name.indexOf('.') + 1, name.lastIndexOf('.'));

/** The resources, with all that the release will create. */
export function withResourcesOf(resources: BrokerResources, release: Release): BrokerResources {
  const groups = groupsOf(release).map((entry) => {
    const old = resources.groups.find(({ group }) => sameGroup(group, entry.group));
    return withPartitioning(withFormerReaders(entry, old, release), old, release);
  });
  const links = linksOf(release).filter((link) => link.owned);
  const namesOf = (stages: Stage[]) =>
    stages.flatMap((stage) => instanceIds(stage).map(({ index }) => stateName(stage.spec, index)));
  const logged = release.stages.filter(hasChangelog);
  const states = namesOf(logged.filter((stage) => !isBookkeeping(stage)));
  return mergeResources(resources, {
    groups,
    links,
    states,
    bookkeeping: namesOf(logged.filter(isBookkeeping)),
  });
}

export function mergeResources(older: BrokerResources, newer: BrokerResources): BrokerResources {
  const groups = older.groups.filter((old) => !newer.groups.some(({ group }) => sameGroup(group, old.group)));
  const links = older.links.filter(
    (old) => !newer.links.some((link) => link.destination === old.destination),
  );
  const states = [...new Set([...older.states, ...newer.states])];
  const stateful = new Set(states.map(ownerOfState));
  const bookkeeping = new Set([older, newer].flatMap((each) => each.bookkeeping ?? []));
  return {
    groups: [...groups, ...newer.groups],
    links: [...links, ...newer.links],
    states,
    bookkeeping: [...bookkeeping].filter((name) => !stateful.has(ownerOfState(name))),
  };
}

export function isEmpty({ groups, links, states, bookkeeping = [] }: BrokerResources): boolean {
  return groups.length + links.length + states.length + bookkeeping.length === 0;
}

/** The ids of the stages that have state on the broker. */
export function statefulIds({ states }: BrokerResources): Set<string> {
  return new Set(states.map(ownerOfState));
}

/** The groups that hold a backlog for no stage of the release. */
export function unreadGroups({ groups }: BrokerResources, release: Release | undefined): StageGroup[] {
  return groups.filter(({ group, removed }) => !removed && !(release && readerOf(group, release)));
}
