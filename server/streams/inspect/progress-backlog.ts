// Kafka and RabbitMQ count a progress record like any other. This keeps those out of a backlog's number of messages.
import type { BacklogInfo } from '../../../client/schemas/runtime.ts';
import type { Group } from '../../../core/link.ts';
import type { StageStatus } from '../../../runtime/process/control.ts';
import type { StageView } from './status.ts';

/** For how many rounds of progress records a reader's acknowledgements may be on their way. */
const ROUNDS_UNDER_WAY = 3;

/** By group, how much its producer's processes had sent when no message was waiting. */
export type EmptyMoments = Map<string, { processes: string; sent: number }>;

const isIdle = ({ phase, unhandled, waitingFor, eventTime }: StageStatus) =>
  phase === 'running' && unhandled === 0 && !waitingFor && !eventTime?.pausedInput;

/** `readers` has an entry for each instance that should read the group, and is undefined for one that is silent. */
export function withoutProgress(
  backlog: BacklogInfo,
  group: Group,
  { stage: { spec }, instances }: StageView,
  readers: readonly (StageStatus | undefined)[],
  moments: EmptyMoments,
): BacklogInfo {
  const processes = instances.map(({ id, restarts, counters }) => counters && `${id} ${restarts}`).join();
  const sent = instances.reduce((total, { counters }) => total + (counters?.sent ?? 0), 0);
  const keepsUp =
    readers.length > 0 &&
    readers.every((status) => status && isIdle(status)) &&
    backlog.records <= ROUNDS_UNDER_WAY * spec.count * spec.output!.link.partitions;
  if (keepsUp || backlog.messages === 0) moments.set(group.name, { processes, sent });
  const empty = moments.get(group.name);
  const sentSince = empty?.processes === processes ? Math.max(0, sent - empty.sent) : Infinity;
  return { ...backlog, messages: Math.min(backlog.messages, sentSince) };
}
