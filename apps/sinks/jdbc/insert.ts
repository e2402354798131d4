// Builds the statements that write rows. Values are always bound, and never part of the SQL.
import { PermanentError } from '../../../sdk/index.ts';
import {
  placeholder,
  quoteIdentifier,
  type Row,
  type SqlKind,
  type SqlValue,
  type Statement,
} from '../../../connectors/sql/index.ts';
import type { Target } from './table.ts';

/** A replica takes the source's values even for columns that would generate their own. */
type InsertTarget = Omit<Target, 'engineWithoutTransactions'> & { isReplica?: boolean };

const MAX_ROWS = 512;
/** SQLite binds 32,766 values to a statement, and the others twice that. */
const MAX_VALUES = 32_000;

/**
 * MySQL updates the row that conflicts on any unique key, which may be another key's row. It has no function that
 * raises an error, so in that case this assignment runs a subquery with two rows, which fails the statement.
 */
function sameKeyGuard(table: string, keys: string[]): string {
  const isSame = keys.map((key) => `${key} <=> values(${key})`).join(' and ');
  const first = `${table}.${keys[0]}`;
  return `${first} = if(${isSame}, ${first}, (select ${first} union all select ${first}))`;
}

/** Gives the failure of `sameKeyGuard` a message that says what happened. */
export function explainConflict(error: unknown): never {
  if (!(error instanceof PermanentError) || !error.message.includes('Subquery returns more than 1 row'))
    throw error;
  throw new PermanentError('The row duplicates a unique key of another row, whose --key-columns differ.');
}

function onConflict(
  kind: SqlKind,
  { name: table, keys: places, hasOtherUniqueKey, version }: InsertTarget,
  columns: string[],
): string {
  if (places.length === 0) return '';
  const keys = places.map((at) => columns[at]!);
  const others = columns.filter((name) => !keys.includes(name));
  const versioned = version === undefined ? undefined : columns[version]!;
  if (kind === 'mysql') {
    const isCurrent = `coalesce(values(${versioned}) >= ${versioned}, true)`;
    // Each assignment sees those before it, so the version changes last.
    const changes = (others.length > 0 ? others : keys)
      .toSorted((one, other) => Number(one === versioned) - Number(other === versioned))
      .map(
        (name) => `${name} = ${versioned ? `if(${isCurrent}, values(${name}), ${name})` : `values(${name})`}`,
      );
    if (hasOtherUniqueKey) changes.unshift(sameKeyGuard(table, keys));
    return ` on duplicate key update ${changes.join(', ')}`;
  }
  const changes = others.map((name) => `${name} = excluded.${name}`).join(', ');
  const where = versioned ? ` where coalesce(excluded.${versioned} >= ${table}.${versioned}, true)` : '';
  return ` on conflict (${keys.join(', ')}) do ${changes ? `update set ${changes}${where}` : 'nothing'}`;
}

/** A key with a NULL in it conflicts with nothing. */
function identityOf(row: Row, keys: number[]): unknown {
  const key = keys.map((at) => row[at] ?? null);
  return key.every((value) => typeof value !== 'object') ? JSON.stringify(key.map(String)) : row;
}

/** PostgreSQL refuses to change a row twice in one statement. */
function lastOfEachKey(rows: Row[], keys: number[]): Row[] {
  const latest = new Map<unknown, Row>();
  for (const row of rows) latest.set(identityOf(row, keys), row);
  return [...latest.values()];
}

/** The first row of each key, then the second, and so on, for when the database decides which of them stays. */
function inRounds(rows: Row[], keys: number[]): Row[][] {
  const rounds: Row[][] = [];
  const counts = new Map<unknown, number>();
  for (const row of rows) {
    const identity = identityOf(row, keys);
    const round = counts.get(identity) ?? 0;
    counts.set(identity, round + 1);
    (rounds[round] ??= []).push(row);
  }
  return rounds;
}

/** If the target has keys, a row replaces the one with the same key. */
export function insertStatements(kind: SqlKind, target: InsertTarget): (rows: Row[]) => Statement[] {
  const names = target.columns.map(({ name }) => quoteIdentifier(name, kind));
  const overriding = kind === 'postgres' && target.isReplica ? ' overriding system value' : '';
  const head = `insert into ${target.name} (${names.join(', ')})${overriding} values `;
  const tail = onConflict(kind, target, names);
  const maxRows = Math.min(MAX_ROWS, Math.floor(MAX_VALUES / names.length));

  function statementOf(rows: Row[]): Statement {
    const values: SqlValue[] = [];
    const tuples = rows.map(
      (row) => `(${row.map((value) => placeholder(kind, values.push(value))).join(',')})`,
    );
    return { sql: head + tuples.join(',') + tail, values };
  }

  function statementsOf(rows: Row[]): Statement[] {
    const statements: Statement[] = [];
    for (let at = 0, count = 0; at < rows.length; at += count) {
      count = Math.min(maxRows, rows.length - at);
      // MySQL and SQLite cache a prepared statement for each number of rows, so only powers of two are used.
      if (kind !== 'postgres') count = 2 ** Math.floor(Math.log2(count));
      statements.push(statementOf(rows.slice(at, at + count)));
    }
    return statements;
  }

  if (kind !== 'postgres' || target.keys.length === 0) return statementsOf;
  if (target.version !== undefined) return (rows) => inRounds(rows, target.keys).flatMap(statementsOf);
  // Change events are merged by key already.
  return target.isReplica ? statementsOf : (rows) => statementsOf(lastOfEachKey(rows, target.keys));
}
