// Acknowledged records that stay for a rewind. They go in the order in which they came, whatever their partition.
import { type Amount, sumOf } from '../batch.ts';
import type { Retention, Rewound } from '../binder.ts';
import type { GroupStore } from './group-store.ts';
import { type Log, SHRINK_STEP_BYTES } from './log.ts';

const MAX_PAGE = 1024;
/** Bounds how long one step holds the write lock. */
const MAX_STEP = { batches: 64 * MAX_PAGE, bytes: 4 * SHRINK_STEP_BYTES };

/** Frees some acknowledged batches that are too old or do not fit, and says whether there may be more. Call it within a write. */
export function freeBeyond({ ms, maxBytes }: Retention, log: Log, groups: GroupStore): boolean {
  const acknowledged = log
    .sequencesOf(null)
    .map((sequence) => [sequence.id, groups.lowWatermark(sequence)] as const);
  const [excess, keptSince] = [log.storedBytes() - maxBytes, Date.now() - ms];
  const freed = { batches: 0, bytes: 0 };
  // Most often nothing is due, so the first page is small.
  for (
    let size = 1;
    freed.batches < MAX_STEP.batches && freed.bytes < MAX_STEP.bytes;
    size = Math.min(MAX_PAGE, 4 * size)
  ) {
    const page = acknowledged
      .flatMap(([id, end]) => log.oldest(id, end, size))
      .sort((a, b) => a.order - b.order);
    if (page.length === 0) return false;
    for (const { sequence, first, records, bytes, time } of page.slice(0, size)) {
      if (freed.bytes >= excess && time >= keptSince) return false;
      log.remove(sequence, first + records);
      freed.batches++;
      freed.bytes += bytes;
    }
  }
  return true;
}

/** See `Binder.rewind`. */
export function rewind(
  group: string,
  to: number,
  dryRun: boolean,
  log: Log,
  groups: GroupStore,
): Rewound | undefined {
  if (!groups.findGroup(group) || !groups.retention()) return undefined;
  const again: Amount[] = [];
  const times: number[] = [];
  for (const { id, records } of log.sequencesOf(null)) {
    times.push(...log.oldest(id, records, 1).map(({ time }) => time));
    const [position, target = records] = [groups.positionOf(group, id), log.positionAt(id, to)];
    if (target >= position) continue;
    const [all, unread] = [log.amountFrom(id, target), log.amountFrom(id, position)];
    again.push({
      records: position - target,
      messages: all.messages - unread.messages,
      bytes: all.bytes - unread.bytes,
    });
    if (!dryRun) groups.moveBack(group, id, target);
  }
  return { readAgain: sumOf(again), oldest: times.length > 0 ? Math.min(...times) : undefined };
}
