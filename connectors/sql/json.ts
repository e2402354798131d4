// Writes rows as JSON, straight from the database's text, so that no number passes through a double.
import { DiagnosticError } from '../../core/diagnostic.ts';
import type { ColumnType } from './column-type.ts';
import type { Column, Row, SqlValue } from './connection.ts';

const JSON_NUMBER = /^-?(?:0|[1-9]\d*)(?:\.\d+)?(?:e[+-]?\d+)?$/i;
const PLAIN_TIMESTAMP = /^\d{4}-\d\d-\d\d \d\d:\d\d:[\d.]{2,}(?:[+-]\d\d)?$/;
const NEEDS_ESCAPE = /[^ !#-[\]-\ud7ff]/;

/** NaN and Infinity, which JSON lacks, become strings. */
export function numberJson(value: SqlValue): string {
  const text = String(value);
  if (typeof value === 'number' ? Number.isFinite(value) : JSON_NUMBER.test(text)) return text;
  // MySQL pads a ZEROFILL column with zeros.
  return /^0\d+(\.\d+)?$/.test(text) ? text.replace(/^0+(?=\d)/, '') : JSON.stringify(text);
}

/** Writes a value by its JavaScript type. Bytes become Base64. */
export function valueJson(value: SqlValue): string {
  // Most text needs no escapes, and the test costs less than JSON.stringify.
  if (typeof value === 'string') return NEEDS_ESCAPE.test(value) ? JSON.stringify(value) : `"${value}"`;
  if (typeof value === 'bigint' || Number.isFinite(value)) return String(value);
  if (typeof value === 'number') return numberJson(value);
  return JSON.stringify(value instanceof Uint8Array ? Buffer.from(value).toString('base64') : value);
}

/** For a database that keeps booleans as 0 and 1, in a column that may also hold other values. */
export const flagJson = (value: SqlValue) =>
  value === 0 || value === 0n ? 'false' : value === 1 || value === 1n ? 'true' : valueJson(value);

/** ISO 8601, with the offset if the text has one. */
export function timestampJson(value: SqlValue): string {
  const text = String(value);
  // The usual case needs no escapes and no search.
  if (PLAIN_TIMESTAMP.test(text)) {
    const sign = text[text.length - 3];
    return `"${text.slice(0, 10)}T${text.slice(11)}${sign === '+' || sign === '-' ? ':00' : ''}"`;
  }
  return JSON.stringify(text.replace(' ', 'T').replace(/:[\d.]+[+-]\d\d$/, '$&:00'));
}

/** The writer for the values of a database server, which has one type for each column. */
export function jsonWriterOf({ kind }: ColumnType): Column['json'] {
  if (kind === 'integer' || kind === 'decimal' || kind === 'float') return numberJson;
  if (kind === 'timestamp' || kind === 'instant') return timestampJson;
  return kind === 'json' ? String : valueJson;
}

/**
 * Makes a function that writes a row as a JSON object, keyed by the names of the columns.
 *
 * @example
 * ```ts
 * import { rowWriter, SqlClient } from 'millrace/connectors/sql';
 *
 * const client = new SqlClient({ url: 'postgres://localhost/shop' });
 * const { columns, rows } = await client.query({ sql: 'select id, total from orders' });
 * const payloads = rows.map(rowWriter(columns));
 * ```
 */
export function rowWriter(columns: readonly Column[]): (row: Row) => string {
  const keys = columns.map(({ name }, at) => `${at > 0 ? ',' : ''}${JSON.stringify(name)}:`);
  return (row) => {
    let text = '{';
    for (let at = 0; at < keys.length; at++) {
      const value = row[at] ?? null;
      text += keys[at]! + (value === null ? 'null' : columns[at]!.json(value));
    }
    return `${text}}`;
  };
}

/**
 * Throws if two columns have one name, since a JSON object would keep only one of them.
 *
 * @example
 * ```ts
 * import { refuseRepeatedColumns, SqlClient } from 'millrace/connectors/sql';
 *
 * const client = new SqlClient({ url: 'postgres://localhost/shop' });
 * refuseRepeatedColumns((await client.query({ sql: 'select * from orders, customers' }, 1)).columns);
 * ```
 */
export function refuseRepeatedColumns(columns: readonly Column[]): void {
  const labels = columns.map(({ name }) => name);
  const repeated = labels.find((label, at) => labels.indexOf(label) < at);
  if (repeated === undefined) return;
  throw new DiagnosticError({
    code: 'repeated-column',
    message: `The query gives two columns named "${repeated}", and JSON would keep only one.`,
    remedy: 'Rename one with AS.',
  });
}
