// Reads an AMQP message as one record, or as several if a Spring producer has batched them.
import { gunzipSync, inflateRawSync, inflateSync, type ZlibOptions } from 'node:zlib';
import type { Message as AmqpMessage } from 'amqplib';
import { withMark } from '../../core/marks/marked-record.ts';
import { MARK_HEADER } from '../../core/marks/record-mark.ts';
import { Message } from '../../core/message.ts';
import { BATCH_HEADER, headersOf, keyOf } from './properties.ts';

export const MAX_INFLATED_BYTES = 64 * 1024 * 1024;
export const MAX_BATCH_PARTS = 100_000;

const ZIP_SIGNATURE = 0x04034b50;
const ZIP_HEADER_BYTES = 30;

/** Spring writes an archive with one deflated entry. */
function unzip(body: Buffer, options: ZlibOptions): Buffer {
  if (body.readUInt32LE(0) !== ZIP_SIGNATURE) throw new Error('not a zip archive');
  const nameAndExtraBytes = body.readUInt16LE(26) + body.readUInt16LE(28);
  return inflateRawSync(body.subarray(ZIP_HEADER_BYTES + nameAndExtraBytes), options);
}

const INFLATERS = new Map<string, (body: Buffer, options: ZlibOptions) => Buffer>([
  ['gzip', gunzipSync],
  ['deflate', inflateSync],
  ['zip', unzip],
]);

function inflate(body: Buffer, contentEncoding: string): Buffer {
  const encoding = contentEncoding.split(/[,:]/, 1)[0]!.trim().toLowerCase();
  try {
    return INFLATERS.get(encoding)?.(body, { maxOutputLength: MAX_INFLATED_BYTES }) ?? body;
  } catch (cause) {
    throw new Error(
      (cause as NodeJS.ErrnoException).code === 'ERR_BUFFER_TOO_LARGE'
        ? `The body inflates to more than the limit of ${MAX_INFLATED_BYTES} bytes.`
        : `The content encoding is ${encoding}, but the body cannot be inflated.`,
      { cause },
    );
  }
}

/** Inflates and splits the body. Throws if it is malformed or over a limit, which no retry will change. */
export function readRecords({ content, properties }: Pick<AmqpMessage, 'content' | 'properties'>): Message[] {
  const body = properties.contentEncoding ? inflate(content, properties.contentEncoding) : content;
  const headers = headersOf(properties);
  const key = keyOf(properties);
  if (properties.headers?.[BATCH_HEADER] !== 'lengthHeader4')
    return [withMark(new Message(body, headers, key), properties.headers?.[MARK_HEADER])];

  const parts: Message[] = [];
  for (let at = 0; at < body.length;) {
    const start = at + 4;
    at = start > body.length ? start : start + body.readUInt32BE(at);
    if (at > body.length) throw new Error(`Part ${parts.length + 1} of a Spring batch is cut short.`);
    if (parts.push(new Message(body, headers, key, start, at)) > MAX_BATCH_PARTS) {
      throw new Error(`A Spring batch has more than the limit of ${MAX_BATCH_PARTS} parts.`);
    }
  }
  return parts;
}
