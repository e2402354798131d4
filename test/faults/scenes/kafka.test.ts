import { afterAll, beforeAll, describe } from 'vitest';
import { Cluster } from '../../../binders/kafka/cluster.ts';
import { deadLetterTopic } from '../../../binders/kafka/names.ts';
import { alterConfigs, createTopics } from '../../../binders/kafka/requests.ts';
import { type KafkaRig, startKafka } from '../../services/rigs/kafka.ts';
import { badMessageScenes } from './bad-messages.ts';
import { serverKillScenes } from './server-kills.ts';
import { slowHandlerScenes, stalledSinkScenes, stuckTapScenes } from './slow-readers.ts';
import { type SceneBroker, useSceneServer } from './scene.ts';

const TOPIC_RESOURCE = 2;

let rig: KafkaRig;
let cluster: Cluster;
beforeAll(async () => {
  rig = await startKafka();
  cluster = new Cluster({ url: rig.url, clientId: 'scenes' });
});
afterAll(() => {
  cluster?.close();
  return rig?.stop();
});

const broker: SceneBroker = {
  url: () => rig.url,
  tooManyBytes: 8 * 1024 ** 2,
  resources: async () => [...(await cluster.layout()).topics.keys()],
  async refuseDeadLetters(group) {
    const topic = deadLetterTopic(group);
    const { controller } = await cluster.layout();
    const configEntries = [{ name: 'max.message.bytes', value: '1000' }];
    const topics = [{ topic, numPartitions: 1, replicationFactor: 1, configEntries }];
    await cluster.control.send(controller, createTopics({ topics, timeout: 8000 }));
    const resources = [{ type: TOPIC_RESOURCE, name: topic, configEntries: [] }];
    return () => cluster.control.send(controller, alterConfigs({ resources }));
  },
};

describe('on Kafka', () => {
  const server = useSceneServer(broker.url);
  // The session lasts 10 s.
  slowHandlerScenes(server, 13_000);
  badMessageScenes(broker, server, [['sink', 'callback', 'packed']]);
  stalledSinkScenes(server, ['packed']);
  stuckTapScenes(server);
  serverKillScenes(broker, server, ['deploy', 'destroy']);
});
