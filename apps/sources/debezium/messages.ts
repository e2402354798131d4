// Writes a change as Spring's `debezium` source does.
import {
  JSON_CONTENT_TYPE,
  type JsonObject,
  type Message,
  parseJson,
  stringifyJson,
} from '../../../sdk/index.ts';
import { jsonMessage } from '../../../sdk/kit/messages/index.ts';
import type { Change } from '../../../connectors/cdc/index.ts';
import { envelopeWriter, withFields } from '../cdc/envelope.ts';

/** A field of the envelope or of its `source`, and the name that it is added under. */
interface Added {
  field: string;
  name: string;
}

export interface EventFormat {
  prefix: string;
  /** Whether the key and the value are inside `{schema, payload}`. */
  wrapsKey: boolean;
  wrapsValue: boolean;
  /** The letters of the operations that are not sent. */
  skipped: string;
  unwrap?: { rewritesDeletes: boolean; fields: Added[]; headers: Added[] };
}

const wrapped = (json: string, wraps: boolean) => (wraps ? `{"schema":null,"payload":${json}}` : json);

/** Debezium gives MongoDB's documents, and the id in their key, as the text of their JSON. */
function asText(change: Change): Change {
  const { key, after } = change;
  const id = key?.slice('{"_id":'.length, -1);
  return {
    ...change,
    key: id && JSON.stringify({ id }),
    before: undefined,
    after: after && JSON.stringify(after),
  };
}

export function debeziumMessages(
  format: EventFormat,
  copyHeaders: boolean,
): (change: Change) => Message | undefined {
  const { prefix, unwrap, skipped } = format;
  const write = envelopeWriter(prefix);

  function valuesOf(added: Added[], change: Change) {
    if (added.length === 0) return {};
    const envelope = parseJson(write({ ...change, before: undefined, after: undefined })) as JsonObject;
    const source = envelope.source as JsonObject;
    const valueOf = (field: string) =>
      /^(op|ts_ms)$/.test(field) ? envelope[field] : source[field.replace('source.', '')];
    return Object.fromEntries(added.map(({ field, name }) => [name, valueOf(field) ?? null])) as Record<
      string,
      string
    >;
  }

  function flattened(change: Change): string | undefined {
    const { op, before, after } = change;
    const { rewritesDeletes, fields } = unwrap!;
    if (op === 't' || (op === 'd' && !rewritesDeletes)) return undefined;
    const added = { ...valuesOf(fields, change), ...(rewritesDeletes && { __deleted: String(op === 'd') }) };
    return withFields(after ?? before!, stringifyJson(added).slice(1, -1));
  }

  return (change) => {
    if (skipped.includes(change.op)) return undefined;
    const shown = change.table.source.connector === 'mongodb' ? asText(change) : change;
    const payload = unwrap ? flattened(change) : write(shown);
    if (payload === undefined) return undefined;
    const key = shown.key && wrapped(shown.key, format.wrapsKey);
    const headers = {
      contentType: JSON_CONTENT_TYPE,
      debezium_destination: `${prefix}.${change.table.id}`,
      ...(key && { debezium_key: key }),
      ...(unwrap && copyHeaders && valuesOf(unwrap.headers, change)),
    };
    return jsonMessage(wrapped(payload, format.wrapsValue), headers, key);
  };
}
