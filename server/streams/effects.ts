// Carries out what `decide` asks for. Each effect is harmless to repeat.
import { DiagnosticError } from '../../dsl/diagnostic.ts';
import type { StreamContext } from './context.ts';
import { purge, removeLeftBehind, removeTaps } from './holdings.ts';
import type { Release, StreamRecord, Transition } from './intent.ts';
import { workloadOf } from './launch.ts';
import { reissue } from './planning.ts';
import type { Platform } from './platform.ts';
import type { Action } from './step.ts';
import { groupsOf, linksOf, platformOf } from './topology.ts';
import * as transitions from './transitions.ts';

/** From SIGTERM to SIGKILL. */
export const STOP_GRACE_MS = 15_000;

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

async function provision(release: Release, context: StreamContext): Promise<void> {
  const binder = await context.binder();
  await Promise.all(linksOf(release).map((link) => binder.provisionLink(link)));
  await Promise.all(groupsOf(release).map(({ group }) => binder.provisionGroup(group)));
}

/** Gives the producing stream a release that writes plain records, and waits for that to take over. */
async function makePlain(stream: string, destination: string, context: StreamContext): Promise<never> {
  const { store } = context;
  const producer = store.records.get(stream);
  const { current, previous, next, failure } = producer?.intent ?? {};
  const waiting = `Waiting for stream "${stream}" to write plain records to ${destination}`;
  if (!producer || !current || previous || next) throw new Waiting(`${waiting}.`);
  const cause = `Plain records on ${destination}, for a tap`;
  if (failure && (await store.history(stream, failure.version))[0]?.cause === cause) {
    throw new Waiting(`${waiting}, which failed: ${failure.reason} Update that stream to try again.`);
  }
  const release = reissue(current, producer, context);
  const entry = {
    by: 'reconciler',
    action: 'UPDATE',
    operation: 'STREAM',
    subject: stream,
    data: cause,
  } as const;
  if (linksOf(current).some((link) => link.destination === destination && link.wire === 'packed')) {
    await store.save(producer, transitions.released(producer, release, cause), [entry]);
  }
  throw new Waiting(`${waiting}.`);
}

export async function perform(
  action: Action,
  record: StreamRecord,
  context: StreamContext,
  wake: () => void,
): Promise<unknown> {
  const { store, server } = context;
  const save = (transition: Transition) => store.save(record, transition);
  switch (action.type) {
    case 'provision':
      return provision(action.release, context);
    case 'make-plain':
      return makePlain(action.stream, action.destination, context);
    case 'start': {
      const platform = platformFor(record, context);
      return platform.start(await workloadOf(action, platform, server));
    }
    case 'order': {
      const { instance, stage, order } = action;
      const platform = platformFor(record, context);
      if (platform.deployer.updateLaunch) {
        const { launch = {} } = await workloadOf({ id: instance.id, stage, order }, platform, server);
        await platform.deployer.updateLaunch(instance.id, launch);
      }
      return platform.control.order(instance, order);
    }
    case 'remove': {
      // Not awaited, so that a stage which is slow to stop does not delay the handover of the others.
      const platform = platformFor(record, context);
      if (platform.isRemoving(action.id)) return;
      platform
        .remove(action.id, STOP_GRACE_MS)
        .then(wake, (error: unknown) =>
          server.log.warn({ ...action.id, err: error }, 'An instance did not stop'),
        );
      return;
    }
    case 'commit':
      return save(transitions.committed(record));
    case 'abandon':
      return save(transitions.abandoned(record, action.reason));
    case 'revert':
      return save(transitions.reverted(record, action.reason));
    case 'prove':
      return save(transitions.proven(record));
    case 'end-handover':
      return save(
        transitions.handedOver(record, await removeLeftBehind(record.name, action.leftBehind, context)),
      );
    case 'end-stop':
      await removeTaps(record.name, action.taps, context);
      return save({ record: transitions.amend(record, { stopping: undefined }) });
    case 'purge':
      await purge(record.name, action.holdings, context);
      return save({ record: transitions.amend(record, { purge: undefined }) });
    case 'forget':
      return store.forget(record);
  }
}
