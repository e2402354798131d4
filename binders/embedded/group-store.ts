// Each group's readers and positions. They have a file of their own, so that reading never takes the producers'
// write lock. A cursor is the first position of a sequence that has never been delivered. A claim is a range that
// was delivered and not yet acknowledged. When its reader leaves, another reader can take it.
import type { Group } from '../../core/link.ts';
import type { Reader, Retention } from '../binder.ts';
import type { Sequence, Range } from './log.ts';
import { type Layout, Store } from './store.ts';

/** A power cut may undo the last claims and acknowledgements, which only repeats records. */
const WITHOUT_FSYNC = 'synchronous = NORMAL';

const LAYOUT: Layout = {
  schema: `
    CREATE TABLE groups (name TEXT PRIMARY KEY, partitions INTEGER) WITHOUT ROWID;
    CREATE TABLE readers (
      seniority INTEGER PRIMARY KEY, id TEXT NOT NULL, "index" INTEGER NOT NULL, count INTEGER NOT NULL,
      group_name TEXT NOT NULL REFERENCES groups ON DELETE CASCADE);
    CREATE TABLE cursors (
      group_name TEXT REFERENCES groups ON DELETE CASCADE, lane INTEGER, position INTEGER NOT NULL,
      PRIMARY KEY (group_name, lane)) WITHOUT ROWID;
    CREATE TABLE claims (
      group_name TEXT REFERENCES groups ON DELETE CASCADE, lane INTEGER, first INTEGER,
      records INTEGER NOT NULL, messages INTEGER NOT NULL, bytes INTEGER NOT NULL, reader TEXT,
      PRIMARY KEY (group_name, lane, first)) WITHOUT ROWID`,
  tuning: ['foreign_keys = ON'],
};

export interface Member extends Reader {
  id: string;
}

export interface Claim extends Range {
  reader: string | null;
}

export class GroupStore {
  readonly store: Store;

  constructor(path: string) {
    this.store = new Store(path, LAYOUT);
    this.store.pragma(WITHOUT_FSYNC);
  }

  /** Makes this write, and all before it, survive a power cut. */
  writeDurably<T>(work: () => T): T {
    this.store.pragma('synchronous = FULL');
    try {
      return this.store.write(work);
    } finally {
      this.store.pragma(WITHOUT_FSYNC);
    }
  }

  findGroup(name: string): { partitions: number | null } | undefined {
    return this.store.get('SELECT partitions FROM groups WHERE name = ?', name);
  }

  countGroups(): number {
    return this.store.get<{ n: number }>('SELECT count(*) AS n FROM groups')!.n;
  }

  saveGroup({ name, partitions }: Group): void {
    this.store.run(
      'INSERT INTO groups VALUES (?, ?) ON CONFLICT DO UPDATE SET partitions = excluded.partitions',
      name,
      partitions ?? null,
    );
  }

  removeGroup(name: string): void {
    this.store.run('DELETE FROM groups WHERE name = ?', name);
  }

  /** Counts the first `records` of each sequence as acknowledged. */
  skipTo(group: string, sequences: readonly Sequence[]): void {
    this.store.run('DELETE FROM claims WHERE group_name = ?', group);
    for (const { id, records } of sequences)
      this.store.run('REPLACE INTO cursors VALUES (?, ?, ?)', group, id, records);
  }

  /** By sequence id. A sequence without a cursor is read from its oldest record. */
  cursors(group: string): Map<number, number> {
    const rows = this.store.all<{ sequence: number; position: number }>(
      'SELECT lane AS sequence, position FROM cursors WHERE group_name = ?',
      group,
    );
    return new Map(rows.map(({ sequence, position }) => [sequence, position]));
  }

  /** Oldest first within each sequence. */
  claims(group: string, exceptReader = ''): Claim[] {
    return this.store.all(
      `SELECT lane AS sequence, first, records, messages, bytes, reader FROM claims
       WHERE group_name = ? AND reader IS NOT ? ORDER BY lane, first`,
      group,
      exceptReader,
    );
  }

  claim(group: string, reader: string, { sequence, first, records, messages, bytes }: Range): void {
    this.store.run(
      'REPLACE INTO claims VALUES (?, ?, ?, ?, ?, ?, ?)',
      [group, sequence, first],
      [records, messages, bytes, reader],
    );
    this.store.run(
      'INSERT INTO cursors VALUES (?, ?, ?) ON CONFLICT DO UPDATE SET position = max(position, excluded.position)',
      [group, sequence, first + records],
    );
  }

  acknowledge(group: string, reader: string, ranges: readonly Range[]): void {
    for (const { sequence, first } of ranges) {
      this.store.run('DELETE FROM claims WHERE group_name = ? AND lane = ? AND first = ? AND reader = ?', [
        group,
        sequence,
        first,
        reader,
      ]);
    }
  }

  /** The first position that some group has not acknowledged. Zero while the sequence has no group. */
  lowWatermark({ id, onlyFor }: Pick<Sequence, 'id' | 'onlyFor'>): number {
    const { position } = this.store.get<{ position: number | null }>(
      `SELECT min(coalesce(
         (SELECT min(first) FROM claims WHERE group_name = name AND lane = @id),
         (SELECT position FROM cursors WHERE group_name = name AND lane = @id), 0)) AS position
       FROM groups WHERE @onlyFor IS NULL OR name = @onlyFor`,
      { id, onlyFor },
    )!;
    return position ?? 0;
  }

  /** The group's first position that is not acknowledged. */
  positionOf(group: string, sequence: number): number {
    return this.lowWatermark({ id: sequence, onlyFor: group });
  }

  /** Everything from the position on is delivered again. It must not be after `positionOf`. */
  moveBack(group: string, sequence: number, position: number): void {
    this.store.run('DELETE FROM claims WHERE group_name = ? AND lane = ?', group, sequence);
    this.store.run('REPLACE INTO cursors VALUES (?, ?, ?)', group, sequence, position);
  }

  /** Its table is made only when it is needed, so that the file stays as version 0.1.0 reads and writes it. */
  retention(): Retention | undefined {
    if (!this.store.get("SELECT 1 FROM sqlite_schema WHERE name = 'retention'")) return undefined;
    return this.store.get('SELECT ms, max_bytes AS maxBytes FROM retention');
  }

  /** Call it within a write. */
  saveRetention(retention: Retention | undefined): void {
    this.store.run('CREATE TABLE IF NOT EXISTS retention (ms INTEGER NOT NULL, max_bytes INTEGER NOT NULL)');
    this.store.run('DELETE FROM retention');
    if (retention) this.store.run('INSERT INTO retention VALUES (?, ?)', retention.ms, retention.maxBytes);
  }

  /** Oldest first. */
  members(group: string): Member[] {
    return this.store.all(
      'SELECT id, "index", count FROM readers WHERE group_name = ? ORDER BY seniority',
      group,
    );
  }

  join(group: string, { id, index, count }: Member): void {
    this.store.run('INSERT INTO readers VALUES (NULL, ?, ?, ?, ?)', id, index, count, group);
  }

  leave(reader: string): void {
    this.store.run('DELETE FROM readers WHERE id = ?', reader);
    this.store.run('UPDATE claims SET reader = NULL WHERE reader = ?', reader);
  }
}
