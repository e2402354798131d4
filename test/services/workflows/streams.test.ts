import { onTestFinished } from 'vitest';
import { workflowStreamContract } from '../../contracts/workflow-stream.ts';
import { startKafka } from '../rigs/kafka.ts';
import { startRabbit } from '../rigs/rabbit.ts';

for (const [name, start] of [
  ['RabbitMQ', startRabbit],
  ['Kafka', startKafka],
] as const) {
  workflowStreamContract(name, async () => {
    const rig = await start();
    onTestFinished(() => rig.stop());
    return rig.url;
  });
}
