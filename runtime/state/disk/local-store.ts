// An instance's copy of its state on disk, ordered by key. The changelog can rebuild it, so it may be lost.
//
// It is a log-structured merge tree: each write is a new sorted run, and runs of like size are merged. Entries have the
// same bytes here as in the changelog, so a snapshot or a restore never decodes one.
import { DiagnosticError } from '../../../core/diagnostic.ts';
import { compareKeys, type Entry, EntryBytes, isLiveAt, sizeAt } from '../entry.ts';
import { hashKeyAt, mayBeInFilter } from './bloom-filter.ts';
import { StoreFiles } from './files.ts';
import { Merged } from './merged.ts';
import { Cursor, type Run, RunWriter } from './run.ts';
import { sortedStarts } from './sort.ts';

/** A restore sorts this much at a time. */
const LOAD_BYTES = 16 * 1024 * 1024;
/** The fewest runs that are merged. A restore leaves what merging it can for later. */
const FEWEST_MERGED = { writing: 4, loading: 64 };
/** Each write moves the merges on by this many times its own size, so that none stops the stage for long. */
const MERGE_PACE = 4;
const MIN_MERGE_STEP_BYTES = 256 * 1024;
const READ_AHEAD_BYTES = 64 * 1024;
/** Sorts after every key, since each starts with a letter. */
export const END_OF_KEYS = '~';

interface Merge {
  runs: Run[];
  entries: Merged;
  writer: RunWriter;
}

const totalOf = (runs: readonly Run[], field: 'bytes' | 'count') =>
  runs.reduce((total, { layout }) => total + layout[field], 0);

/** The key as an entry, in place of what the buffer held. */
function keyIn(buffer: EntryBytes, key: string): DataView {
  buffer.length = 0;
  buffer.add(key, undefined, 0, null);
  return buffer.view;
}

/** After a crash, it is as it was at its last checkpoint. Once a read or a write has failed, every later one fails. */
export class LocalStore {
  /** How many deleted and expired entries its scans have passed over. */
  skipped = 0;
  readonly #files: StoreFiles;
  readonly #now: () => number;
  /** The newest first. */
  readonly #runs: Run[];
  #merges: Merge[] = [];
  #failure: DiagnosticError | undefined;
  #unsorted = new EntryBytes(0);
  readonly #from = new EntryBytes(0);
  readonly #to = new EntryBytes(0);

  /** Without a path it is temporary. */
  constructor(path?: string, now: () => number = Date.now) {
    this.#files = new StoreFiles(path);
    this.#runs = this.#files.found.runs;
    this.#now = now;
  }

  get isTemporary(): boolean {
    return this.#files.areTemporary;
  }

  /** It includes old values that no merge has removed yet. */
  get bytes(): number {
    return totalOf(this.#runs, 'bytes');
  }

  /** The text of the checkpoint that it was opened at. */
  get openedAt(): string | undefined {
    return this.#files.found.text;
  }

  get failure(): Error | undefined {
    return this.#failure;
  }

  /** Undefined if it is absent or has expired. */
  get(key: string): Entry | undefined {
    return this.#guarded(() => this.#find(key));
  }

  #find(key: string): Entry | undefined {
    const sought = keyIn(this.#from, key);
    const hash = hashKeyAt(sought, 0);
    for (const { filter, cursor } of this.#runs) {
      if (!mayBeInFilter(filter, hash)) continue;
      const { isDone, entries, at } = cursor.seek(sought);
      if (isDone || compareKeys(entries.view, at, sought, 0) !== 0) continue;
      const entry = entries.entryAt(at, key);
      return isLiveAt(entries.view, at, entry.expiresAt && this.#now()) ? entry : undefined;
    }
    return undefined;
  }

  /** The first live entries with keys from `from` up to, but not including, `to`. */
  scan(from: string, to: string, limit: number): Entry[] {
    const found: Entry[] = [];
    this.#visit(
      from,
      to,
      (run) => run.cursor,
      ({ entries, at }) => found.push(entries.entryAt(at)) < limit,
    );
    return found;
  }

  /** At least that many bytes of live entries, if there are so many, and the key that follows them. */
  read(from: string, bytes: number): { entries: Buffer; nextKey: string | undefined } {
    const found = new EntryBytes(Math.min(bytes, this.bytes) + 1024);
    let nextKey: string | undefined;
    this.#visit(
      from,
      END_OF_KEYS,
      (run) => new Cursor(run, READ_AHEAD_BYTES),
      ({ entries, at }) => {
        if (found.length >= bytes) nextKey = entries.keyAt(at);
        else found.copy(entries, at);
        return nextKey === undefined;
      },
    );
    return { entries: found.used, nextKey };
  }

  write(entries: readonly Entry[]): void {
    for (const { key, value, expiresAt, hash } of entries) this.#unsorted.add(key, value, expiresAt, hash);
    this.#addRun(FEWEST_MERGED.writing);
  }

  /** Takes entries in the changelog's form. They can be read only after `finishLoading`. */
  load(entries: Buffer): void {
    const unsorted = this.#unsorted;
    if (unsorted.length + entries.length > LOAD_BYTES) this.#addRun(FEWEST_MERGED.loading);
    unsorted.reserve(entries.length);
    unsorted.length += entries.copy(unsorted.buffer, unsorted.length);
  }

  finishLoading(): void {
    this.#addRun(FEWEST_MERGED.loading);
    this.#unsorted = new EntryBytes(0);
  }

  /** Keeps what was written so far, with a text that says how far into the changelog that is. */
  checkpoint(text: string): void {
    this.#guarded(() => this.#files.checkpoint(text, this.#runs));
  }

  clear(): void {
    this.#release();
    this.#unsorted.length = 0;
    if (this.openedAt !== undefined) this.#files.checkpoint(undefined, []);
  }

  close(): void {
    this.#release();
    this.#files.close();
  }

  #release(): void {
    this.#merges.length = this.#runs.length = 0;
    this.#files.releaseAll();
  }

  /** A failure may leave a run half written, or the caller's changes half saved, so nothing may build on it. */
  #guarded<Result>(work: () => Result): Result {
    if (this.#failure) throw this.#failure;
    try {
      return work();
    } catch (error) {
      const { code, message } = error as NodeJS.ErrnoException;
      const isFull = code === 'ENOSPC' || code === 'EDQUOT' || code === 'SQLITE_FULL';
      this.#failure = new DiagnosticError(
        {
          code: 'local-state-failed',
          message: `The local copy of the state cannot be used: ${message}.`,
          remedy: isFull
            ? `Make room in ${this.#files.directory}.`
            : `The stage rebuilds it when it starts again. If this recurs, check the disk of ${this.#files.directory}.`,
        },
        { cause: error },
      );
      if (!isFull) this.#files.discard();
      throw this.#failure;
    }
  }

  /** Calls `take` at each live entry of the range, for as long as it returns true. */
  #visit(from: string, to: string, cursorOf: (run: Run) => Cursor, take: (cursor: Cursor) => boolean): void {
    this.#guarded(() => {
      const [first, end, now] = [keyIn(this.#from, from), keyIn(this.#to, to), this.#now()];
      const runs = this.#runs.filter((run) => run.overlaps(first, end));
      const merged = new Merged(runs.map((run) => cursorOf(run).seek(first)));
      for (let cursor = merged.current; cursor; merged.next(), cursor = merged.current) {
        const { view } = cursor.entries;
        if (compareKeys(view, cursor.at, end, 0) >= 0) return;
        if (!isLiveAt(view, cursor.at, now)) this.skipped++;
        else if (!take(cursor)) return;
      }
    });
  }

  #addRun(fewestMerged: number): void {
    this.#guarded(() => {
      const unsorted = this.#unsorted;
      const { view, length: bytes } = unsorted;
      if (bytes === 0) return;
      const starts = sortedStarts(unsorted);
      const writer = this.#writer(starts.length, bytes, this.#runs.length === 0);
      for (let at = 0; at < starts.length; at++) {
        const isLastOfKey =
          at + 1 === starts.length || compareKeys(view, starts[at]!, view, starts[at + 1]!) !== 0;
        if (isLastOfKey) writer.add(unsorted, starts[at]!);
      }
      this.#runs.unshift(...this.#finish(writer));
      unsorted.length = 0;
      this.#startMerge(fewestMerged);
      const step = Math.max(MIN_MERGE_STEP_BYTES, MERGE_PACE * bytes);
      this.#merges = this.#merges.filter((merge) => this.#advance(merge, step));
    });
  }

  #writer(count: number, bytes: number, isOldest: boolean): RunWriter {
    return new RunWriter(this.#files.create(), { count, bytes, isOldest, now: this.#now() });
  }

  #finish(writer: RunWriter): Run[] {
    const run = writer.finish();
    if (!run) this.#files.release(writer.file);
    return run ? [run] : [];
  }

  /**
   * A run is merged once the newer ones are together twice its size. The oldest waits only for its own size, which
   * bounds the room that old values take.
   */
  #startMerge(fewest: number): void {
    let [count, newerBytes] = [0, 0];
    for (const [at, run] of this.#runs.entries()) {
      if (this.#merges.some(({ runs }) => runs[0] === run)) break;
      if (newerBytes >= run.layout.bytes * (run === this.#runs.at(-1) ? 1 : 2)) count = at + 1;
      newerBytes += run.layout.bytes;
    }
    if (count < fewest) return;
    const runs = this.#runs.slice(0, count);
    const first = keyIn(this.#from, '');
    this.#merges.push({
      runs,
      entries: new Merged(runs.map((run) => new Cursor(run, READ_AHEAD_BYTES).seek(first))),
      writer: this.#writer(totalOf(runs, 'count'), totalOf(runs, 'bytes'), count === this.#runs.length),
    });
  }

  /** Returns false once the merged run has taken the place of its parts. */
  #advance({ runs, entries, writer }: Merge, bytes: number): boolean {
    for (let cursor = entries.current; cursor; entries.next(), cursor = entries.current) {
      if (bytes <= 0) return true;
      bytes -= sizeAt(cursor.entries.view, cursor.at);
      writer.add(cursor.entries, cursor.at);
    }
    this.#runs.splice(this.#runs.indexOf(runs[0]!), runs.length, ...this.#finish(writer));
    for (const { file } of runs) this.#files.release(file);
    return false;
  }
}
