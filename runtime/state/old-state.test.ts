import { expect, test } from 'vitest';
import { createBinder } from '../../binders/memory/binder.ts';
import { openState } from './open.ts';

test('the state of three instances of version 0.1.0 is found by one, though the second stored nothing', async () => {
  const stored = new Map([
    ['s.sum.0', new Map([['a', '1']])],
    ['s.sum.2', new Map([['c', '3']])],
  ]);
  const binder = Object.assign(createBinder({ url: 'memory:', provision: true }), {
    readOldState: async (name) => stored.get(name),
    removeOldState: async (name) => void stored.delete(name),
  });
  const state = await openState({
    spec: { stream: 's', label: 'sum', count: 1, instancesWithState: 3, commits: true, input: { group: {} } },
    index: 0,
    signal: new AbortController().signal,
    settings: { binder },
    moveToKeys() {},
    onWait() {},
  });
  state.store.save();
  expect(Array.from(state.store.scanSaved(), ({ value }) => value)).toEqual(['1', '3']);
  expect(stored.size).toBe(0);
  await state.close();
});
