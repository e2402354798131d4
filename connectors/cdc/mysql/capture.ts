// Change capture from MySQL 8 and MariaDB 10.5 and later, by the binary log.
import mysql from 'mysql2';
import { identifier } from '../../../dsl/sql.ts';
import type { SqlValue } from '../../sql/connection.ts';
import { connect } from '../../sql/mysql.ts';
import type { CapturedDatabase, CaptureSettings, ListedTable, TableSelection } from '../database.ts';
import { notSetUp, usableTables } from '../errors.ts';
import { type RowShape, serverOf, Session } from '../sql.ts';
import { ACCESS_DENIED, readBinlog } from './binlog.ts';
import {
  checkServer,
  describeTables,
  findTables,
  mayNotReadLog,
  quotedName,
  type Server,
} from './catalog.ts';
import { EventReader } from './events.ts';
import { hasReached, includesGtid } from './gtids.ts';
import { NUMBER, selected } from './values.ts';

/** These sort in another order than they compare, or do not come back from their text as they were. */
const UNORDERED = /^(enum|set|bit|float|double)/;
const [DATABASE_DENIED, LOCK_TIMEOUT] = [1044, 1205];
const BYTES = 'base64';
const ATTEMPTS_WITHOUT_LOCK = 50;
/** If more than this is logged while a snapshot opens, another is tried. */
const MAX_EVENTS_READ = 2000;

const errnoOf = (error: unknown) => ((error as Error).cause as { errno?: number } | undefined)?.errno;
const selectAll = ({ table, columns }: RowShape) =>
  `select ${columns.map(selected).join()} from ${quotedName(table)}`;

/** `(a, b) > (?, ?)` is spelled out, since MySQL would not use the index for it. */
function keysAfter({ columns, keys }: RowShape, last: (string | { [BYTES]: string })[]) {
  const values: SqlValue[] = [];
  const compare = (at: number, operator: string) => {
    const [{ name, type }, value] = [columns[keys[at]!]!, last[at]!];
    // A number that is bound as text may be compared as a double.
    const isNumber = typeof value === 'string' && NUMBER.test(type) && /^-?\d+(\.\d+)?$/.test(value);
    if (!isNumber) values.push(typeof value === 'string' ? value : Buffer.from(value[BYTES], BYTES));
    return `${identifier(name, 'mysql')} ${operator} ${isNumber ? value : '?'}`;
  };
  const cases = keys.map((_, at) =>
    keys
      .slice(0, at + 1)
      .map((__, each) => compare(each, each < at ? '=' : '>'))
      .join(' and '),
  );
  return { where: ` where ${cases.join(' or ')}`, values };
}

class MysqlCapture implements CapturedDatabase {
  readonly #session: Session;
  readonly #server: Server;
  readonly #reader: string;
  readonly #selection: TableSelection;
  readonly #events: EventReader;
  #binlog: ReturnType<typeof readBinlog> | undefined;
  #isClosed = false;

  constructor(session: Session, server: Server, settings: CaptureSettings) {
    this.#session = session;
    this.#server = server;
    this.#reader = settings.reader;
    this.#selection = settings.select(session.server.database);
    this.#events = new EventReader(session, server, this.#selection);
  }

  async tables() {
    const [, , only = '', ignored = ''] = await this.#logStatus();
    const found = await findTables(this.#session, this.#server, this.#selection, [only, ignored]);
    const { tables: usable, problems } = usableTables(found, this.#selection);
    const tables = usable.map(({ shape: { table, keys, columns }, filledColumns }): ListedTable => {
      const isChunked = keys.length > 0 && !keys.some((at) => UNORDERED.test(columns[at]!.type));
      // The log itself says when a table is replaced.
      return { ...table, version: '', filledColumns, isChunked };
    });
    this.#events.listed = tables;
    this.#events.leftOut = new Set(found.filter(({ problem }) => problem).map(({ id }) => id));
    return { tables, problems };
  }

  async start(stored: string | undefined): Promise<string> {
    const position = stored ?? (await this.end());
    if (this.#isClosed) throw new Error('The connection was closed.');
    this.#events.start(position);
    const source = { position, reader: this.#reader, databases: this.#selection.namespaces };
    this.#binlog = readBinlog(this.#session, this.#server, source);
    return position;
  }

  async read(waitMs: number) {
    return this.#events.read((await this.#binlog!.queue.take(waitMs))!);
  }

  async end(): Promise<string> {
    const variable = this.#server.connector === 'mysql' ? 'gtid_executed' : 'gtid_binlog_pos';
    return (await this.#session.text(`select @@global.${variable}`)).replace(/\s/g, '');
  }

  hasReached = hasReached;
  snapshotIncludes = includesGtid;

  async readChunk(table: ListedTable, from: unknown, limit: number) {
    const shape = await this.#readable(table);
    if (!shape || shape.keys.length === 0) return undefined;
    const { where = '', values = [] } = from ? keysAfter(shape, from as string[]) : {};
    const order = shape.table.key.map((name) => identifier(name, 'mysql')).join();
    const rows = await this.#session.rows(
      `${selectAll(shape)}${where} order by ${order} limit ${limit}`,
      ...values,
    );
    const stored = (value: unknown) =>
      Buffer.isBuffer(value) ? { [BYTES]: value.toString(BYTES) } : String(value);
    const next = rows.length < limit ? undefined : shape.keys.map((at) => stored(rows.at(-1)![at]));
    return { table: shape.table, rows: rows.map((row) => shape.row(row)), next };
  }

  async readSnapshot(table: ListedTable) {
    const shape = await this.#readable(table);
    const position =
      shape && (await (this.#server.connector === 'mysql' ? this.#beginOnMysql(table) : this.#begin()));
    if (!shape || position === undefined) return undefined;
    const pages = this.#session.pages(selectAll(shape), shape);
    return { table: shape.table, pages, includes: position, until: position };
  }

  async close(): Promise<void> {
    if (!this.#isClosed) this.#binlog?.close();
    this.#isClosed = true;
    await this.#session.close();
  }

  /** The table as it is now, unless it is gone, or a query would miss a commit that the log has given. */
  async #readable({ source, name }: ListedTable): Promise<RowShape | undefined> {
    if (!(await this.#isLogVisible())) return undefined;
    return (await describeTables(this.#session, this.#server, source.db!, name)).get(name)?.shape;
  }

  async #isLogVisible(): Promise<boolean> {
    const { position, gtid } = this.#events;
    if (this.#server.connector === 'mysql') {
      const logged = [position, gtid].filter(Boolean).join();
      return (await this.#session.text('select wait_for_executed_gtid_set(?, 1)', logged)) === '0';
    }
    const [file, offset] = await this.#logStatus();
    const committed = await this.#committedPlace();
    return committed.file !== file || committed.offset >= Number(offset);
  }

  /** The log's file, the offset of its end, and its two filters. */
  async #logStatus(): Promise<string[]> {
    const [status = []] = await this.#session.rows(this.#server.showLogStatus).catch((error: unknown) => {
      throw errnoOf(error) === ACCESS_DENIED ? mayNotReadLog(this.#server) : error;
    });
    return status.map((value) => String(value ?? ''));
  }

  /** MariaDB's place in the log after the last commit that queries see, or that the open snapshot does. */
  async #committedPlace() {
    const status = new Map(
      await this.#session.rows<[string, string]>("show status like 'binlog_snapshot_%'"),
    );
    return {
      file: status.get('Binlog_snapshot_file')!,
      offset: Number(status.get('Binlog_snapshot_position')),
    };
  }

  /** Opens a snapshot, and resolves to its position. */
  async #begin(): Promise<string> {
    await this.#session.run('start transaction with consistent snapshot');
    if (this.#server.connector === 'mysql') return this.end();
    const { file, offset } = await this.#committedPlace();
    return this.#session.text('select binlog_gtid_pos(?, ?)', file, offset);
  }

  /** MySQL cannot say where a snapshot is in the log. That does not matter if no change to the table is near it. */
  async #beginOnMysql(table: ListedTable): Promise<string | undefined> {
    const session = this.#session;
    for (let attempt = 0; attempt < ATTEMPTS_WITHOUT_LOCK; attempt++) {
      const start = await this.#logStatus();
      // Transactions that are logged before `start`, but not yet committed.
      const committing = (await session.text('select @@global.gtid_owned')).replace(/#\d+/g, '');
      if ((await session.text('select wait_for_executed_gtid_set(?, 1)', committing)) !== '0') break;
      const position = await this.end();
      await session.run('start transaction with consistent snapshot');
      if (!(await this.#mayHaveChanged(table, start))) return position;
      await session.run('rollback');
    }
    return this.#beginLocked(table);
  }

  /** Whether the log has a change to the table, or any statement, from this place on. */
  async #mayHaveChanged({ id }: ListedTable, [file, offset]: string[]): Promise<boolean> {
    const [lastFile, end] = await this.#logStatus();
    if (lastFile !== file) return true;
    if (end === offset) return false;
    const events = await this.#session.rows(
      `show binlog events in ${mysql.escape(file)} from ${Number(offset)} limit ${MAX_EVENTS_READ}`,
    );
    for (const [, at, type, , , info] of events.map((event) => event.map(String))) {
      if (Number(at) >= Number(end)) return false;
      if (type === 'Table_map' ? info!.endsWith(`(${id})`) : type === 'Query' && info !== 'BEGIN')
        return true;
    }
    return events.length === MAX_EVENTS_READ;
  }

  /** For a table that is written without a pause: its writers are held back while the snapshot is opened. */
  async #beginLocked(table: ListedTable): Promise<string | undefined> {
    const locker = await Session.open(this.#session.server, connect);
    try {
      await locker.run('set lock_wait_timeout = 1');
      await locker.run(`lock tables ${quotedName(table)} read`);
      return await this.#begin();
    } catch (error) {
      if (errnoOf(error) === LOCK_TIMEOUT) return undefined;
      if (errnoOf(error) !== DATABASE_DENIED) throw error;
      throw notSetUp(
        `The table ${table.id} has no key to copy it by and is written without a pause, so it must be locked for a moment.`,
        `Run: GRANT LOCK TABLES ON ${identifier(table.source.db!, 'mysql')}.* TO ${this.#server.account};`,
      );
    } finally {
      await locker.close();
    }
  }
}

export async function open(settings: CaptureSettings): Promise<CapturedDatabase> {
  const session = await Session.open(serverOf(settings), connect);
  try {
    await session.run('set session transaction isolation level repeatable read');
    await session.run('set autocommit = 1, net_write_timeout = 86400');
    return new MysqlCapture(session, await checkServer(session), settings);
  } catch (error) {
    await session.close();
    throw error;
  }
}
