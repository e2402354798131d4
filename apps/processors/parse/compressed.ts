// A message that is a whole compressed file.
import { type Compression, compressionOf, decompress } from '../../../formats/compression/index.ts';
import { type Message, PermanentError } from '../../../sdk/index.ts';

/** All rows of a message are held in memory at once. */
const MAX_INFLATED_MIB = 128;

async function inflated(message: Message, compression: Compression): Promise<Message> {
  const pieces: Buffer[] = [];
  let size = 0;
  for await (const piece of decompress([message.bytes()], compression)) {
    if ((size += piece.length) > MAX_INFLATED_MIB * 1024 ** 2)
      throw new PermanentError(`It inflates to over ${MAX_INFLATED_MIB} MiB. Give the source --mode=lines.`);
    pieces.push(piece);
  }
  return message.with({ payload: Buffer.concat(pieces) });
}

/** Calls `read` with the message, which is first decompressed if need be. */
export function whenInflated<Rows>(
  message: Message,
  read: (message: Message) => Rows | Promise<Rows>,
): Rows | Promise<Rows> {
  const isText = message.contentType === 'text/plain' || typeof message.body === 'string';
  const compression = isText ? undefined : compressionOf(message.bytes());
  return compression ? inflated(message, compression).then(read) : read(message);
}
