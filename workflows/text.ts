// Reads text files in UTF-8, or in the encoding that a byte order mark or a setting names.
import { createReadStream, createWriteStream, readFileSync, statSync } from 'node:fs';
import { buffer } from 'node:stream/consumers';
import { pipeline } from 'node:stream/promises';
import { getBOMEncoding } from '@exodus/bytes/encoding-lite.js';
import { describeError } from '../core/diagnostic.ts';
import { decodeText, strictDecoder } from '../core/text.ts';
import { problem } from './problem.ts';

const MAX_TEXT_BYTES = 8 * 1024 ** 2;

export const readHead = (path: string, bytes: number) => buffer(createReadStream(path, { end: bytes - 1 }));

/** Runs a step of decoding, and names the file if its bytes are not valid. */
export function decoding(path: string, decode: () => string): string {
  try {
    return decode();
  } catch (error) {
    const remedy =
      'Save it as UTF-8. A CSV source can also name its encoding, such as encoding=windows-1252.';
    throw problem('unreadable-file', describeError(error).trim(), remedy, path);
  }
}

/** A workflow or a YAML file, with every line ending in `\n`. */
export function readSmallText(path: string): string {
  let bytes: Buffer;
  try {
    if (statSync(path).size > MAX_TEXT_BYTES)
      throw new Error(`It is larger than ${MAX_TEXT_BYTES / 1024 ** 2} MiB`);
    bytes = readFileSync(path);
  } catch (error) {
    throw problem(
      'unreadable-file',
      `${describeError(error)}.`,
      'Give the path of a file that you may read.',
      path,
    );
  }
  return decoding(path, () => decodeText(bytes, 'utf-8', '')).replace(/\r+\n?/g, '\n');
}

/** The same text, in pieces that end where a line does. */
export async function* atLineEnds(pieces: AsyncIterable<string>): AsyncGenerator<string> {
  let rest = '';
  for await (const text of pieces) {
    const end = text.lastIndexOf('\n') + 1;
    // Only the line that spans two pieces is joined, since joining copies.
    const first = text.indexOf('\n') + 1;
    if (end > 0) yield* [rest + text.slice(0, first), text.slice(first, end)];
    rest = end > 0 ? text.slice(end) : rest + text;
  }
  yield rest;
}

async function* decoded(path: string, encoding = 'utf-8'): AsyncGenerator<string> {
  const decode = strictDecoder(getBOMEncoding(await readHead(path, 3)) ?? encoding, '');
  for await (const bytes of createReadStream(path, { highWaterMark: 1024 ** 2 }))
    yield decoding(path, () => decode(bytes, false));
  yield decoding(path, () => decode(Buffer.alloc(0), true));
}

/** The file's text, in pieces that end where a line does. */
export const wholeLines = (path: string, encoding?: string) => atLineEnds(decoded(path, encoding));

export async function writeText(path: string, text: AsyncIterable<string>): Promise<string> {
  await pipeline(text, createWriteStream(path));
  return path;
}
