import { afterAll, beforeAll, describe, test } from 'vitest';
import { type BinderFixture, binderContract } from '../../contracts/binder.ts';
import { type KafkaRig, startKafka } from '../rigs/kafka.ts';
import { type Proxy, startProxy } from '../rigs/proxy.ts';

let kafka: KafkaRig;
let proxy: Proxy;

beforeAll(async () => {
  const advertise = async ([port]: number[]) => [(proxy = await startProxy({ port })).port];
  kafka = await startKafka({ secure: true, advertise });
});
afterAll(async () => {
  await kafka?.stop();
  await proxy?.stop();
});

const fixture = (): BinderFixture => ({
  settings: { url: kafka.url, provision: true },
  cutConnections: async () => proxy.cut(),
  async restart(whileDown) {
    await kafka.halt();
    await whileDown().finally(() => kafka.resume());
  },
});

binderContract('kafka', async () => fixture());
