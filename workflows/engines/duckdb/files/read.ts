// Turns the files that a source names into one DuckDB query.
import { existsSync, statSync } from 'node:fs';
import type { EndpointType } from '../../../../dsl/workflow/keys.ts';
import { identifier, literal } from '../../../../dsl/sql.ts';
import { unionOf } from '../duckdb.ts';
import { problem } from '../../../problem.ts';
import { csvTable } from './csv.ts';
import { jsonTable } from './json.ts';
import { readParquet } from './parquet.ts';
import type { ReadContext, TextTable } from './text-table.ts';
import { declaredColumns, typed } from './typing.ts';
import { DRAFT_SUFFIX } from './write.ts';

const MAX_FILES = 1000;

async function tableOf(
  type: EndpointType,
  path: string,
  context: ReadContext,
  isAlone: boolean,
): Promise<TextTable> {
  if (type === 'excel') return (await import('./excel.ts')).excelTable(path, context);
  return type === 'csv' ? csvTable(path, context) : jsonTable(path, context, isAlone);
}

/** `pattern` may hold wildcards. The columns of several files are matched by name. Undefined for JSON without a row. */
export async function readFiles(
  type: EndpointType,
  pattern: string,
  context: ReadContext,
): Promise<string | undefined> {
  const { engine } = context;
  const matches = async () =>
    (await engine.rows(`from glob(${literal(pattern)}) order by 1`))
      .map(([path]) => path!)
      .filter((path) => !path.endsWith(DRAFT_SUFFIX));
  const paths = existsSync(pattern) ? [pattern] : await matches();
  if (paths.length === 0)
    throw problem(
      'missing-file',
      `There is no file ${pattern}.`,
      "Check filePath, which starts at the workflow's directory.",
    );
  if (type === 'parquet') return readParquet(paths, engine);
  if (paths.length > MAX_FILES)
    throw problem(
      'too-large',
      `${pattern} matches more than ${MAX_FILES} files.`,
      'Narrow it, for instance with ${YEAR}.',
    );

  const tables: TextTable[] = [];
  for (const path of paths)
    if (type !== 'json' || statSync(path).size > 0)
      tables.push(await tableOf(type, path, context, paths.length === 1));
  if (tables.length === 0) {
    const declared = await declaredColumns(engine, context.settings.schema);
    const list = declared.map(({ name, type }) => `null::${type} as ${identifier(name)}`);
    return list.length > 0 ? `select ${list.join(', ')} limit 0` : undefined;
  }
  if (tables.length === 1) return typed(tables[0]!, context);
  const query = unionOf(tables.map((table) => table.query));
  const columns = await engine.columnsOf(query);
  const untyped = new Set(tables.flatMap((table) => table.untyped));
  const nameless = tables.flatMap((table) => table.nameless ?? []);
  const commaIsLikely = tables.some((table) => table.commaIsLikely);
  const numeric = tables.flatMap((table) => table.numeric ?? []);
  return typed({ query, columns, untyped: [...untyped], nameless, commaIsLikely, numeric }, context);
}
