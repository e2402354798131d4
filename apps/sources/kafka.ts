import * as z from 'zod';
import {
  defineSource,
  describeError,
  type HeaderValue,
  Message,
  option,
  PermanentError,
  sleep,
} from '../../sdk/index.ts';
import { checkSchemaOptions, SCHEMA_FORMATS, schemaOptions } from '../../sdk/kit/schemas/index.ts';
import { joinHeaders } from '../../sdk/kit/messages/index.ts';
import {
  checkLogin,
  connectKafka,
  type KafkaDelivery,
  kafkaOptions,
  type KafkaRecord,
  MARKS_PREFIX,
  springKafkaOptions,
  startGroupAt,
  topicName,
  TopicReader,
} from '../../connectors/kafka/index.ts';
import { ReaderGroup, relay, reconnectingSource, OutageMonitor } from '../../sdk/kit/brokers/index.ts';
import { deliveryDecoder } from './kafka/decoding.ts';

/** Each has its own connections and reads some megabytes ahead. */
const MAX_TOPICS = 64;

function metadataOf(topic: string, partition: number, record: KafkaRecord): Record<string, HeaderValue> {
  const { key, binaryKey } = record;
  const headers = joinHeaders<HeaderValue>(record.headers, {
    kafka_receivedTopic: topic,
    kafka_receivedPartitionId: partition,
    kafka_receivedTimestamp: record.timestamp,
    kafka_offset: record.offset,
  });
  if (key !== undefined) headers.kafka_receivedMessageKey = binaryKey ?? key;
  if (binaryKey) headers.kafka_messageKey = binaryKey;
  if (record.tombstone) headers.kafka_tombstone = true;
  return headers;
}

function messagesOf(topic: string, { records, partition }: KafkaDelivery, withMetadata: boolean): Message[] {
  /** Copying a neighbour's headers is several times quicker than joining them anew. */
  let model: { record: KafkaRecord; headers: Record<string, HeaderValue> } | undefined;
  return records.map((record) => {
    const { source, start, end, key, binaryKey } = record;
    // Only headers can carry a binary key or a tombstone through a stream.
    if (binaryKey || record.tombstone)
      return new Message(
        source,
        metadataOf(topic, partition, record),
        binaryKey ? undefined : key,
        start,
        end,
      );
    if (!withMetadata) return record;
    if (model?.record.headers !== record.headers || typeof model.record.key !== typeof key) {
      model = { record, headers: metadataOf(topic, partition, record) };
      return new Message(source, model.headers, key, start, end);
    }
    const headers = { ...model.headers };
    headers.kafka_receivedTimestamp = record.timestamp;
    headers.kafka_offset = record.offset;
    if (key !== undefined) headers.kafka_receivedMessageKey = key;
    return new Message(source, headers, key, start, end);
  });
}

function wholeMatch(pattern: string): RegExp {
  try {
    return new RegExp(`^(?:${pattern})$`);
  } catch (error) {
    throw new PermanentError(`--topic-pattern is no regular expression: ${describeError(error)}`);
  }
}

export default defineSource({
  name: 'kafka',
  description:
    "Reads Kafka topics in a consumer group, and commits once the stream's broker holds the records.",
  prefixes: ['kafka.supplier'],
  exactlyOnce: true,
  example: 'kafka --bootstrap-servers=localhost:9092 --topics=orders | log',
  options: z
    .object({
      topics: z.array(topicName).min(1).max(MAX_TOPICS).optional().describe('Topics to read.'),
      topicPattern: z
        .string()
        .optional()
        .describe('A regular expression for whole topic names, in place of --topics.'),
      discoverEvery: option
        .duration()
        .min(100)
        .default(30_000)
        .describe('How often to look for new topics that fit the pattern.'),
      groupId: z
        .string()
        .min(1)
        .optional()
        .meta({ names: ['spring.kafka.consumer.group-id'] })
        .describe('The consumer group. By default <stream>.<label>.'),
      autoOffsetReset: z
        .enum(['earliest', 'latest'])
        .default('earliest')
        .meta({ names: ['spring.kafka.consumer.auto-offset-reset'] })
        .describe('Where a group starts in a topic that it has never read.'),
      metadataHeaders: z
        .boolean()
        .default(true)
        .describe('Adds the kafka_* headers, such as the offset. Without them the source is faster.'),
      format: z.enum(SCHEMA_FORMATS).optional().describe('Turn values of this format into JSON.'),
      ...schemaOptions,
      ...kafkaOptions,
    })
    .refine(
      ({ topics, topicPattern }) => !topics !== !topicPattern,
      'give either --topics or --topic-pattern',
    )
    .superRefine(checkSchemaOptions)
    .superRefine(checkLogin),
  springOptions: {
    ...springKafkaOptions,
    ignored: [...springKafkaOptions.ignored, 'kafka.supplier.ack-discarded'],
    refused: {
      ...springKafkaOptions.refused,
      'kafka.supplier.record-filter': 'Put filter after the source.',
    },
  },
  async create(options, context) {
    const { topics = [], topicPattern, groupId: group = `${context.stream}.${context.stageId}` } = options;
    const pattern = topicPattern ? wholeMatch(topicPattern) : undefined;
    const decode = (options.format ?? options.keyFormat) && (await deliveryDecoder(options, context));
    const outages = new OutageMonitor();
    const client = connectKafka(options, context, outages.report);

    const wanted = async () => {
      if (!pattern) return topics;
      const all = await client.listTopics();
      return all.filter(
        (name) => pattern.test(name) && !name.startsWith('__') && !name.startsWith(MARKS_PREFIX),
      );
    };

    const skipToEnd = async (topic: string) => {
      // Fails at once for a missing topic, so that the status can name it.
      await client.leaders(topic);
      await startGroupAt(client, group, topic, 'latest');
    };

    return reconnectingSource(outages, context, async ({ emit, watchLogs, signal: stopping }) => {
      const readers = new ReaderGroup(stopping);
      const { signal } = readers;
      const read = (topic: string) =>
        relay(
          new TopicReader(client, { group, topic, index: context.instance.index }),
          { emit, signal, watchLogs },
          `topic "${topic}"`,
          (delivery) => {
            const messages = messagesOf(topic, delivery as KafkaDelivery, options.metadataHeaders);
            return decode ? decode(messages, topic, delivery as KafkaDelivery, signal) : messages;
          },
        );

      const discover = async () => {
        const known = new Set<string>();
        for (let isFirst = true; !signal.aborted && (isFirst || pattern); isFirst = false) {
          if (!isFirst) await sleep(options.discoverEvery, signal);
          const added = [...new Set(await client.retryUntilDone(wanted, signal))].filter(
            (name) => !known.has(name),
          );
          if (known.size + added.length > MAX_TOPICS)
            throw new PermanentError(`--topic-pattern fits more than ${MAX_TOPICS} topics. Narrow it.`);
          // A topic that appears later holds only new records, so it is read from its start.
          if (isFirst && options.autoOffsetReset === 'latest')
            for (const topic of added) await client.retryUntilDone(() => skipToEnd(topic), signal);
          for (const topic of added) {
            known.add(topic);
            readers.add(read(topic));
          }
        }
      };
      readers.add(discover());
      await readers.ended();
    });
  },
});
