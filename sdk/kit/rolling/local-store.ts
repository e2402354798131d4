import { hash } from 'node:crypto';
import { mkdir, readFile, rm } from 'node:fs/promises';
import { dirname, join, sep } from 'node:path';
import { retry } from '../../../core/retry.ts';
import { writeDurably } from '../files/durable-files.ts';
import { tryLockFile } from '../files/file-lock.ts';
import type { FileStore } from './spool.ts';

const LOCK_BACKOFF = { initialDelayMs: 2, multiplier: 1, maxDelayMs: 2 };
const LOCK_ATTEMPTS = 2000;

class LockedError extends Error {}

async function lock(path: string): Promise<() => void> {
  const release = await tryLockFile(path);
  if (release) return release;
  throw new LockedError('Another instance holds the lock. If it is frozen, end its process.');
}

/**
 * A directory of this machine as a `FileStore`.
 *
 * @example
 * ```ts
 * import { localStore } from 'millrace/kit/rolling';
 *
 * await localStore('/data/lake').write('_SUCCESS', Buffer.alloc(0), true);
 * ```
 */
export function localStore(directory: string): FileStore {
  const contentOf = (name: string) =>
    readFile(join(directory, name)).catch((error: NodeJS.ErrnoException) =>
      error.code === 'ENOENT' ? undefined : Promise.reject(error),
    );
  const read: FileStore['read'] = async (name) => {
    const data = await contentOf(name);
    // Only the head's version is ever asked for, and a chunk is too large to digest for nothing.
    return (
      data && {
        data,
        get version() {
          return hash('sha256', data);
        },
      }
    );
  };
  return {
    url: join(directory, sep),
    read,
    write: (name, data, replace) => writeDurably(join(directory, name), data, replace),
    remove: (name) => rm(join(directory, name), { force: true }),
    async swap(name, data, version) {
      const path = join(directory, name);
      await mkdir(dirname(path), { recursive: true });
      const release = await retry(() => lock(`${path}.lock`), {
        when: (error, failures) => error instanceof LockedError && failures < LOCK_ATTEMPTS,
        backoff: LOCK_BACKOFF,
      });
      try {
        if ((await read(name))?.version !== version) return undefined;
        await writeDurably(path, data, true);
        return hash('sha256', data);
      } finally {
        release();
      }
    },
  };
}
