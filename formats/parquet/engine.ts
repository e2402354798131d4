import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type { DuckDBConnection, DuckDBInstance } from '@duckdb/node-api';

export const literal = (text: string) => `'${text.replaceAll("'", "''")}'`;
export const identifier = (name: string) => `"${name.replaceAll('"', '""')}"`;

let instance: Promise<DuckDBInstance> | undefined;

async function start(): Promise<DuckDBInstance> {
  const { DuckDBInstance } = await import('@duckdb/node-api');
  return DuckDBInstance.create(':memory:', {
    autoinstall_known_extensions: 'false',
    autoload_known_extensions: 'false',
    // Each thread holds a row group.
    threads: '2',
    async_threads: '0',
    temp_directory: '',
    // Every file is read once, and a later one may have the same name.
    enable_external_file_cache: 'false',
  });
}

/** A connection with a private directory. DuckDB takes a path for a pattern, so it is never given a user's. */
export async function openEngine(): Promise<{
  connection: DuckDBConnection;
  directory: string;
  close: () => Promise<void>;
}> {
  const connection = await (await (instance ??= start())).connect();
  const directory = await mkdtemp(join(process.env.MILLRACE_WORK_DIR ?? tmpdir(), 'millrace-parquet-'));
  const close = () => {
    connection.closeSync();
    return rm(directory, { recursive: true, force: true });
  };
  return { connection, directory, close };
}
