// What a stream has on the broker that none of its stages reads.
import type { KeptStream, UnreadData } from '../../../client/schemas/runtime.ts';
import type { StreamContext } from '../context.ts';
import { type DeadLetterSet, deadLetterSets } from '../dead-letters/owners.ts';
import type { GroupReader, Release, StreamRecord } from '../releases/intent.ts';
import { statefulIds, unreadGroups } from '../releases/resources.ts';
import { labelOf, stageWithId } from '../releases/topology.ts';

/** By the stage that it was left by. Without a release, that is all of the stream's data. */
export async function unreadData(
  record: StreamRecord,
  release: Release | undefined,
  context: StreamContext,
  sets: Promise<DeadLetterSet[]> = deadLetterSets(record, context),
): Promise<UnreadData[]> {
  const { name, intent } = record;
  const byId = new Map<string, UnreadData>();
  function of(stage: Pick<GroupReader, 'id' | 'label'>): UnreadData {
    const data = byId.get(stage.id) ?? {
      label: labelOf(stage, record),
      backlog: 0,
      deadLetters: 0,
      state: false,
    };
    byId.set(stage.id, data);
    return data;
  }
  const groups = unreadGroups(intent.resources, release).filter(
    ({ group }) => !context.store.neighbours.isShared(group, name),
  );
  const [deadLetters, ...backlogs] = await Promise.all([
    sets,
    ...groups.map(async ({ group }) => (await context.binder()).backlog(group)),
  ]);
  for (const [at, { records, messages = records }] of backlogs.entries())
    if (messages > 0) of(groups[at]!).backlog += messages;
  for (const { owner, count } of deadLetters)
    if (count > 0 && !stageWithId(owner.id, release)) of(owner).deadLetters += count;
  for (const id of statefulIds(intent.resources))
    if (!stageWithId(id, release)) of({ id, label: id }).state = true;
  return [...byId.values()];
}

/** The destroyed streams that have data on the broker: all of them, or those among the names. */
export async function keptStreams(
  names: string[] | undefined,
  context: StreamContext,
): Promise<KeptStream[]> {
  await context.store.refresh();
  const kept: KeptStream[] = [];
  for (const name of names ?? [...context.store.records.keys()].sort()) {
    const record = context.store.records.get(name);
    const unread = record?.destroyed ? await unreadData(record, undefined, context) : [];
    if (unread.length > 0) kept.push({ name, unread });
  }
  return kept;
}
