// The sets of headers of a packed record of version 2. Sets with the same names form a table, which is stored by
// columns. A name is then stored once, and so is a value that repeats, even if each message has its own trace.
import { parseWithBytes, stringifyWithBytes } from '../core/header-json.ts';
import type { Headers, HeaderValue } from '../core/message.ts';

/** Bounds what a small record can make its reader allocate. */
const MAX_COLUMNS = 128;
/** A column with more distinct values than this lists the value of each row. */
const MAX_DISTINCT = 32;

/** Values that are not all text are written as one JSON text, which keeps bytes and exact numbers. */
type Column = [name: string, values: string[] | string, picks?: number[]];

export interface HeaderTables {
  tables: { rows: number; columns: Column[] }[];
  /** The table of each set, if there are several. */
  tableOf?: number[];
}

interface Draft {
  position: number;
  rows: number;
  names: string[];
  columns: HeaderValue[][];
}

/** Adds the set as a row, unless it has other names. */
function addRow(draft: Draft, headers: Headers): boolean {
  const { names, columns, rows } = draft;
  let at = 0;
  for (const name in headers) {
    if (name !== names[at]) return false;
    columns[at++]![rows] = headers[name]!;
  }
  if (at < names.length) return false;
  draft.rows++;
  return true;
}

function writeValues(values: HeaderValue[]): Column[1] {
  return values.every((value) => typeof value === 'string') ? values : stringifyWithBytes(values);
}

/** Undefined if there are too many. Code after this loop would make V8 deoptimise it again for every small record. */
function picksOf(values: HeaderValue[], distinct: HeaderValue[]): number[] | undefined {
  const picks: number[] = [];
  for (const value of values) {
    const pick = distinct.indexOf(value);
    picks.push(pick < 0 ? distinct.push(value) - 1 : pick);
    if (distinct.length > MAX_DISTINCT) return undefined;
  }
  return picks;
}

function writeColumn(name: string, values: HeaderValue[]): Column {
  const distinct: HeaderValue[] = [];
  const picks = picksOf(values, distinct);
  if (!picks) return [name, writeValues(values)];
  const needsPicks = distinct.length > 1 && distinct.length < values.length;
  return needsPicks ? [name, writeValues(distinct), picks] : [name, writeValues(distinct)];
}

/** Undefined if a set has too many headers for a table, or one that JSON would leave out. */
export function writeTables(sets: readonly Headers[]): HeaderTables | undefined {
  const drafts = new Map<string, Draft>();
  const tableOf: number[] = [];
  let draft: Draft | undefined;
  for (const headers of sets) {
    if (!draft || !addRow(draft, headers)) {
      const names = Object.keys(headers);
      const id = JSON.stringify(names);
      draft = drafts.get(id) ?? { position: drafts.size, rows: 0, names, columns: names.map(() => []) };
      drafts.set(id, draft);
      if (names.length > MAX_COLUMNS || !addRow(draft, headers)) return undefined;
    }
    tableOf.push(draft.position);
  }
  const tables: HeaderTables['tables'] = [];
  for (const { rows, names, columns } of drafts.values()) {
    // A set that turned out to have other names may have left values behind.
    for (const values of columns) values.length = rows;
    if (columns.some((values) => values.includes(undefined as never))) return undefined;
    tables.push({ rows, columns: names.map((name, at) => writeColumn(name, columns[at]!)) });
  }
  return { tables, tableOf: tables.length > 1 ? tableOf : undefined };
}

function readColumn([name, written, picks]: Column, rows: number): [string, HeaderValue[]] {
  const given = typeof written === 'string' ? parseWithBytes(written) : written;
  if (typeof name !== 'string' || !Array.isArray(given)) throw new Error('A column is malformed.');
  const isKnown = (pick: number) => Number.isInteger(pick) && pick >= 0 && pick < given.length;
  if (picks && !picks.every(isKnown)) throw new Error(`Header "${name}" lacks a value.`);
  const values = (picks ? picks.map((pick) => given[pick]) : given) as HeaderValue[];
  if (values.length === 1 || values.length === rows) return [name, values];
  throw new Error(`Header "${name}" has ${values.length} values for ${rows} rows.`);
}

function readTable({ rows, columns }: HeaderTables['tables'][number]): Headers[] {
  const read = columns.map((column) => readColumn(column, rows));
  const first = Object.fromEntries(read.map(([name, values]) => [name, values[0]!]));
  const sets: Record<string, HeaderValue>[] = [];
  for (let row = 0; row < rows; row++) sets.push({ ...first });
  for (const [name, values] of read) {
    if (values.length > 1) for (let row = 1; row < rows; row++) sets[row]![name] = values[row]!;
  }
  return sets;
}

/** Throws if the tables are malformed, or hold more than `maxSets`. */
export function readTables({ tables, tableOf }: HeaderTables, maxSets: number): Headers[] {
  let room = maxSets;
  for (const { rows, columns } of tables) {
    const isSound = Number.isInteger(rows) && rows > 0 && columns.length <= MAX_COLUMNS;
    if (!isSound || (room -= rows) < 0) throw new Error('A table has too many rows or columns.');
  }
  const read = tables.map(readTable);
  if (!tableOf) return read[0] ?? [];
  const taken = read.map(() => 0);
  return tableOf.map((table) => {
    const set = Number.isInteger(table) && read[table]?.[taken[table]!++];
    if (!set) throw new Error('A set of headers is missing.');
    return set;
  });
}
