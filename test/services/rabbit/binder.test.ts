import { afterAll, beforeAll } from 'vitest';
import { binderContract, type BinderFixture } from '../../contracts/binder.ts';
import { type RabbitRig, startRabbit } from '../rigs/rabbit.ts';
import { proxied } from './binder-support.ts';

let rig: RabbitRig;
beforeAll(async () => void (rig = await startRabbit()));
afterAll(() => rig?.stop());

/** The outage is the network's here. Crashes of the broker itself are in binder-faults.test.ts. */
async function start(replication?: number): Promise<BinderFixture> {
  const { proxy, url } = await proxied(rig.url);
  return {
    settings: { url, provision: true, replication },
    cutConnections: async () => proxy.cut(),
    async restart(whileDown) {
      proxy.refuse();
      await whileDown().finally(() => proxy.accept());
    },
    stop: () => proxy.stop(),
  };
}

binderContract('rabbit', () => start());
binderContract('rabbit quorum', () => start(3));
