// The payloads of a packed record, as one LZ4 block behind its decompressed length.
import { createRequire } from 'node:module';
import { crc32 } from 'node:zlib';
import type * as Lz4 from 'lz4-napi';
import { PermanentError } from '../core/errors.ts';
import type { DeferredBytes } from '../core/message.ts';

/** No block holds more, so no record can make its reader allocate more. */
export const MAX_DECOMPRESSED_BYTES = 1024 * 1024;

let loaded: typeof Lz4 | undefined;
const lz4 = () => (loaded ??= createRequire(import.meta.url)('lz4-napi') as typeof Lz4);

export class CompressedPayloads implements DeferredBytes {
  readonly block: Buffer;
  /** The block's CRC-32. By it a stage can tell that a block is damaged, without decompressing it. */
  readonly checksum: number;
  /** Once decompressed. */
  readonly length: number;
  #bytes: Buffer | undefined;

  constructor(block: Buffer) {
    this.block = block;
    this.checksum = crc32(block);
    this.length = block.readUInt32LE();
  }

  /** It works on another thread. */
  static async of(payloads: Buffer): Promise<CompressedPayloads> {
    return new CompressedPayloads(await lz4().compress(payloads));
  }

  read(): Buffer {
    return (this.#bytes ??= this.#decompress());
  }

  #decompress(): Buffer {
    try {
      const bytes = lz4().uncompressSync(this.block);
      if (bytes.length === this.length) return bytes;
      throw new Error(`They give ${bytes.length} bytes in place of ${this.length}.`);
    } catch (cause) {
      // A library that cannot be loaded is no fault of the record.
      if (!loaded) throw cause;
      throw new PermanentError('The payloads of a packed record do not decompress.', { cause });
    }
  }
}
