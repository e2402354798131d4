import { expect, onTestFinished, test, vi } from 'vitest';
import { positionLost } from '../../../connectors/cdc/errors.ts';
import { describeError } from '../../../sdk/index.ts';
import { Capture } from './capture.ts';

/** A session whose commits wait until it is stopped. */
function blockedCapture(more: object, state = new Map()) {
  const database = { tables: async () => ({ tables: [], problems: [] }), start: async () => '1', ...more };
  const context = { state, gauge: vi.fn(), reportProblem: vi.fn(), log: { warn: vi.fn() } };
  const stopped = new AbortController();
  const commit = () =>
    stopped.signal.aborted
      ? Promise.resolve()
      : new Promise((resolve) => stopped.signal.addEventListener('abort', resolve));
  const ended = new Capture(database, { named: () => [] }, context, { signal: stopped.signal, commit }).run();
  return { context, ended, stop: () => (stopped.abort(), ended) };
}

const slowRead = () =>
  new Promise((resolve) => setTimeout(resolve, 2000, [{ op: 'position', position: '2' }]));

test('the retained WAL is still measured while a commit waits, and a slot that is left behind is named', async () => {
  vi.useFakeTimers();
  onTestFinished(() => void vi.useRealTimers());
  const retainedBytes = async (isBusy) => (isBusy ? 2 * 1024 ** 3 : 1);
  const { context, stop } = blockedCapture({
    retainedBytes,
    read: slowRead,
    slot: { name: 'old', database: 'db/shop' },
  });
  await vi.advanceTimersByTimeAsync(15_000);
  expect(context.gauge).toHaveBeenLastCalledWith('retained_wal_bytes', 2 * 1024 ** 3);
  expect(context.reportProblem).toHaveBeenLastCalledWith(expect.stringContaining('keep 2.0 GB'));
  await stop();

  const start = () => Promise.reject(positionLost('The slot does not exist'));
  const { ended } = blockedCapture({ start, slot: { name: 'old', database: 'db2/shop' } }, context.state);
  expect(await ended.catch(describeError)).toMatch(/slot old of db.shop.*pg_drop_replication_slot\('old'\)/);
});
