// Runs the `onDestroy` of stages that have ended, each in an instance of its own on the stream's platform.
import type { Release } from '../releases/intent.ts';
import { instanceIds } from '../releases/topology.ts';
import { type Action, instancesOf, type Observation } from './step.ts';

/** How long an outage is waited out. A stream that is deployed waits too, so it gets the shorter limit. */
const TIMEOUT_MS = { idle: 600_000, deployed: 30_000 };
const MAX_RESTARTS = 2;

export function decideCleanup({ stages }: Release, seen: Observation): Action[] {
  const instanceOf = (stage: (typeof stages)[number]) => instancesOf(stage, seen.instances)[0];
  const unfinished = stages.filter((stage) => instanceOf(stage)?.status?.phase !== 'finished');
  const isOverdue = seen.waitedMs >= TIMEOUT_MS[seen.record.intent.current ? 'deployed' : 'idle'];
  if (isOverdue || unfinished.every((stage) => (instanceOf(stage)?.restarts ?? 0) >= MAX_RESTARTS)) {
    const failures = unfinished.map((stage) => {
      const { status, reason = 'It did not start.' } = instanceOf(stage) ?? {};
      return `"${stage.spec.label}" could not remove what it keeps outside Millrace. Remove that by hand. ${status?.waitingFor ?? reason}`;
    });
    return [{ type: 'end-cleanup', failures }];
  }
  const order = { active: false, paused: false, readers: [], destroy: true };
  return unfinished.flatMap((stage) =>
    instanceOf(stage) ? [] : { type: 'start', id: instanceIds(stage)[0]!, stage, order },
  );
}
