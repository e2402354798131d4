// A radix sort of entries by their keys. It makes no strings, and takes a fraction of the time of comparing them.
import { compareKeys, type EntryBytes, KEY_AT, keyLengthAt } from '../entry.ts';

/** So few entries are sorted by insertion. */
const FEW = 12;

function sortFew(view: DataView, starts: Uint32Array, from: number, to: number, same: number): void {
  for (let next = from + 1; next < to; next++) {
    const start = starts[next]!;
    let at = next;
    for (; at > from && compareKeys(view, starts[at - 1]!, view, start, same) > 0; at--)
      starts[at] = starts[at - 1]!;
    starts[at] = start;
  }
}

/** How many bytes all the keys share, given that it is at least `same`. */
function sharedLength(view: DataView, starts: Uint32Array, from: number, to: number, same: number): number {
  const first = starts[from]!;
  let shared = keyLengthAt(view, first);
  for (let next = from + 1; next < to && shared > same; next++) {
    const start = starts[next]!;
    const most = Math.min(shared, keyLengthAt(view, start));
    for (shared = same; shared < most; shared++)
      if (view.getUint8(first + KEY_AT + shared) !== view.getUint8(start + KEY_AT + shared)) break;
  }
  return shared;
}

/** Where each entry starts, in the order of their keys. Those with the same key keep their order. */
export function sortedStarts(entries: EntryBytes): Uint32Array {
  const { view } = entries;
  const starts = entries.starts();
  const moved = new Uint32Array(starts.length);
  // A digit is a byte of the key plus one, or 0 where the key has ended.
  const digits = new Uint16Array(starts.length);
  const places = new Uint32Array(257);
  const groups = starts.length > 0 ? [0, starts.length, 0] : [];
  while (groups.length > 0) {
    const same = groups.pop()!;
    const to = groups.pop()!;
    const from = groups.pop()!;
    if (to - from <= FEW) {
      sortFew(view, starts, from, to, same);
      continue;
    }
    const depth = sharedLength(view, starts, from, to, same);
    let [lowest, highest] = [256, 0];
    for (let at = from; at < to; at++) {
      const start = starts[at]!;
      const digit = depth < keyLengthAt(view, start) ? view.getUint8(start + KEY_AT + depth) + 1 : 0;
      places[(digits[at] = digit)]!++;
      if (digit < lowest) lowest = digit;
      if (digit > highest) highest = digit;
    }
    for (let digit = lowest, place = from; digit <= highest; digit++) {
      const count = places[digit]!;
      if (digit > 0 && count > 1) groups.push(place, place + count, depth + 1);
      places[digit] = place;
      place += count;
    }
    for (let at = from; at < to; at++) moved[places[digits[at]!]!++] = starts[at]!;
    for (let at = from; at < to; at++) starts[at] = moved[at]!;
    places.fill(0, lowest, highest + 1);
  }
  return starts;
}
