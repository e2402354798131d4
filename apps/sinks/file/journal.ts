// A batch is committed by one atomic write of the journal, which holds the marks and all that is to be appended.
// Whoever takes the lock next completes those appends, so a crash neither repeats a line nor takes one back.
//
// The file is a line of JSON, a `Header`, and then the data of each append. It is cut back to that line once the
// appends are on disk.
import { mkdir, open, readdir, readFile, rm, truncate } from 'node:fs/promises';
import { dirname, join, relative, resolve } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { appendDurably, tryLockFile, writeDurably } from '../../../sdk/kit/files/index.ts';

const NEWLINE = 0x0a;
const LOCK_RETRY_MS = 2;
const LOCK_TIMEOUT_MS = 5000;
/** How much another program may have added to a file between a commit and its append. */
const MAX_FOREIGN_BYTES = 16 * 1024 * 1024;

export interface Append {
  path: string;
  /** The length of the file at the commit. */
  start: number;
  data: Buffer;
  lines: boolean;
}

interface Header {
  marks: string;
  /** Each path is relative to the journal, so that it holds wherever the disk is mounted. */
  appends: (Omit<Append, 'data'> & { length: number })[];
}

/** Creates the file, so that a path which cannot be written fails before the commit. */
export async function planAppend(path: string, data: Buffer, lines: boolean): Promise<Append> {
  await mkdir(dirname(path), { recursive: true });
  const file = await open(path, 'a+');
  const { size } = await file.stat().finally(() => file.close());
  return { path, start: size, data, lines };
}

/** What the file has gained since the commit, without the line break that ended an earlier line. */
async function addedSince({ path, start, data, lines }: Append): Promise<Buffer> {
  await mkdir(dirname(path), { recursive: true });
  const file = await open(path, 'a+');
  try {
    const from = Math.max(0, start - 1);
    const length = Math.min((await file.stat()).size - from, data.length + MAX_FOREIGN_BYTES);
    if (length <= 0) return Buffer.alloc(0);
    const { buffer, bytesRead } = await file.read(Buffer.alloc(length), 0, length, from);
    const hasEndedLine = lines && start > 0 && buffer[0] !== NEWLINE && buffer[1] === NEWLINE;
    return buffer.subarray(start - from + Number(hasEndedLine), bytesRead);
  } finally {
    await file.close();
  }
}

/** Appends what is missing of an append that may have been cut short. */
async function complete(append: Append): Promise<void> {
  const { path, data, lines } = append;
  const added = await addedSince(append);
  let same = 0;
  while (same < data.length && data[same] === added[same]) same++;
  const isWhole =
    same === data.length || added.includes(lines ? Buffer.concat([Buffer.of(NEWLINE), data]) : data);
  // Even when nothing is missing, it may not be on disk yet.
  if (isWhole) return appendDurably(path, Buffer.alloc(0), false);
  if (same > 0 && same === added.length) return appendDurably(path, data.subarray(same), false);
  // Another program has written after the cut, so a line that was cut is written anew.
  const kept = lines ? data.subarray(0, same).lastIndexOf(NEWLINE) + 1 : 0;
  await appendDurably(path, data.subarray(kept), lines);
}

/** The journal of one stage, which all its instances share. */
export class Journal {
  readonly directory: string;
  readonly #path: string;
  #hasTidied = false;

  constructor(directory: string) {
    this.directory = directory;
    this.#path = join(directory, 'journal');
  }

  /** The directory is made each time, since it may have been removed together with the output. */
  async tryLock(): Promise<(() => void) | undefined> {
    await mkdir(dirname(this.directory), { recursive: true });
    // The journal holds payloads, and their own files may be private.
    await mkdir(this.directory, { recursive: true, mode: 0o700 });
    return tryLockFile(join(this.directory, 'lock'));
  }

  /** `work` is given the stored marks. Its result takes effect whole, or not at all. */
  async transaction(work: (marks: string) => Promise<{ marks: string; appends: Append[] }>): Promise<void> {
    const release = await this.#lock();
    try {
      const { marks, appends } = await work(await this.#recover());
      const entries = appends.map(({ path, data, ...rest }) => ({
        ...rest,
        path: relative(this.directory, path),
        length: data.length,
      }));
      const header = Buffer.from(`${JSON.stringify({ marks, appends: entries } satisfies Header)}\n`);
      await writeDurably(this.#path, [header, ...appends.map(({ data }) => data)], true);
      for (const { path, data, lines } of appends) await appendDurably(path, data, lines);
      await truncate(this.#path, header.length);
    } finally {
      release();
    }
  }

  async #lock(): Promise<() => void> {
    const deadline = performance.now() + LOCK_TIMEOUT_MS;
    for (; performance.now() < deadline; await sleep(LOCK_RETRY_MS)) {
      const release = await this.tryLock();
      if (release) return release;
    }
    throw new Error('Another instance holds the lock. If it is frozen, end its process.');
  }

  /** Completes the last commit, and gives its marks. */
  async #recover(): Promise<string> {
    await this.#removeDrafts();
    const stored = await readFile(this.#path).catch((error: NodeJS.ErrnoException) => {
      if (error.code !== 'ENOENT') throw error;
    });
    if (!stored) return '';
    const headerBytes = stored.indexOf(NEWLINE) + 1;
    const { marks, appends } = JSON.parse(stored.toString('utf8', 0, headerBytes)) as Header;
    if (stored.length === headerBytes) return marks;
    let at = headerBytes;
    for (const { path, length, ...rest } of appends)
      await complete({
        ...rest,
        path: resolve(this.directory, path),
        data: stored.subarray(at, (at += length)),
      });
    await truncate(this.#path, headerBytes);
    return marks;
  }

  /** A crash in the middle of a commit leaves its hidden draft. */
  async #removeDrafts(): Promise<void> {
    if (this.#hasTidied) return;
    for (const name of await readdir(this.directory))
      if (name.startsWith('.')) await rm(join(this.directory, name), { force: true });
    this.#hasTidied = true;
  }
}
