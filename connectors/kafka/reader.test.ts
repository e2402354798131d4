import { once } from 'node:events';
import { createServer } from 'node:net';
import { setImmediate } from 'node:timers/promises';
import { expect, onTestFinished, test, vi } from 'vitest';
import { KafkaClient } from './client.ts';
import { ReadAhead } from './read-ahead.ts';
import { TopicReader } from './reader.ts';

test('two calls that wait for a delivery do not keep waking each other', async () => {
  const silent = createServer((socket) => socket.on('error', () => {}).resume()).listen(0, '127.0.0.1');
  await once(silent, 'listening');
  const client = new KafkaClient({
    seeds: [{ host: '127.0.0.1', port: silent.address().port }],
    clientId: 'a',
  });
  const reader = new TopicReader(client, { group: 'audit', topic: 'orders', index: 0 });
  // An endless loop of promises would keep the test's timeout from firing.
  const take = vi.spyOn(ReadAhead.prototype, 'take').mockImplementation(() => {
    if (take.mock.calls.length > 100) reader.stop();
  });
  onTestFinished(async () => {
    take.mockRestore();
    await reader.close();
    client.close();
    silent.close();
  });
  const waiting = [reader.next(), reader.next()];
  await setImmediate();
  expect(take).toHaveBeenCalledTimes(2);
  reader.stop();
  expect(await Promise.all(waiting)).toEqual([undefined, undefined]);
});
