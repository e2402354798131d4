// A run is a file of entries in the order of their keys, which never changes once it is written. It holds:
//
//   blocks of entries | the first key of each block, and the last key | where each block starts: f64 |
//   each block's CRC-32: u32 | a Bloom filter
//
// All but the blocks is the index. It is also kept in memory, so that finding a key reads one block at most.
import { closeSync, fdatasyncSync, openSync, readSync, rmSync, writeFileSync } from 'node:fs';
import { crc32 } from 'node:zlib';
import { compareKeys, EntryBytes, isLiveAt, sizeAt } from '../entry.ts';
import { addToFilter, emptyFilter, hashKeyAt } from './bloom-filter.ts';

const BLOCK_BYTES = 2048;
/** A larger run has larger blocks, so that its index stays within a few megabytes. */
const MAX_BLOCKS = 2 ** 18;
const WRITE_BYTES = 256 * 1024;

/** What it takes to open a run again. */
export interface RunLayout {
  count: number;
  bytes: number;
  blocks: number;
  keyBytes: number;
  filterBytes: number;
  indexChecksum: number;
}

/** In the order of the file. */
type Index = [keys: Buffer, offsets: Float64Array, checksums: Uint32Array, filter: Buffer];

const checksumOf = (index: Index) => index.reduce((checksum, part) => crc32(part, checksum), 0);

function readIndex(file: RunFile, { bytes, blocks, keyBytes, filterBytes, indexChecksum }: RunLayout): Index {
  const index: Index = [
    Buffer.alloc(keyBytes),
    new Float64Array(blocks + 1),
    new Uint32Array(blocks),
    Buffer.alloc(filterBytes),
  ];
  for (const part of index) bytes += file.read(part, bytes).byteLength;
  if (checksumOf(index) !== indexChecksum) throw new Error(`${file.path} has a damaged index`);
  return index;
}

export class RunFile {
  readonly path: string;
  readonly #fd: number;
  #isSynced: boolean;

  /** A temporary file has no name, so that not even a crash leaves it behind. */
  constructor(path: string, mode: 'existing' | 'new' | 'temporary') {
    this.path = path;
    this.#fd = openSync(path, mode === 'existing' ? 'r' : 'wx+', 0o600);
    this.#isSynced = mode === 'existing';
    if (mode === 'temporary') rmSync(path);
  }

  append(bytes: NodeJS.ArrayBufferView): void {
    writeFileSync(this.#fd, bytes);
  }

  read<Bytes extends NodeJS.ArrayBufferView>(into: Bytes, position: number, length = into.byteLength): Bytes {
    if (readSync(this.#fd, into, 0, length, position) === length) return into;
    throw new Error(`${this.path} is cut short`);
  }

  sync(): void {
    if (!this.#isSynced) fdatasyncSync(this.#fd);
    this.#isSynced = true;
  }

  close(): void {
    closeSync(this.#fd);
  }
}

export class Run {
  readonly file: RunFile;
  readonly layout: RunLayout;
  readonly filter: Buffer;
  /** One more than there are blocks. */
  readonly offsets: Float64Array;
  readonly checksums: Uint32Array;
  /** For lookups and scans, which never overlap. */
  readonly cursor: Cursor;
  readonly #keys: DataView;
  readonly #keyStarts: Uint32Array;

  constructor(file: RunFile, layout: RunLayout, index = readIndex(file, layout)) {
    const keys = EntryBytes.of(index[0]);
    this.file = file;
    this.layout = layout;
    this.#keys = keys.view;
    this.#keyStarts = keys.starts();
    [, this.offsets, this.checksums, this.filter] = index;
    this.cursor = new Cursor(this, 0);
  }

  /** Whether any of its keys may be at or after `from`, and before `to`. */
  overlaps(from: DataView, to: DataView): boolean {
    return (
      compareKeys(this.#keys, this.#keyStarts.at(-1)!, from, 0) >= 0 && compareKeys(this.#keys, 0, to, 0) < 0
    );
  }

  /** The last block that starts at or before the key, or else the first. */
  blockOf(key: DataView): number {
    let low = 0;
    for (let high = this.offsets.length - 2; low < high;) {
      const middle = (low + high + 1) >> 1;
      if (compareKeys(this.#keys, this.#keyStarts[middle]!, key, 0) <= 0) low = middle;
      else high = middle - 1;
    }
    return low;
  }
}

/** A place in a run. */
export class Cursor {
  /** The blocks that were read last. */
  entries = new EntryBytes(0);
  at = 0;
  isDone = false;
  readonly #run: Run;
  readonly #readAheadBytes: number;
  #firstBlock = -1;
  #nextBlock = 0;

  constructor(run: Run, readAheadBytes: number) {
    this.#run = run;
    this.#readAheadBytes = readAheadBytes;
  }

  /** Moves to the first entry at or after the key. */
  seek(key: DataView): this {
    this.#read(this.#run.blockOf(key));
    while (!this.isDone && compareKeys(this.entries.view, this.at, key, 0) < 0) this.next();
    return this;
  }

  next(): void {
    this.at += sizeAt(this.entries.view, this.at);
    if (this.at === this.entries.length) this.#read(this.#nextBlock);
  }

  #read(block: number): void {
    const { offsets, checksums, file } = this.#run;
    this.at = 0;
    this.isDone = block === offsets.length - 1;
    if (this.isDone || block === this.#firstBlock) return;
    let end = block + 1;
    while (end < offsets.length - 1 && offsets[end]! - offsets[block]! < this.#readAheadBytes) end++;
    const length = offsets[end]! - offsets[block]!;
    const { length: capacity } = this.entries.buffer;
    // A buffer that one large entry needed is not kept.
    if (length > capacity || capacity > 4 * length + WRITE_BYTES)
      this.entries = new EntryBytes(length + BLOCK_BYTES);
    const start = offsets[block]!;
    const read = file.read(this.entries.buffer, start, length);
    for (let at = block; at < end; at++)
      if (crc32(read.subarray(offsets[at]! - start, offsets[at + 1]! - start)) !== checksums[at])
        throw new Error(`${file.path} has a damaged block`);
    this.entries.length = length;
    this.#firstBlock = block;
    this.#nextBlock = end;
  }
}

export interface RunPlan {
  /** At most. */
  count: number;
  bytes: number;
  /** Set if no older run can hold a value that a deletion has to hide. */
  isOldest: boolean;
  now: number;
}

export class RunWriter {
  readonly file: RunFile;
  readonly #plan: RunPlan;
  readonly #blockBytes: number;
  readonly #filter: Buffer;
  readonly #pending: EntryBytes;
  readonly #keys = new EntryBytes(BLOCK_BYTES);
  readonly #offsets: number[] = [];
  readonly #checksums: number[] = [];
  #written = 0;
  #blockEnd = 0;
  #lastAt = 0;
  #count = 0;

  constructor(file: RunFile, plan: RunPlan) {
    this.file = file;
    this.#plan = plan;
    this.#blockBytes = Math.max(BLOCK_BYTES, plan.bytes / MAX_BLOCKS);
    this.#filter = emptyFilter(plan.count);
    this.#pending = new EntryBytes(Math.min(plan.bytes, WRITE_BYTES + BLOCK_BYTES));
  }

  /** Takes entries in the order of their keys. One that has expired becomes a deletion. */
  add(from: EntryBytes, at: number): void {
    const isLive = isLiveAt(from.view, at, this.#plan.now);
    if (!isLive && this.#plan.isOldest) return;
    const pending = this.#pending;
    const offset = this.#written + pending.length;
    if (offset + sizeAt(from.view, at) > this.#blockEnd) {
      this.#endBlock();
      if (pending.length >= WRITE_BYTES) this.#flush();
      this.#keys.copyKey(from, at);
      this.#offsets.push(offset);
      this.#blockEnd = offset + this.#blockBytes;
    }
    this.#lastAt = pending.length;
    if (isLive) pending.copy(from, at);
    else pending.copyKey(from, at);
    addToFilter(this.#filter, hashKeyAt(from.view, at));
    this.#count++;
  }

  /** Undefined if it has no entries. */
  finish(): Run | undefined {
    if (this.#count === 0) return undefined;
    const [keys, filter] = [this.#keys, this.#filter];
    keys.copyKey(this.#pending, this.#lastAt);
    this.#endBlock();
    this.#flush();
    const bytes = this.#written;
    this.#offsets.push(bytes);
    const index: Index = [
      Buffer.from(keys.used),
      Float64Array.from(this.#offsets),
      Uint32Array.from(this.#checksums),
      filter,
    ];
    for (const part of index) this.file.append(part);
    const layout: RunLayout = {
      count: this.#count,
      bytes,
      blocks: this.#checksums.length,
      keyBytes: keys.length,
      filterBytes: filter.length,
      indexChecksum: checksumOf(index),
    };
    return new Run(this.file, layout, index);
  }

  #endBlock(): void {
    const start = this.#offsets.at(-1);
    if (start !== undefined) this.#checksums.push(crc32(this.#pending.used.subarray(start - this.#written)));
  }

  #flush(): void {
    this.file.append(this.#pending.used);
    this.#written += this.#pending.length;
    this.#pending.length = 0;
  }
}
