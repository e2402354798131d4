import { expect, onTestFinished, test } from 'vitest';
import { LocalStore } from './local-store.ts';
import { StateStore } from './store.ts';

test('expired entries leave the disk, also when no key is ever written twice', () => {
  const disk = new LocalStore();
  onTestFinished(() => disk.close());
  let now = 0;
  const store = new StateStore(disk, () => now);
  for (const value = 'x'.repeat(100_000); now < 1300; now++) {
    store.put(`k${now}`, value, now + 1, null);
    store.takeChanges();
  }
  expect(disk.bytes).toBeLessThan(100_000_000);
});
