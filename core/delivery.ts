// The interfaces for reading from a broker, and the error for a rejected record. Connectors and binders share them.
import type { MarkRange } from './marks/marks.ts';
import type { Provenance } from './marks/sequence.ts';
import type { Message } from './message.ts';

export interface Subscription {
  /**
   * Resolves with the waiting records, up to about `MAX_DELIVERY_BYTES`, as soon as there are any. Make one call
   * at a time; earlier deliveries need not be acknowledged yet. The binder reads ahead a bounded number of bytes, and
   * keeps the subscription alive however long the caller takes; where the broker would time deliveries out,
   * it releases them first, and they come again. Resolves to undefined once `stop` was called or the link has
   * ended. Rejects only when a person must act, as for an offset out of range.
   */
  next(): Promise<Delivery | undefined>;
  /** How many records wait for `next`. Only where the broker's backlog leaves out what it has delivered. */
  prefetched?(): number;
  /** On a broker whose partitions are logs: those that it reads, or undefined while they are being assigned. */
  logs?(): LogStatus[] | undefined;
  /** Ends reading. Deliveries that were handed out can still be acknowledged. */
  stop(): void;
  /** Makes the acknowledgements so far durable, and returns unacknowledged records to the group. */
  close(): Promise<void>;
}

/** One of several logs that are read side by side, such as the partitions of a topic. */
export interface LogStatus {
  /** The `id` in the provenance of its messages. */
  id: string;
  /** It holds messages that have not been passed on yet, or may do. */
  hasBacklog: boolean;
}

export const MAX_DELIVERY_BYTES = 1024 * 1024;

/** How many bytes a record grows by when its reader decompresses it. */
export type GrowthOf = (record: Message) => number;

export interface Delivery {
  records: Message[];
  /** Set for a partitioned group, and on brokers whose destinations always have partitions. */
  partition?: number;
  /**
   * Where each record is in the broker's log, on brokers that have one. A record that a program other than
   * Millrace wrote takes its id and time from this, and is recognised by it when it is delivered again.
   */
  provenance?: Required<Pick<Provenance, 'id' | 'offsets' | 'log'>> & Pick<Provenance, 'times'>;
  /** The marks of all the records, when they were passed in memory and so carry none themselves. */
  ranges?: readonly MarkRange[];
  /**
   * Marks these records done, and no others. The binder tells the broker promptly, in the background. It does
   * nothing if the delivery has gone back to the group meanwhile.
   */
  ack: () => void;
}

/** The broker will never take this record, usually for its size. */
export class RecordRefusedError extends Error {
  override readonly name = 'RecordRefusedError';
}
