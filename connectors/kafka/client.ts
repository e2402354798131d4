import type { Broker, BrokerMetadata } from 'kafkajs';
import { describeError } from '../../core/diagnostic.ts';
import { retry, sleep } from '../../core/retry.ts';
import { ConnectionPool, type Connections, type Endpoints, type FullBroker } from './connections.ts';
import { closedError, Code, KafkaError, notYet, UnreachableError } from './errors.ts';
import { ALL_TOPICS, errorOfCode } from './kafkajs-patches.ts';
import { type Address, addressText, type ConnectionSettings } from './settings.ts';

/** The node id of each partition's leader, where it has one. */
export type Leaders = (number | undefined)[];
/** By topic. A topic that does not exist is left out. */
export type TopicLeaders = Map<string, Leaders>;

/** How long `retryBriefly` waits out an election, a rebalance or a topic that is still being created. */
const SETTLE_MS = 25_000;
/** How long `retryBriefly` tries to connect. */
const REACH_MS = 1000;
const SETTLE_BACKOFF = { initialDelayMs: 10, multiplier: 1.5, maxDelayMs: 500 };
const RESTART_DELAY_MS = 100;
/** How many brokers are remembered beside the seeds, in case all of those are down. */
const MAX_LEARNT_ADDRESSES = 3;
const TRANSACTION_COORDINATOR = 1;

export function leadersOf(topics: TopicLeaders, topic: string): Leaders {
  const leaders = topics.get(topic);
  if (!leaders) throw notYet(`find topic "${topic}"`, 'It does not exist', Code.unknownTopic);
  return leaders;
}

export function leaderOf(leaders: Leaders, topic: string, partition: number): number {
  const leader = leaders[partition];
  if (leader === undefined) throw notYet(`serve partition ${partition} of "${topic}"`, 'It has no leader');
  return leader;
}

type Metadata = BrokerMetadata & { clusterId: string };

/**
 * A client of one Kafka cluster, which readers and writers share. It connects on first use.
 *
 * @example
 * ```ts
 * import { KafkaClient } from 'millrace/connectors/kafka';
 *
 * const client = new KafkaClient({ seeds: [{ host: 'localhost', port: 9092 }], clientId: 'report' });
 * console.log(await client.retryBriefly(() => client.listTopics()));
 * client.close();
 * ```
 */
export class KafkaClient implements Endpoints {
  readonly settings: ConnectionSettings;
  readonly addresses: Address[];
  /** For requests that a broker answers at once. */
  readonly control: ConnectionPool;
  readonly #closing = new AbortController();
  /** Aborted once the client is closed. */
  readonly signal: AbortSignal = this.#closing.signal;
  readonly #onTrouble: ((cause: string | undefined) => void) | undefined;
  readonly #troubles = new Map<object, string>();
  /** The node id of each group's coordinator. */
  readonly #coordinators = new Map<string, number>();
  /** Picks the broker that is asked for metadata, and moves on when that one fails. */
  #turn = Math.floor(Math.random() * 1000);
  #clusterId: string | undefined;
  #reported: string | undefined;

  /** `onTrouble` gets the cause while `retryUntilDone` waits, and undefined once nothing waits. */
  constructor(settings: ConnectionSettings, onTrouble?: (cause: string | undefined) => void) {
    this.settings = settings;
    this.addresses = [...settings.seeds];
    this.control = new ConnectionPool(this, this.signal);
    this.#onTrouble = onTrouble;
  }

  /** Always asks a broker. */
  async metadata(...topics: string[]): Promise<TopicLeaders> {
    const { topicMetadata } = await this.#metadata(topics);
    const existing = topicMetadata.filter(({ topicErrorCode }) => topicErrorCode !== Code.unknownTopic);
    return new Map(
      existing.map(({ topic, topicErrorCode, partitionMetadata }) => {
        if (topicErrorCode !== 0)
          throw new KafkaError(`describe topic "${topic}"`, errorOfCode(topicErrorCode));
        const ordered = partitionMetadata.toSorted((a, b) => a.partitionId - b.partitionId);
        return [topic, ordered.map(({ leader }) => (leader < 0 ? undefined : leader))];
      }),
    );
  }

  async leaders(topic: string): Promise<Leaders> {
    return leadersOf(await this.metadata(topic), topic);
  }

  async listTopics(): Promise<string[]> {
    return (await this.#metadata([ALL_TOPICS])).topicMetadata.map(({ topic }) => topic);
  }

  /** Always asks a broker, so it also shows that the cluster answers and accepts the login. */
  async countBrokers(): Promise<number> {
    return (await this.#metadata([])).brokers.length;
  }

  async clusterId(): Promise<string> {
    return this.#clusterId ?? (await this.#metadata([])).clusterId;
  }

  /** Runs a call on the group's coordinator, which is looked up again after any failure. */
  withCoordinator<T>(group: string, action: string, call: (coordinator: Broker) => Promise<T>): Promise<T> {
    const lookUpAndCall = async (connections: Connections): Promise<T> => {
      const nodeId = this.#coordinators.get(group) ?? (await this.#findCoordinator(connections, group));
      this.#coordinators.set(group, nodeId);
      return call(await connections.broker(nodeId));
    };
    return this.control.run(action, lookUpAndCall).catch((error: unknown) => {
      this.#coordinators.delete(group);
      throw error;
    });
  }

  /** Gives the node id of its coordinator, or throws the reason why it has none, such as an ACL. */
  async checkTransactionalId(id: string): Promise<number> {
    const request = { groupId: id, coordinatorType: TRANSACTION_COORDINATOR };
    const { coordinator } = await this.control.run('begin a transaction', async (connections) =>
      (await this.#anyBroker(connections)).findGroupCoordinator(request),
    );
    return coordinator.nodeId;
  }

  /** Retries while the cluster settles, and gives up within seconds when it is down. */
  retryBriefly<T>(attempt: () => Promise<T>, settleMs = SETTLE_MS): Promise<T> {
    const began = Date.now();
    const when = (error: unknown, failures: number): boolean => {
      const elapsed = Date.now() - began;
      if (error instanceof KafkaError) return error.retriable && elapsed < settleMs;
      // One broker that is down may use up the time, while the others answer.
      return (
        error instanceof UnreachableError &&
        (elapsed < REACH_MS || (failures === 1 && this.addresses.length > 1))
      );
    };
    return retry(attempt, { when, backoff: SETTLE_BACKOFF, signal: this.signal });
  }

  /**
   * Retries until the attempt succeeds, fails for good or is aborted, and reports trouble meanwhile. An attempt
   * that runs for long calls `onWorking` once it is under way, which ends the trouble and resets the backoff.
   */
  async retryUntilDone<T>(
    attempt: (onWorking: () => void) => Promise<T>,
    signal: AbortSignal,
    isFinal: (error: unknown) => boolean = () => false,
  ): Promise<T> {
    let wasWorking = false;
    const onWorking = (): void => {
      wasWorking = true;
      if (this.#troubles.delete(onWorking)) this.#report();
    };
    const when = (error: unknown, failures: number): boolean => {
      if (wasWorking || isFinal(error)) return false;
      // A leader that has just moved is not worth reporting.
      if (failures > 2 || error instanceof UnreachableError) {
        this.#troubles.set(onWorking, describeError(error));
        this.#report();
      }
      return true;
    };
    try {
      for (; !signal.aborted; await sleep(RESTART_DELAY_MS, signal)) {
        wasWorking = false;
        try {
          return await retry(() => attempt(onWorking), { when, signal });
        } catch (error) {
          if (!signal.aborted && isFinal(error)) throw error;
        }
      }
      throw closedError();
    } finally {
      onWorking();
    }
  }

  /** Closes every connection at once. Calls that are running reject. */
  close(): void {
    this.#closing.abort();
  }

  async #anyBroker(connections: Connections): Promise<FullBroker> {
    const nodeIds = (await connections.cluster()).getNodeIds();
    return connections.broker(nodeIds[this.#turn % nodeIds.length]!);
  }

  async #metadata(topics: string[]): Promise<Metadata> {
    const turn = this.#turn;
    const answer = (await this.control
      .run('describe the cluster', async (connections) =>
        (await this.#anyBroker(connections)).metadata(topics),
      )
      .catch((error: unknown) => {
        this.#turn = turn + 1;
        throw error;
      })) as Metadata;
    this.#clusterId = answer.clusterId;
    const known = new Set(this.addresses.map(addressText));
    const room = this.settings.seeds.length + MAX_LEARNT_ADDRESSES - known.size;
    this.addresses.push(
      ...answer.brokers.filter((broker) => !known.has(addressText(broker))).slice(0, Math.max(0, room)),
    );
    return answer;
  }

  async #findCoordinator(connections: Connections, groupId: string): Promise<number> {
    const cluster = await connections.cluster();
    try {
      return (await cluster.findGroupCoordinatorMetadata({ groupId })).coordinator.nodeId;
    } catch (error) {
      // kafkajs does not say why. Any broker refuses this request if the cause is an ACL.
      await (await this.#anyBroker(connections)).offsetFetch({ groupId, topics: [] });
      throw error;
    }
  }

  #report(): void {
    const [trouble] = this.#troubles.values();
    if (trouble === this.#reported || this.signal.aborted) return;
    this.#reported = trouble;
    this.#onTrouble?.(trouble);
  }
}
