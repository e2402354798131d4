// The zigzag integers of Kafka's record format.
import { viewOf } from '../../core/view.ts';

export function varintSize(value: number): number {
  return value < 64 ? 1 : value < 8192 ? 2 : value < 2 ** 20 ? 3 : value < 2 ** 27 ? 4 : 5;
}

/** Takes -1 to 2^31 - 1, and returns the position after it. */
export function writeVarint(target: Buffer, at: number, value: number): number {
  let rest = ((value << 1) ^ (value >> 31)) >>> 0;
  for (; rest > 127; rest >>>= 7) target[at++] = rest | 128;
  target[at] = rest;
  return at + 1;
}

export class VarintReader {
  readonly bytes: Buffer;
  readonly view: DataView;
  at = 0;

  constructor(bytes: Buffer) {
    this.bytes = bytes;
    this.view = viewOf(bytes);
  }

  next(): number {
    const first = this.bytes[this.at]!;
    const second = first < 128 ? 0 : this.bytes[this.at + 1]!;
    if (second < 128) {
      // Nearly all take one or two bytes, and need no arithmetic on doubles.
      this.at += first < 128 ? 1 : 2;
      const short = (first & 127) | (second << 7);
      return (short >> 1) ^ -(short & 1);
    }
    let value = 0;
    for (let scale = 1; ; scale *= 128) {
      const byte = this.bytes[this.at++];
      if (byte === undefined) throw new Error('a record is cut short');
      value += (byte & 127) * scale;
      if (byte < 128) return value % 2 === 0 ? value / 2 : -(value + 1) / 2;
    }
  }

  /** Passes over bytes that follow their length, and gives that. It is negative for null. */
  skipField(end: number): number {
    const length = this.next();
    if (length > 0) this.at += length;
    if (this.at > end) throw new Error('a record is cut short');
    return length;
  }

  field(end: number): Buffer | null {
    const length = this.skipField(end);
    return length < 0 ? null : this.bytes.subarray(this.at - length, this.at);
  }
}
