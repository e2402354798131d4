// Carries out a rewind (see releases/rewind.ts). Its stages stay stopped until all of it is done and recorded, and
// each step is safe to repeat, so a crash at any point only delays it.
import { stageId } from '../../../plan/spec.ts';
import { removeState } from '../../../runtime/state/layout.ts';
import type { StreamContext } from '../context.ts';
import type { Rewinding, Stage, StreamRecord } from '../releases/intent.ts';
import { ownerOfState } from '../releases/resources.ts';
import { decideStop } from './decide-stop.ts';
import { abandonBacklog } from './resources.ts';
import { type Action, instancesOf, type Observation, removals } from './step.ts';

/** The stages that read again stop at once. Later stages drain first, or their backlog would be counted twice. */
export function decideRewind(rewinding: Rewinding, seen: Observation): Action[] {
  const { current } = seen.record.intent;
  const stages = current?.stages.filter(({ spec }) => rewinding.ids.includes(stageId(spec))) ?? [];
  const instances = stages.flatMap((stage) => instancesOf(stage, seen.instances));
  if (instances.length === 0) return [{ type: 'rewind', rewinding }];
  const isFirst = ({ spec }: Stage) => !rewinding.between.some(({ id }) => id === stageId(spec));
  const first = stages.filter(isFirst).flatMap((stage) => instancesOf(stage, instances));
  if (first.length > 0) return removals(first);
  // A stage that has crashed gets some time to come back and drain.
  if (seen.waitedMs < seen.drainTimeoutMs && instances.some(({ phase }) => phase === 'crashed')) return [];
  return decideStop({ ...current!, stages }, { ...seen, instances, drainTimeoutMs: Infinity });
}

/** False if the broker has stalled, so that it must be tried again. */
export async function rewindOnBroker(
  { ids, inputs, between }: Rewinding,
  { name, intent }: StreamRecord,
  context: StreamContext,
): Promise<boolean> {
  const binder = await context.binder();
  // Only a stage that was not running has left a backlog.
  for (const entry of between) if (!(await abandonBacklog(entry, name, context))) return false;
  const { states, bookkeeping = [] } = intent.resources;
  for (const state of [...states, ...bookkeeping])
    if (ids.includes(ownerOfState(state))) await removeState(binder, state);
  for (const { group, to } of inputs) await binder.rewind!(group, to);
  return true;
}
