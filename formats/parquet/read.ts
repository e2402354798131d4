import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { unescape } from 'node:querystring';
import type { DuckDBListType, DuckDBMapType, DuckDBStructType, DuckDBType } from '@duckdb/node-api';
import { PermanentError } from '../../core/errors.ts';
import { literal, openEngine } from './engine.ts';
import { nameRestorer } from './names.ts';

/** The folder in which Hive, and every tool since, keeps the rows whose value is null. */
export const NULL_FOLDER = '__HIVE_DEFAULT_PARTITION__';

/**
 * Whether a file's first five bytes are those of Parquet.
 *
 * @example
 * ```ts
 * import { readFileSync } from 'node:fs';
 * import { isParquet } from 'millrace/formats/parquet';
 *
 * isParquet(readFileSync('orders.parquet')); // true
 * ```
 */
export const isParquet = (head: Buffer) => head.toString('latin1', 0, 5) === 'PAR1\x15';

/** DuckDB reads a wider decimal as a double. */
const MAX_DECIMAL_DIGITS = 38;

const inQuotes = (text: string) => `'"' || ${text} || '"'`;

function objectSql(fields: [name: string, json: string][]): string {
  const parts = fields.map(
    ([name, json], at) => `${literal(`${at > 0 ? ',' : ''}${JSON.stringify(name)}:`)}, ${json}`,
  );
  return `concat('{', ${parts.join(', ')}, '}')`;
}

/**
 * A value's type, and the type that it is read as. They differ for an INT96 timestamp, which is read as a date and a
 * time, since no timestamp of DuckDB has both its range and its nanoseconds.
 */
type Types = [type: DuckDBType, readAs: DuckDBType];

const textSql = (value: string, [type, readAs]: Types) =>
  type.typeId === readAs.typeId
    ? `${value}::VARCHAR`
    : `(struct_extract(${value}, 'date')::VARCHAR || ' ' || struct_extract(${value}, 'time')::VARCHAR)`;

/** SQL for a value as JSON text. DuckDB's own `to_json` rounds decimals, and writes NaN, which is no JSON. */
function jsonSql(
  value: string,
  types: Types,
  storedNames: ReturnType<typeof nameRestorer>,
  depth = 0,
): string {
  const [type, readAs] = types;
  const [text, item] = [textSql(value, types), `item${depth}`];
  const each = (list: string, json: string) =>
    `array_to_string(list_transform(${list}, lambda ${item}: ${json}), ',')`;
  const sql = (): string => {
    if (type.alias === 'JSON')
      return `if(json_valid(${text}), translate(${text}, e'\\r\\n', '  '), to_json(${text})::VARCHAR)`;
    if ('entryNames' in type) {
      const [names, { entryTypes }] = [storedNames(type.entryNames), readAs as DuckDBStructType];
      const fields = type.entryNames.map((name, at): [string, string] => [
        names[at]!,
        jsonSql(
          `struct_extract(${value}, ${literal(name)})`,
          [type.entryTypes[at]!, entryTypes[at]!],
          storedNames,
          depth,
        ),
      ]);
      return `if(${value} IS NULL, NULL, ${objectSql(fields)})`;
    }
    if ('keyType' in type) {
      const { keyType, valueType } = readAs as DuckDBMapType;
      const key = textSql(`struct_extract(${item}, 'key')`, [type.keyType, keyType]);
      const json = jsonSql(
        `struct_extract(${item}, 'value')`,
        [type.valueType, valueType],
        storedNames,
        depth + 1,
      );
      const entry = `to_json(${key})::VARCHAR || ':' || ${json}`;
      return `'{' || ${each(`map_entries(${value})`, entry)} || '}'`;
    }
    if ('valueType' in type) {
      const json = jsonSql(
        item,
        [type.valueType, (readAs as DuckDBListType).valueType],
        storedNames,
        depth + 1,
      );
      return `'[' || ${each(value, json)} || ']'`;
    }
    const name = type.toString();
    if (/^(U?(TINY|SMALL|BIG|HUGE)INT|U?INTEGER|BOOLEAN)$/.test(name)) return text;
    // A decimal with no digit before its point is printed without the zero.
    if ('scale' in type)
      return type.scale === type.width ? `regexp_replace(${text}, '^(-?)\\.', '\\10.')` : text;
    if (name === 'FLOAT' || name === 'DOUBLE')
      return `CASE WHEN isnan(${value}) THEN '"NaN"' WHEN isinf(${value}) THEN if(${value} > 0, '"Infinity"', '"-Infinity"') ELSE ${text} END`;
    if (name === 'BLOB') return inQuotes(`to_base64(${value})`);
    if (name.startsWith('TIMESTAMP'))
      return inQuotes(`replace(regexp_replace(${text}, '\\+00$', 'Z'), ' ', 'T')`);
    return `to_json(${name === 'VARIANT' ? value : text})::VARCHAR`;
  };
  return `coalesce(${sql()}, 'null')`;
}

/** The folders around a file that are named `column=value`. */
function partitionsOf(path: string): [name: string, json: string][] {
  const folders = path.split(/[/\\]/).slice(0, -1);
  return folders.slice(folders.findLastIndex((folder) => !/^[^=]+=/.test(folder)) + 1).map((folder) => {
    const [name, value] = [folder.slice(0, folder.indexOf('=')), folder.slice(folder.indexOf('=') + 1)];
    return [unescape(name), literal(value === NULL_FOLDER ? 'null' : JSON.stringify(unescape(value)))];
  });
}

/**
 * Gives the rows of a file as JSON, a page at a time. Numbers keep every digit, times are ISO 8601, and bytes are
 * Base64. Folders named `column=value` in `path` become fields of text. The file is first copied to the temporary
 * directory, since Parquet is read from its end. It throws a `PermanentError` if the file is damaged.
 *
 * @example
 * ```ts
 * import { createReadStream } from 'node:fs';
 * import { readParquet } from 'millrace/formats/parquet';
 *
 * for await (const rows of readParquet(createReadStream('orders.parquet'))) console.log(rows.join('\n'));
 * ```
 */
export async function* readParquet(
  chunks: Iterable<Buffer> | AsyncIterable<Buffer>,
  path = '',
): AsyncGenerator<string[]> {
  const { connection, directory, close } = await openEngine();
  const copy = join(directory, 'file');
  const refuse = (cause: Error): never => {
    const problem = cause.message.split('\n', 1)[0]!.replaceAll(copy, path || 'the message');
    throw new PermanentError(`It cannot be read as Parquet. ${problem}`);
  };
  try {
    await writeFile(copy, chunks);
    const fromFile = (int96: string) =>
      `FROM read_parquet(${literal(copy)}, hive_partitioning = false, int96_as = '${int96}')`;
    const from = fromFile('struct');
    const columns = await connection
      .run(`SET TimeZone = 'UTC'; SELECT * ${fromFile('timestamp')} LIMIT 0`)
      .catch(refuse);
    const readAs = await connection.run(`SELECT * ${from} LIMIT 0`).catch(refuse);
    const described = await connection
      .runAndReadAll(`SELECT name, num_children, "precision" FROM parquet_schema(${literal(copy)})`)
      .catch(refuse);
    const schema = described.getRows();
    const wide = schema.find(([, , precision]) => Number(precision) > MAX_DECIMAL_DIGITS);
    if (wide)
      refuse(
        new Error(
          `The decimal "${String(wide[0])}" has over ${MAX_DECIMAL_DIGITS} digits, and would be rounded. Export it as text.`,
        ),
      );
    const storedNames = nameRestorer(schema.map(([name, children]) => [String(name), Number(children)]));
    const names = storedNames(columns.columnNames());
    const aliases = names.map((_, at) => `c${at}`);
    const fields = names.map((name, at): [string, string] => [
      name,
      jsonSql(aliases[at]!, [columns.columnType(at), readAs.columnType(at)], storedNames),
    ]);
    const row = objectSql([...fields, ...partitionsOf(path).filter(([name]) => !names.includes(name))]);
    const counted = await connection.runAndReadAll(`SELECT count(*) ${from}`).catch(refuse);
    let left = Number(counted.value(0, 0));
    const result = await connection
      .stream(`SELECT ${row} ${from} AS file(${aliases.join(',')})`)
      .catch(refuse);
    for (
      let chunk;
      (chunk = await result.fetchChunk().catch(refuse)) && chunk.rowCount > 0;
      left -= chunk.rowCount
    )
      yield chunk.getColumnValues(0) as string[];
    // A stream of results may just end at an error.
    if (left > 0) refuse(new Error(`Its last ${left} rows are damaged.`));
  } finally {
    await close();
  }
}
