// The values of events that declare no column types, such as MongoDB's, whose documents are Extended JSON.
import { Decimal, isJsonObject, PermanentError, stringifyJson } from '../../../sdk/index.ts';
import type { ChangeEvent } from '../../../connectors/cdc/index.ts';
import type { Column, ColumnType } from '../../../connectors/sql/index.ts';

export type ValueKind = 'number' | 'boolean' | 'date' | 'document' | 'text';

/** The name and the text of an ObjectId, a number or a date, such as `{"$oid": "…"}`. */
function scalarOf(value: unknown, { connector }: ChangeEvent): [name: string, text: string] | undefined {
  if (connector !== 'mongodb' || !isJsonObject(value)) return undefined;
  const [name = '', other] = Object.keys(value);
  if (other !== undefined || !/^\$(oid|date|number)/.test(name)) return undefined;
  const inner = value[name];
  // A date before 1970 or after 9999 is in milliseconds.
  const text = name === '$date' && isJsonObject(inner) ? new Date(Number(inner.$numberLong)).toJSON() : inner;
  return typeof text === 'string' ? [name, text] : undefined;
}

/** An ObjectId, a number or a date of MongoDB is stored by its text. */
export const plainValue = (value: unknown, event: ChangeEvent) => scalarOf(value, event)?.[1] ?? value;

export function kindOfValue(value: unknown, event: ChangeEvent): ValueKind {
  const [name] = scalarOf(value, event) ?? [];
  if (name) return name === '$oid' ? 'text' : name === '$date' ? 'date' : 'number';
  if (typeof value === 'number' || typeof value === 'bigint' || value instanceof Decimal) return 'number';
  return typeof value === 'boolean' ? 'boolean' : typeof value === 'object' ? 'document' : 'text';
}

function kindHeldBy({ kind, name }: ColumnType, isKey: boolean): ValueKind | undefined {
  if (name === 'boolean') return 'boolean';
  if (kind === 'decimal') return 'number';
  if (kind === 'instant' || kind === 'timestamp') return 'date';
  // Text can hold any value, but the ids 5 and "5" would be one row.
  return kind === 'text' && isKey ? 'text' : undefined;
}

/** A column has the type of its field's first value. It would turn a later `"007"` into 7, or a 1 into true. */
export function refuseOtherKind(
  { name, type }: Column,
  isKey: boolean,
  value: unknown,
  event: ChangeEvent,
): void {
  const held = kindHeldBy(type, isKey);
  if (!held || held === kindOfValue(value, event)) return;
  const remedy = isKey ? 'Give all ids one type.' : 'Change the column to text or json.';
  throw new PermanentError(
    `The column "${name}" of type ${type.name} cannot hold ${stringifyJson(value).slice(0, 60)}, which is no ${held}. ${remedy}`,
  );
}
