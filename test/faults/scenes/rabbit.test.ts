import { connect } from 'amqplib';
import { afterAll, beforeAll, describe } from 'vitest';
import { deadLetterQueueName } from '../../../binders/rabbit/names.ts';
import { type RabbitRig, startRabbit } from '../../services/rigs/rabbit.ts';
import { badMessageScenes } from './bad-messages.ts';
import { serverKillScenes } from './server-kills.ts';
import { slowHandlerScenes, stalledSinkScenes, stuckTapScenes } from './slow-readers.ts';
import { type SceneBroker, useSceneServer } from './scene.ts';

let rig: RabbitRig;
beforeAll(async () => void (rig = await startRabbit()));
afterAll(() => rig?.stop());

async function onChannel(work: (channel) => Promise<unknown>) {
  const connection = await connect(rig.url);
  await work(await connection.createChannel()).finally(() => connection.close());
}

const broker: SceneBroker = {
  url: () => rig.url,
  tooManyBytes: 16 * 1024 ** 2 + 1,
  async resources() {
    const lists = await Promise.all(['list_queues', 'list_exchanges'].map((list) => rig.ctl(list, 'name')));
    return lists.join('\n').split('\n');
  },
  async refuseDeadLetters(group) {
    const queue = deadLetterQueueName(group);
    const full = { 'x-max-length': 0, 'x-overflow': 'reject-publish' };
    await onChannel((channel) => channel.assertQueue(queue, { arguments: full }));
    // The stage then makes a queue of its own.
    return () => onChannel((channel) => channel.deleteQueue(queue));
  },
};

describe('on RabbitMQ with short timeouts', () => {
  const server = useSceneServer(() => `${rig.url}?heartbeat=2&consumer_timeout=8000`);
  slowHandlerScenes(server, 10_000);
});

describe('on RabbitMQ', () => {
  const server = useSceneServer(broker.url);
  badMessageScenes(broker, server, [['processor', 'rejection', 'plain']]);
  stalledSinkScenes(server, ['plain']);
  stuckTapScenes(server);
  serverKillScenes(broker, server, ['deploy', 'update']);
});
