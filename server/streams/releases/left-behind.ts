// Refuses a change that would strand data or hand it to the wrong stage, unless the user has agreed to that.
import { describeUnread } from '../../../client/unread.ts';
import { MASK } from '../../../core/secrets.ts';
import { inputsOf, stateName } from '../../../plan/spec.ts';
import type { Match } from '../../../plan/streams/identity.ts';
import { ApiError } from '../../errors.ts';
import { onBroker } from '../broker.ts';
import type { PlanningContext } from '../context.ts';
import { unreadData } from '../inspect/unread.ts';
import { changesPartitions, inputsToEmpty, losesState, queueOf } from './differences.ts';
import type { Release, StreamRecord } from './intent.ts';
import { planInterim } from './interim.ts';
import { isMisdirected, unreadGroups } from './resources.ts';
import { inputIn, labelOf, readerOf, sameGroup } from './topology.ts';

/** An unclear match is refused only if something depends on it. Otherwise the new stage simply starts afresh. */
export async function refuseUnclearRename(
  record: StreamRecord,
  { unclear }: Match,
  context: PlanningContext,
) {
  if (unclear.length === 0) return;
  const { name, intent } = record;
  const data = await onBroker(unreadData(record, undefined, context), context);
  for (const { stage, candidates } of unclear) {
    const left = data
      .filter(({ label }) => label === stage.label)
      // An update drains the links of the stages that it drops.
      .map((each) => (intent.current ? { ...each, backlog: 0 } : each))
      .filter(({ backlog, deadLetters, state }) => backlog > 0 || deadLetters > 0 || state);
    const taps = context.neighbours
      .readers(`${name}.${stage.link}`, name)
      .filter(({ stream }) => !context.batch.has(stream))
      .map(({ stream }) => `its tap "${stream}"`);
    if (left.length + taps.length === 0) continue;
    const losses = [describeUnread(left), ...taps].filter(Boolean).join('; ');
    const others = candidates.map((label) => `"${label}"`).join(' or ');
    throw new ApiError(409, 'UnclearRename', {
      message: `It is not clear whether ${others} is "${stage.label}" under a new label. If not, this is left behind: ${losses}.`,
      remedy: `If it is, change only its label in this step, or add --rename ${stage.label}=${candidates[0]}. If not, go on with --abandon-backlog.`,
    });
  }
}

/** An update drains the links that it changes. This is about the backlog that no running stage will drain. */
export async function refuseStrandedBacklog(
  release: Release,
  record: StreamRecord,
  context: PlanningContext,
) {
  const { current, previous, resources } = record.intent;
  if (release.abandonBacklog) return;
  const interim = planInterim(record.intent, release);
  const drained = interim ? inputsToEmpty(interim, release) : [];
  const groups = unreadGroups(resources, current).filter((entry) => {
    if (drained.some(({ input }) => sameGroup(input.group, entry.group))) return false;
    if (context.neighbours.isShared(entry.group, record.name)) return false;
    if (previous && readerOf(entry.group, previous)) return false;
    return isMisdirected(entry, release) || (!current && !readerOf(entry.group, release));
  });
  const backlogs = await onBroker(
    Promise.all(groups.map(async ({ group }) => (await context.binder()).backlog(group))),
    context,
  );
  const left = groups.flatMap((entry, at) => {
    const { records, messages: backlog = records } = backlogs[at]!;
    return backlog > 0 ? { label: labelOf(entry, record), backlog, deadLetters: 0, state: false } : [];
  });
  if (left.length === 0) return;
  throw new ApiError(409, 'StrandedBacklog', {
    message: `The new definition would strand this, or send it past the wrong stages: ${describeUnread(left)}.`,
    remedy:
      'Run the earlier definition until that is drained, and then update it. Or go on with --abandon-backlog, which moves those messages to the dead letters.',
  });
}

/** Refuses at once a change that waits for a stage which cannot run. */
export async function refuseStuckStage(release: Release, record: StreamRecord, context: PlanningContext) {
  const { current, former } = record.intent;
  const masked = planInterim(record.intent, release)?.stages.find(
    ({ spec }) => spec.count > 0 && JSON.stringify(spec).includes(MASK),
  );
  if (masked) {
    throw new ApiError(409, 'KeptData', {
      message: `The data of the destroyed stream must first pass its stage "${masked.spec.label}", whose passwords were not kept.`,
      remedy:
        'Create the stream with that stage as it was, and then update it. Or delete the data with --kept-data remove.',
    });
  }
  for (const stage of current && !former ? current.stages : []) {
    const { label, app, input, count } = stage.spec;
    if (count > 0 || !input) continue;
    const holdsState = losesState(stage, release) && !app.disposableState && !release.abandonBacklog;
    const backlogs = inputsOf(stage.spec)
      .filter(({ group }) => !holdsState && changesPartitions(group, release))
      .map(async ({ group }) => (await onBroker((await context.binder()).backlog(group), context)).records);
    if (!holdsState && !(await Promise.all(backlogs)).some(Boolean)) continue;
    throw new ApiError(409, 'StageNotRunning', {
      message: `"${label}" has no instance, so it cannot ${holdsState ? 'send on what its state holds' : 'drain its input, whose partitions must change'}.`,
      remedy: `Scale it to 1 first: \`millrace stream scale ${record.name} ${label} 1\`.`,
    });
  }
}

/** Version 0.1.0 left state behind when it deployed fewer instances. No instance would send that on before it ends. */
export async function refuseOrphanedState(
  release: Release,
  { name, intent }: StreamRecord,
  context: PlanningContext,
) {
  if (release.abandonBacklog) return;
  for (const stage of (intent.former ?? intent.current)?.stages ?? []) {
    const { spec } = stage;
    if (spec.commits || spec.app.disposableState || !losesState(stage, release)) continue;
    for (
      let index = Math.max(1, spec.count);
      intent.resources.states.includes(stateName(spec, index));
      index++
    ) {
      const old = await onBroker((await context.binder()).readOldState(stateName(spec, index)), context);
      if (!old?.size) continue;
      throw new ApiError(409, 'OrphanedState', {
        message: `"${spec.label}" has state from a time when it had more instances, which this change would delete unsent.`,
        remedy: `First run the stream with that stage as it is, which gathers its state: \`millrace stream scale ${name} ${spec.label} ${index + 1}\`.`,
      });
    }
  }
}

/** Some settings name a group's queues on the broker, so changing them would hide what the old queues hold. */
export async function refuseHiddenQueues(release: Release, record: StreamRecord, context: PlanningContext) {
  const { current, resources } = record.intent;
  for (const entry of resources.groups) {
    const { group } = entry;
    const changed = inputIn(group, readerOf(group, release))?.group;
    if (!changed) continue;
    const isMoved = queueOf(changed) !== queueOf(group);
    if (!isMoved && changed.deadLetterName === group.deadLetterName) continue;
    const binder = await context.binder();
    const deadLetters = await onBroker(binder.deadLetters(group).count(), context);
    // An update drains a queue before it moves.
    const backlog = isMoved && !current ? (await onBroker(binder.backlog(group), context)).records : 0;
    if (deadLetters + backlog === 0) continue;
    const left = { label: labelOf(entry, record), backlog, deadLetters, state: false };
    throw new ApiError(409, 'QueuesInUse', {
      message: `The new settings give a stage other queues on the broker, which would hide ${describeUnread([left])}.`,
      remedy:
        'With the earlier settings, let it drain, and replay or purge its dead letters. Then change them.',
    });
  }
}
