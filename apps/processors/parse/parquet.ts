// Reads a Parquet file that came as one message.
import { readParquet } from '../../../formats/parquet/index.ts';
import { type Message, PermanentError } from '../../../sdk/index.ts';
import type { Results } from './reader.ts';
import { fileOf } from './results.ts';

/** All rows of a message are held in memory at once. */
const MAX_ROWS_MIB = 256;

export async function readParquetMessage(message: Message, results: Results): Promise<void> {
  // A source with --mode=lines has made rows of the file already.
  if (message.contentType === 'text/plain' && fileOf(message).endsWith('.parquet'))
    return results.row(message.text());
  let size = 0;
  for await (const rows of readParquet([message.bytes()], fileOf(message))) {
    for (const row of rows) {
      size += row.length;
      results.row(row);
    }
    if (size > MAX_ROWS_MIB * 1024 ** 2)
      throw new PermanentError(
        `Its rows are over ${MAX_ROWS_MIB} MiB as JSON. Give the source --mode=lines, and leave out parse.`,
      );
  }
}
