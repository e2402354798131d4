// Runs a deployment's interim release (see releases/interim.ts) for as long as it has something to do.
import { stageId } from '../../../plan/spec.ts';
import { changesPartitions, inputsToEmpty, losesState } from '../releases/differences.ts';
import type { Release } from '../releases/intent.ts';
import { statefulIds } from '../releases/resources.ts';
import { groupsOf, stageOf } from '../releases/topology.ts';
import { converge } from './converge.ts';
import { decideRest } from './decide-rest.ts';
import { type Action, inputKey, type Observation, provisioning, removals } from './step.ts';

export function decideInterim(interim: Release, current: Release, seen: Observation): Action[] {
  const { instances, record, emptied } = seen;
  const strays = instances.filter(({ id }) => !stageOf(id, interim));
  if (strays.length > 0) return removals(strays);

  const kept = statefulIds(record.intent.resources);
  const ending = interim.stages.filter(
    (stage) => losesState(stage, current) && kept.has(stageId(stage.spec)),
  );
  const toEmpty = inputsToEmpty(interim, current);
  const hasWork =
    ending.some(({ spec }) => !spec.app.disposableState) ||
    toEmpty.some(({ stage, input }) => !emptied.has(inputKey(stage, input)));
  if (!hasWork && instances.length === 0) {
    const action = provisioning(current, seen);
    return [
      action.type === 'provision'
        ? { type: 'begin', ended: ending.map(({ spec }) => stageId(spec)) }
        : action,
    ];
  }

  const { holds, waiting, ended } = decideRest(interim, current, seen);
  if (current.abandonBacklog && seen.waitedMs >= current.timeoutMs) {
    const abandoned = groupsOf(interim).filter(({ group }) => changesPartitions(group, current));
    return [{ type: 'end-interim', ended, abandoned }];
  }
  if (!seen.interimProvisioned) return [provisioning(interim, seen)];
  // Nothing new enters the stream, unless its first stage has a backlog of its own to drain.
  const [head] = interim.stages;
  if (head && !holds.has(head) && !toEmpty.some(({ stage }) => stage === head)) holds.set(head, 'pause');
  const actions = interim.stages.flatMap((stage) => converge(stage, holds.get(stage), seen));
  return actions.length > 0 || waiting ? actions : [{ type: 'end-interim', ended }];
}
