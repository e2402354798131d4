// The planned form of a `|` or `>` in a definition. The planner creates these types, and the binders read them.

export type WireForm = 'plain' | 'packed';

/** A destination as its producer sees it. */
export interface Link {
  /** `<stream>.<label>`, or the name of a named destination. */
  destination: string;
  /** A stream's own link, whose groups are all provisioned before its producer starts. */
  owned: boolean;
  /** A Spring stage writes to this named destination, and does not notice when nobody reads it. */
  foreignWriter?: true;
  /** The planned wire form. A topic or exchange that Millrace did not create gets plain records regardless. */
  wire: WireForm;
  /** The link's only reader runs in the producer's process, so messages bypass the broker. */
  direct?: boolean;
  /** Whether a message's key picks its partition. */
  keyed: boolean;
  /** Keyed: the fixed number of partitions. Unkeyed: how many readers must be able to share the work. */
  partitions: number;
  /** The producer pauses while any group has this much unread. */
  maxBacklogBytes: number;
  /**
   * How long acknowledged records stay for a rewind, as far as they fit within the cap beside the unread ones. Where
   * it is absent, a link that is not owned keeps the setting that another producer gave it.
   */
  retentionMs?: number;
  kafka?: KafkaOptions;
  rabbit?: RabbitOptions;
}

/** A durable group of readers on a destination. Each group gets its own copy of every message. */
export interface Group {
  destination: string;
  name: string;
  /** Set when the link is keyed and each partition has one active reader. Otherwise readers compete. */
  partitions?: number;
  /** Where the group starts when it does not exist yet. A tap starts at `latest`. */
  start: 'earliest' | 'latest';
  /** Set where other streams may read a stream's own link in this group too. */
  shared?: true;
  /** Replaces the broker's usual name for this group's dead-letter topic or queue. */
  deadLetterName?: string;
  kafka?: KafkaOptions;
  rabbit?: RabbitOptions;
}

/** From `spring.cloud.stream.kafka.bindings.*`. */
export interface KafkaOptions {
  replicationFactor?: number;
  topicProperties?: Record<string, string>;
  compression?: 'none' | 'gzip' | 'snappy' | 'lz4' | 'zstd';
}

/** From `spring.cloud.stream.rabbit.bindings.*`. */
export interface RabbitOptions {
  prefix?: string;
  exchangeType?: 'topic' | 'direct' | 'fanout';
  /** A constant routing key for the producer, in place of the destination's name. */
  routingKey?: string;
  bindingRoutingKey?: string;
  queueNameGroupOnly?: boolean;
  quorum?: boolean;
  ttlMs?: number;
  prefetch?: number;
  /** Declare the queue with Spring's dead-letter arguments, so that a Spring app may declare it too. */
  autoBindDlq?: boolean;
}

export const DEFAULT_MAX_BACKLOG_BYTES = 1024 ** 3;

/** A named destination with no settings of its own. */
export function namedLink(destination: string): Link {
  return {
    destination,
    owned: false,
    wire: 'plain',
    keyed: false,
    partitions: 1,
    maxBacklogBytes: DEFAULT_MAX_BACKLOG_BYTES,
  };
}
