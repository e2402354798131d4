// Where a sink keeps its marks: one partition, shared by all its instances. Each transaction begins with one record
// there, which holds all the marks that its writer knew of, and those of the transaction's own messages.
import { createHash } from 'node:crypto';
import { Marks, type StoredMarks } from '../../core/marks/marks.ts';
import { Message } from '../../core/message.ts';
import { createTopic, describeTopic } from './admin.ts';
import type { KafkaClient } from './client.ts';
import { scan } from './fetch.ts';
import { offsetsAt } from './offsets.ts';
import { encodeRecords, outgoingRecords } from './record-batch.ts';
import type { TransactionBatch } from './transactions.ts';

/** How the names of the topics that hold sinks' marks begin, and their transactional ids too. */
export const MARKS_PREFIX = 'millrace.marks.';

const MAX_REPLICAS = 3;
/** The least that some hosted clusters allow. */
const SEGMENT_BYTES = 50 * 1024 * 1024;
const FIRST_SPAN = 16;

/** The value of a record. */
interface Entry {
  /** Marks under another name are from before a reset, or from a destroyed stream. */
  name: string;
  /** The marks include those of every committed record before this offset. */
  covers: number;
  marks?: string;
}

/** Each route keeps its latest hour, so that instances which copy each other's marks still forget old ones. */
function union(all: string[]): string {
  const routes = all.flatMap((each) => JSON.parse(each) as StoredMarks).sort((a, b) => a[1] - b[1]);
  const hours = new Map(routes.map(([route, hour]) => [route, hour]));
  const marks = new Marks();
  for (const [route, , ranges] of routes) for (const range of ranges) marks.add([route, ...range]);
  return JSON.stringify(marks.toJSON().map(([route, , ranges]) => [route, hours.get(route), ranges]));
}

export function marksTopicName(stream: string, stageId: string, target: string): string {
  const name = `${stream}.${stageId}`.replace(/[^\w.-]/g, '-').slice(0, 200);
  const hash = createHash('sha256').update(JSON.stringify([stream, stageId, target]));
  return `${MARKS_PREFIX}${name}.${hash.digest('hex').slice(0, 8)}`;
}

export async function ensureMarksTopic(client: KafkaClient, name: string): Promise<void> {
  if (await describeTopic(client, name)) return;
  const replicationFactor = Math.min(MAX_REPLICAS, await client.countBrokers());
  const config = {
    'cleanup.policy': 'compact',
    'segment.bytes': String(SEGMENT_BYTES),
    'min.insync.replicas': replicationFactor >= MAX_REPLICAS ? '2' : '1',
  };
  await createTopic(client, { name, partitions: 1, replicationFactor, config });
}

/** What one instance has read of the topic. */
export class MarksTopic {
  /** Only ever what was committed. */
  marks: string | undefined;
  readonly #client: KafkaClient;
  readonly #topic: string;
  readonly #name: string;
  /** `marks` includes every committed record before this offset. */
  #next = 0;
  /** Whether the record before `#next` is ours, so that our commit marker is still to be passed. */
  #isAfterOwn = false;

  constructor(client: KafkaClient, topic: string, name: string) {
    this.#client = client;
    this.#topic = topic;
    this.#name = name;
  }

  /** Reads what is committed by now. */
  async load(): Promise<void> {
    this.#next = (await offsetsAt(this.#client, this.#topic, 'earliest'))[0]!;
    await this.readUpTo((await offsetsAt(this.#client, this.#topic, 'latest'))[0]!);
  }

  /** Compaction keeps the last record of each key. */
  batchOf(key: string, marks?: string): TransactionBatch {
    const entry: Entry = { name: this.#name, covers: marks ? this.#next : 0, marks };
    const records = outgoingRecords([new Message(JSON.stringify(entry), undefined, key)]);
    return { topic: this.#topic, partition: 0, records: encodeRecords(records) };
  }

  /** Waits until every transaction that began before the offset has ended. Says whether any had marks. */
  async readUpTo(end: number): Promise<boolean> {
    if (end < this.#next) throw new Error(`Topic "${this.#topic}" has lost records, or was created anew.`);
    if (this.#isAfterOwn && end === this.#next + 1) return false;
    const found = [...(await this.#latestMarks(end)).values()];
    if (found.length > 0) this.marks = union(this.marks ? [this.marks, ...found] : found);
    [this.#next, this.#isAfterOwn] = [end, false];
    return found.length > 0;
  }

  /** For a transaction that has read up to its own record, and has been committed. */
  onCommitted(offset: number, marks: string, hasReadOthers: boolean): void {
    this.marks = hasReadOthers ? union([this.marks!, marks]) : marks;
    [this.#next, this.#isAfterOwn] = [offset + 1, true];
  }

  /** By key. It looks ever further back, until a record covers all that is left. */
  async #latestMarks(end: number): Promise<Map<string | undefined, string>> {
    for (let span = FIRST_SPAN; ; span *= FIRST_SPAN) {
      const offset = Math.max(this.#next, end - span);
      const latest = new Map<string | undefined, string>();
      let covered = this.#next;
      for await (const records of scan(this.#client, { topic: this.#topic, partition: 0, offset }, end)) {
        for (const record of records) {
          const { name, covers, marks } = JSON.parse(record.text()) as Entry;
          covered = Math.max(covered, covers);
          if (marks && name === this.#name) latest.set(record.key, marks);
        }
      }
      if (covered >= offset) return latest;
    }
  }
}
