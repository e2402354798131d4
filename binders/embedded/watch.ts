import { MAX_DELIVERY_BYTES } from '../binder.ts';
import type { Message } from '../../core/message.ts';
import type { Destination } from './destination.ts';
import { isLocked } from './retries.ts';

const SAMPLE_EVERY_MS = 20;

/** Only reads, so no producer or group notices it. Retains the destination until it is closed. */
export function watchDestination(destination: Destination, onRecords: (records: Message[]) => void) {
  const { log, wakeup } = destination;
  const seen = new Map(log.sequencesOf(null).map(({ id, records }) => [id, records]));
  let timer: NodeJS.Timeout | undefined;

  /** Reads the first of each sequence's new records, and skips the rest. */
  function sample(): Message[] {
    const sequences = log.sequencesOf(null).filter(({ id, records }) => records > (seen.get(id) ?? 0));
    return sequences.flatMap(({ id, records }) => {
      const range = log.rangeFrom(id, seen.get(id) ?? 0, MAX_DELIVERY_BYTES / sequences.length);
      seen.set(id, records);
      return range ? log.read(range).records : [];
    });
  }

  function poll(): void {
    if (timer) return;
    let records: Message[] = [];
    try {
      records = log.store.read(sample);
      if (records.length === 0) return;
    } catch (error) {
      // A sample that cannot be read is skipped, and the stream's own readers report why.
      if (!isLocked(error)) return;
    }
    timer = setTimeout(() => {
      timer = undefined;
      poll();
    }, SAMPLE_EVERY_MS);
    if (records.length > 0) onRecords(records);
  }

  const stopWatching = wakeup.watch(poll);
  destination.retain();
  return {
    async close() {
      stopWatching();
      clearTimeout(timer);
      destination.release();
    },
  };
}
