/** Short enough that moving a chunk's items to make room for one costs less than finding its place. */
const MAX_CHUNK = 128;

interface Keyed {
  readonly key: string;
}

export const byKey = (one: Keyed, other: Keyed) => (one.key < other.key ? -1 : 1);

/** The index of the first item whose key is not below this one. */
function lowerBound(items: readonly Keyed[], key: string, high = items.length): number {
  let low = 0;
  while (low < high) {
    const middle = (low + high) >> 1;
    if (items[middle]!.key < key) low = middle + 1;
    else high = middle;
  }
  return low;
}

/** Items in the order of their keys, which are all different. */
export class SortedList<Item extends Keyed> {
  /** Each holds the items above the key of the chunk before it, up to its own. The last has no upper bound. */
  readonly #chunks: { key: string; items: Item[] }[] = [{ key: '', items: [] }];

  add(item: Item): void {
    const at = this.#chunkOf(item.key);
    const { items } = this.#chunks[at]!;
    items.splice(lowerBound(items, item.key), 0, item);
    if (items.length < MAX_CHUNK) return;
    const lower = items.splice(0, MAX_CHUNK / 2);
    this.#chunks.splice(at, 0, { key: lower.at(-1)!.key, items: lower });
  }

  /** The item must be in the list. */
  delete(item: Item): void {
    const at = this.#chunkOf(item.key);
    const { items } = this.#chunks[at]!;
    items.splice(items.indexOf(item), 1);
    if (items.length === 0 && this.#chunks.length > 1) this.#chunks.splice(at, 1);
  }

  /** The first items with keys from `from` up to, but not including, `to`. */
  range(from: string, to: string, limit: number): Item[] {
    const found: Item[] = [];
    let chunk = this.#chunkOf(from);
    let at = lowerBound(this.#chunks[chunk]!.items, from);
    for (; chunk < this.#chunks.length; chunk++, at = 0) {
      for (const { items } = this.#chunks[chunk]!; at < items.length; at++) {
        if (found.length === limit || items[at]!.key >= to) return found;
        found.push(items[at]!);
      }
    }
    return found;
  }

  #chunkOf(key: string): number {
    return lowerBound(this.#chunks, key, this.#chunks.length - 1);
  }
}
