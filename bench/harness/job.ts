// The Kafka topics of one contestant's job: the harness writes its input, and checks the results that it commits.
import { EventEmitter, once } from 'node:events';
import { createTopic, deleteTopic, describeTopic } from '../../connectors/kafka/admin.ts';
import type { KafkaClient } from '../../connectors/kafka/client.ts';
import { chunkOf, fetchFrom } from '../../connectors/kafka/fetch.ts';
import { TopicProducer } from '../../connectors/kafka/producer.ts';
import { TransactionalProducer } from '../../connectors/kafka/transactions.ts';
import type { Message } from '../../core/message.ts';
import { clientOf } from '../../test/services/rigs/kafka.ts';
import { removeDirectory, temporaryDirectory } from '../../test/services/rigs/process.ts';
import { paced } from '../probes/sender.ts';
import { type Expected, Ledger } from './ledger.ts';
import type { Defer } from './scope.ts';
import { uniqueName } from './server.ts';
import type { BrokerBench } from './suite.ts';

const PATIENCE_MS = 60_000;
const FETCH_WAIT_MS = 1000;

/** What a contestant is told. Its topics are `ID-NAME`, and it writes to `ID-results`. */
export interface Job {
  query: string;
  id: string;
  servers: string;
  directory: string;
  table?: string;
  /** How often a peer commits. */
  commitMs?: number;
}

export interface Input extends Expected {
  /** By the topic's name. */
  messages: Record<string, Message[]>;
}

export interface JobTopics {
  job(work: Pick<Job, 'query' | 'table' | 'commitMs'>): Job;
  /** Writes in one transaction, so that the contestant finds all of it at once, as a backlog. */
  feed(input: Input, beforeCommit?: () => void): Promise<void>;
  /** Sends messages one by one at a rate, and gives the milliseconds from each to its result, which come in order. */
  pace(input: Input, perSecond: number): Promise<number[]>;
  /** Gives the `performance.now()` at which the last result that is due was committed. */
  results(patienceMs?: number): Promise<number>;
}

/** Calls back with each committed record, and the time at which a fetch first showed it as committed. */
async function follow(client: KafkaClient, topic: string, onResult: (result: Buffer, at: number) => void) {
  const commits: { end: number; at: number }[] = [];
  const leader = (await client.leaders(topic))[0]!;
  async function fetchAt(offset: number) {
    const [fetched] = await fetchFrom(
      client.control,
      leader,
      [{ topic, partition: 0, offset }],
      FETCH_WAIT_MS,
    );
    commits.push({ end: fetched!.end, at: performance.now() });
    return chunkOf(fetched!, offset);
  }
  for (let offset = 0; ;) {
    // A fetch can time out while the harness is busy making input.
    const { records, next } = await client.retryUntilDone(() => fetchAt(offset), client.signal);
    for (const record of records) {
      while (commits[0]!.end <= record.offset) commits.shift();
      onResult(record.bytes(), commits[0]!.at);
    }
    offset = next;
  }
}

export async function openTopics(
  { broker }: BrokerBench,
  defer: Defer,
  inputs: string[],
): Promise<JobTopics> {
  const id = uniqueName();
  const directory = temporaryDirectory('bench-job');
  defer(() => removeDirectory(directory));
  const [client, reader] = [clientOf(broker.url!), clientOf(broker.url!)];
  defer(() => client.close());
  const producers = new Map<string, TopicProducer>();
  for (const short of [...inputs, 'results']) {
    const name = `${id}-${short}`;
    // Peers stamp a result with its event time, which is long past, so Kafka could delete it before it is read.
    await createTopic(client, {
      name,
      partitions: 1,
      replicationFactor: 1,
      config: { 'retention.ms': '-1' },
    });
    defer(() => deleteTopic(client, name));
    await client.retryBriefly(() => client.leaders(name));
    producers.set(
      short,
      new TopicProducer(client, (await client.retryBriefly(() => describeTopic(client, name)))!),
    );
  }
  // Flink takes every transactional id that starts with the job's id for its own.
  const transactionalId = `input-${id}`;
  // A new broker has no coordinator until it is first asked for one.
  await client.retryBriefly(() => client.checkTransactionalId(transactionalId));
  const transactions = new TransactionalProducer(client, transactionalId);

  const ledger = new Ledger();
  const events = new EventEmitter();
  let failure: { error: unknown } | undefined;
  let lastAt = 0;
  let arrivals: number[] | undefined;
  defer(() => reader.close());
  follow(reader, `${id}-results`, (result, at) => {
    if (!ledger.receive(result)) return;
    lastAt = at;
    arrivals?.push(at);
    if (ledger.missing === 0) events.emit('settled');
  }).catch((error: unknown) => {
    failure = { error };
    events.emit('settled');
  });

  async function results(patienceMs = PATIENCE_MS): Promise<number> {
    for (let before = Infinity; !failure && ledger.missing > 0;) {
      if (ledger.missing === before)
        throw new Error(`${before} results were still missing after ${patienceMs} ms.`);
      before = ledger.missing;
      // The wait rejects only when its time is up.
      await once(events, 'settled', { signal: AbortSignal.timeout(patienceMs) }).catch(() => {});
    }
    if (failure) throw failure.error;
    return lastAt;
  }

  return {
    job: (work) => ({ ...work, id, servers: new URL(broker.url!).host, directory }),
    results,
    async feed(input, beforeCommit) {
      ledger.expect(input);
      const batches = Object.entries(input.messages).flatMap(([topic, messages]) =>
        producers.get(topic)!.batchesOf(messages),
      );
      await transactions.commit(batches, async () => beforeCommit?.());
    },
    async pace(input, perSecond) {
      ledger.expect(input);
      const [[topic, messages]] = Object.entries(input.messages) as [[string, Message[]]];
      const sentAt: number[] = [];
      const arrived: number[] = (arrivals = []);
      await paced(messages.length, perSecond, (index) => {
        sentAt.push(performance.now());
        return producers.get(topic)!.send([messages[index]!]);
      });
      await results();
      arrivals = undefined;
      return arrived.map((at, index) => at - sentAt[index]!);
    },
  };
}
