// What each binding and binder property of Spring Cloud Stream means here.
import type { KafkaOptions, RabbitOptions, WireForm } from '../../core/link.ts';
import type { OptionSchema } from '../manifest.ts';
import type { RetryPolicy } from '../spec.ts';

export type Side = 'input' | 'output';

/** The settings given for one end of a link. */
export interface Binding extends Partial<RetryPolicy>, KafkaOptions, RabbitOptions {
  destination?: string;
  contentType?: string;
  partitioned?: boolean;
  minPartitions?: number;
  group?: string;
  tap?: boolean;
  concurrency?: number;
  start?: 'earliest' | 'latest';
  deadLetters?: boolean;
  deadLetterName?: string;
  partitionKeyExpression?: string;
  partitionSelectorExpression?: string;
  messageKeyExpression?: string;
  routingKeyExpression?: string;
  partitionCount?: number;
  requiredGroups?: string;
  wire?: WireForm;
  marks?: boolean;
  maxBacklogBytes?: number;
  retentionMs?: number;
}

export type Rule =
  /** Sets this field of the binding. `ours` marks a property that Spring does not have. */
  | { field: keyof Binding; schema: OptionSchema; ours?: true }
  /** Millrace supports only these values, and refuses any other. */
  | { only: string[] }
  /** Only tunes Spring's client, so it is accepted with a warning. */
  | 'tuning';

const MAX_PARTITIONS = 1024;

const text: OptionSchema = { type: 'string', minLength: 1 };
const flag: OptionSchema = { type: 'boolean' };
const positive: OptionSchema = { type: 'integer', minimum: 1 };
const partitions: OptionSchema = { ...positive, maximum: MAX_PARTITIONS };
const duration: OptionSchema = { syntax: 'duration', minimum: 0, maximum: 2 ** 31 - 1 };
const expression: OptionSchema = { syntax: 'expression' };
const start: Rule = { field: 'start', schema: { enum: ['earliest', 'latest'] } };
const compression: Rule = {
  field: 'compression',
  schema: { enum: ['none', 'gzip', 'snappy', 'lz4', 'zstd'] },
};
const replicationFactor: Rule = { field: 'replicationFactor', schema: { type: 'integer', minimum: -1 } };

const only = (...values: string[]): Rule => ({ only: values });
const tuning = (names: string) =>
  Object.fromEntries(names.split(/\s+/).map((name) => [name, 'tuning' as const]));

const COMMON: Record<string, Rule> = {
  destination: { field: 'destination', schema: text },
  contentType: { field: 'contentType', schema: text },
  partitioned: { field: 'partitioned', schema: flag },
  autoStartup: only('true'),
  headerMode: only('headers'),
};

const KAFKA: Record<string, Rule> = {
  'topic.replicationFactor': replicationFactor,
};

const RABBIT: Record<string, Rule> = {
  prefix: { field: 'prefix', schema: { type: 'string' } },
  exchangeType: { field: 'exchangeType', schema: { enum: ['topic', 'direct', 'fanout'] } },
  bindingRoutingKey: { field: 'bindingRoutingKey', schema: text },
  queueNameGroupOnly: { field: 'queueNameGroupOnly', schema: flag },
  'quorum.enabled': { field: 'quorum', schema: flag },
  ttl: { field: 'ttlMs', schema: { ...duration, type: 'integer' } },
  autoBindDlq: { field: 'autoBindDlq', schema: flag },
  deadLetterQueueName: { field: 'deadLetterName', schema: text },
  bindQueue: only('true'),
  declareExchange: only('true'),
  exchangeDurable: only('true'),
  exchangeAutoDelete: only('false'),
  delayedExchange: only('false'),
  ...tuning('transacted lazy dlqLazy'),
};

/** By the part of a property's name after `consumer.` or `producer.`. */
export const RULES: Record<Side, Record<'core' | 'kafka' | 'rabbit', Record<string, Rule>>> = {
  input: {
    core: {
      ...COMMON,
      group: { field: 'group', schema: text },
      concurrency: { field: 'concurrency', schema: { ...positive, maximum: 10_000 } },
      maxAttempts: { field: 'maxAttempts', schema: positive },
      backOffInitialInterval: { field: 'initialDelayMs', schema: duration },
      backOffMultiplier: { field: 'multiplier', schema: { type: 'number', minimum: 1 } },
      backOffMaxInterval: { field: 'maxDelayMs', schema: duration },
      deadLetters: { field: 'deadLetters', schema: flag, ours: true },
      tap: { field: 'tap', schema: flag, ours: true },
      batchMode: only('false'),
      defaultRetryable: only('true'),
      useNativeDecoding: only('false'),
    },
    kafka: {
      ...KAFKA,
      startOffset: start,
      'configuration.auto.offset.reset': start,
      enableDlq: { field: 'deadLetters', schema: flag },
      dlqName: { field: 'deadLetterName', schema: text },
      resetOffsets: only('false'),
      autoRebalanceEnabled: only('true'),
      autoCommitOffset: only('true'),
      destinationIsPattern: only('false'),
      ...tuning(`ackEachRecord autoCommitOnError idleEventInterval pollTimeout recoveryInterval
        configuration.client.id configuration.fetch.max.bytes configuration.fetch.max.wait.ms
        configuration.fetch.min.bytes configuration.heartbeat.interval.ms configuration.max.partition.fetch.bytes
        configuration.max.poll.interval.ms configuration.max.poll.records configuration.session.timeout.ms`),
    },
    rabbit: {
      ...RABBIT,
      prefetch: { field: 'prefetch', schema: { ...positive, maximum: 65_535 } },
      acknowledgeMode: only('auto'),
      durableSubscription: only('true'),
      exclusive: only('false'),
      requeueRejected: only('false'),
      ...tuning('batchSize containerType maxConcurrency recoveryInterval republishToDlq txSize'),
    },
  },
  output: {
    core: {
      ...COMMON,
      partitionKeyExpression: { field: 'partitionKeyExpression', schema: expression },
      partitionSelectorExpression: { field: 'partitionSelectorExpression', schema: expression },
      partitionCount: { field: 'partitionCount', schema: partitions },
      requiredGroups: { field: 'requiredGroups', schema: text },
      wire: { field: 'wire', schema: { enum: ['plain', 'packed'] }, ours: true },
      marks: { field: 'marks', schema: flag, ours: true },
      maxBacklog: { field: 'maxBacklogBytes', schema: { syntax: 'size', minimum: 1 }, ours: true },
      retention: { field: 'retentionMs', schema: { syntax: 'duration', minimum: 0 }, ours: true },
      useNativeEncoding: only('false'),
      ...tuning('errorChannelEnabled'),
    },
    kafka: {
      ...KAFKA,
      messageKeyExpression: { field: 'messageKeyExpression', schema: expression },
      compressionType: compression,
      'configuration.compression.type': compression,
      ...tuning(`batchTimeout bufferSize closeTimeout sync configuration.acks configuration.batch.size
        configuration.buffer.memory configuration.client.id configuration.enable.idempotence
        configuration.linger.ms configuration.max.request.size configuration.retries`),
    },
    rabbit: {
      ...RABBIT,
      routingKey: { field: 'routingKey', schema: text },
      routingKeyExpression: { field: 'routingKeyExpression', schema: expression },
      deliveryMode: only('persistent'),
      ...tuning('batchBufferLimit batchingEnabled batchSize batchTimeout compress useConfirmHeader'),
    },
  },
};

/** Under `spring.cloud.stream.kafka.binder.`, for both sides. */
export const KAFKA_BINDER_RULES: Record<string, Rule> = {
  replicationFactor,
  minPartitionCount: { field: 'minPartitions', schema: partitions },
  autoCreateTopics: only('true'),
  ...tuning('autoAddPartitions healthTimeout requiredAcks zkNodes defaultZkPort'),
};
