// Reads several runs as one.
import { compareKeys } from '../entry.ts';
import type { Cursor } from './run.ts';

const compare = (one: Cursor, other: Cursor) =>
  one.isDone || other.isDone
    ? Number(one.isDone) - Number(other.isDone)
    : compareKeys(one.entries.view, one.at, other.entries.view, other.at);

/** Gives the newest entry of each key, in the order of the keys. */
export class Merged {
  readonly #cursors: Cursor[];
  /** A binary heap of the cursors' indexes. */
  readonly #heap: number[];

  /** The cursor of the newest run comes first. */
  constructor(cursors: Cursor[]) {
    this.#cursors = cursors;
    this.#heap = cursors.map((_, index) => index);
    for (let at = (cursors.length >> 1) - 1; at >= 0; at--) this.#sink(at);
  }

  /** The cursor that is at the present entry, or undefined at the end. */
  get current(): Cursor | undefined {
    const cursor = this.#heap.length > 0 ? this.#cursorAt(0) : undefined;
    return cursor?.isDone ? undefined : cursor;
  }

  next(): void {
    // Older entries of the same key are right below the top.
    for (let child = 1; child <= 2 && child < this.#heap.length; child++)
      while (compare(this.#cursorAt(child), this.#cursorAt(0)) === 0) this.#advance(child);
    this.#advance(0);
  }

  #cursorAt(at: number): Cursor {
    return this.#cursors[this.#heap[at]!]!;
  }

  #advance(at: number): void {
    this.#cursorAt(at).next();
    this.#sink(at);
  }

  #isBefore(one: number, other: number): boolean {
    return (compare(this.#cursorAt(one), this.#cursorAt(other)) || this.#heap[one]! - this.#heap[other]!) < 0;
  }

  #sink(at: number): void {
    const heap = this.#heap;
    for (let child = 2 * at + 1; child < heap.length; at = child, child = 2 * at + 1) {
      if (child + 1 < heap.length && this.#isBefore(child + 1, child)) child++;
      if (!this.#isBefore(child, at)) return;
      const sinking = heap[at]!;
      heap[at] = heap[child]!;
      heap[child] = sinking;
    }
  }
}
