import { CachedEntry, type Content, type StoredEntry } from './cached-entry.ts';
import type { Entry, LocalStore } from './local-store.ts';
import { byKey, SortedList } from './sorted-list.ts';

/** About this much memory holds the entries in recent use. The rest are on disk. */
export const CACHE_BYTES = 24 * 1024 * 1024;
/** The smallest entries take this many times more room in the cache than on disk. */
const MAX_GROWTH_IN_CACHE = 16;
const FIRST_PAGE = 8;
const LARGEST_PAGE = 512;
const MIN_BYTES_BETWEEN_EXPIRIES = 64 * 1024 * 1024;
/** Sorts after every key, since each starts with a letter. */
const END_OF_KEYS = '~';

/** An undo log, as a linked list: an entry's value before a change, and a link to the changes before it. */
export interface Undo extends Pick<CachedEntry, 'key' | 'content' | 'expiresAt' | 'hash'> {
  earlier: Undo | undefined;
}

/** Keys of one kind, such as timers, start with the same letter. */
const kindOf = (key: string) => key.charCodeAt(0);

/** A write-back cache over the local store. It knows what has changed, and can undo the latest changes. */
export class StateStore {
  /** How often the cache was full, and was written out. */
  evictions = 0;
  readonly #disk: LocalStore;
  readonly #now: () => number;
  readonly #maxCacheBytes: number;
  readonly #cache = new Map<string, CachedEntry>();
  /** A sorted index of the cached entries of each kind. It is built only for kinds that are scanned. */
  readonly #sorted = new Map<number, SortedList<CachedEntry>>();
  #cacheBytes = 0;
  /** True while the cache holds every entry, so that nothing is read from the disk. */
  #isComplete: boolean;
  /** How many cached entries the disk does not have. */
  #newEntries = 0;
  /** Tells a scan that what it has read from the disk may be out of date. */
  #writes = 0;
  #last: CachedEntry | undefined;
  #uncommitted: CachedEntry[] = [];
  #undo: Undo | undefined;
  #bytesSinceExpiry = 0;
  #bytesBetweenExpiries = MIN_BYTES_BETWEEN_EXPIRIES;
  #hasExpiries = false;

  constructor(disk: LocalStore, now: () => number = Date.now, maxCacheBytes = CACHE_BYTES) {
    this.#maxCacheBytes = maxCacheBytes;
    this.#disk = disk;
    this.#now = now;
    this.#isComplete = disk.isEmpty;
  }

  get hasChanges(): boolean {
    return this.#uncommitted.length > 0;
  }

  /** An estimate. */
  get bytes(): number {
    return this.#disk.bytes + (this.#newEntries * this.#cacheBytes) / (this.#cache.size || 1);
  }

  /** Undefined if it is absent or has expired. The result is valid until the next change. */
  get(key: string): StoredEntry | undefined {
    const entry = this.#find(key);
    return entry?.content !== undefined && !this.#hasExpired(entry) ? entry : undefined;
  }

  put(key: string, content: Content, expiresAt: number, hash: number | null): void {
    const found = this.#find(key);
    if (content === undefined && found?.content === undefined) return;
    const entry = found ?? this.#add(new CachedEntry(key));
    if (content === entry.content && expiresAt === entry.expiresAt && hash === entry.hash) return;
    this.#undo = {
      key,
      content: entry.content,
      expiresAt: entry.expiresAt,
      hash: entry.hash,
      earlier: this.#undo,
    };
    if (!entry.isUncommitted) this.#uncommitted.push(entry);
    entry.isUncommitted = true;
    this.#change(entry, content, expiresAt, hash);
  }

  /** The live entries of one kind, from `from` up to, but not including, `to`. The caller may change entries as it goes. */
  scan(from: string, to: string): Generator<StoredEntry> {
    return this.#scan(from, to, true);
  }

  /** Like `scan`, but over all kinds. It may leave out entries that were added since the last `save`. */
  scanSaved(from = ''): Generator<StoredEntry> {
    return this.#scan(from, END_OF_KEYS, false);
  }

  /** Starts an attempt. Returns the earlier values of what the attempt before it changed. */
  begin(): Undo | undefined {
    const undo = this.#undo;
    this.#undo = undefined;
    return undo;
  }

  /** Undoes the present attempt, or an earlier one whose values `begin` returned. */
  rollBack(undo = this.begin()): void {
    for (let step = undo; step; step = step.earlier)
      this.put(step.key, step.content, step.expiresAt, step.hash);
    this.begin();
  }

  /** What has changed since the last call, for the changelog. Encode it before changing anything else. */
  takeChanges(): Entry[] {
    const changes: Entry[] = [];
    for (const entry of this.#uncommitted) {
      if (entry.object) changes.push(this.#withText(entry));
      else if (entry.content !== undefined || entry.isInLog) changes.push(entry);
      entry.isUncommitted = false;
      entry.isInLog = entry.content !== undefined;
    }
    this.#uncommitted = [];
    this.begin();
    if (this.#cacheBytes > this.#maxCacheBytes) this.#evict();
    return changes;
  }

  /** Takes an entry from the changelog, without reading what it replaces. */
  restore({ key, value, expiresAt, hash }: Entry): void {
    let entry = this.#cache.get(key);
    if (!entry) {
      entry = new CachedEntry(key);
      entry.isOnDisk = !this.#isComplete;
      this.#add(entry);
    }
    entry.isInLog = value !== undefined;
    this.#change(entry, value, expiresAt, hash);
    if (this.#cacheBytes > this.#maxCacheBytes) this.#evict();
  }

  /** Writes all changes to the local store. */
  save(): void {
    this.#write(this.#unsaved());
    this.loadIfSmall();
  }

  /** Reads a small local store into the cache, after which nothing has to be looked up on disk. */
  loadIfSmall(): void {
    if (this.#isComplete || MAX_GROWTH_IN_CACHE * this.#disk.bytes > this.#maxCacheBytes) return;
    for (const entry of this.scanSaved()) this.#find(entry.key);
    this.#isComplete = true;
  }

  /** Serialises the entry. Its object stays cached only while there is room to spare, since the text is smaller. */
  #withText(entry: CachedEntry): Entry {
    const { key, value = '', expiresAt, hash } = entry;
    this.#cacheBytes -= entry.bytes;
    if (2 * this.#cacheBytes > this.#maxCacheBytes) entry.content = value;
    entry.objectLength = value.length;
    this.#cacheBytes += entry.bytes;
    return { key, value, expiresAt, hash };
  }

  #hasExpired({ expiresAt }: StoredEntry): boolean {
    return expiresAt !== 0 && expiresAt <= this.#now();
  }

  #find(key: string): CachedEntry | undefined {
    if (this.#last?.key === key) return this.#last;
    const entry = this.#cache.get(key);
    if (entry || this.#isComplete) return (this.#last = entry);
    return this.#add(new CachedEntry(key, this.#disk.get(key)));
  }

  #add(entry: CachedEntry): CachedEntry {
    this.#cache.set(entry.key, entry);
    this.#cacheBytes += entry.bytes;
    if (entry.isInUse) this.#sorted.get(kindOf(entry.key))?.add(entry);
    return (this.#last = entry);
  }

  #change(entry: CachedEntry, content: Content, expiresAt: number, hash: number | null): void {
    if (!entry.isInUse) {
      this.#newEntries++;
      this.#sorted.get(kindOf(entry.key))?.add(entry);
    }
    this.#cacheBytes -= entry.bytes;
    entry.content = content;
    this.#cacheBytes += entry.bytes;
    entry.expiresAt = expiresAt;
    entry.hash = hash;
    entry.isUnsaved = true;
    if (entry.isInUse) return;
    this.#newEntries--;
    this.#remove(entry);
  }

  /**
   * Drops an entry from the cache, so that short-lived entries cannot fill it. An uncommitted deletion stays
   * in the list of changes.
   */
  #remove(entry: CachedEntry): void {
    this.#cache.delete(entry.key);
    this.#cacheBytes -= entry.bytes;
    this.#sorted.get(kindOf(entry.key))?.delete(entry);
    this.#last = undefined;
  }

  *#scan(from: string, to: string, withUnsaved: boolean): Generator<StoredEntry> {
    for (let limit = FIRST_PAGE; ;) {
      const page = withUnsaved ? this.#page(from, to, limit) : this.#disk.scan(from, to, limit);
      const writes = this.#writes;
      let at = 0;
      while (at < page.length && writes === this.#writes) {
        const found = page[at++]!;
        const isCurrent = found instanceof CachedEntry && found.content !== undefined;
        const entry = isCurrent ? found : (this.#cache.get(found.key) ?? found);
        const isDeleted = entry instanceof CachedEntry && entry.content === undefined;
        if (!isDeleted && !this.#hasExpired(entry)) yield entry;
      }
      if (at === page.length && at < limit) return;
      from = `${page[at - 1]!.key}\0`;
      limit = at < limit ? FIRST_PAGE : Math.min(LARGEST_PAGE, 4 * limit);
    }
  }

  /** The first entries of the range, including deletions that have not reached the disk yet. */
  #page(from: string, to: string, limit: number): Entry[] {
    const cached = this.#sortedOf(kindOf(from)).range(from, to, limit);
    const saved = this.#isComplete
      ? []
      : this.#disk.scan(from, to, limit).filter(({ key }) => !this.#cache.has(key));
    // Otherwise each scan for due timers would pass over all those that have fired.
    if (cached.length === limit) {
      const deleted = cached.filter(({ content }) => content === undefined);
      if (deleted.length >= FIRST_PAGE) this.#write(deleted);
    }
    return saved.length === 0 ? cached : saved.concat(cached).sort(byKey).slice(0, limit);
  }

  #sortedOf(kind: number): SortedList<CachedEntry> {
    let sorted = this.#sorted.get(kind);
    if (sorted) return sorted;
    this.#sorted.set(kind, (sorted = new SortedList()));
    for (const entry of this.#cache.values())
      if (kindOf(entry.key) === kind && entry.isInUse) sorted.add(entry);
    return sorted;
  }

  #unsaved(): CachedEntry[] {
    const unsaved: CachedEntry[] = [];
    for (const entry of this.#cache.values()) if (entry.isUnsaved) unsaved.push(entry);
    return unsaved.sort(byKey);
  }

  #write(entries: CachedEntry[]): void {
    this.#disk.write(entries);
    this.#writes++;
    for (const entry of entries) {
      if (!entry.isOnDisk) this.#newEntries--;
      entry.isUnsaved = false;
      entry.isOnDisk = entry.content !== undefined;
      this.#hasExpiries ||= entry.expiresAt > 0;
      this.#bytesSinceExpiry += entry.bytes;
      if (!entry.isOnDisk) this.#remove(entry);
    }
  }

  #evict(): void {
    this.#sorted.clear();
    this.#write(this.#unsaved());
    this.#cache.clear();
    this.#cacheBytes = 0;
    this.#isComplete = false;
    this.#last = undefined;
    this.evictions++;
    // This reads the whole file, so it waits until more has been written than the file then held. The file's present
    // size would not do: with keys that never repeat, it grows as fast as what is written.
    if (!this.#hasExpiries || this.#bytesSinceExpiry < this.#bytesBetweenExpiries) return;
    this.#disk.removeExpired(this.#now());
    this.#bytesSinceExpiry = 0;
    this.#bytesBetweenExpiries = Math.max(MIN_BYTES_BETWEEN_EXPIRIES, 4 * this.#disk.bytes);
  }
}
