// Reads the record batches of a fetch response. They are checked when they arrive, and stay bytes until their records
// are wanted: objects that wait are copied by the garbage collector, which costs more than making them.
import { crc32c } from '@node-rs/crc32';
import { describeError, DiagnosticError } from '../../core/diagnostic.ts';
import { COMPRESSIONS, inflate } from './compression.ts';
import { HeaderReader } from './header-reader.ts';
import { At, Attribute, BATCH_HEADER_BYTES, KafkaRecord, MAGIC } from './record-batch.ts';
import { VarintReader } from './varint.ts';

/** The rest of a response is fetched again, so that small batches cannot inflate without bound. */
const MAX_DECODED_BYTES = 8 * 1024 * 1024;
const MAX_BATCH_RECORDS = 4_000_000;

/** One partition of a fetch response. */
export interface FetchedPartition {
  topic: string;
  partition: number;
  errorCode: number;
  /** The offset after the last record that may be read. */
  end: number;
  aborted: { producerId: string; firstOffset: number }[];
  batches: Buffer | null;
}

function readLong(bytes: Buffer, at: number): number {
  return bytes.readInt32BE(at) * 2 ** 32 + bytes.readUInt32BE(at + 4);
}

/** Says of each batch, in order, whether it holds data rather than a marker or an aborted transaction. */
function committedFilter(aborted: FetchedPartition['aborted']) {
  const upcoming = aborted.toSorted((a, b) => b.firstOffset - a.firstOffset);
  const aborting = new Set<string>();
  return (batches: Buffer, at: number, last: number): boolean => {
    const attributes = batches.readInt16BE(at + At.attributes);
    if (!(attributes & (Attribute.transactional | Attribute.control))) return true;
    while (upcoming.length > 0 && upcoming.at(-1)!.firstOffset <= last)
      aborting.add(upcoming.pop()!.producerId);
    if (aborting.size === 0) return !(attributes & Attribute.control);
    const producer = String(batches.readBigInt64BE(at + At.producerId));
    if (!(attributes & Attribute.control)) return !aborting.has(producer);
    aborting.delete(producer);
    return false;
  };
}

/** Where the first batch starts, how many offsets it covers, its size and its leader epoch. */
export function describeFirstBatch({ batches }: FetchedPartition) {
  if (!batches || batches.length < BATCH_HEADER_BYTES) return undefined;
  return {
    offset: readLong(batches, 0),
    offsets: batches.readInt32BE(At.lastOffsetDelta) + 1,
    bytes: At.leaderEpoch + batches.readInt32BE(At.length),
    epoch: batches.readInt32BE(At.leaderEpoch),
  };
}

const headerReader = new HeaderReader();
const NOTHING = Buffer.alloc(0);

/** Consecutive batches, all written under one leader. */
export class Chunk {
  /** Where to fetch on. It passes over markers and gaps, so it can move without any record. */
  next: number;
  /** The leader epoch of the batches, if there were any. */
  epoch: number | undefined;
  /** Of the records that are not read yet, once inflated. */
  bytes = 0;
  readonly #fetched: FetchedPartition;
  readonly #plain: VarintReader;
  /** The offset that the next record has at least. */
  #from: number;
  /** Where each batch with data starts. */
  readonly #starts: number[] = [];
  readonly #inflated = new Map<number, Buffer>();
  #opened = 0;
  // Of the batch that is being read.
  #reader: VarintReader;
  #recordAt = 0;
  #end = 0;
  #left = 0;

  private constructor(fetched: FetchedPartition, from: number) {
    this.#fetched = fetched;
    this.#reader = this.#plain = new VarintReader(fetched.batches ?? NOTHING);
    this.next = this.#from = from;
  }

  static async of(fetched: FetchedPartition, from: number): Promise<Chunk> {
    const chunk = new Chunk(fetched, from);
    try {
      await chunk.#check();
    } catch (error) {
      // The good batches go first, and the next fetch starts at the bad one.
      if (chunk.next === from) throw chunk.#unreadable(error);
    }
    return chunk;
  }

  get isDone(): boolean {
    return this.#left <= 0 && this.#opened === this.#starts.length;
  }

  /** Everything before this offset is read. */
  get position(): number {
    return this.isDone ? this.next : this.#from;
  }

  /**
   * Adds the next records to `into`, while they fit in `room`, and at least one if it is empty. Each counts as its
   * size, and once it is added also as its `extraOf`. Returns the room that is left. A malformed record throws once
   * those before it are taken.
   */
  read(into: KafkaRecord[], room = Infinity, extraOf: (record: KafkaRecord) => number = () => 0): number {
    try {
      while (!this.isDone && room > 0) {
        if (this.#left <= 0) this.#openNext();
        else room = this.#readBatch(into, room, extraOf);
      }
      return room;
    } catch (error) {
      if (into.length === 0) throw this.#unreadable(error);
      return 0;
    }
  }

  async #check(): Promise<void> {
    const { bytes: batches } = this.#plain;
    const isCommitted = committedFilter(this.#fetched.aborted);
    for (let at = 0, end; batches.length - at > At.magic && this.bytes < MAX_DECODED_BYTES; at = end) {
      end = at + At.leaderEpoch + batches.readInt32BE(at + At.length);
      // A response may end in the middle of a batch.
      if (end > batches.length) break;
      if (batches[at + At.magic] !== MAGIC) throw new Error('it is in a format from before Kafka 0.11');
      if (end < at + BATCH_HEADER_BYTES) throw new Error('it is cut short');
      const epoch = batches.readInt32BE(at + At.leaderEpoch);
      // The reader checks for truncation before it takes another leader's batch.
      if (epoch !== (this.epoch ??= epoch)) break;
      const last = readLong(batches, at) + batches.readInt32BE(at + At.lastOffsetDelta);
      if (isCommitted(batches, at, last)) {
        if (crc32c(batches.subarray(at + At.attributes, end)) !== batches.readUInt32BE(at + At.crc))
          throw new Error('its checksum is wrong');
        if (batches.readInt32BE(at + At.count) > MAX_BATCH_RECORDS)
          throw new Error(`it has more than ${MAX_BATCH_RECORDS} records`);
        const compression = COMPRESSIONS[batches.readInt16BE(at + At.attributes) & Attribute.compression];
        if (!compression) throw new Error('its compression is unknown');
        if (compression !== 'none')
          this.#inflated.set(at, await inflate(compression, batches.subarray(at + BATCH_HEADER_BYTES, end)));
        this.bytes += this.#inflated.get(at)?.length ?? end - at - BATCH_HEADER_BYTES;
        this.#starts.push(at);
      }
      this.next = Math.max(this.next, last + 1);
    }
  }

  #openNext(): void {
    const { bytes: batches } = this.#plain;
    const at = this.#starts[this.#opened++]!;
    const inflated = this.#inflated.get(at);
    this.#reader = inflated ? new VarintReader(inflated) : this.#plain;
    this.#recordAt = inflated ? 0 : at + BATCH_HEADER_BYTES;
    this.#end = inflated?.length ?? at + At.leaderEpoch + batches.readInt32BE(at + At.length);
    this.#left = batches.readInt32BE(at + At.count);
  }

  #readBatch(into: KafkaRecord[], room: number, extraOf: (record: KafkaRecord) => number): number {
    const { bytes: batches } = this.#plain;
    const at = this.#starts[this.#opened - 1]!;
    const baseOffset = readLong(batches, at);
    const appendTime = (batches.readInt16BE(at + At.attributes) & Attribute.appendTime) !== 0;
    const baseTime = readLong(batches, at + (appendTime ? At.maxTimestamp : At.firstTimestamp));
    const reader = this.#reader;
    for (; this.#left > 0; this.#left--) {
      reader.at = this.#recordAt;
      const length = reader.next();
      const end = reader.at++ + length;
      if (!(length >= 0 && end <= this.#end)) throw new Error('a record is cut short');
      const timeDelta = reader.next();
      const offset = baseOffset + reader.next();
      if (offset >= this.#from) {
        if ((room -= length) < 0 && into.length > 0) break;
        const record = readRecord(reader, end);
        record.offset = offset;
        record.timestamp = appendTime ? baseTime : baseTime + timeDelta;
        record.appendTime = appendTime;
        into.push(record);
        room -= extraOf(record);
        this.#from = offset + 1;
      }
      this.bytes -= end - this.#recordAt;
      this.#recordAt = end;
    }
    return room;
  }

  #unreadable(error: unknown): DiagnosticError {
    const { topic, partition } = this.#fetched;
    return new DiagnosticError({
      code: 'unreadable-batch',
      message: `Cannot read the batch at offset ${this.#from} of "${topic}", partition ${partition}: ${describeError(error)}.`,
      remedy: 'Stop the stream and move its group past the batch with kafka-consumer-groups --reset-offsets.',
    });
  }
}

/** From its key on. */
function readRecord(reader: VarintReader, end: number): KafkaRecord {
  const { bytes } = reader;
  const keyBytes = reader.skipField(end);
  const keyEnd = reader.at;
  const key = keyBytes < 0 ? undefined : bytes.toString(undefined, keyEnd - keyBytes, keyEnd);
  const valueBytes = reader.skipField(end);
  const valueEnd = reader.at;
  const mark = headerReader.read(reader, end);
  const record = new KafkaRecord(
    bytes,
    headerReader.headers,
    key,
    valueEnd - Math.max(0, valueBytes),
    valueEnd,
  );
  record.mark = mark;
  record.tombstone = valueBytes < 0;
  if (key?.includes('\ufffd')) record.binaryKey = bytes.subarray(keyEnd - keyBytes, keyEnd);
  return record;
}

/** All the records at once, and where to read on. */
export async function decodeBatches(fetched: FetchedPartition, from: number) {
  const chunk = await Chunk.of(fetched, from);
  const records: KafkaRecord[] = [];
  chunk.read(records);
  return { records, next: chunk.position };
}
