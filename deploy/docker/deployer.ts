import { setMaxListeners } from 'node:events';
import type { Container } from 'dockerode';
import { checkBrokerHosts } from '../broker-hosts.ts';
import { checkContainerApp } from '../container.ts';
import type { Deployer, WorkloadState } from '../deployer.ts';
import { type Draft, draftLike, draftOf } from './draft.ts';
import { connect, type DockerOptions, except, NOT_FOUND, UNCHANGED } from './engine.ts';
import { obtainImage } from './images.ts';
import { deleteContainer, hasStarted, Launcher } from './launcher.ts';
import { followLog, tailLog } from './logs.ts';
import { holdsPortOf } from './ports.ts';
import { containerName, containerOf, type OwnContainer, ownContainers } from './record.ts';
import { containerSettings } from './settings.ts';
import { States } from './states.ts';

const REMAKE_GRACE_MS = 15_000;
/** How long a container is left amiss, since another server may be in the middle of changing it. */
const PATIENCE_MS = 3000;
const UNSTARTED_PATIENCE_MS = 60_000;

function stopContainer(container: Container, graceMs: number): Promise<unknown> {
  return except(container.stop({ t: Math.ceil(graceMs / 1000) }), UNCHANGED, NOT_FOUND);
}

/** Runs each instance as a container, and finds those of an earlier server by their labels. */
export async function createDockerDeployer(options: DockerOptions): Promise<Deployer> {
  const engine = await connect(options);
  // Refuses the containers of a newer version before anything is touched.
  await ownContainers(engine);
  const closing = new AbortController();
  setMaxListeners(0, closing.signal);
  const listeners: (() => void)[] = [];
  const changed = () => listeners.forEach((listener) => listener());
  const launcher = new Launcher(engine, changed);
  const states = new States(engine);
  const watching = states.watch(closing.signal, changed);
  const removals = new Map<string, Promise<void>>();
  let amissSince = new Map<string, number>();
  const isBusy = (name: string) => removals.has(name) || launcher.launches.has(name);

  /** Replaces a container by its like, since its ports and network are fixed when it is created. */
  function remake(own: OwnContainer, portsFreed?: Promise<unknown>): void {
    if (isBusy(own.name) || closing.signal.aborted) return;
    const container = engine.docker.getContainer(own.info.Id);
    let draft: Draft | undefined;
    launcher.launch(own.record.id, async () => {
      await stopContainer(container, REMAKE_GRACE_MS);
      draft ??= await draftLike(engine, own);
      await deleteContainer(container);
      await portsFreed?.catch(() => {});
      return draft;
    });
  }

  /** For what Docker does not mend: a server died halfway through a change, or a container was stopped by hand. */
  function remedyFor(
    own: OwnContainer,
    all: OwnContainer[],
  ): [afterMs: number, mend: () => unknown] | undefined {
    const { info, record } = own;
    const container = engine.docker.getContainer(info.Id);
    if (info.State === 'created')
      return [UNSTARTED_PATIENCE_MS, () => deleteContainer(container).catch(() => {})];
    if (record.id.kind === 'task') return undefined;
    if (info.State === 'exited')
      return [PATIENCE_MS, () => except(container.start(), UNCHANGED, NOT_FOUND).catch(() => remake(own))];
    const isDue = record.awaitsPorts && !all.some((other) => holdsPortOf(record, other));
    return isDue ? [PATIENCE_MS, () => remake(own)] : undefined;
  }

  function tend(all: OwnContainer[]): void {
    const earlier = amissSince;
    amissSince = new Map();
    for (const own of all) {
      const [afterMs = 0, mend] = isBusy(own.name) ? [] : (remedyFor(own, all) ?? []);
      const key = `${own.info.Id} ${own.info.State}`;
      const since = earlier.get(key) ?? performance.now();
      if (mend && performance.now() - since < afterMs) amissSince.set(key, since);
      else mend?.();
    }
  }

  async function stateOf(own: OwnContainer): Promise<WorkloadState | undefined> {
    const state = await states.of(own);
    const wasStopped =
      state?.phase === 'crashed' && own.info.State !== 'restarting' && removals.has(own.name);
    return wasStopped ? { ...state, phase: 'running', reason: undefined } : state;
  }

  async function remove(name: string, graceMs: number): Promise<void> {
    await launcher.cancel(name);
    const all = await ownContainers(engine);
    const own = all.find((each) => each.name === name);
    if (!own) return;
    const container = engine.docker.getContainer(own.info.Id);
    const stopped = stopContainer(container, graceMs);
    for (const heir of all)
      if (heir.record.awaitsPorts && holdsPortOf(heir.record, own)) remake(heir, stopped);
    await stopped;
    await deleteContainer(container);
  }

  return {
    type: 'docker',
    stopsWithServer: options.stopsWithServer ?? false,
    brokerUrl: options.brokerUrl,
    validate(app, properties, brokerUrl) {
      checkContainerApp('docker', app, brokerUrl);
      checkBrokerHosts(
        options.brokerUrl ?? brokerUrl,
        'Start the server with --docker-broker, the URL by which containers on --docker-network reach the broker.',
      );
      containerSettings(properties, options.allowedMounts);
    },
    imageLabels: (image, progress) => obtainImage(engine, image, { progress, signal: closing.signal }),
    async start(workload) {
      await removals.get(containerName(engine, workload.id));
      if (await hasStarted(containerOf(engine, workload.id))) return;
      launcher.launch(workload.id, (pull) => draftOf(engine, workload, pull));
    },
    async list() {
      // Taken on both sides of the listing, so that a launch which ends meanwhile is not missed by both.
      const before = [...launcher.launches];
      const all = await ownContainers(engine);
      const launches = new Map([...before, ...launcher.launches]);
      tend(all);
      const started = all.filter(({ name, info }) => !launches.has(name) && info.State !== 'created');
      const found = (await Promise.all(started.map(stateOf))).filter((state) => state !== undefined);
      return [...found, ...[...launches.values()].map(({ state }) => state)];
    },
    remove(id, graceMs) {
      const name = containerName(engine, id);
      const removal =
        removals.get(name) ??
        remove(name, graceMs).finally(() => {
          removals.delete(name);
          changed();
        });
      removals.set(name, removal);
      return removal;
    },
    logs: (id, lines) => tailLog(containerOf(engine, id), lines),
    async *followLogs(id, lines, signal) {
      const isComing = () => launcher.launches.has(containerName(engine, id));
      yield* followLog(containerOf(engine, id), lines, AbortSignal.any([signal, closing.signal]), isComing);
    },
    onChange: (listener) => void listeners.push(listener),
    async close() {
      listeners.length = 0;
      closing.abort();
      const cancellations = [...launcher.launches.keys()].map((name) => launcher.cancel(name));
      await Promise.allSettled([watching, ...cancellations, ...removals.values()]);
    },
  };
}
