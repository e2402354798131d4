import { type Delivery, type GrowthOf, MAX_DELIVERY_BYTES } from '../../core/delivery.ts';
import type { Chunk } from './fetched-batches.ts';
import type { Position } from './offsets.ts';
import type { KafkaRecord } from './record-batch.ts';

const READ_AHEAD_BYTES = 3 * MAX_DELIVERY_BYTES;
/** Roughly what a record's object takes, so that a run of empty records is bounded too. */
const RECORD_OBJECT_BYTES = 64;
/** The same for a fetch's answer, which may hold a single record. */
const CHUNK_OBJECT_BYTES = 1024;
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
  /** The position after its last record. */
  next: Offset;
  isAcknowledged: boolean;
}

/** What was fetched of one partition, and is not yet handed out. */
interface Waiting {
  progress: PartitionProgress;
  chunk: Chunk;
  /** The position after it, and after any transaction markers that follow. */
  next: Offset;
}

/** How far a reader is in one partition. Its own `offset` is the next to fetch. */
export interface PartitionProgress extends Position {
  pass: string;
  /** The offset of the last record that was handed out, or the one before the reader's start. */
  lastHandedOut: number;
  /** The partition's end, as last heard. */
  end?: number;
  /** What was handed out, oldest first, from the first that is not acknowledged. */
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
  readonly #extraOf: (record: KafkaRecord) => number;
  #waiting: Waiting[] = [];
  #bytes = 0;

  constructor(onAcknowledged: () => void, growthOf?: GrowthOf) {
    this.#onAcknowledged = onAcknowledged;
    this.#extraOf = (record) => RECORD_OBJECT_BYTES + (growthOf?.(record) ?? 0);
  }

  get isFull(): boolean {
    return this.#bytes >= READ_AHEAD_BYTES;
  }

  holds(progress: PartitionProgress): boolean {
    return this.#waiting.some((each) => each.progress === progress);
  }

  add(progress: PartitionProgress, chunk: Chunk): void {
    const next = { offset: chunk.next, epoch: chunk.epoch };
    if (!chunk.isDone) {
      this.#waiting.push({ progress, chunk, next });
      this.#bytes += chunk.bytes + CHUNK_OBJECT_BYTES;
      return;
    }
    const last = this.#waiting.findLast((each) => each.progress === progress);
    if (last) last.next = next;
    else this.#passOver(progress, next);
  }

  /** Throws at a record that is malformed. */
  take(): KafkaDelivery | undefined {
    while (this.#waiting.length > 0) {
      const { progress, chunk } = this.#waiting[0]!;
      const records: KafkaRecord[] = [];
      const next = this.#read(records, progress, chunk.epoch);
      if (records.length > 0) return this.#handOut(records, progress, chunk.epoch, next);
      this.#passOver(progress, next);
    }
    return undefined;
  }

  /** Forgets what was not handed out, and sets the partition back to fetch that again. */
  drop(progress: PartitionProgress): void {
    this.#keep((each) => each.progress !== progress);
    Object.assign(progress, progress.pending.at(-1)?.next ?? progress.acknowledged);
  }

  /** Reads one delivery from the partition's oldest chunks, and gives the position after it. */
  #read(records: KafkaRecord[], progress: PartitionProgress, epoch: number | undefined): Offset {
    let room = MAX_DELIVERY_BYTES;
    let next!: Offset;
    for (const waiting of this.#waiting) {
      if (waiting.progress !== progress) continue;
      const { chunk } = waiting;
      if (chunk.epoch !== epoch || room <= 0) break;
      room = chunk.read(records, room, this.#extraOf);
      next = chunk.isDone ? waiting.next : { offset: chunk.position, epoch };
    }
    this.#keep(({ chunk }) => !chunk.isDone);
    return next;
  }

  #keep(isKept: (waiting: Waiting) => boolean): void {
    this.#waiting = this.#waiting.filter(isKept);
    this.#bytes = this.#waiting.reduce((total, { chunk }) => total + chunk.bytes + CHUNK_OBJECT_BYTES, 0);
  }

  /** Offsets with no record, such as transaction markers, are acknowledged along with the record before them. */
  #passOver(progress: PartitionProgress, next: Offset): void {
    const slice = progress.pending.at(-1);
    if (slice) return void (slice.next = next);
    progress.acknowledged = next;
    this.#onAcknowledged();
  }

  #handOut(
    records: KafkaRecord[],
    progress: PartitionProgress,
    epoch: number | undefined,
    next: Offset,
  ): KafkaDelivery {
    const slice: Slice = { next, isAcknowledged: false };
    progress.pending.push(slice);
    const provenance = provenanceOf(records, progress, epoch);
    progress.lastHandedOut = records.at(-1)!.offset;
    return {
      records,
      partition: progress.partition,
      provenance,
      ack: () => {
        slice.isAcknowledged = true;
        while (progress.pending[0]?.isAcknowledged) progress.acknowledged = progress.pending.shift()!.next;
        this.#onAcknowledged();
      },
    };
  }
}
