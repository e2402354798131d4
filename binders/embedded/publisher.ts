import { setImmediate } from 'node:timers/promises';
import type { Link } from '../../core/link.ts';
import { type Batch, MAX_SENT_BYTES, mergeBatches, sumOf, toBatches } from '../batch.ts';
import type { Publisher } from '../binder.ts';
import type { Broker } from './broker.ts';
import type { Destination } from './destination.ts';
import { isDiskFull } from './retries.ts';

/** Sends that are waiting when the write lock is taken share one commit. Closing releases the destination. */
export function createPublisher(broker: Broker, destination: Destination, link: Link): Publisher {
  const { retries, disk } = broker;
  const closed = new AbortController();
  let next: { batches: Batch[]; committed: Promise<void> } | undefined;
  let shortOfRoom = false;

  function write(batches: Batch[]): void {
    try {
      if (shortOfRoom) destination.reclaimSpace();
      disk.admit(destination, sumOf(batches.map(({ amount }) => amount)).bytes);
      destination.append(batches);
      shortOfRoom = false;
      next = undefined;
    } catch (error) {
      shortOfRoom ||= isDiskFull(error);
      if (isDiskFull(error)) broker.dropRetained();
      throw error;
    }
  }

  async function commit(batches: Batch[]): Promise<void> {
    await setImmediate();
    try {
      await retries.whileLockedOrFull(() => write(batches), closed.signal);
    } catch (error) {
      next = undefined;
      throw error;
    }
  }

  return {
    partitions: link.partitions,
    mayPack: true,
    maxRecordBytes: MAX_SENT_BYTES,
    async send(records, partition) {
      const batches = toBatches(records, partition);
      if (batches.length === 0) return;
      if (next) mergeBatches(next.batches, batches);
      else next = { batches, committed: commit(batches) };
      await next.committed;
    },
    async close() {
      closed.abort(new Error(`The publisher of "${link.destination}" is closed.`));
      destination.release();
    },
  };
}
