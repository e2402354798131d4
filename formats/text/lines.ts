// Splits a stream of bytes into lines, in constant memory.
import { isUtf8 } from 'node:buffer';
import { getBOMEncoding } from '@exodus/bytes/encoding-lite.js';
import { PermanentError } from '../../core/errors.ts';
import { type Headers, Message } from '../../core/message.ts';
import { type ChunkDecoder, strictDecoder } from '../../core/text.ts';
import { NAME_THE_CHARSET } from './decode.ts';

export const BYTES_TYPE = 'application/octet-stream';
const MAX_LINE_MIB = 60;

/** V8 gives a string of over 128 KiB memory of its own, fresh from the system, which costs more than searching it. */
const WINDOW_BYTES = 64 * 1024;

const LF = 0x0a;
const CR = 0x0d;
/** The byte order mark with which some programs start a UTF-8 file. */
export const UTF8_BOM = Buffer.from('\ufeff');

/** Leaves out a byte order mark, and turns another character set into UTF-8. */
async function* asUtf8(chunks: AsyncIterable<Buffer>, charset = 'utf-8'): AsyncGenerator<Buffer> {
  let head: Buffer | undefined = Buffer.alloc(0);
  let decode: ChunkDecoder | undefined;
  const convert = (chunk: Buffer, isLast = false) => (decode ? Buffer.from(decode(chunk, isLast)) : chunk);
  const begin = (first: Buffer) => {
    const chosen = strictDecoder(getBOMEncoding(first) ?? charset, NAME_THE_CHARSET);
    // UTF-8 is checked line by line later, so that one bad line does not fail the whole input.
    if (chosen.encoding !== 'utf-8') decode = chosen;
    return UTF8_BOM.equals(first.subarray(0, 3)) ? first.subarray(3) : convert(first);
  };
  for await (const chunk of chunks) {
    if (!head) {
      yield convert(chunk);
      continue;
    }
    head = Buffer.concat([head, chunk]);
    if (head.length < UTF8_BOM.length && !head.includes(LF)) continue;
    yield begin(head);
    head = undefined;
  }
  if (head) yield begin(head);
  if (decode) yield convert(Buffer.alloc(0), true);
}

/**
 * The header that names the line break before a line, `CRLF` or `CR`. It is absent for LF. With it, `parse` puts
 * back the line breaks of a quoted field as they were.
 */
export const LINE_BREAK_HEADER = 'file_lineBreak';

type LineBreak = 'LF' | 'CRLF' | 'CR';

/** A place past every window if there is none. */
function indexIn(view: string, mark: string, from: number): number {
  const at = view.indexOf(mark, from);
  return at < 0 ? WINDOW_BYTES + 2 : at;
}

function headersByBreak(headers: Headers, contentType: string): Record<LineBreak, Headers> {
  const after = (lineBreak: LineBreak) => ({ ...headers, contentType, [LINE_BREAK_HEADER]: lineBreak });
  return { LF: { ...headers, contentType }, CRLF: after('CRLF'), CR: after('CR') };
}

/**
 * Cuts chunks of bytes into a message for each line, without copying them. A line ends in LF, CRLF or CR.
 *
 * @example
 * ```ts
 * import { LineSplitter } from 'millrace/formats/text';
 *
 * const splitter = new LineSplitter();
 * const lines = [...splitter.push(Buffer.from('one\ntwo')), ...splitter.end()];
 * ```
 */
export class LineSplitter {
  readonly #text: Record<LineBreak, Headers>;
  readonly #bytes: Record<LineBreak, Headers>;
  #lastBreak: LineBreak;
  #unfinished: Buffer[] = [];
  #unfinishedBytes = 0;
  #afterCr: boolean;

  /** `afterCr` says that the byte before the first chunk was a CR, whose LF may still come. */
  constructor(headers: Headers = {}, afterCr = false) {
    this.#text = headersByBreak(headers, 'text/plain');
    this.#bytes = headersByBreak(headers, BYTES_TYPE);
    this.#lastBreak = afterCr ? 'CR' : 'LF';
    this.#afterCr = afterCr;
  }

  /** The size of the last line, whose line break has not come yet. */
  get unfinishedBytes(): number {
    return this.#unfinishedBytes;
  }

  push(chunk: Buffer): Message[] {
    if (chunk.length === 0) return [];
    if (this.#afterCr && chunk[0] === LF) [chunk, this.#lastBreak] = [chunk.subarray(1), 'CRLF'];
    this.#afterCr = chunk.at(-1) === CR;
    const end = Math.max(chunk.lastIndexOf(LF), chunk.lastIndexOf(CR)) + 1;
    const lines: Message[] = [];
    // Only the line that began in an earlier chunk is copied.
    const joined = end > 0 && this.#unfinishedBytes > 0 ? chunk.indexOf(LF) + 1 || end : 0;
    if (joined > 0) this.#cut(this.#takeUnfinished(chunk.subarray(0, joined)), lines);
    if (end > joined) this.#cut(chunk.subarray(joined, end), lines);
    if (end < chunk.length) this.#unfinished.push(chunk.subarray(end));
    this.#unfinishedBytes += chunk.length - end;
    if (this.#unfinishedBytes <= MAX_LINE_MIB * 1024 ** 2) return lines;
    throw new PermanentError(
      `A line is longer than ${MAX_LINE_MIB} MiB. Check that this is text with line breaks, or choose another --mode.`,
    );
  }

  end(): Message[] {
    return this.#unfinishedBytes > 0 ? this.#cut(this.#takeUnfinished(Buffer.of(LF)), []) : [];
  }

  #takeUnfinished(rest: Buffer): Buffer {
    this.#unfinishedBytes = 0;
    return Buffer.concat([...this.#unfinished.splice(0), rest]);
  }

  /** A line that is not UTF-8 is labelled as bytes, so that nobody reads it as text and changes it. */
  #cut(bytes: Buffer, lines: Message[]): Message[] {
    const isText = isUtf8(bytes);
    for (let start = 0, from = 0; from < bytes.length; from = Math.max(start, from + WINDOW_BYTES)) {
      // Searching a string is several times quicker than searching a buffer, and in latin1 the offsets agree.
      const view = bytes.toString('latin1', from, from + WINDOW_BYTES);
      for (let lf = indexIn(view, '\n', 0), cr = indexIn(view, '\r', 0); lf !== cr;) {
        const end = from + Math.min(lf, cr);
        const headers = isText || isUtf8(bytes.subarray(start, end)) ? this.#text : this.#bytes;
        lines.push(new Message(bytes, headers[this.#lastBreak], undefined, start, end));
        this.#lastBreak = lf < cr ? 'LF' : bytes[end + 1] === LF ? 'CRLF' : 'CR';
        start = this.#lastBreak === 'CRLF' ? end + 2 : end + 1;
        if (from + lf < start) lf = indexIn(view, '\n', start - from);
        if (from + cr < start) cr = indexIn(view, '\r', start - from);
      }
    }
    return lines;
  }
}

/** The lines of the chunks, a page at a time. */
export async function* linesOf(
  chunks: AsyncIterable<Buffer>,
  charset?: string,
  headers?: Headers,
): AsyncGenerator<Message[]> {
  const splitter = new LineSplitter(headers);
  for await (const chunk of asUtf8(chunks, charset)) yield splitter.push(chunk);
  yield splitter.end();
}
