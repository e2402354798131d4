import { afterAll, beforeAll } from 'vitest';
import { operationsContract } from '../../contracts/operations.ts';
import { type RabbitRig, startRabbit } from '../rigs/rabbit.ts';

let rabbit: RabbitRig;

beforeAll(async () => {
  rabbit = await startRabbit();
});
afterAll(() => rabbit.stop());

operationsContract('RabbitMQ', () => ({ broker: rabbit.url }), { rewinds: false });
