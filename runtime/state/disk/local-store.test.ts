import { cpSync, mkdtempSync, readdirSync, rmSync, truncateSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { END_OF_KEYS, LocalStore } from './local-store.ts';

function scratch() {
  const directory = mkdtempSync(join(tmpdir(), 'millrace-disk-'));
  onTestFinished(() => rmSync(directory, { recursive: true }));
  return directory;
}

function open(directory?: string, now = () => 0) {
  const disk = new LocalStore(directory && join(directory, 'state.db'), now);
  onTestFinished(() => disk.close());
  return disk;
}

const entry = (key, value, expiresAt = 0) => ({ key, value, expiresAt, hash: 7 });
const all = (disk) => disk.scan('', END_OF_KEYS, Infinity);
const runsIn = (directory) => readdirSync(directory).filter((name) => name.includes('-run-'));

test('it acts as a sorted map while merges are under way, and so does a copy made of its parts', () => {
  let [seed, now] = [1, 0];
  const below = (limit: number) => (seed = (seed * 48_271) % 2_147_483_647) % limit;
  const anyKey = () => `k${['', 'é', '\ud800', 'long '.repeat(9)][below(4)]}${below(3000)}`;
  const directory = scratch();
  const disk = open(directory, () => now);
  const model = new Map();
  const isLive = (found) => found?.value !== undefined && (found.expiresAt === 0 || found.expiresAt > now);
  for (; now < 80; now++) {
    const batch = Array.from({ length: 1 + below(now % 10 ? 100 : 2000) }, () => {
      const value = below(5) ? `"${'v'.repeat(below(below(100) ? 300 : 9000))}"` : undefined;
      return entry(anyKey(), value, below(5) ? 0 : now + 1 + below(50));
    });
    disk.write(batch);
    for (const each of batch) model.set(each.key, each);
    const keys = Array.from({ length: 30 }, anyKey);
    expect(keys.map((key) => disk.get(key)?.value)).toEqual(
      keys.map((key) => (isLive(model.get(key)) ? model.get(key).value : undefined)),
    );
  }
  const expected = [...model.values()].filter(isLive).sort((one, other) => (one.key < other.key ? -1 : 1));
  const copy = open();
  for (let part = { nextKey: '' }; part.nextKey !== undefined;)
    copy.load((part = disk.read(part.nextKey, 50_000)).entries);
  copy.finishLoading();
  for (const each of [disk, copy]) expect(JSON.stringify(all(each))).toBe(JSON.stringify(expected));
  expect(runsIn(directory).length).toBeLessThan(20);
  expect(disk.bytes).toBeLessThan(4 * copy.bytes);
});

test('a crash goes back to the checkpoint, though its runs were merged since, and leaves no other files', () => {
  const [directory, crashed] = [scratch(), scratch()];
  const disk = open(directory);
  disk.write([entry('ka', '0')]);
  disk.checkpoint('first');
  for (let round = 1; round < 10; round++) disk.write([entry('ka', `${round}`), entry('kb', '1')]);
  cpSync(directory, crashed, { recursive: true });
  const again = open(crashed);
  expect([again.openedAt, all(again), runsIn(crashed).length]).toEqual(['first', [entry('ka', '0')], 1]);
  disk.checkpoint('second');
  expect(runsIn(directory)).not.toContain(runsIn(crashed)[0]);
});

test.each([rmSync, (path) => truncateSync(path, 20)])('a copy with a damaged run starts empty', (damage) => {
  const directory = scratch();
  const disk = open(directory);
  disk.write([entry('ka', '0')]);
  disk.checkpoint('first');
  disk.close();
  damage(join(directory, runsIn(directory)[0]));
  const again = open(directory);
  expect([again.openedAt, all(again), runsIn(directory)]).toEqual([undefined, [], []]);
});

test('a second owner leaves the files of the first alone', () => {
  const directory = scratch();
  const first = open(directory);
  first.write([entry('ka', '1')]);
  const second = open(directory);
  second.write([entry('kb', '2')]);
  second.checkpoint('never kept');
  expect([all(first), all(second), runsIn(directory).length]).toEqual([
    [entry('ka', '1')],
    [entry('kb', '2')],
    1,
  ]);
});
