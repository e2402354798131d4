import { startKafka } from '../../test/services/rigs/kafka.ts';
import { startRabbit } from '../../test/services/rigs/rabbit.ts';
import type { Defer } from './scope.ts';
import type { Broker, BrokerName } from './suite.ts';

export async function startBroker(defer: Defer, name: BrokerName): Promise<Broker> {
  if (name === 'embedded') return { name, pids: [] };
  const rig = await (name === 'kafka' ? startKafka({ fullSpeed: true }) : startRabbit());
  defer(() => rig.stop());
  return { name, url: rig.url, pids: 'pids' in rig ? rig.pids : [rig.pid] };
}
