// Keeps a backlog that no stage will read, as dead letters. Its group can then be removed or given another reader.
import { sleep } from '../../../core/retry.ts';
import type { Binder, DeadLetter, Delivery } from '../../../binders/binder.ts';
import { toMessages } from '../../../binders/wire.ts';
import type { Group } from '../../../core/link.ts';

/** Longer than Kafka takes to give up on a reader that was killed. */
const SILENCE_MS = 20_000;

type Cause = Pick<DeadLetter, 'stage' | 'error'>;

function deadLettersOf({ records, partition }: Delivery, cause: Cause): DeadLetter[] {
  const unreadable: typeof records = [];
  const messages = toMessages(records, (record) => unreadable.push(record));
  const failure = { ...cause, attempts: 0, failedAt: Date.now(), partition };
  return [...messages, ...unreadable].map((message) => ({ ...failure, message }));
}

/** Moves this many records. Returns the partitions that they came from, or undefined if the broker stalls. */
async function move(records: number, group: Group, cause: Cause, binder: Binder, closing: AbortSignal) {
  const partitions = new Set<number | undefined>();
  const deadLetters = binder.deadLetters(group);
  const subscription = await binder.subscribe(group, { index: 0, count: 1 });
  try {
    for (let left = records; left > 0;) {
      const done = new AbortController();
      const step = async () => {
        const delivery = await subscription.next();
        if (!delivery) return 0;
        const found = deadLettersOf(delivery, cause);
        // Progress records hold no message.
        if (found.length > 0) await deadLetters.add(found);
        delivery.ack();
        partitions.add(delivery.partition);
        return delivery.records.length;
      };
      const silence = sleep(SILENCE_MS, AbortSignal.any([closing, done.signal]));
      const moved = await Promise.race([step(), silence]).finally(() => done.abort());
      if (!moved) return undefined;
      left -= moved;
    }
    return partitions;
  } finally {
    await subscription.close();
  }
}

/** Moves the group's backlog to its dead letters. False if that has stalled, and must be tried again. */
export async function deadLetterBacklog(
  group: Group,
  cause: Cause,
  binder: Binder,
  closing: AbortSignal,
): Promise<boolean> {
  // The producer may still be sending, so this cannot wait for an empty backlog. It ends once all the records that
  // were waiting at some earlier moment have been moved. They may all be in one partition, and partitions are read
  // in turn, so that is certain only after moving their number times the number of partitions.
  let width = group.partitions ?? 1;
  let moved = 0;
  const moments: { records: number; moved: number }[] = [];
  for (;;) {
    const { records } = await binder.backlog(group);
    moments.push({ records, moved });
    if (moments.some((then) => moved - then.moved >= then.records * width)) return true;
    const partitions = await move(records, group, cause, binder, closing);
    if (!partitions) return false;
    width = Math.max(width, partitions.size);
    moved += records;
  }
}
