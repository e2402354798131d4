import { readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import type { ColumnType } from './columns.ts';
import { identifier, literal, openEngine } from './engine.ts';

/** DuckDB needs to know how long a line may be, and reserves twice that. */
const USUAL_LINE_BYTES = 16 * 1024 ** 2;
const SQL_TYPES: Partial<Record<ColumnType['kind'], string>> = {
  boolean: 'BOOLEAN',
  integer: 'BIGINT',
  long: 'BIGINT',
  double: 'DOUBLE',
  date: 'DATE',
  bytes: 'BLOB',
  json: 'JSON',
};

/** A line holds bytes and JSON as text, so their type when read is not the one that is written. */
function sqlType(type: ColumnType, step: 'read' | 'write'): string {
  const { kind, names = [], types = [] } = type;
  if (step === 'read' && (kind === 'json' || kind === 'bytes')) return 'VARCHAR';
  if (kind === 'decimal') return `DECIMAL(${type.precision},${type.scale})`;
  if (kind === 'timestamp') return type.hasZone === false ? 'TIMESTAMP' : 'TIMESTAMPTZ';
  if (kind === 'list') return `${sqlType(types[0]!, step)}[]`;
  if (kind !== 'struct') return SQL_TYPES[kind] ?? 'VARCHAR';
  // Parquet has no struct without fields.
  if (names.length === 0) return 'JSON';
  return `STRUCT(${names.map((name, at) => `${identifier(name)} ${sqlType(types[at]!, step)}`).join(',')})`;
}

/**
 * Makes a file of the lines that `ParquetColumns` gave. Each piece must hold whole lines.
 *
 * @example
 * ```ts
 * import { ParquetColumns, writeParquet } from 'millrace/formats/parquet';
 *
 * const columns = new ParquetColumns();
 * const lines = [{ id: 1 }, { id: 2 }].map((row) => `${columns.add(row)}\n`);
 * const file = await writeParquet([Buffer.from(lines.join(''))], columns.type, 'zstd');
 * ```
 */
export async function writeParquet(
  pieces: Iterable<Buffer> | AsyncIterable<Buffer>,
  { names = [], types = [] }: ColumnType,
  compression: 'snappy' | 'gzip' | 'zstd' = 'snappy',
): Promise<Buffer> {
  const { connection, directory, close } = await openEngine();
  try {
    const [input, output] = [join(directory, 'rows'), join(directory, 'rows.parquet')];
    let longest = USUAL_LINE_BYTES;
    async function* measured() {
      for await (const piece of pieces) {
        longest = Math.max(longest, piece.length);
        yield piece;
      }
    }
    await writeFile(input, measured());
    const read = names.map((name, at) => `${literal(name)}: ${literal(sqlType(types[at]!, 'read'))}`);
    const written = names.map(
      (name, at) => `#${at + 1}::${sqlType(types[at]!, 'write')} AS ${identifier(name)}`,
    );
    await connection.run(
      `COPY (SELECT ${written.join(',')} FROM read_json(${literal(input)}, columns = {${read.join(',')}},
        format = 'newline_delimited', records = true, hive_partitioning = false, maximum_object_size = ${longest}))
      TO ${literal(output)} (FORMAT parquet, COMPRESSION ${compression}, ROW_GROUP_SIZE 122880)`,
    );
    return await readFile(output);
  } finally {
    await close();
  }
}
