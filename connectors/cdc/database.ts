// What change capture needs of a database. postgres/, mysql/ and mongodb/ implement it, and each is loaded on first use.

/** Which tables or collections to capture. A namespace is a schema in PostgreSQL, and a database elsewhere. */
export interface TableSelection {
  includes: (namespace: string, name: string) => boolean;
  /** Tables that were asked for by name, as `namespace.name`. They must exist and be fit for capture. */
  named: string[];
  /** The only namespaces that can have included tables, where that is known. */
  namespaces?: string[];
}

/** Where and what to capture. */
export interface CaptureSettings {
  url: string;
  username?: string;
  password?: string;
  /** Is given the namespace that a table without one is in, if the URL has any. */
  select: (defaultNamespace: string | undefined) => TableSelection;
  /** Tells this reader apart from others on the server. It has only lower-case letters, digits and `_`. */
  reader: string;
  /** PostgreSQL's slot and publication, in place of ones that are named after `reader`. */
  slot?: string;
  publication?: string;
  /** Never create or alter `publication`, and report the tables that it lacks. */
  isPublicationFixed?: boolean;
  /** Leave nothing on the server once the connection ends. */
  isTemporary?: boolean;
}

/** A table or collection, in the shape that it had at some change. */
export interface CapturedTable {
  /** `namespace.name`. */
  id: string;
  name: string;
  /** The columns of its primary key, or none. */
  key: string[];
  /** The name and the declared type of each column. A collection has none. */
  columns?: [name: string, type: string][];
  /** The fields of an event's `source` that say which table this is. */
  source: Record<string, string>;
}

/** A table as it is now. */
export interface ListedTable extends CapturedTable {
  /** Changes when another table takes its name, or its changes were not logged for a time. */
  version: string;
  /** The columns that have a value in existing rows as soon as they are added. */
  filledColumns: string[];
  /** In the order of `columns`, if the database has ids that a column keeps when it is renamed. */
  columnIds?: number[];
  /** Whether it can be read in the order of its key, a chunk at a time. */
  isChunked: boolean;
}

/** One row, and its key, as JSON. Equal keys have the same text in the copy and in the log. */
export interface CapturedRow {
  key: string | undefined;
  json: string;
}

/** An insert (`c`), an update, a delete, a truncation, or a row that was read by the copy. */
export interface Change {
  op: 'c' | 'u' | 'd' | 't' | 'r';
  table: CapturedTable;
  /** The key and the rows are JSON. */
  key?: string;
  before?: string;
  after?: string;
  /** Set if an update changes the key. */
  oldKey?: string;
  /** Set if `after` lacks columns that did not change. Gives the row with their present values, if it still exists. */
  complete?: () => Promise<string>;
  /** When it was committed, in milliseconds since 1970. */
  time: number;
  transaction?: string;
  /** Further fields for an event's `source`, as JSON with a comma before each. */
  place: string;
}

/** What the log holds, in the order of commits. */
export type LogEntry =
  | Change
  /** Reading can resume here. Every transaction is followed by one. */
  | { op: 'position'; position: string }
  /** The table has lost or gained rows in a way that the log does not spell out. */
  | { op: 'replaced'; id: string }
  /** These columns were dropped, renamed or added with a default. Only a database without `columnIds` says so. */
  | { op: 'outdated'; id: string; columns: string[] };

/** Rows in the order of their keys. */
export interface Chunk {
  table: CapturedTable;
  rows: CapturedRow[];
  /** Where the next chunk starts, as a JSON value. Undefined at the table's end. */
  next: unknown;
}

/** A whole table, as of one moment. */
export interface TableSnapshot {
  table: CapturedTable;
  pages: AsyncIterable<CapturedRow[]>;
  /** Says which transactions the rows include. See `snapshotIncludes`. */
  includes: string;
  /** None of those transactions is past this position. */
  until: string;
}

/** What makes a database keep its log for us. */
export interface Slot {
  name: string;
  /** The database's address, without a password. */
  database: string;
}

/**
 * One session of capture. Make one call at a time. After an error, close it and open another.
 *
 * A read of rows sees every transaction that `read` has given. If it cannot be sure of that yet, it gives undefined.
 */
export interface CapturedDatabase {
  /** Also makes sure that their changes are logged. `problems` are about tables that had to be left out. */
  tables(): Promise<{ tables: ListedTable[]; problems: string[] }>;
  /** Starts to read the log, at its end if no position is given. Fails if the log no longer reaches back that far. */
  start(position: string | undefined): Promise<string>;
  /** The next entries, or none if the time passes first. */
  read(waitMs: number): Promise<LogEntry[]>;
  /** The position after the last commit. */
  end(): Promise<string>;
  hasReached(position: string, other: string): boolean;
  readChunk(table: ListedTable, from: unknown, limit: number): Promise<Chunk | undefined>;
  /** For a database with tables that are not `isChunked`. */
  readSnapshot?(table: ListedTable): Promise<TableSnapshot | undefined>;
  snapshotIncludes?(includes: string, transaction: string): boolean;
  /** For a database that keeps its log for us: lets it free what is before the position. */
  confirm?(position: string): void;
  /** With `isBusy` it connects anew, and so may be called while another call is under way. */
  retainedBytes?(isBusy?: boolean): Promise<number>;
  readonly slot?: Slot;
  /** Creates `slot` as a copy of another of the same database, unless it exists. */
  copySlot?(from: string): Promise<void>;
  dropSlot?(name: string): Promise<void>;
  /** Also fails a call that is under way. */
  close(): Promise<void>;
}

/** What each database's folder exports. */
export interface CaptureDriver {
  open(settings: CaptureSettings): Promise<CapturedDatabase>;
  /** Removes what capture keeps on the server. */
  remove?(settings: CaptureSettings): Promise<void>;
}
