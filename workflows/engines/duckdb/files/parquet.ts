import { literal } from '../../../../dsl/sql.ts';
import type { DuckDb } from '../duckdb.ts';
import { exactUnionOf } from '../exact-union.ts';

/** A query for the rows of these files. Those with the same types are read together. */
export async function readParquet(paths: string[], engine: DuckDb): Promise<string> {
  const listOf = (some: string[]) => `[${some.map((path) => literal(path)).join(', ')}]`;
  const read = (some: string[]) => `from read_parquet(${listOf(some)}, union_by_name = true)`;
  if (paths.length === 1) return read(paths);
  const schemas = await engine.rows(
    `select file_name, list((name, type, precision, scale) order by name)::varchar from parquet_schema(${listOf(paths)}) group by 1 order by 1`,
  );
  // Only neighbours are grouped, so that the rows keep the order of their files.
  const groups: string[][] = [];
  for (const [at, [path, schema]] of schemas.entries()) {
    if (schema === schemas[at - 1]?.[1]) groups.at(-1)!.push(path!);
    else groups.push([path!]);
  }
  return groups.length === 1 ? read(paths) : exactUnionOf(groups.map(read), engine);
}
