// Prepares the rows of an upsert or a delete, for a temp table or a table of a catalog.
import { nested } from '../../../dsl/sql.ts';
import { listOf } from '../../../dsl/workflow/keys.ts';
import { type Column, findColumn, nameList } from '../../columns.ts';
import { anyNull, isNotOlder, nullKey, repeatedKey, sameKey } from '../../keys.ts';
import type { Write } from '../engine.ts';
import type { Spark } from './spark.ts';
import { asText } from './sql.ts';

/** A delete needs only the keys of the rows. */
export const columnsToWrite = ({ mode, target }: Write, given: Column[]) =>
  mode === 'delete'
    ? listOf(target.settings.primaryKeys).map((key) => findColumn(given, key, 'the rows'))
    : given;

/** Checks the keys, and gives the conditions on a row `t` of the table and a new row `s`. */
export async function checkKeys(
  spark: Spark,
  { mode, target: { settings } }: Write,
  rows: string,
  columns: Column[],
) {
  const keys = listOf(settings.primaryKeys).map((key) => findColumn(columns, key, 'the rows'));
  const version = settings.versionColumn
    ? findColumn(columns, settings.versionColumn, 'the rows')
    : undefined;
  const [bad] = await spark.rows(
    `select ${keys.map(asText).join(', ')} from ${nested(rows)} group by ${nameList(keys, 'spark')}
     having ${anyNull(keys, 'spark')} ${mode === 'upsert' ? 'or count(*) > 1' : ''} limit 1`,
  );
  if (bad) throw bad.includes(null) ? nullKey(keys) : repeatedKey(keys, bad);
  const changed = columns.filter((column) => !keys.includes(column));
  const [same, replaces] = [
    sameKey(keys, 'spark'),
    changed.length > 0 ? isNotOlder(version, 'spark') : 'false',
  ];
  /** The number of the table's rows that the write will change or add. */
  const countChanges = (table: string) =>
    spark.count(
      mode === 'delete'
        ? `select 1 from ${table} t semi join ${nested(rows)} s on ${same}`
        : `select 1 from ${nested(rows)} s left join ${table} t on ${same} where t.${nameList(keys.slice(0, 1), 'spark')} is null or ${replaces}`,
    );
  return { keys, changed, same, replaces, countChanges };
}
