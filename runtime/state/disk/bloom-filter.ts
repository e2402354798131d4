// Tells of all but about one in a hundred absent keys that they are absent, with one access to memory.
import { KEY_AT, keyLengthAt } from '../entry.ts';

const BITS_PER_KEY = 12;
/** A key's bits are all in one block, which is the size of a processor's cache line. */
const BLOCK_BYTES = 64;
const PROBES = 4;
/** With more than about 20,000,000 keys, a filter is wrong more often and does not grow. */
const MAX_BLOCKS = 2 ** 19;

function mix(hash: number, word: number): number {
  const mixed = Math.imul(hash ^ word, 0x85ebca6b);
  return mixed ^ (mixed >>> 15);
}

export function hashKeyAt(view: DataView, at: number): number {
  let hash = keyLengthAt(view, at);
  const end = at + KEY_AT + hash;
  for (at += KEY_AT; at + 4 <= end; at += 4) hash = mix(mix(hash, view.getInt32(at, true)), 1);
  for (; at < end; at++) hash = mix(hash, view.getUint8(at));
  return mix(hash, 2);
}

export const emptyFilter = (keys: number) =>
  Buffer.alloc(BLOCK_BYTES * Math.min(MAX_BLOCKS, 1 + Math.floor((keys * BITS_PER_KEY) / 8 / BLOCK_BYTES)));

const blockOf = (filter: Buffer, hash: number) =>
  BLOCK_BYTES * ((((hash >>> 0) / 2 ** 32) * (filter.length / BLOCK_BYTES)) | 0);

export function addToFilter(filter: Buffer, hash: number): void {
  const block = blockOf(filter, hash);
  for (let probe = 0; probe < PROBES; probe++) {
    hash = Math.imul(hash, 0x9e3779b1);
    filter[block + (hash >>> 26)]! |= 1 << ((hash >>> 23) & 7);
  }
}

export function mayBeInFilter(filter: Buffer, hash: number): boolean {
  const block = blockOf(filter, hash);
  for (let probe = 0; probe < PROBES; probe++) {
    hash = Math.imul(hash, 0x9e3779b1);
    if (!(filter[block + (hash >>> 26)]! & (1 << ((hash >>> 23) & 7)))) return false;
  }
  return true;
}
