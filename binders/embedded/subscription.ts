import { randomUUID } from 'node:crypto';
import { setImmediate } from 'node:timers/promises';
import type { Group } from '../../core/link.ts';
import { describeGroup, notProvisioned, ownerOf } from '../batch.ts';
import { type Delivery, MAX_DELIVERY_BYTES, type Reader, type Subscription } from '../binder.ts';
import { Wakeup } from '../../core/wakeup.ts';
import { type Destination, IDLE_MS } from './destination.ts';
import type { Member } from './group-store.ts';
import type { Sequence, Range } from './log.ts';
import { isDiskFull, isLocked, type Retries } from './retries.ts';
import { holdReaderLock } from './reader-lock.ts';

/** Nothing signals that a reader has died. While others hold records that this one could read, it polls their locks. */
const PEER_CHECK_MS = 200;

export class EmbeddedSubscription implements Subscription {
  readonly #retries: Retries;
  readonly #destination: Destination;
  readonly #group: Group;
  readonly #self: Member;
  readonly #changed = new Wakeup();
  readonly #stopped = new AbortController();
  readonly #closed = new AbortController();
  readonly #releaseLock: () => void;
  readonly #stopWatching: () => void;
  readonly #idleTimer: NodeJS.Timeout;
  #peerTimer: NodeJS.Timeout | undefined;
  #peerCheckDue = true;
  #wakeups = 0;
  #lastSequence = 0;
  #acknowledged: Range[] = [];
  #failure: unknown;

  /** Retains the destination until it is closed. */
  constructor(retries: Retries, destination: Destination, group: Group, { index, count }: Reader) {
    this.#retries = retries;
    this.#group = group;
    this.#self = { id: randomUUID(), index, count };
    this.#releaseLock = holdReaderLock(destination.readerLockPath(this.#self.id));
    try {
      destination.groups.store.write(() => destination.groups.join(group.name, this.#self));
    } catch (error) {
      this.#releaseLock();
      throw error;
    }
    this.#destination = destination.retain();
    this.#idleTimer = setTimeout(() => this.#inBackground(() => this.#onIdle()), IDLE_MS);
    this.#stopWatching = destination.wakeup.watch(() => {
      this.#idleTimer.refresh();
      this.#wake();
    });
  }

  async next(): Promise<Delivery | undefined> {
    const { signal } = this.#stopped;
    // Working through a backlog must leave room for timers, signals and acknowledgements.
    await setImmediate();
    try {
      for (;;) {
        if (this.#failure) throw this.#failure;
        const wakeups = this.#wakeups;
        const claimed = await this.#retries.whileLockedOrFull(() => this.#claim(), signal);
        if (!claimed) {
          if (wakeups === this.#wakeups) await this.#changed.wait();
          continue;
        }
        const { range, partition } = claimed;
        const { records, provenance } = await this.#retries.whileLockedOrFull(
          () => this.#destination.log.read(range),
          signal,
        );
        if (records.length > 0) return { records, provenance, partition, ack: () => this.#ack(range) };
        // A power cut undid the acknowledgement of records that were already freed.
        this.#ack(range);
      }
    } catch (error) {
      if (signal.aborted) return undefined;
      throw error;
    }
  }

  #wake(): void {
    this.#wakeups++;
    this.#changed.notify();
  }

  #claim(): { range: Range; partition: number | undefined } | undefined {
    const { groups, log } = this.#destination;
    const { name, partitions } = this.#group;
    const { id } = this.#self;
    this.#destination.assertNotRemoved();
    if (this.#peerCheckDue) this.#destination.evictDeadReaders(name, id);
    this.#peerCheckDue = false;

    return groups.store.write(() => {
      const members = groups.members(name);
      if (!members.some((member) => member.id === id)) throw notProvisioned(describeGroup(this.#group));
      const cursors = groups.cursors(name);
      const claims = groups.claims(name, id);
      for (const sequence of this.#sequencesInTurn()) {
        const partition = partitions === undefined ? undefined : sequence.partition % partitions;
        if (partition !== undefined && ownerOf(partition, members)?.id !== id) {
          if (ownerOf(partition, [this.#self])) this.#checkPeersSoon();
          continue;
        }
        const others = claims.filter((claim) => claim.sequence === sequence.id);
        if (others.some(({ reader }) => reader !== null)) this.#checkPeersSoon();
        const cursor = cursors.get(sequence.id) ?? 0;
        const range =
          others.find(({ reader }) => reader === null) ??
          (cursor < sequence.records ? log.rangeFrom(sequence.id, cursor, MAX_DELIVERY_BYTES) : undefined);
        if (!range) continue;
        groups.claim(name, id, range);
        this.#lastSequence = sequence.id;
        return { range, partition };
      }
      return undefined;
    });
  }

  /** Starts after the sequence last read, so that a busy one starves no other. */
  #sequencesInTurn(): Sequence[] {
    const sequences = this.#destination.log.sequencesOf(this.#group.name);
    const first = sequences.findIndex(({ id }) => id > this.#lastSequence);
    return first <= 0 ? sequences : [...sequences.slice(first), ...sequences.slice(0, first)];
  }

  #checkPeersSoon(): void {
    this.#peerTimer ??= setTimeout(() => {
      this.#peerTimer = undefined;
      this.#peerCheckDue = true;
      this.#wake();
    }, PEER_CHECK_MS);
  }

  #ack(range: Range): void {
    if (this.#closed.signal.aborted || this.#acknowledged.push(range) > 1) return;
    this.#inBackground(() => {
      const { groups } = this.#destination;
      groups.store.write(() => groups.acknowledge(this.#group.name, this.#self.id, this.#acknowledged));
      this.#acknowledged = [];
      this.#idleTimer.refresh();
    });
  }

  /** Once this has had the write lock, any producer that notified before its commit has either committed or died. */
  #onIdle(): void {
    try {
      if (!this.#destination.wakeup.removed && this.#destination.reclaimSpace()) {
        this.#inBackground(() => this.#onIdle());
      }
    } finally {
      this.#wake();
    }
  }

  #inBackground(step: () => void): void {
    void setImmediate()
      .then(() => this.#retries.whileLockedOrFull(step, this.#closed.signal))
      .catch((error: unknown) => {
        this.#failure = error;
        this.#wake();
      });
  }

  stop(): void {
    this.#stopped.abort();
    this.#wake();
  }

  async close(): Promise<void> {
    const { groups, wakeup } = this.#destination;
    this.stop();
    this.#closed.abort();
    this.#stopWatching();
    clearTimeout(this.#idleTimer);
    clearTimeout(this.#peerTimer);
    try {
      await this.#retries.whileLocked(() => {
        if (wakeup.removed) return;
        groups.writeDurably(() => {
          groups.acknowledge(this.#group.name, this.#self.id, this.#acknowledged);
          groups.leave(this.#self.id);
        });
        wakeup.notify();
      });
      this.#reclaimUnlessLocked();
    } finally {
      this.#releaseLock();
      this.#destination.release();
    }
  }

  /** Does not wait for the write lock, because its holder frees acknowledged records too. */
  #reclaimUnlessLocked(): void {
    try {
      for (let more = this.#destination.usable; more;) more = this.#destination.reclaimSpace();
    } catch (error) {
      if (!isLocked(error) && !isDiskFull(error)) throw error;
    }
  }
}
