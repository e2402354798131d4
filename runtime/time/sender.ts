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
    // Outputs of timers do not carry these origins, so the next stage would wait for them in vain. Leave them out, and
    // move `since` up while they have a backlog, so that the input does not look idle.
    const hasBacklog = progress.origins.some(([, , hasBacklog]) => hasBacklog);
    this.send({ ...progress, isOrdered, origins: [], since: hasBacklog ? progress.at : progress.since });
  }

  /** Queues a record to send. While the link is full, a newer record replaces the waiting one. */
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
