// One file of a followed log: how far it has been read, and its next lines.
import { createHash, randomUUID } from 'node:crypto';
import { type FileHandle, open, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { type Headers, type Message, PermanentError } from '../../../../sdk/index.ts';
import { FIRST_LINE_HEADER } from '../../../../sdk/kit/files/index.ts';
import { decodeContent } from '../../../../connectors/http/index.ts';
import { LineSplitter, textOf } from '../../../../formats/text/index.ts';
import { CHUNK_BYTES } from '../local-directory.ts';
import { joined, recordsOf } from './records.ts';

const HEAD_BYTES = 1024;
const RECENT_BYTES = 16 * 1024;
/** The byte order marks, as Latin-1. */
const MARKS = { 'utf-8': '\xef\xbb\xbf', 'utf-16le': '\xff\xfe', 'utf-16be': '\xfe\xff' };

/**
 * Stored in the stage's state. The digests recognise the content that was read, in a copy of the file too, and
 * reveal a file that was rewritten. Version 0.1.0 stored only the first three fields.
 */
export interface Position {
  inode: number;
  offset: number;
  /** Of the file's first `HEAD_BYTES`, or of all up to the offset if that is less. */
  digest: string;
  /** Of the `RECENT_BYTES` before the offset. */
  recentDigest?: string;
  /** What a byte order mark said. Truncation removes the mark, but the writer goes on in the same encoding. */
  encoding?: string;
  /** The file's modification time when it was last read. */
  modified?: number;
  /** The file was deleted or compressed, and all of it has been sent. */
  isFinished?: boolean;
}

export interface Page {
  lines: Message[];
  /** To be stored once the broker holds the lines. */
  next: Position;
}

export interface ReadSettings {
  headers: Headers;
  charset: string | undefined;
  maxLineBytes: number;
  /** Whether a last line that has no line break is complete all the same. */
  isClosed: () => boolean;
  /** If given, a line that does not match is joined to the one before it. */
  recordStart?: RegExp;
  /** The file's size, if it has stayed the same for so long that its last record is complete. */
  quietAt?: number;
}

const digestOf = (bytes: Buffer) => createHash('sha256').update(bytes).digest('base64');

async function readAt(file: FileHandle, offset: number, length: number): Promise<Buffer> {
  const { buffer, bytesRead } = await file.read(Buffer.allocUnsafe(length), 0, length, offset);
  return buffer.subarray(0, bytesRead);
}

/** Gives a temporary file that has no name, so that nothing is left of it after a crash. */
async function decompressed(file: FileHandle): Promise<FileHandle> {
  const path = join(process.env.MILLRACE_WORK_DIR ?? tmpdir(), `tail-${randomUUID()}`);
  const copy = await open(path, 'wx+', 0o600);
  try {
    await rm(path);
    await writeFile(copy, decodeContent(file.createReadStream({ start: 0, autoClose: false }), 'gzip'));
    return copy;
  } catch (error) {
    await copy.close();
    throw error;
  }
}

/** The bytes as the encoding's code units, so that a line break is never found in half of a UTF-16 character. */
function codeUnits(bytes: Buffer, encoding: string) {
  const isWide = encoding.startsWith('utf-16');
  const units = isWide ? new Uint16Array(new Uint8Array(bytes).buffer, 0, bytes.length >> 1) : bytes;
  const shift = encoding === 'utf-16be' ? 8 : 0;
  return { units, width: isWide ? 2 : 1, LF: 0x0a << shift, CR: 0x0d << shift };
}

/** Where the last `count` of the lines before `end` start. */
function startOfLast(
  count: number,
  end: number,
  { units, LF, CR }: Omit<ReturnType<typeof codeUnits>, 'width'>,
) {
  for (; count > 0; count--) {
    end -= units[end - 1] === LF && units[end - 2] === CR ? 2 : 1;
    while (end > 0 && units[end - 1] !== LF && units[end - 1] !== CR) end--;
  }
  return end;
}

export class FollowedFile {
  position: Position;
  /** Undefined while the file has not been found, and once it is finished. */
  handle: FileHandle | undefined;
  readonly isCompressed: boolean;
  #plain: FileHandle | undefined;

  constructor(position: Position, handle?: FileHandle, isCompressed = false) {
    this.position = position;
    this.handle = handle;
    this.isCompressed = isCompressed;
  }

  /** Opens a file at its start. */
  static async open(path: string, isCompressed = false): Promise<FollowedFile> {
    const handle = await open(path);
    const { ino: inode, mtimeMs: modified } = await handle.stat();
    return new FollowedFile({ inode, offset: 0, digest: '', modified }, handle, isCompressed);
  }

  /** Whether this file holds the content that the position was taken in. */
  async holds(position: Position): Promise<boolean> {
    return (await this.#readAround(position, 0)) !== undefined;
  }

  /** The first bytes, by which a copy is recognised when nothing has been read yet. */
  async head(): Promise<Buffer> {
    return readAt(await this.#content(), 0, HEAD_BYTES);
  }

  /** Moves to the start of the last line, which may still be being written. */
  async skipToEnd(charset: string | undefined): Promise<void> {
    const [file, head] = [await this.#content(), await this.head()];
    const { marked, encoding } = this.#encodingOf(head, charset);
    const { size } = await file.stat();
    const from = Math.max(0, size - (size % 2) - CHUNK_BYTES);
    const { units, width, LF } = codeUnits(await readAt(file, from, CHUNK_BYTES + 1), encoding);
    const offset = from + (units.lastIndexOf(LF) + 1) * width;
    const recent = await readAt(file, Math.max(0, offset - RECENT_BYTES), Math.min(offset, RECENT_BYTES));
    this.position = this.#positionAt(offset, head, recent, marked);
  }

  /** Resolves to undefined if there is no complete line, and to `'rewritten'` if the position no longer holds. */
  async nextPage(settings: ReadSettings): Promise<Page | 'rewritten' | undefined> {
    const { offset } = this.position;
    for (let length = CHUNK_BYTES; ; length *= 4) {
      const read = await this.#readAround(this.position, length);
      if (!read) return 'rewritten';
      const { head, data, fresh } = read;
      const { marked, encoding, markBytes } = this.#encodingOf(head, settings.charset);
      // Version 0.1.0 could stop in the middle of a UTF-16 line break.
      const skipped = offset === 0 ? markBytes : encoding.startsWith('utf-16') ? offset % 2 : 0;
      const { units, width, LF, CR } = codeUnits(fresh.subarray(skipped), encoding);

      // A writer that does not append goes on at its old offset after a truncation, which leaves a hole of NULs.
      let start = 0;
      while (units[start] === 0) start++;
      // A line that needed a longer read is sent alone, so that no other is repeated if the broker refuses it.
      const isBreak = (unit: number) => unit === LF || unit === CR;
      let end = 1 + (length > CHUNK_BYTES ? units.findIndex(isBreak) : units.findLastIndex(isBreak));
      const isAtEnd = fresh.length < length;
      if (end === 0 && isAtEnd && start < units.length && settings.isClosed()) end = units.length;
      end = Math.max(start, end);
      if (end === 0 && isAtEnd) return undefined;
      if (end === 0 && length > settings.maxLineBytes)
        throw new PermanentError(
          `The line at byte ${offset} is longer than the ${settings.maxLineBytes} bytes that one message may have. Check that this is text with line breaks.`,
        );
      if (end === 0) continue;

      const recent = data.subarray(0, data.length - fresh.length);
      const isAfterCr = codeUnits(recent.subarray(-width), encoding).units[0] === CR;
      const splitter = new LineSplitter(settings.headers, isAfterCr);
      const text = asUtf8(fresh.subarray(skipped + start * width, skipped + end * width), encoding);
      let lines = [...splitter.push(text), ...splitter.end()];
      if (settings.recordStart) {
        const records = recordsOf(lines, settings.recordStart);
        // More lines of the last record may follow, so the position stays before it. One that fills a page is cut.
        const isComplete = isAtEnd && (offset + fresh.length === settings.quietAt || settings.isClosed());
        if (!isComplete && records.length === 1 && isAtEnd && length === CHUNK_BYTES) return undefined;
        if (!isComplete && records.length > 1)
          end = startOfLast(records.pop()!.length, end, { units, LF, CR });
        lines = records.map(joined);
      }
      const consumed = skipped + end * width;
      if (offset === 0 && start === 0 && lines[0])
        lines[0] = lines[0].with({ headers: { [FIRST_LINE_HEADER]: true } });
      const nextRecent = data.subarray(0, recent.length + consumed).subarray(-RECENT_BYTES);
      return { lines, next: this.#positionAt(offset + consumed, head, nextRecent, marked) };
    }
  }

  async close(): Promise<void> {
    await Promise.all([this.handle?.close(), this.#plain?.close()]);
    this.handle = this.#plain = undefined;
  }

  async #content(): Promise<FileHandle> {
    return this.isCompressed ? (this.#plain ??= await decompressed(this.handle!)) : this.handle!;
  }

  /**
   * Reads what comes before the position along with `length` bytes after it, or gives undefined if the former has
   * changed. The file may be rewritten at any moment, so one read serves for both.
   */
  async #readAround({ offset, digest, recentDigest }: Position, length: number) {
    const file = await this.#content();
    const before = Math.min(offset, RECENT_BYTES);
    const data = await readAt(file, offset - before, before + length);
    const head =
      offset === before && data.length >= HEAD_BYTES
        ? data.subarray(0, HEAD_BYTES)
        : await readAt(file, 0, HEAD_BYTES);
    const isSame =
      data.length >= before &&
      digestOf(head.subarray(0, offset)) === digest &&
      (recentDigest === undefined || digestOf(data.subarray(0, before)) === recentDigest);
    return offset === 0 || isSame ? { head, data, fresh: data.subarray(before) } : undefined;
  }

  #encodingOf(head: Buffer, charset = 'utf-8') {
    const start = head.toString('latin1', 0, 3);
    const [named, mark = ''] = Object.entries(MARKS).find(([, each]) => start.startsWith(each)) ?? [];
    // Text with line breaks in UTF-16 always has NULs. Without any, the file has been rewritten in another encoding.
    const marked = named ?? (head.includes(0) ? this.position.encoding : undefined);
    return { marked, markBytes: mark.length, encoding: marked ?? new TextDecoder(charset).encoding };
  }

  #positionAt(offset: number, head: Buffer, recent: Buffer, encoding: string | undefined): Position {
    const digests = { digest: digestOf(head.subarray(0, offset)), recentDigest: digestOf(recent) };
    return { ...this.position, offset, ...digests, encoding };
  }
}

/** Also removes the holes that follow a line break. */
function asUtf8(bytes: Buffer, encoding: string): Buffer {
  const utf8 = encoding === 'utf-8' ? bytes : Buffer.from(textOf(bytes, encoding));
  return utf8.includes(0)
    ? Buffer.from(utf8.toString('latin1').replace(/(?<=[\r\n])\0+/g, ''), 'latin1')
    : utf8;
}
