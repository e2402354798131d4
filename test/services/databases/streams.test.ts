import { expect, onTestFinished, test, vi } from 'vitest';
import { startTestServer } from '../../support/server.ts';
import { isAlive, streamScene } from '../../support/streams.ts';
import { startPostgres } from '../rigs/postgres.ts';

// Local stages and the embedded broker stand in here for back ends that several servers can share.
vi.mock('../../../server/claim.ts', () => ({ claimDatabase: async () => {} }));

test('the leader runs what another server stores, and that one carries on after it', async () => {
  const postgres = await startPostgres();
  onTestFinished(() => postgres.stop());
  const settings = { database: postgres.url, leaseSeconds: 10 };
  const [leader, follower] = [await startTestServer(settings), await startTestServer(settings)];
  const [led, followed] = [streamScene(leader, 'shared'), streamScene(follower, 'shared')];

  const create = ({ client }) => client.streams.create({ name: 'shared', definition: 'time | log' });
  const results = await Promise.allSettled([create(leader), create(follower)]);
  expect(results.map(({ status }) => status).sort()).toEqual(['fulfilled', 'rejected']);
  await follower.client.streams.deploy('shared');
  // Asked of the follower alone, so that no call to the leader tells it of the change.
  const history = () => follower.client.streams.history('shared');
  await expect.poll(history).toMatchObject([{ info: { status: { statusCode: 'DEPLOYED' } } }]);
  const pids = await led.pids();
  expect(pids.map(isAlive)).toEqual([true, true]);

  await leader.stop();
  await followed.running();
  expect(pids.filter(isAlive)).toEqual([]);
});
