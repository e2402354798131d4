import type { Delivery, Subscription } from '../../../core/delivery.ts';
import { describeError } from '../../../core/diagnostic.ts';
import { PermanentError } from '../../../core/errors.ts';
import type { Message } from '../../../core/message.ts';
import type { SourceRun } from '../../define.ts';

/** Each is up to a megabyte. */
const MAX_DELIVERIES_IN_FLIGHT = 4;

/** It is not given the delivery, whose records it would keep in memory while it waits. */
async function ackAfter(emitted: Promise<void>, ack: Delivery['ack'], origin: string): Promise<void> {
  try {
    await emitted;
  } catch (error) {
    if (!(error instanceof PermanentError)) throw error;
    throw new PermanentError(
      `A message cannot be passed on, and stays in ${origin}: ${describeError(error)}`,
    );
  }
  ack();
}

/**
 * Emits a subscription's deliveries until the signal is aborted, and then closes it. Each delivery is acknowledged
 * once the stream's broker holds it. `origin` names the place that is read, for errors.
 *
 * @example
 * ```ts
 * import type { SourceRun } from 'millrace';
 * import { type AmqpClient, readQueue } from 'millrace/connectors/amqp';
 * import { relay } from 'millrace/kit/brokers';
 *
 * const read = (client: AmqpClient, run: SourceRun) => relay(readQueue(client, 'orders'), run, 'queue "orders"');
 * ```
 */
export async function relay(
  subscription: Subscription,
  { emit, signal, watchLogs }: Pick<SourceRun, 'emit' | 'signal'> & Partial<Pick<SourceRun, 'watchLogs'>>,
  origin: string,
  messagesOf: (delivery: Delivery) => Message[] | Promise<Message[]> = ({ records }) => records,
): Promise<void> {
  const stop = () => subscription.stop();
  signal.addEventListener('abort', stop);
  if (signal.aborted) stop();
  const unwatch = subscription.logs && watchLogs?.(() => subscription.logs!());
  const inFlight: Promise<void>[] = [];
  try {
    for (let delivery = await subscription.next(); delivery; delivery = await subscription.next()) {
      const made = messagesOf(delivery);
      const messages = Array.isArray(made) ? made : await made;
      // Offsets go with the messages one for one.
      const provenance = messages.length === delivery.records.length ? delivery.provenance : undefined;
      const emitting = ackAfter(emit(messages, provenance), delivery.ack, origin);
      emitting.catch(stop);
      if (inFlight.push(emitting) >= MAX_DELIVERIES_IN_FLIGHT) await inFlight.shift();
    }
    await Promise.all(inFlight);
  } finally {
    signal.removeEventListener('abort', stop);
    unwatch?.();
    await Promise.allSettled(inFlight);
    // If closing fails, the last acknowledgements may be lost. That repeats messages but loses none.
    await subscription.close().catch(() => {});
  }
}

/**
 * Runs several readers at once. When one fails, the others are stopped before `ended` throws its error.
 *
 * @example
 * ```ts
 * import type { SourceRun } from 'millrace';
 * import { type AmqpClient, readQueue } from 'millrace/connectors/amqp';
 * import { ReaderGroup, relay } from 'millrace/kit/brokers';
 *
 * function readAll(client: AmqpClient, queues: string[], { emit, signal }: SourceRun) {
 *   const readers = new ReaderGroup(signal);
 *   for (const queue of queues) readers.add(relay(readQueue(client, queue), { emit, signal: readers.signal }, queue));
 *   return readers.ended();
 * }
 * ```
 */
export class ReaderGroup {
  /** Give this to each reader. It is aborted with the given signal, or when a reader fails. */
  readonly signal: AbortSignal;
  readonly #failed = new AbortController();
  readonly #running: Promise<void>[] = [];

  constructor(signal: AbortSignal) {
    this.signal = AbortSignal.any([signal, this.#failed.signal]);
  }

  add(reader: Promise<void>): void {
    this.#running.push(reader.catch((error: unknown) => this.#failed.abort(error)));
  }

  async ended(): Promise<void> {
    // A reader may add others, which the iteration then reaches too.
    for (const reader of this.#running) await reader;
    this.#failed.signal.throwIfAborted();
  }
}
