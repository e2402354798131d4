// PostgreSQL's column types, by their ids in pg_type.
import pg from 'pg';
import type { ArrayItems, ColumnType } from './column-type.ts';
import type { Column } from './connection.ts';
import { jsonWriterOf, valueJson } from './json.ts';

const TYPES = new Map<number, ColumnType>([
  [16, { kind: 'boolean', name: 'boolean' }],
  [17, { kind: 'bytes', name: 'bytea' }],
  [18, { kind: 'text', name: '"char"', length: 1 }],
  [19, { kind: 'text', name: 'name', length: 63 }],
  [20, { kind: 'integer', name: 'bigint', bits: 64 }],
  [21, { kind: 'integer', name: 'smallint', bits: 16 }],
  [23, { kind: 'integer', name: 'integer', bits: 32 }],
  [25, { kind: 'text', name: 'text' }],
  [26, { kind: 'integer', name: 'oid', bits: 32, unsigned: true }],
  [114, { kind: 'json', name: 'json' }],
  [700, { kind: 'float', name: 'real', bits: 32 }],
  [701, { kind: 'float', name: 'double precision', bits: 64 }],
  [790, { kind: 'other', name: 'money', scale: 2 }],
  [1042, { kind: 'text', name: 'char' }],
  [1043, { kind: 'text', name: 'varchar' }],
  [1082, { kind: 'date', name: 'date' }],
  [1083, { kind: 'time', name: 'time', scale: 6 }],
  [1114, { kind: 'timestamp', name: 'timestamp', scale: 6 }],
  [1184, { kind: 'instant', name: 'timestamptz', scale: 6 }],
  [1186, { kind: 'other', name: 'interval', scale: 6 }],
  [1266, { kind: 'other', name: 'timetz', scale: 6 }],
  [1700, { kind: 'decimal', name: 'numeric' }],
  [2950, { kind: 'other', name: 'uuid' }],
  [3802, { kind: 'json', name: 'jsonb' }],
]);
const TEXT_ARRAY: number = 1009;

/** The id of each array type, with the id and the modifier of its elements. A domain counts as its base type. */
export type ArrayTypes = Map<number, [id: number, modifier: number]>;

export async function readArrayTypes(client: pg.Client): Promise<ArrayTypes> {
  const { rows } = await client.query<[string, string, string]>({
    text: `select typarray, coalesce(nullif(typbasetype, 0), oid), typtypmod from pg_catalog.pg_type
      where typarray <> 0 and typtype <> 'c' and typdelim = ','`,
    rowMode: 'array',
  });
  return new Map(rows.map(([array, id, modifier]) => [Number(array), [Number(id), Number(modifier)]]));
}

/** The modifier packs the limits that were declared, and is -1 without any. */
function typeOf(id: number, modifier: number, arrays: ArrayTypes): ColumnType {
  const element = arrays.get(id);
  if (element) {
    const elementType = typeOf(element[0], Math.max(modifier, element[1]), arrays);
    return { kind: 'array', name: 'array', element: elementType, split: parseArray };
  }
  const type = TYPES.get(id) ?? { kind: 'other', name: `type ${id}` };
  if (modifier < 0) return type;
  if (type.kind === 'text') return { ...type, length: modifier - 4 };
  // The scale of a numeric is a signed number of 11 bits.
  if (type.kind === 'decimal')
    return { ...type, precision: (modifier - 4) >> 16, scale: ((modifier - 4) << 21) >> 21 };
  return type.scale ? { ...type, scale: Math.min(type.scale, modifier & 0xffff) } : type;
}

/** Splits PostgreSQL's text for an array, such as `{1,NULL,"a b"}`. */
export const parseArray = pg.types.getTypeParser(TEXT_ARRAY) as unknown as (text: string) => ArrayItems;

/** In an array, booleans and bytes are text too. */
function elementWriter(type: ColumnType): Column['json'] {
  if (type.kind === 'boolean') return (text) => String(text === 't');
  if (type.kind === 'bytes') return (text) => valueJson(Buffer.from(String(text).slice(2), 'hex'));
  return jsonWriterOf(type);
}

function arrayWriter(element: ColumnType): Column['json'] {
  const writeElement = elementWriter(element);
  const write = (items: ArrayItems): string =>
    `[${items.map((item) => (item === null ? 'null' : Array.isArray(item) ? write(item) : writeElement(item))).join()}]`;
  return (value) => write(parseArray(String(value)));
}

export function columnOf({ name, dataTypeID, dataTypeModifier }: pg.FieldDef, arrays: ArrayTypes): Column {
  const type = typeOf(dataTypeID, dataTypeModifier, arrays);
  return { name, type, json: type.element ? arrayWriter(type.element) : jsonWriterOf(type) };
}
