import type { Message } from '../core/message.ts';
import { CompressedPayloads, MAX_DECOMPRESSED_BYTES } from './compressed-payloads.ts';
import { compressiblePayloads, withCompressed } from './packed.ts';

/** Less than this is what a quiet stream sends, and should not wait for another thread. */
const MIN_BYTES = 16 * 1024;
/** Of their size. Payloads that shrink less cost more to compress than the broker saves. */
const MAX_SHARE = 0.6;
const MAX_SKIPPED = 64;

/** Compresses a link's packed records for as long as that pays, and otherwise tries ever more seldom. */
export class Compressor {
  #misses = 0;
  #toSkip = 0;

  /** Replaces records by compressed ones. Undefined if there is none to try, so that nothing need wait. */
  compress(records: Message[]): Promise<unknown> | undefined {
    const tries = records.flatMap((record, at) => {
      const payloads = record.size < MIN_BYTES ? undefined : compressiblePayloads(record);
      if (!payloads || payloads.length < MIN_BYTES || payloads.length > MAX_DECOMPRESSED_BYTES) return [];
      if (this.#toSkip-- > 0) return [];
      return CompressedPayloads.of(payloads).then((compressed) => {
        const pays = compressed.block.length <= MAX_SHARE * payloads.length;
        this.#misses = pays ? 0 : this.#misses + 1;
        this.#toSkip = Math.min(MAX_SKIPPED, 2 ** this.#misses - 1);
        if (pays) records[at] = withCompressed(record, compressed);
      });
    });
    return tries.length > 0 ? Promise.all(tries) : undefined;
  }
}
