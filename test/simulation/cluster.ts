// Real stages on the memory broker, each behind a binder that can end its stage at any call, as a crash would.
import { setImmediate } from 'node:timers/promises';
import { onTestFinished } from 'vitest';
import { type Binder, FencedError } from '../../binders/binder.ts';
import { createBinder } from '../../binders/memory/binder.ts';
import type { StageSpec } from '../../plan/spec.ts';
import { Stage } from '../../runtime/stage/stage.ts';
import { Telemetry } from '../../runtime/stage/telemetry.ts';
import type { StreamApp } from '../../sdk/define.ts';

/** Small enough that a short run takes checkpoints, writes snapshots and truncates. */
const STATE_LIMITS = {
  checkpointBytes: 3000,
  spareLogBytes: -Infinity,
  snapshotStepBytes: 40,
  recordSendsMs: 1,
};
const SMALL_RECORD_BYTES = 700;
const SILENT = { info() {}, warn() {}, error() {}, redact: (text: string) => text };

/** Called before and after each step that has an effect outside the stage. It may crash or hold up the instance. */
export type OnStep = (instance: Instance, step: string) => void | Promise<void>;

export class Instance {
  readonly name: string;
  readonly stage: Stage;
  readonly ended: Promise<unknown>;
  isDead = false;
  readonly #binder: Binder;
  readonly #cluster: Cluster;

  constructor(cluster: Cluster, app: (instance: Instance) => StreamApp, spec: StageSpec, index: number) {
    this.name = `${spec.label}.${index}`;
    this.#cluster = cluster;
    this.#binder = cluster.connect();
    this.stage = new Stage({
      app: app(this),
      options: spec.options,
      spec: { app: { uri: 'run:' }, ...spec },
      index,
      binder: this.#faulty(this.#binder),
      telemetry: new Telemetry(SILENT),
      order: { active: true, paused: false, readers: [] },
      address: { host: '127.0.0.1', port: 0 },
      stateDirectory: cluster.stateDirectory,
      stateLimits: { ...STATE_LIMITS, cacheBytes: cluster.cacheBytes },
    });
    this.ended = this.stage.run().catch((error: unknown) => error);
  }

  /** Nothing that it does from now on has any effect, and what it had not acknowledged goes back. */
  crash(): void {
    this.isDead = true;
    void this.#binder.close();
    this.stage.stop();
  }

  async stop(): Promise<void> {
    this.stage.stop();
    await this.ended;
    await this.#binder.close();
  }

  async step<T>(name: string, effect: () => T | Promise<T>): Promise<T> {
    const pass = async (step: string) => {
      if (!this.isDead) await this.#cluster.onStep(this, step);
      if (this.isDead) throw new Error('The instance has crashed.');
    };
    await pass(`before ${name}`);
    const result = await effect();
    await pass(`after ${name}`);
    return result;
  }

  /** Records are stored one by one, so that a crash can leave a part of a write. They keep their order. */
  #inOrder<Item, Result>(
    name: string,
    store: (item: Item, at: number) => Promise<Result>,
    turn: { last: Promise<unknown> },
    items: readonly Item[],
  ) {
    return (turn.last = turn.last.then(async () => {
      const results: Result[] = [];
      for (const [at, item] of items.entries()) results.push(await this.step(name, () => store(item, at)));
      return results[0]!;
    })) as Promise<Result>;
  }

  #faulty(binder: Binder): Binder {
    const guarded = (name: string) => (given: string) => this.step(name, () => binder[name](given));
    return {
      ...binder,
      removeChangelog: guarded('removeChangelog'),
      openChangelog: async (name) => {
        const changelog = await this.step('open', () => binder.openChangelog(name));
        const turn = { last: Promise.resolve() };
        return {
          ...changelog,
          maxRecordBytes: SMALL_RECORD_BYTES,
          append: (records) => this.#inOrder('append', (record) => changelog.append([record]), turn, records),
          truncate: (position) => this.step('truncate', () => changelog.truncate(position)),
        };
      },
      openPublisher: async (link) => {
        const publisher = await binder.openPublisher(link);
        const turns = Array.from({ length: link.partitions }, () => ({ last: Promise.resolve() }));
        return {
          ...publisher,
          end: undefined,
          maxRecordBytes: this.#cluster.maxMessageBytes,
          send: (records, partition) =>
            this.#inOrder(
              'send',
              (record) => publisher.send([record], partition),
              turns[partition ?? 0],
              records,
            ),
        };
      },
      deadLetters: (group) => {
        const deadLetters = binder.deadLetters(group);
        return { ...deadLetters, add: (added) => this.step('dead letter', () => deadLetters.add(added)) };
      },
      subscribe: async (group, reader) => {
        const subscription = await this.step('subscribe', () => binder.subscribe(group, reader));
        let acknowledged: Promise<unknown> = Promise.resolve();
        return {
          ...subscription,
          async close() {
            await acknowledged;
            await subscription.close();
          },
          next: async () => {
            const delivery = await subscription.next();
            const ack = () =>
              void (acknowledged = acknowledged
                .then(() => this.step('ack', () => delivery.ack()))
                .catch(() => {}));
            return delivery && { ...delivery, ack };
          },
        };
      },
    };
  }
}

export class Cluster {
  onStep: OnStep = () => {};
  stateDirectory: string | undefined;
  maxMessageBytes = SMALL_RECORD_BYTES;
  cacheBytes = 1024 * 1024;
  /** Errors that ended an instance which had not been crashed. */
  readonly failures: unknown[] = [];
  readonly #url = `memory:${crypto.randomUUID()}`;
  readonly binder = this.connect();
  readonly #running = new Map<string, Instance>();

  constructor() {
    onTestFinished(() => this.close());
  }

  get instances(): Instance[] {
    return [...this.#running.values()];
  }

  connect(): Binder {
    return createBinder({ url: this.#url, provision: true, clientId: 'simulation' });
  }

  /** Starts an instance, and starts it again whenever it crashes. An earlier one of that name is forgotten. */
  start(app: (instance: Instance) => StreamApp, spec: StageSpec, index: number): void {
    const instance = new Instance(this, app, spec, index);
    this.#running.set(instance.name, instance);
    void instance.ended.then(async (error) => {
      await setImmediate();
      if (this.#running.get(instance.name) !== instance) return;
      // A frozen instance may take its changelog back once, which costs its successor a restart.
      if (error instanceof FencedError) instance.crash();
      if (instance.isDead) this.start(app, spec, index);
      else if (error) this.failures.push(error);
    });
  }

  /** Takes the instances of a stage out of the cluster's care. */
  release(label: string): Instance[] {
    const own = this.instances.filter(({ name }) => name.startsWith(`${label}.`));
    for (const { name } of own) this.#running.delete(name);
    return own;
  }

  async until(condition: () => boolean | Promise<boolean>): Promise<void> {
    while (!(await condition())) {
      if (this.failures.length > 0) throw this.failures[0];
      await setImmediate();
    }
  }

  async close(): Promise<void> {
    const { instances } = this;
    this.#running.clear();
    for (const instance of instances) instance.crash();
    await Promise.all(instances.map(({ ended }) => ended));
    await this.binder.close();
  }
}
