// Reads a change event, for the sinks that apply them.
import * as z from 'zod';
import { DiagnosticError } from '../../core/diagnostic.ts';
import { PermanentError } from '../../core/errors.ts';
import { isJsonObject, type JsonObject, tryParseJson, VERBATIM } from '../../core/json/index.ts';
import type { Message } from '../../core/message.ts';

/** The header in which the `cdc` source describes an event's table: `{"key":["id"],"columns":[["id","bigint"]]}`. */
export const TABLE_HEADER = 'cdc_table';

/** What Debezium sends for a large value that an update did not change, as text and as Base64. */
const UNAVAILABLE = new Set<unknown>(['__debezium_unavailable_value', btoa('__debezium_unavailable_value')]);

/** The options of a sink that applies change events. */
export const changeOptions = {
  applyChanges: z
    .boolean()
    .optional()
    .describe(
      "Whether payloads in Debezium's envelope are applied as changes. By default those from the `cdc` source are.",
    ),
  applyTruncations: z
    .boolean()
    .default(false)
    .describe(
      'Let a truncation empty a target that you name, which must then hold only that table. Otherwise it is dead-lettered, unless the name has `{schema}` and `{table}`.',
    ),
  versionColumn: z
    .string()
    .optional()
    .describe('A number or time that grows with each change. A row with a greater one is left as it is.'),
};

/** A change to one row, or the truncation of a table. */
export interface ChangeEvent {
  message: Message;
  op: 'upsert' | 'delete' | 'truncate';
  /** Such as `postgresql` or `mongodb`. */
  connector: string;
  /** The schema in PostgreSQL, and the database elsewhere. */
  namespace: string;
  table: string;
  /** The row after the change, or what is known of a row that is deleted. */
  row: JsonObject;
  /** The row before an update, as far as it is known. */
  before: JsonObject | undefined;
  /** Whether an update leaves out columns that did not change. */
  isPartial: boolean;
  /** The columns of the key. It is empty if the table has none, and undefined if the event does not say. */
  key: string[] | undefined;
  /** The name and the declared type of each column, if the event says. */
  columns: [name: string, type: string][] | undefined;
}

const OPS = new Map<unknown, ChangeEvent['op']>([
  ['c', 'upsert'],
  ['r', 'upsert'],
  ['u', 'upsert'],
  ['d', 'delete'],
  ['t', 'truncate'],
]);

const tableHeader = z.object({
  key: z.array(z.string()),
  columns: z.array(z.tuple([z.string(), z.string()])).optional(),
});
type TableHeader = z.output<typeof tableHeader>;

const MAX_KEPT_HEADERS = 1000;
const keptHeaders = new Map<string, TableHeader>();

function describedTable({ headers }: Message): TableHeader | undefined {
  const text = headers[TABLE_HEADER];
  if (typeof text !== 'string') return undefined;
  let table = keptHeaders.get(text);
  if (table) return table;
  table = tableHeader.safeParse(tryParseJson(text)).data;
  if (!table) throw new PermanentError(`The header ${TABLE_HEADER} does not describe a table.`);
  if (keptHeaders.size >= MAX_KEPT_HEADERS) keptHeaders.clear();
  keptHeaders.set(text, table);
  return table;
}

/** Kafka Connect wraps keys and values as `{schema, payload}`. */
const unwrapped = (value: unknown) =>
  isJsonObject(value) && 'schema' in value && 'payload' in value ? value.payload : value;

function keyColumnsOf({ key }: Message): string[] | undefined {
  const fields = unwrapped(tryParseJson(key ?? ''));
  return isJsonObject(fields) ? Object.keys(fields) : undefined;
}

const textOf = (value: unknown) => (typeof value === 'string' ? value : '');

/**
 * Reads the message as a change event, or gives undefined if it is none. `applyChanges` is the sink's option. With
 * true, any other message is refused with a `PermanentError`.
 *
 * @example
 * ```ts
 * import { Message } from 'millrace';
 * import { changeEventOf } from 'millrace/connectors/cdc';
 *
 * const message = new Message('{"op":"d","before":{"id":7},"source":{"table":"orders"}}');
 * changeEventOf(message, true)?.op; // 'delete'
 * ```
 */
export function changeEventOf(message: Message, applyChanges: boolean | undefined): ChangeEvent | undefined {
  if (!(applyChanges ?? TABLE_HEADER in message.headers)) return undefined;
  // A stage in between may have made something else of the payload, and kept the header.
  const envelope = unwrapped(applyChanges ? message.json(VERBATIM) : tryParseJson(message.text(), VERBATIM));
  const { op: code, source, before, after } = isJsonObject(envelope) ? envelope : ({} as JsonObject);
  const op = OPS.get(code);
  if (!op || !isJsonObject(source)) {
    if (!applyChanges) return undefined;
    throw new PermanentError('The payload is no change event, which has an "op" and a "source".');
  }
  const row = op === 'truncate' ? {} : op === 'delete' ? before : after;
  if (!isJsonObject(row))
    throw new PermanentError(`The change event has no row in "${op === 'delete' ? 'before' : 'after'}".`);
  const described = describedTable(message);
  let isPartial = code === 'u' && described?.columns?.some(([name]) => !Object.hasOwn(row, name)) === true;
  for (const name in described ? undefined : row) {
    if (!UNAVAILABLE.has(row[name])) continue;
    delete row[name];
    isPartial = true;
  }
  return {
    message,
    op,
    connector: textOf(source.connector),
    namespace: textOf(source.schema ?? source.db),
    table: textOf(source.table ?? source.collection),
    row,
    before: code === 'u' && isJsonObject(before) ? before : undefined,
    isPartial,
    key: described?.key ?? keyColumnsOf(message),
    columns: described?.columns,
  };
}

/**
 * The value of the row's key, or an object if that has several columns. Undefined if the table has no key. Throws a
 * `PermanentError` if the event does not say.
 *
 * @example
 * ```ts
 * import { type ChangeEvent, keyOf } from 'millrace/connectors/cdc';
 *
 * const idOf = (event: ChangeEvent) => JSON.stringify(keyOf(event));
 * ```
 */
export function keyOf({ key, row }: ChangeEvent): unknown {
  if (!key) throw new PermanentError('The change event does not say which columns are its key.');
  const missing = key.find((name) => row[name] === undefined);
  if (missing !== undefined)
    throw new PermanentError(`The change event has no value for the key column "${missing}".`);
  if (key.length < 2) return key.length === 0 ? undefined : row[key[0]!];
  return Object.fromEntries(key.map((name) => [name, row[name]]));
}

/**
 * Makes a function that gives the name of an event's table. It throws a `DiagnosticError` once tables of two schemas
 * have the same name, since their rows would be mixed. `option` is how the user can keep them apart.
 *
 * @example
 * ```ts
 * import { sameNames } from 'millrace/connectors/cdc';
 *
 * const tableNameOf = sameNames("--index='{schema}-{table}'");
 * ```
 */
export function sameNames(option: string): (event: ChangeEvent) => string {
  const namespaces = new Map<string, string>();
  return ({ namespace, table }) => {
    const first = namespaces.get(table) ?? namespaces.set(table, namespace).get(table);
    if (first === namespace) return table;
    const message = `Both ${first}.${table} and ${namespace}.${table} would go to ${table}.`;
    throw new DiagnosticError({
      code: 'same-table-name',
      message,
      remedy: `Keep them apart with ${option}.`,
    });
  };
}

/**
 * Throws a `PermanentError` for a truncation whose target may have the rows of other tables too. `target` is the name
 * that the user gave, if any. It is one table's own only if it has both `{schema}` and `{table}`.
 *
 * @example
 * ```ts
 * import { type ChangeEvent, refuseSharedTruncation } from 'millrace/connectors/cdc';
 *
 * const check = (event: ChangeEvent) => refuseSharedTruncation(event, 'all_orders');
 * ```
 */
export function refuseSharedTruncation(event: ChangeEvent | undefined, target: string | undefined): void {
  if (event?.op !== 'truncate' || !target || (target.includes('{schema}') && target.includes('{table}')))
    return;
  throw new PermanentError(
    `${event.namespace}.${event.table} was truncated, but ${target} may have rows of other tables, so it was not emptied. Delete the table's old rows by hand, and do not replay this message. If no tables share a target, give --apply-truncations=true.`,
  );
}
