// One job's DuckDB, with a private directory for what does not fit in memory.
import { createHash } from 'node:crypto';
import { mkdirSync, mkdtempSync, readdirSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type { DuckDBConnection, DuckDBInstance } from '@duckdb/node-api';
import { identifier, literal } from '../dsl/workflow/sql.ts';
import { type Column, isNested, type TextRow } from './columns.ts';

export interface EngineLimits {
  memoryBytes?: number;
  threads?: number;
}

const DEFAULT_MEMORY_BYTES = 1024 ** 3;
const INTERRUPT_MS = 50;

/** A query where a table may stand. The line break ends a comment on its last line. */
export const nested = (query: string) => `(${query}\n)`;

/** Matches columns by name. It nests by halves, since DuckDB limits the depth of a query. */
export function unionOf(queries: string[]): string {
  const half = Math.floor(queries.length / 2);
  if (half === 0) return queries[0]!;
  return `${nested(unionOf(queries.slice(0, half)))} union all by name ${nested(unionOf(queries.slice(half)))}`;
}

export function asText({ name, type }: Column): string {
  if (type === 'BLOB') return `hex(${identifier(name)})`;
  return `${isNested(type) ? `to_json(${identifier(name)})` : identifier(name)}::varchar`;
}

/** Removes the rows that a crash left on the disk. */
export function removeLeftovers(directory: string, prefix: string): void {
  for (const name of readdirSync(directory))
    if (name.startsWith(prefix)) rmSync(join(directory, name), { recursive: true, force: true });
}

export class Engine {
  /** Starts the names of its files, and is the same for every engine of its owner. */
  readonly prefix: string;
  readonly signal: AbortSignal;
  readonly #instance: DuckDBInstance;
  readonly #connection: DuckDBConnection;
  readonly #directory: string;
  #running: Promise<unknown> = Promise.resolve();
  #interrupting: NodeJS.Timeout | undefined;
  /** Again and again, since a query that has not quite started takes no notice. */
  readonly #interrupt = () =>
    (this.#interrupting = setInterval(() => this.#connection.interrupt(), INTERRUPT_MS));
  #names = 0;
  #tables: string[] = [];

  private constructor(
    instance: DuckDBInstance,
    connection: DuckDBConnection,
    { directory, prefix }: { directory: string; prefix: string },
    signal: AbortSignal,
  ) {
    this.#instance = instance;
    this.#connection = connection;
    this.#directory = directory;
    this.prefix = prefix;
    this.signal = signal;
    signal.addEventListener('abort', this.#interrupt);
  }

  /** `home` is where the relative paths in SQL start. No two engines of one `owner` are open at once. */
  static async open(
    limits: EngineLimits,
    { timeZone, home, owner }: { timeZone: string; home: string; owner: string },
    signal: AbortSignal,
  ): Promise<Engine> {
    const { DuckDBInstance } = await import('@duckdb/node-api');
    const parent = process.env.MILLRACE_WORK_DIR ?? tmpdir();
    const prefix = `millrace-workflow-${createHash('sha256').update(`${process.getuid?.()} ${owner}`).digest('hex').slice(0, 16)}-`;
    removeLeftovers(parent, prefix);
    const directory = mkdtempSync(join(parent, prefix));
    const instance = await DuckDBInstance.create(':memory:', {
      autoinstall_known_extensions: 'false',
      autoload_known_extensions: 'false',
      allow_community_extensions: 'false',
      // An INSTALL statement finds an empty directory in place of the network.
      custom_extension_repository: join(directory, 'extensions'),
      temp_directory: join(directory, 'spill'),
      memory_limit: `${limits.memoryBytes ?? DEFAULT_MEMORY_BYTES}B`,
      ...(limits.threads && { threads: String(limits.threads) }),
    });
    const connection = await instance.connect();
    await connection.run(
      `set TimeZone = ${literal(timeZone)}; set file_search_path = ${literal(home)}; set lock_configuration = true`,
    );
    return new Engine(instance, connection, { directory, prefix }, signal);
  }

  #query(sql: string) {
    this.signal.throwIfAborted();
    const result = this.#connection.runAndReadAll(sql);
    this.#running = result.catch(() => {});
    return result;
  }

  /** Resolves to the number of rows that it wrote. */
  async run(sql: string): Promise<number> {
    const result = await this.#query(sql);
    return result.columnCount === 1 && result.columnName(0) === 'Count'
      ? Number(result.getRows()[0]?.[0] ?? 0)
      : 0;
  }

  /** For small results. */
  async rows(query: string): Promise<TextRow[]> {
    const rows = (await this.#query(query)).getRows();
    return rows.map((row) => row.map((value) => (value === null ? null : String(value))));
  }

  async count(query: string): Promise<number> {
    return Number((await this.rows(`select count(*) from ${nested(query)}`))[0]![0]);
  }

  async columnsOf(query: string): Promise<Column[]> {
    const rows = await this.rows(`describe select * from ${nested(query)}`);
    return rows.map(([name, type]) => ({ name: name!, type: type! }));
  }

  /** Streams a query whose columns are all text. Other queries may run meanwhile. */
  async *batches(query: string): AsyncGenerator<TextRow[]> {
    const connection = await this.#instance.connect();
    try {
      // A stream that fails midway just ends, so the query is run to its end first.
      const rows = await this.keep(query);
      let missing = await this.count(rows);
      for await (const chunk of await connection.stream(rows)) {
        this.signal.throwIfAborted();
        missing -= chunk.rowCount;
        yield chunk.getRows() as TextRow[];
      }
      if (missing !== 0) throw new Error(`DuckDB ended its result ${missing} rows early.`);
    } finally {
      connection.closeSync();
    }
  }

  /** A name for a table that lasts until `sweep`. */
  scratchTable(): string {
    const name = `millrace_${++this.#names}`;
    this.#tables.push(name);
    return name;
  }

  /** Runs the query now, and gives one that reads its result until `sweep`. */
  async keep(query: string): Promise<string> {
    if (/^from millrace_\d+$/.test(query)) return query;
    const table = this.scratchTable();
    await this.run(`create table ${table} as select * from ${nested(query)}`);
    return `from ${table}`;
  }

  /** A path for a file that lasts until `sweep`. */
  scratchFile(): string {
    mkdirSync(join(this.#directory, 'step'), { recursive: true });
    return join(this.#directory, 'step', String(++this.#names));
  }

  async sweep(): Promise<void> {
    if (this.signal.aborted) return;
    for (const table of this.#tables.splice(0)) await this.run(`drop table if exists ${table}`);
    rmSync(join(this.#directory, 'step'), { recursive: true, force: true });
  }

  async close(): Promise<void> {
    await this.#running;
    this.signal.removeEventListener('abort', this.#interrupt);
    clearInterval(this.#interrupting);
    this.#connection.closeSync();
    this.#instance.closeSync();
    rmSync(this.#directory, { recursive: true, force: true });
  }
}
