import { CachedEntry, type Content, type StoredEntry } from './cached-entry.ts';
import { END_OF_KEYS, type LocalStore } from './disk/local-store.ts';
import { EmptyRanges } from './empty-ranges.ts';
import { type Entry, EntryBytes } from './entry.ts';
import { byKey, SortedList } from './sorted-list.ts';

/** About this much memory holds the entries in recent use. The rest are on disk. */
export const CACHE_BYTES = 24 * 1024 * 1024;
/** The smallest entries take this many times more room in the cache than on disk. */
const MAX_GROWTH_IN_CACHE = 8;
/** While hardly a key comes twice, a large cache only takes memory, so a share of it is used. */
const COLD = { hitsPerEntry: 1 / 32, share: 1 / 4 };
const FIRST_PAGE = 8;
const LARGEST_PAGE = 512;
/** A scan that passes over this many deleted entries before its first notes the range as empty. */
const MANY_DELETED = 32;
const USUAL_ENTRY_BYTES = 64;

/** An undo log, as a linked list: an entry's value before a change, and a link to the changes before it. */
export interface Undo extends Pick<CachedEntry, 'key' | 'content' | 'expiresAt' | 'hash'> {
  earlier: Undo | undefined;
}

/** Keys of one kind, such as timers, start with the same letter. */
const kindOf = (key: string) => key.charCodeAt(0);

/** A write-back cache over the local store. It knows what has changed, and can undo the latest changes. */
export class StateStore {
  readonly #disk: LocalStore;
  readonly #now: () => number;
  readonly #maxCacheBytes: number;
  readonly #cache = new Map<string, CachedEntry>();
  /** A sorted index of the cached entries of each kind. It is built only for kinds that are scanned. */
  readonly #sorted = new Map<number, SortedList<CachedEntry>>();
  #cacheBytes = 0;
  #evictAtBytes: number;
  /** How often a key was found in the cache, since that was last emptied. */
  #hits = 0;
  /** True while the cache holds every entry, so that nothing is read from the disk. */
  #isComplete: boolean;
  /** How many cached entries the disk does not have. */
  #newEntries = 0;
  /** Tells a scan that what it has read from the disk may be out of date. */
  #writes = 0;
  #last: CachedEntry | undefined;
  #uncommitted: CachedEntry[] = [];
  #undo: Undo | undefined;
  readonly #empty = new EmptyRanges();

  constructor(disk: LocalStore, now: () => number = Date.now, maxCacheBytes = CACHE_BYTES) {
    this.#maxCacheBytes = this.#evictAtBytes = maxCacheBytes;
    this.#disk = disk;
    this.#now = now;
    this.#isComplete = disk.bytes === 0;
    this.#loadIfSmall();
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

  /** What has changed since the last call, for the changelog. */
  takeChanges(): Buffer {
    // A handler that could not read its state must not have its message dead-lettered, or go on without the value.
    if (this.#disk.failure) throw this.#disk.failure;
    const changes = new EntryBytes(USUAL_ENTRY_BYTES * this.#uncommitted.length);
    for (const entry of this.#uncommitted) {
      const { key, value, expiresAt, hash } = entry;
      if (entry.object) this.#noteText(entry, value!);
      if (value !== undefined || entry.isInLog) changes.add(key, value, expiresAt, hash);
      entry.isUncommitted = false;
      entry.isInLog = value !== undefined;
    }
    this.#uncommitted = [];
    this.begin();
    if (this.#cacheBytes > this.#evictAtBytes) this.#evict();
    return changes.used;
  }

  /** Writes all changes to the local store. */
  save(): void {
    for (const entry of this.#writeUnsaved()) {
      if (!entry.isOnDisk) this.#newEntries--;
      entry.isUnsaved = false;
      entry.isOnDisk = entry.content !== undefined;
      if (!entry.isOnDisk) this.#remove(entry);
    }
    this.#loadIfSmall();
  }

  /** Reads a small local store into the cache, after which nothing has to be looked up on disk. */
  #loadIfSmall(): void {
    if (this.#isComplete || MAX_GROWTH_IN_CACHE * this.#disk.bytes > this.#maxCacheBytes) return;
    for (const entry of this.#disk.scan('', END_OF_KEYS, Infinity))
      if (!this.#cache.has(entry.key)) this.#add(new CachedEntry(entry.key, entry));
    this.#isComplete = true;
  }

  /** An entry's object stays cached only while there is room to spare, since its text is smaller. */
  #noteText(entry: CachedEntry, text: string): void {
    this.#cacheBytes -= entry.bytes;
    if (2 * this.#cacheBytes > this.#maxCacheBytes) entry.content = text;
    entry.objectLength = text.length;
    this.#cacheBytes += entry.bytes;
  }

  #hasExpired({ expiresAt }: StoredEntry): boolean {
    return expiresAt !== 0 && expiresAt <= this.#now();
  }

  #find(key: string): CachedEntry | undefined {
    if (this.#last?.key === key) return this.#last;
    const entry = this.#cache.get(key);
    if (entry) this.#hits++;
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
    if (content !== undefined && (entry.content === undefined || entry.expiresAt !== 0))
      this.#empty.fill(entry.key);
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

  *#scan(start: string, to: string, withUnsaved: boolean): Generator<StoredEntry> {
    let from = withUnsaved ? this.#empty.skip(start) : start;
    let deleted = -this.#disk.skipped;
    let isFirst = withUnsaved;
    const reach = (key: string) => {
      if (isFirst && deleted + this.#disk.skipped >= MANY_DELETED) this.#empty.add(start, key);
      isFirst = false;
    };
    for (let limit = FIRST_PAGE; from < to;) {
      const page = withUnsaved ? this.#page(from, to, limit) : this.#disk.scan(from, to, limit);
      const writes = this.#writes;
      let at = 0;
      while (at < page.length && writes === this.#writes) {
        const found = page[at++]!;
        const isCurrent = found instanceof CachedEntry && found.content !== undefined;
        const entry = isCurrent ? found : (this.#cache.get(found.key) ?? found);
        if ((entry instanceof CachedEntry && entry.content === undefined) || this.#hasExpired(entry))
          deleted++;
        else {
          reach(entry.key);
          yield entry;
        }
      }
      if (at === page.length && at < limit) return reach(to);
      from = `${page[at - 1]!.key}\0`;
      limit = at < limit ? FIRST_PAGE : Math.min(LARGEST_PAGE, 4 * limit);
    }
  }

  /** The first entries of the range, including deletions that have not reached the disk yet. */
  #page(from: string, to: string, limit: number): Entry[] {
    const cached = this.#sortedOf(kindOf(from)).range(from, to, limit);
    if (this.#isComplete) return cached;
    const end = cached.length === limit ? cached[limit - 1]!.key : to;
    const saved = this.#disk.scan(from, end, limit).filter(({ key }) => !this.#cache.has(key));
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

  #writeUnsaved(): CachedEntry[] {
    const unsaved: CachedEntry[] = [];
    for (const entry of this.#cache.values()) if (entry.isUnsaved) unsaved.push(entry);
    this.#disk.write(unsaved);
    this.#writes++;
    return unsaved;
  }

  #evict(): void {
    this.#writeUnsaved();
    const isCold = this.#hits < COLD.hitsPerEntry * this.#cache.size;
    this.#evictAtBytes = this.#maxCacheBytes * (isCold ? COLD.share : 1);
    this.#sorted.clear();
    this.#cache.clear();
    this.#cacheBytes = this.#newEntries = this.#hits = 0;
    this.#isComplete = false;
    this.#last = undefined;
  }
}
