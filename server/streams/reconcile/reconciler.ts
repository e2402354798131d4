// Wakes each stream's worker when its intent or its instances change, for as long as this server leads.
import { isDeepStrictEqual } from 'node:util';
import type { Group } from '../../../core/link.ts';
import { mayNameDestinations } from '../../../plan/spec.ts';
import { sleep } from '../../../core/retry.ts';
import type { WorkloadState } from '../../../deploy/deployer.ts';
import type { StreamContext } from '../context.ts';
import { STOP_GRACE_MS } from './effects.ts';
import type { StreamRecord } from '../releases/intent.ts';
import { DRAIN_TIMEOUT_MS } from './observe.ts';
import type { Platform } from './platform.ts';
import { instanceKey, platformOf } from '../releases/topology.ts';
import { watchJoins } from './ceilings.ts';
import { watchWriters } from './upstream.ts';
import { Worker } from './worker.ts';

/** Platforms are also polled, in case a notification of a change is missed. */
const SWEEP_INTERVAL_MS = 2000;
/** How often a shared database is polled for changes by other servers. */
const REFRESH_INTERVAL_MS = 250;

function fingerprint(states: readonly WorkloadState[] = []): string {
  return states
    .map(({ id, phase, restarts, controlUrl }) => `${instanceKey(id)} ${phase} ${restarts} ${controlUrl}`)
    .sort()
    .join();
}

/** The stream's groups on destinations that are not its own. */
function outsideGroups(record: StreamRecord | undefined): Group[] {
  const { groups = [], links = [] } = record && !record.destroyed ? record.intent.resources : {};
  const isOwn = (group: Group) => links.some(({ destination }) => destination === group.destination);
  return groups.flatMap(({ group, removed }) => (removed || isOwn(group) ? [] : group));
}

function hasWork(record: StreamRecord): boolean {
  const { keepsData, purge, rewinding, ended } = record.intent;
  return (
    (record.destroyed && !keepsData) ||
    platformOf(record) !== undefined ||
    (purge ?? rewinding ?? ended) !== undefined
  );
}

export class Reconciler {
  readonly #context: StreamContext;
  readonly #workers = new Map<string, Worker>();
  readonly #hints = new Map<string, AbortController>();
  #term: AbortController | undefined;

  constructor(context: StreamContext) {
    this.#context = context;
    context.store.onChange((name, before) => this.#intentChanged(name, before));
    for (const [name, { deployer }] of context.platforms)
      deployer.onChange(() => this.#hints.get(name)?.abort());
    watchWriters(context, (name) => this.#wake(name));
    watchJoins(context, (name) => this.#wake(name));
  }

  /** Starts reconciling. `alongside` runs for as long as this server is the leader. */
  lead(alongside: (term: AbortSignal) => Promise<void>): void {
    if (this.#term) return;
    const { store, platforms, server } = this.#context;
    const { signal } = (this.#term = new AbortController());
    const term = async () => {
      // The records in memory may be stale, so they are reloaded before anything is decided.
      while (!signal.aborted && !(await this.#refresh())) await sleep(SWEEP_INTERVAL_MS, signal);
      if (signal.aborted) return;
      for (const platform of platforms.values()) platform.control.forgetOrders();
      for (const name of store.records.keys()) this.#wake(name);
      const sweeps = [...platforms].map(([name, platform]) => this.#sweepUntil(signal, name, platform));
      await Promise.all([...sweeps, alongside(signal), server.store.shared && this.#refreshUntil(signal)]);
    };
    term().catch((error: unknown) => server.log.error({ err: error }, 'The reconciler has stopped'));
  }

  /** Stops reconciling, and resolves once the running steps have ended. Instances run on. */
  async resign(): Promise<void> {
    this.#term?.abort();
    this.#term = undefined;
    const workers = [...this.#workers.values()];
    this.#workers.clear();
    await Promise.all(workers.map((worker) => worker.wake()));
  }

  /** Drains and stops the instances that do not outlive the server, and resigns. */
  async stop(): Promise<void> {
    const { store, platforms } = this.#context;
    const suspensions = [...store.records.values()]
      .filter((record) => platforms.get(platformOf(record) ?? '')?.deployer.stopsWithServer)
      .map(({ name }) => this.#workerFor(name)?.suspend() ?? Promise.resolve());
    const done = new AbortController();
    await Promise.race([Promise.all(suspensions), sleep(DRAIN_TIMEOUT_MS + 2 * STOP_GRACE_MS, done.signal)]);
    done.abort();
    await this.resign();
  }

  #workerFor(name: string): Worker | undefined {
    const record = this.#context.store.records.get(name);
    if (!this.#workers.has(name) && this.#term && record && hasWork(record)) {
      this.#workers.set(name, new Worker(name, this.#context, this.#term.signal));
    }
    return this.#workers.get(name);
  }

  #wake(name: string): void {
    const worker = this.#workerFor(name);
    void worker?.wake().then(() => {
      const record = this.#context.store.records.get(name);
      const isDone = worker.isIdle && !(record && hasWork(record));
      if (isDone && this.#workers.get(name) === worker) this.#workers.delete(name);
    });
  }

  #intentChanged(name: string, before: StreamRecord | undefined): void {
    const { store } = this.#context;
    this.#wake(name);
    // Its producers watch their readers' backlog, so they must learn of a group that was added or removed.
    for (const { group } of [before, store.records.get(name)].flatMap(
      (each) => each?.intent.resources.groups ?? [],
    )) {
      for (const producer of store.neighbours.producers(group.destination)) this.#wake(producer);
    }
    if (isDeepStrictEqual(outsideGroups(before), outsideGroups(store.records.get(name)))) return;
    for (const { name: other, intent } of store.records.values())
      if (intent.current?.stages.some(({ spec }) => mayNameDestinations(spec))) this.#wake(other);
  }

  /** The API and the leadership report an outage of the database, so it is not logged again here. */
  #refresh(): Promise<boolean> {
    return this.#context.store.refresh().then(
      () => true,
      () => false,
    );
  }

  async #refreshUntil(term: AbortSignal): Promise<void> {
    while (!term.aborted) {
      await this.#refresh();
      await sleep(REFRESH_INTERVAL_MS, term);
    }
  }

  async #sweepUntil(term: AbortSignal, name: string, platform: Platform): Promise<void> {
    const known = new Map<string, string>();
    term.addEventListener('abort', () => this.#hints.get(name)?.abort());
    let wasFailing = false;
    while (!term.aborted) {
      const hint = new AbortController();
      this.#hints.set(name, hint);
      try {
        await this.#sweep(name, platform, known, term);
        wasFailing = false;
      } catch (error) {
        if (!wasFailing)
          this.#context.server.log.warn({ platform: name, err: error }, 'The platform does not answer');
        wasFailing = true;
      }
      await sleep(SWEEP_INTERVAL_MS, hint.signal);
    }
  }

  async #sweep(
    name: string,
    platform: Platform,
    known: Map<string, string>,
    term: AbortSignal,
  ): Promise<void> {
    const { store, server } = this.#context;
    const listing = await platform.list();
    if (term.aborted) return;
    for (const stream of new Set([...listing.keys(), ...known.keys()])) {
      const states = listing.get(stream);
      const record = store.records.get(stream);
      if (!record || platformOf(record) !== name) {
        for (const { id } of states ?? []) {
          platform
            .remove(id, STOP_GRACE_MS)
            .catch((error: unknown) => server.log.warn({ ...id, err: error }, 'An instance did not stop'));
        }
      }
      const now = fingerprint(states);
      if (known.get(stream) !== now) this.#wake(stream);
      if (states) known.set(stream, now);
      else known.delete(stream);
    }
  }
}
