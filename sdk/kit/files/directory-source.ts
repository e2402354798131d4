// Sends each new or changed file of a directory once it is complete, and remembers how far it got.
import { hash } from 'node:crypto';
import { describeError } from '../../../core/diagnostic.ts';
import { failureKind, PermanentError } from '../../../core/errors.ts';
import { delayAfter } from '../../../core/retry.ts';
import type { AppContext, Emit, Outgoing, SourceHandler, SourceRun } from '../../define.ts';
import { type PollingOptions, pollingSource } from '../polling/polling-source.ts';
import { type FileMessageOptions, sendFile, type SourceFile } from './file-messages.ts';

/** This many files are opened and sent together, since each costs round trips. */
const FILES_AT_ONCE = 16;
/** The next files are opened while the broker takes those before them, if they are no larger than this in all. */
const OPEN_AHEAD_BYTES = 1024 * 1024;
/** A file that could not be read is tried again, since fixing its permissions does not change its version. */
const REREAD = { initialDelayMs: 1000, multiplier: 2, maxDelayMs: 60_000 };

/** A file as a listing shows it. */
export interface ListedFile {
  /** Its path within the directory. */
  name: string;
  size: number;
  /** Any text that changes when the file does, such as its size and modification time. */
  version: string;
}

/**
 * Thrown while a file is opened or read, if it is gone or no longer has the listed version. The next poll sees it anew.
 *
 * @example
 * ```ts
 * import { FileChangedError, type ListedFile } from 'millrace/kit/files';
 *
 * function checkUnchanged(file: ListedFile, currentVersion: string): void {
 *   if (currentVersion !== file.version) throw new FileChangedError();
 * }
 * ```
 */
export class FileChangedError extends Error {}

/** What `directorySource` reads. A `PermanentError` from `open` or `read` is about that one file. */
export interface Directory<File extends ListedFile> {
  /** A file's position is stored under this, followed by the file's name. */
  url: string;
  /** Must throw if it cannot list. The position of a file that is not listed is forgotten. */
  list: () => Promise<File[]>;
  open: (file: File) => Promise<SourceFile>;
  /** Whether to send a listed file. By default all are sent. */
  includes?: (name: string) => boolean;
  /** Leaves out the files that are known to be still being written. */
  complete?: (files: File[]) => Promise<File[]>;
  /** If given, this one message is sent in place of the file's contents. */
  summary?: (file: File) => Outgoing;
  /** If given, it is called once the broker holds the file's messages. It must leave a file that has changed. */
  remove?: (file: File) => Promise<void>;
}

/** The values of `fileMessageOptions` and `pollingOptions`, and two that a source may offer too. */
export interface DirectoryOptions extends FileMessageOptions, PollingOptions {
  /** How many milliseconds a file must stay unchanged to count as complete. */
  settleTime?: number;
  /** With false, every file is sent at every poll. */
  preventDuplicates?: boolean;
}

/** Stored in the stage's state for each file. */
interface Position {
  version: string;
  /** How many of its lines are committed, while it is not done. */
  lines: number;
  done: boolean;
}

/** Kept in memory for each file that is still to be sent. */
interface Pending {
  version: string;
  unchangedSince: number;
  failure?: { problem: string; count: number; retryAt: number };
}

class DirectoryReader<File extends ListedFile> {
  readonly #directory: Directory<File>;
  readonly #options: DirectoryOptions;
  readonly #context: AppContext;
  #pending = new Map<string, Pending>();

  constructor(directory: Directory<File>, options: DirectoryOptions, context: AppContext) {
    this.#directory = directory;
    this.#options = options;
    this.#context = context;
  }

  /** Resolves to whether a file is left for the next poll. */
  async poll(run: SourceRun): Promise<boolean> {
    const { state, reportProblem } = this.#context;
    const { maxMessagesPerPoll = 0, preventDuplicates = true, watch } = this.#options;
    const { includes = () => true, complete } = this.#directory;
    const listed = await this.#directory.list();
    const present = new Set(listed.map((file) => this.#keyOf(file)));
    for (const key of state.keys()) if (!present.has(key)) state.delete(key);
    await state.commit();

    const all = listed.filter(({ name }) => includes(name)).sort((a, b) => (a.name < b.name ? -1 : 1));
    // A crash or an outage may have come between sending a file and removing it.
    const removed = await this.#removeSent(all);
    const unsent = all.filter(
      (file) => !removed.has(file) && (!this.#isSent(file) || (watch && !preventDuplicates)),
    );
    const settled = this.#settled(unsent);
    const due = ((await complete?.(settled)) ?? settled).slice(
      0,
      maxMessagesPerPoll > 0 ? maxMessagesPerPoll : undefined,
    );
    const left = new Set(unsent);
    const opening = new Map<File, Promise<SourceFile>>();
    try {
      for (let at = 0; at < due.length && !run.signal.aborted; at += FILES_AT_ONCE) {
        const some = due.slice(at, at + FILES_AT_ONCE);
        const next = due.slice(at + FILES_AT_ONCE, at + 2 * FILES_AT_ONCE);
        await this.#sendAll(some, next, opening, run).finally(() => state.commit());
        for (const file of some) if (this.#isSent(file)) left.delete(file);
        await this.#removeSent(some);
      }
    } finally {
      await Promise.allSettled(opening.values());
    }

    const problems = [...left].flatMap(({ name }) => this.#pending.get(name)?.failure?.problem ?? []);
    const others =
      problems.length > 1 ? ` ${problems.length - 1} more cannot be sent either: see the log.` : '';
    const summary = problems[0] && problems[0] + others;
    if (watch) reportProblem(summary);
    else if (summary && problems.length === left.size) throw new PermanentError(summary);
    return left.size > 0;
  }

  #keyOf({ name }: File): string {
    return this.#directory.url + name;
  }

  /** Undefined where the same version may be sent again on purpose, since a receiver must not take that for a repeat. */
  #idOf(file: File): string | undefined {
    if (this.#options.preventDuplicates === false || this.#directory.remove) return undefined;
    const { stream, stageId, epoch } = this.#context;
    return hash('sha256', JSON.stringify([stream, stageId, epoch, this.#keyOf(file), file.version])).slice(
      0,
      24,
    );
  }

  #positionOf(file: File): Position | undefined {
    const position = this.#context.state.get<Position>(this.#keyOf(file));
    return position?.version === file.version ? position : undefined;
  }

  #isSent(file: File): boolean {
    return this.#positionOf(file)?.done === true;
  }

  #record(file: File, lines: number, done: boolean): void {
    this.#context.state.set(this.#keyOf(file), { version: file.version, lines, done } satisfies Position);
  }

  /** The files that have stayed unchanged for long enough, and are not waiting to be tried again. */
  #settled(files: File[]): File[] {
    const [now, earlier] = [performance.now(), this.#pending];
    this.#pending = new Map();
    return files.filter(({ name, version }) => {
      const known = earlier.get(name);
      const pending: Pending = known?.version === version ? known : { version, unchangedSince: now };
      this.#pending.set(name, pending);
      return (
        now - pending.unchangedSince >= (this.#options.settleTime ?? 0) &&
        now >= (pending.failure?.retryAt ?? 0)
      );
    });
  }

  /**
   * Keeps the files' order. One that is a single message does not wait for the broker to confirm the one before.
   * `opening` has those that were opened ahead, and is left with those of `following`.
   */
  async #sendAll(
    files: File[],
    following: File[],
    opening: Map<File, Promise<SourceFile>>,
    run: SourceRun,
  ): Promise<void> {
    const { summary, open } = this.#directory;
    if (summary) {
      const sends = files.map((file) => {
        const message = summary(file);
        this.#record(file, 0, true);
        return run.commit(message, { id: this.#idOf(file) });
      });
      await Promise.all(sends);
      return;
    }
    const opened = files.map((file) => opening.get(file) ?? open(file));
    opening.clear();
    const openAhead = () => {
      if (run.signal.aborted || following.reduce((sum, { size }) => sum + size, 0) > OPEN_AHEAD_BYTES) return;
      for (const file of following) opening.set(file, open(file));
      void Promise.allSettled(opening.values()); // A rejection is handled when its file's turn comes.
    };
    const sends: Promise<unknown>[] = [Promise.allSettled(opened).then(openAhead)];
    const failures: unknown[] = [];
    for (const [at, file] of files.entries()) {
      if (run.signal.aborted || failures.length > 0) break;
      await new Promise<void>((next) => {
        const onEmit = () => this.#options.mode !== 'lines' && next();
        const sent = this.#send(file, opened[at]!, run, onEmit);
        sends.push(sent.catch((error: unknown) => failures.push(error)).then(() => next()));
      });
    }
    await Promise.all(sends);
    if (failures.length > 0) throw failures[0];
  }

  async #send(file: File, opened: Promise<SourceFile>, run: SourceRun, onEmit: () => void): Promise<void> {
    const { maxMessageBytes } = this.#context;
    let hasEmitted = false;
    const emit: Emit = (messages, provenance) => {
      hasEmitted = true;
      onEmit();
      return run.commit(messages, provenance);
    };
    const sending = {
      emit,
      signal: run.signal,
      maxBytes: maxMessageBytes(),
      sentLines: this.#positionOf(file)?.lines,
      onPosition: (lines: number, isDone: boolean) => this.#record(file, isDone ? 0 : lines, isDone),
      id: this.#idOf(file),
    };
    try {
      if (await sendFile(await opened, this.#options, sending)) this.#record(file, 0, true);
    } catch (error) {
      if (error instanceof FileChangedError) return;
      if (failureKind(error) !== 'permanent') throw error;
      // A message that was refused would be refused again.
      this.#recordFailure(file, describeError(error), !hasEmitted);
    }
  }

  /** The file stays where it is and shows in the stage's status, while the other files go on. */
  #recordFailure(file: File, cause: string, mayRetry: boolean): void {
    const pending = this.#pending.get(file.name)!;
    const problem = `Cannot send ${this.#keyOf(file)}: ${cause}`;
    const count = (pending.failure?.count ?? 0) + 1;
    pending.failure = {
      problem,
      count,
      retryAt: mayRetry ? performance.now() + delayAfter(count, REREAD) : Infinity,
    };
    if (count > 1) return;
    this.#context.log.error(problem);
    this.#context.count('files_not_sent');
  }

  async #removeSent(files: File[]): Promise<Set<File>> {
    const { state } = this.#context;
    const { remove } = this.#directory;
    const sent = remove ? files.filter((file) => this.#isSent(file)) : [];
    for (let at = 0; at < sent.length; at += FILES_AT_ONCE) {
      const some = sent.slice(at, at + FILES_AT_ONCE);
      await Promise.all(some.map((file) => remove!(file)));
      // If the same file is put there again, it is a new one.
      for (const file of some) state.delete(this.#keyOf(file));
      await state.commit();
    }
    return new Set(sent);
  }
}

/**
 * Makes the handler of a source that polls a directory. It sends each new or changed file in the order of the names,
 * and commits its position with the messages, so the app must be `stateful` and may declare `exactlyOnce`. A file
 * that cannot be sent shows in the stage's status and holds up no other. Only instance 0 polls.
 *
 * @example
 * ```ts
 * import { createReadStream, readdirSync, statSync } from 'node:fs';
 * import { defineSource, z } from 'millrace';
 * import { directorySource, fileMessageOptions } from 'millrace/kit/files';
 * import { pollingOptions } from 'millrace/kit/polling';
 *
 * export default defineSource({
 *   name: 'inbox',
 *   description: 'Reads the files in /inbox.',
 *   stateful: true,
 *   options: z.object({ ...fileMessageOptions, ...pollingOptions }),
 *   create(options, context) {
 *     const list = async () =>
 *       readdirSync('/inbox').map((name) => {
 *         const { size, mtimeMs } = statSync(`/inbox/${name}`);
 *         return { name, size, version: `${size}@${mtimeMs}` };
 *       });
 *     const open = async ({ name }: { name: string }) => {
 *       const path = `/inbox/${name}`;
 *       return { path, headers: { file_name: name }, read: () => createReadStream(path) };
 *     };
 *     return directorySource({ url: '/inbox/', list, open }, options, context);
 *   },
 * });
 * ```
 */
export function directorySource<File extends ListedFile>(
  directory: Directory<File>,
  options: DirectoryOptions,
  context: AppContext,
): SourceHandler {
  const reader = new DirectoryReader(directory, options, context);
  return pollingSource(options, context, (run) => reader.poll(run));
}
