// Ranges of keys in which a scan found nothing but deleted entries. Without them, an app that keeps taking the first of
// its entries would pass over all the earlier ones each time.
import type { KeyRange } from './entry-keys.ts';

const MAX_RANGES = 1024;

export class EmptyRanges {
  /** In order. They neither overlap nor touch. */
  #ranges: KeyRange[] = [];

  /** The first key from this one on that may have a value. */
  skip(key: string): string {
    const range = this.#ranges[this.#firstPast(key)];
    return range && range.from <= key ? range.to : key;
  }

  add(from: string, to: string): void {
    if (this.#ranges.length === MAX_RANGES) this.#ranges = [];
    const ranges = this.#ranges;
    let first = this.#firstPast(from);
    if (ranges[first - 1]?.to === from) first--;
    let end = first;
    for (; end < ranges.length && ranges[end]!.from <= to; end++) {
      if (ranges[end]!.from < from) from = ranges[end]!.from;
      if (ranges[end]!.to > to) to = ranges[end]!.to;
    }
    ranges.splice(first, end - first, { from, to });
  }

  /** The key now has a value. */
  fill(key: string): void {
    const range = this.#ranges[this.#firstPast(key)];
    if (range && range.from <= key) range.to = key;
  }

  /** The index of the first range that ends after the key. */
  #firstPast(key: string): number {
    let low = 0;
    for (let high = this.#ranges.length; low < high;) {
      const middle = (low + high) >> 1;
      if (this.#ranges[middle]!.to <= key) low = middle + 1;
      else high = middle;
    }
    return low;
  }
}
