// The files of a local copy: its runs, and a small SQLite database that names those of the last checkpoint. The
// database also keeps a second process out.
import { mkdirSync, readdirSync, rmSync, existsSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { basename, dirname, join } from 'node:path';
import type Sqlite from 'better-sqlite3';
import { openDatabase } from '../../../connectors/sql/sqlite-driver.ts';
import { randomName } from '../../../core/marks/sequence.ts';
import { Run, RunFile, type RunLayout } from './run.ts';

// With these settings a power cut can lose the latest checkpoints, but not damage the database.
const SETTINGS = ['locking_mode = EXCLUSIVE', 'journal_mode = WAL', 'synchronous = NORMAL'];
const SCHEMA = 'CREATE TABLE IF NOT EXISTS checkpoint (id INTEGER PRIMARY KEY, text TEXT, runs TEXT)';

function removeFiles(prefix: string, kept: readonly string[] = []): void {
  const directory = dirname(prefix);
  for (const name of existsSync(directory) ? readdirSync(directory) : [])
    if (name.startsWith(basename(prefix)) && !kept.includes(name))
      rmSync(join(directory, name), { force: true });
}

export const removeLocalStore = (path: string) => removeFiles(path);

export class StoreFiles {
  /** What the last checkpoint held when the files were opened. */
  readonly found: { text?: string; runs: Run[] } = { runs: [] };
  readonly #runPrefix: string;
  #db: Sqlite.Database | undefined;
  /** The paths of the last checkpoint's runs. */
  #kept = new Set<string>();
  readonly #inUse = new Set<RunFile>();

  /** Without a path they are temporary, and SQLite is not loaded. Damaged ones are replaced by empty ones. */
  constructor(path?: string) {
    this.#runPrefix = `${path ?? join(tmpdir(), 'millrace-state')}-run-`;
    if (path === undefined) return;
    mkdirSync(dirname(path), { recursive: true });
    try {
      this.#open(path);
    } catch (error) {
      // A frozen predecessor still holds the files, so this copy is temporary.
      if ((error as { code?: string }).code?.startsWith('SQLITE_BUSY')) return;
      removeLocalStore(path);
      this.#open(path);
    }
  }

  get directory(): string {
    return dirname(this.#runPrefix);
  }

  get areTemporary(): boolean {
    return this.#db === undefined;
  }

  create(): RunFile {
    const file = new RunFile(this.#runPrefix + randomName(), this.#db ? 'new' : 'temporary');
    this.#inUse.add(file);
    return file;
  }

  /** A file of the last checkpoint stays until the next one. */
  release(file: RunFile): void {
    this.#inUse.delete(file);
    file.close();
    if (!this.#kept.has(file.path)) rmSync(file.path, { force: true });
  }

  releaseAll(): void {
    for (const file of this.#inUse) this.release(file);
  }

  /** Makes the next start find the checkpoint's runs missing. Unlike a new checkpoint, it has to write nothing. */
  discard(): void {
    for (const path of this.#kept) rmSync(path, { force: true });
  }

  /** Without a text, there is no checkpoint any more. */
  checkpoint(text: string | undefined, runs: readonly Run[]): void {
    if (!this.#db) return;
    for (const { file } of runs) file.sync();
    const listed = runs.map(({ file, layout }) => [basename(file.path), layout]);
    this.#db.prepare('REPLACE INTO checkpoint VALUES (0, ?, ?)').run(text ?? null, JSON.stringify(listed));
    const before = this.#kept;
    this.#kept = new Set(runs.map(({ file }) => file.path));
    for (const path of before) if (!this.#kept.has(path)) rmSync(path, { force: true });
  }

  close(): void {
    this.#db?.close();
  }

  #open(path: string): void {
    const db = openDatabase(path, { timeout: 0 });
    const files: RunFile[] = [];
    try {
      for (const setting of SETTINGS) db.pragma(setting);
      db.exec(`BEGIN IMMEDIATE; ${SCHEMA}; COMMIT`);
      const row = db
        .prepare<[], { text: string | null; runs: string }>('SELECT text, runs FROM checkpoint')
        .get();
      const listed = JSON.parse(row?.runs ?? '[]') as [name: string, layout: RunLayout][];
      for (const [name] of listed) files.push(new RunFile(join(dirname(path), name), 'existing'));
      removeFiles(
        this.#runPrefix,
        listed.map(([name]) => name),
      );
      this.found.runs = files.map((file, at) => new Run(file, listed[at]![1]));
      this.found.text = row?.text ?? undefined;
      this.#kept = new Set(files.map((file) => file.path));
      for (const file of files) this.#inUse.add(file);
      this.#db = db;
    } catch (error) {
      for (const file of files) file.close();
      db.close();
      throw error;
    }
  }
}
