import { inputsOf } from '../../../plan/spec.ts';
import type { Release, Stage } from '../releases/intent.ts';
import {
  type Action,
  inputKey,
  instancesOf,
  type Instance,
  isActive,
  isDrained,
  type Observation,
  orderFor,
  removals,
} from './step.ts';
import { upstreamOf, stageOf } from '../releases/topology.ts';

/** Stops a release's instances: sources first, then each stage once it is drained, and all at the deadline. */
export function decideStop(release: Release, seen: Observation): Action[] {
  const { instances } = seen;
  if (seen.waitedMs >= seen.drainTimeoutMs) return removals(instances);
  // These belong to an update that was cut short, and may still be writing to the links.
  const strays = instances.filter(({ id }) => !stageOf(id, release));
  if (strays.length > 0) return removals(strays);
  return release.stages.flatMap((stage) => stopStage(stage, release, seen));
}

function isAnythingUpstream(stage: Stage, release: Release, seen: Observation): boolean {
  // A set, since two inputs may lead back to the same stage.
  const stages = new Set([stage]);
  for (const each of stages) {
    for (const input of inputsOf(each.spec)) {
      const upstream = upstreamOf(each, release, input);
      if (upstream) stages.add(upstream);
      const isRunning = upstream
        ? instancesOf(upstream, seen.instances).length > 0
        : seen.suspending && input.tap && seen.hasRunningProducer(input.group.destination);
      if (isRunning) return true;
    }
  }
  return false;
}

function stopStage(stage: Stage, release: Release, seen: Observation): Action[] {
  const own = instancesOf(stage, seen.instances);
  // A named destination may never become empty, and its backlog is kept, so its reader stops at once like a source.
  const drainsTaps = !(seen.suspending && seen.record.intent.paused);
  const inputs = inputsOf(stage.spec);
  const toDrain = inputs.filter((input) => upstreamOf(stage, release, input) ?? (input.tap && drainsTaps));
  if (toDrain.length === 0) return removals(own);
  // With such an input beside the others it may never be idle. It finishes what it holds as it stops.
  const isDone =
    toDrain.length < inputs.length
      ? toDrain.every((input) => seen.emptied.has(inputKey(stage, input)))
      : isDrained(stage, seen);

  const canDrain = own.some((instance) =>
    instance.status ? instance.status.phase !== 'standby' : instance.phase !== 'crashed',
  );
  if (!canDrain || (!isAnythingUpstream(stage, release, seen) && isDone)) return removals(own);
  const order = orderFor(stage, true, false, seen);
  const mustBeTold = (instance: Instance) =>
    instance.status?.phase === 'paused' || (order.draining && !instance.order?.draining);
  return own
    .filter((instance) => isActive(instance, stage) && mustBeTold(instance))
    .map((instance) => ({ type: 'order', instance, stage, order }));
}
