// Brings a local copy up to date from its changelog.
import type { Binder } from '../../binders/binder.ts';
import { DiagnosticError } from '../../core/diagnostic.ts';
import { Marks, type StoredMarks } from '../../core/marks/marks.ts';
import { type Commit, commitsIn, type Effects } from './commit-format.ts';
import type { LocalStore } from './disk/local-store.ts';

/** How far into its changelog a local copy is. The effects of that commit, and of all before it, are durable. */
export interface Checkpoint {
  history: string;
  number: number;
  /** At or before the commit. */
  position: string;
  marks: StoredMarks;
}

export interface Restored {
  history: string;
  /** Of the last commit. */
  number: number;
  logBytes: number;
  /** How much of the changelog had to be read. */
  readBytes: number;
  marks: Marks;
  /** The commits whose effects may not have been sent, oldest first. */
  unsent: { number: number; effects: Effects }[];
}

export interface Restoring {
  binder: Binder;
  name: string;
  /** When it is known, commits of any other history are skipped. */
  history: string | undefined;
  disk: LocalStore;
  onProgress: (bytes: number) => void;
}

export function damagedState(name: string, problem: string): DiagnosticError {
  return new DiagnosticError({
    code: 'damaged-state',
    message: `The state "${name}" cannot be restored: ${problem}.`,
    remedy: 'Restore the broker from a backup, or start anew with: millrace state reset STREAM.LABEL',
  });
}

/** Returns undefined if the changelog does not have the checkpoint's commit, or without one, any to start from. */
async function replay({ binder, name, history, disk, onProgress }: Restoring, from?: Checkpoint) {
  let last: Commit | undefined;
  let marks = Marks.from(from?.marks ?? []);
  let unsent: Commit[] = [];
  let hasSkipped = false;
  let readBytes = 0;
  for await (const commit of commitsIn(binder.readChangelog(name, from?.position), name)) {
    onProgress(commit.bytes);
    readBytes += commit.bytes;
    if (commit.history !== (history ?? commit.history) || commit.number <= (last?.number ?? 0)) continue;
    if (last && commit.number !== last.number + 1)
      throw damagedState(name, `commit ${last.number + 1} is missing`);
    if (!last && from) {
      if (commit.history !== from.history || commit.number > from.number) return undefined;
      if (commit.number === from.number) last = commit;
      continue;
    }
    hasSkipped ||= !last && !commit.marks;
    if (!last && !commit.marks) continue;
    for (const entries of commit.entries) disk.load(entries);
    if (commit.marks) marks = Marks.from(commit.marks);
    marks.addAll(commit.ranges).addAll(commit.inherited ?? []);
    unsent = [...unsent, commit].filter(({ number }) => number > commit.sent);
    last = commit;
  }
  if (!last && hasSkipped) throw damagedState(name, 'the broker has removed its beginning');
  if (!last) return undefined;
  disk.finishLoading();
  return {
    history: last.history,
    number: last.number,
    logBytes: last.logBytes + last.bytes,
    readBytes,
    marks,
    unsent: unsent.map(({ number, effects }) => ({ number, effects: effects() })),
  };
}

/** Returns undefined if nothing was ever committed. The store is then empty. */
export async function restore(restoring: Restoring): Promise<Restored | undefined> {
  const text = restoring.disk.openedAt;
  const restored = text === undefined ? undefined : await replay(restoring, JSON.parse(text) as Checkpoint);
  if (restored) return restored;
  restoring.disk.clear();
  return replay(restoring);
}
