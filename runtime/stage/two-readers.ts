// Reads a stage's two inputs in turn.
import { Wakeup } from '../../core/wakeup.ts';
import type { Batch, BatchReader } from './batch-reader.ts';

type Fetched = { batch: Batch | undefined } | { error: unknown };

export class TwoReaders {
  /** Notify it when `pausedInput` may give another answer. */
  readonly changed = new Wakeup();
  readonly #readers: BatchReader[];
  readonly #pausedInput: () => number | undefined;
  readonly #fetched: (Fetched | undefined)[] = [];
  #last = 1;

  constructor(readers: BatchReader[], pausedInput: () => number | undefined) {
    this.#readers = readers;
    this.#pausedInput = pausedInput;
    for (const at of readers.keys()) this.#fetch(at);
  }

  /** Undefined once both have ended. A batch that was fetched is always given, since its marks count as seen. */
  async next(): Promise<Batch | undefined> {
    for (;;) {
      const hasEnded = this.#fetched.map((each) => each !== undefined && 'batch' in each && !each.batch);
      if (hasEnded[0] && hasEnded[1]) return undefined;
      for (const at of [1 - this.#last, this.#last]) {
        const fetched = this.#fetched[at];
        if (fetched && 'error' in fetched) throw fetched.error;
        if (!fetched?.batch || (at === this.#pausedInput() && !hasEnded[1 - at])) continue;
        this.#fetch((this.#last = at));
        return fetched.batch;
      }
      await this.changed.wait();
    }
  }

  #fetch(at: number): void {
    this.#fetched[at] = undefined;
    void this.#readers[at]!.next()
      .then(
        (batch) => ({ batch }),
        (error: unknown) => ({ error }),
      )
      .then((fetched) => {
        this.#fetched[at] = fetched;
        this.changed.notify();
      });
  }
}
