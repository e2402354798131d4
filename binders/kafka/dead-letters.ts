// Kafka deletes only from the front of a partition. A dead letter that is removed behind one that stays is noted in a
// state topic, until those before it have gone too.
import type { Group } from '../../core/link.ts';
import type { DeadLetter, DeadLetters, ReplayPartitioner, StoredDeadLetter } from '../binder.ts';
import { plain } from '../wire.ts';
import type { KafkaClient } from '../../connectors/kafka/client.ts';
import { isFatal } from '../../connectors/kafka/errors.ts';
import { scan } from '../../connectors/kafka/fetch.ts';
import { encodeHeaders } from '../../connectors/kafka/header-writer.ts';
import { belongsTo, deadLetterRecord, type ReadDeadLetter, readDeadLetter } from './dead-letter-record.ts';
import { deadLetterTopic, stateTopic } from './names.ts';
import { deleteRecordsBefore } from '../../connectors/kafka/admin.ts';
import { type Range, ranges } from '../../connectors/kafka/offsets.ts';
import { ensureDeadLetterTopic, ensureDestination, ensureReplayTopic } from './provision.ts';
import {
  BATCH_HEADER_BYTES,
  type KafkaRecord,
  keyOf,
  outgoing,
  type OutgoingRecord,
} from '../../connectors/kafka/record-batch.ts';
import { oldStateRecord, readOldState } from './old-state.ts';
import { StateTopic } from './state-topic.ts';
import type { Topic, Topics } from './topics.ts';
import { addTo, Writer } from '../../connectors/kafka/writer.ts';

const REPLAY_WRITE_MS = 15_000;
/** With an error this short, a dead letter fits the room that our producers leave under a topic's limit. */
const BRIEF_ERROR_LENGTH = 200;

interface Contents {
  ranges: Range[];
  /** The ids of dead letters that are removed but still in the topic. */
  removed: Set<string>;
}

function deadLetterId(partition: number, { offset, timestamp }: KafkaRecord): string {
  // The time keeps an id from matching a later dead letter in a topic that was made anew.
  return `${partition}-${offset}-${timestamp.toString(36)}`;
}

function roomFor(records: readonly OutgoingRecord[]): number {
  return BATCH_HEADER_BYTES + records.reduce((largest, { size }) => Math.max(largest, size), 0);
}

function isWithin(id: string, within: readonly Range[]): boolean {
  const [partition, offset] = id.split('-').map(Number);
  const range = within[partition!];
  return range !== undefined && offset! >= range.start && offset! < range.end;
}

export class KafkaDeadLetters implements DeadLetters {
  readonly #client: KafkaClient;
  readonly #topics: Topics;
  readonly #group: Group;
  #target: Topic | undefined;
  #writer: Writer | undefined;
  #adding = 0;

  constructor(topics: Topics, group: Group) {
    this.#client = topics.client;
    this.#topics = topics;
    this.#group = group;
  }

  get #topic(): string {
    return deadLetterTopic(this.#group);
  }

  get #removalsName(): string {
    return `removed-from.${this.#topic}`;
  }

  async add(deadLetters: readonly DeadLetter[]): Promise<void> {
    const records = deadLetters.map((deadLetter) => deadLetterRecord(deadLetter, this.#group));
    const locate = async (): Promise<Topic> => {
      const destination = await ensureDestination(this.#topics, this.#group);
      const topic = await ensureDeadLetterTopic(this.#topics, this.#group, destination);
      // A message that came compressed may be larger than its topic takes.
      return this.#topics.makeRoom(topic, roomFor(records));
    };
    if (!this.#target || this.#target.maxBatchBytes < roomFor(records)) {
      this.#target = await this.#client.retryUntilDone(locate, this.#client.signal, isFatal);
    }
    const target = this.#target;
    const shares = new Map<number, OutgoingRecord[]>();
    deadLetters.forEach((deadLetter, at) => {
      const record =
        roomFor([records[at]!]) <= target.maxBatchBytes
          ? records[at]!
          : deadLetterRecord(
              { ...deadLetter, error: deadLetter.error.slice(0, BRIEF_ERROR_LENGTH) },
              this.#group,
            );
      addTo(shares, (deadLetter.partition ?? 0) % target.partitions, record);
    });
    // The connection is held only while in use, since nobody closes this object.
    const writer = (this.#writer ??= new Writer(this.#client, target));
    this.#adding++;
    try {
      await writer.write(shares);
    } catch (error) {
      this.#target = undefined; // Its limit may have changed.
      throw error;
    } finally {
      if (--this.#adding === 0) {
        writer.close();
        this.#writer = undefined;
      }
    }
  }

  async count(): Promise<number> {
    const contents = await this.#contents();
    if (!this.#group.deadLetterName) {
      const stored = contents.ranges.reduce((total, { start, end }) => total + end - start, 0);
      return stored - [...contents.removed].filter((id) => isWithin(id, contents.ranges)).length;
    }
    let count = 0;
    for (const partition of contents.ranges.keys())
      for await (const _ of this.#deadLetters(contents, partition)) count++;
    return count;
  }

  async list({ offset, limit }: { offset: number; limit: number }): Promise<StoredDeadLetter[]> {
    const contents = await this.#contents();
    const sources = contents.ranges.map((_, partition) => this.#deadLetters(contents, partition));
    const heads = await Promise.all(sources.map(async (source) => (await source.next()).value));
    const page: StoredDeadLetter[] = [];
    for (let seen = 0; seen < offset + limit; seen++) {
      const [first] = heads
        .filter((head) => head !== undefined)
        .sort((a, b) => a.failedAt - b.failedAt || a.order - b.order);
      if (!first) break;
      const { order: _order, ...deadLetter } = first;
      if (seen >= offset) page.push(deadLetter);
      const oldest = heads.indexOf(first);
      heads[oldest] = (await sources[oldest]!.next()).value;
    }
    return page;
  }

  async replay(ids?: readonly string[], partitionOf?: ReplayPartitioner): Promise<number> {
    let target: Topic | undefined;
    let writer: Writer | undefined;
    try {
      return await this.#remove(ids, async (deadLetters) => {
        target ??= await ensureReplayTopic(
          this.#topics,
          this.#group,
          await ensureDestination(this.#topics, this.#group),
        );
        const shares = new Map<number, OutgoingRecord[]>();
        for (const [deadLetter, record] of deadLetters) {
          const partition = partitionOf?.(deadLetter) ?? deadLetter.partition ?? 0;
          const again = plain(deadLetter.message);
          addTo(
            shares,
            partition % target.partitions,
            outgoing(keyOf(record), again, encodeHeaders(again.headers)),
          );
        }
        const roomy = await this.#topics.makeRoom(target, roomFor([...shares.values()].flat()));
        if (!writer || roomy !== target) {
          writer?.close();
          writer = new Writer(this.#client, (target = roomy));
        }
        // A writer waits out any outage, but the caller of a replay needs an answer.
        const timer = setTimeout(() => writer?.close(), REPLAY_WRITE_MS);
        await writer.write(shares).finally(() => clearTimeout(timer));
      });
    } finally {
      writer?.close();
    }
  }

  purge(ids?: readonly string[]): Promise<number> {
    return this.#remove(ids);
  }

  /** Deletes the topic if it is this group's alone and holds no dead letter. */
  async removeIfEmpty(): Promise<void> {
    if (this.#group.deadLetterName || (await this.count()) > 0) return;
    await this.#topics.remove(stateTopic(this.#removalsName));
    await this.#topics.remove(this.#topic);
  }

  async #contents(): Promise<Contents> {
    const found = await this.#client.retryBriefly(async () => {
      const leaders = (await this.#client.metadata(this.#topic)).get(this.#topic);
      return leaders ? ranges(this.#client, this.#topic, leaders) : [];
    });
    const removals = await readOldState(this.#topics, this.#removalsName);
    return { ranges: found, removed: new Set(removals?.keys()) };
  }

  #scan({ ranges }: Contents, partition: number): AsyncGenerator<KafkaRecord[], void> {
    const { start, end } = ranges[partition]!;
    return scan(this.#client, { topic: this.#topic, partition, offset: start }, end);
  }

  async *#deadLetters(contents: Contents, partition: number): AsyncGenerator<ReadDeadLetter, undefined> {
    for await (const records of this.#scan(contents, partition)) {
      for (const record of records) {
        const id = deadLetterId(partition, record);
        if (!contents.removed.has(id) && belongsTo(record, this.#group))
          yield readDeadLetter(record, id, this.#group);
      }
    }
  }

  async #remove(
    ids: readonly string[] | undefined,
    resend?: (deadLetters: [StoredDeadLetter, KafkaRecord][]) => Promise<void>,
  ): Promise<number> {
    const contents = await this.#contents();
    const wanted = ids && new Set(ids);
    const removals: OutgoingRecord[] = [];
    const removalsTopic = () => StateTopic.ensure(this.#topics, this.#removalsName, 'compact');
    const remaining = contents.ranges.map(({ end }) => ({ start: end, end }));
    let count = 0;
    for (const [partition, left] of remaining.entries()) {
      for await (const records of this.#scan(contents, partition)) {
        const chosen: [StoredDeadLetter, KafkaRecord][] = [];
        for (const record of records) {
          const id = deadLetterId(partition, record);
          if (contents.removed.has(id)) continue;
          if ((wanted && !wanted.has(id)) || !belongsTo(record, this.#group)) {
            left.start = Math.min(left.start, record.offset);
            continue;
          }
          chosen.push([readDeadLetter(record, id, this.#group), record]);
          if (record.offset > left.start) removals.push(oldStateRecord(id, true));
        }
        // Before anything is sent, so that a replay fails if it cannot record what it removes.
        if (removals.length > 0) await removalsTopic();
        if (chosen.length > 0) await resend?.(chosen);
        count += chosen.length;
      }
    }
    if (count === 0) return 0;
    const starts = new Map(
      remaining.flatMap(({ start }, partition) => (start > 0 ? [[partition, start]] : [])),
    );
    await this.#client.retryBriefly(() => deleteRecordsBefore(this.#client, this.#topic, starts));
    for (const id of contents.removed) if (!isWithin(id, remaining)) removals.push(oldStateRecord(id, false));
    if (removals.length > 0) await (await removalsTopic()).write(removals);
    return count;
  }
}
