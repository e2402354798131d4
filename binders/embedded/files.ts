import { createHash } from 'node:crypto';
import { closeSync, existsSync, fsyncSync, mkdirSync, openSync, statSync } from 'node:fs';
import { dirname, join } from 'node:path';

/** Readable, legal on every file system, and distinct even for names that differ only in case. */
export function fileName(...names: string[]): string {
  const readable = names.join('-').toLowerCase().slice(0, 60);
  const hash = createHash('sha256').update(JSON.stringify(names)).digest('hex').slice(0, 24);
  return `${readable.replace(/[^a-z0-9]/g, '_')}-${hash}`;
}

/** Makes a directory that a power cut cannot take away from under the files committed in it. */
export function makeDirectory(path: string): void {
  const firstMade = mkdirSync(path, { recursive: true });
  if (firstMade === undefined || process.platform === 'win32') return;
  for (let made = path; made.length >= firstMade.length; made = dirname(made)) {
    const parent = openSync(dirname(made), 'r');
    try {
      fsyncSync(parent);
    } finally {
      closeSync(parent);
    }
  }
}

/**
 * A name for a directory's contents, which is another once the directory has been made again, copied or restored.
 * It comes from an empty file that is never written, whose inode and change time no copy keeps.
 */
export function identityOf(directory: string): { name: string; since: number } {
  const path = join(directory, 'identity');
  if (!existsSync(path)) closeSync(openSync(path, 'a'));
  const { ino, ctimeNs, ctimeMs } = statSync(path, { bigint: true });
  const name = createHash('sha256').update(`${ino} ${ctimeNs}`).digest('hex').slice(0, 16);
  return { name, since: Number(ctimeMs) };
}

export function sizeOf(path: string): number {
  return statSync(path, { throwIfNoEntry: false })?.size ?? 0;
}
