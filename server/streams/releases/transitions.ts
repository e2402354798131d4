// Every way in which a stream's intent changes. Pure: the store writes the result.
import {
  type Intent,
  NO_RESOURCES,
  type Release,
  type Rewinding,
  type StageGroup,
  type StreamRecord,
  type Transition,
} from './intent.ts';
import { cleanupOf, cleanupOfReplaced } from './cleanup.ts';
import { planInterim } from './interim.ts';
import { withReset } from './resets.ts';
import {
  hasChangelog,
  isEmpty,
  isMisdirected,
  mergeResources,
  ownerOfState,
  withResourcesOf,
} from './resources.ts';
import { kafkaSinksOf, releasesOf, stageWithId } from './topology.ts';

export function amend(record: StreamRecord, changes: Partial<Intent>): StreamRecord {
  return { ...record, intent: { ...record.intent, ...changes } };
}

function inForce(record: StreamRecord, { definition, properties, identities }: Release): StreamRecord {
  return { ...record, definition, properties, identities };
}

/** What changes in the record of the broker's resources when the release is about to be provisioned. */
function provisioning({ resources, misdirected = [] }: Intent, release: Release): Partial<Intent> {
  const all = [...misdirected, ...resources.groups.filter((entry) => isMisdirected(entry, release))];
  return { resources: withResourcesOf(resources, release), misdirected: all.length > 0 ? all : undefined };
}

/** Brings a destroyed record back as a new stream, which takes over what is left to stop, remove or keep. */
export function created(destroyed: StreamRecord): Transition {
  return { record: { ...amend(destroyed, { keepsData: undefined }), destroyed: false } };
}

function deployed({ intent }: StreamRecord, release: Release): Partial<Intent> {
  const interim = planInterim(intent, release);
  if (!interim) return { former: undefined, interim, ...provisioning(intent, release) };
  // The groups that exist keep their shape and their readers until the interim release is done with them.
  const known = mergeResources(withResourcesOf(NO_RESOURCES, release), intent.resources);
  return { interim, resources: withResourcesOf(known, interim) };
}

function withUnmarkedLinks(record: StreamRecord): StreamRecord {
  const stages = [record.intent.former, ...releasesOf(record)].flatMap((release) => release?.stages ?? []);
  const added = stages.flatMap(({ spec: { marks, output } }) =>
    !marks && output?.link.owned ? output.link.destination : [],
  );
  const { unmarkedLinks = [] } = record;
  return added.length === 0
    ? record
    : { ...record, unmarkedLinks: [...new Set([...unmarkedLinks, ...added])] };
}

export function released(before: StreamRecord, release: Release, cause: string): Transition {
  const record = withUnmarkedLinks(before);
  const { current, next, interim, stopping } = record.intent;
  const common = { lastVersion: release.version, failure: undefined };
  const reason = `Release ${release.version} replaced this one before it was ready.`;
  if (!current || interim) {
    const changed = amend(record, {
      ...common,
      stopping: stopping ?? (interim && { release: interim, taps: [] }),
      current: release,
      ...cleanupOfReplaced(record, record.intent.former, release),
      ...deployed(record, release),
    });
    return {
      record: inForce(changed, release),
      added: { release, cause },
      outcomes: current ? [{ version: current.version, status: 'DELETED', reason }] : [],
    };
  }
  return {
    record: amend(record, { ...common, next: release }),
    added: { release, cause },
    outcomes: next ? [{ version: next.version, status: 'DELETED', reason }] : [],
  };
}

function withEnded({ ended = [] }: Intent, more: readonly string[]): string[] | undefined {
  return ended.length + more.length > 0 ? [...new Set([...ended, ...more])] : undefined;
}

/** The interim release has done its work, or is given up. `resting` is the part of it that had to drain. */
export function interimStopped(
  record: StreamRecord,
  resting: Release,
  ended: readonly string[],
): StreamRecord {
  return amend(record, { stopping: { release: resting, taps: [] }, ended: withEnded(record.intent, ended) });
}

/** Nothing is in the current release's way any more, once the backlog of `abandoned` is in the dead letters. */
export function begun(
  record: StreamRecord,
  ended: readonly string[],
  abandoned: StageGroup[] = [],
): Transition {
  const { intent } = record;
  const misdirected = [...(intent.misdirected ?? []), ...abandoned];
  return {
    record: amend(record, {
      former: undefined,
      interim: undefined,
      ended: withEnded(intent, ended),
      ...provisioning({ ...intent, misdirected }, intent.current!),
    }),
  };
}

/** The state of these stages is gone from the broker. A stage whose key has changed goes on under the same names. */
export function stateRemoved(record: StreamRecord, ids: readonly string[]): Transition {
  const { current, interim, resources, ended = [] } = record.intent;
  const stays = (name: string) => {
    const stage = interim ? undefined : stageWithId(ownerOfState(name), current);
    return !ids.includes(ownerOfState(name)) || (stage !== undefined && hasChangelog(stage));
  };
  const left = ended.filter((id) => !ids.includes(id));
  return {
    record: amend(record, {
      ended: left.length > 0 ? left : undefined,
      resources: { ...resources, states: resources.states.filter(stays) },
    }),
  };
}

/**
 * The rewind is complete on the broker. The epoch changes only now, with no instance left, since one that started
 * with the new epoch and its old state would claim the positions that are to come again.
 */
export function rewound(record: StreamRecord, { ids, inputs }: Rewinding): Transition {
  const reset = withReset(
    stateRemoved(record, ids).record,
    inputs.map(({ id }) => id),
  );
  return { record: amend(reset, { rewinding: undefined }) };
}

/** The next release is ready, and its handover begins. `ended` has the stages whose state ends with it. */
export function committed(record: StreamRecord, ended: readonly string[]): Transition {
  const { current, next } = record.intent;
  if (!next) return { record };
  const changed = amend(record, {
    previous: current,
    current: next,
    next: undefined,
    proven: false,
    ended: withEnded(record.intent, ended),
    ...provisioning(record.intent, next),
  });
  return { record: inForce(changed, next) };
}

/** The next release failed before its handover began, so the current one simply runs on. */
export function abandoned(record: StreamRecord, reason: string): Transition {
  const { next } = record.intent;
  if (!next) return { record };
  return {
    record: amend(record, { next: undefined, failure: { version: next.version, reason } }),
    outcomes: [{ version: next.version, status: 'FAILED', reason }],
  };
}

/** The handover failed, so the previous release takes over again. */
export function reverted(record: StreamRecord, reason: string): Transition {
  const { current, previous, resources } = record.intent;
  if (!current || !previous) return { record };
  const changed = amend(record, {
    current: previous,
    previous: current,
    reverting: true,
    ended: undefined,
    failure: { version: current.version, reason },
    resources: withResourcesOf(resources, previous),
  });
  return {
    record: inForce(changed, previous),
    outcomes: [{ version: current.version, status: 'FAILED', reason }],
  };
}

export function handedOver(record: StreamRecord): Transition {
  const { previous, current, reverting } = record.intent;
  const cleanup = cleanupOfReplaced(record, previous, current);
  return {
    record: amend(record, { previous: undefined, reverting: undefined, ...cleanup }),
    outcomes: previous && !reverting ? [{ version: previous.version, status: 'DELETED' }] : [],
  };
}

/** Every instance of the current release has been seen running. `resources` is what is left after tidying up. */
export function proven(record: StreamRecord, resources = record.intent.resources): Transition {
  const { current } = record.intent;
  return {
    record: amend(record, { proven: true, resources }),
    outcomes: current ? [{ version: current.version, status: 'DEPLOYED' }] : [],
  };
}

export function undeployed(record: StreamRecord): Transition {
  const { stopping, purge, current, previous, reverting, next, resources, misdirected, lastVersion } =
    record.intent;
  if (!current) return { record };
  const { former = current, interim } = record.intent;
  const taps = resources.groups.filter((each) => each.tap && !each.removed);
  const intent: Intent = {
    // While an earlier release is still stopping, nothing of the current one has started.
    stopping: {
      release: stopping?.release ?? interim ?? current,
      taps: [...(stopping?.taps ?? []), ...taps.map(({ group }) => group)],
    },
    purge,
    ...cleanupOfReplaced(record, previous, current),
    former,
    rewinding: record.intent.rewinding,
    ended: record.intent.ended,
    resources: {
      ...resources,
      groups: resources.groups.map((each) => (taps.includes(each) ? { ...each, removed: true } : each)),
    },
    misdirected,
    lastVersion,
  };
  const ended = [reverting ? undefined : previous, current, next].filter((release) => release !== undefined);
  return {
    record: { ...record, intent },
    outcomes: ended.map(({ version }) => ({ version, status: 'DELETED' })),
  };
}

/** Unless its data is removed, the record keeps track of it, for a later stream of the same name. */
export function destroyed(record: StreamRecord, removeData: boolean): Transition {
  const { stopping, purge, former, rewinding, ended, resources, misdirected } =
    undeployed(record).record.intent;
  const hidden = { ...record, destroyed: true };
  const { bookkeeping, ...kept } = resources;
  const toPurge = mergeResources(
    purge ?? NO_RESOURCES,
    removeData ? resources : { ...NO_RESOURCES, bookkeeping },
  );
  const intent = {
    stopping,
    purge: isEmpty(toPurge) ? undefined : toPurge,
    ...cleanupOf(record, [record.intent.current, record.intent.previous, former]),
    resources: NO_RESOURCES,
    lastVersion: 0,
  };
  if (!removeData)
    return {
      record: { ...hidden, intent: { ...intent, former, rewinding, ended, resources: kept, misdirected } },
    };
  // Only the names of the links still matter, to the taps that read them.
  const identities = record.identities?.flatMap((stage) =>
    stage.dropped ? [] : { ...stage, id: stage.label },
  );
  if (kafkaSinksOf(former).length > 0)
    intent.stopping = { release: former!, taps: [], ...stopping, removesMarks: true };
  return { record: { ...hidden, identities, intent } };
}
