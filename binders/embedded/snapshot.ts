// A copy of a broker that is in use. Its files depend on each other: a stage acknowledges in one what it has sent
// to another. So all are read as of one moment, and the copy is what killing every stage then would have left.
import { existsSync, readdirSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import type Sqlite from 'better-sqlite3';
import { openDatabase } from '../../connectors/sql/sqlite-driver.ts';
import { Broker } from './broker.ts';
import { makeDirectory } from './files.ts';
import type { Retries } from './retries.ts';
import { WAKEUP_FILE } from './wakeup-file.ts';

/** An open read transaction, which keeps seeing a SQLite file as it was, whatever is written later. */
export class FileSnapshot {
  readonly #db: Sqlite.Database;

  constructor(path: string) {
    this.#db = begin(path, 'BEGIN; SELECT count(*) FROM sqlite_schema');
  }

  /** Closes the snapshot afterwards, because the file's write-ahead log grows for as long as it is open. */
  async saveAs(path: string): Promise<void> {
    makeDirectory(dirname(path));
    await this.#db.backup(path);
    this.close();
  }

  close(): void {
    this.#db.close();
  }
}

function begin(path: string, statements: string): Sqlite.Database {
  const db = openDatabase(path, { fileMustExist: true, timeout: 0 });
  try {
    return db.exec(statements);
  } catch (error) {
    db.close();
    throw error;
  }
}

function filesOf(directory: string): string[] {
  const within = (folder: string) =>
    existsSync(join(directory, folder))
      ? readdirSync(join(directory, folder)).map((name) => join(folder, name))
      : [];
  return [
    'format.db',
    ...[...within('state'), ...within('dead-letters')].filter((file) => file.endsWith('.db')),
    ...within('destinations').flatMap((folder) => [join(folder, 'records.db'), join(folder, 'groups.db')]),
  ].filter((file) => existsSync(join(directory, file)));
}

export class BrokerSnapshot {
  readonly #directory: string;
  readonly #files = new Map<string, FileSnapshot>();

  constructor(directory: string) {
    this.#directory = directory;
  }

  /** Blocks all writers while it takes the snapshot. `meanwhile` can snapshot other files at the same moment. */
  async take(meanwhile: (retries: Retries) => Promise<void>): Promise<void> {
    const broker = new Broker({ url: `embedded:${this.#directory}` });
    const { retries } = broker;
    if (filesOf(this.#directory).length > 0) await retries.whileLocked(() => broker.checkFormat());
    const locks: Sqlite.Database[] = [];
    const untaken = () => filesOf(this.#directory).filter((file) => !this.#files.has(file));
    try {
      // Lists again until no new file appears. The locked files cannot depend on one that is created later.
      for (let files = untaken(); files.length > 0; files = untaken()) {
        for (const file of files) {
          const path = join(this.#directory, file);
          try {
            locks.push(await retries.whileLocked(() => begin(path, 'BEGIN IMMEDIATE')));
            this.#files.set(file, await retries.whileLocked(() => new FileSnapshot(path)));
          } catch (error) {
            if (existsSync(path)) throw new Error(`${path} cannot be read`, { cause: error });
          }
        }
      }
      await meanwhile(retries);
    } finally {
      for (const lock of locks) lock.close();
    }
  }

  async saveAs(directory: string): Promise<void> {
    for (const [file, snapshot] of this.#files) {
      await snapshot.saveAs(join(directory, file));
      if (file.endsWith('groups.db')) writeFileSync(join(directory, dirname(file), WAKEUP_FILE), '');
    }
  }

  close(): void {
    for (const snapshot of this.#files.values()) snapshot.close();
  }
}
