// Rows reach DuckDB through a CSV file in PostgreSQL's form: NULL is empty, and empty text is quoted.
import { closeSync, openSync, writeFileSync } from 'node:fs';
import { identifier, literal } from '../../../dsl/sql.ts';
import type { Column, TextRow } from '../../columns.ts';

const MAX_ROW_BYTES = 16 * 1024 ** 2;
const WRITE_CHARACTERS = 256 * 1024;

const fieldOf = (value: string | null) => (value === null ? '' : `"${value.replaceAll('"', '""')}"`);

/** Writes synchronously, so a driver that pushes rows is held back by the disk and nothing piles up in memory. */
export class SpoolWriter {
  readonly path: string;
  readonly #file: number;
  #pending = '';

  constructor(path: string) {
    this.path = path;
    this.#file = openSync(path, 'w');
  }

  add(row: TextRow): void {
    this.#pending += `${row.map(fieldOf).join(',')}\n`;
    if (this.#pending.length >= WRITE_CHARACTERS) this.#flush();
  }

  close(): void {
    try {
      this.#flush();
    } finally {
      closeSync(this.#file);
    }
  }

  #flush(): void {
    writeFileSync(this.#file, this.#pending);
    this.#pending = '';
  }
}

export async function writeSpool(
  path: string,
  rows: Iterable<TextRow> | AsyncIterable<TextRow[]>,
): Promise<void> {
  const spool = new SpoolWriter(path);
  try {
    for await (const batch of Symbol.asyncIterator in rows ? rows : [rows])
      for (const row of batch) spool.add(row);
  } finally {
    spool.close();
  }
}

export const columnsOption = (columns: Column[]) =>
  `columns = {${columns.map(({ name, type }) => `${literal(name)}: ${literal(type)}`).join(', ')}}`;

export function readCsv(path: string, columns: Column[], options: string, rowBytes = MAX_ROW_BYTES): string {
  const fixed = `auto_detect = false, hive_partitioning = false, quote = '"', escape = '"', max_line_size = ${rowBytes}, buffer_size = ${rowBytes}`;
  return `read_csv(${literal(path)}, ${columnsOption(columns)}, ${fixed}, ${options})`;
}

/** Bytes are in hexadecimal. A column may name an `expression` that converts its text, which `$` stands for. */
export function readSpool(path: string, columns: (Column & { expression?: string })[]): string {
  const converted = columns.map(
    ({ type, expression }) => expression ?? (type === 'BLOB' ? 'unhex($)' : undefined),
  );
  const stored = columns.map(({ type }, at) => ({ name: `c${at}`, type: converted[at] ? 'VARCHAR' : type }));
  const list = columns.map(
    ({ name }, at) => `${(converted[at] ?? '$').replaceAll('$', `c${at}`)} as ${identifier(name)}`,
  );
  const options = String.raw`header = false, delim = ',', new_line = '\n', allow_quoted_nulls = false`;
  return `select ${list.join(', ')} from ${readCsv(path, stored, options)}`;
}
