// A destination's records, in append-only sequences. Each partition has one that all groups read. Replayed dead
// letters go to a further one, which only their group reads. A position is a record's offset in its sequence.
// In the stored schema, a sequence is called a lane, and a batch's rowid tells when it was appended.
import { dirname } from 'node:path';
import { type Amount, type Batch, sumOf } from '../batch.ts';
import type { Delivery } from '../binder.ts';
import { parseWithBytes, stringifyWithBytes } from '../../core/header-json.ts';
import { withMark } from '../../core/marks/marked-record.ts';
import { type Headers, Message } from '../../core/message.ts';
import { pack, unpack } from '../packed.ts';
import { identityOf, makeDirectory, sizeOf } from './files.ts';
import { type Layout, Store } from './store.ts';

const PAGE_BYTES = 16 * 1024;
const MEBIBYTE = 1024 * 1024;
/** Bounds how long one step of shrinking holds the write lock. */
export const SHRINK_STEP_BYTES = 16 * MEBIBYTE;
/** A rowid is this many times the time in milliseconds. Version 0.1.0 counted from 1, and its rows have no time. */
const ROWIDS_PER_MS = 1024;
const MAX_UNTIMED_ROWID = 2 ** 40;

const LAYOUT: Layout = {
  schema: `
    CREATE TABLE lanes (
      id INTEGER PRIMARY KEY, partition INTEGER NOT NULL, audience TEXT,
      records INTEGER NOT NULL DEFAULT 0, messages INTEGER NOT NULL DEFAULT 0, bytes INTEGER NOT NULL DEFAULT 0);
    CREATE TABLE batches (
      lane INTEGER NOT NULL, position INTEGER NOT NULL, messages_before INTEGER NOT NULL, bytes_before INTEGER NOT NULL,
      records INTEGER NOT NULL, messages INTEGER NOT NULL, bytes INTEGER NOT NULL,
      envelope TEXT, body BLOB NOT NULL, UNIQUE (lane, position))`,
  creation: [`page_size = ${PAGE_BYTES}`, 'auto_vacuum = INCREMENTAL'],
  // Freed pages are reused many times within a long WAL, and a checkpoint copies only the last use of each.
  tuning: [`wal_autocheckpoint = ${(32 * MEBIBYTE) / PAGE_BYTES}`, `journal_size_limit = ${48 * MEBIBYTE}`],
};

/** Its amounts count everything ever appended, so `records` is also the position of its end. */
export interface Sequence extends Amount {
  id: number;
  partition: number;
  /** The one group that may read it, or null if all do. */
  onlyFor: string | null;
}

/** Whole batches of a sequence, from position `first`. */
export interface Range extends Amount {
  sequence: number;
  first: number;
}

const SEQUENCES = 'SELECT id, partition, audience AS onlyFor, records, messages, bytes FROM lanes';

export function envelopeOf({ headers, key, mark }: Message): string {
  return stringifyWithBytes({ headers, key, mark });
}

export function fromEnvelope(envelope: string, body: Buffer): Message {
  const { headers, key, mark } = parseWithBytes(envelope) as {
    headers: Headers;
    key?: string;
    mark?: string;
  };
  return withMark(new Message(body, headers, key), mark);
}

/** A batch as it is stored. */
export interface Row extends Omit<Batch, 'records'> {
  envelope: string | null;
  body: Buffer;
}

/** Several records are packed into one row. A single one, such as a large packed record, is stored as it is. */
export function toRow({ partition, records, amount }: Batch): Row {
  const single = records.length === 1 ? records[0] : undefined;
  const envelope = single ? envelopeOf(single) : null;
  return { partition, amount, envelope, body: (single ?? pack(records)).bytes() };
}

export class Log {
  readonly store: Store;
  readonly #path: string;
  readonly #identity: ReturnType<typeof identityOf>;

  constructor(path: string) {
    this.#path = path;
    makeDirectory(dirname(path));
    this.#identity = identityOf(dirname(path));
    this.store = new Store(path, LAYOUT);
  }

  sequences(): Sequence[] {
    return this.store.all(SEQUENCES);
  }

  /** The sequences that a group reads or, without a group, those that all read. */
  sequencesOf(group: string | null): Sequence[] {
    return this.store.all(`${SEQUENCES} WHERE audience IS NULL OR audience = ?`, group);
  }

  /** Call it within a write. */
  append({ partition, amount, envelope, body }: Row, onlyFor: string | null): void {
    const { store } = this;
    const sequence =
      store.get<Sequence>(`${SEQUENCES} WHERE partition = ? AND audience IS ?`, partition, onlyFor) ??
      store.get<Sequence>(
        'INSERT INTO lanes (partition, audience) VALUES (?, ?) RETURNING *, audience AS onlyFor',
        partition,
        onlyFor,
      )!;
    store.run(
      `INSERT INTO batches (rowid, lane, position, messages_before, bytes_before, records, messages, bytes, envelope, body)
       VALUES (max(?, coalesce((SELECT max(rowid) FROM batches), 0) + 1), ?, ?, ?, ?, ?, ?, ?, ?, ?)`,
      Date.now() * ROWIDS_PER_MS,
      [sequence.id, sequence.records, sequence.messages, sequence.bytes],
      [amount.records, amount.messages, amount.bytes],
      [envelope, body],
    );
    store.run(
      'UPDATE lanes SET records = @records, messages = @messages, bytes = @bytes WHERE id = ?',
      sequence.id,
      sumOf([sequence, amount]),
    );
  }

  /** The next batches from a position, up to about `maxBytes`. */
  rangeFrom(sequence: number, position: number, maxBytes: number): Range | undefined {
    let range: Range | undefined;
    for (const batch of this.store.iterate<Range>(
      `SELECT lane AS sequence, position AS first, records, messages, bytes FROM batches
       WHERE lane = ? AND position >= ? ORDER BY position`,
      sequence,
      position,
    )) {
      if (range && range.bytes + batch.bytes > maxBytes) break;
      range = range ? { ...range, ...sumOf([range, batch]) } : batch;
    }
    return range;
  }

  read({ sequence, first, records: count }: Range): Pick<Delivery, 'records' | 'provenance'> {
    const rows = this.store.all<{ rowid: number; position: number; envelope: string | null; body: Buffer }>(
      `SELECT rowid, position, envelope, body FROM batches
       WHERE lane = ? AND position >= ? AND position < ? ORDER BY position`,
      sequence,
      first,
      first + count,
    );
    const start = rows[0]?.position ?? first;
    const records: Message[] = [];
    const [offsets, times]: [number[], number[]] = [[], []];
    for (const { rowid, envelope, body } of rows) {
      if (envelope === null) unpack(new Message(body), records);
      else records.push(fromEnvelope(envelope, body));
      const time = this.#timeOf(rowid);
      while (times.length < records.length) offsets.push(start + times.push(time) - 1);
    }
    const name = `${this.#identity.name}_${sequence}`;
    return { records, provenance: { id: name, offsets, times, log: { name, after: start - 1 } } };
  }

  #timeOf(rowid: number): number {
    return rowid > MAX_UNTIMED_ROWID ? Math.floor(rowid / ROWIDS_PER_MS) : this.#identity.since;
  }

  /** What a sequence holds from a position on. Each row stores running totals, so this is one look-up. */
  amountFrom(sequence: number, position: number): Amount {
    const amount = this.store.get<Amount>(
      `SELECT lanes.records - position AS records, lanes.messages - messages_before AS messages,
              lanes.bytes - bytes_before AS bytes
       FROM batches JOIN lanes ON lanes.id = lane WHERE lane = ? AND position >= ? ORDER BY position LIMIT 1`,
      sequence,
      position,
    );
    return amount ?? sumOf([]);
  }

  /** The oldest batches before a position, at most `limit`. `order` sorts those of all sequences by age. */
  oldest(sequence: number, before: number, limit: number): (Range & { order: number; time: number })[] {
    const rows = this.store.all<Range & { order: number }>(
      `SELECT rowid AS "order", lane AS sequence, position AS first, records, messages, bytes FROM batches
       WHERE lane = ? AND position < ? ORDER BY position LIMIT ?`,
      [sequence, before, limit],
    );
    return rows.map((row) => ({ ...row, time: this.#timeOf(row.order) }));
  }

  /** The first position that was appended at or after the time, if there is one. */
  positionAt(sequence: number, time: number): number | undefined {
    return this.store.get<{ position: number }>(
      'SELECT position FROM batches WHERE lane = ? AND (rowid >= ? OR rowid <= ?) ORDER BY position LIMIT 1',
      [sequence, time * ROWIDS_PER_MS, time <= this.#identity.since ? MAX_UNTIMED_ROWID : 0],
    )?.position;
  }

  storedBytes(): number {
    return sumOf(this.sequences().map(({ id }) => this.amountFrom(id, 0))).bytes;
  }

  /** Frees some of the batches before a position, and says whether there may be more. */
  free(sequence: number, position: number): boolean {
    const range = this.rangeFrom(sequence, 0, 4 * SHRINK_STEP_BYTES);
    if (!range || range.first >= position) return false;
    const end = Math.min(position, range.first + range.records);
    this.remove(sequence, end);
    return end < position;
  }

  remove(sequence: number, before: number): void {
    this.store.run('DELETE FROM batches WHERE lane = ? AND position < ?', sequence, before);
  }

  /** Gives some free pages back to the disk if the file is mostly free, and says whether it did. */
  shrink(spareBytes: number): boolean {
    const free = this.store.pragma('freelist_count');
    if (free * PAGE_BYTES <= spareBytes || 2 * free < this.store.pragma('page_count')) return false;
    this.store.vacuum(SHRINK_STEP_BYTES / PAGE_BYTES);
    return true;
  }

  /** Does nothing while another process reads or writes. */
  truncateWal(spareBytes: number): void {
    if (sizeOf(`${this.#path}-wal`) > spareBytes) this.store.pragma('wal_checkpoint(TRUNCATE)');
  }
}
