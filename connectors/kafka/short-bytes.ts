// For a few dozen bytes, a loop over eight at a time is several times quicker than a call of `copy` or `compare`.
import { viewOf } from '../../core/view.ts';

const MAX_SHORT_BYTES = 256;
const MAX_SHORT_TEXT = 24;

function copyShort(source: DataView, start: number, end: number, target: DataView, at: number): void {
  for (; start + 8 <= end; start += 8, at += 8) {
    const word = source.getFloat64(start, true);
    // Only a NaN may not keep its bits.
    if (Number.isNaN(word)) break;
    target.setFloat64(at, word, true);
  }
  for (; start + 4 <= end; start += 4, at += 4) target.setInt32(at, source.getInt32(start, true), true);
  while (start < end) target.setUint8(at++, source.getUint8(start++));
}

/** Copies into one buffer, mostly from the same few others. Each method returns the position after what it wrote. */
export class Copier {
  readonly #target: Buffer;
  readonly #view: DataView;
  #source: Buffer;
  #sourceView: DataView;

  constructor(target: Buffer) {
    this.#target = this.#source = target;
    this.#view = this.#sourceView = viewOf(target);
  }

  bytes(source: Buffer, start: number, end: number, at: number): number {
    const length = end - start;
    if (length === source.length) this.#target.set(source, at);
    else if (length > MAX_SHORT_BYTES) source.copy(this.#target, at, start, end);
    else {
      if (source !== this.#source) this.#sourceView = viewOf((this.#source = source));
      copyShort(this.#sourceView, start, end, this.#view, at);
    }
    return at + length;
  }

  /** `bytes` is its length in UTF-8. */
  text(text: string, bytes: number, at: number): number {
    const target = this.#target;
    if (bytes !== text.length || bytes > MAX_SHORT_TEXT) return at + target.write(text, at);
    for (let char = 0; char < bytes; char++) target[at++] = text.charCodeAt(char);
    return at;
  }
}

/** A copy of some bytes, to be recognised in later records. */
export class KnownBytes {
  length = 0;
  #view = viewOf(Buffer.allocUnsafe(0));

  /** Takes these in place of the ones before. */
  set(view: DataView, start: number, end: number): this {
    this.length = end - start;
    if (this.length > this.#view.byteLength) this.#view = viewOf(Buffer.allocUnsafe(this.length));
    copyShort(view, start, end, this.#view, 0);
    return this;
  }

  /** How many of them are at `start`, before the first that differs. */
  countAt(view: DataView, start: number, end: number): number {
    const own = this.#view;
    const length = Math.min(this.length, end - start);
    let at = 0;
    for (; at + 8 <= length; at += 8) {
      const word = own.getFloat64(at, true);
      // Equal doubles have the same bits, except for 0 and -0.
      if (word !== view.getFloat64(start + at, true) || word === 0) break;
    }
    while (at + 4 <= length && own.getInt32(at, true) === view.getInt32(start + at, true)) at += 4;
    while (at < length && own.getUint8(at) === view.getUint8(start + at)) at++;
    return at;
  }
}
