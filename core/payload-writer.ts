import type { JsonOutput } from './json/fields.ts';
import { viewOf } from './view.ts';
import { codeAt } from './text.ts';

const CHUNK_BYTES = 128 * 1024;
const MAX_PAYLOAD_BYTES = 64 * 1024 * 1024;
/** Up to these lengths, a loop is quicker than a call into Node. */
const FEW_BYTES = 256;
const FEW_CHARACTERS = 20;

/**
 * Writes payloads one after another into shared chunks, so that a message costs no buffer of its own. After a
 * payload is written, it is `start` to `end` of `chunk`.
 */
export class PayloadWriter implements JsonOutput {
  chunk = Buffer.alloc(0);
  start = 0;
  end = 0;
  #words = viewOf(this.chunk);
  #capacity = 0;

  begin(): void {
    this.start = this.end;
  }

  bytes(source: DataView, start: number, end: number): void {
    const length = end - start;
    if (this.end + length > this.#capacity) this.#makeRoom(length);
    const words = this.#words;
    const shift = this.end - start;
    this.end += length;
    if (length < 4) for (let at = start; at < end; at++) words.setUint8(at + shift, source.getUint8(at));
    else if (length > FEW_BYTES)
      this.chunk.set(new Uint8Array(source.buffer, source.byteOffset + start, length), start + shift);
    else {
      // The last word overlaps the one before it.
      const last = end - 4;
      for (let at = start; at < last; at += 4) words.setInt32(at + shift, source.getInt32(at, true), true);
      words.setInt32(last + shift, source.getInt32(last, true), true);
    }
  }

  /** Writes a part of this payload once more. The places count from its start. */
  repeat(from: number, to: number): void {
    this.bytes(this.#words, this.start + from, this.start + to);
  }

  text(text: string): void {
    const { length } = text;
    // A character takes at most three bytes. Counting them is worth it only where that would waste much of a chunk.
    const most = 3 * length <= CHUNK_BYTES / 4 ? 3 * length : Buffer.byteLength(text);
    if (this.end + most > this.#capacity) this.#makeRoom(most);
    const { chunk, end } = this;
    let at = 0;
    for (; length <= FEW_CHARACTERS && at < length; at++) {
      const code = codeAt(text, at);
      if (code >= 0x80) break;
      chunk[end + at] = code;
    }
    this.end += at === length ? at : chunk.write(text, end);
  }

  /** Moves the payload so far to a new chunk that can take `length` more bytes. */
  #makeRoom(length: number): void {
    const { chunk, start, end } = this;
    const needed = end - start + length;
    if (needed > MAX_PAYLOAD_BYTES)
      throw new RangeError(`The payload would exceed ${MAX_PAYLOAD_BYTES} bytes`);
    this.chunk = Buffer.allocUnsafeSlow(Math.max(CHUNK_BYTES, Math.min(2 * needed, MAX_PAYLOAD_BYTES)));
    this.start = 0;
    this.end = chunk.copy(this.chunk, 0, start, end);
    this.#words = viewOf(this.chunk);
    this.#capacity = this.chunk.length;
  }
}
