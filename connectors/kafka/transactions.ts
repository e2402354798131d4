// kafkajs's producer is not used, only its requests. For a transaction of two partitions it makes eight of them in
// turn where three do, and it fetches metadata and backs off whenever the transaction before is still being finished.
import { retry } from '../../core/retry.ts';
import { type KafkaClient, leaderOf, type Leaders } from './client.ts';
import { childController, ConnectionPool, type FullBroker } from './connections.ts';
import { Code, hasCode, KafkaError } from './errors.ts';
import { errorOfCode } from './kafkajs-patches.ts';
import { byTopic, groupBy } from './offsets.ts';
import { type PartitionBatch, produce, type Transaction, writeAction } from './produce.ts';

/** After the highest sequence number comes 0. */
const SEQUENCES = 2 ** 31;
const TRANSACTION_TIMEOUT_MS = 60_000;
const SETTLE_MS = 5000;
/** A coordinator refuses a new transaction until it has finished the one before, which takes about a millisecond. */
const BACKOFF = { initialDelayMs: 1, multiplier: 1.2, maxDelayMs: 500 };

const nameOf = ({ topic, partition }: TransactionBatch) => `${topic} ${partition}`;

/** Records for one partition. Together they must fit the topic's `max.message.bytes`. */
export type TransactionBatch = Omit<PartitionBatch, 'firstSequence'>;

/**
 * Writes to several partitions, all or nothing. Its first transaction fences every earlier producer with the same
 * id, and aborts what that one left open. After a failure the outcome is unknown and this object is closed: open
 * another, and read what was committed.
 */
export class TransactionalProducer {
  readonly #client: KafkaClient;
  readonly #transactionalId: string;
  readonly #closing: AbortController;
  readonly #connections: ConnectionPool;
  /** The next in each partition. By these a broker recognises a batch that is sent again. */
  readonly #sequences = new Map<string, number>();
  readonly #leaders = new Map<string, Leaders>();
  #coordinator: number | undefined;
  #transaction: Transaction | undefined;

  constructor(client: KafkaClient, transactionalId: string) {
    this.#client = client;
    this.#transactionalId = transactionalId;
    this.#closing = childController(client.signal);
    this.#connections = new ConnectionPool(client, this.#closing.signal);
  }

  /**
   * One call at a time. `beforeCommit` gets the offset of the first batch once all are written, and may throw to
   * prevent the commit.
   */
  async commit(
    batches: readonly TransactionBatch[],
    beforeCommit?: (offset: number) => Promise<void>,
  ): Promise<void> {
    try {
      const transaction = (this.#transaction ??= await this.#retry(() => this.#takeOver()));
      if (batches.length === 0) return;
      const queues = [...groupBy(this.#numbered(batches), nameOf).values()];
      const nextRound = () => queues.flatMap((queue) => queue.shift() ?? []);
      const first = nextRound();
      await this.#retry(() => this.#addPartitions(transaction, first));
      const offset = await this.#retry(() => this.#write(transaction, first));
      for (let round = nextRound(); round.length > 0; round = nextRound())
        await this.#retry(() => this.#write(transaction, round));
      await beforeCommit?.(offset);
      await this.#retry(() =>
        this.#onCoordinator((coordinator) => coordinator.endTxn({ ...transaction, transactionResult: true })),
      );
    } catch (error) {
      this.close();
      throw error;
    }
  }

  close(): void {
    this.#closing.abort();
  }

  async #takeOver(): Promise<Transaction> {
    const transactionalId = this.#transactionalId;
    const { producerId, producerEpoch } = await this.#onCoordinator((coordinator) =>
      coordinator.initProducerId({ transactionalId, transactionTimeout: TRANSACTION_TIMEOUT_MS }),
    );
    return { transactionalId, producerId, producerEpoch };
  }

  #numbered(batches: readonly TransactionBatch[]): PartitionBatch[] {
    return batches.map((batch) => {
      const firstSequence = this.#sequences.get(nameOf(batch)) ?? 0;
      this.#sequences.set(nameOf(batch), (firstSequence + batch.records.count) % SEQUENCES);
      return { firstSequence, ...batch };
    });
  }

  async #addPartitions(transaction: Transaction, batches: PartitionBatch[]): Promise<void> {
    const topics = byTopic(batches).map(({ topic, partitions }) => ({
      topic,
      partitions: partitions.map(({ partition }) => partition),
    }));
    const { errors } = await this.#onCoordinator((coordinator) =>
      coordinator.addPartitionsToTxn({ topics, ...transaction }),
    );
    // One partition's error makes the others "not attempted".
    const [failed] = errors
      .flatMap(({ topic, partitionErrors }) => partitionErrors.map((each) => ({ topic, ...each })))
      .filter(({ errorCode }) => errorCode !== 0)
      .sort((a, b) => Number(a.errorCode === Code.notAttempted) - Number(b.errorCode === Code.notAttempted));
    if (failed) throw new KafkaError(writeAction(failed), errorOfCode(failed.errorCode));
  }

  /** One batch for each partition, in one request to each leader. Gives the offset of the first. */
  async #write(transaction: Transaction, batches: PartitionBatch[]): Promise<number> {
    for (const { topic } of batches)
      if (!this.#leaders.has(topic)) this.#leaders.set(topic, await this.#client.leaders(topic));
    const shares = groupBy(batches, ({ topic, partition }) =>
      leaderOf(this.#leaders.get(topic)!, topic, partition),
    );
    const writes = [...shares].map(([leader, share]) =>
      produce(this.#connections, leader, share, transaction),
    );
    // None may still be on its way when a retry begins.
    await Promise.allSettled(writes);
    return (await Promise.all(writes))[0]!;
  }

  async #onCoordinator<T>(call: (coordinator: FullBroker) => Promise<T>): Promise<T> {
    const id = this.#transactionalId;
    const nodeId = (this.#coordinator ??= await this.#client.checkTransactionalId(id));
    return this.#connections.run(`complete a transaction of "${id}"`, async (connections) =>
      call(await connections.broker(nodeId)),
    );
  }

  /**
   * Only after a broker's answer. A request that got none may yet arrive, and a late commit would end the next
   * transaction halfway. The producer that replaces this one fences it.
   */
  #retry<T>(step: () => Promise<T>): Promise<T> {
    const began = performance.now();
    const when = (error: unknown): boolean => {
      if (!hasCode(error, Code.concurrentTransactions)) {
        this.#coordinator = undefined;
        this.#leaders.clear();
      }
      return error instanceof KafkaError && error.retriable && performance.now() - began < SETTLE_MS;
    };
    return retry(step, { when, backoff: BACKOFF, signal: this.#closing.signal });
  }
}
