// How many messages a stage has yet to handle. A broker sees only whole batches, so the stage's instances correct it.
import type { Backlog } from '../../../binders/binder.ts';
import type { BacklogInfo } from '../../../client/schemas/runtime.ts';
import type { Group } from '../../../core/link.ts';
import type { StageCounters, StageStatus } from '../../../runtime/process/control.ts';
import { inputIn, instanceIds, instanceKey, sameGroup } from '../releases/topology.ts';
import type { LiveView } from './view.ts';

type Reader = Pick<StageStatus, 'inFlight' | 'unhandled' | 'prefetched'>;

/** The status of each of the stream's instances that should read in the group, or undefined if it gives none. */
export function statusesOf(group: Group, { stages, seen }: LiveView): (StageStatus | undefined)[] {
  const reader = stages.find(({ stage }) => inputIn(group, stage))?.stage;
  return (reader ? instanceIds(reader) : []).map((id) => {
    const instance = seen.find((each) => instanceKey(each.id) === instanceKey(id));
    return instance?.phase === 'crashed' || instance?.silent ? undefined : instance?.status;
  });
}

export function totalBacklog(backlogs: readonly (BacklogInfo | undefined)[]): BacklogInfo | undefined {
  const [first, second] = backlogs;
  if (backlogs.length < 2) return first;
  if (!first || !second) return undefined;
  const bytes = first.bytes === undefined ? undefined : first.bytes + (second.bytes ?? 0);
  return { records: first.records + second.records, messages: first.messages + second.messages, bytes };
}

/** The stream's instances that read in the group, and answer. What they hold counts towards their first input. */
export function readersOf(group: Group, { stages, seen }: LiveView): Reader[] {
  const reader = stages.find(({ stage: { spec } }) => spec.input && sameGroup(spec.input.group, group));
  return seen.flatMap(({ id, phase, silent, status }) =>
    id.label === reader?.stage.spec.label && phase !== 'crashed' && !silent && status ? status : [],
  );
}

/** The producer's counters tell how many messages a record holds, where the broker counts only records. */
export function unhandledBacklog(
  { records, messages, bytes }: Backlog,
  readers: readonly Reader[],
  producer: StageCounters | undefined,
): BacklogInfo {
  const perRecord = Math.max(1, producer?.recordsSent ? producer.sent / producer.recordsSent : 1);
  let counted = messages ?? records * perRecord;
  let held = 0;
  for (const { inFlight, unhandled, prefetched } of readers) {
    if (unhandled === undefined) continue;
    held += unhandled;
    // RabbitMQ stops counting a record when it delivers it, and the others when its batch is acknowledged.
    counted += prefetched === undefined ? unhandled - inFlight : unhandled + prefetched * perRecord;
  }
  return { records, bytes, messages: Math.max(held, Math.round(counted)) };
}
