import { type Publisher, RecordRefusedError } from '../../binders/binder.ts';
import type { Message } from '../../binders/message.ts';
import { Wakeup } from '../../binders/wakeup.ts';
import { recordSize, toRecords, weight } from '../../binders/wire.ts';
import type { WireForm } from '../../dsl/link.ts';
import type { OutputSpec } from '../../plan/spec.ts';
import { compileAddressing } from './addressing.ts';
import type { BacklogGate } from './backlog-gate.ts';
import { breathe, type Vitals } from './vitals.ts';

/** Enough to keep the broker busy. Whatever is sent meanwhile joins the next write. */
const MAX_WRITES_IN_FLIGHT = 3;

/** A message that can never be sent, by its place among those given. The others were sent. */
export interface Refusal {
  at: number;
  error: unknown;
}

type Refuse = (message: Message, error: unknown) => void;

interface Sizes {
  body: number;
  headers: number;
}

function largestOf(records: readonly Message[], { body, headers }: Sizes): Sizes {
  for (const record of records) {
    const { size } = record;
    body = Math.max(body, size);
    headers = Math.max(headers, recordSize(record) - size);
  }
  return { body, headers };
}

/** Sends to one destination. Calls that come close together share one write, and all keep their order. */
export class Outlet {
  /** Of the messages that were given and are not yet durable. */
  heldBytes = 0;
  readonly #publisher: Publisher;
  readonly #destination: string;
  readonly #wire: WireForm;
  readonly #address: ReturnType<typeof compileAddressing>;
  readonly #vitals: Vitals;
  readonly #gate: BacklogGate | undefined;
  readonly #written = new Wakeup();
  #next: { messages: Message[]; refusals: Promise<Refusal[]> } | undefined;
  #writes = 0;
  /** Sends that the broker may refuse for their size. No later write may overtake what is then sent again. */
  #trials = 0;
  #largestTaken: Sizes = { body: 0, headers: 0 };

  constructor(publisher: Publisher, spec: OutputSpec, vitals: Vitals, gate?: BacklogGate) {
    this.#publisher = publisher;
    this.#destination = spec.link.destination;
    this.#wire = publisher.mayPack ? spec.link.wire : 'plain';
    this.#address = compileAddressing(spec, publisher.partitions);
    this.#vitals = vitals;
    this.#gate = gate;
  }

  get maxMessageBytes(): number {
    return this.#publisher.maxRecordBytes;
  }

  /** Resolves once the broker durably holds all that it did not refuse. */
  async send(messages: readonly Message[]): Promise<Refusal[]> {
    if (!this.#next) {
      const gathered: Message[] = [];
      this.#next = { messages: gathered, refusals: this.#writeInTurn(gathered) };
    }
    const { messages: gathered, refusals } = this.#next;
    const first = gathered.length;
    const { length } = messages;
    for (const message of messages) gathered.push(message);
    const bytes = weight(messages);
    this.heldBytes += bytes;
    try {
      return (await refusals)
        .filter(({ at }) => at >= first && at < first + length)
        .map(({ at, error }) => ({ at: at - first, error }));
    } finally {
      this.heldBytes -= bytes;
    }
  }

  /** With `ended`, its readers learn that nothing more will come. */
  close(ended: boolean): Promise<void> {
    if (ended) this.#publisher.end?.();
    return this.#publisher.close();
  }

  async #writeInTurn(messages: Message[]): Promise<Refusal[]> {
    await breathe();
    while (this.#writes >= MAX_WRITES_IN_FLIGHT || this.#trials > 0) await this.#written.wait();
    await this.#gate?.pass();
    this.#next = undefined;
    this.#writes++;
    try {
      const refusals = await this.#write(messages);
      this.#vitals.counters.sent += messages.length - refusals.length;
      return refusals;
    } finally {
      this.#writes--;
      this.#written.notify();
    }
  }

  async #write(messages: Message[]): Promise<Refusal[]> {
    const errors = new Map<Message, unknown>();
    const refuse: Refuse = (message, error) => errors.set(message, error);
    const partitions = this.#partition(messages, refuse);
    await Promise.all([...partitions].map(([partition, some]) => this.#publish(some, partition, refuse)));
    if (errors.size === 0) return [];
    return messages.flatMap((message, at) => (errors.has(message) ? { at, error: errors.get(message) } : []));
  }

  /** Also replaces each message by its addressed form, by which a refusal then finds it. */
  #partition(messages: Message[], refuse: Refuse): Map<number | undefined, Message[]> {
    const address = this.#address;
    if (!address) return new Map([[undefined, messages]]);
    const partitions = new Map<number | undefined, Message[]>();
    messages.forEach((given, at) => {
      try {
        const { message, partition } = address(given);
        messages[at] = message;
        const some = partitions.get(partition);
        if (some) some.push(message);
        else partitions.set(partition, [message]);
      } catch (error) {
        refuse(given, error);
      }
    });
    return partitions;
  }

  async #publish(messages: Message[], partition: number | undefined, refuse: Refuse): Promise<void> {
    const limit = this.#publisher.maxRecordBytes;
    const records = toRecords(messages, this.#wire, limit, (message) => {
      const problem = `A message of ${recordSize(message)} bytes is over the broker's limit of ${limit} for ${this.#destination}.`;
      refuse(message, new RecordRefusedError(`${problem} Split it, or raise the limit.`));
    });
    if (records.length === 0) return;
    const largest = largestOf(records, this.#largestTaken);
    const isTrial = largest.body > this.#largestTaken.body || largest.headers > this.#largestTaken.headers;
    if (isTrial) this.#trials++;
    try {
      await this.#publisher.send(records, partition);
      if (isTrial) this.#largestTaken = largestOf(records, this.#largestTaken);
    } catch (error) {
      if (!(error instanceof RecordRefusedError)) throw error;
      if (messages.length === 1) return refuse(messages[0]!, error);
      // The broker's limit is lower than it seemed. Halving finds the messages that are over it.
      await this.#publish(messages.slice(0, messages.length >> 1), partition, refuse);
      return await this.#publish(messages.slice(messages.length >> 1), partition, refuse);
    } finally {
      if (isTrial) this.#trials--;
    }
    const bytes = weight(records);
    this.#vitals.counters.recordsSent += records.length;
    this.#vitals.counters.bytesSent += bytes;
    this.#gate?.sent(bytes);
  }
}
