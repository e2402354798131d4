import { join } from 'node:path';
import { conda } from './install.ts';
import { freePort, portIsOpen, temporaryDirectory } from './process.ts';
import { type ServiceRig, startService } from './service.ts';

/** MongoDB 8, as a single server that needs no account. */
export async function startMongodb(): Promise<ServiceRig & { uri: string }> {
  const mongod = join(await conda('mongodb=8'), 'bin', 'mongod');
  const [directory, port] = [temporaryDirectory('mongodb'), await freePort()];
  const rig = await startService({
    port,
    directory,
    command: [
      mongod,
      '--bind_ip=127.0.0.1',
      `--port=${port}`,
      `--dbpath=${directory}`,
      '--nounixsocket',
      '--wiredTigerCacheSizeGB=0.25',
    ],
    ready: () => portIsOpen(port),
  });
  return { ...rig, uri: `mongodb://127.0.0.1:${port}` };
}
