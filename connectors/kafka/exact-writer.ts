import { describeError } from '../../core/diagnostic.ts';
import { PermanentError } from '../../core/errors.ts';
import type { Message } from '../../core/message.ts';
import type { KafkaClient } from './client.ts';
import { Code, hasCode, KafkaError } from './errors.ts';
import { ensureMarksTopic, MarksTopic, marksTopicName } from './marks-topic.ts';
import { offsetsAt } from './offsets.ts';
import { type TransactionBatch, TransactionalProducer } from './transactions.ts';
import { isRefusal } from './writer.ts';

/** A cluster with too few brokers for its transaction log says only that the coordinator is not there yet. */
const FIRST_USE_MS = 10_000;
const TRY_AGAIN_MS = 60_000;
/** Even with every character escaped, this fits Kafka's default `max.message.bytes`. */
const MAX_MARKS_LENGTH = 400_000;
const FORBIDDEN = [
  Code.topicForbidden,
  Code.clusterForbidden,
  Code.transactionalIdForbidden,
  Code.invalidTransactionTimeout,
];

/** What an `ExactWriter` needs of a sink's context. */
export interface ExactContext {
  stream: string;
  stageId: string;
  marksName: string;
  instance: { index: number };
  atLeastOnce: (reason: string | undefined) => void;
}

/** What an `ExactWriter` needs of a sink's batch. */
export interface MarkedBatch {
  unwritten: (stored: string | undefined) => Message[];
  marksAfter: (stored: string | undefined) => string;
}

interface Session {
  producer: TransactionalProducer;
  stored: MarksTopic;
}

/**
 * Writes a sink's batches in Kafka transactions, together with their marks, so that `read_committed` consumers get
 * each message once. A sink's instances write side by side. Each commits only after those that began before it have
 * ended, and only if they wrote none of its messages.
 *
 * @example
 * ```ts
 * import { defineSink, z } from 'millrace';
 * import { connectKafka, describeTopic, ExactWriter, kafkaOptions, TopicProducer } from 'millrace/connectors/kafka';
 * import { retryUnlessPermanent } from 'millrace/kit/sinks';
 *
 * export default defineSink({
 *   name: 'audit',
 *   description: 'Copies each message to the topic "audit", once.',
 *   exactlyOnce: true,
 *   options: z.object(kafkaOptions),
 *   async create(options, context) {
 *     const client = connectKafka(options, context);
 *     const producer = new TopicProducer(client, (await describeTopic(client, 'audit'))!);
 *     const writer = new ExactWriter(client, context, 'audit');
 *     return retryUnlessPermanent(async (messages, batch) => {
 *       if (!(await writer.write(batch, async (unwritten) => producer.batchesOf(unwritten))))
 *         await producer.send(messages);
 *     });
 *   },
 * });
 * ```
 */
export class ExactWriter {
  readonly #client: KafkaClient;
  readonly #context: ExactContext;
  readonly #topic: string;
  readonly #transactionalId: string;
  /** Resolves to undefined if the cluster refuses transactions. */
  #session: Promise<Session | undefined> | undefined;
  #tryAgainAt = Infinity;
  #lastWrite: Promise<unknown> = Promise.resolve();

  /** `target` tells apart streams of the same name that write to different topics of one cluster. */
  constructor(client: KafkaClient, context: ExactContext, target: string) {
    const { stream, stageId, instance } = context;
    this.#client = client;
    this.#context = context;
    this.#topic = marksTopicName(stream, stageId, target);
    this.#transactionalId = `${this.#topic}.${instance.index}`;
  }

  /** Connects before the first batch. That aborts a predecessor's open transaction, which holds consumers back. */
  start(): void {
    void this.#connect();
  }

  /**
   * One attempt, which is safe to repeat. `prepare` gets the messages that are not written yet, and must reject any
   * that it leaves out. Gives false, having written nothing, while the cluster refuses transactions.
   */
  write(
    batch: MarkedBatch,
    prepare: (unwritten: Message[]) => Promise<TransactionBatch[]>,
  ): Promise<boolean> {
    const writing = this.#lastWrite.then(() => this.#write(batch, prepare));
    this.#lastWrite = writing.catch(() => {});
    return writing;
  }

  async #write(batch: MarkedBatch, prepare: (unwritten: Message[]) => Promise<TransactionBatch[]>) {
    const session = await this.#connect();
    if (!session) {
      if (Date.now() >= this.#tryAgainAt) void this.#tryAgain();
      return false;
    }
    const { producer, stored } = session;
    const unwritten = batch.unwritten(stored.marks);
    const batches = await prepare(unwritten);
    if (batches.length === 0) return true;
    // Forgetting marks can only let a repeat through, while a record that is too large would fail the batch.
    let marks = batch.marksAfter(stored.marks);
    if (marks.length > MAX_MARKS_LENGTH) marks = batch.marksAfter(undefined);
    if (marks.length > MAX_MARKS_LENGTH) marks = '[]';

    let [offset, hasReadOthers] = [0, false];
    const expectNoOverlap = async (ownOffset: number): Promise<void> => {
      hasReadOthers = await stored.readUpTo((offset = ownOffset));
      if (hasReadOthers && batch.unwritten(stored.marks).length < unwritten.length)
        throw new Error('Another instance has just written some of the same messages.');
    };
    try {
      const key = String(this.#context.instance.index);
      await producer.commit([stored.batchOf(key, marks), ...batches], expectNoOverlap);
    } catch (error) {
      this.#session = undefined;
      this.start();
      throw isRefusal(error) ? new PermanentError((error as Error).message) : error;
    }
    stored.onCommitted(offset, marks, hasReadOthers);
    return true;
  }

  #connect(): Promise<Session | undefined> {
    if (this.#session) return this.#session;
    this.#session = this.#open();
    this.#session.catch(() => (this.#session = undefined));
    return this.#session;
  }

  /** In the background, so that messages do not wait for another refusal. */
  async #tryAgain(): Promise<void> {
    this.#tryAgainAt = Infinity;
    const session = await this.#open().catch(() => undefined);
    if (session) this.#session = Promise.resolve(session);
    else this.#tryAgainAt = Date.now() + TRY_AGAIN_MS;
  }

  async #open(): Promise<Session | undefined> {
    const [client, topic, id] = [this.#client, this.#topic, this.#transactionalId];
    /** Where transactions have worked before, a failure is an outage, and writing without them would repeat messages. */
    let isFirstUse: boolean | undefined;
    const attempt = async (): Promise<Session> => {
      isFirstUse ??=
        !(await client.metadata(topic)).has(topic) || (await offsetsAt(client, topic, 'latest'))[0] === 0;
      await client.checkTransactionalId(id);
      await ensureMarksTopic(client, topic);
      const stored = new MarksTopic(client, topic, this.#context.marksName);
      const producer = new TransactionalProducer(client, id);
      // It fences our predecessor, and shows that a transaction is allowed before messages depend on one.
      await producer.commit([stored.batchOf('start')]);
      await stored.load().catch((error: unknown) => {
        producer.close();
        throw error;
      });
      return { producer, stored };
    };
    try {
      const session = await client.retryBriefly(attempt, FIRST_USE_MS);
      this.#context.atLeastOnce(undefined);
      return session;
    } catch (error) {
      if (!hasCode(error, ...FORBIDDEN) && !(isFirstUse && error instanceof KafkaError)) throw error;
      this.#tryAgainAt = Date.now() + TRY_AGAIN_MS;
      this.#context.atLeastOnce(
        `${describeError(error)}. The sink needs a cluster with transactions, Write on the transactional id "${id}", and Create, Read and Write on the compacted topic "${topic}".`,
      );
      return undefined;
    }
  }
}
