// One job's DuckDB, with a private directory for what does not fit in memory.
import { createHash } from 'node:crypto';
import { mkdirSync, mkdtempSync, readdirSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type { DuckDBConnection, DuckDBInstance } from '@duckdb/node-api';
import { identifier, literal, nested } from '../../../dsl/sql.ts';
import { type Column, isNested, type TextRow } from '../../columns.ts';

export interface EngineLimits {
  memoryBytes?: number;
  threads?: number;
}

const DEFAULT_MEMORY_BYTES = 1024 ** 3;
const INTERRUPT_MS = 50;

/** Unites queries, matching columns by name. It builds a balanced tree, since DuckDB limits the depth of a query. */
export function unionOf(queries: string[]): string {
  const half = Math.floor(queries.length / 2);
  if (half === 0) return queries[0]!;
  return `${nested(unionOf(queries.slice(0, half)))} union all by name ${nested(unionOf(queries.slice(half)))}`;
}

/** SQL that gives a value of this type as text: bytes in hexadecimal, and lists and structs as JSON. */
export function textOfValue(value: string, type: string): string {
  if (type === 'BLOB') return `hex(${value})`;
  return `${isNested(type) ? `to_json(${value})` : value}::varchar`;
}

export const asText = ({ name, type }: Column) => textOfValue(identifier(name), type);

/**
 * SQL that gives a row as a JSON object. DuckDB's own `to_json` would round the numbers inside a JSON column, drop a
 * decimal's trailing zeros, write NaN bare, and write bytes in a spelling of its own, where Millrace uses Base64.
 */
export function rowAsJson(columns: Column[]): string {
  const fields = columns.map(({ name, type }, at) => {
    const value = identifier(name);
    const text = `${value}::varchar`;
    let json = `to_json(${type === 'BLOB' ? `base64(${value})` : value})::varchar`;
    if (type === 'JSON') json = text;
    else if (/^DECIMAL\([\d,]+\)$/.test(type)) json = String.raw`regexp_replace(${text}, '^(-?)\.', '\10.')`;
    else if (/^(FLOAT|DOUBLE)$/.test(type))
      json = `if(isfinite(${value}), ${text}, '"' || to_json(${value})::varchar || '"')`;
    return `${literal(`${at > 0 ? ',' : ''}${JSON.stringify(name)}:`)}, coalesce(${json}, 'null')`;
  });
  return `concat('{', ${fields.join(', ')}, '}')`;
}

/** Removes the temporary files that a crashed job left behind. */
export function removeLeftovers(directory: string, prefix: string): void {
  for (const name of readdirSync(directory))
    if (name.startsWith(prefix)) rmSync(join(directory, name), { recursive: true, force: true });
}

export class DuckDb {
  /**
   * The prefix of its temporary files. All jobs of a workflow share it, so that each can remove a crashed job's files.
   */
  readonly prefix: string;
  readonly signal: AbortSignal;
  /** Whether a source of this job inferred a decimal's scale from its values. */
  hasInferredDecimals = false;
  readonly #instance: DuckDBInstance;
  readonly #connection: DuckDBConnection;
  readonly #directory: string;
  #running: Promise<unknown> = Promise.resolve();
  #interrupting: NodeJS.Timeout | undefined;
  /** Interrupts repeatedly, since a query that is only just starting misses an interrupt. */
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

  /** Relative paths in SQL start at `home`. `owner` identifies the workflow, which has one engine open at a time. */
  static async open(
    limits: EngineLimits,
    { timeZone, home, owner }: { timeZone: string; home: string; owner: string },
    signal: AbortSignal,
  ): Promise<DuckDb> {
    const { DuckDBInstance } = await import('@duckdb/node-api');
    const parent = process.env.MILLRACE_WORK_DIR ?? tmpdir();
    const prefix = `millrace-workflow-${createHash('sha256').update(`${process.getuid?.()} ${owner}`).digest('hex').slice(0, 16)}-`;
    removeLeftovers(parent, prefix);
    const directory = mkdtempSync(join(parent, prefix));
    const instance = await DuckDBInstance.create(':memory:', {
      autoinstall_known_extensions: 'false',
      autoload_known_extensions: 'false',
      allow_community_extensions: 'false',
      // An INSTALL statement looks in this empty directory, and so downloads nothing.
      custom_extension_repository: join(directory, 'extensions'),
      // DuckDB 2.0 can deadlock when a query fails while its background threads write a CSV or JSON file.
      async_threads: '0',
      temp_directory: join(directory, 'spill'),
      memory_limit: `${limits.memoryBytes ?? DEFAULT_MEMORY_BYTES}B`,
      ...(limits.threads && { threads: String(limits.threads) }),
    });
    const connection = await instance.connect();
    await connection.run(
      `set TimeZone = ${literal(timeZone)}; set file_search_path = ${literal(home)}; set lock_configuration = true`,
    );
    return new DuckDb(instance, connection, { directory, prefix }, signal);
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
      // DuckDB's stream ends without an error when its query fails midway, so the result is stored first.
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

  /** Stores the query's result, and returns a query that reads it. The result lasts until `sweep`. */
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
