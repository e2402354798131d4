// Commits a busy publisher's rows on another thread, so that its stage works on while SQLite writes and syncs.
import { type EventLoopUtilization, performance } from 'node:perf_hooks';
import type { Worker } from 'node:worker_threads';
import type { Row } from './log.ts';

/** A smaller commit is done sooner in place, and is what a quiet stream makes. */
const MIN_BYTES = 64 * 1024;
const MAX_BYTES = 4 * 1024 * 1024;
/** A thread costs memory and some CPU, so it starts only once the stage's own has been this busy for so many commits. */
const BUSY = { share: 0.8, commits: 32 };
const IDLE_MS = 10_000;

/** A process has one at most, since a stage may write to a thousand destinations. The others commit in place. */
let hasThread = false;

export interface ThreadSetup {
  url: string;
  destination: string;
  /** Holds the bodies of the commit under way. It is reused, so that the thread makes no garbage. */
  shared: SharedArrayBuffer;
}

/** Null tells the thread to end. It answers once when it is ready, and then whether each commit was made. */
export type ThreadRequest = (Omit<Row, 'body'> & { start: number; end: number })[] | null;

interface Running {
  worker: Worker;
  shared: Buffer;
  ended: Promise<unknown>;
  isReady: boolean;
  answer?: (isCommitted: boolean) => void;
}

const bytesOf = (rows: readonly Row[]) => rows.reduce((total, { body }) => total + body.length, 0);

/** Takes one commit at a time. */
export class AppendThread {
  readonly #module: string | undefined;
  readonly #setup: Omit<ThreadSetup, 'shared'>;
  #running: Running | undefined;
  #window: { commits: number; since: EventLoopUtilization } | undefined;
  #idleTimer: NodeJS.Timeout | undefined;

  /** `module` is the path of append-thread-main.ts, as built. Without it, no commit is taken. */
  constructor(module: string | undefined, setup: Omit<ThreadSetup, 'shared'>) {
    this.#module = module;
    this.#setup = setup;
  }

  /** Whether to give these rows to `append`. It starts the thread when that is due. */
  wants(rows: readonly Row[]): boolean {
    const bytes = bytesOf(rows);
    if (!this.#module || bytes < MIN_BYTES || bytes > MAX_BYTES) return false;
    this.#idleTimer = this.#idleTimer?.refresh() ?? setTimeout(() => void this.stop(), IDLE_MS).unref();
    if (!this.#running && !hasThread && this.#hasBeenBusy()) this.#running = this.#start(this.#module);
    return this.#running?.isReady === true;
  }

  /** Resolves to true once the rows are durable. After false, the caller commits them itself, and so learns the cause. */
  async append(rows: readonly Row[]): Promise<boolean> {
    const running = this.#running;
    if (!running?.isReady) return false;
    const { worker, shared } = running;
    let end = 0;
    const request: ThreadRequest = rows.map(({ body, ...row }) => ({
      ...row,
      start: end,
      end: (end += body.copy(shared, end)),
    }));
    worker.postMessage(request);
    return new Promise((resolve) => (running.answer = resolve));
  }

  /** A commit under way is finished first. */
  async stop(): Promise<void> {
    const running = this.#running;
    clearTimeout(this.#idleTimer);
    this.#running = this.#idleTimer = this.#window = undefined;
    running?.worker.postMessage(null satisfies ThreadRequest);
    await running?.ended;
  }

  #hasBeenBusy(): boolean {
    const window = (this.#window ??= { commits: 0, since: performance.eventLoopUtilization() });
    if (++window.commits < BUSY.commits) return false;
    this.#window = undefined;
    return performance.eventLoopUtilization(window.since).utilization >= BUSY.share;
  }

  #start(module: string): Running {
    const shared = new SharedArrayBuffer(MAX_BYTES);
    const workerData: ThreadSetup = { ...this.#setup, shared };
    // Without the process's own flags, which would load its log keeper and debugger again.
    const worker = new (process.getBuiltinModule('node:worker_threads').Worker)(module, {
      workerData,
      execArgv: [],
      resourceLimits: { maxYoungGenerationSizeMb: 3 },
    });
    hasThread = true;
    const ended = new Promise((resolve) => worker.once('exit', resolve));
    const running: Running = { worker, shared: Buffer.from(shared), ended, isReady: false };
    worker.on('error', (error) => process.emitWarning(`The broker's writing thread ended: ${String(error)}`));
    worker.on('message', (isCommitted: boolean) => {
      if (running.isReady) running.answer?.(isCommitted);
      running.isReady = true;
    });
    worker.on('exit', () => {
      hasThread = running.isReady = false;
      running.answer?.(false);
    });
    return running;
  }
}
