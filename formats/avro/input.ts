// The values of a record, in turn. avsc's own reader checks for the end of its input only when it has finished, so a
// damaged count of list items would keep it busy for ever. It also replaces bytes that are not UTF-8.
import { decodeUtf8 } from '../../core/text.ts';

/** An item may take no bytes at all, so a record's size alone does not bound how many it holds. */
const MAX_EMPTY_ITEMS = 1_000_000;

export class Input {
  readonly #bytes: Buffer;
  readonly #end: number;
  #at: number;
  #itemsLeft: number;

  constructor(bytes: Buffer, start: number, end: number) {
    this.#bytes = bytes;
    this.#at = start;
    this.#end = end;
    this.#itemsLeft = end - start + MAX_EMPTY_ITEMS;
  }

  get isAtEnd(): boolean {
    return this.#at === this.#end;
  }

  /** A number where that is exact. */
  long(): number | bigint {
    const start = this.#at;
    // Seven bytes hold 49 bits.
    for (let zigzag = 0, weight = 1; weight < 2 ** 49; weight *= 128) {
      const byte = this.#bytes[this.#take(1)]!;
      zigzag += (byte & 127) * weight;
      if (byte < 128) return zigzag % 2 === 0 ? zigzag / 2 : -(zigzag + 1) / 2;
    }
    this.#at = start;
    for (let zigzag = 0n, shift = 0n; shift < 64n; shift += 7n) {
      const byte = this.#bytes[this.#take(1)]!;
      zigzag |= BigInt(byte & 127) << shift;
      if (byte < 128) return (zigzag >> 1n) ^ -(zigzag & 1n);
    }
    throw new Error('A number is too long.');
  }

  /** The one of the choices that the next number picks. */
  choice<Choice>(choices: readonly Choice[]): Choice {
    const chosen = choices[Number(this.long())];
    if (chosen === undefined) throw new Error('A union or an enum has no such choice.');
    return chosen;
  }

  /** How many items the next block of a list or a map has. */
  count(): number {
    const count = Number(this.long());
    // A negative count is followed by the size of its block.
    if (count < 0) this.long();
    if ((this.#itemsLeft -= Math.abs(count)) < 0) throw new Error('A list is longer than its record.');
    return Math.abs(count);
  }

  boolean(): boolean {
    const byte = this.#bytes[this.#take(1)]!;
    if (byte > 1) throw new Error('A boolean is neither true nor false.');
    return byte === 1;
  }

  float(): number {
    return this.#bytes.readFloatLE(this.#take(4));
  }

  double(): number {
    return this.#bytes.readDoubleLE(this.#take(8));
  }

  bytes(size = Number(this.long())): Buffer {
    return this.#bytes.subarray(this.#take(size), this.#at);
  }

  text(): string {
    return decodeUtf8(this.#bytes, this.#take(Number(this.long())), this.#at);
  }

  #take(size: number): number {
    const start = this.#at;
    if (size < 0 || (this.#at += size) > this.#end) throw new Error('It ends too soon.');
    return start;
  }
}
