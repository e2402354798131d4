// Named destinations as sources and targets. A row is a message whose payload is a JSON object.
import { setTimeout as sleep } from 'node:timers/promises';
import type { Binder, BrokerSettings, Delivery, Subscription } from '../../../binders/binder.ts';
import { DEFAULT_HEADERS, Message } from '../../../core/message.ts';
import { openBinder } from '../../../binders/open.ts';
import { toMessages } from '../../../binders/wire.ts';
import { type Group, namedLink } from '../../../core/link.ts';
import { identifier, nested } from '../../../dsl/sql.ts';
import type { Endpoint } from '../../../dsl/workflow/step.ts';
import type { Logger } from '../../../core/logger.ts';
import { findColumn } from '../../columns.ts';
import { type DuckDb, rowAsJson } from './duckdb.ts';
import { writeText } from '../../text.ts';
import { problem } from '../../problem.ts';

/** Joining a group takes a while. After that, silence means that the broker's limit of unacknowledged messages is reached. */
const FIRST_WAIT_MS = 60_000;
const NEXT_WAIT_MS = 3000;
const MAX_PREFETCH = 65_535;

function isObject(message: Message): boolean {
  try {
    return Object.getPrototypeOf(message.json() ?? 0) === Object.prototype;
  } catch {
    return false;
  }
}

/** One job's use of the broker. */
export class Streams {
  readonly #binder: Binder;
  readonly #workflow: string;
  readonly #subscriptions: Subscription[] = [];
  readonly #acknowledgements: (() => Promise<void>)[] = [];

  private constructor(binder: Binder, workflow: string) {
    this.#binder = binder;
    this.#workflow = workflow;
  }

  static async open(broker: BrokerSettings | undefined, workflow: string, log: Logger): Promise<Streams> {
    if (!broker)
      throw problem('no-broker', 'The step uses a stream, and no broker is set.', 'Give --broker.');
    const binder = await openBinder({
      ...broker,
      clientId: `workflow-${workflow}`,
      onTrouble: (trouble) => trouble && log.warn(trouble),
    });
    return new Streams(binder, workflow);
  }

  /** Resolves to a file of JSON Lines with what was waiting. Other messages become dead letters of the group. */
  async read(
    { destination = '', group: name = this.#workflow }: Endpoint['settings'],
    engine: DuckDb,
    log: Logger,
  ) {
    const group: Group = { destination, name, start: 'earliest', rabbit: { prefetch: MAX_PREFETCH } };
    await this.#binder.provisionGroup(group);
    const { records: waiting } = await this.#binder.backlog(group);
    const subscription = await this.#binder.subscribe(group, { index: 0, count: 1 });
    this.#subscriptions.push(subscription);
    const acks: Delivery['ack'][] = [];
    const invalid: Message[] = [];
    async function* lines() {
      for (let taken = 0; taken < waiting;) {
        const timer = new AbortController();
        const silence = sleep(taken === 0 ? FIRST_WAIT_MS : NEXT_WAIT_MS, undefined, {
          signal: timer.signal,
        });
        const delivery = await Promise.race([subscription.next(), silence]).finally(() => timer.abort());
        if (!delivery)
          return log.warn(`${waiting - taken} records of ${destination} are left for the next run.`);
        taken += delivery.records.length;
        // Splicing frees the payloads, which would otherwise stay in memory until the job ends.
        const messages = toMessages(delivery.records.splice(0), (record) => invalid.push(record));
        acks.push(() => delivery.ack());
        const valid = messages.filter((message) => isObject(message) || !invalid.push(message));
        yield valid.map((message) => `${message.text().replace(/^\ufeff|[\r\n]/g, ' ')}\n`).join('');
      }
    }
    const path = await writeText(engine.scratchFile(), lines());
    subscription.stop();
    this.#acknowledgements.push(async () => {
      const failure = {
        stage: `${this.#workflow}.workflow`,
        error: 'The payload is not a JSON object.',
        attempts: 1,
        failedAt: Date.now(),
      };
      if (invalid.length > 0)
        await this.#binder.deadLetters(group).add(invalid.map((message) => ({ ...failure, message })));
      for (const ack of acks) ack();
    });
    return { path, invalidCount: invalid.length };
  }

  async write(
    { destination = '', keyColumn }: Endpoint['settings'],
    query: string,
    engine: DuckDb,
  ): Promise<number> {
    const columns = await engine.columnsOf(query);
    const key = keyColumn ? identifier(findColumn(columns, keyColumn, 'the rows').name) : 'null';
    const link = namedLink(destination);
    await this.#binder.provisionLink(link);
    const publisher = await this.#binder.openPublisher(link);
    let count = 0;
    for await (const rows of engine.batches(
      `select ${rowAsJson(columns)}, ${key}::varchar from ${nested(query)}`,
    )) {
      await publisher.send(
        rows.map(([payload, rowKey]) => new Message(payload!, DEFAULT_HEADERS, rowKey ?? undefined)),
      );
      count += rows.length;
    }
    await publisher.close();
    return count;
  }

  /** Until this is called, the broker keeps the messages that were read, and delivers them to the next job. */
  async acknowledge(): Promise<void> {
    for (const acknowledge of this.#acknowledgements) await acknowledge();
    for (const subscription of this.#subscriptions) await subscription.close();
  }

  close(): Promise<void> {
    return this.#binder.close();
  }
}
