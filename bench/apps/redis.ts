import { Redis } from 'ioredis';
import sink from '../../apps/sinks/redis.ts';
import { REDIS_PASSWORD, startRedis } from '../../test/services/rigs/redis.ts';
import { handlingRate } from './support/stage.ts';
import { caseOn, linesOf, loopRate, orders } from './support/timing.ts';

const COUNT = 300_000;

export const cases = [
  caseOn('redis sink', startRedis, async ({ port }) => {
    const [server, payloads] = [{ host: '127.0.0.1', port, password: REDIS_PASSWORD }, orders(COUNT)];
    const millrace = await handlingRate(sink, { ...server, key: 'ours' }, payloads);
    const redis = new Redis(server);
    await redis.flushall();
    const bare = await loopRate(payloads, (page) => redis.rpush('theirs', ...linesOf(page))).finally(() =>
      redis.disconnect(),
    );
    return { millrace, bare };
  }),
];
