// Carries out what `decide` asks for. Each effect is harmless to repeat.
import { describeError, DiagnosticError } from '../../../core/diagnostic.ts';
import type { Group } from '../../../core/link.ts';
import { BrokerDown, onBroker } from '../broker.ts';
import type { StreamContext } from '../context.ts';
import {
  abandonBacklog,
  hasDataToKeep,
  purge,
  removeStateOf,
  removeTaps,
  removeUnused,
} from './resources.ts';
import { type Release, type StreamRecord, type Transition } from '../releases/intent.ts';
import { stagesToRest } from '../releases/differences.ts';
import { workloadOf } from './launch.ts';
import { removeMarksTopics } from './marks-topics.ts';
import { isSameRelease, reissue } from '../releases/planning.ts';
import type { Platform } from './platform.ts';
import { afterRefusedPurge } from './refused-purge.ts';
import { replanReaders } from '../releases/readers.ts';
import { rewindOnBroker } from './rewind.ts';
import type { Action, Observation } from './step.ts';
import { groupsOf, instanceIds, linksOf, platformOf, releasesOf, stageOf } from '../releases/topology.ts';
import * as transitions from '../releases/transitions.ts';

/** From SIGTERM to SIGKILL. */
export const STOP_GRACE_MS = 15_000;

/** A clean-up that is refused for this long is given up, so that it cannot block the stream or its name for ever. */
const CLEANUP_TIMEOUT_MS = { broker: 10_000, platform: 60_000 };

export interface ChangeProgress {
  /** Asks for another step. */
  wake: () => void;
  /** Records that the broker or platform has refused a call, and returns the time since its first refusal. */
  refusedForMs: (party: keyof typeof CLEANUP_TIMEOUT_MS) => number;
  /** The groups that were seen drained in this change. */
  drained: readonly Group[];
}

/** Not a failure: something else must happen first. */
export class Waiting extends Error {}

function platformFor(record: StreamRecord, { platforms }: StreamContext): Platform {
  const name = platformOf(record) ?? '';
  const platform = platforms.get(name);
  if (platform) return platform;
  throw new DiagnosticError({
    code: 'unknown-platform',
    message: `The stream was deployed on "${name}", which this server does not offer.`,
    remedy: `Start the server with --platform ${name}, or undeploy the stream and deploy it again.`,
  });
}

/** Points the stream's addresses at the instances of `kept`, and frees the others. */
async function updateAddresses(
  record: StreamRecord,
  kept: Release | undefined,
  { platforms, server }: StreamContext,
  { refusedForMs }: ChangeProgress,
) {
  const { deployer } = platforms.get(platformOf(record) ?? '') ?? {};
  await deployer?.settle?.(record.name, kept?.stages.flatMap(instanceIds) ?? []).catch((error: unknown) => {
    if (refusedForMs('platform') < CLEANUP_TIMEOUT_MS.platform) {
      throw error instanceof DiagnosticError
        ? error
        : new Waiting(`Waiting for the platform: ${describeError(error)}`);
    }
    server.log.error(
      { stream: record.name, err: error },
      "The platform refused to adapt or free the stream's addresses. Its next change or stop tries again",
    );
  });
}

async function firstWithBacklog(groups: Group[], context: StreamContext): Promise<Group | undefined> {
  const binder = await context.binder();
  const backlogs = await Promise.all(groups.map((group) => binder.backlog(group)));
  return groups.find((_, at) => backlogs[at]!.records > 0);
}

async function provision(release: Release, context: StreamContext): Promise<void> {
  const binder = await context.binder();
  await Promise.all(linksOf(release).map((link) => binder.provisionLink(link)));
  await Promise.all(groupsOf(release).map(({ group }) => binder.provisionGroup(group)));
}

/** Gives the producing stream a release whose records the tap can read, and waits for that to take over. */
async function makeReadable(stream: string, destination: string, context: StreamContext): Promise<never> {
  const { store } = context;
  const producer = store.records.get(stream);
  const { current, previous, next, failure } = producer?.intent ?? {};
  const waiting = `Waiting for stream "${stream}" to write records that this one can read to ${destination}`;
  if (!producer || !current || previous || next) throw new Waiting(`${waiting}.`);
  const cause = `Records on ${destination} that a tap can read`;
  if (failure && (await store.history(stream, failure.version))[0]?.cause === cause) {
    throw new Waiting(`${waiting}, which failed: ${failure.reason} Update that stream to try again.`);
  }
  const release = reissue(current, producer, store.neighbours);
  const entry = {
    by: 'reconciler',
    action: 'UPDATE',
    operation: 'STREAM',
    subject: stream,
    data: cause,
  } as const;
  if (!isSameRelease(current, release)) {
    await store.save(producer, transitions.released(producer, release, cause), [entry]);
  }
  throw new Waiting(`${waiting}.`);
}

export async function perform(
  action: Action,
  seen: Observation,
  context: StreamContext,
  progress: ChangeProgress,
): Promise<unknown> {
  const { record } = seen;
  const { wake, refusedForMs } = progress;
  const { store, server } = context;
  const save = (transition: Transition) => store.save(record, transition);
  const cleaning = <T>(work: Promise<T>) =>
    onBroker(work, context).catch((error: unknown) => {
      if (error instanceof BrokerDown || refusedForMs('broker') < CLEANUP_TIMEOUT_MS.broker) throw error;
      server.log.error(
        { stream: record.name, err: error },
        'The broker refused a removal. Remove it there by hand',
      );
    });
  if ('reason' in action) server.log.warn({ stream: record.name }, `A release failed: ${action.reason}`);
  switch (action.type) {
    case 'provision': {
      // A crash or a lost connection can return messages to a drained link. Repartitioning it then would break the
      // order per key.
      const refilled = await onBroker(firstWithBacklog(action.drained, context), context);
      if (!refilled) return onBroker(provision(action.release, context), context);
      const reason = `Messages came back to ${refilled.destination} after it was drained. Try the update again.`;
      return perform({ type: 'revert', reason }, seen, context, progress);
    }
    case 'make-readable':
      return makeReadable(action.stream, action.destination, context);
    case 'start': {
      // A fused stage starts and stops with its host.
      if (action.stage.spec.host) return;
      const platform = platformFor(record, context);
      return platform.start(await workloadOf(action, seen, platform, server));
    }
    case 'order': {
      const { instance, stage, order } = action;
      const platform = platformFor(record, context);
      if (platform.deployer.updateLaunch && !stage.spec.host) {
        const { launch = {} } = await workloadOf({ id: instance.id, stage, order }, seen, platform, server);
        await platform.deployer.updateLaunch(instance.id, launch);
      }
      // A failed order is ignored: the next step observes the instance again and repeats it.
      return platform.control.order(instance, order).then(wake, () => {});
    }
    case 'remove': {
      // Not awaited, so that a stage which is slow to stop does not delay the handover of the others.
      const platform = platformFor(record, context);
      const isFused = releasesOf(record).some((release) => stageOf(action.id, release)?.spec.host);
      if (isFused || platform.isRemoving(action.id)) return;
      platform
        .remove(action.id, STOP_GRACE_MS)
        .then(wake, (error: unknown) =>
          server.log.warn({ ...action.id, err: error }, 'An instance did not stop'),
        );
      return;
    }
    case 'commit':
      return save(transitions.committed(record, action.ended));
    case 'end-interim': {
      const { interim, current } = record.intent;
      const resting = { ...interim!, stages: action.abandoned ? [] : stagesToRest(interim!, current!) };
      const stopped = transitions.interimStopped(record, resting, action.ended);
      return save(action.abandoned ? transitions.begun(stopped, [], action.abandoned) : { record: stopped });
    }
    case 'begin':
      // In one step, since other streams send again as soon as it has begun.
      await onBroker(provision(record.intent.current!, context), context);
      return save(transitions.begun(record, action.ended));
    case 'remove-state':
      await onBroker(removeStateOf(action.ids, record, context), context);
      return save(transitions.stateRemoved(record, action.ids));
    case 'rewind':
      if (!(await onBroker(rewindOnBroker(action.rewinding, record, context), context)))
        throw new Waiting(
          'Waiting for the broker to move a backlog from before the rewind to the dead letters.',
        );
      return save(transitions.rewound(record, action.rewinding));
    case 'abandon':
      await updateAddresses(record, record.intent.current, context, progress);
      return save(transitions.abandoned(record, action.reason));
    case 'revert':
      return save(transitions.reverted(record, action.reason));
    case 'prove':
      await replanReaders(record, context);
      return save(transitions.proven(record, (await cleaning(removeUnused(record, context))) ?? undefined));
    case 'end-handover':
      await updateAddresses(record, record.intent.current, context, progress);
      return save(transitions.handedOver(record));
    case 'dead-letter-backlog':
      for (const group of action.groups) {
        if (!(await onBroker(abandonBacklog(group, record.name, context), context)))
          throw new Waiting(
            `Waiting for the broker to move the backlog of "${group.label}" to its dead letters.`,
          );
      }
      return save({ record: transitions.amend(record, { misdirected: undefined }) });
    case 'end-stop':
      await updateAddresses(record, undefined, context, progress);
      if ((await cleaning(removeTaps(record, action.taps, progress.drained, context))) === false)
        throw new Waiting("Waiting for the broker to move the tap's backlog to its dead letters.");
      if (record.intent.stopping?.removesMarks)
        await removeMarksTopics(record.intent.stopping.release, server);
      return save({ record: transitions.amend(record, { stopping: undefined }) });
    case 'end-cleanup': {
      for (const failure of action.failures) server.log.error({ stream: record.name }, failure);
      const own = seen.instances.filter(({ id }) => stageOf(id, record.intent.cleanup));
      await Promise.all(own.map(({ id }) => platformFor(record, context).remove(id, STOP_GRACE_MS)));
      return save({ record: transitions.amend(record, { cleanup: undefined }) });
    }
    case 'purge': {
      const isPurged = await cleaning(purge(record.name, action.resources, context).then(() => true));
      const resources = isPurged
        ? record.intent.resources
        : await afterRefusedPurge(record, action.resources, context);
      return save({ record: transitions.amend(record, { purge: undefined, resources }) });
    }
    case 'forget':
      if (!(await onBroker(hasDataToKeep(record, context), context))) return store.forget(record);
      return save({ record: transitions.amend(record, { keepsData: true }) });
  }
}
