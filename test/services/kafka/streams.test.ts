import { afterAll, beforeAll } from 'vitest';
import { deliveryContract } from '../../contracts/delivery.ts';
import { type KafkaRig, startKafka } from '../rigs/kafka.ts';

let rig: KafkaRig;
beforeAll(async () => void (rig = await startKafka()));
afterAll(() => rig?.stop());

deliveryContract('Kafka', () => ({ broker: rig.url }));
