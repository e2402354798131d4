import { existsSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import type { Group, Link } from '../../core/link.ts';
import { type Amount, notProvisioned, partitionsInUse, retentionOf, sumOf } from '../batch.ts';
import { WAKEUP_FILE, WakeupFile } from './wakeup-file.ts';
import { GroupStore } from './group-store.ts';
import { Log, type Row } from './log.ts';
import { isReaderAlive } from './reader-lock.ts';
import { freeBeyond } from './retention.ts';

/** A reader that has not been woken for this long takes the write lock once, reclaims space and reads again. */
export const IDLE_MS = 1000;
const FREE_EVERY_BYTES = 2 * 1024 * 1024;
/** Free space that a file keeps for reuse. */
const SPARE_BYTES = { busy: 64 * 1024 * 1024, idle: 1024 * 1024 };

/** The files of one destination. Every method is synchronous, and safe to repeat after a failure. */
export class Destination {
  readonly name: string;
  readonly log: Log;
  readonly groups: GroupStore;
  readonly wakeup: WakeupFile;
  readonly #directory: string;
  #users = 0;
  #bytesSinceFreeing = 0;
  #freedAt = performance.now();

  static exists(directory: string): boolean {
    return existsSync(join(directory, WAKEUP_FILE));
  }

  constructor(name: string, directory: string) {
    this.name = name;
    this.#directory = directory;
    const stores = [];
    try {
      stores.push((this.log = new Log(join(directory, 'records.db'))).store);
      stores.push((this.groups = new GroupStore(join(directory, 'groups.db'))).store);
      this.wakeup = new WakeupFile(join(directory, WAKEUP_FILE));
    } catch (error) {
      for (const store of stores) store.close();
      throw error;
    }
  }

  get usable(): boolean {
    return this.#users > 0 && !this.wakeup.removed;
  }

  retain(): this {
    this.#users++;
    return this;
  }

  release(): void {
    if (--this.#users > 0) return;
    this.wakeup.close();
    this.groups.store.close();
    this.log.store.close();
  }

  /** Writing to open files still succeeds after they are removed, but nobody would read those records. */
  assertNotRemoved(): void {
    if (this.wakeup.removed) throw notProvisioned(`Destination "${this.name}"`);
  }

  /** With `onlyFor`, the records go to that group alone. */
  append(rows: readonly Row[], onlyFor: string | null = null): void {
    this.log.store.write(() => {
      // This process could die between the commit and the notification that follows it. A notification sent
      // beforehand starts the readers' idle timers, so they would still find the records.
      if (this.wakeup.msSinceNotify > IDLE_MS / 2) this.wakeup.notify();
      if (this.#bytesSinceFreeing >= FREE_EVERY_BYTES || performance.now() - this.#freedAt > IDLE_MS) {
        this.#freeAcknowledged();
        this.log.shrink(SPARE_BYTES.busy);
      }
      for (const row of rows) this.log.append(row, onlyFor);
    });
    this.assertNotRemoved();
    this.wakeup.notify();
    this.#bytesSinceFreeing += sumOf(rows.map(({ amount }) => amount)).bytes;
  }

  #freeAcknowledged(retention = this.groups.retention()): boolean {
    this.#bytesSinceFreeing = 0;
    this.#freedAt = performance.now();
    const more = this.log
      .sequences()
      .filter(({ onlyFor }) => !retention || onlyFor !== null)
      .map((sequence) => this.log.free(sequence.id, this.groups.lowWatermark(sequence)));
    return [...more, retention && freeBeyond(retention, this.log, this.groups)].includes(true);
  }

  /** Gives the space of the oldest retained records back to the disk, up to about `bytes`. Says whether there were any. */
  dropRetained(bytes: number): boolean {
    const { log } = this;
    const retention = this.groups.retention();
    if (!retention) return false;
    const hasDropped = log.store.write(() => {
      const before = log.storedBytes();
      this.#freeAcknowledged({ ...retention, maxBytes: before - bytes });
      log.store.vacuum();
      return log.storedBytes() < before;
    });
    log.truncateWal(0);
    return hasDropped;
  }

  provisionLink(link: Link): void {
    const { groups } = this;
    const before = groups.retention();
    const retention = retentionOf(link, before);
    if (!isDeepStrictEqual(retention, before)) groups.writeDurably(() => groups.saveRetention(retention));
  }

  /** Frees a bounded amount of acknowledged records and unused pages. Returns whether there may be more. */
  reclaimSpace(): boolean {
    let more = false;
    try {
      more = this.log.store.write(() => this.#freeAcknowledged() || this.log.shrink(SPARE_BYTES.idle));
      return more;
    } finally {
      // Runs after a failure too, because on a full disk the next step needs the write-ahead log's space.
      if (!more) this.log.truncateWal(SPARE_BYTES.idle);
    }
  }

  backlog(group: string): Amount {
    return this.groups.store.read(() => this.#backlog(group));
  }

  /** What the first group will get, while there is none. */
  unclaimed(): Amount {
    if (this.groups.countGroups() > 0) return sumOf([]);
    return sumOf(this.log.sequencesOf(null).map(({ id }) => this.log.amountFrom(id, 0)));
  }

  #backlog(group: string): Amount {
    if (!this.groups.findGroup(group)) return sumOf([]);
    const cursors = this.groups.cursors(group);
    const unread = this.log.sequencesOf(group).map(({ id }) => this.log.amountFrom(id, cursors.get(id) ?? 0));
    return sumOf([...unread, ...this.groups.claims(group)]);
  }

  provision(group: Group): void {
    const { groups } = this;
    const partitions = group.partitions ?? null;
    if (groups.findGroup(group.name)?.partitions === partitions) return;
    groups.writeDurably(() => {
      const existing = groups.findGroup(group.name);
      if (existing && existing.partitions !== partitions && this.#backlog(group.name).records > 0) {
        throw partitionsInUse(group);
      }
      // A new group skips acknowledged records that are not freed yet, so its start does not depend on timing.
      const start = this.log
        .sequencesOf(group.name)
        .map((sequence) =>
          group.start === 'latest' ? sequence : { ...sequence, records: groups.lowWatermark(sequence) },
        );
      groups.saveGroup(group);
      if (!existing) groups.skipTo(group.name, start);
    });
  }

  /** Called before a group is removed. Once the last group is gone, nothing would free its backlog. */
  acknowledgeAll(group: string): void {
    this.groups.store.write(() => {
      if (this.groups.findGroup(group)) this.groups.skipTo(group, this.log.sequencesOf(group));
    });
  }

  readerLockPath(reader: string): string {
    return join(this.#directory, `reader-${reader}`);
  }

  /** Removes readers whose process has ended, so that others can claim their unacknowledged records. */
  evictDeadReaders(group: string, self?: string): void {
    for (const { id } of this.groups.members(group)) {
      if (id === self || isReaderAlive(this.readerLockPath(id))) continue;
      this.groups.store.write(() => this.groups.leave(id));
      rmSync(this.readerLockPath(id), { force: true });
      this.wakeup.notify();
    }
  }
}
