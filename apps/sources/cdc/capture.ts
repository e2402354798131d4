// One session of capture: reads the log and the copy in turns, and commits their events together with the position.
import {
  type AppContext,
  describeError,
  DiagnosticError,
  type Message,
  type SourceRun,
} from '../../../sdk/index.ts';
import type { CapturedDatabase, Change, LogEntry, Slot } from '../../../connectors/cdc/index.ts';
import { Copier } from './copier.ts';
import { Progress } from './progress.ts';

const LIST_TABLES_MS = 5000;
/** How often a position is committed that has moved without any event. */
const IDLE_COMMIT_MS = 1000;
const WAIT_MS = { idle: 250, copyNotReady: 50 };
/** With fewer messages than this, a commit takes along what arrives while it waits for the one before it. */
const FULL_BATCH = 500;
const MUCH_RETAINED_BYTES = 1024 ** 3;

export interface CaptureOptions {
  copy: boolean;
  chunkSize: number;
  /** Whether every row must have all of its columns. */
  needsWholeRows: boolean;
  toMessage: (change: Change) => Message | undefined;
  /** The tables that must exist at the first start. */
  named: () => string[];
}

export class Capture {
  readonly #database: CapturedDatabase;
  readonly #options: CaptureOptions;
  readonly #context: AppContext;
  readonly #run: SourceRun;
  readonly #progress: Progress;
  readonly #copier: Copier;
  #position = '';
  /** The transaction that is being read: how many changes of each table are read, and how many were sent before. */
  #part: { transaction: string; read: Map<string, number>; sent: Map<string, number> } | undefined;
  #messages: Message[] = [];
  #committing: Promise<void> = Promise.resolve();
  #committed = { position: '', at: 0 };
  #listAt = 0;
  #measuredAt = 0;
  #problems: string[] = [];
  /** Tables that the log has, and that a listing did not. */
  readonly #unlisted = new Set<string>();

  constructor(database: CapturedDatabase, options: CaptureOptions, context: AppContext, run: SourceRun) {
    this.#database = database;
    this.#options = options;
    this.#context = context;
    this.#run = run;
    this.#progress = new Progress(context.state);
    this.#copier = new Copier({
      database,
      progress: this.#progress,
      maxRows: options.chunkSize,
      signal: run.signal,
      send: (change) => this.#send(change),
      flush: () => this.#flush(),
    });
  }

  async run(): Promise<void> {
    const { stored } = this.#progress;
    await this.#listTables();
    this.#position = await this.#start();
    if (stored?.part) this.#part = { ...stored.part, read: new Map(), sent: new Map(stored.part.sent) };
    const watch = setInterval(() => void this.#measureIfBlocked(), LIST_TABLES_MS);
    try {
      await this.#flush();
      while (!this.#run.signal.aborted) await this.#step();
    } finally {
      clearInterval(watch);
      // The next session starts from the state, which must then be durable.
      await this.#committing;
    }
  }

  /** After a change of `--slot`, the new slot takes over the position, and the old one is dropped. */
  async #start(): Promise<string> {
    const database = this.#database;
    const [{ position, slot: former } = {}, { slot }] = [this.#progress.stored, database];
    if (former && former.database !== slot?.database) return this.#startElsewhere(former, position);
    if (!former || former.name === slot?.name) return database.start(position);
    await database.copySlot!(former.name);
    const started = await database.start(position);
    // Before the new name is committed, so that a crash cannot leave the old slot behind.
    await database.dropSlot!(former.name);
    return started;
  }

  /** Two URLs may lead to one database, so the slot at the earlier one stays until the stage ends. */
  #startElsewhere({ name, database }: Slot, position: string | undefined): Promise<string> {
    const note = `This stage used to read the slot ${name} of ${database}. If that is another database, the slot keeps WAL until the stage's state is reset, the stream is destroyed, or you run there: SELECT pg_drop_replication_slot('${name}');`;
    this.#context.log.warn(note);
    return this.#database.start(position).catch((error: unknown) => {
      if (!(error instanceof DiagnosticError)) throw error;
      throw new DiagnosticError({
        code: error.code,
        message: error.message,
        remedy: `${error.remedy} ${note}`,
      });
    });
  }

  async #step(): Promise<void> {
    const copier = this.#copier;
    if (performance.now() >= this.#listAt) await this.#listTables();
    const hasRead = await copier.read();
    const isBlocked = !copier.isWaitingForLog && copier.left.length > 0;
    await this.#readLog(hasRead ? 0 : isBlocked ? WAIT_MS.copyNotReady : WAIT_MS.idle);
    if (this.#messages.length > 0 && this.#messages.length < FULL_BATCH) {
      await this.#committing;
      await this.#readLog(0);
    }
    await this.#flush();
  }

  async #readLog(waitMs: number): Promise<void> {
    for (const entry of await this.#database.read(waitMs)) {
      const pending = this.#take(entry);
      if (pending) await pending;
    }
    this.#copier.reach(this.#position);
  }

  /** Gives a promise only where it has to ask the database. */
  #take(entry: LogEntry): Promise<void> | void {
    if (entry.op === 'position') {
      this.#position = entry.position;
      // A part from before a restart waits for its transaction, which may come after some positions.
      if (this.#part?.read.size) this.#part = undefined;
      return;
    }
    if (entry.op === 'replaced') {
      this.#listAt = 0;
      return this.#copier.replace(entry.id);
    }
    if (entry.op === 'outdated') {
      this.#listAt = 0;
      return this.#progress.outdate(entry.id, entry.columns);
    }
    const { id } = entry.table;
    const progress = this.#progress.tables.get(id);
    if (!progress?.version && !this.#unlisted.has(id)) {
      this.#unlisted.add(id);
      return this.#listTables().then(() => this.#take(entry));
    }
    if (this.#wasSent(entry) || !this.#copier.admit(entry)) return;
    // Whoever receives it may not have the rest of the row: it has a new key, or is not copied yet.
    const mustBeWhole = this.#options.needsWholeRows || entry.oldKey !== undefined || progress?.copy;
    if (!entry.complete || !mustBeWhole) return this.#send(entry);
    return entry.complete().then(async (after) => {
      this.#send({ ...entry, after });
      // Such rows are much larger than the log's entries, whose size is what bounds a batch.
      await this.#flush();
    });
  }

  /** Counts the change. A transaction may be larger than memory, so it is sent in parts, and read again after a crash. */
  #wasSent({ transaction, table: { id } }: Change): boolean {
    if (transaction === undefined) return false;
    if (this.#part?.transaction !== transaction)
      this.#part = { transaction, read: new Map(), sent: new Map() };
    const count = (this.#part.read.get(id) ?? 0) + 1;
    this.#part.read.set(id, count);
    return count <= (this.#part.sent.get(id) ?? 0);
  }

  #send(change: Change): void {
    if (change.oldKey !== undefined) {
      // As in Debezium, so that the events of each key tell its whole story.
      this.#send({ ...change, op: 'd', key: change.oldKey, oldKey: undefined, after: undefined });
      return this.#send({ ...change, op: 'c', oldKey: undefined, before: undefined });
    }
    const message = this.#options.toMessage(change);
    if (message) this.#messages.push(message);
  }

  /** Starts a commit once the last is done, and returns without waiting for it. */
  async #flush(): Promise<void> {
    const position = this.#position;
    const isDue = position !== this.#committed.position && performance.now() >= this.#committed.at;
    if (this.#messages.length === 0 && !this.#progress.hasChanges && !isDue) return;
    await this.#committing;
    const { transaction, read, sent } = this.#part ?? {};
    const counts = [...new Map([...(sent ?? []), ...(read ?? [])])].map(([id, count]): [string, number] => [
      id,
      Math.max(count, sent?.get(id) ?? 0),
    ]);
    this.#progress.store({
      position,
      slot: this.#database.slot,
      part: transaction === undefined ? undefined : { transaction, sent: counts },
    });
    this.#committed = { position, at: performance.now() + IDLE_COMMIT_MS };
    this.#committing = this.#run.commit(this.#messages).then(() => this.#database.confirm?.(position));
    this.#messages = [];
    // A failure ends the read that is under way, and is then thrown by `run`.
    this.#committing.catch(() => this.#database.close());
    this.#context.gauge('tables_to_copy', this.#copier.left.length);
  }

  async #listTables(): Promise<void> {
    const { tables, problems } = await this.#database.tables();
    for (const id of this.#options.named()) {
      if (tables.some((table) => table.id === id)) continue;
      const message = `There is no table ${id}, or the account may not see it.`;
      if (this.#progress.tables.has(id)) problems.push(message);
      else
        throw new DiagnosticError({
          code: 'unknown-table',
          message,
          remedy: 'Check --tables, whose letter case counts.',
        });
    }
    if (tables.length === 0) problems.push('There is no table to capture yet.');
    for (const { id } of tables) this.#unlisted.delete(id);
    this.#copier.list(tables, this.#options.copy);
    this.#listAt = performance.now() + LIST_TABLES_MS;
    this.#problems = problems;
    this.#report(await this.#database.retainedBytes?.());
  }

  /** No tables are listed while a commit or a copy holds the session up, and that is when the WAL piles up. */
  async #measureIfBlocked(): Promise<void> {
    if (performance.now() - this.#measuredAt < 2 * LIST_TABLES_MS) return;
    this.#measuredAt = performance.now();
    try {
      const retained = await this.#database.retainedBytes?.(true);
      if (retained !== undefined) this.#report(retained);
    } catch (error) {
      this.#context.log.warn(`The retained WAL could not be measured. ${describeError(error)}`);
    }
  }

  #report(retained: number | undefined): void {
    this.#measuredAt = performance.now();
    const problems = [...this.#problems];
    if (retained !== undefined) this.#context.gauge('retained_wal_bytes', retained);
    if (retained && retained >= MUCH_RETAINED_BYTES)
      problems.push(
        `The replication slot makes PostgreSQL keep ${(retained / 1024 ** 3).toFixed(1)} GB of WAL.`,
      );
    this.#context.reportProblem(problems.join(' ') || undefined);
  }
}
