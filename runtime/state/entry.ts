// An entry of state, and its form in bytes, which the changelog and the local copy share. Numbers are little-endian.
//
//   size: u32 | key length * 16 + flags: u32 | key | hash: none, i32 or f64 | expiry: none or f64 | value in UTF-8
//
// Each UTF-16 unit of a key is written as UTF-8 would write that number, so keys sort as JavaScript sorts them.

export interface Entry {
  key: string;
  /** JSON text, or undefined once it is deleted. */
  value: string | undefined;
  /** Epoch milliseconds, or 0 for never. */
  expiresAt: number;
  /** The hash of the message key that it belongs to, which decides where it goes when the stage is scaled. */
  hash: number | null;
}

/** The `hash` of a value that messages of several keys have written. It stays with its instance. */
export const STAYS = 2 ** 32;

/** Where an entry's key starts. */
export const KEY_AT = 8;
const [SHORT_HASH, LONG_HASH, EXPIRES, DELETED] = [1, 2, 4, 8];
const MAX_NUMBER_BYTES = 16;
/** Up to this length, a loop copies quicker than a call into Node does. */
const SHORT = 48;
/** Longer text is measured before room is made for it. */
const LONG = 4096;

export const sizeAt = (view: DataView, at: number) => view.getUint32(at, true);
export const keyLengthAt = (view: DataView, at: number) => view.getUint32(at + 4, true) >>> 4;

/** Compares the keys of two entries, whose first `same` bytes are known to be equal. */
export function compareKeys(one: DataView, at: number, other: DataView, otherAt: number, same = 0): number {
  const length = keyLengthAt(one, at);
  const otherLength = keyLengthAt(other, otherAt);
  const end = KEY_AT + Math.min(length, otherLength);
  let next = KEY_AT + same;
  while (next + 4 <= end && one.getInt32(at + next, true) === other.getInt32(otherAt + next, true)) next += 4;
  for (; next < end; next++) {
    const difference = one.getUint8(at + next) - other.getUint8(otherAt + next);
    if (difference !== 0) return difference;
  }
  return length - otherLength;
}

const hashBytes = (flags: number) => 4 * (flags & (SHORT_HASH | LONG_HASH));

export function expiryAt(view: DataView, at: number): number {
  const flags = view.getUint8(at + 4);
  return flags & EXPIRES ? view.getFloat64(at + KEY_AT + keyLengthAt(view, at) + hashBytes(flags), true) : 0;
}

/** False for a deletion, and for an entry that has expired. */
export function isLiveAt(view: DataView, at: number, now: number): boolean {
  const flags = view.getUint8(at + 4);
  return flags & EXPIRES ? expiryAt(view, at) > now : !(flags & DELETED);
}

const viewOf = ({ buffer, byteOffset, length }: Buffer) => new DataView(buffer, byteOffset, length);

/** Entries, one after another, in a buffer that grows. */
export class EntryBytes {
  buffer: Buffer;
  view: DataView;
  /** How much of the buffer is in use. */
  length = 0;

  constructor(capacity: number) {
    this.view = viewOf((this.buffer = Buffer.allocUnsafe(capacity)));
  }

  /** Shares the buffer. */
  static of(buffer: Buffer): EntryBytes {
    return Object.assign(new EntryBytes(0), { buffer, view: viewOf(buffer), length: buffer.length });
  }

  get used(): Buffer {
    return this.buffer.subarray(0, this.length);
  }

  reserve(bytes: number): void {
    if (this.length + bytes <= this.buffer.length) return;
    const larger = Buffer.allocUnsafe(Math.max(this.length + bytes, 2 * this.buffer.length));
    this.buffer.copy(larger, 0, 0, this.length);
    this.view = viewOf((this.buffer = larger));
  }

  add(key: string, value: string | undefined, expiresAt: number, hash: number | null): void {
    const valueBytes =
      value === undefined ? 0 : value.length > LONG ? Buffer.byteLength(value) : 3 * value.length;
    this.reserve(KEY_AT + 3 * key.length + MAX_NUMBER_BYTES + valueBytes);
    const { view, length: start } = this;
    let at = this.#writeKey(key, start + KEY_AT);
    const keyLength = at - start - KEY_AT;
    let flags = DELETED;
    if (value !== undefined) {
      flags = hash === null ? 0 : hash === (hash | 0) ? SHORT_HASH : LONG_HASH;
      if (flags === SHORT_HASH) view.setInt32(at, hash!, true);
      else if (flags === LONG_HASH) view.setFloat64(at, hash!, true);
      at += hashBytes(flags);
      if (expiresAt !== 0) {
        flags |= EXPIRES;
        view.setFloat64(at, expiresAt, true);
        at += 8;
      }
      at = this.#writeValue(value, at, valueBytes);
    }
    view.setUint32(start, at - start, true);
    view.setUint32(start + 4, 16 * keyLength + flags, true);
    this.length = at;
  }

  /** Adds an entry of another buffer. */
  copy(from: EntryBytes, at: number): void {
    this.#copy(from, at, sizeAt(from.view, at));
  }

  /** Adds a deletion of the key of an entry of another buffer. */
  copyKey(from: EntryBytes, at: number): void {
    const start = this.length;
    const keyLength = keyLengthAt(from.view, at);
    this.#copy(from, at, KEY_AT + keyLength);
    this.view.setUint32(start, KEY_AT + keyLength, true);
    this.view.setUint32(start + 4, 16 * keyLength + DELETED, true);
  }

  keyAt(at: number): string {
    const { buffer } = this;
    const start = at + KEY_AT;
    const end = start + keyLengthAt(this.view, at);
    let next = start;
    while (next < end && buffer[next]! < 0x80) next++;
    let key = buffer.toString('latin1', start, next);
    while (next < end) {
      let unit = buffer[next++]!;
      if (unit >= 0xe0)
        unit = ((unit & 0xf) << 12) | ((buffer[next++]! & 0x3f) << 6) | (buffer[next++]! & 0x3f);
      else if (unit >= 0x80) unit = ((unit & 0x1f) << 6) | (buffer[next++]! & 0x3f);
      key += String.fromCharCode(unit);
    }
    return key;
  }

  entryAt(at: number, key = this.keyAt(at)): Entry {
    const { view } = this;
    const flags = view.getUint8(at + 4);
    const hashAt = at + KEY_AT + keyLengthAt(view, at);
    const valueAt = hashAt + hashBytes(flags) + (flags & EXPIRES ? 8 : 0);
    const hash =
      flags & SHORT_HASH
        ? view.getInt32(hashAt, true)
        : flags & LONG_HASH
          ? view.getFloat64(hashAt, true)
          : null;
    const value = flags & DELETED ? undefined : this.buffer.toString('utf8', valueAt, at + sizeAt(view, at));
    return { key, value, expiresAt: expiryAt(view, at), hash };
  }

  /** Where each entry starts. */
  starts(): Uint32Array {
    const { view, length } = this;
    let count = 0;
    for (let at = 0; at < length; at += sizeAt(view, at)) count++;
    const starts = new Uint32Array(count);
    for (let at = 0, index = 0; at < length; at += sizeAt(view, at)) starts[index++] = at;
    return starts;
  }

  #copy(from: EntryBytes, at: number, size: number): void {
    this.reserve(size);
    const { view, length } = this;
    this.length += size;
    if (size > 4 * SHORT) return void from.buffer.copy(this.buffer, length, at, at + size);
    for (let next = 0; next < size - 4; next += 4)
      view.setInt32(length + next, from.view.getInt32(at + next, true), true);
    view.setInt32(length + size - 4, from.view.getInt32(at + size - 4, true), true);
  }

  #writeKey(key: string, at: number): number {
    const { buffer } = this;
    for (let index = 0; index < key.length; index++) {
      const unit = key.charCodeAt(index);
      if (unit < 0x80) {
        buffer[at++] = unit;
        continue;
      }
      if (unit < 0x800) buffer[at++] = 0xc0 | (unit >> 6);
      else {
        buffer[at++] = 0xe0 | (unit >> 12);
        buffer[at++] = 0x80 | ((unit >> 6) & 0x3f);
      }
      buffer[at++] = 0x80 | (unit & 0x3f);
    }
    return at;
  }

  #writeValue(value: string, at: number, room: number): number {
    const { buffer } = this;
    let units = value.length > SHORT ? 0x80 : 0;
    for (let index = 0; units < 0x80 && index < value.length; index++)
      units |= buffer[at + index] = value.charCodeAt(index);
    return at + (units < 0x80 ? value.length : buffer.write(value, at, room));
  }
}
