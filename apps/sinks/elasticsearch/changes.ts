// Turns change events into the lines of a bulk request.
import { isJsonObject, PermanentError, stringifyJson } from '../../../sdk/index.ts';
import { type ChangeEvent, keyOf } from '../../../connectors/cdc/index.ts';

/** A key of several columns is their JSON. MongoDB's ObjectId is its digits. */
export function idOf(key: unknown): string {
  const value = isJsonObject(key) && typeof key.$oid === 'string' ? key.$oid : key;
  return typeof value === 'string' ? value : stringifyJson(value);
}

/** Elasticsearch takes only lower case. */
export const indexOf = (template: string, { namespace, table }: ChangeEvent) =>
  template.replace(/\{(schema|table)\}/g, (_, part) => (part === 'table' ? table : namespace).toLowerCase());

/** For any event but a truncation. */
export function changeLines(event: ChangeEvent, index: string, routing: string | undefined) {
  const { op, row, before, isPartial } = event;
  const key = keyOf(event);
  if (key === undefined && (op === 'delete' || before))
    throw new PermanentError(
      `The table ${event.table} has no key, so the document of a changed row cannot be found.`,
    );
  const id = key === undefined ? undefined : idOf(key);
  const target = JSON.stringify({ _index: index, _id: id, routing });
  if (op === 'delete') return { id, lines: `{"delete":${target}}\n` };
  // A document may not have a field of that name.
  const { _id, ...fields } = row;
  const document = stringifyJson(fields);
  const lines = isPartial
    ? `{"update":${target}}\n{"doc":${document},"doc_as_upsert":true}\n`
    : `{"index":${target}}\n${document}\n`;
  return { id, lines };
}
