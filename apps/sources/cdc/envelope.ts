// Writes a change as a message. Rows are JSON already, so nothing is parsed.
import { type Headers, JSON_CONTENT_TYPE, type Message } from '../../../sdk/index.ts';
import { jsonMessage } from '../../../sdk/kit/messages/index.ts';
import { type CapturedTable, type Change, TABLE_HEADER } from '../../../connectors/cdc/index.ts';

/** Works a value out once for each shape of a table. */
export function perTable<Value>(make: (table: CapturedTable) => Value): (table: CapturedTable) => Value {
  const made = new WeakMap<CapturedTable, Value>();
  return (table) => made.get(table) ?? made.set(table, make(table)).get(table)!;
}

export const tableHeaders = ({ key, columns }: CapturedTable): Headers => ({
  contentType: JSON_CONTENT_TYPE,
  [TABLE_HEADER]: JSON.stringify({ key, columns }),
});

/** Debezium's envelope. `name` is its name for the server. */
export function envelopeWriter(name: string): (change: Change) => string {
  const sourceOf = perTable(({ source }) => JSON.stringify({ ...source, name }).slice(0, -1));
  return ({ op, table, before = 'null', after = 'null', time, place }) =>
    `{"before":${before},"after":${after},"source":${sourceOf(table)},"ts_ms":${time},"snapshot":"${op === 'r'}"${place}},"op":"${op}","ts_ms":${Date.now()}}`;
}

/** Adds fields, which are JSON without its braces, to a row. */
export const withFields = (row: string, fields: string) =>
  fields ? `${row.slice(0, -1)}${row === '{}' ? '' : ','}${fields}}` : row;

export function envelopes(name: string): (change: Change) => Message {
  const [write, headersOf] = [envelopeWriter(name), perTable(tableHeaders)];
  return (change) => jsonMessage(write(change), headersOf(change.table), change.key);
}

/** The row alone. A truncation has none. */
export function flattened(): (change: Change) => Message | undefined {
  const headersOf = perTable(({ id }) => {
    const entries = ['c', 'u', 'd', 'r'].map((op) => [
      op,
      { contentType: JSON_CONTENT_TYPE, cdc_source: id, cdc_op: op },
    ]);
    return Object.fromEntries(entries) as Record<string, Headers>;
  });
  return ({ op, table, key, before, after }) =>
    op === 't'
      ? undefined
      : jsonMessage(after ?? withFields(before!, '"__deleted":true'), headersOf(table)[op]!, key);
}
