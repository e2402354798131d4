// The checks of the keys by which rows are upserted or deleted.
import { type Dialect, identifier } from '../dsl/sql.ts';
import type { Column, TextRow } from './columns.ts';
import { problem } from './problem.ts';

const keyText = (keys: Column[]) => `(${keys.map(({ name }) => name).join(', ')})`;

export const anyNull = (keys: Column[], dialect?: Dialect) =>
  keys.map(({ name }) => `${identifier(name, dialect)} is null`).join(' or ');

/** A condition that matches a row of the table `t` with one of the new rows `s`. */
export const sameKey = (keys: Column[], dialect: Dialect) =>
  keys.map(({ name }) => `t.${identifier(name, dialect)} = s.${identifier(name, dialect)}`).join(' and ');

/** A condition that the new row `s` may replace the row of `t`. */
export function isNotOlder(version: Column | undefined, dialect: Dialect): string {
  const name = version && identifier(version.name, dialect);
  return name ? `(t.${name} is null or s.${name} >= t.${name})` : 'true';
}

export const nullKey = (keys: Column[]) =>
  problem(
    'null-key',
    `A row has NULL in its key ${keyText(keys)}.`,
    'Add a null check for it, or filter such rows.',
  );

export const repeatedKey = (keys: Column[], values: TextRow) =>
  problem(
    'duplicate-key',
    `Several rows have the key ${keyText(keys)} = (${values.join(', ')}).`,
    'Set idColumn and sortColumn in the options of the source to keep the latest.',
  );

export const nothingToDeleteFrom = (table: string) =>
  problem('missing-table', `There is no table ${table} to delete from.`, 'Check tableName.');
