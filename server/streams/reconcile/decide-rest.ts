// Brings the stages that a change affects to rest, one after the other in the order that messages travel. Each is
// held once its input is empty, and one whose state ends first sends on what that holds.
import { inputsOf, stageId } from '../../../plan/spec.ts';
import {
  changesPartitions,
  inputsToEmpty,
  losesState,
  pausesHead,
  stagesToRest,
} from '../releases/differences.ts';
import type { Release, Stage } from '../releases/intent.ts';
import { hasChangelog } from '../releases/resources.ts';
import type { Hold } from './converge.ts';
import { inputKey, type Instance, instancesOf, isDrained, isRetiring, type Observation } from './step.ts';

export interface Rest {
  holds: Map<Stage, Hold>;
  /** The first stage that is not yet at rest, and what it is still to do. Absent when all are. */
  waiting?: { stage: Stage; for: 'backlog' | 'state' };
  /** The ids of the stages whose state can be removed. */
  ended: string[];
}

const isSilent = ({ status }: Instance) =>
  (status?.phase === 'paused' || status?.phase === 'finished') && status.inFlight === 0;

const hasCrashed = ({ phase }: Instance) => phase === 'crashed';

function hasEnded(stage: Stage, { instances }: Observation): boolean {
  const { count, app } = stage.spec;
  const done = instancesOf(stage, instances).filter((instance) =>
    hasCrashed(instance) ? app.disposableState : instance.status?.phase === 'finished',
  );
  return done.length === count && (count > 0 || app.disposableState === true);
}

export function decideRest(from: Release, to: Release, seen: Observation): Rest {
  const stages = stagesToRest(from, to);
  const toEmpty = inputsToEmpty(from, to);
  // A crashed instance may have a commit to send again. Only if it does not come back in time is a repeat risked.
  const awaitsCrashed = pausesHead(from, to) && seen.waitedMs < to.timeoutMs;
  const holds = new Map<Stage, Hold>();

  /** A Spring app cannot pause, so it must have no running instance. */
  function hasStoppedSending(stage: Stage): boolean {
    const excusesCrash = !(awaitsCrashed && hasChangelog(stage));
    return instancesOf(stage, seen.instances).every((each) =>
      hasCrashed(each) ? excusesCrash : isSilent(each),
    );
  }

  /**
   * A first stage that must drain is fed by another stream, which cannot be paused from here, and so is most often a
   * second input. The stage catches up and is then paused itself. If its partitions change, its group must stay empty, so it keeps reading while the other
   * stream pauses its producer (see `mustDrain`).
   */
  function hasCaughtUp(stage: Stage): boolean {
    const isStopped = instancesOf(stage, seen.instances).every(isSilent);
    return emptying(stage).every(({ input, isFedByResting }) => {
      const isEmpty = seen.emptied.has(inputKey(stage, input));
      if (!isFedByResting) return isEmpty || (isStopped && !changesPartitions(input.group, to));
      return isEmpty && (isFedFromOutside(stage) || isDrained(stage, seen) || isHeld(stage));
    });
  }

  const emptying = (stage: Stage) => toEmpty.filter((each) => each.stage === stage);

  const isFedFromOutside = (stage: Stage) =>
    stage === stages[0] ||
    emptying(stage).filter(({ isFedByResting }) => isFedByResting).length < inputsOf(stage.spec).length;

  const isHeld = (stage: Stage) => instancesOf(stage, seen.instances).some(({ order }) => order?.paused);

  function bringToRest(stage: Stage): NonNullable<Rest['waiting']>['for'] | undefined {
    const own = instancesOf(stage, seen.instances);
    const ends = losesState(stage, to);
    const isEnding = ends && own.some(isRetiring);
    if (isEnding && !hasEnded(stage, seen)) {
      holds.set(stage, 'end');
      return 'state';
    }
    if (!hasCaughtUp(stage)) return 'backlog';
    // A stage with state may send at any time, from a timer, and progress records go out all the time.
    const sendsUnasked = hasChangelog(stage) || stage.spec.output?.progress === true;
    if (isFedFromOutside(stage) || ends || (sendsUnasked && stage !== stages.at(-1))) {
      holds.set(stage, 'pause');
      const isGone = ends && own.every(hasCrashed) && hasEnded(stage, seen);
      if (!isEnding && !isGone && !hasStoppedSending(stage)) return 'backlog';
    } else if (!isDrained(stage, seen)) return 'backlog';
    if (!ends) return undefined;
    holds.set(stage, 'end');
    return hasEnded(stage, seen) ? undefined : 'state';
  }

  let waiting: Rest['waiting'];
  for (const stage of stages) {
    const due = bringToRest(stage);
    if (!due) continue;
    waiting = { stage, for: due };
    break;
  }
  const ended = stages.filter(
    (stage) =>
      losesState(stage, to) &&
      (stage.spec.app.disposableState || (holds.get(stage) === 'end' && hasEnded(stage, seen))),
  );
  return { holds, waiting, ended: ended.map(({ spec }) => stageId(spec)) };
}
