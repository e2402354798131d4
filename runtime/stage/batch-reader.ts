import { type Delivery, MAX_DELIVERY_BYTES, type Subscription } from '../../binders/binder.ts';
import { hasMark, readRun, rerouted, type Replay } from '../../binders/mark-header.ts';
import { CorruptRecordError, isPacked } from '../../binders/packed.ts';
import { decompressedSize, readRecord } from '../../binders/wire.ts';
import type { MarkRange, Marks } from '../../core/marks/marks.ts';
import { comparePositions, NO_LINEAGE } from '../../core/marks/position.ts';
import { Sequence } from '../../core/marks/sequence.ts';
import { DEFAULT_HEADERS, type Message } from '../../core/message.ts';
import { sleep } from '../../core/retry.ts';
import type { BatchLimits } from '../../sdk/define.ts';
import { fromProgressRecord, isProgressRecord, type SentProgress } from '../time/progress.ts';
import { secondInputRoute, withRoutes } from './routes.ts';
import type { Failure } from './dead-letters.ts';

const MAX_GATHERED_BYTES = 8 * MAX_DELIVERY_BYTES;
/**
 * A block with the right checksum that does not decompress is found only when it is read, and may then end the stage.
 * So a reader begins by decompressing everything, and dead-letters that record when it comes again.
 */
const EAGER_BYTES = 16 * MAX_DELIVERY_BYTES;

/** Deliveries that are handled and acknowledged together. */
export interface Batch {
  /** 1 for the stage's second input. */
  input: number;
  deliveries: Delivery[];
  /** Without those that the stage has had already. */
  messages: Message[];
  /** The marks of those messages. */
  ranges: MarkRange[];
  repeats: number;
  progress: SentProgress[];
  /** Records that could not be unpacked. */
  corrupt: Failure[];
  bytes: number;
  /** Of the gathered messages that are not in the first delivery's partition. */
  partitions?: Map<Message, number | undefined>;
  /** Replayed dead letters among the messages that are not for the app's handler. */
  replays?: Map<Message, Replay>;
}

export interface Reading {
  input: number;
  now: () => number;
  limits: BatchLimits;
  /** For messages that arrive without one. */
  contentType: string | undefined;
  /** What the stage has had so far. The reader adds to it. */
  seen: Marks;
  /** Whose mark headers to trust. */
  audiences: readonly string[];
}

/** Turns a subscription's deliveries into batches of messages, and leaves out the repeats. */
export class BatchReader {
  readonly #subscription: Subscription;
  readonly #reading: Reading;
  /** One for each partition, since only a partition is in order. */
  readonly #sequences = new Map<number | undefined, Sequence>();
  #pending: Promise<Delivery | undefined> | undefined;
  #takenBytes = 0;

  constructor(subscription: Subscription, reading: Reading) {
    this.#subscription = subscription;
    this.#reading = reading;
  }

  /** Undefined once the subscription was stopped or its link has ended. */
  async next(): Promise<Batch | undefined> {
    const first = await this.#peek();
    if (!first) return undefined;
    const batch: Batch = {
      input: this.#reading.input,
      deliveries: [],
      messages: [],
      ranges: [],
      repeats: 0,
      progress: [],
      corrupt: [],
      bytes: 0,
    };
    this.#take(first, batch);
    const { maxWaitMs } = this.#reading.limits;
    if (maxWaitMs && !this.#isFull(batch)) await this.#fill(batch, maxWaitMs);
    return batch;
  }

  async #fill(batch: Batch, maxWaitMs: number): Promise<void> {
    const partitions = (batch.partitions = new Map<Message, number | undefined>());
    const filled = new AbortController();
    const deadline = sleep(maxWaitMs, filled.signal);
    while (!this.#isFull(batch)) {
      const delivery = await Promise.race([deadline, this.#peek()]);
      if (!delivery) break;
      const first = batch.messages.length;
      this.#take(delivery, batch);
      if (delivery.partition === batch.deliveries[0]!.partition) continue;
      for (const message of batch.messages.slice(first)) partitions.set(message, delivery.partition);
    }
    filled.abort();
  }

  #isFull({ messages, bytes }: Batch): boolean {
    return messages.length >= (this.#reading.limits.maxMessages ?? Infinity) || bytes >= MAX_GATHERED_BYTES;
  }

  #peek(): Promise<Delivery | undefined> {
    return (this.#pending ??= this.#subscription.next());
  }

  #take(delivery: Delivery, batch: Batch): void {
    this.#pending = undefined;
    const { records } = delivery;
    const start = batch.messages.length;
    batch.deliveries.push(delivery);
    const bytes = decompressedSize(records);
    batch.bytes += bytes;
    if (delivery.ranges && !(records[0] && isProgressRecord(records[0]))) {
      addMessages(batch, records.slice());
      this.#skipRepeats(batch, start, delivery.ranges);
    } else for (let at = 0; at < records.length;) at = this.#takeFrom(at, delivery, batch);
    this.#labelUntyped(batch, start);
    this.#takenBytes += bytes;
  }

  /** Takes one packed record, or a run of plain ones. Returns the index of the next. */
  #takeFrom(first: number, delivery: Delivery, batch: Batch): number {
    const { records, provenance } = delivery;
    if (isProgressRecord(records[first]!)) {
      batch.progress.push(fromProgressRecord(records[first]!));
      return first + 1;
    }
    const start = batch.messages.length;
    let end = endOfUnmarked(records, first);
    if (end > first) addMessages(batch, records.slice(first, end));
    const { messages } = batch;
    const ranges: MarkRange[] = [];
    if (end === first) {
      this.#unpack(records[end++]!, delivery, batch, ranges);
      if (!isPacked(records[first]!)) end = readRun(records, first, messages, ranges);
    }
    if (messages[start]?.lineage === NO_LINEAGE) {
      const entering = messages.splice(start);
      const known = provenance && provenanceOf(provenance, first, end);
      const numbered = known && entering.length > end - first ? entering.slice(0, 1) : entering;
      ranges.push(...this.#sequenceOf(delivery).number(numbered, known));
      // The messages of one packed record have one offset, so they are placed under it, as outputs are.
      const parent = numbered !== entering && {
        origin: numbered[0]!.lineage.origin,
        prefix: numbered[0]!.position,
      };
      entering.forEach((message, at) => messages.push(parent ? message.placedAt(parent, at) : message));
    }
    this.#skipRepeats(batch, start, ranges);
    return end;
  }

  #sequenceOf({ partition }: Delivery): Sequence {
    let sequence = this.#sequences.get(partition);
    if (!sequence) this.#sequences.set(partition, (sequence = new Sequence(this.#reading.now)));
    return sequence;
  }

  #unpack(record: Message, { partition }: Delivery, batch: Batch, ranges: MarkRange[]): void {
    try {
      const isLazy = this.#takenBytes > EAGER_BYTES;
      const replay = readRecord(record, batch.messages, ranges, this.#reading.audiences, isLazy);
      if (replay) (batch.replays ??= new Map()).set(batch.messages.at(-1)!, replay);
    } catch (error) {
      if (!(error instanceof CorruptRecordError)) throw error;
      batch.corrupt.push({ message: record, error, attempts: 1, partition });
    }
  }

  /** Looks at single messages only if the ranges show that some are repeats. */
  #skipRepeats(batch: Batch, start: number, ranges: readonly MarkRange[]): void {
    const { seen, input } = this.#reading;
    if (input > 0) {
      const taken = batch.messages.splice(start);
      for (const message of withRoutes(taken, secondInputRoute)) batch.messages.push(message);
      const replay = batch.replays?.get(taken[0]!);
      if (replay) batch.replays!.set(batch.messages[start]!, replay);
      ranges = rerouted(ranges, secondInputRoute);
    }
    const fresh = ranges.flatMap((range) => seen.missing(range));
    if (fresh.length !== ranges.length || fresh.some((range, at) => range !== ranges[at])) {
      const taken = batch.messages.splice(start);
      for (const message of taken) if (!seen.has(message)) batch.messages.push(message);
      batch.repeats += start + taken.length - batch.messages.length;
    }
    seen.addAll(fresh);
    for (const range of fresh) append(batch.ranges, range);
  }

  #labelUntyped({ messages, replays }: Batch, start: number): void {
    const { contentType } = this.#reading;
    const headers = contentType ? { contentType } : DEFAULT_HEADERS;
    for (let at = start; at < messages.length; at++) {
      const message = messages[at]!;
      if (message.headers.contentType === undefined && !replays?.has(message))
        messages[at] = message.with({ headers });
    }
  }
}

/** May take over the array. */
function addMessages(batch: Batch, messages: Message[]): void {
  if (batch.messages.length === 0) batch.messages = messages;
  else for (const message of messages) batch.messages.push(message);
}

/**
 * Where a run of plain records without marks ends. Either none of them has a position yet, as when another program
 * wrote them, or all do, since they never left this process.
 */
function endOfUnmarked(records: readonly Message[], first: number): number {
  const isPlaced = records[first]!.lineage !== NO_LINEAGE;
  let end = first;
  for (; end < records.length; end++) {
    const record = records[end]!;
    if ((record.lineage !== NO_LINEAGE) !== isPlaced || hasMark(record) || isPacked(record)) break;
  }
  return end;
}

function provenanceOf(
  { id, offsets, times, log }: NonNullable<Delivery['provenance']>,
  first: number,
  end: number,
) {
  const after = first === 0 ? log.after : offsets[first - 1]!;
  return {
    id,
    offsets: offsets.slice(first, end),
    times: times?.slice(first, end),
    log: { name: log.name, after },
  };
}

/** Joins a range to the one before it where they meet, so that plain records do not leave one each. */
function append(ranges: MarkRange[], range: MarkRange): void {
  const last = ranges.at(-1);
  if (last?.[0] === range[0] && comparePositions(last[2], range[1]) === 0)
    ranges[ranges.length - 1] = [last[0], last[1], range[2]];
  else ranges.push(range);
}
