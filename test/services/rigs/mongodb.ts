import { join } from 'node:path';
import { MongoClient } from 'mongodb';
import { conda } from './install.ts';
import { freePort, portIsOpen, temporaryDirectory } from './process.ts';
import { type ServiceRig, startService } from './service.ts';

/** A replica set of one, which is ready once it has elected itself. */
async function isPrimary(port: number): Promise<boolean> {
  const client = await MongoClient.connect(`mongodb://127.0.0.1:${port}/admin?directConnection=true`);
  try {
    const { isWritablePrimary, setName } = await client.db().command({ hello: 1 });
    if (!setName)
      await client
        .db()
        .command({ replSetInitiate: { _id: 'rs0', members: [{ _id: 0, host: `127.0.0.1:${port}` }] } });
    return isWritablePrimary === true;
  } finally {
    await client.close();
  }
}

/** MongoDB 8, as a single server that needs no account. */
export async function startMongodb({ logsChanges = false } = {}): Promise<ServiceRig & { uri: string }> {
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
      ...(logsChanges ? ['--replSet=rs0', '--oplogSize=100'] : []),
    ],
    ready: async () => (await portIsOpen(port)) && (!logsChanges || isPrimary(port)),
  });
  return { ...rig, uri: `mongodb://127.0.0.1:${port}` };
}
