import { type Delivery, MAX_DELIVERY_BYTES } from '../../core/delivery.ts';
import type { Position } from './offsets.ts';
import type { Chunk, KafkaRecord } from './record-batch.ts';

const READ_AHEAD_BYTES = 3 * MAX_DELIVERY_BYTES;
/** Roughly what a record's object takes, so that a run of empty records is bounded too. */
const RECORD_OBJECT_BYTES = 64;
/** The last that a `Date` can hold. A producer may give a record any number, such as nanoseconds. */
const MAX_TIME = 8.64e15;

/** A delivery whose records tell their offsets and timestamps. */
export interface KafkaDelivery extends Delivery {
  records: KafkaRecord[];
  partition: number;
  provenance: NonNullable<Delivery['provenance']>;
}

type Offset = Pick<Position, 'offset' | 'epoch'>;

/** Records of one partition that are handed out and acknowledged together. */
interface Slice {
  progress: PartitionProgress;
  records: KafkaRecord[];
  bytes: number;
  /** The leader epoch that they were written in. */
  epoch: number | undefined;
  /** The position after its last record. */
  next: Offset;
  state: 'waiting' | 'handed out' | 'acknowledged';
}

/** How far a reader is in one partition. Its own `offset` is the next to fetch. */
export interface PartitionProgress extends Position {
  pass: string;
  /** The offset of the last record that was handed out, or the one before the reader's start. */
  lastHandedOut: number;
  /** The partition's end, as last heard. */
  end?: number;
  /** Oldest first, from the first that is not acknowledged. */
  pending: Slice[];
  /** Everything before this is acknowledged. */
  acknowledged: Offset;
  /** Undefined when it is due to be committed again. */
  committed: number | undefined;
}

export const logId = ({ topic, partition }: Position) => `${topic}-${partition}`;

/** The offsets that are skipped hold nothing to read: transaction markers, aborted records and compacted ones. */
function provenanceOf(records: KafkaRecord[], progress: PartitionProgress, epoch = 0) {
  const now = Date.now();
  return {
    id: logId(progress),
    offsets: records.map(({ offset }) => offset),
    times: records.map(({ timestamp }) => (timestamp < 0 || timestamp > MAX_TIME ? now : timestamp)),
    // A later leader may have stored other records at offsets that its predecessor lost.
    log: { name: `${progress.pass}_${epoch}`, after: progress.lastHandedOut },
  };
}

/** Holds what was fetched until it is handed out, and turns acknowledgements in any order into an offset to commit. */
export class ReadAhead {
  readonly #onAcknowledged: () => void;
  #waiting: Slice[] = [];

  constructor(onAcknowledged: () => void) {
    this.#onAcknowledged = onAcknowledged;
  }

  get isFull(): boolean {
    return this.#waiting.reduce((total, { bytes }) => total + bytes, 0) >= READ_AHEAD_BYTES;
  }

  add(progress: PartitionProgress, { records, next, epoch }: Chunk): void {
    let slice = progress.pending.at(-1);
    for (const record of records) {
      const bytes = record.storedBytes + RECORD_OBJECT_BYTES;
      if (slice?.state !== 'waiting' || slice.epoch !== epoch || slice.bytes + bytes > MAX_DELIVERY_BYTES) {
        slice = { progress, records: [], bytes: 0, epoch, next: { offset: next }, state: 'waiting' };
        progress.pending.push(slice);
        this.#waiting.push(slice);
      }
      slice.records.push(record);
      slice.bytes += bytes;
      slice.next.offset = record.offset + 1;
      slice.next.epoch = epoch;
    }
    // Transaction markers after the last record are acknowledged along with it.
    if (slice) {
      slice.next = { offset: next, epoch };
    } else {
      progress.acknowledged = { offset: next, epoch };
      this.#onAcknowledged();
    }
  }

  take(): KafkaDelivery | undefined {
    const slice = this.#waiting.shift();
    if (!slice) return undefined;
    const { progress, records } = slice;
    slice.state = 'handed out';
    slice.records = [];
    const provenance = provenanceOf(records, progress, slice.epoch);
    progress.lastHandedOut = records.at(-1)!.offset;
    return {
      records,
      partition: progress.partition,
      provenance,
      ack: () => {
        slice.state = 'acknowledged';
        while (progress.pending[0]?.state === 'acknowledged')
          progress.acknowledged = progress.pending.shift()!.next;
        this.#onAcknowledged();
      },
    };
  }

  /** Forgets what was not handed out, and sets the partition back to fetch that again. */
  drop(progress: PartitionProgress): void {
    this.#waiting = this.#waiting.filter((slice) => slice.progress !== progress);
    progress.pending = progress.pending.filter(({ state }) => state !== 'waiting');
    Object.assign(progress, progress.pending.at(-1)?.next ?? progress.acknowledged);
  }
}
