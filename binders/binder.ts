import type { Subscription } from '../core/delivery.ts';
import type { SaslMechanism } from '../connectors/kafka/settings.ts';
import type { Group, Link } from '../core/link.ts';
import type { MarkRange } from '../core/marks/marks.ts';
import type { Message } from '../core/message.ts';

export {
  type Delivery,
  MAX_DELIVERY_BYTES,
  RecordRefusedError,
  type Subscription,
} from '../core/delivery.ts';

/**
 * A broker. It moves records, and a record is a `Message`: either one message (plain) or many in one body
 * (packed, see `wire.ts`). A binder treats both alike, and keeps a record's key, typed headers and bytes.
 *
 * `Publisher.send`, `Subscription.next`, `DeadLetters.add` and a changelog's calls outlast an outage: they
 * reconnect and retry until they succeed or are closed, and report through `onTrouble` meanwhile. All other
 * calls reject within seconds when the broker is down, and work again once it is back.
 */
export interface Binder {
  /** Resolves when the broker answers and accepts our credentials. */
  check(): Promise<void>;

  /**
   * Makes the destination exist, adopting one that already does. What is sent to a link that is not owned and
   * has no group yet is kept for its first group. Idempotent. Without provisioning, it only checks.
   */
  provisionLink(link: Link): Promise<void>;
  /**
   * Makes the group, its destination and its dead letters exist, so that it misses nothing sent from now on.
   * Idempotent: an existing group keeps its position. Its `partitions` change only while it has no backlog.
   */
  provisionGroup(group: Group): Promise<void>;
  /** Removes a group with its backlog. Its dead letters stay, if it has any. Idempotent. */
  removeGroup(group: Group): Promise<void>;
  /** Removes a destination that Millrace created, and leaves an adopted one. Idempotent. */
  removeLink(link: Link): Promise<void>;
  /** What the group has not acknowledged. Zero for a group that does not exist. */
  backlog(group: Group): Promise<Backlog>;
  /**
   * What is kept for the first group of a link that is not owned. Zero once it has a group, whoever made that. A
   * producer is held back by it, so it must not count what nobody is ever going to take away.
   */
  backlogWithoutGroup(link: Link): Promise<Backlog>;
  /**
   * Sets a group that has no reader back to the first records that were sent at or after `to`, in epoch milliseconds.
   * It never moves a group forward. Idempotent. Gives undefined, and does nothing, if there is no such group or its
   * destination keeps nothing that was acknowledged. A broker that lacks this cannot honour `Link.retentionMs`.
   */
  rewind?(group: Group, to: number, options?: { dryRun?: boolean }): Promise<Rewound | undefined>;
  /**
   * For a broker that does not free everything by itself. The server calls it now and then with every link that
   * it knows. It resolves with a warning for each destination whose space cannot be freed.
   */
  reclaimSpace?(links: readonly Link[]): Promise<Map<string, string>>;

  openPublisher(link: Link): Promise<Publisher>;
  subscribe(group: Group, reader: Reader): Promise<Subscription>;
  deadLetters(group: Group): DeadLetters;

  /**
   * Makes the changelog exist, and takes it over. Once this resolves, whatever an earlier owner has appended is
   * there to be read, and whatever it appends later never is. It does not wait for that owner to give way for
   * longer than the broker takes to notice a dead client.
   */
  openChangelog(name: string): Promise<Changelog>;
  /**
   * The records up to the present end, oldest first, or none if there is no such changelog. It starts at `from`,
   * which `append` gave, or at the oldest record if that one is gone. It does not disturb the owner.
   */
  readChangelog(name: string, from?: string): AsyncIterable<Buffer>;
  /** State in the form that version 0.1.0 stored, or undefined if there is none under this name. */
  readOldState(name: string): Promise<ReadonlyMap<string, string> | undefined>;
  removeOldState(name: string): Promise<void>;
  /** An owner that still has it open is fenced. Idempotent. */
  removeChangelog(name: string): Promise<void>;

  /**
   * Samples records sent from the moment it resolves, for the live tap. It may skip records, never holds a
   * producer back, and leaves nothing on the broker once closed or once this process dies.
   */
  watch(link: Link, onRecords: (records: Message[]) => void): Promise<{ close(): Promise<void> }>;

  /** Closes all that it opened. Pending sends reject, and unacknowledged records go back to their group. */
  close(): Promise<void>;
}

export interface Backlog {
  /** Zero only when nothing waits. On RabbitMQ it leaves out delivered, unacknowledged records: ask the readers. */
  records: number;
  /** This and `bytes` are set only by brokers that count them. */
  messages?: number;
  bytes?: number;
}

export interface Rewound {
  /** What the group had acknowledged, and now gets again. */
  readAgain: Backlog;
  /** When the oldest record that the destination holds was sent. */
  oldest?: number;
}

/** What a destination keeps of its acknowledged records. The unread ones count towards `maxBytes` too. */
export interface Retention {
  ms: number;
  maxBytes: number;
}

export interface Publisher {
  /** The number of partitions to hash keys over. A Kafka topic may have more than the link asks for. */
  readonly partitions: number;
  /** False for a topic or exchange that others may read, because Millrace did not create it. */
  readonly mayPack: boolean;
  /** Set where compressing packed records costs less than the broker and its clients save by it. */
  readonly compresses?: boolean;
  /** The largest record, by `recordSize`, that the broker is known to take. */
  readonly maxRecordBytes: number;
  /**
   * Resolves once the broker durably holds every record. Calls may overlap: the binder pipelines or merges
   * them, and the first copies of a partition's records stay in call order, across retries too. `partition`
   * is given on keyed links only. Rejects with `RecordRefusedError` when no retry can help.
   */
  send(records: readonly Message[], partition?: number): Promise<void>;
  /** Used in place of `send` where the reader is in the same process, so nothing is encoded. Takes over the array. */
  pass?(messages: Message[], ranges: readonly MarkRange[]): Promise<void>;
  /** Signals the end of input to the readers. Only the memory binder has it, since only its links can end. */
  end?(): void;
  close(): Promise<void>;
}

/** Which of a stage's instances reads. Of a partitioned group it gets the partitions `p % count === index`. */
export interface Reader {
  index: number;
  count: number;
  /** The `stage` of any dead letters that the binder makes itself, of records that it cannot deliver. */
  stage?: string;
}

export interface DeadLetter {
  /** A single message, never a packed record of ours. */
  message: Message;
  /** `<stream>.<label>` of the stage that gave up on it. */
  stage: string;
  error: string;
  attempts: number;
  /** Epoch milliseconds. */
  failedAt: number;
  partition?: number;
  /** It goes to the dead letters of the stage's second input. A binder does not store this. */
  isOfSecondInput?: true;
}

export interface StoredDeadLetter extends DeadLetter {
  /** Stable for as long as the dead letter is stored. */
  id: string;
}

/** It is given a dead letter as `list` gives it, and does not throw. */
export type ReplayPartitioner = (deadLetter: DeadLetter) => number | undefined;

export interface DeadLetters {
  /** Resolves once they are durable. Rejects with `RecordRefusedError` if the broker will not take one. */
  add(deadLetters: readonly DeadLetter[]): Promise<void>;
  count(): Promise<number>;
  /** The oldest first. Listing takes nothing away. */
  list(page: { offset: number; limit: number }): Promise<StoredDeadLetter[]>;
  /**
   * Sends the given dead letters, or all, back for this group alone, then removes them. Each goes to the partition
   * that `partitionOf` gives, or else to the one that it came from.
   */
  replay(ids?: readonly string[], partitionOf?: ReplayPartitioner): Promise<number>;
  purge(ids?: readonly string[]): Promise<number>;
}

/** An ordered log with one writer, in which the broker keeps a stage's state. Nothing expires from it. */
export interface Changelog {
  /** The largest record that `append` takes. */
  readonly maxRecordBytes: number;
  /**
   * Resolves once the records are durable, to a position at or before the first. One call at a time. A retry may
   * store some of them twice, and a failure only some. Rejects with `FencedError` once there is another owner.
   * With `startsSegment`, the position may later be given to `truncate`.
   */
  append(records: readonly Buffer[], options?: { startsSegment?: boolean }): Promise<string>;
  /** Frees the records before the position, now or soon. */
  truncate(position: string): Promise<void>;
  close(): Promise<void>;
}

/** Another instance has taken over a changelog, so this one must not commit to it again. */
export class FencedError extends Error {
  override readonly name = 'FencedError';

  constructor(changelog: string) {
    super(
      `Another instance has taken over the state "${changelog}". This one stops, and has changed nothing.`,
    );
  }
}

/** How to reach the broker. Plain JSON, since the server hands it to each stage. */
export interface BrokerSettings {
  /** `embedded:<directory>`, `memory:`, `kafka[s]://[user:password@]host[,host]` or `amqp[s]://…`. */
  url: string;
  /** False on a locked-down broker: nothing is created, and what is missing is named. */
  provision: boolean;
  /** Copies of each topic or quorum queue that we create. */
  replication?: number;
  /** The embedded broker holds producers back while its files are larger than this. */
  maxDiskBytes?: number;
  saslMechanism?: SaslMechanism;
  /** PEM text. */
  tls?: { ca?: string; cert?: string; key?: string };
}

/** Where the server records the Kafka topics that Millrace created, each with a text of the binder's own. */
export interface OwnershipStore {
  get(cluster: string, topic: string): Promise<string | undefined>;
  /** Undefined removes the record. */
  set(cluster: string, topic: string, ownership: string | undefined): Promise<void>;
  topics(cluster: string): Promise<string[]>;
}

export interface BinderOptions extends BrokerSettings {
  ownershipStore?: OwnershipStore;
  /** With it, a busy publisher of the embedded broker commits on a thread that runs this module. */
  appendThreadModule?: string;
  /** Names this process to the broker. */
  clientId: string;
  /** Called with the cause while the binder waits for the broker, and with undefined once it is back. */
  onTrouble?: (trouble: string | undefined) => void;
}
