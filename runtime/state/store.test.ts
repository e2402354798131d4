import { expect, onTestFinished, test } from 'vitest';
import { commitsIn, encodeCommit, toChangelogRecords } from './commit-format.ts';
import { NO_EFFECTS } from './durable-state.ts';
import { LocalStore } from './disk/local-store.ts';
import { StateStore } from './store.ts';

// The last two sort one way in UTF-16 and the other way in UTF-8.
const LETTERS = ['a', 'b', 'c', '\0', '\n', 'é', '🌊', '\uffee'];
const HEADER = { history: 'h', sent: 0, logBytes: 0 };

function diskOf() {
  const disk = new LocalStore(undefined, () => 0);
  onTestFinished(() => disk.close());
  return disk;
}

const storeOf = (cacheBytes, disk = diskOf()) => new StateStore(disk, () => 0, cacheBytes);

async function throughChangelog(changes) {
  const records = toChangelogRecords(encodeCommit(HEADER, [changes, Buffer.of()], NO_EFFECTS), 1, 0, 1000);
  for await (const commit of commitsIn(records, 'test')) return commit.entries[0];
}

const plain = ({ key, value, expiresAt, hash }) => ({ key, value, expiresAt, hash });

test.each([2000, 60_000, 10_000_000])(
  'with a cache of %i bytes, a store and one restored from its commits act as a sorted map',
  async (cacheBytes) => {
    let seed = cacheBytes;
    const below = (limit) => (seed = (seed * 48_271) % 2_147_483_647) % limit;
    const anyKey = (kind = 'kt'[below(2)]) => kind + [0, 0, 0].map(() => LETTERS[below(8)]).join('');
    const [store, copy] = [storeOf(cacheBytes), diskOf()];
    let model = new Map();
    const between = (from, to) =>
      [...model.keys()]
        .filter((key) => key >= from && key < to)
        .sort((one, other) => (one < other ? -1 : 1))
        .map((key) => model.get(key));
    const put = (key, value) => {
      const entry = { key, value, expiresAt: below(9) ? 0 : 2 ** 41, hash: [null, -5, 2 ** 32][below(3)] };
      store.put(key, value, entry.expiresAt, entry.hash);
      if (value === undefined) model.delete(key);
      else model.set(key, entry);
    };

    for (let round = 0; round < 200; round++) {
      const before = new Map(model);
      store.begin();
      for (let left = below(30); left > 0; left--)
        put(anyKey(), below(4) ? ['1', '"é"', `"${'🌊'.repeat(99)}"`][below(3)] : undefined);
      if (below(20) === 0) for (const { key } of store.scan('t', anyKey('t'))) put(key, undefined);
      if (below(5) === 0) [model] = [before, store.rollBack()];
      expect(store.scan('t', 'u').next().value?.key).toBe(between('t', 'u')[0]?.key);
      const key = anyKey();
      expect(store.get(key)?.value).toBe(model.get(key)?.value);
      const [from, to] = [key, anyKey(key[0])].sort();
      expect(JSON.stringify(Array.from(store.scan(from, to), plain))).toBe(JSON.stringify(between(from, to)));
      if (below(25) === 0) store.save();
      if (below(3) === 0 || round === 199) copy.load(await throughChangelog(store.takeChanges()));
    }
    copy.finishLoading();
    for (const each of [store, storeOf(cacheBytes, copy)]) {
      each.save();
      expect(Array.from(each.scanSaved(), plain)).toEqual(between('', '~'));
    }
    expect(model.size).toBeGreaterThan(300);
  },
);

test.each([1, 10_000_000])('a scan sees changes ahead of it, with a cache of %i bytes', (cacheBytes) => {
  const store = storeOf(cacheBytes);
  for (const key of ['t1', 't2', 't3', 't4']) store.put(key, '0', 0, null);
  store.takeChanges();
  const seen = [];
  for (const { key, value } of store.scan('t', 'u')) {
    seen.push(`${key}=${value}`);
    if (key === 't1') for (const next of [undefined, '1']) store.put('t2', next, 0, null);
    if (key !== 't2') continue;
    store.put('t3', undefined, 0, null);
    store.put('t4', '2', 0, null);
    store.takeChanges();
  }
  expect(seen).toEqual(['t1=0', 't2=1', 't4=2']);
});

test('taking the first entry again and again does not pass over those that were taken', () => {
  const disk = diskOf();
  const store = storeOf(100_000, disk);
  const keys = Array.from({ length: 5000 }, (_, at) => `s${10_000 + at}`);
  for (const key of keys) store.put(key, '0', 0, null);
  for (const key of keys) {
    store.takeChanges();
    expect(store.scan('s', 't').next().value.key).toBe(key);
    store.put(key, undefined, 0, null);
  }
  expect(disk.skipped).toBeLessThan(10 * keys.length);
  store.put('s12000', '1', 0, null);
  expect(Array.from(store.scan('s', 't'), ({ key }) => key)).toEqual(['s12000']);
});
