// Files that are compressed with gzip or zstd.
import { pipeline } from 'node:stream';
import { promisify } from 'node:util';
import { PermanentError } from '../../core/errors.ts';
import { compressZstd, inflateZstd, withChecksum } from '../../core/zstd.ts';

/** A way to compress a file. */
export type Compression = 'gzip' | 'zstd';

const SUFFIXES = { gzip: '.gz', zstd: '.zst' };
const CHUNK_BYTES = 256 * 1024;
const GZIP_START = 0x1f8b08;
const ZSTD_START = 0x28b52ffd;
/** A frame that decoders skip. `pzstd` starts its files with one. */
const ZSTD_SKIPPED_START = 0x502a4d18;

/**
 * A file's name with the suffix of its compression, unless it has that already or there is none.
 *
 * @example
 * ```ts
 * import { compressedName } from 'millrace/formats/compression';
 *
 * compressedName('orders.jsonl', 'zstd'); // orders.jsonl.zst
 * ```
 */
export function compressedName(name: string, compression: Compression | undefined): string {
  return !compression || name.endsWith(SUFFIXES[compression]) ? name : name + SUFFIXES[compression];
}

/**
 * The compression that a file's first four bytes show, if any.
 *
 * @example
 * ```ts
 * import { readFileSync } from 'node:fs';
 * import { compressionOf } from 'millrace/formats/compression';
 *
 * compressionOf(readFileSync('access.log.gz')); // 'gzip'
 * ```
 */
export function compressionOf(head: Buffer): Compression | undefined {
  const start = head.length < 4 ? 0 : head.readUInt32BE(0);
  if (start >>> 8 === GZIP_START) return 'gzip';
  return start === ZSTD_START || start === ZSTD_SKIPPED_START ? 'zstd' : undefined;
}

/**
 * Compresses bytes. Results may be appended to one another, and then decompress as one file.
 *
 * @example
 * ```ts
 * import { appendFileSync } from 'node:fs';
 * import { compress } from 'millrace/formats/compression';
 *
 * appendFileSync('audit.log.zst', await compress(Buffer.from('a line\n'), 'zstd'));
 * ```
 */
export async function compress(data: Buffer, compression: Compression): Promise<Buffer> {
  if (compression === 'zstd') return withChecksum(await compressZstd(data), data);
  return promisify((await import('node:zlib')).gzip)(data);
}

/** Node takes a zero after a member for padding and ends there, even if more members follow. */
async function* inflateGzip(chunks: AsyncGenerator<Buffer>): AsyncGenerator<Buffer> {
  const gunzip = (await import('node:zlib')).createGunzip({ chunkSize: CHUNK_BYTES });
  let [length, dataEnd] = [0, 0];
  async function next() {
    const result = await chunks.next();
    if (result.done) return undefined;
    const last = result.value.findLastIndex((byte) => byte !== 0);
    if (last >= 0) dataEnd = length + last + 1;
    length += result.value.length;
    return result.value;
  }
  async function* input() {
    for (let chunk; (chunk = await next());) yield chunk;
  }
  try {
    yield* pipeline(input(), gunzip, () => {});
    while (await next());
    if (dataEnd > gunzip.bytesWritten) throw new Error('Data follows a run of zeros.');
  } finally {
    await chunks.return(undefined);
  }
}

/**
 * Decompresses a file piece by piece. It throws a `PermanentError` if the file is damaged or cut short.
 *
 * @example
 * ```ts
 * import { createReadStream } from 'node:fs';
 * import { decompress } from 'millrace/formats/compression';
 *
 * for await (const piece of decompress(createReadStream('access.log.gz'), 'gzip')) process.stdout.write(piece);
 * ```
 */
export async function* decompress(
  chunks: Iterable<Buffer> | AsyncIterable<Buffer>,
  compression: Compression,
): AsyncGenerator<Buffer> {
  let readError: unknown;
  async function* input() {
    try {
      yield* chunks;
    } catch (error) {
      throw (readError = error);
    }
  }
  try {
    yield* (compression === 'zstd' ? inflateZstd : inflateGzip)(input());
  } catch (cause) {
    if (cause === readError) throw cause;
    throw new PermanentError(`Its ${compression} data is damaged or cut short. Copy it again.`, { cause });
  }
}
