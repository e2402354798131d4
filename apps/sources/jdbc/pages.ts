// Cuts a query's result into pages that can each be sent, and then marked as sent.
import {
  type Column,
  findColumn,
  refuseRepeatedColumns,
  type Row,
  type RowReader,
  rowWriter,
  type SqlValue,
} from '../../../connectors/sql/index.ts';
import { Spool } from './spool.ts';

const PAGE_ROWS = 1000;
const PAGE_BYTES = 1024 * 1024;
/** A page grows up to this to end where a position does, since a crash repeats the rows after its last one. */
const MAX_PAGE_BYTES = 16 * PAGE_BYTES;
const KEY_NAME = /(^|_)(uuid|id|key|no|UUID|ID|KEY|NO)$|[a-z](Id|ID|Key|No)$/;

export interface Page {
  /** Each row as JSON. */
  payloads: string[];
  /** For each row, the values that the update binds. */
  keys: SqlValue[][];
  /** For each row, its position and what looks like its primary key. Empty without a position. */
  identities: string[];
  /** The position to store once this page is sent: the last one whose rows are all in this page or before it. */
  position?: SqlValue[];
  /** Its last row shares a position with the first of the next page. */
  isCut?: boolean;
}

export interface Paging {
  /** The columns that the update binds. */
  keyNames: string[];
  /** The columns that the query binds. */
  positionNames: string[];
  maxRows: number;
}

/** A result does not say what its primary key is. The column `id` is taken for it, or else a first one such as `order_id`. */
function identifier(columns: Column[], positionAt: number[]): (row: Row) => string {
  const id = columns.findIndex(({ name }) => /^id$/i.test(name));
  const keyAt = id >= 0 ? [id] : KEY_NAME.test(columns[0]!.name) ? [0] : [];
  const places = [...new Set([...positionAt, ...keyAt])];
  return (row) => {
    let text = '';
    for (const at of places) {
      const value = row[at] ?? null;
      text += `${value instanceof Uint8Array ? columns[at]!.json(value) : value} `;
    }
    return text;
  };
}

/**
 * Rows that share a position are sent together or not at all, since the next query starts after that position. So the
 * pager must be given one row more than `maxRows`, which shows whether the last position is complete.
 */
export class Pager implements RowReader {
  readonly #paging: Paging;
  readonly #spool = new Spool<Page>();
  #write = rowWriter([]);
  #keysAt: number[] = [];
  #positionAt: number[] = [];
  #identify: ((row: Row) => string) | undefined;
  #page: Page = { payloads: [], keys: [], identities: [] };
  #bytes = 0;
  #last: Row | undefined;
  #rows = 0;
  /** How many rows belong to positions that are known to be complete. */
  #completeRows = 0;
  #hasMore = false;

  constructor(paging: Paging) {
    this.#paging = paging;
  }

  /** Whether rows were left out for `maxRows`. */
  get hasMore(): boolean {
    return this.#hasMore;
  }

  columns(columns: Column[]): void {
    refuseRepeatedColumns(columns);
    const indexOf = (name: string) => columns.indexOf(findColumn(columns, name, "the query's result"));
    this.#write = rowWriter(columns);
    this.#keysAt = this.#paging.keyNames.map(indexOf);
    this.#positionAt = this.#paging.positionNames.map(indexOf);
    if (this.#positionAt.length > 0) this.#identify = identifier(columns, this.#positionAt);
  }

  row(row: Row): void {
    if (this.#hasMore) return;
    const last = this.#last;
    if (last && this.#positionAt.some((at) => row[at] !== last[at])) this.#completePosition();
    // Only the first position may run past the limit, or the query could never move on.
    if (this.#rows >= this.#paging.maxRows && this.#completeRows > 0) return void (this.#hasMore = true);
    if (this.#page.payloads.length >= PAGE_ROWS || this.#bytes >= PAGE_BYTES) {
      const isCut = this.#positionAt.length > 0 && this.#completeRows < this.#rows;
      // An update takes only so many keys.
      if (!isCut || this.#keysAt.length > 0 || this.#bytes >= MAX_PAGE_BYTES) this.#endPage(isCut);
    }
    const payload = this.#write(row);
    this.#page.payloads.push(payload);
    if (this.#keysAt.length > 0) this.#page.keys.push(this.#keysAt.map((at) => row[at] ?? null));
    if (this.#identify) this.#page.identities.push(this.#identify(row));
    this.#bytes += payload.length;
    this.#last = row;
    this.#rows++;
  }

  /**
   * Takes the limit that the query ran with, and gives the number of rows to send. Undefined if the query stopped
   * inside the first position, and so must run again with a higher limit.
   */
  end(limit: number): number | undefined {
    if (!this.#hasMore && this.#rows > 0) {
      if (this.#rows === limit && this.#positionAt.length > 0) return undefined;
      this.#completePosition();
    }
    this.#endPage();
    return this.#completeRows;
  }

  *pages(): Generator<Page> {
    let left = this.#completeRows;
    for (const page of this.#spool.pages()) {
      if (left <= 0) return;
      yield left < page.payloads.length
        ? {
            ...page,
            payloads: page.payloads.slice(0, left),
            keys: page.keys.slice(0, left),
            identities: page.identities.slice(0, left),
          }
        : page;
      left -= page.payloads.length;
    }
  }

  close(): void {
    this.#spool.close();
  }

  #completePosition(): void {
    if (this.#positionAt.length > 0)
      this.#page.position = this.#positionAt.map((at) => this.#last![at] ?? null);
    this.#completeRows = this.#rows;
  }

  #endPage(isCut = false): void {
    this.#spool.add({ ...this.#page, isCut }, this.#bytes);
    this.#page = { payloads: [], keys: [], identities: [] };
    this.#bytes = 0;
  }
}
