// Follows a log file as it grows, through rotation and truncation.
import type { Stats } from 'node:fs';
import { stat } from 'node:fs/promises';
import { type AppContext, PermanentError, type SourceRun } from '../../../sdk/index.ts';
import { fileHeaders, ifPresent, versionOf } from './local-directory.ts';
import { FollowedFile, type Position } from './tail/followed-file.ts';
import { recordStartOf } from './tail/records.ts';
import { followRotation, type Log } from './tail/rotation.ts';
import { isOpenForWriting } from './writers.ts';

const STATE_KEY = 'tail';
/** How many rotated files stay open, in case a writer has not moved on to the new one. */
const MAX_ROTATED_FILES = 16;
/** After this long without a change, a rotated file's last line is complete, and a deleted file is closed. */
const QUIET_MS = 60_000;
/** File times are coarse, so a file that was changed this recently may change again without showing it. */
const COARSE_TIME_MS = 2000;

export interface TailOptions {
  tail: string;
  tailFrom: 'start' | 'end';
  charset?: string;
  recordStart?: string;
  recordTimeout?: number;
}

/** The position in the current file, with the rest of the `Log`. An inode of 0 means that there is no file. */
interface Stored extends Position, Partial<Pick<Log, 'since' | 'naming'>> {
  path?: string;
  rotated?: Position[];
}

export class Tail {
  readonly #options: TailOptions;
  readonly #context: AppContext;
  /** The version that each file had when it was last read to its end. */
  readonly #readTo = new WeakMap<FollowedFile, string>();
  /** Since when each file has had its version. File times will not do, since they may be by another clock. */
  readonly #unchanged = new WeakMap<FollowedFile, { version: string; since: number }>();
  readonly #recordStart: RegExp | undefined;
  #log: Log | undefined;
  #mustSurvey = true;
  #stored = '';

  constructor(options: TailOptions, context: AppContext) {
    this.#options = options;
    this.#context = context;
    this.#recordStart = options.recordStart ? recordStartOf(options.recordStart) : undefined;
  }

  /** Sends the lines that are new, those of older files first. */
  async poll(run: SourceRun): Promise<void> {
    const { tail: path } = this.#options;
    let log = (this.#log ??= await this.#load());
    const stats = await ifPresent(stat(path));
    if (this.#mustSurvey || (await mayHaveRotated(log.current, stats))) {
      const survey = await followRotation(log, path);
      log = this.#log = survey.log;
      this.#mustSurvey = false;
      for (const problem of survey.problems) this.#reportLoss(problem);
    }
    for (const file of log.rotated) await this.#sendRotated(file, Boolean(stats?.size), run);
    if (run.signal.aborted || this.#mustSurvey) return;

    // Only now, so that files which were found but not yet read are found again after a crash.
    const times = stats ? [stats.mtimeMs] : log.rotated.map(({ position }) => position.modified ?? 0);
    log.since = Math.max(log.since ?? 0, ...times) || Date.now();
    while (log.rotated.length > MAX_ROTATED_FILES) {
      const idlest = log.rotated.reduce((a, b) => (b.position.modified! < a.position.modified! ? b : a));
      log.rotated = log.rotated.filter((file) => file !== idlest);
      await idlest.close();
    }
    if (log.current) await this.#send(log.current, await log.current.handle!.stat(), () => false, run);
    await this.#store();
  }

  async close(): Promise<void> {
    for (const file of [this.#log?.current, ...(this.#log?.rotated ?? [])]) await file?.close();
  }

  async #load(): Promise<Log> {
    const { tail: path, tailFrom, charset } = this.#options;
    const stored = this.#context.state.get<Stored>(STATE_KEY);
    const exists = await ifPresent(stat(path));
    // The state is read with exact numbers, so an inode past 2^53 comes back as a bigint.
    const restore = (position: Position) => new FollowedFile({ ...position, inode: Number(position.inode) });
    const { path: storedPath = path, since, naming, rotated = [], ...position } = stored ?? NO_FILE;
    this.#log = { current: undefined, rotated: rotated.map(restore), since: undefined, naming: undefined };
    if (storedPath === path) Object.assign(this.#log, { since, naming });
    try {
      if (position.inode) this.#log.current = restore(position);
      if (!stored) {
        const current = (this.#log.current = await ifPresent(FollowedFile.open(path)));
        if (tailFrom === 'end') await current?.skipToEnd(charset);
        // A file that appears later is read from its start, even if the stage is down at that moment.
        this.#log.since = current?.position.modified ?? Date.now();
        await this.#store();
      }
    } catch (error) {
      await this.close();
      this.#log = undefined;
      throw error;
    }
    this.#context.log.info(exists ? `Following ${path}.` : `Waiting for ${path} to exist.`);
    return this.#log;
  }

  /** Commits the position, together with any messages that `send` commits. */
  async #store(send?: () => Promise<void>): Promise<void> {
    const { current, rotated, since, naming } = this.#log!;
    const stored: Stored = {
      ...(current?.position ?? NO_FILE),
      path: this.#options.tail,
      since,
      naming,
      rotated: rotated.map(({ position }) => position),
    };
    if (!send && JSON.stringify(stored) === this.#stored) return;
    this.#context.state.set(STATE_KEY, stored);
    await (send ? send() : this.#context.state.commit());
    this.#stored = JSON.stringify(stored);
  }

  async #sendRotated(file: FollowedFile, hasSuccessor: boolean, run: SourceRun): Promise<void> {
    if (!file.handle) return;
    const stats = await file.handle.stat();
    const isQuiet = file.isCompressed || Date.now() - stats.mtimeMs > QUIET_MS;
    // Until the new file has content, a writer that we cannot see may still be in the middle of a line.
    const isClosed = () => isQuiet || (hasSuccessor && !isOpenForWriting(file.handle!.fd));
    if (await this.#isReadable(file)) await this.#send(file, stats, isClosed, run);
    if (run.signal.aborted || this.#mustSurvey || !isQuiet || (stats.nlink > 0 && !file.isCompressed)) return;
    // The disk space of a deleted file is freed only once it is closed.
    file.position = { ...file.position, isFinished: true };
    await file.close();
  }

  async #isReadable(file: FollowedFile): Promise<boolean> {
    try {
      if (file.isCompressed) await file.holds(file.position);
      return true;
    } catch (error) {
      if (!(error instanceof PermanentError)) throw error;
      this.#reportLoss('A rotated file is not valid gzip.');
      return false;
    }
  }

  async #send(file: FollowedFile, stats: Stats, isClosed: () => boolean, { commit, signal }: SourceRun) {
    const version = versionOf(stats);
    if (this.#readTo.get(file) === version) return;
    const { tail: path, charset } = this.#options;
    const settings = {
      headers: fileHeaders(path),
      charset,
      maxLineBytes: this.#context.maxMessageBytes(),
      isClosed,
      recordStart: this.#recordStart,
      quietAt: this.#isQuiet(file, version) ? stats.size : undefined,
    };
    const isSettled = Date.now() - stats.mtimeMs > COARSE_TIME_MS;
    // Stopping at the size that the file had keeps a busy one from starving the others.
    while (!signal.aborted && (file.isCompressed || file.position.offset < stats.size)) {
      const page = await file.nextPage(settings);
      if (page === 'rewritten') this.#mustSurvey = true;
      if (page === 'rewritten' || !page) break;
      const before = file.position;
      file.position = page.next;
      if (page.lines.length === 0) continue;
      await this.#store(() => commit(page.lines)).catch((error: unknown) => {
        file.position = before;
        throw error;
      });
    }
    if (this.#mustSurvey) return;
    file.position = { ...file.position, modified: stats.mtimeMs };
    if (isSettled && file.position.offset === stats.size) this.#readTo.set(file, version);
  }

  #isQuiet(file: FollowedFile, version: string): boolean {
    if (this.#unchanged.get(file)?.version !== version)
      this.#unchanged.set(file, { version, since: performance.now() });
    return performance.now() - this.#unchanged.get(file)!.since >= (this.#options.recordTimeout ?? 0);
  }

  #reportLoss(problem: string): void {
    this.#context.count('files_not_sent');
    this.#context.log.error(`Lines of ${this.#options.tail} may be missing. ${problem}`);
  }
}

const NO_FILE: Stored = { inode: 0, offset: 0, digest: '' };

async function mayHaveRotated(current: FollowedFile | undefined, stats: Stats | undefined): Promise<boolean> {
  if (!current || !stats) return true;
  const { inode, offset, modified } = current.position;
  if (stats.ino !== inode) return true;
  return offset === 0 ? stats.mtimeMs !== modified : !(await current.holds(current.position));
}
