import { Redis } from 'ioredis';
import sink from '../../apps/sinks/redis.ts';
import { REDIS_PASSWORD, startRedis } from '../../test/services/rigs/redis.ts';
import { batchesOf, caseOn, orders, rateOf, sinkRate } from './storage/timing.ts';

const COUNT = 300_000;

export const cases = [
  caseOn('redis sink', startRedis, async ({ port }) => {
    const [server, payloads] = [{ host: '127.0.0.1', port, password: REDIS_PASSWORD }, orders(COUNT)];
    const millrace = await sinkRate(sink, { ...server, key: 'ours' }, payloads);
    const redis = new Redis(server);
    await redis.flushall();
    const bare = await rateOf(COUNT, async () => {
      for (const batch of batchesOf(payloads, 1000)) await redis.rpush('theirs', ...batch);
    }).finally(() => redis.disconnect());
    return { millrace, bare };
  }),
];
