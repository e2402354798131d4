// Moves a stage's state to a new number of instances or partitions. The old changelogs are only read, and one record
// of the layout switches to the new ones, so after a crash it simply starts again.
import type { DeadLetter } from '../../binders/binder.ts';
import { randomName } from '../../core/marks/sequence.ts';
import { javaHash } from '../../dsl/expression/hash.ts';
import { stageName, type StageSpec } from '../../plan/spec.ts';
import { partitionOf } from '../stage/addressing.ts';
import type { Effects } from './commit-format.ts';
import { DurableState, LIMITS, localCopyPath, NO_EFFECTS, type StateSettings } from './durable-state.ts';
import { CLOCKS, KEYED, keyOfEntry, keyPrefix, pastPrefix, PLAIN, unescaped } from './entry-keys.ts';
import {
  changelogName,
  changelogNames,
  type Generation,
  hasShape,
  type Layout,
  layoutName,
  readLayout,
  type Shape,
} from './layout.ts';
import { removeLocalStore } from './disk/files.ts';
import { type Entry, STAYS } from './entry.ts';
import { openUnshaped } from './old-state.ts';
import { damagedState } from './restore.ts';
import type { StateStore } from './store.ts';

const STEP_BYTES = 1024 * 1024;

export interface Moving {
  spec: StageSpec;
  keyed: boolean;
  isDisposable: boolean;
  settings: StateSettings;
  /** Lets an app that now declares a key put its earlier state under keys. */
  moveToKeys: (store: StateStore) => void;
  /** Keeps an entry that has no place. */
  toDeadLetter: (entry: Entry, reason: string) => DeadLetter[];
}

/** The instance that an entry goes to. One that belongs to no key stays, or goes to an instance that remains. */
function ownerOf({ key, hash }: Entry, from: number, old: Shape | undefined, shape: Shape): number {
  if (shape.partitions === undefined || hash === STAYS) return from % shape.count;
  if (hash === null && key.startsWith(PLAIN.from) && !shape.keyed && old?.partitions === undefined) {
    // It was written while the input had no key. Most apps name a value after its message's key.
    hash = javaHash(unescaped(key.slice(1)));
  }
  return (hash === null ? from : partitionOf(hash, shape.partitions)) % shape.count;
}

/** The states of the present generation, one at a time. */
async function* oldStates(stage: string, current: Generation | undefined, { spec, settings }: Moving) {
  for (let index = 0; index < (current?.count ?? Infinity); index++) {
    const name = changelogName(stage, index, current);
    const state = await (current
      ? DurableState.open(name, settings, current.history)
      : openUnshaped(name, settings));
    try {
      if (current && state.isNew) throw damagedState(name, 'its changelog is empty');
      // An instance that never ran has left no state, though those after it may have.
      if (!state.isNew) yield { state, index, name };
      else if (index >= Math.max(spec.count, spec.instancesWithState ?? 0)) return;
    } finally {
      await state.close();
    }
  }
}

/**
 * Tells the entries of a key for which another instance has had state too. Those of two instances must not mix, or the
 * app would find neither whole. It takes the entries in their order.
 */
function contestedKeys() {
  let last: { prefix: string; isTaken: boolean } | undefined;
  return (key: string, target: StateStore): boolean => {
    if (!key.startsWith(KEYED.from)) return false;
    const prefix = keyPrefix(keyOfEntry(key));
    if (last?.prefix !== prefix)
      last = { prefix, isTaken: !target.scan(prefix, pastPrefix(prefix)).next().done };
    return last.isTaken;
  };
}

/** Returns the entries whose place was taken, as dead letters. */
async function copy(
  store: StateStore,
  targets: DurableState[],
  ownerOf: (entry: Entry) => number,
  moving: Moving,
  mayShareKeys: boolean,
) {
  const displaced: DeadLetter[] = [];
  const isContested = mayShareKeys && !moving.isDisposable ? contestedKeys() : () => false;
  let bytes = 0;
  store.save();
  for (const entry of store.scanSaved()) {
    const { value, expiresAt, hash } = entry;
    // Every new instance gets this clock, since any of them may get keys whose windows it has closed.
    const key = entry.key === CLOCKS.from ? entry.key + randomName() : entry.key;
    // Disposable state holds no messages, so an entry whose key is unknown can go wherever that key may turn up.
    const isForAll = key.startsWith(CLOCKS.from) || (hash === null && moving.isDisposable && moving.keyed);
    for (const { store: target } of isForAll ? targets : [targets[ownerOf(entry)]!]) {
      const taken = target.get(key);
      const isDisplaced = isContested(key, target);
      if (!taken && !isDisplaced) target.put(key, value, expiresAt, hash);
      else if (isDisplaced || (taken!.value !== value && !moving.isDisposable)) {
        displaced.push(
          ...moving.toDeadLetter(entry, 'Two instances that became one both held this entry of state.'),
        );
      }
    }
    if ((bytes += key.length + value!.length) < STEP_BYTES) continue;
    moving.settings.onProgress?.(bytes);
    bytes = 0;
    await Promise.all(targets.map((each) => each.commitChanges()));
  }
  return displaced;
}

/** Writes the next generation, and returns the names of the changelogs that it was made from. */
async function fill(stage: string, current: Generation | undefined, next: Generation, moving: Moving) {
  const targets: DurableState[] = [];
  const oldNames: string[] = [];
  const toSend: { index: number; effects: Effects }[] = [];
  // All the new stores are open at once, so they divide one store's cache size among them.
  const { limits = LIMITS } = moving.settings;
  const settings = { ...moving.settings, limits: { ...limits, cacheBytes: limits.cacheBytes / next.count } };
  try {
    for (const name of changelogNames(stage, next))
      targets.push(await DurableState.open(name, settings, next.history));
    for await (const { state, index, name } of oldStates(stage, current, moving)) {
      oldNames.push(name);
      if (next.keyed && !current?.keyed) moving.moveToKeys(state.store);
      const deadLetters = await copy(
        state.store,
        targets,
        (entry) => ownerOf(entry, index, current, next),
        moving,
        index > 0 && current?.partitions === undefined,
      );
      // A route names its partition, so every instance can take all the marks.
      await Promise.all(targets.map((target) => target.commitChanges(state.marks.ranges())));
      for (const { effects } of state.unsent) toSend.push({ index, effects });
      toSend.push({ index, effects: { ...NO_EFFECTS, deadLetters } });
    }
    // Each needs at least one commit, by which its owner knows that it is there.
    await Promise.all(targets.map((target) => target.commitChanges()));
    // These stay unsent, so the new owners send them.
    for (const { index, effects } of toSend) await targets[index % next.count]!.commit(effects).durable;
    return oldNames;
  } finally {
    await Promise.all(targets.map((target) => target.close()));
  }
}

export async function redistribute(moving: Moving, shape: Shape): Promise<void> {
  const { spec, settings } = moving;
  const stage = stageName(spec);
  const changelog = await settings.binder.openChangelog(layoutName(stage));
  const write = (layout: Layout) => changelog.append([Buffer.from(JSON.stringify(layout))]);
  try {
    const layout = (await readLayout(settings.binder, stage)) ?? { unused: [] };
    if (hasShape(layout, shape)) return;
    const { current } = layout;
    const next: Generation = { ...shape, side: current?.side === 'a' ? 'b' : 'a', history: randomName() };
    const newNames = changelogNames(stage, next);
    await write({ current, isMoving: true, unused: [...new Set([...layout.unused, ...newNames])] });
    const oldNames = await fill(stage, current, next, moving);
    const unused = [...new Set([...layout.unused, ...oldNames])].filter((name) => !newNames.includes(name));
    await write({ current: next, unused });
    for (const name of unused) {
      await settings.binder.removeChangelog(name);
      const path = localCopyPath(settings, name);
      if (path) removeLocalStore(path);
    }
    if (unused.length > 0) await write({ current: next, unused: [] });
  } finally {
    await changelog.close();
  }
}
