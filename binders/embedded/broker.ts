import { randomUUID } from 'node:crypto';
import { existsSync, readdirSync, renameSync } from 'node:fs';
import { readdir, rm } from 'node:fs/promises';
import { join, resolve } from 'node:path';
import { DiagnosticError } from '../../core/diagnostic.ts';
import { notProvisioned } from '../batch.ts';
import type { BinderOptions } from '../binder.ts';
import { Destination } from './destination.ts';
import { Disk } from './disk.ts';
import { fileName, makeDirectory } from './files.ts';
import { isLocked, Retries } from './retries.ts';
import { Store } from './store.ts';

/** Looking for retained records opens every destination, so wait this long after a search that found none. */
const NOTHING_RETAINED_MS = 2000;

/** The broker's directory as one binder sees it. Files are open only while something uses them. */
export class Broker {
  readonly retries: Retries;
  readonly disk: Disk;
  readonly closed = new AbortController();
  readonly #directory: string;
  readonly #destinations = new Map<string, WeakRef<Destination>>();
  #formatChecked = false;
  #dropRetainedAt = 0;

  constructor({ url, maxDiskBytes, onTrouble }: Pick<BinderOptions, 'url' | 'maxDiskBytes' | 'onTrouble'>) {
    const directory = url.slice(url.indexOf(':') + 1);
    if (!url.includes(':') || directory === '') {
      throw new DiagnosticError({
        code: 'missing-broker-directory',
        message: 'The URL of the embedded broker names no directory.',
        remedy: 'Write it as embedded:/path/to/directory.',
      });
    }
    this.#directory = resolve(directory);
    this.retries = new Retries(this.#directory, onTrouble);
    this.disk = new Disk(this.#directory, maxDiskBytes);
  }

  /** A newer version may lay the directory out differently, so one file gives the version of the whole. */
  checkFormat(): void {
    new Store(join(this.#directory, 'format.db'), { schema: '' }).close();
    this.#formatChecked = true;
  }

  pathOf(folder: 'destinations' | 'dead-letters' | 'state', ...names: string[]): string {
    if (!this.#formatChecked) this.checkFormat();
    return join(this.#directory, folder, fileName(...names));
  }

  has(name: string): boolean {
    return Destination.exists(this.pathOf('destinations', name));
  }

  /** The caller must call `release` on the result. */
  open(name: string, { create }: { create: boolean }): Promise<Destination> {
    return this.retries.whileLocked(() => {
      const shared = this.#destinations.get(name)?.deref();
      if (shared?.usable) return shared.retain();
      if (!create && !this.has(name)) throw notProvisioned(`Destination "${name}"`);
      const destination = new Destination(name, this.pathOf('destinations', name));
      this.#destinations.set(name, new WeakRef(destination));
      return destination.retain();
    });
  }

  async use<T>(name: string, options: { create: boolean }, work: (destination: Destination) => Promise<T>) {
    const destination = await this.open(name, options);
    try {
      return await work(destination);
    } finally {
      destination.release();
    }
  }

  /** Retained records of any destination give way to a producer that has no room. */
  dropRetained(): void {
    if (performance.now() < this.#dropRetainedAt) return;
    const root = join(this.#directory, 'destinations');
    const mayHaveMore = readdirSync(root).map((folder) => {
      let destination: Destination | undefined;
      try {
        if (!Destination.exists(join(root, folder))) return false;
        destination = new Destination(folder, join(root, folder)).retain();
        return destination.dropRetained(this.disk.stepBytes);
      } catch (error) {
        // Its own producer and readers report a destination that is damaged.
        return isLocked(error);
      } finally {
        destination?.release();
      }
    });
    if (!mayHaveMore.includes(true)) this.#dropRetainedAt = performance.now() + NOTHING_RETAINED_MS;
  }

  /** Renames the directory before deleting it, so that no process finds a half-deleted destination. */
  async remove(name: string): Promise<void> {
    const path = await this.retries.whileLocked(() => this.pathOf('destinations', name));
    const trash = join(this.#directory, 'trash');
    makeDirectory(trash);
    if (existsSync(path)) renameSync(path, join(trash, randomUUID()));
    this.#destinations.delete(name);
    for (const entry of await readdir(trash)) await rm(join(trash, entry), { recursive: true, force: true });
  }
}
