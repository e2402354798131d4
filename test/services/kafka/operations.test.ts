import { afterAll, beforeAll } from 'vitest';
import { operationsContract } from '../../contracts/operations.ts';
import { type KafkaRig, startKafka } from '../rigs/kafka.ts';

let kafka: KafkaRig;

beforeAll(async () => {
  kafka = await startKafka();
});
afterAll(() => kafka.stop());

operationsContract('Kafka', () => ({ broker: kafka.url }));
