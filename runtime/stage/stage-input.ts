// One input of a stage while it is being read: its batches, and how far it is complete.
import type { Binder, Subscription } from '../../binders/binder.ts';
import type { LogStatus } from '../../core/delivery.ts';
import type { InputSpec } from '../../plan/spec.ts';
import { Channels } from '../time/channels.ts';
import { Head, HEARTBEAT_MS } from '../time/head.ts';
import { originAtHead, type Progress } from '../time/progress.ts';
import { type Batch, BatchReader, type Reading } from './batch-reader.ts';

/** A producer that has sent no progress for this long is named as what holds the clock back. */
const SILENCE_MS = 5 * HEARTBEAT_MS;

export interface InputSetup {
  spec: InputSpec;
  subscription: Subscription;
  binder: Binder;
  instance: { index: number; count: number };
  /** A reason, such as an outage, why the input must not count as idle even though nothing arrives. */
  trouble: () => string | undefined;
}

export class StageInput {
  readonly reader: BatchReader;
  readonly subscription: Subscription;
  readonly #setup: InputSetup;
  readonly #source: Channels | Head;
  #movedAt = performance.now();
  #lastAt = -Infinity;
  #hasNews = false;
  /** For a broker that has no `logs`. */
  readonly #backlog = { isLarge: false, taken: 0, checkedAt: 0 };

  constructor(setup: InputSetup, reading: Reading) {
    const { spec, subscription, instance } = setup;
    const { destination, partitions } = spec.group;
    const name = instance.count > 1 ? `${destination} at instance ${instance.index}` : destination;
    this.#setup = setup;
    this.subscription = subscription;
    this.reader = new BatchReader(subscription, reading);
    this.#source = spec.progress
      ? new Channels({ ...instance, isPartitioned: partitions !== undefined })
      : new Head({ name, now: reading.now, originOf: originAtHead, seen: reading.seen });
  }

  /** Call it when the batch has been handled. */
  took({ deliveries, ranges, progress }: Batch): void {
    const source = this.#source;
    const [delivery] = deliveries;
    if (source instanceof Channels) {
      for (const each of progress) source.accept(each, delivery!.partition);
      this.#hasNews ||= progress.length > 0;
      return;
    }
    this.#backlog.taken += delivery!.records.length;
    const log = this.subscription.logs ? delivery!.provenance?.id : delivery!.partition;
    source.took(String(log ?? ''), ranges);
  }

  /** Whether `progress` would tell something new. */
  get hasNews(): boolean {
    return this.#source instanceof Head ? this.#source.isReportDue : this.#hasNews;
  }

  /** Undefined until every producer has been heard from. */
  progress(): Progress | undefined {
    const source = this.#source;
    this.#hasNews = false;
    const progress = source instanceof Head ? this.#report(source) : source.combined();
    if (progress && progress.at !== this.#lastAt)
      [this.#lastAt, this.#movedAt] = [progress.at, performance.now()];
    return progress;
  }

  silence(): string | undefined {
    const [source, ms] = [this.#source, performance.now() - this.#movedAt];
    if (source instanceof Head || ms < SILENCE_MS) return undefined;
    const { destination } = this.#setup.spec.group;
    return `${destination}: no progress from ${source.slowest} for ${Math.round(ms / 1000)} s`;
  }

  #report(head: Head): Progress {
    const { spec, subscription, trouble } = this.#setup;
    const logs = subscription.logs ? subscription.logs() : this.#partitions();
    const unassigned = logs ? undefined : `${spec.group.destination}: its partitions are being assigned`;
    return head.report(logs ?? [], trouble() ?? unassigned);
  }

  /** Such a broker takes its partitions in turn, so one answer serves for all of them. */
  #partitions(): LogStatus[] {
    const { spec, instance, binder } = this.#setup;
    const { partitions } = spec.group;
    const backlog = this.#backlog;
    if (performance.now() - backlog.checkedAt >= HEARTBEAT_MS / 2) {
      backlog.checkedAt = Infinity;
      void binder
        .backlog(spec.group)
        // Compare with what was read since the last check, so that messages in transit do not count as a backlog.
        .then(({ records }) => records > backlog.taken * instance.count)
        .catch(() => true)
        .then((isLarge) => Object.assign(backlog, { isLarge, taken: 0, checkedAt: performance.now() }));
    }
    const own = Array.from({ length: partitions ?? 0 }, (_, at) => at).filter(
      (at) => at % instance.count === instance.index,
    );
    const ids = partitions === undefined ? [''] : own.map(String);
    return ids.map((id) => ({ id, hasBacklog: backlog.isLarge }));
  }
}
