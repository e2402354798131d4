// Widens a replica's column once the source's is wider. A type changes only to one that holds all of its values.
import type { ChangeEvent } from '../../../connectors/cdc/index.ts';
import {
  type Column,
  type ColumnType,
  quoteIdentifier,
  type SqlClient,
  type SqlKind,
} from '../../../connectors/sql/index.ts';
import { mysqlKeyType, typeForDeclared } from './column-types.ts';

const BITS: Partial<Record<string, number>> = {
  tinyint: 8,
  smallint: 16,
  mediumint: 24,
  int: 32,
  integer: 32,
  bigint: 64,
};

/** One event for each set of column types that these declare. */
export function declarationsOf(events: ChangeEvent[]): ChangeEvent[] {
  const found = new Map<ChangeEvent['columns'], ChangeEvent>();
  for (const event of events) if (event.columns && !found.has(event.columns)) found.set(event.columns, event);
  return [...found.values()];
}

const limitsOf = (type: string) =>
  /\((\d+)(?:,(-?\d+))?\)/
    .exec(type)
    ?.slice(1)
    .map((limit) => Number(limit ?? 0)) ?? [];

/** `wanted` is the type that a new column would get for the source's `declared` one. */
function isWider(wanted: string, declared: string, present: ColumnType, kind: SqlKind): boolean {
  if (present.element)
    return wanted.endsWith('[]') && isWider(wanted.slice(0, -2), declared, present.element, kind);
  const name = wanted.replace(/\(.*\)| unsigned/, '');
  const [size, scale = 0] = limitsOf(wanted);
  const isDecimal = name === 'numeric' || name === 'decimal';
  const wholeDigits = (size ?? Infinity) - scale;
  switch (present.kind) {
    case 'integer': {
      const [bits, isUnsigned] = [present.bits!, wanted.endsWith('unsigned')];
      if (isDecimal)
        return scale >= 0 && wholeDigits >= String(2n ** BigInt(present.unsigned ? bits : bits - 1)).length;
      return (BITS[name] ?? 0) > bits && (present.unsigned === true || !isUnsigned);
    }
    case 'decimal': {
      if (!isDecimal || present.precision === undefined) return false;
      if (size === undefined) return true;
      const fraction = present.scale ?? 0;
      return size > present.precision && scale >= fraction && wholeDigits >= present.precision - fraction;
    }
    case 'float':
      return present.bits === 32 && /^double( precision)?$/.test(name);
    case 'text':
    case 'bytes': {
      const family = present.kind === 'text' ? /char|text/ : /binary|blob/;
      // MySQL's type may be much longer than the source's, which is no reason to change a column that is long enough.
      const length = Math.min(size ?? Infinity, limitsOf(declared)[0] ?? Infinity);
      return (
        family.test(declared) &&
        family.test(name) &&
        !/^(tiny|binary)|\]$/.test(name) &&
        length > (present.length ?? Infinity)
      );
    }
    case 'time':
    case 'timestamp':
    case 'instant':
      return name === present.name && (size ?? (kind === 'postgres' ? 6 : 0)) > (present.scale ?? Infinity);
    default:
      return false;
  }
}

/** MySQL's MODIFY would drop the default, the collation and whatever else it does not repeat. */
async function mysqlAttributes(
  client: SqlClient,
  table: string,
  column: string,
): Promise<string | undefined> {
  const { rows } = await client.query({ sql: `show create table ${table}` });
  const line = String(rows[0]![1])
    .split('\n')
    .find((each) => each.startsWith(`  ${column} `));
  // An enum or a set does not match, and is left as it is.
  return /^\w+(?:\([\d,]+\))?(?: unsigned)?(?: zerofill)?( .*?)?,?$/
    .exec(line?.slice(column.length + 3) ?? '')
    ?.map((part) => part ?? '')[1];
}

export interface Widening {
  table: string;
  column: Column;
  declared: string;
  connector: string;
  /** How many columns the key has, if this is one of them. */
  keyColumns: number | undefined;
}

/** Resolves to whether the column was changed. SQLite's types have no limits. */
export async function widen(
  client: SqlClient,
  { table, column, declared, connector, keyColumns }: Widening,
): Promise<boolean> {
  const { kind } = client;
  if (kind === 'sqlite') return false;
  let type = typeForDeclared(declared, connector, kind);
  if (kind === 'mysql' && keyColumns) type = mysqlKeyType(type, keyColumns);
  if (!isWider(type, declared, column.type, kind)) return false;
  const name = quoteIdentifier(column.name, kind);
  const attributes = kind === 'mysql' ? await mysqlAttributes(client, table, name) : '';
  if (attributes === undefined) return false;
  const change = kind === 'mysql' ? `modify ${name} ${type}${attributes}` : `alter ${name} type ${type}`;
  await client.run({ sql: `alter table ${table} ${change}` });
  return true;
}
