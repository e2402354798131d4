import { sleep } from '../../core/retry.ts';
import type { KafkaClient, TopicLeaders } from './client.ts';
import { childController, ConnectionPool } from './connections.ts';
import { Code, isFatal } from './errors.ts';
import { checked, fetchFrom, findTruncation } from './fetch.ts';
import { Chunk } from './fetched-batches.ts';
import { groupBy, type Position } from './offsets.ts';

/** It can be long: a broker answers as soon as it has a record, and we close the connection to cancel. */
const IDLE_WAIT_MS = 10_000;
const METADATA_CHECK_MS = 3000;
const ELECTION_CHECK_MS = 250;

/** What a `Fetcher` reads, and where the records go. A cursor is a position that the fetcher moves. */
export interface FetchPlan<Cursor extends Position> {
  topics: string[];
  /** What to read. Called again after a failure, a restart, and a change of partitions or leaders. */
  cursors(topics: TopicLeaders): Promise<Cursor[]>;
  /** Whether the reader has no room for more, and so is not waiting for the broker. */
  isFull?(): boolean;
  /** Resolves when more may be fetched. */
  waitForRoom(signal: AbortSignal): Promise<void>;
  /** Tells the partition's end, with every answer. */
  onEnd?(cursor: Cursor, end: number): void;
  /** The cursor has already moved past the chunk. `end` is the partition's. */
  onChunk(cursor: Cursor, chunk: Chunk, end: number): void;
  /**
   * The cursor is outside the log, or the log was truncated to `truncatedTo` behind it. It must throw: a
   * `DiagnosticError` to end the fetching, or any other to try again.
   */
  onInvalidPosition(cursor: Cursor, truncatedTo?: number): never;
}

/** Follows partitions across outages and leader moves, with one fetch in flight to each leader. */
export class Fetcher<Cursor extends Position> {
  readonly #client: KafkaClient;
  readonly #plan: FetchPlan<Cursor>;
  /** A round lasts while the cursors and their leaders stay the same. */
  #round: AbortController | undefined;

  constructor(client: KafkaClient, plan: FetchPlan<Cursor>) {
    this.#client = client;
    this.#plan = plan;
  }

  /** Resolves once aborted, and rejects when retrying cannot help. */
  async run(signal: AbortSignal): Promise<void> {
    const rounds = async (onWorking: () => void): Promise<void> => {
      while (!signal.aborted) await this.#runRound(signal, onWorking);
    };
    await this.#client.retryUntilDone(rounds, signal, isFatal).catch((error: unknown) => {
      if (!signal.aborted) throw error;
    });
  }

  /** Cancels the fetches in flight, and asks the plan for its cursors again. */
  restart(): void {
    this.#round?.abort();
  }

  async #runRound(parent: AbortSignal, onWorking: () => void): Promise<void> {
    const round = (this.#round = childController(parent));
    const { signal } = round;
    try {
      const topics = await this.#client.metadata(...this.#plan.topics);
      const cursors = await this.#plan.cursors(topics);
      const shares = groupBy(cursors, ({ topic, partition }) => topics.get(topic)?.[partition]);
      const isElecting = shares.delete(undefined);
      const pool = new ConnectionPool(this.#client, signal);
      let starting = shares.size;
      if (starting === 0 || this.#plan.isFull?.()) onWorking();
      const onStarted = (): void => {
        if (--starting === 0) onWorking();
      };
      await Promise.race([
        this.#untilChanged(topics, isElecting ? ELECTION_CHECK_MS : METADATA_CHECK_MS, signal),
        ...[...shares].map(([leader, share]) => this.#follow(pool, leader!, share, signal, onStarted)),
      ]);
    } catch (error) {
      if (!signal.aborted) throw error;
    } finally {
      round.abort();
    }
  }

  async #untilChanged(topics: TopicLeaders, intervalMs: number, signal: AbortSignal): Promise<void> {
    const names = this.#plan.topics;
    const textOf = (leaders: TopicLeaders): string => JSON.stringify(names.map((name) => leaders.get(name)));
    do await sleep(intervalMs, signal);
    while (!signal.aborted && textOf(await this.#client.metadata(...names)) === textOf(topics));
  }

  async #follow(
    pool: ConnectionPool,
    leader: number,
    cursors: Cursor[],
    signal: AbortSignal,
    onStarted: () => void,
  ): Promise<void> {
    // The first fetch does not wait, so that it shows at once that the broker is back.
    for (let waitMs = 0; !signal.aborted; waitMs = IDLE_WAIT_MS) {
      await this.#plan.waitForRoom(signal);
      for (const fetched of await fetchFrom(pool, leader, cursors, waitMs)) {
        const cursor = cursors.find(
          ({ topic, partition }) => topic === fetched.topic && partition === fetched.partition,
        )!;
        if (fetched.errorCode === Code.offsetOutOfRange) this.#plan.onInvalidPosition(cursor);
        const chunk = await Chunk.of(checked(fetched), cursor.offset);
        if (signal.aborted) return;
        this.#plan.onEnd?.(cursor, fetched.end);
        if (chunk.next === cursor.offset) continue;
        if (chunk.epoch !== cursor.epoch) {
          const truncatedTo = await findTruncation(this.#client, cursor);
          if (signal.aborted) return;
          if (truncatedTo !== undefined) this.#plan.onInvalidPosition(cursor, truncatedTo);
        }
        cursor.offset = chunk.next;
        cursor.epoch = chunk.epoch;
        this.#plan.onChunk(cursor, chunk, fetched.end);
      }
      if (waitMs === 0) onStarted();
      // A broker fills its answer in the order of the request, so the last partitions would otherwise starve.
      cursors.push(cursors.shift()!);
    }
  }
}
