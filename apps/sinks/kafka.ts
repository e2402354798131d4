import * as z from 'zod';
import {
  defineSink,
  type Message,
  messageText,
  option,
  PermanentError,
  type SinkBatch,
  stringifyJson,
  UnavailableError,
} from '../../sdk/index.ts';
import { messageTyped, toText } from '../../sdk/kit/expressions/index.ts';
import { headerFilter } from '../../sdk/kit/messages/index.ts';
import {
  connectKafka,
  kafkaOptions,
  checkLogin,
  describeTopic,
  ExactWriter,
  KafkaRecord,
  keyOf as ownKey,
  requestAutoCreation,
  springKafkaOptions,
  TopicProducer,
  topicName,
} from '../../connectors/kafka/index.ts';
import {
  checkSchemaOptions,
  SCHEMA_FORMATS,
  schemaEncoder,
  schemaOptions,
  subjectOptions,
} from '../../sdk/kit/schemas/index.ts';
import { reconnectingSink, OutageMonitor } from '../../sdk/kit/brokers/index.ts';
import { valueOrExpression, groupBy, retryUnlessPermanent } from '../../sdk/kit/sinks/index.ts';

/** Messages may choose topics, and each one that is open holds a connection. */
const MAX_TOPICS = 1000;
/**
 * A transaction takes three round trips, so it is worth gathering what else is waiting. Meanwhile the broker finishes
 * the one before. More messages than this would only cost memory.
 */
const TRANSACTION = { maxWaitMs: 1, maxMessages: 20_000 };
const STAMPED_WHEN_SENT = 'Remove it. A record gets the time at which it is sent.';

export default defineSink({
  name: 'kafka',
  description:
    'Writes each message to a Kafka topic in a transaction, so that read_committed consumers get it once.',
  exactlyOnce: true,
  prefixes: ['kafka.publisher'],
  example: 'http | kafka --bootstrap-servers=localhost:9092 --topic=orders --key-expression=payload.id',
  options: z
    .object({
      topic: topicName
        .optional()
        .meta({ names: ['spring.kafka.template.default-topic'] })
        .describe('The topic. A broker that creates topics on demand is asked to.'),
      topicExpression: option.expression().optional().describe('Gives the topic, which must exist.'),
      key: z.string().optional().describe("The key of every record. By default the message's own."),
      keyExpression: option.expression().optional().describe('Gives the key, or null for none.'),
      partition: z
        .number()
        .int()
        .min(0)
        .optional()
        .describe("By default the key picks it, as in Java's producer."),
      partitionExpression: option.expression().optional().describe('Gives the partition.'),
      compression: z
        .enum(['none', 'gzip', 'snappy', 'lz4', 'zstd'])
        .default('none')
        .meta({ names: ['spring.kafka.producer.compression-type'] })
        .describe('How batches are compressed.'),
      transactions: z
        .boolean()
        .default(true)
        .describe('Without them the sink is faster, but a crash may repeat messages.'),
      format: z.enum(SCHEMA_FORMATS).optional().describe('Turn JSON payloads into values of this format.'),
      ...schemaOptions,
      ...subjectOptions,
      ...kafkaOptions,
    })
    .refine(
      ({ topic, topicExpression }) => !topic !== !topicExpression,
      'give either --topic or --topic-expression',
    )
    .refine(
      ({ key, keyExpression }) => key === undefined || !keyExpression,
      'give --key or --key-expression, not both',
    )
    .refine(
      ({ partition, partitionExpression }) => partition === undefined || !partitionExpression,
      'give --partition or --partition-expression, not both',
    )
    .superRefine(checkSchemaOptions)
    .superRefine(checkLogin),
  springOptions: {
    ignored: [...springKafkaOptions.ignored, 'kafka.publisher.sync', 'kafka.publisher.send-timeout'],
    fixed: { ...springKafkaOptions.fixed, 'kafka.publisher.use-template-converter': 'false' },
    refused: {
      ...springKafkaOptions.refused,
      'kafka.publisher.mapped-headers': 'Put header-filter before the sink.',
      'kafka.publisher.timestamp': STAMPED_WHEN_SENT,
      'kafka.publisher.timestamp-expression': STAMPED_WHEN_SENT,
    },
  },
  batch: { from: ({ transactions }) => (transactions ? TRANSACTION : {}) },
  async create(options, context) {
    const encode = (options.format ?? options.keyFormat) && (await schemaEncoder(options, context));
    const outages = new OutageMonitor();
    const client = connectKafka(options, context, outages.report);
    const producers = new Map<string, TopicProducer>();
    const topicOf = valueOrExpression(options.topic, options.topicExpression);
    const keyOf = options.keyExpression
      ? messageTyped(options.keyExpression)
      : (message: Message) => options.key ?? ownKey(message);
    const partitionOf = options.partitionExpression ? messageText(options.partitionExpression) : undefined;
    const ownHeaders = headerFilter((name) => !name.startsWith('kafka_'));

    const toRecord = (message: Message, key: unknown): Message => {
      const { start, end, headers } = message;
      const kept = ownHeaders(headers);
      // Most messages are written as they are.
      const isPlain = message.mark === undefined && !(message instanceof KafkaRecord);
      if (isPlain && kept === headers && key === message.key) return message;
      const keyText = key instanceof Uint8Array ? '' : key === undefined ? undefined : toText(key);
      const record = new KafkaRecord(message.source, kept, keyText, start, end);
      if (key instanceof Uint8Array) record.binaryKey = Buffer.from(key);
      record.tombstone = headers.kafka_tombstone === true && start === end;
      return record;
    };

    /** Expressions see the message as it came. A key that is bytes already is not encoded again. */
    const recordOf = (message: Message, topic: string): Message | Promise<Message> => {
      const key = keyOf(message) ?? undefined;
      if (!encode) return toRecord(message, key);
      const encodesKey = options.keyFormat && key !== undefined && !(key instanceof Uint8Array);
      const finish = (encoded: Message) =>
        toRecord(encoded, encodesKey ? encoded.headers.kafka_messageKey : key);
      const encoded = encode(
        message,
        topic,
        !encodesKey ? undefined : typeof key === 'string' ? key : stringifyJson(key),
      );
      return encoded instanceof Promise ? encoded.then(finish) : finish(encoded);
    };

    /** For a topic that a message chose and that cannot be written, gives the reason in place of a producer. */
    const open = async (name: string): Promise<TopicProducer | string> => {
      if (!topicName.safeParse(name).success)
        return `"${name.slice(0, 300)}" cannot be the name of a Kafka topic.`;
      if (producers.size >= MAX_TOPICS)
        return `A sink may write to ${MAX_TOPICS} topics. Map messages to fewer.`;
      const describe = () => client.retryBriefly(() => describeTopic(client, name));
      let topic = await describe();
      if (!topic && options.topic) topic = await requestAutoCreation(client, name).then(describe);
      const missing = `Kafka has no topic "${name}". Create it.`;
      if (!topic && options.topic) throw new UnavailableError(missing);
      if (!topic) return missing;
      if (!producers.has(name))
        producers.set(name, new TopicProducer(client, topic, { compression: options.compression }));
      return producers.get(name)!;
    };

    const byPartition = async (
      topic: string,
      producer: TopicProducer,
      messages: Message[],
      reject: SinkBatch['reject'],
    ) => {
      const shares = new Map<number | undefined, Message[]>();
      for (const message of messages) {
        try {
          const chosen = partitionOf?.(message) ?? options.partition;
          if (chosen !== undefined && !(/^\d+$/.test(String(chosen)) && Number(chosen) < producer.partitions))
            throw new PermanentError(
              `The topic has partitions 0 to ${producer.partitions - 1}, not "${chosen}".`,
            );
          const made = recordOf(message, topic);
          const record = made instanceof Promise ? await made : made;
          if (record.size > producer.maxRecordBytes)
            throw new PermanentError(
              `The topic takes messages of ${producer.maxRecordBytes} bytes, not ${record.size}. Raise its max.message.bytes.`,
            );
          const partition = chosen === undefined ? undefined : Number(chosen);
          if (!shares.get(partition)?.push(record)) shares.set(partition, [record]);
        } catch (error) {
          if (error instanceof UnavailableError) throw error;
          reject(message, error);
        }
      }
      return [...shares].map(([partition, records]) => ({ producer, partition, records }));
    };

    const address = async (messages: Message[], reject: SinkBatch['reject']) => {
      const shares: [string, TopicProducer, Message[]][] = [];
      for (const [name, share] of groupBy(messages, topicOf, reject)) {
        const producer = producers.get(name) ?? (await open(name));
        if (typeof producer !== 'string') shares.push([name, producer, share]);
        else for (const message of share) reject(message, new PermanentError(producer));
      }
      return (await Promise.all(shares.map((share) => byPartition(...share, reject)))).flat();
    };

    const sendPlainly = reconnectingSink(outages, async (messages, reject) => {
      const shares = await address(messages, reject);
      await Promise.all(shares.map(({ producer, partition, records }) => producer.send(records, partition)));
    });
    if (!options.transactions) context.atLeastOnce('Its option --transactions is off.');
    // A stream in one process has no marks that outlast it.
    if (!options.transactions || context.inProcess) return sendPlainly;

    const writer = new ExactWriter(client, context, options.topic ?? options.topicExpression!);
    context.onStart(() => writer.start());
    return retryUnlessPermanent(async (messages, batch) => {
      const prepare = async (unwritten: Message[]) =>
        (await address(unwritten, batch.reject)).flatMap(({ producer, partition, records }) =>
          producer.batchesOf(records, partition),
        );
      if (!(await writer.write(batch, prepare))) await sendPlainly(messages, batch);
    });
  },
});
