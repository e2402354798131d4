import { setImmediate } from 'node:timers/promises';
import type { Link } from '../../core/link.ts';
import { type Batch, MAX_SENT_BYTES, mergeBatches, sumOf, toBatches } from '../batch.ts';
import type { Publisher } from '../binder.ts';
import type { AppendThread } from './append-thread.ts';
import type { Broker } from './broker.ts';
import type { Destination } from './destination.ts';
import { type Row, toRow } from './log.ts';
import { isDiskFull } from './retries.ts';

/** Sends that wait for the commit before them share the next one. Closing releases the destination. */
export function createPublisher(
  broker: Broker,
  destination: Destination,
  link: Link,
  thread: AppendThread,
): Publisher {
  const { retries, disk } = broker;
  const closed = new AbortController();
  let next: { batches: Batch[]; committed: Promise<void> } | undefined;
  let last: Promise<unknown> | undefined;
  let shortOfRoom = false;

  function whenThereIsRoom(rows: Row[], write: () => void): Promise<void> {
    const step = () => {
      try {
        if (shortOfRoom) destination.reclaimSpace();
        disk.admit(destination, sumOf(rows.map(({ amount }) => amount)).bytes);
        write();
        shortOfRoom = false;
      } catch (error) {
        shortOfRoom ||= isDiskFull(error);
        if (isDiskFull(error)) broker.dropRetained();
        throw error;
      }
    };
    return retries.whileLockedOrFull(step, closed.signal);
  }

  async function commit(batches: Batch[]): Promise<void> {
    await Promise.all([last, setImmediate()]);
    next = undefined;
    const rows = batches.splice(0).map(toRow);
    if (!closed.signal.aborted && thread.wants(rows)) {
      await whenThereIsRoom(rows, () => destination.assertNotRemoved());
      if (await thread.append(rows)) return;
    }
    await whenThereIsRoom(rows, () => destination.append(rows));
  }

  return {
    partitions: link.partitions,
    mayPack: true,
    maxRecordBytes: MAX_SENT_BYTES,
    async send(records, partition) {
      const batches = toBatches(records, partition);
      if (batches.length === 0) return;
      if (next) mergeBatches(next.batches, batches);
      else {
        next = { batches, committed: commit(batches) };
        last = next.committed.catch(() => {});
      }
      await next.committed;
    },
    async close() {
      closed.abort(new Error(`The publisher of "${link.destination}" is closed.`));
      destination.release();
      await thread.stop();
    },
  };
}
