import type { GrowthOf, LogStatus, Subscription } from '../../core/delivery.ts';
import { DiagnosticError } from '../../core/diagnostic.ts';
import { sleep } from '../../core/retry.ts';
import { Wakeup } from '../../core/wakeup.ts';
import { hasMembers } from './admin.ts';
import { type Assignor, RANGE } from './assignor.ts';
import { type KafkaClient, leadersOf, type TopicLeaders } from './client.ts';
import { childController } from './connections.ts';
import { Fetcher } from './fetcher.ts';
import { Membership } from './membership.ts';
import { committedOffsets, newPass, offsetsAt, type Position } from './offsets.ts';
import { type KafkaDelivery, logId, type PartitionProgress, ReadAhead } from './read-ahead.ts';

/** The first acknowledgement after a pause is committed at once, and those that follow are gathered. */
const COMMIT_GAP_MS = 50;
/** Kafka expires offsets that are not committed again, after a week by default. */
const RENEW_OFFSETS_MS = 10 * 60_000;
const LAST_COMMIT_MS = 12_000;
const FIRST_ASSIGNMENT_MS = 5000;
const MEMBERS_CHECK_MS = 3000;

/** A group that divides partitions among readers, and holds no offsets. */
export interface AssignmentGroup {
  groupId: string;
  assignor: Assignor;
  /** Whatever this reader's partitions depend on. Kafka gives a returning member its former ones, so it is part of the id. */
  variant: string;
  /** Partitions to read without joining, for as long as the group has no members. It saves the wait for a join. */
  whileEmpty?: number[];
}

/** What a `TopicReader` reads, and how it shares the work. */
export interface ReaderOptions {
  /** The group that holds the offsets. */
  group: string;
  topic: string;
  /** Which of the app's instances this is. One that restarts gets its partitions back with no rebalance. */
  index: number;
  /** Read along with the topic, partition for partition, if it exists. */
  companion?: string;
  /** Gives a separate group that assigns the partitions. By default `group` assigns them. */
  assign?: (partitionCount: number) => AssignmentGroup;
  /** Counts towards the size of a delivery. */
  growthOf?: GrowthOf;
}

const nameOf = ({ topic, partition }: Position) => `${topic} ${partition}`;

function invalidPosition(
  group: string,
  { topic, partition, offset }: Position,
  truncatedTo?: number,
): DiagnosticError {
  const place = `Group "${group}" is at offset ${offset} of "${topic}", partition ${partition}`;
  const reset = `stop the stream and run kafka-consumer-groups --group ${group} --topic ${topic}:${partition} --reset-offsets`;
  return new DiagnosticError(
    truncatedTo === undefined
      ? {
          code: 'offset-out-of-range',
          message: `${place}, which is out of range: Kafka has deleted or lost records.`,
          remedy: `To go on without them, ${reset} --to-earliest --execute.`,
        }
      : {
          code: 'log-truncated',
          message: `${place}, but Kafka lost the records from offset ${truncatedTo}, in an unclean leader election or a crash, and has stored others in their place.`,
          remedy: `To read those, ${reset} --to-offset ${truncatedTo} --execute.`,
        },
  );
}

/**
 * Reads a topic for a consumer group, from its committed offsets or else from the start. It commits what was
 * acknowledged, and waits out an outage.
 *
 * @example
 * ```ts
 * import { KafkaClient, TopicReader } from 'millrace/connectors/kafka';
 *
 * const client = new KafkaClient({ seeds: [{ host: 'localhost', port: 9092 }], clientId: 'audit' });
 * const reader = new TopicReader(client, { group: 'audit', topic: 'orders', index: 0 });
 * const delivery = await reader.next();
 * console.log(delivery?.partition, delivery?.records[0]?.offset);
 * delivery?.ack();
 * await reader.close();
 * ```
 */
export class TopicReader implements Subscription {
  readonly #client: KafkaClient;
  readonly #options: ReaderOptions;
  readonly #reading: AbortController;
  readonly #committing: AbortController;
  readonly #changed = new Wakeup();
  readonly #acknowledged = new Wakeup();
  readonly #readAhead: ReadAhead;
  readonly #fetcher: Fetcher<PartitionProgress>;
  readonly #commits: Promise<void>;
  readonly #renewal: NodeJS.Timeout;
  /** Partitions that were taken away, in case they come back. */
  readonly #revoked = new Map<string, PartitionProgress>();
  #partitions: PartitionProgress[] = [];
  /** Our place in the group that holds the offsets. */
  #offsetGroup: Membership | undefined;
  /** Our place in the group that assigns the partitions, which may be the same. */
  #assignmentGroup: Membership | undefined;
  #partitionCount = 0;
  /** Undefined until the first assignment. */
  #assigned: number[] | undefined;
  #assignments = 0;
  #failure: { error: unknown } | undefined;

  constructor(client: KafkaClient, options: ReaderOptions) {
    this.#client = client;
    this.#options = options;
    this.#readAhead = new ReadAhead(() => this.#acknowledged.notify(), options.growthOf);
    this.#committing = childController(client.signal);
    this.#reading = childController(this.#committing.signal);
    this.#reading.signal.addEventListener('abort', () => this.#changed.notify());
    this.#committing.signal.addEventListener('abort', () => this.#acknowledged.notify());
    this.#fetcher = new Fetcher<PartitionProgress>(client, {
      topics: options.companion ? [options.topic, options.companion] : [options.topic],
      cursors: (topics) => this.#partitionsToRead(topics),
      isFull: () => this.#readAhead.isFull,
      waitForRoom: async (signal) => {
        while (this.#readAhead.isFull && !signal.aborted) await this.#changed.wait();
      },
      onEnd: (progress, end) => void (progress.end = end),
      onChunk: (progress, chunk) => {
        this.#readAhead.add(progress, chunk);
        this.#changed.notify();
      },
      onInvalidPosition: (position, truncatedTo) => {
        // If the partition has gone to another reader, what that one has read may simply have been deleted.
        this.#assignmentGroup?.expectSession();
        throw invalidPosition(options.group, position, truncatedTo);
      },
    });
    this.#fetcher.run(this.#reading.signal).catch((error: unknown) => {
      this.#failure = { error };
      this.#changed.notify();
    });
    // It ends only by closing, which makes the last commit.
    this.#commits = this.#commitContinually().catch(() => {});
    this.#renewal = setInterval(() => {
      for (const progress of this.#partitions) progress.committed = undefined;
      this.#acknowledged.notify();
    }, RENEW_OFFSETS_MS).unref();
  }

  /** Waits a few seconds at most for the first assignment, so that readers started in turn do not overlap. */
  async waitForAssignment(): Promise<void> {
    const waiting = childController(this.#reading.signal);
    const timeout = sleep(FIRST_ASSIGNMENT_MS, waiting.signal).then(() => waiting.abort());
    while (!this.#assigned && !this.#failure && !waiting.signal.aborted) {
      await Promise.race([this.#changed.wait(), timeout]);
    }
    waiting.abort();
  }

  async next(): Promise<KafkaDelivery | undefined> {
    while (!this.#reading.signal.aborted) {
      const wasFull = this.#readAhead.isFull;
      const delivery = this.#readAhead.take();
      // Only the fetcher needs to know. Two calls that always notified would wake each other without end.
      if (wasFull) this.#changed.notify();
      if (delivery) return delivery;
      if (this.#failure) throw this.#failure.error;
      await this.#changed.wait();
    }
    return undefined;
  }

  logs(): LogStatus[] | undefined {
    const own = this.#partitions.filter(({ topic }) => topic === this.#options.topic);
    if (own.length !== this.#assigned?.length) return undefined;
    return own.map((progress) => ({
      id: logId(progress),
      hasBacklog: progress.offset < (progress.end ?? Infinity) || this.#readAhead.holds(progress),
    }));
  }

  stop(): void {
    this.#reading.abort();
  }

  async close(): Promise<void> {
    clearInterval(this.#renewal);
    this.#committing.abort();
    try {
      await this.#commits;
      await this.#client.retryBriefly(() => this.#commit(), LAST_COMMIT_MS);
    } finally {
      this.#revokeUnless(() => false);
      await Promise.all([this.#offsetGroup?.leave(), this.#assignmentGroup?.leave()]);
    }
  }

  #uncommitted(): PartitionProgress[] {
    return this.#partitions.filter(({ acknowledged, committed }) => acknowledged.offset !== committed);
  }

  async #commit(): Promise<void> {
    const due = this.#uncommitted().map((progress) => ({ ...progress, ...progress.acknowledged, progress }));
    await this.#commitPositions(due);
    for (const { progress, offset } of due) progress.committed = offset;
  }

  async #commitPositions(positions: Position[]): Promise<void> {
    if (positions.length === 0) return;
    // Another reader may have gone on since, and its offsets must not be set back.
    this.#assignmentGroup?.expectSession();
    await this.#offsetGroup!.commit(positions);
  }

  /** Before partitions move. If it fails, the records come again. */
  #tryToCommit(): Promise<void> {
    return this.#commit().catch(() => {});
  }

  async #commitContinually(): Promise<void> {
    const { signal } = this.#committing;
    while (!signal.aborted) {
      if (this.#uncommitted().length === 0) {
        await this.#acknowledged.wait();
      } else {
        await this.#client.retryUntilDone(() => this.#commit(), signal);
        await sleep(COMMIT_GAP_MS, signal);
      }
    }
  }

  /** Acknowledgements in a revoked partition are not committed, unless it comes back. */
  #revokeUnless(isKept: (progress: PartitionProgress) => boolean): void {
    for (const progress of this.#partitions.filter((each) => !isKept(each))) {
      this.#readAhead.drop(progress);
      this.#revoked.set(nameOf(progress), progress);
    }
    this.#partitions = this.#partitions.filter(isKept);
  }

  /**
   * A partition that comes back goes on where it was, unless another reader has got further. Otherwise a handler
   * that blocks the process for longer than the session would be given the same records for ever.
   */
  #resume(committed: Position & { pass: string }): PartitionProgress {
    const { topic, partition, offset, epoch, pass } = committed;
    const earlier = this.#revoked.get(nameOf(committed));
    this.#revoked.delete(nameOf(committed));
    if (
      earlier?.pass !== pass ||
      offset < (earlier.committed ?? offset) ||
      offset > earlier.acknowledged.offset
    )
      return {
        topic,
        partition,
        offset,
        epoch,
        pass,
        lastHandedOut: offset - 1,
        pending: [],
        acknowledged: { offset, epoch },
        committed: offset,
      };
    earlier.committed = offset;
    this.#acknowledged.notify();
    return earlier;
  }

  #owns(partition: number): boolean {
    return this.#assigned?.includes(partition) ?? false;
  }

  #onAssigned(partitions: number[], isContinuous: boolean): void {
    this.#assigned = partitions;
    this.#assignments++;
    this.#revokeUnless(({ partition }) => isContinuous && this.#owns(partition));
    this.#fetcher.restart();
    this.#changed.notify();
  }

  /** New partitions are assigned only in a rebalance, which joining under a new instance id brings about. */
  async #join(partitionCount: number): Promise<void> {
    const { group, topic, index, assign } = this.#options;
    const id = `${this.#client.settings.clientId.slice(-100)}-${topic.slice(-100)}-${index}`.replace(
      /[^\w.-]/g,
      '-',
    );
    if (assign) this.#offsetGroup ??= new Membership(this.#client, group, id);
    this.#partitionCount = partitionCount;
    await this.#tryToCommit();
    await this.#assignmentGroup?.leave();
    if (this.#reading.signal.aborted) return;
    const assignment: AssignmentGroup = assign?.(partitionCount) ?? {
      groupId: group,
      assignor: RANGE,
      variant: 'any',
    };
    const { groupId, assignor, variant, whileEmpty } = assignment;
    const join = (): void => {
      this.#assignmentGroup = new Membership(this.#client, groupId, `${id}-${variant}-${partitionCount}`, {
        topic,
        assignor,
        onAssigned: (partitions, isContinuous) => this.#onAssigned(partitions, isContinuous),
        onRebalance: () => void this.#tryToCommit(),
      });
      if (!assign) this.#offsetGroup = this.#assignmentGroup;
    };
    if (!whileEmpty) return join();
    this.#assigned = whileEmpty;
    this.#changed.notify();
    void this.#waitForMembers(groupId, join);
  }

  /** Calls back once the group has members, unless reading ends or the topic gains partitions first. */
  async #waitForMembers(groupId: string, then: () => void): Promise<void> {
    const { signal } = this.#reading;
    const partitionCount = this.#partitionCount;
    const isCurrent = () => !signal.aborted && partitionCount === this.#partitionCount;
    for (await sleep(MEMBERS_CHECK_MS, signal); isCurrent(); await sleep(MEMBERS_CHECK_MS, signal)) {
      // The fetcher reports an outage.
      if ((await hasMembers(this.#client, groupId).catch(() => false)) && isCurrent()) return then();
    }
  }

  async #partitionsToRead(topics: TopicLeaders): Promise<PartitionProgress[]> {
    const partitionCount = leadersOf(topics, this.#options.topic).length;
    if (partitionCount !== this.#partitionCount) await this.#join(partitionCount);
    const assignments = this.#assignments;
    const isOver = () => assignments !== this.#assignments || this.#reading.signal.aborted;
    for (const [topic, leaders] of topics) {
      const known = new Set(
        this.#partitions.filter((each) => each.topic === topic).map(({ partition }) => partition),
      );
      const added = [...leaders.keys()].filter((partition) => this.#owns(partition) && !known.has(partition));
      if (added.length === 0) continue;
      const committed = await committedOffsets(this.#client, this.#options.group, topic, leaders.length);
      const isNew = added.some((partition) => !committed[partition]);
      const starts = isNew ? await offsetsAt(this.#client, topic, 'earliest', leaders) : [];
      const positions = added.map((partition) => ({
        topic,
        partition,
        offset: committed[partition]?.offset ?? starts[partition]!,
        epoch: committed[partition]?.epoch,
        pass: committed[partition]?.pass ?? newPass(),
      }));
      if (isOver()) break;
      // Before any record is handed out, or one that comes again after a crash would not be recognised.
      await this.#commitPositions(positions.filter(({ partition }) => !committed[partition]?.pass));
      if (isOver()) break;
      for (const position of positions) this.#partitions.push(this.#resume(position));
    }
    return [...this.#partitions];
  }
}
