// What the source keeps in its state: its position in the log, and how far each table is copied.
import type { State } from '../../../sdk/index.ts';
import type { ListedTable, Slot } from '../../../connectors/cdc/index.ts';

const POSITION = 'position';
const TABLE = 'table ';

export interface StoredPosition {
  /** After the last transaction that is sent whole. */
  position: string;
  slot?: Slot;
  /** Of the next one, how many changes are sent, by table. */
  part?: { transaction: string; sent: [table: string, count: number][] };
}

export interface TableProgress {
  /** `ListedTable.version`, with the key. It is null once the table is gone or replaced. */
  version: string | null;
  columns: string[];
  columnIds?: number[];
  /** Names, as of dropped and renamed columns, under which a replica may have other values than the table. */
  outdatedNames?: string[];
  /** Absent once the copy is done. */
  copy?: {
    /** Where the next chunk starts. */
    from?: unknown;
    /** Of a table that is read whole: how many rows are sent, and their digest. */
    sent?: { rows: number; digest: string };
    /** Rows that are no longer there may have been sent, so a truncation must come first. */
    truncates?: boolean;
    /** The log may still have changes with the earlier columns, which must come first. */
    awaitsLog?: boolean;
  };
  /** For a table that was copied whole: the transactions that the copy has already, until the log is past them. */
  snapshot?: { includes: string; until: string };
}

const versionOf = ({ version, key }: ListedTable) => JSON.stringify([version, key]);

/** What is to be done about a table as it is now. */
function progressOf(table: ListedTable, known: TableProgress | undefined, copies: boolean): TableProgress {
  const columns = table.columns?.map(([name]) => name) ?? [];
  const earlier = new Set([...(known?.outdatedNames ?? []), ...(known?.columns ?? [])]);
  const outdatedNames = [...earlier].filter((name) => !columns.includes(name));
  const now = { version: versionOf(table), columns, columnIds: table.columnIds, outdatedNames };
  if (!copies) return now;
  if (!known) return { ...now, copy: {} };
  if (known.version !== now.version) return { ...now, copy: { truncates: true } };
  const mayBeRenamed = known.columns.some((name) => !columns.includes(name));
  // The log does not have the values that existing rows get for a new column, or for one that takes another's name.
  const hasUnloggedValues = columns.some((name, at) => {
    if (known.outdatedNames?.includes(name)) return true;
    const was = known.columns.indexOf(name);
    if (was >= 0) return known.columnIds?.[was] !== table.columnIds?.[at];
    return mayBeRenamed || table.filledColumns.includes(name);
  });
  if (!hasUnloggedValues) return { ...known, ...now };
  return { ...now, copy: { truncates: known.copy?.truncates || !table.isChunked, awaitsLog: true } };
}

/** Changes are kept here until `store`, which is called together with the commit of their events. */
export class Progress {
  readonly tables = new Map<string, TableProgress>();
  readonly stored: StoredPosition | undefined;
  readonly #state: State;
  readonly #changed = new Set<string>();

  constructor(state: State) {
    this.#state = state;
    this.stored = state.get<StoredPosition>(POSITION);
    for (const name of state.keys())
      if (name.startsWith(TABLE)) this.tables.set(name.slice(TABLE.length), state.get<TableProgress>(name)!);
  }

  get hasChanges(): boolean {
    return this.#changed.size > 0;
  }

  update(id: string, changes: Partial<TableProgress>): void {
    const known = this.tables.get(id);
    if (known) this.#set(id, { ...known, ...changes });
  }

  /** Takes in the names of columns as a statement has them, in any letter case. */
  outdate(id: string, names: string[]): void {
    const { columns = [], outdatedNames = [] } = this.tables.get(id) ?? {};
    const spelled = names.map(
      (name) => columns.find((each) => each.toLowerCase() === name.toLowerCase()) ?? name,
    );
    this.update(id, { outdatedNames: [...outdatedNames, ...spelled] });
  }

  /** Takes in the tables that the database has now. */
  list(tables: ListedTable[], copies: boolean): void {
    for (const table of tables) this.#set(table.id, progressOf(table, this.tables.get(table.id), copies));
    const listed = new Set(tables.map(({ id }) => id));
    for (const id of this.tables.keys())
      if (!listed.has(id)) this.update(id, { version: null, copy: undefined });
  }

  store(position: StoredPosition): void {
    this.#state.set(POSITION, position);
    for (const id of this.#changed) this.#state.set(TABLE + id, this.tables.get(id));
    this.#changed.clear();
  }

  #set(id: string, progress: TableProgress): void {
    const known = this.tables.get(id);
    this.tables.set(id, progress);
    if (JSON.stringify(known) !== JSON.stringify(progress)) this.#changed.add(id);
  }
}
