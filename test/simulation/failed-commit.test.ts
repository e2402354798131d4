// What a stage does once a commit has failed.
import { expect, onTestFinished, test, vi } from 'vitest';
import { DurableState } from '../../runtime/state/durable-state.ts';
import { StateStore } from '../../runtime/state/store.ts';
import { startApp } from '../../runtime/testing.ts';
import { defineSource } from '../../sdk/index.ts';
import { minuteCountsOfTwo } from '../support/minute-counts.ts';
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

test('a stage with two inputs does not report results as sent when their commit has failed', async () => {
  const commit = Reflect.get(DurableState.prototype, 'commit');
  const spy = vi.spyOn(DurableState.prototype, 'commit').mockImplementation(function (effects) {
    if (effects.outputs.length === 0) return commit.call(this, effects);
    return { number: 0, bytes: 0, durable: Promise.reject(new Error('The broker has refused it.')) };
  });
  onTestFinished(() => spy.mockRestore());
  const app = await startApp(minuteCountsOfTwo, { key: 'payload.key', time: 'payload.at', with: 'second' });
  for (const time of ['10:00:20', '10:01:20']) {
    const events = Array(2).fill(`{"key":"a","at":"2020-05-01T${time}Z"}`);
    await Promise.all([app.send(events), app.sendSecond(events)]);
    await app.advanceClock(0).catch(() => {});
  }
  await expect(app.stop()).rejects.toThrow('refused');
  expect(app.status().eventTime.ceiling).toBeLessThan(Date.parse('2020-05-01T10:01Z'));
});
