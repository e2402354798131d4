import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import ssh2, { type SFTPWrapper } from 'ssh2';
import sink from '../../apps/sinks/sftp.ts';
import source from '../../apps/sources/sftp.ts';
import { removeDirectory, temporaryDirectory } from '../../test/services/rigs/process.ts';
import { type SftpRig, startSftp } from '../../test/services/rigs/sftp.ts';
import { handlingRate, readingRate } from './support/stage.ts';
import { batchesOf, caseOn, orders, rateOf, secondRate } from './support/timing.ts';

const COUNT = 2000;
const PAYLOADS = orders(COUNT);

async function connect({ host, port, username, privateKey }: SftpRig['options']) {
  const client = new ssh2.Client();
  await new Promise<void>((resolve, reject) =>
    client
      .on('ready', resolve)
      .on('error', reject)
      .connect({ host, port, username, privateKey: readFileSync(privateKey) }),
  );
  const sftp: SFTPWrapper = await promisify(client.setNoDelay(true).sftp.bind(client))();
  return { client, sftp };
}

async function start() {
  const [rig, remoteDir] = [await startSftp(), temporaryDirectory('files')];
  const { client, sftp } = await connect(rig.options);
  return {
    sftp,
    options: { ...rig.options, remoteDir },
    async stop() {
      client.destroy();
      await rig.stop();
      removeDirectory(remoteDir);
    },
  };
}

/** 16 files at a time. */
function forEachFile(
  directory: string,
  work: (path: string, payload: string) => Promise<unknown>,
): Promise<number> {
  return rateOf(COUNT, async () => {
    for (const batch of batchesOf([...PAYLOADS.entries()], 16))
      await Promise.all(batch.map(([id, payload]) => work(join(directory, `bare-${id}`), payload)));
  });
}

export const cases = [
  caseOn('sftp sink', start, async ({ sftp, options }) => {
    // As durable as the sink: on disk, and under its name only when whole.
    const write = async (path: string, payload: string) => {
      const handle = await promisify<string, 'w', Buffer>(sftp.open.bind(sftp))(`${path}.tmp`, 'w');
      const data = Buffer.from(payload);
      await promisify(sftp.write.bind(sftp))(handle, data, 0, data.length, 0);
      await promisify(sftp.ext_openssh_fsync.bind(sftp))(handle);
      await promisify(sftp.close.bind(sftp))(handle);
      await promisify(sftp.ext_openssh_rename.bind(sftp))(`${path}.tmp`, path);
    };
    return {
      millrace: await handlingRate(sink, { ...options, filenameExpression: 'payload.id' }, PAYLOADS),
      bare: await forEachFile(options.remoteDir, write),
    };
  }),
  caseOn('sftp source', start, async ({ options }) => {
    await forEachFile(options.remoteDir, async (path, payload) => writeFileSync(path, payload));
    // The source's time includes logging in and listing the directory, so this does both too.
    const readAll = async () => {
      const { client, sftp } = await connect(options);
      await promisify(sftp.readdir.bind(sftp))(options.remoteDir);
      const read = promisify<string, Buffer>(sftp.readFile.bind(sftp));
      await forEachFile(options.remoteDir, (path) => read(path));
      client.destroy();
    };
    return {
      millrace: await readingRate(source, { ...options, settleTime: 0, watch: false }, COUNT),
      bare: await secondRate(COUNT, readAll),
    };
  }),
];
