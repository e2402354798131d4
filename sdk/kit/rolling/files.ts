// Turns a sealed roll into its files.
import { appendFile, mkdtemp, open, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { compress } from '../../../formats/compression/index.ts';
import { writeParquet } from '../../../formats/parquet/index.ts';
import { chunksOf, type SealedRoll, type Spool } from './spool.ts';

/** How much of a roll is held in memory while it is sorted by folder. */
const SORTING_BYTES = 8 * 1024 ** 2;

/** The rows of one folder, in a temporary file. */
interface Sorted {
  path: string;
  /** Of the pieces that were appended, each of which holds whole lines. */
  lengths: number[];
  waiting: Buffer[];
}

async function sortByFolder(spool: Spool, roll: SealedRoll, directory: string): Promise<Map<string, Sorted>> {
  const folders = new Map<string, Sorted>();
  let held = 0;
  const flush = async () => {
    for (const { path, lengths, waiting } of folders.values()) {
      if (waiting.length === 0) continue;
      const piece = Buffer.concat(waiting.splice(0));
      lengths.push(piece.length);
      await appendFile(path, piece);
    }
    held = 0;
  };
  for (const chunk of chunksOf(roll)) {
    const parts = await spool.read(chunk);
    if (!parts)
      throw new Error(
        `${spool.url}${chunk} is gone. Put it back, or remove its folder to go on without its rows.`,
      );
    for (const [folder, rows] of parts) {
      if (!folders.has(folder))
        folders.set(folder, { path: join(directory, String(folders.size)), lengths: [], waiting: [] });
      folders.get(folder)!.waiting.push(rows);
      held += rows.length;
    }
    if (held > SORTING_BYTES) await flush();
  }
  await flush();
  return folders;
}

async function* piecesOf({ path, lengths }: Sorted): AsyncGenerator<Buffer> {
  const file = await open(path);
  try {
    for (const length of lengths) yield (await file.read(Buffer.allocUnsafe(length), 0, length)).buffer;
  } finally {
    await file.close();
  }
}

async function encode(pieces: AsyncIterable<Buffer>, { layout, columns }: SealedRoll): Promise<Buffer> {
  const { format, compression } = layout;
  if (format === 'parquet') return writeParquet(pieces, columns!, compression);
  const parts: Buffer[] = [];
  for await (const piece of pieces) parts.push(compression ? await compress(piece, compression) : piece);
  return Buffer.concat(parts);
}

export async function* filesOf(
  spool: Spool,
  roll: SealedRoll,
): AsyncGenerator<[folder: string, data: Buffer]> {
  const directory = await mkdtemp(join(process.env.MILLRACE_WORK_DIR ?? tmpdir(), 'millrace-roll-'));
  try {
    for (const [folder, sorted] of await sortByFolder(spool, roll, directory))
      yield [folder, await encode(piecesOf(sorted), roll)];
  } finally {
    await rm(directory, { recursive: true, force: true });
  }
}
