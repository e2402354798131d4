// Copies existing rows while the log is read, with no lock and no write to the database.
//
// A chunk is read, and then held until the log has reached the position that it had just after that. A row that changes
// meanwhile is dropped from the chunk, since its event has the whole row. So no event is followed by an older state of
// its row. A table without a key is read whole, and the changes that this read already includes are skipped.
import { createHash } from 'node:crypto';
import type {
  CapturedDatabase,
  CapturedRow,
  CapturedTable,
  Change,
  Chunk,
  ListedTable,
} from '../../../connectors/cdc/index.ts';
import type { Progress } from './progress.ts';

const FIRST_CHUNK_ROWS = 16;
const CHUNK_BYTES = 1024 * 1024;

export interface CopierParts {
  database: CapturedDatabase;
  progress: Progress;
  maxRows: number;
  signal: AbortSignal;
  send: (change: Change) => void;
  flush: () => Promise<void>;
}

/** A step that waits for the log. Without a chunk, it comes before a table is copied again, and may truncate it. */
interface Held {
  table: ListedTable;
  until: string;
  chunk?: Chunk;
  /** The keys that have changed since the chunk was read. */
  changed: Set<string | undefined>;
}

const lacksColumnOf = ({ columns: own = [] }: CapturedTable, { columns = [] }: CapturedTable) =>
  columns.some(([name], at) => own[at]?.[0] !== name && !own.some(([each]) => each === name));

export class Copier {
  readonly #parts: CopierParts;
  #tables: ListedTable[] = [];
  #chunked = new Set<string>();
  #held: Held | undefined;
  /** The size of the last chunk's rows decides how many the next has. */
  #limit = { id: '', rows: 0 };

  constructor(parts: CopierParts) {
    this.#parts = parts;
  }

  /** The tables that are still to be copied. */
  get left(): ListedTable[] {
    return this.#tables.filter(({ id }) => this.#parts.progress.tables.get(id)?.copy);
  }

  get isWaitingForLog(): boolean {
    return this.#held !== undefined;
  }

  /** Takes in the tables that the database has now. What is held of a copy that starts again is dropped. */
  list(tables: ListedTable[], copies: boolean): void {
    const { progress } = this.#parts;
    const copyInHand = () => this.#held && progress.tables.get(this.#held.table.id)?.copy;
    const before = copyInHand();
    progress.list((this.#tables = tables), copies);
    this.#chunked = new Set(tables.flatMap(({ id, isChunked }) => (isChunked ? id : [])));
    if (copyInHand() !== before) this.#held = undefined;
  }

  replace(id: string): void {
    this.#parts.progress.update(id, { version: null, copy: undefined });
    if (this.#held?.table.id === id) this.#held = undefined;
  }

  /** Takes note of a change from the log. False if the copy has it, or will, so that it must not be sent. */
  admit({ op, table, key, oldKey, transaction }: Change): boolean {
    const { progress, database } = this.#parts;
    const held = this.#held;
    if (held?.chunk && held.table.id === table.id) {
      if (op === 't') held.chunk.rows = [];
      held.changed.add(key).add(oldKey);
      // A change from before a column was added cannot stand in for its row, so the chunk is read again.
      if (op !== 't' && lacksColumnOf(table, held.chunk.table)) this.#held = undefined;
    }
    const { copy, snapshot } = progress.tables.get(table.id) ?? {};
    if (snapshot && database.snapshotIncludes!(snapshot.includes, transaction!)) return false;
    // A read of the whole table is still to come, and will have this change.
    return !copy || this.#chunked.has(table.id);
  }

  /** Reads the next rows, unless some are held. False if there is nothing to do just now. */
  async read(): Promise<boolean> {
    if (this.#held) return false;
    // A table that cannot be read yet does not hold up the others.
    for (const table of this.left) if (await this.#readFrom(table)) return true;
    return false;
  }

  /** Sends what is held, once the log has been read far enough. */
  reach(position: string): void {
    const { database, progress } = this.#parts;
    for (const [id, { snapshot }] of progress.tables)
      if (snapshot && database.hasReached(position, snapshot.until))
        progress.update(id, { snapshot: undefined });
    if (!this.#held || !database.hasReached(position, this.#held.until)) return;
    const { table, chunk, changed } = this.#held;
    this.#held = undefined;
    if (!chunk) {
      if (progress.tables.get(table.id)!.copy!.truncates)
        this.#parts.send({ op: 't', table, time: Date.now(), place: '' });
      return progress.update(table.id, { copy: {} });
    }
    this.#send(
      chunk.table,
      changed.size > 0 ? chunk.rows.filter(({ key }) => !changed.has(key)) : chunk.rows,
    );
    progress.update(table.id, { copy: chunk.next === undefined ? undefined : { from: chunk.next } });
  }

  async #readFrom(table: ListedTable): Promise<boolean> {
    const { database, progress, maxRows } = this.#parts;
    const { from, truncates, awaitsLog } = progress.tables.get(table.id)!.copy!;
    const mayRead = !truncates && !awaitsLog;
    if (mayRead && !table.isChunked) return this.#copyWhole(table);
    let chunk: Chunk | undefined;
    if (mayRead) {
      const limit = Math.min(maxRows, this.#limit.id === table.id ? this.#limit.rows : FIRST_CHUNK_ROWS);
      if (!(chunk = await database.readChunk(table, from, limit))) return false;
      const bytes = chunk.rows.reduce((total, { json }) => total + json.length, 1);
      this.#limit = { id: table.id, rows: Math.min(8 * limit, Math.ceil((CHUNK_BYTES * limit) / bytes)) };
    }
    this.#held = { table, chunk, until: await database.end(), changed: new Set() };
    return true;
  }

  /**
   * The log waits meanwhile. After a crash the table is read again, and the rows that were sent are skipped if they
   * still come first, as in a table that only grows. If they have changed, it is truncated and sent from its start.
   */
  async #copyWhole(listed: ListedTable): Promise<boolean> {
    const { database, progress, flush, signal } = this.#parts;
    const snapshot = await database.readSnapshot!(listed);
    if (!snapshot) return false;
    const { table, pages, includes, until } = snapshot;
    const hash = createHash('sha256');
    const digestWith = (rows: CapturedRow[]) =>
      hash
        .update(rows.map(({ json }) => json).join(''))
        .copy()
        .digest('base64');
    /** What was sent earlier, until it has been read again. */
    let earlier = progress.tables.get(listed.id)!.copy!.sent;
    let count = 0;
    for await (const page of pages) {
      signal.throwIfAborted();
      const repeated = page.splice(0, Math.max(0, (earlier?.rows ?? 0) - count));
      count += repeated.length;
      if (repeated.length > 0 && digestWith(repeated) === earlier!.digest) earlier = undefined;
      if (earlier || page.length === 0) continue;
      this.#send(table, page);
      progress.update(listed.id, {
        copy: { sent: { rows: (count += page.length), digest: digestWith(page) } },
      });
      await flush();
    }
    progress.update(
      listed.id,
      earlier ? { copy: { truncates: true } } : { copy: undefined, snapshot: { includes, until } },
    );
    return true;
  }

  #send(table: CapturedTable, rows: CapturedRow[]): void {
    const time = Date.now();
    for (const { key, json } of rows) this.#parts.send({ op: 'r', table, key, after: json, time, place: '' });
  }
}
