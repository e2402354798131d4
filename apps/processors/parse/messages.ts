// Feeds messages to a reader. A message is a whole file, or the next lines of a file whose progress is kept in the
// stage's state.
import { LINE_BREAK_HEADER, strictText } from '../../../formats/text/index.ts';
import { type HandlerContext, type Headers, Message, PermanentError } from '../../../sdk/index.ts';
import { FIRST_LINE_HEADER, JOINED_LINES_HEADER } from '../../../sdk/kit/files/index.ts';
import { parseWithBytes, stringifyWithBytes } from '../../../sdk/kit/messages/index.ts';
import { whenInflated } from './compressed.ts';
import type { FileState, Line, Reader, Results } from './reader.ts';
import { fileOf, resultsOf } from './results.ts';

const MAX_FILES = 1000;
/** How long lines are held back when no more come: to find the header, and to close a quote. */
const HEADER_TIMEOUT_MS = 1000;
const QUOTE_TIMEOUT_MS = 60_000;
/** No workbook is smaller, so shorter messages are not checked for being one. */
const MIN_WORKBOOK_BYTES = 500;
// oxlint-disable-next-line no-control-regex
const LIKE_UTF16 = /^[^\0]?\0[^\0]\0/;
const LINE_BREAKS: Partial<Record<string, string>> = { CRLF: '\r\n', CR: '\r' };

const ZIP = 'PK\x03\x04';
/** Binary file types, recognised by their first bytes. */
const BINARY_FILES: [signature: string, problem: string][] = [
  [
    ZIP,
    'This is a workbook or a zip file. Send a workbook whole, with --mode=contents on the source, to --format=excel.',
  ],
  ['PAR1\x15', 'This is Parquet. Give --format=parquet.'],
  ['\xd0\xcf\x11\xe0', 'This is an old or encrypted workbook. Save it as .xlsx, without a password.'],
];

export interface InputOptions {
  input: 'auto' | 'whole' | 'lines';
  /** Lines to skip at the top of each file. */
  skip: number;
  charset?: string;
  /** Rows cannot be read without the start of their file. */
  needsStart: boolean;
  /** Absent where the format is none that a workbook can stand for. */
  readWorkbook?: (file: { name: string; bytes: Buffer }, results: Results) => Promise<void>;
  onlyWorkbooks: boolean;
}

interface StoredState extends FileState {
  /** The headers and key of the file's last message, for the rows that are sent after a timeout. */
  headers: string;
  key?: string;
}

function linesOf(text: string, { headers }: Message): Line[] {
  const name = headers[LINE_BREAK_HEADER];
  const lineBreak = typeof name === 'string' ? LINE_BREAKS[name] : undefined;
  if (!text.includes('\n') && !text.includes('\r')) return [{ text, lineBreak }];
  const parts = text.split(/(\r{0,2}\n|\r)/);
  if (parts.at(-1) === '') parts.pop();
  const lines: Line[] = [];
  for (let at = 0; at < parts.length; at += 2)
    lines.push({ text: parts[at]!, lineBreak: at === 0 ? lineBreak : parts[at - 1] });
  return lines;
}

export class MessageParser {
  readonly #reader: Reader;
  readonly #options: InputOptions;
  readonly #context: HandlerContext;
  /** Each file that has a state, and when that last changed, oldest first. */
  readonly #changedAt = new Map<string, number>();
  /** The stored state of the last line's file, if that line left it alone. It saves decoding it for each line. */
  #unchanged: { file: string; state: FileState } | undefined;

  constructor(reader: Reader, options: InputOptions, context: HandlerContext) {
    this.#reader = reader;
    this.#options = options;
    this.#context = context;
    context.onStart(() =>
      [...context.state.keys()].forEach((file) => this.#changedAt.set(file, performance.now())),
    );
    context.onEnd(() => [...this.#changedAt.keys()].flatMap((file) => this.#close(file)));
    if (reader.flush) context.every(HEADER_TIMEOUT_MS / 2, () => this.#flushIdle());
  }

  parse(message: Message): Message[] | Promise<Message[]> {
    return whenInflated(message, this.#parse);
  }

  readonly #parse = (message: Message): Message[] | Promise<Message[]> => {
    const { headers } = message;
    const { readWorkbook, onlyWorkbooks, needsStart } = this.#options;
    const file = fileOf(message);
    if (headers.file_marker !== undefined) return [...this.#close(file), message];
    const isFirstLine = headers[FIRST_LINE_HEADER] === true;
    const isFirst = isFirstLine || (headers.sequenceNumber === 1 && file !== '');
    // An earlier file has ended, and its rows come first.
    const rows = isFirst ? [...this.#flushIdle(0), ...this.#close(file)] : [];
    const results = resultsOf(message, rows, this.#context);

    const mayBeBinary = isFirst || onlyWorkbooks || message.size >= MIN_WORKBOOK_BYTES;
    const start = mayBeBinary ? message.bytes().toString('latin1', 0, 5) : '';
    if (readWorkbook && start.startsWith(ZIP) && !isFirstLine) {
      return readWorkbook({ name: file || 'the message', bytes: message.bytes() }, results).then(() => rows);
    }
    const binary = start ? BINARY_FILES.find(([signature]) => start.startsWith(signature)) : undefined;
    try {
      if (binary) throw new PermanentError(binary[1]);
      if (onlyWorkbooks)
        throw new PermanentError('This is no xlsx workbook. Send one whole, with --mode=contents.');
      this.#read(message, file, isFirst, results);
    } catch (error) {
      this.#context.reject(message, this.#context.state.get<FileState>(file)?.problem ?? error);
      // The next line must not pass for the header, nor the rest of a binary file for rows.
      if (isFirst && (needsStart || binary))
        this.#store(file, { skip: 0, problem: (error as Error).message }, message);
    }
    return rows;
  };

  #read(message: Message, file: string, isFirst: boolean, results: Results): void {
    const { input, skip, charset, needsStart } = this.#options;
    const text = strictText(message, charset);
    if (LIKE_UTF16.test(text))
      throw new PermanentError('This looks like UTF-16. Give the file source --charset=utf-16le.');
    const lines = message.headers[JOINED_LINES_HEADER] ? [{ text }] : linesOf(text, message);
    const areSeveral = lines.length > 1 && (this.#reader.areSeveral?.(lines) ?? true);
    if (input === 'whole' || (input === 'auto' && areSeveral)) {
      const state = { skip };
      lines.forEach((line, at) =>
        this.#push({ text: line.text, lineBreak: line.lineBreak, number: at + 1 }, state, results),
      );
      return this.#reader.flush?.(state, results);
    }
    const last = this.#unchanged?.file === file ? this.#unchanged : undefined;
    this.#unchanged = undefined;
    const stored = last?.state ?? this.#context.state.get<FileState>(file);
    const state = stored ?? this.#newState(message, isFirst);
    let changed = !stored && (needsStart || skip > 0);
    for (const line of lines) changed = this.#push(line, state, results) || changed;
    if (changed) this.#store(file, state, message);
    else if (stored) this.#unchanged = last ?? { file, state };
  }

  #newState(message: Message, isFirst: boolean): FileState {
    const { needsStart, skip } = this.#options;
    const isFileLine = fileOf(message) !== '' && message.contentType === 'text/plain';
    const isMidway = !isFirst && (isFileLine || this.#context.instance.count > 1);
    if (!isMidway) return { skip };
    if (!needsStart) return { skip: 0 };
    throw new PermanentError(
      "This line came without its file's first line, so its header is unknown. Send the whole file, or give --columns.",
    );
  }

  #push(line: Line, state: FileState, results: Results): boolean {
    if (state.skip > 0) {
      state.skip--;
      return true;
    }
    if (!state.problem) return this.#reader.push(line, state, results);
    if (line.text.trim() !== '') results.fail(line, state.problem);
    return false;
  }

  #store(file: string, fileState: FileState, { headers, key }: Message): void {
    const { state } = this.#context;
    this.#unchanged = undefined;
    state.set(file, { ...fileState, headers: stringifyWithBytes(headers), key } satisfies StoredState);
    this.#changedAt.delete(file);
    this.#changedAt.set(file, performance.now());
    for (const oldest of this.#changedAt.keys()) {
      if (this.#changedAt.size <= MAX_FILES) break;
      const { open, undecided } = state.get<FileState>(oldest)!;
      if (!open && !undecided) this.#close(oldest);
    }
  }

  #flushIdle(headerTimeoutMs = HEADER_TIMEOUT_MS): Message[] {
    return [...this.#changedAt].flatMap(([file, changedAt]) => {
      const { open, undecided = [] } = this.#context.state.get<FileState>(file)!;
      // A lone record may be a header whose first row is yet to come.
      const timeoutMs = open ? QUOTE_TIMEOUT_MS : undecided.length > 1 ? headerTimeoutMs : Infinity;
      return performance.now() - changedAt >= timeoutMs ? this.#flush(file) : [];
    });
  }

  #flush(file: string): Message[] {
    this.#unchanged = undefined;
    const state = this.#context.state.get<StoredState>(file);
    if (!state?.open && !state?.undecided) return [];
    const rows: Message[] = [];
    const origin = new Message('', parseWithBytes(state.headers) as Headers, state.key);
    this.#reader.flush?.(state, resultsOf(origin, rows, this.#context));
    this.#context.state.set(file, state);
    return rows;
  }

  #close(file: string): Message[] {
    const rows = this.#flush(file);
    this.#context.state.delete(file);
    this.#changedAt.delete(file);
    return rows;
  }
}
