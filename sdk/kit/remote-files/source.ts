// What the sources of remote files add to reading a directory: local copies, listings and deleting.
import { createReadStream } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, posix, resolve } from 'node:path';
import * as z from 'zod';
import { PermanentError } from '../../../core/errors.ts';
import { invalidOption } from '../../../core/invalid-option.ts';
import type { AppContext, Outgoing, SourceHandler } from '../../define.ts';
import { type DirectoryOptions, directorySource, type ListedFile } from '../files/directory-source.ts';
import { writeDurably } from '../files/durable-files.ts';
import { fileFilter, fileFilterOptions } from '../files/file-filter.ts';
import { fileMessageOptions, type SourceFile } from '../files/file-messages.ts';
import { resolveWithin } from '../files/safe-path.ts';
import { pollingOptions } from '../polling/polling-source.ts';

/** A file up to this size is fetched while the files before it are being sent. */
const PREFETCH_BYTES = 1024 * 1024;

/** Where sinks keep their marks, and the rows that are not yet in a file. */
const OWN_FOLDER = /(^|\/)\.millrace\//;

/** The options that `remoteSource` reads. Spread them into the source's own. */
export const remoteSourceOptions = {
  ...fileFilterOptions,
  ...fileMessageOptions,
  localDir: z
    .string()
    .optional()
    .describe('Where to keep a copy of each file. By default no copy is kept, except with --mode=ref.'),
  stream: z.boolean().default(false).describe('Keep no copy, even with --local-dir.'),
  listOnly: z.boolean().default(false).describe('Send a message about each file, in place of its contents.'),
  deleteRemoteFiles: z
    .boolean()
    .default(false)
    .describe('Delete each file once the broker holds its messages.'),
  ...pollingOptions,
};

type RemoteOptions = z.output<z.ZodObject<typeof remoteSourceOptions>> & DirectoryOptions;

/** What `remoteSource` reads. A `PermanentError` from `read` is about that one file, such as one that is forbidden. */
export interface RemoteDirectory<File extends ListedFile> {
  /** Identifies the directory in the stored positions and in the log. It ends in a slash. */
  url: string;
  /** The value of the header `file_remoteDirectory`. */
  path: string;
  list: () => Promise<File[]>;
  /** Throws `FileChangedError`, at the latest after the last chunk, if the file is not the listed version. */
  read: (file: File) => AsyncIterable<Buffer>;
  /** Must leave a file that has changed. */
  remove: (file: File) => Promise<void>;
  /** The message that --list-only sends. */
  summary: (file: File) => Outgoing;
}

/** Where local copies go, if anywhere. */
function copiesDirectory(
  { mode, localDir, stream, listOnly, deleteRemoteFiles }: RemoteOptions,
  app: string,
) {
  if (listOnly && deleteRemoteFiles)
    invalidOption('With --list-only, files would be deleted unread.', 'Leave out one of them.');
  if (mode !== 'ref' || listOnly) return stream || !localDir ? undefined : resolve(localDir);
  if (stream) invalidOption('--mode=ref names a local copy, and --stream keeps none.', 'Leave out --stream.');
  if (!localDir && deleteRemoteFiles)
    invalidOption('The only copy of each file would be in the temporary directory.', 'Set --local-dir.');
  return resolve(localDir ?? join(tmpdir(), `${app}-supplier`));
}

/** Reads the start of the file now. A small compressed file may turn out large, so the rest is left for later. */
async function prefetch(chunks: AsyncIterable<Buffer>): Promise<AsyncIterable<Buffer>> {
  const rest = chunks[Symbol.asyncIterator]();
  const start: Buffer[] = [];
  for (let size = 0; size <= PREFETCH_BYTES; size += start.at(-1)!.length) {
    const next = await rest.next();
    if (next.done) break;
    start.push(next.value);
  }
  return (async function* () {
    try {
      yield* start;
      yield* { [Symbol.asyncIterator]: () => rest };
    } finally {
      await rest.return?.();
    }
  })();
}

async function saveCopy(path: string, chunks: AsyncIterable<Buffer>): Promise<void> {
  const isWritten = await writeDurably(path, chunks, true).catch((error: NodeJS.ErrnoException) => {
    throw /^E(ISDIR|NOTDIR|NAMETOOLONG)$/.test(error.code ?? '') ? new PermanentError(error.message) : error;
  });
  if (!isWritten) throw new PermanentError(`A file is in the way of ${path}.`);
}

/**
 * Like `fileFilter`, for paths. A filter with a slash in it is matched against the whole path, and any other against
 * its last part.
 *
 * @example
 * ```ts
 * import { remoteFilter } from 'millrace/kit/remote-files';
 *
 * remoteFilter({ filenamePattern: '*.csv' })('daily/orders.csv'); // true
 * ```
 */
export function remoteFilter(options: Parameters<typeof fileFilter>[0]): (name: string) => boolean {
  const passes = fileFilter(options);
  const hasSlash = (options.filenamePattern ?? options.filenameRegex ?? '').replace('[^/', '').includes('/');
  return (name) => !OWN_FOLDER.test(name) && passes(hasSlash ? name : posix.basename(name));
}

/**
 * Makes the handler of a source like `s3` and `sftp`, which must be `stateful`. `app` names the default directory
 * for local copies.
 *
 * @example
 * ```ts
 * import { defineSource, z } from 'millrace';
 * import type { ListedFile } from 'millrace/kit/files';
 * import { type RemoteDirectory, remoteSource, remoteSourceOptions } from 'millrace/kit/remote-files';
 *
 * declare function webdavDirectory(url: string): RemoteDirectory<ListedFile>;
 *
 * export default defineSource({
 *   name: 'webdav',
 *   description: 'Reads the files of a WebDAV folder.',
 *   stateful: true,
 *   options: z.object({ url: z.string(), ...remoteSourceOptions }),
 *   create: (options, context) => remoteSource('webdav', webdavDirectory(options.url), options, context),
 * });
 * ```
 */
export function remoteSource<File extends ListedFile>(
  app: string,
  remote: RemoteDirectory<File>,
  options: RemoteOptions,
  context: AppContext,
): SourceHandler {
  const copies = copiesDirectory(options, app);
  const headersOf = ({ name }: File) => ({
    file_name: posix.basename(name),
    file_relativePath: name,
    file_remoteDirectory: remote.path,
    file_remoteFile: name,
  });

  async function open(file: File): Promise<SourceFile> {
    const [headers, { size }] = [headersOf(file), file];
    if (!copies) {
      const chunks = size <= PREFETCH_BYTES ? await prefetch(remote.read(file)) : remote.read(file);
      return { path: remote.url + file.name, size, headers, read: () => chunks };
    }
    const path = resolveWithin(copies, file.name);
    await saveCopy(path, remote.read(file));
    return {
      path,
      size,
      headers: { ...headers, file_originalFile: path },
      read: () => createReadStream(path),
    };
  }

  function summary(file: File): Outgoing {
    const { payload, headers } = remote.summary(file);
    return { payload, headers: { ...headersOf(file), ...headers } };
  }

  const directory = {
    url: remote.url,
    list: remote.list,
    includes: remoteFilter(options),
    open,
    summary: options.listOnly ? summary : undefined,
    remove: options.deleteRemoteFiles ? remote.remove : undefined,
  };
  context.log.info(`Reading ${remote.url}.`);
  return directorySource(directory, options, context);
}
