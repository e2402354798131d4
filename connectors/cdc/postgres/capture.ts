// Change capture from PostgreSQL 13 and later, by logical replication.
import type { Pgoutput } from 'pg-logical-replication';
import { retry } from '../../../core/retry.ts';
import { identifier } from '../../../dsl/sql.ts';
import { connect } from '../../sql/postgres.ts';
import { describeSqlAddress } from '../../sql/url.ts';
import type {
  CapturedDatabase,
  CaptureSettings,
  Change,
  ListedTable,
  LogEntry,
  TableSelection,
} from '../database.ts';
import { usableTables } from '../errors.ts';
import { RowShape, serverOf, Session } from '../sql.ts';
import {
  capturedTable,
  type CatalogTable,
  ColumnTypes,
  describeTables,
  findTables,
  problemOf,
  quotedName,
} from './catalog.ts';
import { lsnOf, type RowMessage, SESSION_SETTINGS, type Tuple, WalStream } from './pgoutput.ts';
import {
  checkServer,
  copySlot,
  dropPublication,
  dropSlot,
  notPublished,
  openSlot,
  publish,
} from './publication.ts';
import { snapshotIncludes, Visibility } from './visibility.ts';

type PostgresSession = Session<Awaited<ReturnType<typeof connect>>>;

const AS_TEXT = { getTypeParser: () => (text: string) => text };
const SOON = { initialDelayMs: 1, multiplier: 2, maxDelayMs: 500 };

class NotVisibleYet extends Error {}

const namesOf = (shape: RowShape, places: number[]) =>
  places.map((at) => identifier(shape.columns[at]!.name)).join();
const placeholders = (values: unknown[]) => values.map((_, at) => `$${at + 1}`).join();

/** A table that inherits from this one is a table of its own, and a partition is not. */
function selectAll(table: CatalogTable, shape: RowShape): string {
  const names = shape.columns.map(({ name }) => identifier(name));
  return `select ${names.join()} from ${table.isPartitioned ? '' : 'only '}${quotedName(table)}`;
}

class PostgresCapture implements CapturedDatabase {
  readonly #session: PostgresSession;
  readonly #settings: CaptureSettings;
  readonly #account: { user: string; db: string };
  readonly #selection: TableSelection;
  readonly #stream: WalStream;
  readonly #types: ColumnTypes;
  readonly #visibility: Visibility;
  readonly #slot: string;
  readonly #publication: string;
  /** Of the tables that are selected, by the id that the log has for each. */
  readonly #relations = new Map<number, RowShape>();
  #oids = new Map<string, number>();
  #transaction: { transaction: string; time: number } | undefined;
  #position = 0;

  constructor(session: PostgresSession, settings: CaptureSettings, account: { user: string; db: string }) {
    this.#session = session;
    this.#settings = settings;
    this.#account = account;
    this.#selection = settings.select(session.server.schema ?? 'public');
    this.#stream = new WalStream(session.server);
    this.#types = new ColumnTypes(session);
    this.#visibility = new Visibility(session);
    this.#slot = settings.slot ?? settings.reader;
    this.#publication = settings.publication ?? settings.reader;
  }

  async tables() {
    const found = (await findTables(this.#session, this.#selection)).map((table) => ({
      ...table,
      id: `${table.schema}.${table.name}`,
      problem: problemOf(table, this.#account.user),
    }));
    const entries = await publish(
      this.#session,
      this.#publication,
      usableTables(found, this.#selection).tables,
      this.#settings,
    );
    for (const table of this.#settings.isPublicationFixed ? found : [])
      if (!entries.has(table.oid)) table.problem ??= notPublished(this.#publication, table);
    const { tables: usable, problems } = usableTables(found, this.#selection);
    this.#oids = new Map(usable.map(({ id, oid }) => [id, oid]));
    // This forgets the transactions that have become visible, which would pile up while nothing is copied.
    await this.#visibility.snapshot();
    const tables: ListedTable[] = [];
    for (const table of usable) {
      tables.push({
        ...(await this.#shapeOf(table)).table,
        version: `${table.oid} ${entries.get(table.oid)}`,
        filledColumns: (table.columns ?? []).filter(({ isFilled }) => isFilled).map(({ name }) => name),
        columnIds: table.columns?.map(({ id }) => id),
        isChunked: table.key !== null,
      });
    }
    return { tables, problems };
  }

  async start(stored: string | undefined): Promise<string> {
    const isTemporary = this.#settings.isTemporary && !this.#settings.slot && stored === undefined;
    const position = isTemporary ? undefined : await openSlot(this.#session, this.#slot, stored);
    const started = await this.#stream.start({ slot: this.#slot, publication: this.#publication, position });
    this.#position = lsnOf(started);
    return started;
  }

  async read(waitMs: number): Promise<LogEntry[]> {
    const entries: LogEntry[] = [];
    const reach = (position: string) => {
      if (lsnOf(position) <= this.#position) return;
      this.#position = lsnOf(position);
      entries.push({ op: 'position', position });
    };
    for (const message of (await this.#stream.queue.take(waitMs))!) {
      if (message.tag === 'row') {
        const shape = this.#relations.get(message.relationOid);
        if (shape) entries.push(this.#changeOf(message, shape));
      } else if (message.tag === 'begin') {
        const time = Math.floor(Number(message.commitTime) / 1000);
        this.#transaction = { transaction: String(message.xid >>> 0), time };
        this.#visibility.logged(this.#transaction.transaction);
      } else if (message.tag === 'commit') {
        this.#transaction = undefined;
        reach(message.commitEndLsn!);
      } else if (message.tag === 'keepalive') {
        // The server has sent every commit before this, which lets the slot move while our tables are idle.
        if (!this.#transaction) reach(message.lsn);
      } else if (message.tag === 'relation') await this.#learn(message);
      else if (message.tag === 'truncate') {
        for (const { relationOid } of message.relations) {
          const change = this.#relations.get(relationOid)?.change('t', undefined, undefined, this.#origin());
          if (change) entries.push(change);
        }
      }
    }
    return entries;
  }

  async end(): Promise<string> {
    const end = await this.#session.text('select pg_current_wal_flush_lsn()');
    if (lsnOf(end) > this.#position) this.#stream.report(true);
    return end;
  }

  hasReached = (position: string, other: string) => lsnOf(position) >= lsnOf(other);
  snapshotIncludes = snapshotIncludes;
  confirm = (position: string) => this.#stream.confirm(position);
  copySlot = (from: string) => copySlot(this.#session, from, this.#slot);
  dropSlot = (name: string) => dropSlot(this.#session, name);

  async readChunk(listed: ListedTable, from: unknown, limit: number) {
    const table = await this.#readable(listed);
    if (!table?.key || !(await this.#visibility.snapshot())) return undefined;
    const shape = await this.#shapeOf(table);
    const [keys, last] = [namesOf(shape, shape.keys), (from ?? []) as string[]];
    const where = last.length > 0 ? ` where (${keys}) > (${placeholders(last)})` : '';
    const rows = await this.#select(
      `${selectAll(table, shape)}${where} order by ${keys} limit ${limit}`,
      last,
    );
    const next = rows.length < limit ? undefined : shape.keys.map((at) => rows.at(-1)![at]);
    return { table: shape.table, rows: rows.map((row) => shape.row(row)), next };
  }

  async readSnapshot(listed: ListedTable) {
    const table = await this.#readable(listed);
    if (!table) return undefined;
    const shape = await this.#shapeOf(table);
    await this.#session.run('begin isolation level repeatable read read only');
    // A copy that is resumed must get the rows in the same order.
    await this.#session.run('set local synchronize_seqscans = off');
    await this.#session.run('set local max_parallel_workers_per_gather = 0');
    // The lock of a plain query, taken before the snapshot: a later TRUNCATE or rewrite would show us an empty table.
    await this.#session.run(`lock table ${quotedName(table)} in access share mode`);
    const includes = await this.#visibility.snapshot();
    if (!includes) {
      await this.#session.run('rollback');
      return undefined;
    }
    const until = await this.#session.text('select pg_current_wal_insert_lsn()');
    return {
      table: shape.table,
      pages: this.#session.pages(selectAll(table, shape), shape),
      includes,
      until,
    };
  }

  get slot() {
    return { name: this.#slot, database: describeSqlAddress(this.#session.server) };
  }

  async retainedBytes(isBusy = false): Promise<number> {
    const sql = 'select pg_current_wal_lsn() - restart_lsn from pg_replication_slots where slot_name = $1';
    const session = isBusy ? await Session.open(this.#session.server, connect) : this.#session;
    try {
      return Number(await session.text(sql, this.#slot));
    } finally {
      if (isBusy) await session.close();
    }
  }

  async close(): Promise<void> {
    this.#stream.close();
    await this.#session.close();
  }

  #select(text: string, values: unknown[]): Promise<Tuple[]> {
    const query = { text, values, rowMode: 'array' as const, types: AS_TEXT };
    return this.#session.use(async ({ client }) => (await client.query<Tuple>(query)).rows);
  }

  /** The table as it is now, unless it is gone or cannot be read yet. */
  async #readable({ id, version }: ListedTable): Promise<CatalogTable | undefined> {
    const oid = this.#oids.get(id)!;
    const [table] = await describeTables(this.#session, [oid]);
    return table && (await this.#visibility.haveEarlierWritersEnded(oid, version)) ? table : undefined;
  }

  async #shapeOf({ schema, name, key, columns }: CatalogTable): Promise<RowShape> {
    const described = await this.#types.describe(columns ?? []);
    return new RowShape(capturedTable(this.#account.db, schema, name, key ?? []), described);
  }

  /** The log describes a table before its first change, and again when its columns have changed. */
  async #learn({
    relationOid,
    schema,
    name,
    columns,
    keyColumns,
    replicaIdentity,
  }: Pgoutput.MessageRelation) {
    if (!this.#selection.includes(schema, name)) return void this.#relations.delete(relationOid);
    const present = (await describeTables(this.#session, [relationOid >>> 0]))[0]?.key ?? [];
    // With the identity FULL, the log calls every column a key. Otherwise it lacks only their order.
    const isFull = replicaIdentity === 'full';
    const fits =
      present.every((key) => keyColumns.includes(key)) && (isFull || present.length === keyColumns.length);
    const table = capturedTable(this.#account.db, schema, name, fits ? present : isFull ? [] : keyColumns);
    this.#relations.set(relationOid, new RowShape(table, await this.#types.describe(columns)));
  }

  #origin(lsn?: string) {
    const { transaction, time } = this.#transaction!;
    return { transaction, time, place: `,"txId":${transaction},"lsn":${lsn ? lsnOf(lsn) : this.#position}` };
  }

  #changeOf({ op, old, new: row, isKeyOnly, lsn, relationOid }: RowMessage, shape: RowShape): Change {
    const before = isKeyOnly ? old!.map((value, at) => (shape.keys.includes(at) ? value : undefined)) : old;
    // A large value is never null. A partition that logs only its key gives null for it, if the table's identity is FULL.
    const after = row?.includes(undefined)
      ? row.map((value, at) => (value === undefined ? (before?.[at] ?? undefined) : value))
      : row;
    const change = shape.change(op, before, after, this.#origin(lsn));
    if (after?.includes(undefined)) change.complete = () => this.#completed(after, shape, relationOid >>> 0);
    return change;
  }

  /** A value may be newer than the change. Then the change that set it is still to come, so the end result is the same. */
  async #completed(row: Tuple, shape: RowShape, oid: number): Promise<string> {
    await retry(
      async () => {
        if (!(await this.#visibility.snapshot())) throw new NotVisibleYet();
      },
      { when: (error) => error instanceof NotVisibleYet, backoff: SOON },
    );
    const [table] = await describeTables(this.#session, [oid]);
    const exists = (at: number) => table?.columns?.some(({ name }) => name === shape.columns[at]!.name);
    const missing = row.flatMap((value, at) => (value === undefined && exists(at) ? at : []));
    if (missing.length === 0 || shape.keys.length === 0 || !shape.keys.every(exists)) return shape.json(row);
    const key = shape.keys.map((at) => row[at]);
    const [found] = await this.#select(
      `select ${namesOf(shape, missing)} from ${table!.isPartitioned ? '' : 'only '}${quotedName(table!)}
        where (${namesOf(shape, shape.keys)}) = (${placeholders(key)})`,
      key,
    );
    return shape.json(row.map((value, at) => (missing.includes(at) ? found?.[missing.indexOf(at)] : value)));
  }
}

export async function open(settings: CaptureSettings): Promise<CapturedDatabase> {
  const session = await Session.open(serverOf(settings), connect);
  try {
    await session.use((connection) => connection.script(SESSION_SETTINGS));
    return new PostgresCapture(session, settings, await checkServer(session));
  } catch (error) {
    await session.close();
    throw error;
  }
}

export async function remove(settings: CaptureSettings): Promise<void> {
  const session = await Session.open(serverOf(settings), connect);
  try {
    await dropSlot(session, settings.slot ?? settings.reader);
    if (!settings.publication) await dropPublication(session, settings.reader);
  } finally {
    await session.close();
  }
}
