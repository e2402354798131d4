import { type Datasource, KeyedQuery, type KeyedRows, SqlClient } from '../../../connectors/sql/index.ts';
import { type AppContext, describeError, DiagnosticError, UnavailableError } from '../../../sdk/index.ts';
import { RowCache } from './cache.ts';
import type { Key } from './key.ts';

export interface Database {
  /** For error messages. */
  name: string;
  /** For each key, its rows. A key may be given several times. */
  find(this: void, keys: Key[]): Promise<(KeyedRows | undefined)[]>;
}

export async function openDatabase(
  options: Datasource & { query: string; cache: number; cacheSize: number },
  { onClose, count }: AppContext,
): Promise<Database> {
  const client = new SqlClient(options);
  onClose(() => client.close());
  const query = new KeyedQuery(client, options.query);
  await query.check();
  const cache = new RowCache(options.cache, options.cacheSize);

  async function find(keys: Key[]): Promise<(KeyedRows | undefined)[]> {
    const now = performance.now();
    cache.evict(now);
    const known = new Map<string, KeyedRows | undefined>();
    const wanted: string[] = [];
    for (const { text } of keys) {
      if (known.has(text)) continue;
      const json = cache.get(text);
      known.set(text, json === undefined ? undefined : { json, count: 1 });
      if (json === undefined) wanted.push(text);
    }
    const found = await query.find(wanted).catch((error: unknown) => {
      // No message is to blame for a dropped table or a changed password, so the stream waits for a fix.
      throw error instanceof DiagnosticError ? new UnavailableError(describeError(error)) : error;
    });
    count('queried', wanted.length);
    wanted.forEach((text, at) => {
      const rows = found[at];
      known.set(text, rows);
      // A missing row is asked for again, since it may be about to be inserted.
      if (rows?.count === 1) cache.add(text, rows.json, now);
    });
    return keys.map(({ text }) => known.get(text));
  }

  // The client takes one call at a time.
  let latest: Promise<unknown> = Promise.resolve();
  return {
    name: client.name,
    find(keys) {
      const result = latest.then(() => find(keys));
      latest = result.catch(() => {});
      return result;
    },
  };
}
