// One instance's state and its changelog. Each commit holds a batch's changes, outputs, dead letters and input
// position, so they take effect together. The next owner sends again whatever is not known to have been sent.
import { hash, randomInt } from 'node:crypto';
import { join } from 'node:path';
import { type Binder, type Changelog, FencedError } from '../../binders/binder.ts';
import { type MarkRange, Marks } from '../../core/marks/marks.ts';
import { randomName } from '../../core/marks/sequence.ts';
import {
  type CommitHeader,
  type Effects,
  encodeCommit,
  type Entries,
  lengthOf,
  toChangelogRecords,
} from './commit-format.ts';
import { LocalStore } from './disk/local-store.ts';
import { type Checkpoint, restore, type Restored } from './restore.ts';
import { CACHE_BYTES, StateStore } from './store.ts';

export interface StateLimits {
  /** The memory for the entries in recent use. */
  cacheBytes: number;
  /** A restart in place reads about this much of the changelog at most. */
  checkpointBytes: number;
  /** A snapshot starts when the changelog is this much larger than twice the state. */
  spareLogBytes: number;
  /** The least that each commit adds to a snapshot. */
  snapshotStepBytes: number;
  /** A stage that has gone quiet records after this long that its last outputs were sent. */
  recordSendsMs: number;
}

export const LIMITS: StateLimits = {
  cacheBytes: CACHE_BYTES,
  checkpointBytes: 32 * 1024 * 1024,
  spareLogBytes: 32 * 1024 * 1024,
  snapshotStepBytes: 256 * 1024,
  recordSendsMs: 200,
};

/** A part of a snapshot is read from the local store, which has to be saved first. So this many steps are gathered. */
const STEPS_PER_PART = 8;
const NO_ENTRIES = Buffer.alloc(0);

export const NO_EFFECTS: Effects = { outputs: [], deadLetters: [], ranges: [] };

export interface StateSettings {
  binder: Binder;
  /** For the local copy. Without it, the copy is temporary. */
  directory?: string;
  now?: () => number;
  limits?: StateLimits;
  onProgress?: (bytes: number) => void;
}

export interface PendingCommit {
  number: number;
  bytes: number;
  durable: Promise<void>;
}

interface Queued {
  body: Buffer[];
  number: number;
  startsSnapshot: boolean;
  durable: { resolve: () => void; reject: (error: unknown) => void };
}

interface Snapshot {
  /** The next key to write, until all are written. */
  nextKey: string | undefined;
  /** How large its next part is. */
  owedBytes: number;
  /** The commit that finished it. */
  lastNumber: number;
  position?: string;
  bytesBefore: number;
}

export function localCopyPath({ directory }: StateSettings, name: string): string | undefined {
  return directory && join(directory, `${hash('sha256', name).slice(0, 32)}.db`);
}

async function isEmpty(binder: Binder, name: string): Promise<boolean> {
  for await (const _ of binder.readChangelog(name)) return false;
  return true;
}

export class DurableState {
  readonly store: StateStore;
  readonly limits: StateLimits;
  /** The input that the commits so far have handled. */
  readonly marks: Marks;
  /** What an earlier owner may not have sent. Pass each number to `markSent` in turn. */
  readonly unsent: Restored['unsent'];
  readonly #name: string;
  readonly #settings: StateSettings;
  readonly #disk: LocalStore;
  readonly #history: string;
  readonly #writer = randomInt(2 ** 32);
  readonly #queue: Queued[] = [];
  #changelog: Changelog | undefined;
  #making: Promise<void> | undefined;
  #refusal: unknown;
  #isAppending = false;
  #failure: { error: unknown } | undefined;
  #number: number;
  #sent: number;
  /** The last commit with effects that the changelog does not yet say were sent. */
  #unrecorded = 0;
  #logBytes: number;
  #bytesSinceCheckpoint: number;
  #snapshot: Snapshot | undefined;
  #position: string | undefined;

  private constructor(
    name: string,
    settings: StateSettings,
    parts: {
      disk: LocalStore;
      store: StateStore;
      changelog?: Changelog;
      restored?: Restored;
      history?: string;
    },
  ) {
    const { restored } = parts;
    this.#name = name;
    this.#settings = settings;
    this.limits = settings.limits ?? LIMITS;
    this.#disk = parts.disk;
    this.#changelog = parts.changelog;
    this.#history = restored?.history ?? parts.history ?? randomName();
    this.#number = restored?.number ?? 0;
    this.#logBytes = restored?.logBytes ?? 0;
    this.store = parts.store;
    this.marks = restored?.marks ?? new Marks();
    this.unsent = restored?.unsent ?? [];
    this.#bytesSinceCheckpoint = restored?.readBytes ?? 0;
    this.#sent = (this.unsent[0]?.number ?? this.#number + 1) - 1;
  }

  /** Takes the changelog over, and restores the state from it. */
  static async open(name: string, settings: StateSettings, history?: string): Promise<DurableState> {
    const { binder, onProgress = () => {} } = settings;
    const changelog = await binder.openChangelog(name);
    let disk: LocalStore | undefined;
    try {
      disk = new LocalStore(localCopyPath(settings, name), settings.now);
      const restored = await restore({ binder, name, history, disk, onProgress });
      const store = new StateStore(disk, settings.now, settings.limits?.cacheBytes);
      return new DurableState(name, settings, { disk, store, changelog, restored, history });
    } catch (error) {
      disk?.close();
      await changelog.close();
      // Unlike a store that has failed, an opening is worth another try, so its error must not count as permanent.
      throw disk?.failure?.cause ?? error;
    }
  }

  /** Like `open`, but where there is no changelog yet, it is made only for the first commit. */
  static async openOnDemand(name: string, settings: StateSettings): Promise<DurableState> {
    if (!(await isEmpty(settings.binder, name))) return DurableState.open(name, settings);
    return DurableState.withoutChangelog(name, settings);
  }

  /** An empty state. With `refusal`, its changelog is never made, and a commit fails with that error. */
  static withoutChangelog(name: string, settings: StateSettings, refusal?: unknown): DurableState {
    const disk = new LocalStore(undefined, settings.now);
    const state = new DurableState(name, settings, {
      disk,
      store: new StateStore(disk, settings.now, settings.limits?.cacheBytes),
    });
    state.#refusal = refusal;
    return state;
  }

  /** True until its first commit. */
  get isNew(): boolean {
    return this.#number === 0;
  }

  /** True when the caller should let its commits finish before it makes more, so that a checkpoint can be taken. */
  get isCheckpointDue(): boolean {
    return !this.#disk.isTemporary && this.#bytesSinceCheckpoint >= this.limits.checkpointBytes;
  }

  /** True if a further commit would spare the next owner from sending anything again. */
  get hasUnrecordedSends(): boolean {
    return this.#unrecorded > 0 && this.#sent >= this.#unrecorded;
  }

  /** Commits the store's changes with these effects. Send the effects once it is durable, then call `markSent`. */
  commit(effects: Effects, inherited?: readonly MarkRange[]): PendingCommit {
    const startsSnapshot = this.isNew || this.#startSnapshotIfDue();
    const marks = startsSnapshot ? this.marks.toJSON() : undefined;
    const changes = this.store.takeChanges();
    this.marks.addAll(effects.ranges).addAll(inherited ?? []);
    return this.#enqueue({ marks, inherited }, [changes, this.#snapshotPart(changes.length)], effects);
  }

  /** A commit that only says how far sending has come. It leaves the store alone, so a handler may be at work. */
  recordSends(): PendingCommit {
    return this.#enqueue({}, [NO_ENTRIES, NO_ENTRIES], NO_EFFECTS);
  }

  /** Makes the changelog if it was left for the first commit. A failure here leaves the state usable. */
  async ensureChangelog(): Promise<void> {
    if (!this.#changelog)
      await (this.#making ??= this.#makeChangelog().finally(() => (this.#making = undefined)));
  }

  /** A commit with nothing to send. Only for when all earlier ones are sent. */
  async commitChanges(inherited?: readonly MarkRange[]): Promise<void> {
    const { number, durable } = this.commit(NO_EFFECTS, inherited);
    await durable;
    await this.markSent(number);
  }

  /** The effects of this commit and of all before it are durable. */
  async markSent(number: number): Promise<void> {
    this.#sent = number;
    if (this.isCheckpointDue) this.#checkpointIfSettled();
    const snapshot = this.#snapshot;
    if (!snapshot || snapshot.nextKey !== undefined || number < snapshot.lastNumber) return;
    this.#snapshot = undefined;
    this.#logBytes -= snapshot.bytesBefore;
    await this.#changelog!.truncate(snapshot.position!);
  }

  async close(): Promise<void> {
    try {
      if (!this.#failure && !this.#disk.failure) this.#checkpointIfSettled();
    } finally {
      this.#disk.close();
      await this.#changelog?.close();
    }
  }

  #enqueue(
    given: Pick<CommitHeader, 'marks' | 'inherited'>,
    entries: Entries,
    effects: Effects,
  ): PendingCommit {
    const number = ++this.#number;
    const header = { ...given, history: this.#history, sent: this.#sent, logBytes: this.#logBytes };
    const body = encodeCommit(header, entries, effects);
    const bytes = lengthOf(body);
    this.#logBytes += bytes;
    this.#bytesSinceCheckpoint += bytes;
    if (effects.outputs.length + effects.deadLetters.length > 0) this.#unrecorded = number;
    else if (this.#sent >= this.#unrecorded) this.#unrecorded = 0;
    const startsSnapshot = given.marks !== undefined;
    const durable = new Promise<void>((resolve, reject) =>
      this.#queue.push({ body, number, startsSnapshot, durable: { resolve, reject } }),
    );
    if (!this.#isAppending) void this.#appendQueued();
    return { number, bytes, durable };
  }

  /** The local copy may keep only what the changelog holds, and must not be ahead of anything left to send. */
  #checkpointIfSettled(): void {
    const position = this.#position;
    if (
      position === undefined ||
      this.#sent < this.#number ||
      this.store.hasChanges ||
      this.#disk.isTemporary
    )
      return;
    const checkpoint: Checkpoint = {
      history: this.#history,
      number: this.#number,
      position,
      marks: this.marks.toJSON(),
    };
    this.store.save();
    this.#disk.checkpoint(JSON.stringify(checkpoint));
    this.#bytesSinceCheckpoint = 0;
  }

  #startSnapshotIfDue(): boolean {
    if (this.#snapshot || this.#logBytes < 2 * this.store.bytes + this.limits.spareLogBytes) return false;
    const owedBytes = STEPS_PER_PART * this.limits.snapshotStepBytes;
    this.#snapshot = { nextKey: '', owedBytes, lastNumber: 0, bytesBefore: this.#logBytes };
    // The checkpoint's commit is about to be truncated.
    this.#bytesSinceCheckpoint = Infinity;
    return true;
  }

  /** A snapshot is spread over the commits, so that it never stops the stage, and keeps up with their changes. */
  #snapshotPart(changedBytes: number): Buffer {
    const snapshot = this.#snapshot;
    if (snapshot?.nextKey === undefined) return NO_ENTRIES;
    const { snapshotStepBytes } = this.limits;
    snapshot.owedBytes += changedBytes + snapshotStepBytes;
    if (snapshot.owedBytes < STEPS_PER_PART * snapshotStepBytes) return NO_ENTRIES;
    this.store.save();
    const { entries, nextKey } = this.#disk.read(snapshot.nextKey, snapshot.owedBytes);
    Object.assign(snapshot, { nextKey, owedBytes: 0, lastNumber: this.#number + 1 });
    return entries;
  }

  /** One append at a time, with all the commits that have gathered meanwhile. After a failure, none is made. */
  async #appendQueued(): Promise<void> {
    this.#isAppending = true;
    await Promise.resolve();
    while (this.#queue.length > 0) {
      const end = this.#queue.findIndex(({ startsSnapshot }, at) => startsSnapshot && at > 0);
      const commits = this.#queue.splice(0, end < 0 ? Infinity : end);
      if (!this.#failure) await this.#append(commits).catch((error: unknown) => (this.#failure = { error }));
      for (const { durable } of commits) {
        if (this.#failure) durable.reject(this.#failure.error);
        else durable.resolve();
      }
    }
    this.#isAppending = false;
  }

  async #append(commits: Queued[]): Promise<void> {
    await this.ensureChangelog();
    const changelog = this.#changelog!;
    const records = commits.flatMap(({ body, number }) =>
      toChangelogRecords(body, number, this.#writer, changelog.maxRecordBytes),
    );
    const startsSegment = commits[0]!.startsSnapshot && commits[0]!.number > 1;
    this.#position = await changelog.append(records, { startsSegment });
    if (startsSegment) this.#snapshot!.position = this.#position;
  }

  async #makeChangelog(): Promise<void> {
    if (this.#refusal) throw this.#refusal;
    const { binder } = this.#settings;
    const changelog = await binder.openChangelog(this.#name);
    if (await isEmpty(binder, this.#name)) return void (this.#changelog = changelog);
    await changelog.close();
    throw new FencedError(this.#name);
  }
}
