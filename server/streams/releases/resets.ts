// How often each stage has started afresh. The count is part of its epoch, so earlier marks no longer match.
import type { StreamRecord } from './intent.ts';

export function resetsOf({ resets = {} }: StreamRecord, id: string): number | undefined {
  return Object.hasOwn(resets, id) ? resets[id] : undefined;
}

export function withReset(record: StreamRecord, ids: readonly string[]): StreamRecord {
  const counts = ids.map((id) => [id, (resetsOf(record, id) ?? 0) + 1] as const);
  return { ...record, resets: { ...record.resets, ...Object.fromEntries(counts) } };
}
