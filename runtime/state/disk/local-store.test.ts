import { cpSync, mkdtempSync, readdirSync, readFileSync, rmSync, truncateSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, onTestFinished, test, vi } from 'vitest';
import { END_OF_KEYS, LocalStore } from './local-store.ts';
import { RunFile } from './run.ts';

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

function errorOf(work): string {
  try {
    work();
    return '';
  } catch (error) {
    return error.message;
  }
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

test('no changed byte of a run is ever read as state, and the next start is empty', () => {
  const original = scratch();
  const disk = open(original);
  disk.write(Array.from({ length: 6 }, (_, at) => entry(`k${at}`, '1'.repeat(700))));
  disk.checkpoint('first');
  disk.close();
  const [name] = runsIn(original);
  const bytes = readFileSync(join(original, name));
  for (let at = 0; at < bytes.length; at += at < 4200 ? 401 : 13) {
    const directory = scratch();
    cpSync(original, directory, { recursive: true });
    writeFileSync(join(directory, name), bytes.with(at, bytes[at] ^ 1));
    const damaged = open(directory);
    // A damaged index is found at the start.
    const outcome = damaged.openedAt ? errorOf(() => damaged.read('', 9000)) : 'started empty';
    expect(outcome, `byte ${at}`).toMatch(/damaged block|started empty/);
    damaged.close();
    const again = open(directory);
    expect([again.openedAt, all(again)]).toEqual([undefined, []]);
  }
});

test('after any crash or full disk, it is as it was at its last checkpoint', () => {
  let seed = 7;
  const below = (limit: number) => (seed = (seed * 48_271) % 2_147_483_647) % limit;
  const append = Reflect.get(RunFile.prototype, 'append');
  const spy = vi.spyOn(RunFile.prototype, 'append').mockImplementation(function (bytes) {
    if (below(80) > 0) return append.call(this, bytes);
    append.call(this, bytes.subarray(0, bytes.length >> 1));
    throw Object.assign(new Error('no space left'), { code: 'ENOSPC' });
  });
  onTestFinished(() => spy.mockRestore());
  let directory = scratch();
  let [disk, model, kept, failures] = [open(directory), new Map(), new Map(), 0];
  for (let round = 0; round < 200; round++) {
    const batch = Array.from({ length: 1 + below(60) }, () =>
      entry(`k${below(500)}`, below(3) ? `${round}`.repeat(below(1500) + 1) : undefined),
    );
    const error = errorOf(() => disk.write(batch));
    if (error) failures++;
    expect(error && errorOf(() => disk.checkpoint('torn'))).toBe(error);
    for (const { key, value } of batch) model[value ? 'set' : 'delete'](key, value);
    if (!disk.failure && below(4) === 0) [kept] = [new Map(model), disk.checkpoint('kept')];
    if (!disk.failure && below(20) > 0) continue;
    const before = directory;
    cpSync(before, (directory = scratch()), { recursive: true });
    disk.close();
    [disk, model] = [open(directory), new Map(kept)];
    expect(new Map(all(disk).map(({ key, value }) => [key, value]))).toEqual(kept);
    expect(runsIn(before)).toEqual(runsIn(directory));
  }
  expect([failures > 5, kept.size > 200]).toEqual([true, true]);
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
