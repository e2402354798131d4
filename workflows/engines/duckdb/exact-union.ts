// By default, DuckDB rounds in a union of decimal(38,1) with decimal(38,2), or of a decimal with a double.
import { identifier, literal, nested } from '../../../dsl/sql.ts';
import { type Column, isInteger, MAX_DECIMAL_DIGITS } from '../../columns.ts';
import { type DuckDb, unionOf } from './duckdb.ts';

const isFloat = (type: string) => type === 'DOUBLE' || type === 'FLOAT';
const isExactNumber = (type: string) => isInteger(type) || /^DECIMAL\(\d+,\d+\)$/.test(type);
const scaleOf = (type: string) => Number(/^DECIMAL\(\d+,(\d+)\)$/.exec(type)?.[1] ?? 0);

/** SQL for a column in a union that DuckDB would give the type `merged`. `scale` is the largest of any part. */
function unrounded({ name, type }: Column, merged: string, scale: number): string {
  const column = identifier(name);
  if (!isExactNumber(type)) return column;
  // A value that is too large for this type fails its cast.
  if (merged.startsWith('DECIMAL') && scaleOf(merged) < scale)
    return `${column}::decimal(${MAX_DECIMAL_DIGITS},${scale})`;
  if (!isFloat(merged)) return column;
  const message = `${literal(`Column ${name} holds `)} || ${column} || ', which would be rounded to join the doubles of other rows. Cast it to one type.'`;
  const float = `${column}::varchar::${merged}`;
  return `case when try_cast(${float}::varchar as ${type}) is not distinct from ${column} then ${float} else error(${message}) end`;
}

/** The rows of all the queries, with columns matched by name. A number that would be rounded is an error. */
export async function exactUnionOf(queries: string[], engine: DuckDb): Promise<string> {
  const parts: Column[][] = [];
  for (const query of queries) parts.push(await engine.columnsOf(query));
  if (new Set(parts.map((columns) => JSON.stringify(columns))).size === 1) return unionOf(queries);
  const scales = new Map<string, number>();
  for (const { name, type } of parts.flat())
    scales.set(name.toLowerCase(), Math.max(scales.get(name.toLowerCase()) ?? 0, scaleOf(type)));
  const merged = new Map(
    (await engine.columnsOf(unionOf(queries))).map(({ name, type }) => [name.toLowerCase(), type]),
  );
  const selected = (column: Column) => {
    const key = column.name.toLowerCase();
    return `${unrounded(column, merged.get(key)!, scales.get(key)!)} as ${identifier(column.name)}`;
  };
  return unionOf(
    queries.map((query, at) => `select ${parts[at]!.map(selected).join(', ')} from ${nested(query)}`),
  );
}
