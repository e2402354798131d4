import { type Publisher, RecordRefusedError } from '../../binders/binder.ts';
import { Compressor } from '../../binders/compressor.ts';
import type { Reroute } from '../../binders/lineage-index.ts';
import { audienceOf, rerouted } from '../../binders/mark-header.ts';
import type { PackedVersion } from '../../binders/packed.ts';
import { isPacked } from '../../binders/packed.ts';
import {
  decompressedSize,
  envelopeSize,
  estimatedSize,
  fits,
  halves,
  readRecord,
  recordSize,
  toRecords,
} from '../../binders/wire.ts';
import type { WireForm } from '../../core/link.ts';
import { divideRanges } from '../../core/marks/divide.ts';
import { type MarkRange, Marks, withoutMessages } from '../../core/marks/marks.ts';
import type { Message } from '../../core/message.ts';
import { Wakeup } from '../../core/wakeup.ts';
import type { OutputSpec, StageSpec } from '../../plan/spec.ts';
import type { LinkTimes } from '../time/link-times.ts';
import { type Progress, type SentProgress, toProgressRecord } from '../time/progress.ts';
import { compileAddressing, partitionsInUse } from './addressing.ts';
import type { BacklogGate } from './backlog-gate.ts';
import { outputRoute, withRoutes } from './routes.ts';
import { type Telemetry, yieldToEventLoop } from './telemetry.ts';

/** Enough to keep the broker busy. Whatever is sent meanwhile joins the next write. */
const MAX_WRITES = 3;
/** A trickle need not wait for earlier confirmations, which take longer than the delivery does. */
const MAX_SMALL_WRITES = 16;
const SMALL_WRITES_BYTES = 32 * 1024;

/** A message that can never be sent, by its place among those given. The others were sent. */
export interface Refusal {
  at: number;
  message: Message;
  error: unknown;
}

/** What a write holds for one partition. */
interface Share {
  messages: Message[];
  /** Where each is among the write's messages, if not in the same place. */
  places?: number[];
  partition: number | undefined;
  ranges: readonly MarkRange[];
  reroute: Reroute;
}

/** One partition of a keyed link, or the whole of any other. */
interface Target {
  /** Ranges that have no message for it. They go with its next record, so that its reader's marks have no gaps. */
  skipped: Marks;
  reroute: Reroute;
}

interface Sizes {
  body: number;
  headers: number;
}

function largestOf(records: readonly Message[], { body, headers }: Sizes): Sizes {
  for (const record of records) {
    body = Math.max(body, record.size);
    headers = Math.max(headers, envelopeSize(record));
  }
  return { body, headers };
}

/** Sends to one destination. Calls that come close together share one write, and all keep their order. */
export class LinkWriter {
  /** Of the messages that were given and are not yet durable. */
  heldBytes = 0;
  /** The latest that every reader of the link knows. */
  packedVersion = (): PackedVersion => 1;
  readonly #compressor: Compressor | undefined;
  /** Ends when the writes so far have been given to the publisher. Undefined if they all have. */
  #started: Promise<unknown> | undefined;
  readonly #publisher: Publisher;
  readonly #destination: string;
  readonly #wire: WireForm;
  readonly #address: ReturnType<typeof compileAddressing>;
  readonly #mayFailToAddress: boolean;
  readonly #telemetry: Telemetry;
  readonly #gate: BacklogGate | undefined;
  readonly #written = new Wakeup();
  /** Empty if plain records get no marks. */
  readonly #audience: string;
  readonly #isShared: boolean;
  readonly #isKeyed: boolean;
  readonly #targets: Target[];
  #next:
    | { messages: Message[]; ranges: MarkRange[]; refusals: Promise<Refusal[]>; progress?: SentProgress }
    | undefined;
  readonly #times: LinkTimes | undefined;
  #writes = 0;
  #writingBytes = 0;
  /** Sends that the broker may refuse for their size. No later write may overtake what is then sent again. */
  #trials = 0;
  #largestTaken: Sizes = { body: 0, headers: 0 };

  constructor(
    publisher: Publisher,
    stage: StageSpec,
    spec: OutputSpec,
    telemetry: Telemetry,
    gate?: BacklogGate,
    times?: LinkTimes,
  ) {
    this.#publisher = publisher;
    this.#destination = spec.link.destination;
    this.#wire = publisher.mayPack ? spec.link.wire : 'plain';
    this.#compressor = publisher.compresses && this.#wire === 'packed' ? new Compressor() : undefined;
    const partitions = partitionsInUse(spec, publisher.partitions);
    this.#address = compileAddressing(spec, partitions);
    this.#mayFailToAddress =
      Boolean(spec.messageKeyExpression) || (spec.link.keyed && !spec.byPosition && !spec.stateKeyExpression);
    this.#audience = stage.marks ? audienceOf(spec.link.destination) : '';
    this.#isKeyed = spec.link.keyed;
    this.#isShared = !spec.link.owned;
    this.#targets = Array.from({ length: spec.link.keyed ? partitions : 1 }, (_, partition) => ({
      skipped: new Marks(),
      reroute: outputRoute(stage, spec, spec.link.keyed ? partition : undefined, partitions),
    }));
    this.#telemetry = telemetry;
    this.#gate = gate;
    this.#times = times;
  }

  get maxMessageBytes(): number {
    return this.#publisher.maxRecordBytes;
  }

  /**
   * Takes over the array. Resolves once the broker durably holds all that it did not refuse. Only the records are
   * kept meanwhile, since the collector would spend longer on the messages than the stage does.
   */
  send(messages: Message[], ranges: readonly MarkRange[] = []): Promise<Refusal[]> {
    const first = this.#next?.messages.length ?? 0;
    const end = first + messages.length;
    const bytes = estimatedSize(messages);
    if (this.#next) for (const message of messages.splice(0)) this.#next.messages.push(message);
    else this.#next = { messages, ranges: [], refusals: this.#writeInTurn(messages) };
    if (this.#audience) for (const range of ranges) this.#next.ranges.push(range);
    this.heldBytes += bytes;
    return this.#next.refusals
      .then((refusals) =>
        refusals
          .filter(({ at }) => at >= first && at < end)
          .map((refusal) => ({ ...refusal, at: refusal.at - first })),
      )
      .finally(() => (this.heldBytes -= bytes));
  }

  /** Sends it to every partition, behind the messages that were given so far. */
  async sendProgress(progress: Progress, index: number, count: number): Promise<void> {
    const sent = this.send([]);
    // A reader in the same process hears from this instance alone.
    const channel: SentProgress['channel'] = this.#publisher.pass
      ? [0, 1, 1]
      : [index, count, this.#targets.length];
    this.#next!.progress = { ...progress, channel };
    await sent;
  }

  /** Throws what `send` would refuse one of these with. Only a broker whose limit is lower than it seemed refuses more. */
  check(messages: readonly Message[]): void {
    const limit = this.#publisher.maxRecordBytes;
    for (const given of messages) {
      const message = this.#mayFailToAddress ? this.#address!(given).message : given;
      if (!fits(message, limit)) throw this.#oversize(message);
    }
  }

  /** Whether `send` is sure to refuse none of these, which only a link within the process can be. */
  takesAll(messages: readonly Message[]): boolean {
    const { maxRecordBytes } = this.#publisher;
    if (!this.#publisher.pass || this.#address) return false;
    return messages.every((message) => fits(message, maxRecordBytes) && !isPacked(message));
  }

  /** Notes input that had no outputs. */
  skip(ranges: readonly MarkRange[]): void {
    if (this.#audience) for (const { skipped } of this.#targets) skipped.addAll(ranges);
  }

  /** With `ended`, its readers learn that nothing more will come. */
  close(ended: boolean): Promise<void> {
    if (ended) this.#publisher.end?.();
    return this.#publisher.close();
  }

  #mustWait(): boolean {
    const most = this.#writingBytes < SMALL_WRITES_BYTES ? MAX_SMALL_WRITES : MAX_WRITES;
    return this.#writes >= most || this.#trials > 0;
  }

  async #writeInTurn(messages: Message[]): Promise<Refusal[]> {
    await yieldToEventLoop();
    while (this.#mustWait()) await this.#written.wait();
    await this.#gate?.pass();
    const { ranges, progress } = this.#next!;
    this.#next = undefined;
    const { length } = messages;
    const refusals: Refusal[] = [];
    this.#writes++;
    try {
      const writing = this.#write(this.#share(messages, ranges, refusals), refusals);
      const record = progress && toProgressRecord({ ...progress, ...this.#times?.report(progress) });
      await writing;
      if (record) await this.#broadcast(record);
      this.#telemetry.counters.sent += length - refusals.length;
      return refusals.sort((one, other) => one.at - other.at);
    } finally {
      this.#writes--;
      this.#written.notify();
    }
  }

  /** Writes keep their order, so once one waits for its records to be compressed, all that follow wait behind it. */
  #write(shares: Share[], refusals: Refusal[]): Promise<unknown> {
    const encoded = shares.map((share) => this.#encode(share, refusals));
    const publish = () =>
      Promise.all(shares.map((share, at) => this.#publish(encoded[at]!, share, refusals)));
    const compressing = encoded.flatMap((records) => this.#compressor?.compress(records) ?? []);
    if (compressing.length === 0 && !this.#started && this.#trials === 0) return publish();
    const bytes = estimatedSize(encoded.flat());
    this.#writingBytes += bytes;
    const started = Promise.all([this.#started, ...compressing]).then(async () => {
      while (this.#trials > 0) await this.#written.wait();
      if (this.#started === started) this.#started = undefined;
      this.#writingBytes -= bytes;
      return { publishing: publish() };
    });
    this.#started = started;
    return started.then(({ publishing }) => publishing);
  }

  async #broadcast(record: Message): Promise<void> {
    const partitions = this.#isKeyed && !this.#publisher.pass ? [...this.#targets.keys()] : [undefined];
    await Promise.all(partitions.map((partition) => this.#publisher.send([record], partition)));
    this.#gate?.sent(partitions.length, partitions.length * recordSize(record));
  }

  /** Empties the array into a share for each partition. */
  #share(messages: Message[], ranges: readonly MarkRange[], refusals: Refusal[]): Share[] {
    const shares = this.#divide(messages, refusals);
    // A refused message is not taken care of until its dead letter is stored, so no record may mark it.
    this.skip(
      refusals.length > 0
        ? withoutMessages(
            ranges,
            refusals.map(({ message }) => message),
          )
        : ranges,
    );
    return shares.map((share) => {
      const target = this.#targets[share.partition ?? 0]!;
      const { skipped, reroute } = target;
      target.skipped = new Marks();
      return { ...share, ranges: skipped.ranges(), reroute };
    });
  }

  #divide(messages: Message[], refusals: Refusal[]): Omit<Share, 'ranges' | 'reroute'>[] {
    const address = this.#address;
    if (!address) return [{ messages, partition: undefined }];
    const shares = new Map<
      number | undefined,
      { messages: Message[]; places: number[]; partition: number | undefined }
    >();
    messages.splice(0).forEach((given, at) => {
      try {
        const { message, partition } = address(this.#times?.observe(given) ?? given);
        let share = shares.get(partition);
        if (!share) shares.set(partition, (share = { messages: [], places: [], partition }));
        share.messages.push(message);
        share.places.push(at);
      } catch (error) {
        refusals.push({ at, message: given, error });
      }
    });
    return [...shares.values()];
  }

  /** Empties the share into records. Its places are then those of the messages in them. */
  #encode(share: Share, refusals: Refusal[]): Message[] {
    const { messages } = share;
    const limit = this.#publisher.maxRecordBytes;
    const oversize = new Set<Message>();
    const { ranges, reroute } = share;
    const marking = {
      audience: this.#publisher.pass ? '' : this.#audience,
      isShared: this.#isShared,
      ranges,
      reroute,
    };
    const onOversize = (message: Message) => oversize.add(message);
    const records = toRecords(messages, this.#wire, limit, onOversize, marking, this.packedVersion());
    if (oversize.size > 0) {
      share.places = (share.places ?? [...messages.keys()]).filter((at, index) => {
        if (!oversize.has(messages[index]!)) return true;
        refusals.push({ at, message: messages[index]!, error: this.#oversize(messages[index]!) });
        return false;
      });
    }
    if (this.#publisher.pass) share.ranges = withoutMessages(ranges, [...oversize]);
    messages.length = 0;
    return records;
  }

  #oversize(message: Message): RecordRefusedError {
    const problem = `A message of ${recordSize(message)} bytes is over the broker's limit of ${this.maxMessageBytes} for ${this.#destination}.`;
    return new RecordRefusedError(`${problem} Split it, or raise the limit.`);
  }

  async #publish(records: Message[], share: Share, refusals: Refusal[]): Promise<void> {
    if (records.length === 0) return;
    const bytes = estimatedSize(records);
    const backlogBytes = this.#publisher.pass ? bytes : decompressedSize(records);
    const { length } = records;
    // A stage in the same process refuses nothing.
    const largest = this.#publisher.pass ? this.#largestTaken : largestOf(records, this.#largestTaken);
    const isTrial = largest.body > this.#largestTaken.body || largest.headers > this.#largestTaken.headers;
    if (isTrial) this.#trials++;
    this.#writingBytes += bytes;
    try {
      const { reroute, ranges, partition } = share;
      await (this.#publisher.pass?.(withRoutes(records.splice(0), reroute), rerouted(ranges, reroute)) ??
        this.#publisher.send(records, partition));
      if (isTrial) this.#largestTaken = largestOf(records, this.#largestTaken);
    } catch (error) {
      if (!(error instanceof RecordRefusedError)) throw error;
      return await this.#narrowDown(records, share, error, refusals);
    } finally {
      this.#writingBytes -= bytes;
      if (isTrial) this.#trials--;
    }
    this.#telemetry.counters.recordsSent += length;
    this.#telemetry.counters.bytesSent += bytes;
    this.#gate?.sent(length, backlogBytes);
  }

  /** The broker's limit is lower than it seemed. Halving finds the messages that are over it. */
  async #narrowDown(records: Message[], share: Share, error: unknown, refusals: Refusal[]): Promise<void> {
    const messages: Message[] = [];
    const ranges: MarkRange[] = [];
    for (const record of records) readRecord(record, messages, ranges);
    const { partition, places = [...messages.keys()] } = share;
    if (messages.length === 1) return void refusals.push({ at: places[0]!, message: messages[0]!, error });
    const shares = divideRanges(ranges, halves(messages));
    // The messages were read back from their records, so their routes are final.
    const reroute = (route: string) => route;
    for (const [at, half] of halves(messages).entries()) {
      const part = { messages: half, places: halves(places)[at], partition, ranges: shares[at]!, reroute };
      await this.#publish(this.#encode(part, refusals), part, refusals);
    }
  }
}
