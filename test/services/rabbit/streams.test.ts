import { afterAll, beforeAll } from 'vitest';
import { deliveryContract } from '../../contracts/delivery.ts';
import { type RabbitRig, startRabbit } from '../rigs/rabbit.ts';

let rig: RabbitRig;
beforeAll(async () => void (rig = await startRabbit()));
afterAll(() => rig?.stop());

deliveryContract('RabbitMQ', () => ({ broker: rig.url }));
