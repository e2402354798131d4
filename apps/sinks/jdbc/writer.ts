// Writes a batch and its marks in one transaction, so that the table gets each message once.
import { type HandlerContext, type Message, PermanentError, type SinkBatch } from '../../../sdk/index.ts';
import type { SqlClient, Statement } from '../../../connectors/sql/index.ts';
import { explainConflict } from './insert.ts';
import { MarksRefusedError, type MarksTable } from './marks.ts';

/** How soon the bookkeeping table is tried again after the database has refused it. */
const PREPARE_AGAIN_MS = 10_000;

/** A statement, or several that depend on each other's results. */
export type Step = Statement | ((client: SqlClient) => Promise<void>);

/** How to write messages to the sink's tables, as they were last described. */
export interface Writes {
  stepsOf: (messages: Message[], reject: SinkBatch['reject']) => Step[];
  /** Set if the table cannot roll back. */
  engineWithoutTransactions: string | undefined;
  hasKeys: boolean;
}

/** Rolls back a transaction that has written other messages than it should have. */
class StaleMarksError extends Error {}

const areSame = (one: Message[], other: Message[]) =>
  one === other || (one.length === other.length && one.every((message, at) => message === other[at]));

async function runAll(client: SqlClient, steps: Step[]): Promise<void> {
  for (const step of steps)
    await (typeof step === 'function' ? step(client) : client.run(step)).catch(explainConflict);
}

export class BatchWriter {
  readonly #table: MarksTable;
  readonly #context: HandlerContext;
  /** The marks as this instance last saw them. Undefined while the bookkeeping table is not in use. */
  #marks: string | undefined;
  #prepareAt = 0;
  #limit: string | undefined;
  /** What a table that cannot roll back has of a batch that is being tried again. */
  readonly #inserted = new WeakSet<Message>();

  constructor(table: MarksTable, context: HandlerContext) {
    this.#table = table;
    this.#context = context;
  }

  /** Decides whether marks are stored, and says so if they are not. */
  async prepare(client: SqlClient, { engineWithoutTransactions: engine }: Writes): Promise<void> {
    // A run ends with its process, so nothing would read its marks.
    if (this.#context.inProcess) return;
    if (engine) {
      this.#marks = undefined;
      return this.#limitTo(`Its table uses ${engine}, which cannot roll back. Convert it to InnoDB.`);
    }
    if (this.#marks !== undefined || performance.now() < this.#prepareAt) return;
    try {
      this.#marks = await this.#table.prepare(client);
      this.#limitTo(undefined);
    } catch (error) {
      if (!(error instanceof MarksRefusedError)) throw error;
      this.#goOnWithoutMarks(error);
    }
  }

  /** For a table that was just created, and so has none of what its marks say. */
  async forget(client: SqlClient): Promise<void> {
    if (this.#marks) await this.#table.store(client, (this.#marks = ''));
  }

  async write(client: SqlClient, writes: Writes, messages: Message[], batch: SinkBatch): Promise<void> {
    // The first refusal may only mean that the bookkeeping table or the row was removed, which `prepare` mends.
    for (let refusals = 0; ; refusals++) {
      await this.prepare(client, writes);
      if (this.#marks === undefined) break;
      try {
        return await this.#writeOnce(client, writes, batch, this.#marks);
      } catch (error) {
        if (!(error instanceof MarksRefusedError)) throw error;
        this.#marks = undefined;
        if (refusals > 0) this.#goOnWithoutMarks(error);
      }
    }
    if (writes.engineWithoutTransactions && !writes.hasKeys)
      return this.#writeRowByRow(client, writes, messages, batch);
    const steps = writes.stepsOf(messages, batch.reject);
    const run = () => runAll(client, steps);
    await (steps.length > 1 ? client.transaction(run) : run());
  }

  /** The rows go first and the marks are checked afterwards, so that instances wait only for each other's commits. */
  async #writeOnce(client: SqlClient, writes: Writes, batch: SinkBatch, assumed: string): Promise<void> {
    const messages = batch.unwritten(assumed);
    const steps = writes.stepsOf(messages, batch.reject);
    const write = async () => {
      await runAll(client, steps);
      const stored = await this.#table.lock(client);
      if (stored !== assumed && !areSame(messages, batch.unwritten(stored))) throw new StaleMarksError();
      const marks = batch.marksAfter(stored);
      await this.#table.store(client, marks);
      return marks;
    };
    try {
      this.#marks = await this.#table.transaction(client, write);
    } catch (error) {
      if (!(error instanceof StaleMarksError || error instanceof PermanentError)) throw error;
      // A repeat may break a unique key before the marks are reached, and must not be dead-lettered for it.
      const stored = (this.#marks = await this.#table.read(client));
      if (error instanceof PermanentError && areSame(messages, batch.unwritten(stored))) throw error;
      await this.#writeOnce(client, writes, batch, stored);
    }
  }

  /** A statement that failed halfway would leave some of its rows, and nobody would know which. */
  async #writeRowByRow(client: SqlClient, writes: Writes, messages: Message[], { reject }: SinkBatch) {
    const left = messages.filter((message) => !this.#inserted.has(message));
    for (const message of left) {
      try {
        const steps = writes.stepsOf([message], reject);
        await runAll(client, steps);
        if (steps.length > 0) this.#inserted.add(message);
      } catch (error) {
        if (!(error instanceof PermanentError)) throw error;
        reject(message, error);
      }
    }
  }

  #goOnWithoutMarks({ message }: MarksRefusedError): void {
    this.#prepareAt = performance.now() + PREPARE_AGAIN_MS;
    this.#limitTo(
      `It cannot use the table ${this.#table.name}. ${message} Let the account create that table, and select, insert and update in it.`,
    );
  }

  #limitTo(reason: string | undefined): void {
    if (reason && reason !== this.#limit) this.#context.log.warn(`A crash may repeat rows. ${reason}`);
    this.#context.atLeastOnce((this.#limit = reason));
  }
}
