import { startKafka } from '../../test/services/rigs/kafka.ts';
import { startRabbit } from '../../test/services/rigs/rabbit.ts';
import type { Defer } from './scope.ts';
import type { Broker, BrokerName } from './suite.ts';

const KAFKA = {
  // By default a Java client's transaction waits 20 ms if it follows another at once.
  'add.partitions.to.txn.retry.backoff.ms': 1,
  // By default, space is freed only after minutes, in which a contest would fill the disk.
  'log.retention.check.interval.ms': 2000,
  'log.segment.delete.delay.ms': 1000,
};

export async function startBroker(defer: Defer, name: BrokerName): Promise<Broker> {
  if (name === 'embedded') return { name, pids: [] };
  const rig = await (name === 'kafka' ? startKafka({ fullSpeed: true, settings: KAFKA }) : startRabbit());
  defer(() => rig.stop());
  return { name, url: rig.url, pids: 'pids' in rig ? rig.pids : [rig.pid] };
}
