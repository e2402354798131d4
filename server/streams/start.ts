import { randomBytes } from 'node:crypto';
import type { Binder } from '../../binders/binder.ts';
import { openBinder } from '../../binders/open.ts';
import { secretNames } from '../../plan/secrets/mask.ts';
import type { ServerContext } from '../context.ts';
import { ownershipStore } from '../store/kafka-topics.ts';
import { sharedValue } from '../store/queries.ts';
import { autoscaleUntil } from './reconcile/autoscaler.ts';
import type { StreamContext } from './context.ts';
import { sampleUntilStopped } from './inspect/sampler.ts';
import { reclaimSpaceWhileLeading } from './reclaim.ts';
import { Platform } from './reconcile/platform.ts';
import { Reconciler } from './reconcile/reconciler.ts';
import { StreamStore } from './releases/store.ts';
import { releasesOf } from './releases/topology.ts';

/** Loads the streams, and reconciles them whenever this server leads, until it stops. */
export async function startStreams(server: ServerContext): Promise<StreamContext> {
  const { db, leadership, registry, onStop } = server;
  const store = new StreamStore(server);
  await store.open();
  const controlKey = await sharedValue(db, 'stage-control-key', () => randomBytes(32).toString('base64url'));
  let binder: Promise<Binder> | undefined;
  const context: StreamContext = {
    server,
    store,
    series: new Map(),
    busyWriters: new Map(),
    ceilings: new Map(),
    platforms: new Map(
      [...server.platforms].map(([name, deployer]) => [
        name,
        new Platform(deployer, controlKey, (stream) => store.records.get(stream)),
      ]),
    ),
    binder: () =>
      (binder ??= openBinder({
        ...server.broker,
        clientId: 'millrace-server',
        ownershipStore: ownershipStore(db),
      })),
  };
  onStop(async () => (await binder)?.close());

  registry.addUsers(async () => {
    await store.refresh();
    return store.visible.flatMap((record) =>
      releasesOf(record)
        .flatMap(({ stages }) => stages)
        .map(({ spec: { app } }) => ({
          type: app.type,
          name: app.name,
          version: app.version,
          user: `stream "${record.name}"`,
        })),
    );
  });

  server.secrets.addUsers(async () => {
    await store.refresh();
    return [...store.records.values()]
      .flatMap(releasesOf)
      .flatMap(({ stages }) => stages)
      .flatMap(({ spec }) => secretNames(spec));
  });

  reclaimSpaceWhileLeading(context);
  sampleUntilStopped(context);

  const reconciler = new Reconciler(context);
  const follow = (isLeader: boolean) => {
    if (!isLeader) void reconciler.resign();
    else if (!server.closing.aborted)
      reconciler.lead((term) => autoscaleUntil(AbortSignal.any([term, server.closing]), context));
  };
  leadership.onChange(follow);
  follow(leadership.isLeader);
  onStop(() => reconciler.stop());
  return context;
}
