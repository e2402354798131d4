// A changelog is one SQLite file. Its owner's name is checked in the same transaction as each write.
import { randomUUID } from 'node:crypto';
import { existsSync } from 'node:fs';
import { type Changelog, FencedError } from '../binder.ts';
import type { Broker } from './broker.ts';
import { type Layout, removeStore, Store } from './store.ts';

const MAX_RECORD_BYTES = 1024 * 1024;
/** Reads go in steps of this many records, so that none holds much memory. */
const STEP = 16;

const LAYOUT: Layout = {
  schema: `CREATE TABLE records (id INTEGER PRIMARY KEY AUTOINCREMENT, body BLOB NOT NULL);
    CREATE TABLE owner (name TEXT NOT NULL); INSERT INTO owner VALUES ('')`,
  creation: ['page_size = 16384', 'auto_vacuum = INCREMENTAL'],
};

const pathOf = (broker: Broker, name: string) => `${broker.pathOf('state', name, 'changelog')}.db`;

export async function openChangelog(broker: Broker, name: string): Promise<Changelog> {
  const closed = new AbortController();
  const retry = <T>(step: () => T) => broker.retries.whileLockedOrFull(step, closed.signal);
  const opening = <T>(step: () => T) => broker.retries.whileLockedOrFull(step, broker.closed.signal);
  const store = await opening(() => new Store(pathOf(broker, name), LAYOUT));
  const owner = randomUUID();
  await opening(() => store.write(() => store.run('UPDATE owner SET name = ?', owner)));

  const asOwner = <T>(work: () => T) =>
    retry(() =>
      store.write(() => {
        if (!store.get('SELECT 1 FROM owner WHERE name = ?', owner)) throw new FencedError(name);
        return work();
      }),
    );
  return {
    maxRecordBytes: MAX_RECORD_BYTES,
    append: (records) =>
      asOwner(() => {
        for (const body of records) store.run('INSERT INTO records (body) VALUES (?)', body);
        return String(store.get<{ id: number }>('SELECT last_insert_rowid() AS id')!.id - records.length + 1);
      }),
    async truncate(position) {
      await asOwner(() => {
        store.run('DELETE FROM records WHERE id < ?', Number(position));
        // Free pages are used again. They go back to the disk only when the state has shrunk a lot.
        if (store.pragma('freelist_count') > Math.max(4096, 0.9 * store.pragma('page_count'))) store.vacuum();
      });
    },
    async close() {
      closed.abort(new Error(`The state "${name}" is closed.`));
      store.close();
    },
  };
}

export async function* readChangelog(broker: Broker, name: string, from = '0'): AsyncIterable<Buffer> {
  const { retries } = broker;
  const open = () => (existsSync(pathOf(broker, name)) ? new Store(pathOf(broker, name), LAYOUT) : undefined);
  const store = await retries.whileLocked(open);
  if (!store) return;
  try {
    for (let next = Number(from); ;) {
      const rows = await retries.whileLocked(() =>
        store.all<{ id: number; body: Buffer }>(`SELECT * FROM records WHERE id >= ? LIMIT ${STEP}`, next),
      );
      if (rows.length === 0) return;
      for (const { body } of rows) yield body;
      next = rows.at(-1)!.id + 1;
    }
  } finally {
    store.close();
  }
}

export async function removeChangelog(broker: Broker, name: string): Promise<void> {
  const path = await broker.retries.whileLocked(() => pathOf(broker, name));
  // An owner that has the file open could otherwise go on writing to it.
  if (existsSync(path)) await (await openChangelog(broker, name)).close();
  removeStore(path);
}
