// Turns a file into messages, for every source that reads files.
import * as z from 'zod';
import { type Headers, JSON_CONTENT_TYPE, Message } from '../../../core/message.ts';
import type { SourceRun } from '../../define.ts';
import { PermanentError } from '../../../core/errors.ts';
import { charsetOption } from '../../../formats/text/index.ts';
import { BYTES_TYPE, linesOf } from '../../../formats/text/lines.ts';
import { unpacked } from './unpacked.ts';

/** The header that marks the first line of a file, so that `parse` knows where to expect a header row. */
export const FIRST_LINE_HEADER = 'file_firstLine';
/** The header that says how many lines were joined into a message, so that `parse` reads them as one record. */
export const JOINED_LINES_HEADER = 'file_joinedLines';
const PAGES_IN_FLIGHT = 4;

/** The options that `sendFile` reads. Spread them into those of a source that reads files. */
export const fileMessageOptions = {
  mode: z
    .enum(['contents', 'lines', 'ref'])
    .default('contents')
    .meta({ names: ['file.consumer.mode'] })
    .describe(
      "What to send: a file's bytes, each of its lines, or its path as a JSON string. For lines, gzip and zstd are decompressed, and each row of Parquet is a line of JSON.",
    ),
  withMarkers: z
    .boolean()
    .default(false)
    .meta({ names: ['file.consumer.with-markers'] })
    .describe('Surround the lines of each file with a START and an END message.'),
  charset: charsetOption,
};

export type FileMessageOptions = z.output<z.ZodObject<typeof fileMessageOptions>>;

/** The rule between two of `fileMessageOptions`. Apply it as `z.object({ … }).refine(...markersNeedLines)`. */
export const markersNeedLines = [
  ({ mode, withMarkers }: FileMessageOptions) => !withMarkers || mode === 'lines',
  '--with-markers needs --mode=lines',
] as const;

/** A file for `sendFile`. */
export interface SourceFile {
  /** What `--mode=ref` sends, and what the markers name. */
  path: string;
  /** If it is known, a file that is too large for one message is refused without being read. */
  size?: number;
  /** Set on each of its messages, such as `file_name`. */
  headers: Headers;
  /** Its bytes, from the start. Not called for `ref`. */
  read: () => AsyncIterable<Buffer> | Promise<AsyncIterable<Buffer>>;
}

export interface FileSending extends Pick<SourceRun, 'emit' | 'signal'> {
  /** The context's `maxMessageBytes()`. Larger contents are refused before they fill the memory. */
  maxBytes: number;
  /** How many lines an earlier attempt has sent. They are skipped. */
  sentLines?: number;
  /**
   * Called just before `emit` with the position that its messages reach: the next attempt's `sentLines`, and whether
   * they end the file. Set it in the state, and give the source's `commit` as `emit`. After a failure, it is called
   * with the position that the broker has confirmed.
   */
  onPosition?: (lines: number, isDone: boolean) => void;
  /** Names this version of the file. It is the id of the file's one message, and `<id>-7` is that of line 7. */
  id?: string;
}

function marker({ path, headers }: SourceFile, mark: 'START' | 'END', lineCount: number): Message {
  const labels = { ...headers, contentType: JSON_CONTENT_TYPE, file_marker: mark };
  return new Message(JSON.stringify({ filePath: path, mark, lineCount }), labels);
}

async function sendLines(
  file: SourceFile,
  options: FileMessageOptions,
  sending: FileSending,
): Promise<boolean> {
  const { emit, signal, sentLines = 0, onPosition, id } = sending;
  const inFlight: Promise<void>[] = [];
  let [count, sent, confirmed] = [0, sentLines, sentLines];
  let hasFailed = false;
  const send = (page: Message[], isDone: boolean) => {
    const starts = options.withMarkers && sent === 0;
    const first = starts ? 0 : sent + 1;
    const reached = (sent = count);
    onPosition?.(reached, isDone);
    const sending = emit(starts ? [marker(file, 'START', 0), ...page] : page, id ? { id, first } : undefined);
    sending.catch(() => (hasFailed = true));
    const held = Promise.allSettled([inFlight.at(-1), sending]).then((results) => {
      for (const result of results) if (result.status === 'rejected') throw result.reason;
      confirmed = reached;
    });
    held.catch(() => {}); // A rejection is handled when its turn comes.
    inFlight.push(held);
    return held;
  };
  try {
    try {
      for await (const lines of linesOf(
        unpacked(await file.read(), file.path),
        options.charset,
        file.headers,
      )) {
        if (signal.aborted || hasFailed) return false;
        if (count === 0 && lines[0]) lines[0] = lines[0].with({ headers: { [FIRST_LINE_HEADER]: true } });
        const page = count >= sentLines ? lines : lines.slice(sentLines - count);
        count += lines.length;
        if (page.length > 0) void send(page, false);
        if (inFlight.length >= PAGES_IN_FLIGHT) await inFlight.shift()!.catch(() => {});
      }
    } finally {
      await inFlight.at(-1);
    }
    if (options.withMarkers) await send([marker(file, 'END', count)], true);
    return true;
  } catch (error) {
    // A later page may have moved the position past the one that failed.
    if (hasFailed) onPosition?.(confirmed, false);
    throw error;
  }
}

async function contentsOf(file: SourceFile, maxBytes: number): Promise<Buffer> {
  const checkSize = (size = 0) => {
    if (size <= maxBytes) return;
    throw new PermanentError(
      `${file.path} is larger than the ${maxBytes} bytes that one message may have. Use --mode=lines or --mode=ref.`,
    );
  };
  checkSize(file.size);
  const chunks: Buffer[] = [];
  let size = 0;
  for await (const chunk of await file.read()) {
    chunks.push(chunk);
    checkSize((size += chunk.length));
  }
  return Buffer.concat(chunks);
}

/**
 * Sends a file as `--mode` says. Resolves to true once the broker holds all of its messages, and to false if
 * the source was stopped first. A `PermanentError` means that the file cannot be sent with these options.
 *
 * @example
 * ```ts
 * import { createReadStream } from 'node:fs';
 * import { defineSource, z } from 'millrace';
 * import { fileMessageOptions, sendFile } from 'millrace/kit/files';
 *
 * export default defineSource({
 *   name: 'hosts',
 *   description: 'Reads /etc/hosts once.',
 *   options: z.object(fileMessageOptions),
 *   create: (options, { maxMessageBytes }) => async (run) => {
 *     const file = { path: '/etc/hosts', headers: {}, read: () => createReadStream('/etc/hosts') };
 *     await sendFile(file, options, { ...run, maxBytes: maxMessageBytes() });
 *   },
 * });
 * ```
 */
export async function sendFile(
  file: SourceFile,
  options: FileMessageOptions,
  sending: FileSending,
): Promise<boolean> {
  const { mode, charset } = options;
  if (mode === 'lines') return sendLines(file, options, sending);
  const bytesType = charset ? `${BYTES_TYPE};charset=${charset}` : BYTES_TYPE;
  const body = mode === 'ref' ? JSON.stringify(file.path) : await contentsOf(file, sending.maxBytes);
  const contentType = mode === 'ref' ? JSON_CONTENT_TYPE : bytesType;
  sending.onPosition?.(0, true);
  await sending.emit(new Message(body, { ...file.headers, contentType }), { id: sending.id });
  return true;
}
