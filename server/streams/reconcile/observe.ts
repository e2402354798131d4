import type { WorkloadState } from '../../../deploy/deployer.ts';
import { inputsOf } from '../../../plan/spec.ts';
import type { StreamContext } from '../context.ts';
import type { StreamRecord } from '../releases/intent.ts';
import { readsPackedVersion2 } from '../releases/packed-version.ts';
import type { Platform } from './platform.ts';
import { withRedactedReasons } from '../inspect/redaction.ts';
import { drainingRelease, inputKey, type Instance, type Observation } from './step.ts';
import { ceilingsOf } from './ceilings.ts';
import { busyWriterOf } from './upstream.ts';
import { isInstanceOf, platformOf, stageOf } from '../releases/topology.ts';

export const DRAIN_TIMEOUT_MS = 30_000;
/** How long a platform's list of instances is reused. It is also fetched again when the deployer reports a change. */
const LISTING_MAX_AGE_MS = 100;

type Progress = Pick<Observation, 'provisioned' | 'interimProvisioned' | 'suspending' | 'waitedMs'>;

async function ask(platform: Platform | undefined, states: WorkloadState[]): Promise<Instance[]> {
  return Promise.all(
    states.map(async (state) => {
      const status = platform?.isRemoving(state.id) ? undefined : await platform?.control.ask(state);
      return { ...state, status, order: platform?.control.known(state).order };
    }),
  );
}

/** The streams whose instances are on a platform that stops with the server. */
async function stoppingStreams({ platforms }: StreamContext): Promise<Set<string>> {
  const stopping = [...platforms.values()].filter(({ deployer }) => deployer.stopsWithServer);
  const listings = await Promise.all(stopping.map((platform) => platform.list(LISTING_MAX_AGE_MS)));
  return new Set(listings.flatMap((listing) => [...listing.keys()]));
}

export async function observe(
  record: StreamRecord,
  context: StreamContext,
  progress: Progress,
): Promise<Observation> {
  const { store, platforms } = context;
  const platform = platforms.get(platformOf(record) ?? '');
  const listed = (await platform?.instancesOf(record.name, LISTING_MAX_AGE_MS)) ?? [];
  const states = await withRedactedReasons(listed, record, context.server);
  const isOverdue = (record.intent.stopping ?? progress.suspending) && progress.waitedMs >= DRAIN_TIMEOUT_MS;
  const { interim, stopping } = record.intent;
  const hasReaders = states.length > 0 || (interim && !stopping && !progress.suspending);
  const draining = hasReaders && !isOverdue ? drainingRelease(record, progress.suspending) : undefined;

  const instances = await ask(
    platform,
    states.filter(({ id }) => !stageOf(id, draining)),
  );
  const emptied = new Set<string>();
  // Links and stages are checked in the order that messages travel. In any other order, a message could move from
  // a place not yet checked to one already checked, and the stream would wrongly look drained.
  for (const stage of draining?.stages ?? []) {
    for (const input of inputsOf(stage.spec)) {
      const backlog = await (await context.binder()).backlog(input.group).catch(() => undefined);
      if (backlog?.records === 0) emptied.add(inputKey(stage, input));
    }
    instances.push(
      ...(await ask(
        platform,
        states.filter(({ id }) => isInstanceOf(id, stage)),
      )),
    );
  }

  const alive = progress.suspending ? await stoppingStreams(context) : undefined;
  return {
    ...progress,
    record,
    instances,
    emptied,
    drainTimeoutMs: DRAIN_TIMEOUT_MS,
    sharesAddresses: platform?.deployer.sharesAddresses,
    readersOf: (destination) => store.neighbours.groupsOn(destination),
    readsPackedVersion2: (destination) => readsPackedVersion2(destination, record, store),
    namedReaders: () => store.neighbours.namedGroups(),
    unreadableWriterOf: (destination, foreign) =>
      store.neighbours.unreadableProducer(destination, record.name, foreign),
    mustDrain: (destination) => store.neighbours.isBeingRepartitioned(destination, record.name),
    ceilingsOf: (spec) => ceilingsOf(spec, context),
    busyWriterOf: (destination) => busyWriterOf(destination, context),
    hasRunningProducer: (destination) =>
      store.neighbours.producers(destination).some((name) => alive?.has(name)),
  };
}
