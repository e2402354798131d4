import { expect, onTestFinished, test } from 'vitest';
import { LocalStore } from './disk/local-store.ts';
import { StateStore } from './store.ts';

test('expired entries leave the disk, also when no key is ever written twice', () => {
  let now = 0;
  const disk = new LocalStore(undefined, () => now);
  onTestFinished(() => disk.close());
  const store = new StateStore(disk, () => now);
  for (const value = 'x'.repeat(100_000); now < 1300; now++) {
    store.put(`k${now}`, value, now + 1, null);
    store.takeChanges();
  }
  expect(disk.bytes).toBeLessThan(100_000_000);
});
