// Turns the events of the binary log into changes and positions.
import type { AnyBinlogEvent, QueryEvent, RowData, TableMapEntry, TableMapEvent } from '@vlasky/zongji';
import type { CapturedTable, LogEntry, TableSelection } from '../database.ts';
import { positionLost } from '../errors.ts';
import { RowShape, type Session } from '../sql.ts';
import type { BinlogItem } from './binlog.ts';
import { capturedTable, describeTables, type Server } from './catalog.ts';
import { positionTracker } from './gtids.ts';
import { effectOf } from './statements.ts';
import { columnOf } from './values.ts';

type RowEvent = Extract<AnyBinlogEvent, { rows: unknown }>;

/** MariaDB's own column for a long unique key. */
const HIDDEN = /^DB_ROW_HASH_\d+$/;
const LOGGED_AS_BYTES = /^(uuid|inet)/;

/** A session may have its own `binlog_row_image`, and the library gives null for a column that is left out. */
function hasAllColumns(event: RowEvent): boolean {
  const { columns_present_bitmap: one, columns_present_bitmap2: other = one } = event as unknown as Record<
    string,
    Buffer
  >;
  for (let at = 0; at < event.numberOfColumns; at++)
    if ((one![at >> 3]! & other![at >> 3]! & (1 << (at & 7))) === 0) return false;
  return true;
}

export class EventReader {
  position = '';
  /** The transaction that is being read, or else the last one. */
  gtid = '';
  /** The tables that the catalog has, and those of them that cannot be captured. */
  listed: CapturedTable[] = [];
  leftOut = new Set<string>();
  readonly #session: Session;
  readonly #server: Server;
  readonly #selection: TableSelection;
  readonly #shapes = new Map<number, RowShape | undefined>();
  /** In this transaction, the count of row events at each table's last change, and at each savepoint. */
  readonly #changedAt = new Map<string, number>();
  readonly #savepoints = new Map<string, number>();
  #rowEvents = 0;
  #positionAfter: (gtid: string) => string = () => '';
  #isInTransaction = false;

  constructor(session: Session, server: Server, selection: TableSelection) {
    this.#session = session;
    this.#server = server;
    this.#selection = selection;
  }

  start(position: string): void {
    this.position = position;
    this.#positionAfter = positionTracker(position, this.#server.connector);
  }

  async read(items: BinlogItem[]): Promise<LogEntry[]> {
    const entries: LogEntry[] = [];
    for (const { event, table } of items) {
      const name = event.getEventName();
      if ('rows' in event) this.#readRows(event, entries);
      else if ('columnTypes' in event) {
        if (!this.#shapes.has(event.tableId))
          this.#shapes.set(event.tableId, await this.#shapeOf(event, table!));
      } else if (name === 'gtid' || name === 'mariadbgtid') {
        this.gtid = event.gtid!;
        // MariaDB logs no BEGIN.
        this.#isInTransaction = 'standalone' in event && !event.standalone;
      } else if (name === 'anonymousgtid')
        throw positionLost('A transaction was logged while gtid_mode was not ON');
      else if (name === 'xid' || name === 'xaprepare') this.#commit(entries);
      else if ('query' in event) this.#readStatement(event, entries);
      // A table's id is only good until the server restarts, which starts a new file.
      else if (name === 'rotate') this.#shapes.clear();
    }
    return entries;
  }

  #commit(entries: LogEntry[]): void {
    this.#isInTransaction = false;
    this.#changedAt.clear();
    this.#savepoints.clear();
    if (this.gtid)
      entries.push({ op: 'position', position: (this.position = this.#positionAfter(this.gtid)) });
  }

  #origin({ timestamp }: AnyBinlogEvent) {
    return { time: timestamp, transaction: this.gtid, place: `,"gtid":"${this.gtid}"` };
  }

  #readRows(event: RowEvent, entries: LogEntry[]): void {
    const shape = this.#shapes.get(event.tableId);
    if (!shape) return;
    if (!hasAllColumns(event))
      throw positionLost(`A change to ${shape.table.id} was logged while binlog_row_image was not FULL`);
    this.#changedAt.set(shape.table.id, ++this.#rowEvents);
    const origin = this.#origin(event);
    // The library gives undefined for the empty value that an enum has in place of an invalid one.
    const valuesOf = (row: RowData) =>
      shape.columns.map(({ name }) => (row[name] === undefined ? '' : row[name]));
    const kind = event.getEventName();
    for (const row of event.rows as RowData[]) {
      if (kind === 'writerows') entries.push(shape.change('c', undefined, valuesOf(row), origin));
      else if (kind === 'deleterows') entries.push(shape.change('d', valuesOf(row), undefined, origin));
      else
        entries.push(
          shape.change('u', valuesOf(row.before as RowData), valuesOf(row.after as RowData), origin),
        );
    }
  }

  #readStatement(event: QueryEvent, entries: LogEntry[]): void {
    const { query, schema } = event;
    if (/^(BEGIN$|XA START)/.test(query)) return void (this.#isInTransaction = true);
    const [, verb, savepoint = ''] = /^(SAVEPOINT|ROLLBACK)(?: TO)?(?: (.+))?$/s.exec(query) ?? [];
    if (verb === 'SAVEPOINT') return void this.#savepoints.set(savepoint.toLowerCase(), this.#rowEvents);
    if (verb === 'ROLLBACK') {
      // Undone changes stay in the log if the transaction has also used a temporary table, or one that cannot roll back.
      const since = this.#savepoints.get(savepoint.toLowerCase()) ?? 0;
      for (const [id, at] of this.#changedAt) if (at > since) entries.push({ op: 'replaced', id });
    }
    if (/^(COMMIT|ROLLBACK)$/.test(query)) return this.#commit(entries);
    const { effect, names = [], columns } = effectOf(query, schema) ?? {};
    const tables = names.flatMap(([db, name]) => {
      const listed = this.#tablesNamed(db, name);
      // A table that is too new to be listed, or gone again, may still have had rows.
      const isUnlisted = effect === 'truncates' && listed.length === 0 && this.#isCaptured(db, name);
      return isUnlisted ? capturedTable(this.#server, db, name, []) : listed;
    });
    for (const table of tables) {
      if (effect === 'writes')
        throw positionLost(`A change to ${table.id} was logged while binlog_format was not ROW`);
      if (effect === 'truncates') entries.push({ op: 't', table, ...this.#origin(event) });
      else
        entries.push(columns ? { op: 'outdated', id: table.id, columns } : { op: 'replaced', id: table.id });
    }
    if (this.#isInTransaction) return;
    this.#shapes.clear();
    this.#commit(entries);
  }

  #isCaptured(db: string, name: string): boolean {
    return this.#selection.includes(db, name) && !this.leftOut.has(`${db}.${name}`);
  }

  #tablesNamed(db: string, name: string): CapturedTable[] {
    const spelled = (text: string) => (this.#server.ignoresCase ? text.toLowerCase() : text);
    return this.listed.filter(
      (table) =>
        spelled(table.source.db!) === spelled(db) && (name === '*' || spelled(table.name) === spelled(name)),
    );
  }

  async #shapeOf(event: TableMapEvent, { columnSchemas }: TableMapEntry): Promise<RowShape | undefined> {
    const { schemaName: db, tableName: name, columnNames, primaryKey = [] } = event;
    if (!this.#isCaptured(db, name)) return undefined;
    if (!columnNames)
      throw positionLost(`A change to ${db}.${name} was logged while binlog_row_metadata was not FULL`);
    const isVague = (type: string) => this.#server.connector === 'mariadb' && /^binary\((4|16)\)/.test(type);
    const present = columnSchemas.some(({ COLUMN_TYPE }) => isVague(COLUMN_TYPE))
      ? (await describeTables(this.#session, this.#server, db, name)).get(name)?.shape.columns
      : undefined;
    const columns = columnSchemas
      .filter(({ COLUMN_NAME }) => !HIDDEN.test(COLUMN_NAME))
      .map(({ COLUMN_NAME: column, COLUMN_TYPE: type }) => {
        const known = isVague(type) ? present?.find((each) => each.name === column) : undefined;
        return known && LOGGED_AS_BYTES.test(known.type) ? known : columnOf(column, type);
      });
    const key = primaryKey.map((at) => columnNames[at]!);
    return new RowShape(capturedTable(this.#server, db, name, key), columns);
  }
}
