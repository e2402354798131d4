// Sends a stage's progress to the next one, a record at a time.
import type { Progress } from './progress.ts';

/** Progress is sent and acted on at most this often. Each stage before a window delays its results by up to this. */
export const PROGRESS_MS = 100;

export class ProgressSender {
  readonly #send: (progress: Progress) => Promise<void>;
  readonly #isOnlyInstance: boolean;
  #waiting: Progress | undefined;
  #isSending = false;

  constructor(send: (progress: Progress) => Promise<void>, isOnlyInstance: boolean) {
    this.#send = send;
    this.#isOnlyInstance = isOnlyInstance;
  }

  get isSending(): boolean {
    return this.#isSending;
  }

  /** Passes on the progress of a stage's inputs. */
  relay(progress: Progress, sendsFromTimers: boolean): void {
    const isOrdered = progress.isOrdered && this.#isOnlyInstance;
    if (!sendsFromTimers) return this.send({ ...progress, isOrdered });
    // The next stage would wait for origins that it never hears from. It must only know that they are not quiet.
    const hasBacklog = progress.origins.some(([, , hasBacklog]) => hasBacklog);
    this.send({ ...progress, isOrdered, origins: [], since: hasBacklog ? progress.at : progress.since });
  }

  /** While the link is full, only the newest is kept. */
  send(progress: Progress): void {
    this.#waiting = progress;
    if (!this.#isSending) void this.#sendWaiting();
  }

  async #sendWaiting(): Promise<void> {
    this.#isSending = true;
    for (let progress = this.#waiting; progress; progress = this.#waiting) {
      this.#waiting = undefined;
      await this.#send(progress);
    }
    this.#isSending = false;
  }
}
