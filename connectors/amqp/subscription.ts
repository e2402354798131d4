import type { ConsumeMessage } from 'amqplib';
import { type Delivery, type GrowthOf, MAX_DELIVERY_BYTES, type Subscription } from '../../core/delivery.ts';
import { DiagnosticError } from '../../core/diagnostic.ts';
import type { Message } from '../../core/message.ts';
import { Wakeup } from '../../core/wakeup.ts';
import type { AmqpClient } from './client.ts';
import type { Session } from './connection.ts';
import { Consumer, type ConsumerOptions } from './consumer.ts';
import { hasCode, isExclusivelyHeld, PRECONDITION_FAILED, withTimeout } from './errors.ts';
import { LateAcks } from './late-acks.ts';

export interface SubscribedQueue extends Pick<ConsumerOptions, 'queue' | 'rescue'> {
  /** A partition has one reader at a time. */
  partition?: number;
  /** Takes a lock that lasts as long as the session. It rejects while another reader has it. */
  lock?(this: void, session: Session): Promise<void>;
  /** Stores a message for which `read` threw. It is acknowledged only after that. */
  onUnreadable(this: void, message: ConsumeMessage, error: unknown): Promise<void>;
}

export interface SubscriptionOptions extends Pick<ConsumerOptions, 'prefetch' | 'packedContentType'> {
  queues: SubscribedQueue[];
  read(this: void, message: ConsumeMessage): Message[];
  /** Counts towards the size of a delivery. */
  growthOf?: GrowthOf;
}

const WINDOW_BYTES = 3 * 1024 * 1024;
const MIN_QUEUE_WINDOW_BYTES = 512 * 1024;
const FLUSH_TIMEOUT_MS = 3000;

const isStreamQueue = (error: unknown) =>
  hasCode(error, PRECONDITION_FAILED) && String(error).includes('of queue type rabbit_stream_queue');

/** A stream queue ignores acknowledgements and starts each new consumer at its end, so we would skip messages. */
function streamQueueRefused(queue: string): DiagnosticError {
  return new DiagnosticError({
    code: 'stream-queue',
    message: `RabbitMQ queue "${queue}" is a stream queue, which Millrace cannot read without skipping messages.`,
    remedy: 'Bind a classic or quorum queue to the same exchange, and read that.',
  });
}

/** Reads queues in rotation, each on a channel of its own that is reopened whenever it closes. */
export class QueueSubscription implements Subscription {
  /** Resolves after the first attempt to consume from each queue, whether or not that succeeded. */
  readonly started: Promise<unknown>;
  readonly #client: AmqpClient;
  readonly #options: SubscriptionOptions;
  readonly #consumers: (Consumer | undefined)[] = [];
  readonly #lateAcks: LateAcks[] = [];
  readonly #sessions = new Set<Promise<void>>();
  readonly #closing = new AbortController();
  readonly #arrival = new Wakeup();
  readonly #demand = new Wakeup();
  #lastQueue = 0;
  #stopped = false;
  #readerIsWaiting = false;
  #failure: Error | undefined;

  constructor(client: AmqpClient, options: SubscriptionOptions) {
    this.#client = client;
    this.#options = options;
    client.opened.add(this);
    this.started = Promise.all(
      options.queues.map(
        (_, at) => new Promise<void>((tried) => void this.#keepConsuming(at, tried).then(tried, tried)),
      ),
    );
  }

  async next(): Promise<Delivery | undefined> {
    const { queues } = this.#options;
    this.#demand.notify();
    for (let empty = 0; !this.#stopped;) {
      if (this.#failure) throw this.#failure;
      if (empty === queues.length) {
        this.#readerIsWaiting = true;
        this.#demand.notify();
        await this.#arrival.wait();
        this.#readerIsWaiting = false;
        empty = 0;
        continue;
      }
      const taken = this.#take((this.#lastQueue = (this.#lastQueue + 1) % queues.length));
      empty = taken ? 0 : empty + 1;
      if (!taken) continue;
      try {
        await taken.storeUnreadable?.();
      } catch (error) {
        if (!this.#stopped) throw error;
        break;
      }
      if (taken.delivery.records.length > 0) return taken.delivery;
      taken.delivery.ack();
    }
    return undefined;
  }

  prefetched(): number {
    return this.#consumers.reduce((total, consumer) => total + (consumer?.prefetched ?? 0), 0);
  }

  stop(): void {
    this.#stopped = true;
    this.#arrival.notify();
  }

  async close(): Promise<void> {
    this.stop();
    this.#closing.abort();
    this.#demand.notify();
    for (const consumer of this.#consumers) consumer?.finish();
    await Promise.allSettled(this.#sessions);
  }

  /** A message that cannot be read ends its batch. */
  #take(at: number): { delivery: Delivery; storeUnreadable?: () => Promise<void> } | undefined {
    const { queues, read, growthOf } = this.#options;
    const { partition, onUnreadable } = queues[at]!;
    const records: Message[] = [];
    let storeUnreadable: (() => Promise<void>) | undefined;
    let bytes = 0;
    const batch = this.#consumers[at]?.take((message) => {
      try {
        for (const record of read(message)) {
          records.push(record);
          bytes += record.size + 1 + (growthOf?.(record) ?? 0);
        }
        return bytes < MAX_DELIVERY_BYTES;
      } catch (error) {
        storeUnreadable = () => onUnreadable(message, error);
        return false;
      }
    });
    return batch && { delivery: { records, partition, ack: batch.ack }, storeUnreadable };
  }

  #keepConsuming(at: number, tried: () => void): Promise<void> {
    const client = this.#client;
    const { signal } = this.#closing;
    return client.retrying(signal, async (recovered) => {
      while (!signal.aborted && !this.#failure) {
        const session = await client.reading.open().catch((error: unknown) => {
          tried();
          throw error;
        });
        const consuming = this.#consume(at, session, () => {
          recovered();
          tried();
        }).finally(() => session.close());
        this.#sessions.add(consuming);
        await consuming.finally(() => {
          this.#sessions.delete(consuming);
          tried();
        });
        // While our reader is busy, leave the requeued messages to other readers.
        if (!this.#readerIsWaiting && !signal.aborted) await this.#demand.wait();
      }
    });
  }

  async #consume(at: number, session: Session, onStarted: () => void): Promise<void> {
    const { queues, prefetch, packedContentType } = this.#options;
    const { queue, partition, lock, rescue } = queues[at]!;
    const { consumerTimeoutMs, heartbeatSeconds } = this.#client.address;
    const predecessor = this.#consumers[at];
    await predecessor?.retire();
    if (this.#closing.signal.aborted) return;
    const consumer = (this.#consumers[at] = new Consumer(session, {
      queue,
      exclusive: partition !== undefined,
      windowBytes: Math.max(MIN_QUEUE_WINDOW_BYTES, WINDOW_BYTES / queues.length),
      prefetch,
      packedContentType,
      timeoutMs: consumerTimeoutMs,
      heartbeatMs: 1000 * heartbeatSeconds,
      lateAcks: (this.#lateAcks[at] ??= new LateAcks(consumerTimeoutMs)),
      rescue,
      onMessage: () => this.#arrival.notify(),
    }));
    try {
      if (lock) await withTimeout(lock(session));
      await withTimeout(consumer.start(predecessor));
    } catch (error) {
      if (isExclusivelyHeld(error))
        throw new Error(`Waiting for the other reader of queue "${queue}" to stop.`);
      if (!isStreamQueue(error)) throw error;
      this.#failure = streamQueueRefused(queue);
      return this.#arrival.notify();
    }
    onStarted();
    await consumer.finished;
    await withTimeout(consumer.rescuesEnded(), FLUSH_TIMEOUT_MS);
    // Acknowledgements have no reply. The queue answers this request only after it has processed them.
    await withTimeout(session.channel.checkQueue(queue), FLUSH_TIMEOUT_MS);
  }
}
