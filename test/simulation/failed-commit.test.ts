// What a stage does once a commit has failed.
import { expect, onTestFinished, test, vi } from 'vitest';
import { StateStore } from '../../runtime/state/store.ts';
import { defineSource } from '../../sdk/index.ts';
import { collector, startPair } from './real-apps.ts';

test('a source ends with the failure of its local copy, even if it catches that', async () => {
  const failure = new Error('The disk has failed.');
  const spy = vi.spyOn(StateStore.prototype, 'takeChanges').mockImplementation(() => {
    throw failure;
  });
  onTestFinished(() => spy.mockRestore());
  const app = defineSource({
    name: 'careless',
    stateful: true,
    create:
      (_, { state }) =>
      async ({ commit }) => {
        state.set('next', 1);
        await commit(['0']).catch(() => {});
      },
  });
  const { cluster } = await startPair({ app }, collector());
  expect(await cluster.instances[0].ended).toBe(failure);
});
