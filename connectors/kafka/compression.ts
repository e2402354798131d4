import { promisify } from 'node:util';
import type { KafkaOptions } from '../../core/link.ts';
import { compressZstd, inflateZstd } from '../../core/zstd.ts';

export type Compression = NonNullable<KafkaOptions['compression']>;

/** In the order of their numbers in a record batch. */
export const COMPRESSIONS: readonly Compression[] = ['none', 'gzip', 'snappy', 'lz4', 'zstd'];
export const MAX_INFLATED_BYTES = 128 * 1024 * 1024;

interface Codec {
  compress(data: Buffer): Buffer | Promise<Buffer>;
  /** Yields pieces, or checks the size first, so that an oversize batch is refused before it fills the memory. */
  inflate(data: Buffer): Iterable<Buffer> | AsyncIterable<Buffer>;
}

function checkInflated(bytes: number): void {
  if (bytes > MAX_INFLATED_BYTES) throw new Error(`it inflates to more than ${MAX_INFLATED_BYTES} bytes`);
}

const XERIAL_MAGIC = Buffer.from('\x82SNAPPY\0', 'latin1');
const XERIAL_HEADER_BYTES = 16;

/** Java frames its snappy blocks, and other clients send a single bare one. */
function* snappyBlocks(data: Buffer): Iterable<Buffer> {
  if (!data.subarray(0, XERIAL_MAGIC.length).equals(XERIAL_MAGIC)) return yield data;
  for (let at = XERIAL_HEADER_BYTES; at < data.length;) {
    const end = at + 4 + data.readUInt32BE(at);
    yield data.subarray(at + 4, end);
    at = end;
  }
}

/** A snappy block starts with the size that it inflates to. */
function snappySize(block: Buffer): number {
  let size = 0;
  for (const [at, byte] of block.subarray(0, 5).entries()) {
    size += (byte & 127) * 128 ** at;
    if (byte < 128) break;
  }
  return size;
}

const Lz4Flag = { dictionary: 1, contentSize: 8, blockChecksum: 16 } as const;
const LZ4_MAX_RATIO = 255;

/** An upper bound on the inflated size of an LZ4 frame, from the lengths of its blocks. */
function lz4Bound(frame: Buffer): number {
  const flags = frame.readUInt8(4);
  const blockBytes = 2 ** (8 + 2 * ((frame.readUInt8(5) >> 4) & 7));
  let at = 7 + (flags & Lz4Flag.contentSize ? 8 : 0) + (flags & Lz4Flag.dictionary ? 4 : 0);
  let bound = 0;
  for (let head = frame.readInt32LE(at); head !== 0; head = frame.readInt32LE(at)) {
    // The top bit marks a block that is stored as it is.
    const length = head & 0x7fffffff;
    bound += head < 0 ? length : Math.min(blockBytes, LZ4_MAX_RATIO * length);
    at += 4 + length + (flags & Lz4Flag.blockChecksum ? 4 : 0);
  }
  return bound;
}

const CODECS: Record<Exclude<Compression, 'none'>, () => Promise<Codec>> = {
  async gzip() {
    const { gzip, createGunzip } = await import('node:zlib');
    return {
      compress: promisify(gzip),
      inflate: (data) => createGunzip({ chunkSize: 256 * 1024 }).end(data),
    };
  },
  async snappy() {
    const { compressSync, uncompressSync } = await import('snappy');
    return {
      compress: (data) => compressSync(data),
      *inflate(data) {
        for (const block of snappyBlocks(data)) {
          checkInflated(snappySize(block));
          yield uncompressSync(block) as Buffer;
        }
      },
    };
  },
  async lz4() {
    const { compressFrameSync, decompressFrameSync } = await import('lz4-napi');
    return {
      compress: (data) => compressFrameSync(data),
      inflate(data) {
        checkInflated(lz4Bound(data));
        return [decompressFrameSync(data)];
      },
    };
  },
  zstd: async () => ({ compress: compressZstd, inflate: (data) => inflateZstd([data]) }),
};

export async function compress(compression: Exclude<Compression, 'none'>, data: Buffer): Promise<Buffer> {
  return (await CODECS[compression]()).compress(data);
}

export async function inflate(compression: Exclude<Compression, 'none'>, data: Buffer): Promise<Buffer> {
  const pieces: Buffer[] = [];
  let bytes = 0;
  for await (const piece of (await CODECS[compression]()).inflate(data)) {
    checkInflated((bytes += piece.length));
    pieces.push(piece);
  }
  return pieces.length === 1 ? pieces[0]! : Buffer.concat(pieces);
}
