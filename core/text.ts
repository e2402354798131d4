// All decoding of bytes to text goes through this file. Invalid bytes are refused, and never become U+FFFD.
import { getBOMEncoding } from '@exodus/bytes/encoding-lite.js';
import { PermanentError } from './errors.ts';

/** The remedy for undecodable bytes when only their sender can declare the character set. */
const NAME_IT_IN_THE_TYPE =
  'Name its character set in the content type, as in text/plain;charset=windows-1252, or with --charset at the source.';

/** Decodes the chunks of one text in their order. The last call has `isLast`. */
export type ChunkDecoder = ((chunk: Uint8Array, isLast: boolean) => string) & { encoding: string };

/** Skips a byte order mark. Throws a `PermanentError`, which ends in `remedy` if the bytes are at fault. */
export function strictDecoder(charset: string, remedy = NAME_IT_IN_THE_TYPE): ChunkDecoder {
  let decoder: InstanceType<typeof TextDecoder>;
  try {
    decoder = new TextDecoder(charset, { fatal: true });
  } catch (cause) {
    throw new PermanentError(`The content type names an unknown character set, "${charset}".`, { cause });
  }
  const decode = (chunk: Uint8Array, isLast: boolean) => {
    try {
      // Without `stream`, Node 20 and 22 read windows-1252 as Latin-1, which has no € and no typographic quotes.
      return decoder.decode(chunk, { stream: true }) + (isLast ? decoder.decode() : '');
    } catch {
      throw new PermanentError(`This is not ${decoder.encoding} text. ${remedy}`);
    }
  };
  return Object.assign(decode, { encoding: decoder.encoding });
}

/** Decodes a whole text. A byte order mark wins over `charset`, and is left out. */
export function decodeText(bytes: Uint8Array, charset = 'utf-8', remedy?: string): string {
  return strictDecoder(getBOMEncoding(bytes) ?? charset, remedy)(bytes, true);
}

interface NodeBuffer {
  toString(encoding: 'utf8', start: number, end: number): string;
}

/** Undefined in a browser. */
export const NodeBuffer = (globalThis as { Buffer?: unknown }).Buffer as
  | ((abstract new () => NodeBuffer) & { alloc(size: number): Uint8Array })
  | undefined;
const lenient = new TextDecoder('utf-8', { ignoreBOM: true });

/** Decodes a range that should be UTF-8, several times faster than `decodeText`. A UTF-8 byte order mark stays. */
export function decodeUtf8(bytes: Uint8Array, start = 0, end = bytes.length): string {
  const text =
    NodeBuffer && bytes instanceof NodeBuffer
      ? (bytes as NodeBuffer).toString('utf8', start, end)
      : lenient.decode(bytes.subarray(start, end));
  if (!text.includes('\ufffd')) return text;
  // The sender may have written U+FFFD itself, so only the strict decoder can tell.
  const checked = decodeText(bytes.subarray(start, end));
  return text.startsWith('\ufeff') ? text : checked;
}

/** For logs and error messages, which must not fail. If the bytes are not UTF-8, those past ASCII show as `\xNN`. */
export function displayBytes(bytes: Uint8Array): string {
  try {
    return decodeUtf8(bytes);
  } catch {
    let text = '';
    for (const byte of bytes) text += byte < 0x80 ? String.fromCharCode(byte) : `\\x${byte.toString(16)}`;
    return text;
  }
}

/**
 * `text.charCodeAt(at)`, for a loop. V8 has many kinds of string, and where it has met over four of them it looks the
 * method up anew for each character.
 */
export const codeAt = (text: string, at: number): number => String.prototype.charCodeAt.call(text, at);

/** Whether the text is free of unpaired surrogates, which UTF-8 cannot encode. */
export const isWellFormed = (text: string) => (text as string & { isWellFormed(): boolean }).isWellFormed();

export function checkWellFormed(text: string): string {
  if (isWellFormed(text)) return text;
  throw new PermanentError(
    'The text holds half of a character, such as an emoji that was cut in two. Cut it at another place.',
  );
}
