// A group's dead letters. They have a file outside the destination's directory, because they outlive it.
import { existsSync } from 'node:fs';
import { setImmediate } from 'node:timers/promises';
import type { Group } from '../../core/link.ts';
import {
  type Batch,
  describeGroup,
  mergeBatches,
  notProvisioned,
  refuseOversize,
  toBatches,
} from '../batch.ts';
import {
  type DeadLetter,
  type DeadLetters,
  MAX_DELIVERY_BYTES,
  type ReplayPartitioner,
  type StoredDeadLetter,
} from '../binder.ts';
import { plain, recordSize } from '../wire.ts';
import type { Broker } from './broker.ts';
import { envelopeOf, fromEnvelope, toRow } from './log.ts';
import { type Layout, Store } from './store.ts';

const LAYOUT: Layout = {
  schema: `CREATE TABLE letters (
    id INTEGER PRIMARY KEY AUTOINCREMENT, stage TEXT NOT NULL, error TEXT NOT NULL, attempts INTEGER NOT NULL,
    failedAt INTEGER NOT NULL, partition INTEGER, envelope TEXT NOT NULL, body BLOB NOT NULL)`,
  creation: ['auto_vacuum = FULL'],
};

interface Row extends Omit<DeadLetter, 'message' | 'partition'> {
  id: number;
  partition: number | null;
  envelope: string;
  body: Buffer;
}

function toDeadLetter({ id, partition, envelope, body, ...origin }: Row): StoredDeadLetter {
  const message = fromEnvelope(envelope, body);
  return { ...origin, id: String(id), partition: partition ?? undefined, message };
}

function insert(store: Store, { message, stage, error, attempts, failedAt, partition }: DeadLetter): void {
  store.run(
    'INSERT INTO letters VALUES (NULL, ?, ?, ?, ?, ?, ?, ?)',
    [stage, error, attempts, failedAt, partition ?? null],
    [envelopeOf(message), message.bytes()],
  );
}

function remove(store: Store, ids?: readonly (string | number)[]): number {
  if (!ids) return store.run('DELETE FROM letters');
  return store.run('DELETE FROM letters WHERE id IN (SELECT value FROM json_each(?))', JSON.stringify(ids));
}

/** Oldest first. A message that fails again during a replay gets a new id, so that replay does not repeat it. */
function storedIds(store: Store, ids?: readonly string[]): number[] {
  const wanted = ids && new Set(ids);
  const stored = store.all<{ id: number }>('SELECT id FROM letters ORDER BY id').map(({ id }) => id);
  return wanted ? stored.filter((id) => wanted.has(String(id))) : stored;
}

/** Reads dead letters from `ids[from]` on, up to the size of one delivery. */
function readPage(store: Store, ids: readonly number[], from: number, partitionOf?: ReplayPartitioner) {
  const batches: Batch[] = [];
  let end = from;
  for (let bytes = 0; end < ids.length && bytes < MAX_DELIVERY_BYTES; end++) {
    const row = store.get<Row>('SELECT * FROM letters WHERE id = ?', ids[end]);
    if (!row) continue;
    const deadLetter = toDeadLetter(row);
    const { message, partition } = deadLetter;
    mergeBatches(batches, toBatches([plain(message)], partitionOf?.(deadLetter) ?? partition));
    bytes += recordSize(message);
  }
  return { batches, end };
}

export function deadLetters(broker: Broker, group: Group): DeadLetters {
  const { retries } = broker;
  const path = () => `${broker.pathOf('dead-letters', group.destination, group.name)}.db`;

  function withStore<T>(work: (store: Store) => T): T {
    const store = new Store(path(), LAYOUT);
    try {
      return work(store);
    } finally {
      store.close();
    }
  }

  /** Gives `otherwise` if the group has no file of dead letters, and does not create one. */
  function ifAny<T>(work: (store: Store) => T, otherwise: T): Promise<T> {
    return retries.whileLocked(() => (existsSync(path()) ? withStore(work) : otherwise));
  }

  return {
    async add(added) {
      if (added.length === 0) return;
      for (const { message } of added) refuseOversize(recordSize(plain(message)));
      const insertAll = (store: Store) => store.write(() => added.forEach((each) => insert(store, each)));
      await retries.whileLockedOrFull(() => withStore(insertAll), broker.closed.signal);
    },
    count: () => ifAny((store) => store.get<{ n: number }>('SELECT count(*) AS n FROM letters')!.n, 0),
    list: ({ offset, limit }) =>
      ifAny(
        (store) =>
          store
            .all<Row>('SELECT * FROM letters ORDER BY id LIMIT ? OFFSET ?', limit, offset)
            .map(toDeadLetter),
        [],
      ),
    async replay(wanted, partitionOf) {
      const ids = await ifAny((store) => storedIds(store, wanted), []);
      if (ids.length === 0) return 0;
      return broker.use(group.destination, { create: false }, async (destination) => {
        let replayed = 0;
        for (let from = 0; from < ids.length;) {
          const { batches, end } = await retries.whileLocked(() =>
            withStore((store) => readPage(store, ids, from, partitionOf)),
          );
          await retries.whileLocked(() => {
            if (!destination.groups.findGroup(group.name)) throw notProvisioned(describeGroup(group));
            destination.append(batches.map(toRow), group.name);
          });
          replayed += await ifAny((store) => remove(store, ids.slice(from, end)), 0);
          from = end;
          await setImmediate();
        }
        return replayed;
      });
    },
    purge: (ids) => ifAny((store) => remove(store, ids), 0),
  };
}
