import { crc32 } from 'node:zlib';

/** Signed, so that V8 keeps it as a small integer. */
export const hashOf = (result: string | Buffer) => crc32(result) | 0;

/** Hashes of the results that some input must give. */
export interface Expected {
  due: number[];
  /** These may wait for the next input, which closes their windows. */
  optional?: number[];
}

type Counts = Map<number, number>;

function add(counts: Counts, hash: number, times = 1): void {
  counts.set(hash, (counts.get(hash) ?? 0) + times);
}

function take(counts: Counts, hash: number): boolean {
  const count = counts.get(hash);
  if (count === 1) counts.delete(hash);
  else if (count) counts.set(hash, count - 1);
  return count !== undefined;
}

/** Ticks off results byte for byte, in any order. */
export class Ledger {
  readonly #due: Counts = new Map();
  readonly #optional: Counts = new Map();

  /** How many different results are still due. */
  get missing(): number {
    return this.#due.size;
  }

  expect({ due, optional = [] }: Expected): void {
    for (const [hash, times] of this.#optional) add(this.#due, hash, times);
    this.#optional.clear();
    for (const hash of due) add(this.#due, hash);
    for (const hash of optional) add(this.#optional, hash);
  }

  /** Says whether it was due. Throws for one that is wrong or repeated. */
  receive(result: Buffer): boolean {
    const hash = hashOf(result);
    if (take(this.#due, hash)) return true;
    if (take(this.#optional, hash)) return false;
    throw new Error(`It wrote a wrong or repeated result: ${result.toString()}`);
  }
}
