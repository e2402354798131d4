// Node has zstd only from 22.15. Of these two libraries, one cannot write, and the other cannot read a frame that
// does not state its size, as those of Java and of a pipe do not.

/** The decoder is fed this much at a time, which inflates to 64 MiB at most. */
const STEP_BYTES = 2048;

export async function compressZstd(data: Uint8Array): Promise<Buffer> {
  const { Zstd } = await import('@hpcc-js/wasm-zstd');
  return Buffer.from((await Zstd.load()).compress(data));
}

/** Reads any number of frames, and yields small pieces, so that the caller can stop at its own limit. */
export async function* inflateZstd(chunks: Iterable<Buffer> | AsyncIterable<Buffer>): AsyncGenerator<Buffer> {
  const { Decompress } = await import('fzstd');
  const pieces: Buffer[] = [];
  const stream = new Decompress((piece) => piece.length > 0 && pieces.push(Buffer.from(piece)));
  // The last step is held back, since the decoder must be told that it is the last to notice a cut frame.
  let held: Buffer | undefined;
  for await (const chunk of chunks) {
    for (let at = 0; at < chunk.length; at += STEP_BYTES) {
      if (held) stream.push(held);
      held = chunk.subarray(at, at + STEP_BYTES);
      for (const piece of pieces.splice(0)) yield piece;
    }
  }
  if (held) stream.push(held, true);
  yield* pieces;
}
