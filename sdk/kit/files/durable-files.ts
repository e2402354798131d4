// File writes that survive a power cut once they have resolved.
import { randomUUID } from 'node:crypto';
import { type FileHandle, link, mkdir, open, rename, rm, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';

const NEWLINE = 0x0a;

async function syncDirectory(path: string): Promise<void> {
  if (process.platform === 'win32') return;
  const directory = await open(path, 'r');
  await directory.sync().finally(() => directory.close());
}

/** If the disk fills up half-way, the part that was written is removed, unless another writer has added to it. */
async function writeWhole(file: FileHandle, data: Buffer, start: number): Promise<void> {
  let written = 0;
  try {
    // Normally this is one system call, so that the lines of several writers do not mix.
    while (written < data.length) written += (await file.write(data, written)).bytesWritten;
  } catch (error) {
    if (written > 0 && (await file.stat()).size === start + written) await file.truncate(start);
    throw error;
  }
}

/**
 * Appends to a file, creating it and its directory if need be, and resolves once the data is on disk. The file is
 * opened for each call, so one that was rotated away is created again. With `lines`, a line break is first added to a
 * file that does not end in one.
 *
 * @example
 * ```ts
 * import { appendDurably } from 'millrace/kit/files';
 *
 * await appendDurably('/data/audit.log', Buffer.from('first\nsecond\n'), true);
 * ```
 */
export async function appendDurably(path: string, data: Buffer, lines: boolean): Promise<void> {
  await mkdir(dirname(path), { recursive: true });
  const file = await open(path, 'a+');
  try {
    const stats = await file.stat();
    if (lines && stats.size > 0) {
      const { buffer } = await file.read(Buffer.alloc(1), 0, 1, stats.size - 1);
      if (buffer[0] !== NEWLINE) data = Buffer.concat([Buffer.of(NEWLINE), data]);
    }
    await writeWhole(file, data, stats.size);
    if (stats.isFile()) await file.datasync();
    if (stats.isFile() && stats.size === 0) await syncDirectory(dirname(path));
  } finally {
    await file.close();
  }
}

/**
 * Writes a file under a temporary name and then renames it, so that it appears whole or not at all. Resolves once it
 * is on disk: to true, or to false if the file exists and `replace` is false.
 *
 * @example
 * ```ts
 * import { writeDurably } from 'millrace/kit/files';
 *
 * await writeDurably('/data/status.json', Buffer.from('{"ok":true}'), true);
 * ```
 */
export async function writeDurably(
  path: string,
  data: Buffer | Iterable<Uint8Array> | AsyncIterable<Uint8Array>,
  replace: boolean,
): Promise<boolean> {
  const directory = dirname(path);
  const draft = join(directory, `.${randomUUID()}.writing`);
  await mkdir(directory, { recursive: true });
  try {
    const file = await open(draft, 'wx');
    await writeFile(file, data)
      .then(() => file.datasync())
      .finally(() => file.close());
    await (replace ? rename(draft, path) : link(draft, path));
    await syncDirectory(directory);
    return true;
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code === 'EEXIST') return false;
    throw error;
  } finally {
    await rm(draft, { force: true });
  }
}
