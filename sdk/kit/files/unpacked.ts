import { compressionOf, decompress } from '../../../formats/compression/index.ts';
import { isParquet, readParquet } from '../../../formats/parquet/read.ts';

/** Enough to tell the kinds of file apart. */
const HEAD_BYTES = 5;

/** The text of a file: decompressed, or with a line of JSON for each row of Parquet. No text starts as those do. */
export async function* unpacked(file: AsyncIterable<Buffer>, path: string): AsyncGenerator<Buffer> {
  const rest = file[Symbol.asyncIterator]();
  try {
    let head: Buffer = Buffer.alloc(0);
    while (head.length < HEAD_BYTES && !head.includes('\n')) {
      const next = await rest.next();
      if (next.done) break;
      head = head.length === 0 ? next.value : Buffer.concat([head, next.value]);
    }
    const chunks = (async function* () {
      yield head;
      yield* { [Symbol.asyncIterator]: () => rest };
    })();
    const compression = compressionOf(head);
    if (!isParquet(head)) yield* compression ? decompress(chunks, compression) : chunks;
    else for await (const rows of readParquet(chunks, path)) yield Buffer.from(`${rows.join('\n')}\n`);
  } finally {
    await rest.return?.();
  }
}
