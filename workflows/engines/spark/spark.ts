// One job's session on Spark. Whatever is read or stored there gets a view, so that SQL can refer to it.
import { identifier, nested } from '../../../dsl/sql.ts';
import type { Column, TextRow } from '../../columns.ts';
import { SqlError } from '../../problem.ts';
import type { Message, SparkClient } from './connect/client.ts';

/** Rows that the executors hold. */
export interface Checkpoint {
  relation: Message;
  count?: number;
}

/** On two executors, so that the loss of one loses nothing. Spark's cache would instead read a changed source again. */
const STORAGE_LEVEL = { useDisk: true, useMemory: true, replication: 2 };

export const sqlRelation = (query: string): Message => ({ sql: { query } });

/** Resolves to undefined if the table or path that the work needs does not exist. */
export const unlessMissing = <Result>(work: Promise<Result>) =>
  work.catch((error: unknown) => {
    if (error instanceof SqlError && /^\[(TABLE_OR_VIEW|PATH)_NOT_FOUND\]/.test(error.message))
      return undefined;
    throw error;
  });

export class Spark {
  readonly client: SparkClient;
  readonly signal: AbortSignal;
  /** Whether a source of this job had no declared scale for a decimal. */
  hasInferredDecimals = false;
  /** What the current step has stored or read, by the query that gives it. */
  readonly #views = new Map<string, { name: string; checkpoint?: Checkpoint; columns?: Column[] }>();
  #names = 0;

  constructor(client: SparkClient, signal: AbortSignal) {
    this.client = client;
    this.signal = signal;
  }

  async rows(query: string): Promise<TextRow[]> {
    return (await this.client.execute({ root: sqlRelation(query) }, this.signal)).rows;
  }

  /** Runs any statement, and brings back at most one row. */
  async run(statement: string): Promise<TextRow | undefined> {
    const root = { limit: { input: sqlRelation(statement), limit: 1 } };
    return (await this.client.execute({ root }, this.signal)).rows[0];
  }

  async count(query: string): Promise<number> {
    const known = this.#views.get(query)?.checkpoint?.count;
    return known ?? Number((await this.rows(`select count(*) from ${nested(query)}`))[0]![0]);
  }

  async columnsOf(query: string): Promise<Column[]> {
    const view = this.#views.get(query);
    if (view?.columns) return view.columns;
    const rows = await this.rows(`describe query select * from ${nested(query)}`);
    const columns = rows.map(([name, type]) => ({
      name: name!,
      type: type!.replace(/^(var)?char\(\d+\)$/, 'string'),
    }));
    if (view) view.columns = columns;
    return columns;
  }

  /** Runs a command that takes a query's rows as its `input`. Spark counts them on the way, but not for every command. */
  async #consume(query: string, command: (input: Message) => Message) {
    const planId = ++this.#names;
    const input = {
      common: { planId },
      collectMetrics: {
        // As a subquery, so that it cannot be a statement that changes something.
        input: sqlRelation(`select * from ${nested(query)}`),
        name: `millrace_${planId}`,
        metrics: [{ expressionString: { expression: 'count(1)' } }],
      },
    };
    return this.client.execute({ command: command(input) }, this.signal);
  }

  /** Resolves to the number of rows, if Spark has counted them. */
  async write(operation: 'writeOperation' | 'writeOperationV2', query: string, fields: Message) {
    return (await this.#consume(query, (input) => ({ [operation]: { input, ...fields } }))).observed;
  }

  async checkpoint(query: string): Promise<Checkpoint> {
    const { relation, observed } = await this.#consume(query, (input) => ({
      checkpointCommand: { relation: input, local: true, eager: true, storageLevel: STORAGE_LEVEL },
    }));
    return { relation: relation!, count: observed };
  }

  /** Lets Spark free the rows, once no view refers to them. */
  async release({ relation }: Checkpoint): Promise<void> {
    await this.client.execute({ command: { removeCachedRemoteRelationCommand: { relation } } }, this.signal);
  }

  async createView(name: string, input: Message): Promise<void> {
    const command = { createDataframeView: { input, name: identifier(name, 'spark'), replace: true } };
    await this.client.execute({ command }, this.signal);
  }

  /** Resolves to a query for the relation's rows, which works until `sweep`. */
  async view(input: Message, checkpoint?: Checkpoint): Promise<string> {
    const name = `millrace_${++this.#names}`;
    await this.createView(name, input);
    const query = `select * from ${name}`;
    this.#views.set(query, { name, checkpoint });
    return query;
  }

  load(
    format: string,
    options: Record<string, string | undefined>,
    path?: string,
    schema?: string,
  ): Promise<string> {
    return this.view({
      read: { dataSource: { format, schema, options: defined(options), paths: path ? [path] : [] } },
    });
  }

  async keep(query: string): Promise<string> {
    if (this.#views.get(query)?.checkpoint) return query;
    const checkpoint = await this.checkpoint(query);
    return this.view({ cachedRemoteRelation: checkpoint.relation }, checkpoint);
  }

  /** Sets options of the session for as long as the work takes. */
  async withOptions<Result>(options: Record<string, string>, work: () => Promise<Result>): Promise<Result> {
    const keys = Object.keys(options);
    const before = await this.client.options(keys, this.signal);
    await this.client.configure(options, this.signal);
    try {
      return await work();
    } finally {
      await this.client.configure(Object.fromEntries(keys.map((key, at) => [key, before[at]])), this.signal);
    }
  }

  /** It never fails, which would hide the step's own outcome. The end of the session frees what is left. */
  async sweep(): Promise<void> {
    const views = [...this.#views.values()];
    this.#views.clear();
    await Promise.allSettled(
      views.flatMap(({ name, checkpoint }) =>
        checkpoint ? [this.rows(`drop view ${name}`), this.release(checkpoint)] : [],
      ),
    );
  }
}

export const defined = (options: Record<string, string | undefined>) =>
  Object.fromEntries(Object.entries(options).filter(([, value]) => value !== undefined));
