// The reconciler's decision: from a stream's intent and what is observed, the next things to do. It is pure and
// remembers nothing, so a server that starts at any point of a change carries on from there.
import { inputsOf, stageId } from '../../../plan/spec.ts';
import { converge, pausedIf } from './converge.ts';
import { decideCleanup } from './decide-cleanup.ts';
import { decideInterim } from './decide-interim.ts';
import { mustFallSilent, mustKeepServing } from './decide-listeners.ts';
import { retirements } from './decide-retire.ts';
import { decideStop } from './decide-stop.ts';
import { decidePreparation, firstCrash, lateness, replacements } from './decide-update.ts';
import { decideRewind } from './rewind.ts';
import { changesPartitions, inputsToDrain, pausesHead, stagesToRest } from '../releases/differences.ts';
import { hasChangelog } from '../releases/resources.ts';
import type { Release, Stage } from '../releases/intent.ts';
import {
  type Decision,
  isActive,
  type Observation,
  orderFor,
  proceed,
  provisioning,
  removals,
} from './step.ts';
import { upstreamOf, counterpart, stageOf } from '../releases/topology.ts';

const SETTLED: Decision = { actions: [], settled: true };

export function decide(seen: Observation): Decision {
  const { record, instances } = seen;
  const { stopping, purge, cleanup, rewinding, ended, interim, current, previous, next } = record.intent;

  const toStop = stopping?.release ?? (seen.suspending ? (interim ?? current ?? cleanup) : undefined);
  if (toStop && instances.length > 0) return proceed(...decideStop(toStop, seen));
  if (seen.suspending) return SETTLED;
  if (stopping) return proceed({ type: 'end-stop', taps: stopping.taps });
  if (purge) return proceed({ type: 'purge', resources: purge });
  if (cleanup && !previous) return proceed(...decideCleanup(cleanup, seen));
  if (rewinding) return proceed(...decideRewind(rewinding, seen));
  if (ended && !previous) return proceed({ type: 'remove-state', ids: ended });
  if (record.destroyed && !record.intent.keepsData) return proceed({ type: 'forget' });
  if (!current) return SETTLED;
  if (interim) return proceed(...decideInterim(interim, current, seen));

  const strays = instances.filter(
    ({ id }) => ![previous, current, next].some((release) => stageOf(id, release)),
  );
  const { actions, settled } = previous
    ? decideHandover(previous, current, seen)
    : decideRunning(current, seen);
  return { actions: [...removals(strays), ...actions], settled: settled && strays.length === 0 };
}

function isPaused(stage: Stage, release: Release, seen: Observation): boolean {
  return seen.record.intent.paused === true && !upstreamOf(stage, release);
}

function decideRunning(current: Release, seen: Observation): Decision {
  const { next, proven, misdirected } = seen.record.intent;
  if (misdirected) return proceed({ type: 'dead-letter-backlog', groups: misdirected });
  const preparation = next && decidePreparation(current, next, seen);
  const preparing = preparation?.actions ?? [];
  // An update may be the fix for a release that cannot be provisioned, so it must not wait for provisioning.
  if (preparing.some(({ type }) => type === 'commit' || type === 'abandon')) return proceed(...preparing);
  if (!seen.provisioned) return proceed(provisioning(current, seen), ...preparing);

  const feedsDrain = ({ spec: { output } }: Stage) => output && seen.mustDrain(output.link.destination);
  const holdOf = (stage: Stage) =>
    preparation?.holds?.get(stage) ?? pausedIf(feedsDrain(stage) || isPaused(stage, current, seen));
  const actions = current.stages.flatMap((stage) => converge(stage, holdOf(stage), seen));
  if (actions.length > 0) return proceed(...actions, ...preparing);

  const inactive = seen.instances.filter((instance) => {
    const stage = stageOf(instance.id, current);
    return stage && !isActive(instance, stage);
  });
  if (inactive.length === 0 && !proven) return proceed({ type: 'prove' });
  if (next) return proceed(...preparing);
  // Crashed instances need no polling: the deployer restarts them and then notifies the reconciler.
  return { actions: [], settled: inactive.every(({ phase }) => phase === 'crashed') };
}

function decideHandover(previous: Release, current: Release, seen: Observation): Decision {
  const { reverting, misdirected, ended = [] } = seen.record.intent;
  // The producers of new or repartitioned links stay paused until the handover ends. If it were reversed, nothing
  // would read what they had sent.
  const producers = current.stages.flatMap((stage) =>
    inputsToDrain(stage, current, previous).map((input) => upstreamOf(stage, current, input)),
  );
  const held = reverting ? [] : [...producers, pausesHead(previous, current) && current.stages[0]];
  const mustPause = (stage: Stage) => held.includes(stage) || isPaused(stage, current, seen);
  const replaced = seen.instances.filter(({ id }) => stageOf(id, previous) && !stageOf(id, current));
  const serving = replaced.filter((instance) => mustKeepServing(instance, previous, current, seen));
  const predecessors = replaced.filter((instance) => !serving.includes(instance));
  const successors = replacements(previous, current, seen.instances).filter(
    ({ stage }) => !(stage.spec.app.foreign && mustPause(stage)),
  );
  const waiting = successors.filter(({ instance, stage }) => !instance || !isActive(instance, stage));
  if (!reverting) {
    const crash = firstCrash(successors);
    if (crash) return proceed({ type: 'revert', reason: crash });
    const hasHadItsTurn = (predecessors.length === 0 || serving.length > 0) && !misdirected;
    if (waiting[0] && hasHadItsTurn && seen.waitedMs >= current.timeoutMs) {
      return proceed({ type: 'revert', reason: lateness(waiting[0], current) });
    }
  }

  const endings = retirements(predecessors, previous, current, seen);
  // If any link changes, every old instance must stop before a new one becomes active.
  if (predecessors.length > 0 && stagesToRest(previous, current).length > 0) return proceed(...endings);
  // The state of a stage that is dropped stays until the handover can no longer be reversed.
  const reused = ended.filter((id) =>
    current.stages.some((stage) => stageId(stage.spec) === id && hasChangelog(stage)),
  );
  if (reused.length > 0) return proceed({ type: 'remove-state', ids: reused });
  if (misdirected) return proceed({ type: 'dead-letter-backlog', groups: misdirected });
  if (!seen.provisioned) {
    if (reverting) return proceed(provisioning(current, seen));
    const drained = previous.stages.flatMap((stage) =>
      inputsOf(stage.spec)
        .filter((input) => upstreamOf(stage, previous, input) && changesPartitions(input.group, current))
        .map(({ group }) => group),
    );
    if (seen.waitedMs < current.timeoutMs) return proceed(provisioning(current, seen, drained));
    const reason = seen.record.intent.obstacle?.reason ?? 'Its links were not provisioned in time.';
    return proceed({ type: 'revert', reason });
  }

  const committing = serving.filter(mustFallSilent);
  for (const instance of committing.filter(({ order }) => !order?.paused)) {
    const stage = stageOf(instance.id, previous)!;
    endings.push({ type: 'order', instance, stage, order: orderFor(stage, true, true, seen) });
  }
  const waitsForPredecessor = (stage: Stage) =>
    [...predecessors, ...committing].some(({ id }) =>
      [stage, counterpart(stage, previous)].some((each) => each?.spec.label === id.label),
    );
  const actions = current.stages
    .filter((stage) => !waitsForPredecessor(stage))
    .flatMap((stage) => converge(stage, pausedIf(mustPause(stage)), seen));
  if (replaced.length > 0 || actions.length > 0) return proceed(...endings, ...actions);
  if (waiting.length > 0 && !reverting) return proceed();
  return proceed({ type: 'end-handover' });
}
