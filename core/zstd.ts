// Node has zstd only from 22.15. Of these two libraries, one cannot write, and the other cannot read a frame that
// does not state its size, as those of Java and of a pipe do not.
import type { XXHashAPI } from 'xxhash-wasm';

const FRAME_START = 0xfd2fb528;
/** With any last four bits, this starts a frame that decoders skip. */
const SKIPPED_START = 0x184d2a50;
const STEP_BYTES = 64 * 1024;
const BLOCK_HEADER_BYTES = 3;
const CHECKSUM_BYTES = 4;
/** The bit of a frame's fifth byte that says that the frame ends in a checksum. */
const HAS_CHECKSUM = 0x04;
const IS_ONE_SEGMENT = 0x20;
/** A block of this type holds one byte, and its size says how often that repeats. */
const REPEATED_BLOCK = 1;

let xxhash: Promise<XXHashAPI> | undefined;

/** A frame's checksum is the low half of the XXH64 of its content. */
async function startChecksum() {
  const hash = (await (xxhash ??= import('xxhash-wasm').then(({ default: load }) => load()))).create64();
  return {
    update(data: Uint8Array) {
      // The library's memory grows to the largest piece, and never shrinks.
      for (let at = 0; at < data.length; at += STEP_BYTES) hash.update(data.subarray(at, at + STEP_BYTES));
    },
    digest: () => Number(BigInt.asUintN(32, hash.digest())),
  };
}

export async function compressZstd(data: Uint8Array): Promise<Buffer> {
  const { Zstd } = await import('@hpcc-js/wasm-zstd');
  return Buffer.from((await Zstd.load()).compress(data));
}

/** Adds the checksum of `data` to the frame that `compressZstd` made of it. The library cannot write one. */
export async function withChecksum(frame: Buffer, data: Uint8Array): Promise<Buffer> {
  const checksum = await startChecksum();
  checksum.update(data);
  const checked = Buffer.concat([frame], frame.length + CHECKSUM_BYTES);
  checked[4]! |= HAS_CHECKSUM;
  checked.writeUInt32LE(checksum.digest(), frame.length);
  return checked;
}

/** Gives the bytes of a stream in pieces of the sizes that are asked for. */
class Input {
  readonly #chunks: AsyncGenerator<Buffer>;
  #held: Buffer = Buffer.alloc(0);

  constructor(chunks: Iterable<Buffer> | AsyncIterable<Buffer>) {
    this.#chunks = (async function* () {
      yield* chunks;
    })();
  }

  async has(size: number): Promise<boolean> {
    if (this.#held.length >= size) return true;
    const parts = this.#held.length > 0 ? [this.#held] : [];
    for (let length = this.#held.length; length < size; length += parts.at(-1)!.length) {
      const next = await this.#chunks.next();
      if (next.done) return false;
      parts.push(next.value);
    }
    this.#held = parts.length === 1 ? parts[0]! : Buffer.concat(parts);
    return true;
  }

  async take(size: number): Promise<Buffer> {
    if (!(await this.has(size))) throw new Error('It ends inside a frame.');
    const taken = this.#held.subarray(0, size);
    this.#held = this.#held.subarray(size);
    return taken;
  }

  async close(): Promise<void> {
    await this.#chunks.return(undefined);
  }
}

/** The decoder checks neither a frame's size nor its checksum, and does not say where a frame ends (RFC 8878, 3.1). */
async function* inflateFrame(input: Input, start: Buffer): AsyncGenerator<Buffer> {
  const { Decompress } = await import('fzstd');
  const flags = (await input.take(1))[0]!;
  const windowBytes = flags & IS_ONE_SEGMENT ? 0 : 1;
  const sizeAt = windowBytes + [0, 1, 2, 4][flags & 3]!;
  const sizeBytes = [1 - windowBytes, 2, 4, 8][flags >> 6]!;
  const checksum = flags & HAS_CHECKSUM ? await startChecksum() : undefined;
  const pieces: Buffer[] = [];
  let size = 0;
  const decoder = new Decompress((piece) => {
    size += piece.length;
    checksum?.update(piece);
    if (piece.length > 0) pieces.push(Buffer.from(piece));
  });

  // Each step ends in the header of the next block, or in the checksum.
  let step = await input.take(sizeAt + sizeBytes + BLOCK_HEADER_BYTES);
  const statedSize =
    step.subarray(sizeAt, sizeAt + sizeBytes).reduceRight((sum, byte) => sum * 256 + byte, 0) +
    (sizeBytes === 2 ? 256 : 0);
  decoder.push(Buffer.concat([start, Buffer.of(flags), step]));
  for (let isLast = false; !isLast;) {
    const header = step.readUIntLE(step.length - BLOCK_HEADER_BYTES, BLOCK_HEADER_BYTES);
    isLast = (header & 1) === 1;
    const blockBytes = ((header >> 1) & 3) === REPEATED_BLOCK ? 1 : header >> 3;
    step = await input.take(blockBytes + (!isLast ? BLOCK_HEADER_BYTES : checksum ? CHECKSUM_BYTES : 0));
    decoder.push(step, isLast);
    if (isLast && sizeBytes > 0 && size !== statedSize) throw new Error('A frame has the wrong size.');
    if (isLast && checksum && step.readUInt32LE(blockBytes) !== checksum.digest())
      throw new Error('A frame has the wrong checksum.');
    yield* pieces.splice(0);
  }
}

/** Reads any number of frames, and yields a block at a time, so that the caller can stop at its own limit. */
export async function* inflateZstd(chunks: Iterable<Buffer> | AsyncIterable<Buffer>): AsyncGenerator<Buffer> {
  const input = new Input(chunks);
  try {
    while (await input.has(1)) {
      const start = await input.take(4);
      if (start.readUInt32LE() === FRAME_START) yield* inflateFrame(input, start);
      else if (start.readUInt32LE() >>> 4 !== SKIPPED_START >>> 4) throw new Error('It is not a zstd frame.');
      else
        for (let left = (await input.take(4)).readUInt32LE(); left > 0; left -= STEP_BYTES)
          await input.take(Math.min(left, STEP_BYTES));
    }
  } finally {
    await input.close();
  }
}
