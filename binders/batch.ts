// What the binders that keep records themselves (memory and embedded) have in common.
import { DiagnosticError } from '../core/diagnostic.ts';
import type { Group, Link } from '../core/link.ts';
import { type Backlog, type Reader, RecordRefusedError, type Retention } from './binder.ts';
import type { Message } from '../core/message.ts';
import { compressedAway, messageCount } from './packed.ts';
import { recordSize } from './wire.ts';

export const MAX_RECORD_BYTES = 64 * 1024 * 1024;
/** Leaves room for what a message gains on its way to the dead letters: a content type, or a wrapper. */
export const MAX_SENT_BYTES = MAX_RECORD_BYTES - 1024;
const BATCH_TARGET_BYTES = 256 * 1024;

export type Amount = Required<Backlog>;

/** Records of one partition that are stored, delivered and acknowledged together. */
export interface Batch {
  partition: number;
  records: Message[];
  amount: Amount;
}

export function sumOf(amounts: Iterable<Amount>): Amount {
  const total = { records: 0, messages: 0, bytes: 0 };
  for (const { records, messages, bytes } of amounts) {
    total.records += records;
    total.messages += messages;
    total.bytes += bytes;
  }
  return total;
}

export function refuseOversize(bytes: number): void {
  if (bytes <= MAX_RECORD_BYTES) return;
  throw new RecordRefusedError(
    `A record of ${bytes} bytes is larger than the ${MAX_RECORD_BYTES} that this broker takes. Split it, or send a reference to it.`,
  );
}

/** Throws, before anything is stored, if any record is too large. */
export function toBatches(records: readonly Message[], partition = 0): Batch[] {
  const batches: Batch[] = [];
  let batch: Batch | undefined;
  for (const record of records) {
    const bytes = recordSize(record) + compressedAway(record);
    refuseOversize(bytes);
    if (!batch || batch.amount.bytes + bytes > BATCH_TARGET_BYTES) {
      batches.push((batch = { partition, records: [], amount: sumOf([]) }));
    }
    batch.records.push(record);
    batch.amount.records++;
    batch.amount.messages += messageCount(record);
    batch.amount.bytes += bytes;
  }
  return batches;
}

/** Adds batches to those that wait, joining small ones so that many little sends are stored as one. */
export function mergeBatches(waiting: Batch[], added: readonly Batch[]): void {
  for (const batch of added) {
    const last = waiting.findLast(({ partition }) => partition === batch.partition);
    if (!last || last.amount.bytes + batch.amount.bytes > BATCH_TARGET_BYTES) {
      waiting.push(batch);
      continue;
    }
    for (const record of batch.records) last.records.push(record);
    last.amount = sumOf([last.amount, batch.amount]);
  }
}

/** Of the readers that are assigned a partition, the oldest owns it, so it never moves away from a live reader. */
export function ownerOf<R extends Reader>(partition: number, oldestFirst: readonly R[]): R | undefined {
  return oldestFirst.find(({ index, count }) => partition % count === index);
}

/** The retention of a destination that has had `before`, once this link is provisioned. */
export function retentionOf(
  { owned, retentionMs: ms, maxBacklogBytes }: Link,
  before?: Retention,
): Retention | undefined {
  if (ms === undefined && !owned) return before;
  return ms ? { ms, maxBytes: maxBacklogBytes } : undefined;
}

export function describeGroup({ name, destination }: Group): string {
  return `Group "${name}" of destination "${destination}"`;
}

export function notProvisioned(what: string): DiagnosticError {
  return new DiagnosticError({
    code: 'not-provisioned',
    message: `${what} does not exist on the broker.`,
    remedy: 'Deploy the stream that it belongs to, with provisioning on.',
  });
}

export function partitionsInUse(group: Group): DiagnosticError {
  return new DiagnosticError({
    code: 'partitions-in-use',
    message: `${describeGroup(group)} has unread messages, so its number of partitions cannot change.`,
    remedy: 'Deploy it with the former number until it has drained.',
  });
}
