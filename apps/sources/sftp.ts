import { posix } from 'node:path';
import type { FileEntryWithStats, Stats } from 'ssh2';
import * as z from 'zod';
import { defineSource, describeError, DiagnosticError, option, PermanentError } from '../../sdk/index.ts';
import { FileChangedError, type ListedFile, markersNeedLines } from '../../sdk/kit/files/index.ts';
import { type RemoteDirectory, remoteSource, remoteSourceOptions } from '../../sdk/kit/remote-files/index.ts';
import {
  type Call,
  ifPresent,
  NO_SUCH_FILE,
  readRange,
  sftpOptions,
  SftpServer,
  statusOf,
} from '../../connectors/sftp/index.ts';
import { remoteSpringOptions } from './file/spring-options.ts';

const CHUNK_BYTES = 128 * 1024;
/** Each read is a round trip, so several are kept under way. */
const READS_AT_ONCE = 16;

const versionOf = ({ size, mtime }: Stats) => `${size}@${mtime}`;

async function readChunk(call: Call, handle: Buffer, position: number, length: number): Promise<Buffer> {
  const chunk = await readRange(call, handle, position, length);
  if (chunk.length < length) throw new FileChangedError();
  return chunk;
}

async function* readFile(call: Call, path: string, { size, version }: ListedFile): AsyncGenerator<Buffer> {
  const handle = await call<Buffer>((sftp, done) => sftp.open(path, 'r', done));
  const checkUnchanged = async () => {
    if (versionOf(await call<Stats>((sftp, done) => sftp.stat(path, done))) !== version)
      throw new FileChangedError();
  };
  const pending: Promise<Buffer>[] = [];
  let closed: Promise<void> | undefined;
  const close = () => (closed ??= call((sftp, done) => sftp.close(handle, done)));
  try {
    // A large file's first lines are sent before its end is reached, so check it before reading too.
    if (size > CHUNK_BYTES) await checkUnchanged();
    for (let position = 0; position < size || pending.length > 0;) {
      for (; position < size && pending.length < READS_AT_ONCE; position += CHUNK_BYTES) {
        pending.push(readChunk(call, handle, position, Math.min(CHUNK_BYTES, size - position)));
        pending.at(-1)!.catch(() => {}); // The rejection is handled below, when this read's turn comes.
      }
      yield await pending.shift()!;
    }
    await Promise.all([checkUnchanged(), close()]);
  } finally {
    await Promise.allSettled(pending);
    await close();
  }
}

function sftpDirectory(server: SftpServer, directory: string): RemoteDirectory<ListedFile> {
  const pathOf = (name: string) => posix.join(directory, name);
  const statOf = (call: Call, name: string) => call<Stats>((sftp, done) => sftp.stat(pathOf(name), done));
  const refusal = (action: string, remedy: string) => (error: unknown) => {
    if (statusOf(error) === undefined) throw error;
    const message = `Cannot ${action} on ${server.url}: ${describeError(error)}.`;
    throw new DiagnosticError({ code: 'sftp-refused', message, remedy });
  };

  return {
    url: server.url + posix.join(directory.startsWith('/') ? '/' : '/~', directory, '/'),
    path: directory,
    async list() {
      const call = await server.session();
      const entries = await call<FileEntryWithStats[]>((sftp, done) => sftp.readdir(directory, done)).catch(
        refusal(`list ${directory}`, 'Check --remote-dir and its permissions.'),
      );
      const files: ListedFile[] = [];
      for (const { filename: name, attrs } of entries) {
        // A broken symbolic link is skipped.
        const stats = attrs.isSymbolicLink()
          ? await statOf(call, name).catch((error: unknown) =>
              statusOf(error) ? undefined : Promise.reject(error),
            )
          : attrs;
        if (stats?.isFile()) files.push({ name, size: stats.size, version: versionOf(stats) });
      }
      return files;
    },
    async *read(file) {
      if (file.name.includes('/')) throw new PermanentError('The server listed a path in place of a name.');
      try {
        yield* readFile(await server.session(), pathOf(file.name), file);
      } catch (error) {
        if (statusOf(error) === undefined) throw error;
        // A name that is not UTF-8 is listed with U+FFFD in it, and then not found. That is reported, not skipped.
        const isGone = statusOf(error) === NO_SUCH_FILE && !file.name.includes('\ufffd');
        throw isGone ? new FileChangedError() : new PermanentError(describeError(error));
      }
    },
    async remove({ name, version }) {
      const call = await server.session();
      const stats = await ifPresent(statOf(call, name));
      if (!stats || versionOf(stats) !== version) return;
      await ifPresent(call((sftp, done) => sftp.unlink(pathOf(name), done))).catch(
        refusal(`delete ${pathOf(name)}`, 'Allow it, or leave out --delete-remote-files.'),
      );
    },
    summary: ({ name }) => ({ payload: pathOf(name), headers: { contentType: 'text/plain' } }),
  };
}

export default defineSource({
  name: 'sftp',
  description: 'Reads each new or changed file of a directory on an SFTP server, once it is complete.',
  prefixes: ['sftp.supplier', 'sftp.supplier.factory', 'sftp', 'sftp.factory'],
  stateful: true,
  exactlyOnce: true,
  springOptions: remoteSpringOptions('sftp'),
  example:
    'sftp --host=files.example.com --username=feeds --private-key=/run/secrets/feeds --remote-dir=/outbox --mode=lines | log',
  options: z
    .object({
      remoteDir: z
        .string()
        .min(1)
        .default('/')
        .describe('The directory to read, without its subdirectories.'),
      settleTime: option
        .duration()
        .default(2000)
        .describe('How long a file must stay unchanged to count as complete.'),
      ...remoteSourceOptions,
      ...sftpOptions,
    })
    .refine(...markersNeedLines),
  isFinite: ({ watch }) => !watch,
  async create(options, context) {
    const server = new SftpServer(options);
    context.onClose(() => server.close());
    const source = remoteSource('sftp', sftpDirectory(server, options.remoteDir), options, context);
    await server.session();
    return source;
  },
});
