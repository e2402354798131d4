import { mkdirSync, readdirSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, describe } from 'vitest';
import { fileName } from '../../../binders/embedded/files.ts';
import { removeDirectory, temporaryDirectory } from '../../services/rigs/process.ts';
import { badMessageScenes } from './bad-messages.ts';
import { serverKillScenes } from './server-kills.ts';
import { stalledSinkScenes, stuckTapScenes } from './slow-readers.ts';
import { type SceneBroker, useSceneServer } from './scene.ts';

const directory = temporaryDirectory('broker');
afterAll(() => removeDirectory(directory));

const broker: SceneBroker = {
  url: () => `embedded:${directory}`,
  tooManyBytes: 64 * 1024 ** 2,
  resources: async () => readdirSync(directory, { recursive: true, encoding: 'utf8' }),
  async refuseDeadLetters({ destination, name }) {
    const obstacle = join(directory, 'dead-letters', `${fileName(destination, name)}.db`);
    mkdirSync(obstacle, { recursive: true });
    return async () => rmSync(obstacle, { recursive: true });
  },
};

describe('on the embedded broker', () => {
  const server = useSceneServer(broker.url);
  badMessageScenes(broker, server, [
    ['processor', 'timer', 'packed'],
    ['processor', 'memory', 'plain'],
    ['sink', 'callback', 'fused'],
  ]);
  stalledSinkScenes(server, ['packed', 'fused']);
  stuckTapScenes(server);
  serverKillScenes(broker, server, ['deploy', 'update', 'undeploy', 'destroy']);
});
