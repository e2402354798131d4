// An instance's copy of its state, ordered by key, in SQLite. The changelog can rebuild it, so it may be lost.
import { mkdirSync, rmSync } from 'node:fs';
import { dirname } from 'node:path';
import type Sqlite from 'better-sqlite3';
import { openDatabase } from '../../connectors/sql/sqlite-driver.ts';

export interface Entry {
  key: string;
  /** JSON text, or undefined once it is deleted. */
  value: string | undefined;
  /** Epoch milliseconds, or 0 for never. */
  expiresAt: number;
  /** The hash of the message key that it belongs to, which decides where it goes when the stage is scaled. */
  hash: number | null;
}

/** The `hash` of a value that messages of several keys have written. It stays with its instance. */
export const STAYS = 2 ** 32;

const SCHEMA = `
  CREATE TABLE IF NOT EXISTS entries (key TEXT PRIMARY KEY, value TEXT, expiresAt INTEGER, hash INTEGER) WITHOUT ROWID;
  CREATE TABLE IF NOT EXISTS checkpoint (id INTEGER PRIMARY KEY, text TEXT)`;
// The lock keeps a second process out. With these settings a power cut can lose the latest checkpoints, but not
// damage the file.
const SETTINGS = [
  'page_size = 8192',
  'locking_mode = EXCLUSIVE',
  'journal_mode = WAL',
  'synchronous = NORMAL',
  'cache_size = -16384',
];
/** SQLite's name for a file that it removes when it is closed. */
const TEMPORARY = '';
/** Rows are written many to a statement, because each call into SQLite costs as much as writing a row. */
const ROWS_PER_WRITE = 64;

type Row = [key: string, value: string, expiresAt: number, hash: number | null];

// SQLite sorts by code point and JavaScript by UTF-16 unit. They agree once each unit from the surrogates on is
// stored as a code point of its own.
const HIGH_UNITS = /[\ud800-\uffff]/;
const SHIFT = 0x10000;

function toStored(key: string): string {
  if (!HIGH_UNITS.test(key)) return key;
  return key.replace(/[\ud800-\uffff]/g, (unit) => String.fromCodePoint(unit.charCodeAt(0) + SHIFT));
}

function fromStored(key: string): string {
  if (!HIGH_UNITS.test(key)) return key;
  return key.replace(/[^\0-\uffff]/gu, (point) => String.fromCharCode(point.codePointAt(0)! - SHIFT));
}

/** Statements that differ in one number, each prepared at its first use. */
function byNumber<Statement>(prepare: (number: number) => Statement): (number: number) => Statement {
  const statements: Statement[] = [];
  return (number) => (statements[number] ??= prepare(number));
}

function connect(path: string) {
  const db = openDatabase(path, { timeout: 0 });
  try {
    for (const setting of SETTINGS) db.pragma(setting);
    db.exec(`BEGIN IMMEDIATE; ${SCHEMA}; COMMIT; BEGIN`);
    const prepare = <Result>(sql: string): Sqlite.Statement<unknown[], Result> => db.prepare(sql);
    return {
      db,
      get: prepare<[string, number, number | null]>(
        'SELECT value, expiresAt, hash FROM entries WHERE key = ?',
      ).raw(),
      // With its limit as a parameter, SQLite would prepare the statement again for each call.
      scan: byNumber((limit) =>
        prepare<Row>(`SELECT * FROM entries WHERE key >= ? AND key < ? ORDER BY key LIMIT ${limit}`).raw(),
      ),
      put: byNumber((rows) =>
        prepare(`REPLACE INTO entries VALUES ${Array(rows).fill('(?, ?, ?, ?)').join()}`),
      ),
      delete: prepare('DELETE FROM entries WHERE key = ?'),
      bytes: prepare<number>(
        'SELECT (page_count - freelist_count) * page_size FROM pragma_page_count, pragma_freelist_count, pragma_page_size',
      ).pluck(),
    };
  } catch (error) {
    db.close();
    throw error;
  }
}

export function removeLocalStore(path: string): void {
  for (const suffix of ['-wal', '']) rmSync(path + suffix, { force: true });
}

function connectOrReplace(path: string) {
  mkdirSync(dirname(path), { recursive: true });
  try {
    return connect(path);
  } catch (error) {
    // A frozen predecessor still holds the file.
    if ((error as { code?: string }).code?.startsWith('SQLITE_BUSY')) return connect(TEMPORARY);
    removeLocalStore(path);
    return connect(path);
  }
}

/** Writes stay in one open transaction until the next checkpoint, so a crash goes back to that checkpoint. */
export class LocalStore {
  #connection: ReturnType<typeof connect> | undefined;

  /** Without a path it is temporary, and SQLite is not loaded until the first write. */
  constructor(path?: string) {
    if (path !== undefined) this.#connection = connectOrReplace(path);
  }

  get(key: string): Entry | undefined {
    const row = this.#connection?.get.get(toStored(key));
    return row && { key, value: row[0], expiresAt: row[1], hash: row[2] };
  }

  /** The first entries with keys from `from` up to, but not including, `to`. */
  scan(from: string, to: string, limit: number): Entry[] {
    const rows = this.#connection?.scan(limit).all(toStored(from), toStored(to)) ?? [];
    return rows.map((row) => ({ key: fromStored(row[0]), value: row[1], expiresAt: row[2], hash: row[3] }));
  }

  /** Fastest if the entries are sorted by key, because neighbouring keys share a page of the file. */
  write(entries: readonly Entry[]): void {
    for (let at = 0; at < entries.length; at += ROWS_PER_WRITE) {
      const connection = (this.#connection ??= connect(TEMPORARY));
      const values: unknown[] = [];
      for (const { key, value, expiresAt, hash } of entries.slice(at, at + ROWS_PER_WRITE)) {
        if (value === undefined) connection.delete.run(toStored(key));
        else values.push(toStored(key), value, expiresAt, hash);
      }
      if (values.length > 0) connection.put(values.length / 4).run(...values);
    }
  }

  get isEmpty(): boolean {
    return this.#connection?.db.prepare('SELECT 1 FROM entries').get() === undefined;
  }

  removeExpired(now: number): void {
    this.#connection?.db.prepare('DELETE FROM entries WHERE expiresAt BETWEEN 1 AND ?').run(now);
  }

  clear(): void {
    this.#connection?.db.exec('DELETE FROM entries; DELETE FROM checkpoint');
  }

  get bytes(): number {
    return this.#connection?.bytes.get() ?? 0;
  }

  lastCheckpoint(): string | undefined {
    return this.#connection?.db.prepare<[], string>('SELECT text FROM checkpoint').pluck().get();
  }

  /** Keeps what was written so far, with a text that says how far into the changelog that is. */
  checkpoint(text: string): void {
    this.#connection?.db.prepare('REPLACE INTO checkpoint VALUES (0, ?)').run(text);
    this.#connection?.db.exec('COMMIT; BEGIN');
  }

  close(): void {
    this.#connection?.db.close();
    this.#connection = undefined;
  }
}
