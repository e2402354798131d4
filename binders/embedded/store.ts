import { rmSync } from 'node:fs';
import { dirname } from 'node:path';
import type Database from 'better-sqlite3';
import { DiagnosticError } from '../../core/diagnostic.ts';
import { openDatabase } from '../../connectors/sql/sqlite-driver.ts';
import { makeDirectory } from './files.ts';
import { hasCode } from './retries.ts';

export const FORMAT_VERSION = 1;

export interface Layout {
  schema: string;
  /** Set when the file is created. */
  creation?: string[];
  /** Set on each connection. */
  tuning?: string[];
}

/** One SQLite file. A call that meets a lock throws at once, and the caller repeats it through `Retries`. */
export class Store {
  readonly #db: Database.Database;
  readonly #statements = new Map<string, Database.Statement>();

  constructor(path: string, { schema, creation = [], tuning = [] }: Layout) {
    makeDirectory(dirname(path));
    this.#db = openDatabase(path, { timeout: 0 });
    try {
      const isNew = this.#version() === 0;
      for (const setting of ['synchronous = FULL', 'fullfsync = ON', 'cache_size = -2048', ...tuning]) {
        this.pragma(setting);
      }
      if (!isNew) return;
      for (const setting of [...creation, 'journal_mode = WAL']) this.pragma(setting);
      this.write(() => {
        if (this.#version() === 0) this.#db.exec(`${schema}; PRAGMA user_version = ${FORMAT_VERSION}`);
      });
    } catch (error) {
      this.close();
      throw isDamage(error) ? damaged(path, error) : error;
    }
  }

  #version(): number {
    const version = this.pragma('user_version');
    if (version <= FORMAT_VERSION) return version;
    throw new DiagnosticError({
      code: 'newer-broker-format',
      message: `${this.#db.name} has format version ${version}, and this Millrace reads version ${FORMAT_VERSION}.`,
      remedy: 'Upgrade Millrace, or use another data directory.',
    });
  }

  #prepare(sql: string): Database.Statement {
    let statement = this.#statements.get(sql);
    if (!statement) this.#statements.set(sql, (statement = this.#db.prepare(sql)));
    return statement;
  }

  pragma(setting: string): number {
    return this.#db.pragma(setting, { simple: true }) as number;
  }

  /** Gives free pages back to the disk, by default all. The statement frees one page for each row that is read of it. */
  vacuum(pages = 0): void {
    this.#db.exec(`PRAGMA incremental_vacuum(${pages})`);
  }

  /** Returns the number of rows changed. */
  run(sql: string, ...values: unknown[]): number {
    return this.#prepare(sql).run(...values).changes;
  }

  get<Row>(sql: string, ...values: unknown[]): Row | undefined {
    return this.#prepare(sql).get(...values) as Row | undefined;
  }

  all<Row>(sql: string, ...values: unknown[]): Row[] {
    return this.#prepare(sql).all(...values) as Row[];
  }

  iterate<Row>(sql: string, ...values: unknown[]): IterableIterator<Row> {
    return this.#prepare(sql).iterate(...values) as IterableIterator<Row>;
  }

  /** Runs `work` on one snapshot. */
  read<T>(work: () => T): T {
    return this.#transaction('BEGIN', work);
  }

  /** Runs `work` under the file's write lock, and stores all of it or none. */
  write<T>(work: () => T): T {
    return this.#transaction('BEGIN IMMEDIATE', work);
  }

  #transaction<T>(begin: string, work: () => T): T {
    this.run(begin);
    try {
      const result = work();
      this.run('COMMIT');
      return result;
    } finally {
      if (this.#db.inTransaction) this.run('ROLLBACK');
    }
  }

  close(): void {
    this.#db.close();
  }
}

function isDamage(error: unknown): boolean {
  return hasCode(error, /^SQLITE_(CORRUPT|NOTADB)/);
}

function damaged(path: string, cause: unknown): DiagnosticError {
  const message = `${path} is damaged, or is not a file of the embedded broker.`;
  const remedy = 'Restore it from a backup, or move it away to go on without what it held.';
  return new DiagnosticError({ code: 'damaged-broker-file', message, remedy }, { cause });
}

export function removeStore(path: string): void {
  for (const suffix of ['-wal', '-shm', '']) rmSync(path + suffix, { force: true });
}
