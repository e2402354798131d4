// Writes that are on disk, directory entry included, when they resolve.
import { randomUUID } from 'node:crypto';
import { link, mkdir, open, rename, rm, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';

const NEWLINE = 0x0a;

async function syncDirectory(path: string): Promise<void> {
  if (process.platform === 'win32') return;
  const directory = await open(path, 'r');
  await directory.sync().finally(() => directory.close());
}

/**
 * The file is opened for each batch, so that one which was moved or deleted is made anew. With `lines`, a last
 * line that a crash cut short is ended first, so that it cannot spoil the next.
 */
export async function appendDurably(path: string, data: Buffer, lines: boolean): Promise<void> {
  await mkdir(dirname(path), { recursive: true });
  const file = await open(path, 'a+');
  try {
    const stats = await file.stat();
    if (lines && stats.size > 0) {
      const { buffer } = await file.read(Buffer.alloc(1), 0, 1, stats.size - 1);
      if (buffer[0] !== NEWLINE) await file.write('\n');
    }
    // One call where it can be, so that the lines of several writers do not mix.
    for (let written = 0; written < data.length;) written += (await file.write(data, written)).bytesWritten;
    if (stats.isFile()) await file.datasync();
    if (stats.isFile() && stats.size === 0) await syncDirectory(dirname(path));
  } finally {
    await file.close();
  }
}

/** The file appears whole or not at all. Returns false if it exists and may not be replaced. */
export async function writeDurably(
  path: string,
  data: Buffer | AsyncIterable<Uint8Array>,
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
