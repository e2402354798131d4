import { type Delivery, MAX_DELIVERY_BYTES } from '../binder.ts';
import type { Position } from './offsets.ts';
import type { Chunk, KafkaRecord } from './record-batch.ts';

const READ_AHEAD_BYTES = 3 * MAX_DELIVERY_BYTES;
/** Roughly what a record's object takes, so that a run of empty records is bounded too. */
const RECORD_OBJECT_BYTES = 64;

/** Records of one partition that are handed out and acknowledged together. */
interface Slice {
  track: Track;
  records: KafkaRecord[];
  bytes: number;
  next: number;
  state: 'waiting' | 'handed out' | 'done';
}

/** How far a reader is in one partition. `offset` is the next to fetch. */
export interface Track extends Position {
  /** Oldest first, from the first that is not done. */
  open: Slice[];
  /** Everything before this is done. */
  finished: number;
  committed: number | undefined;
}

/** What was fetched and is not yet handed out, and which acknowledgements make up a finished prefix. */
export class ReadAhead {
  readonly #onFinished: () => void;
  #waiting: Slice[] = [];

  constructor(onFinished: () => void) {
    this.#onFinished = onFinished;
  }

  get isFull(): boolean {
    return this.#waiting.reduce((total, { bytes }) => total + bytes, 0) >= READ_AHEAD_BYTES;
  }

  add(track: Track, { records, next }: Chunk): void {
    let slice = track.open.at(-1);
    for (const record of records) {
      const bytes = record.storedBytes + RECORD_OBJECT_BYTES;
      if (slice?.state !== 'waiting' || slice.bytes + bytes > MAX_DELIVERY_BYTES) {
        slice = { track, records: [], bytes: 0, next, state: 'waiting' };
        track.open.push(slice);
        this.#waiting.push(slice);
      }
      slice.records.push(record);
      slice.bytes += bytes;
      slice.next = record.offset + 1;
    }
    // Transaction markers after the last record are finished along with it.
    if (slice) {
      slice.next = next;
    } else {
      track.finished = next;
      this.#onFinished();
    }
  }

  take(): Delivery | undefined {
    const slice = this.#waiting.shift();
    if (!slice) return undefined;
    const { track, records } = slice;
    slice.state = 'handed out';
    slice.records = [];
    return {
      records,
      partition: track.partition,
      ack: () => {
        slice.state = 'done';
        while (track.open[0]?.state === 'done') track.finished = track.open.shift()!.next;
        this.#onFinished();
      },
    };
  }

  /** Forgets what was not handed out, and sets the track back to fetch that again. */
  drop(track: Track): void {
    this.#waiting = this.#waiting.filter((slice) => slice.track !== track);
    track.open = track.open.filter(({ state }) => state !== 'waiting');
    track.offset = track.open.at(-1)?.next ?? track.finished;
  }
}
