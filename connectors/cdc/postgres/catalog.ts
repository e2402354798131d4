// The tables of a PostgreSQL database, and how to write the values of their columns.
import { identifier } from '../../../dsl/sql.ts';
import type { ArrayItems } from '../../sql/column-type.ts';
import { numberJson, timestampJson, valueJson } from '../../sql/json.ts';
import { parseArray } from '../../sql/postgres-types.ts';
import type { CapturedTable, TableSelection } from '../database.ts';
import { notSetUp } from '../errors.ts';
import type { Session, ShapeColumn } from '../sql.ts';

export interface RawColumn {
  name: string;
  typeOid: number;
  typeMod: number;
}

export interface CatalogTable {
  oid: number;
  schema: string;
  name: string;
  isPartitioned: boolean;
  isLogged: boolean;
  mayRead: boolean;
  key: string[] | null;
  /**
   * Itself, or those of its partitions, whose updates and deletes would not say which row they change. A key that only
   * a partition has does not identify a row of the table.
   */
  unidentified: string[] | null;
  columns: (RawColumn & { id: number; isFilled: boolean })[] | null;
}

const IDENTITY_INDEX = (table: string) => `i.indrelid = ${table}.oid and i.indimmediate
  and case ${table}.relreplident when 'i' then i.indisreplident when 'n' then false else i.indisprimary end`;

/** The log does not have generated columns, so the copy leaves them out too. */
const TABLES = `select json_build_object(
  'oid', c.oid::int8, 'schema', n.nspname, 'name', c.relname, 'isPartitioned', c.relkind = 'p',
  'isLogged', c.relpersistence = 'p', 'mayRead', has_table_privilege(c.oid, 'select'),
  'key', (select json_agg(a.attname order by k.place)
    from pg_index i, unnest(i.indkey) with ordinality k(number, place), pg_attribute a
    where ${IDENTITY_INDEX('c')} and k.place <= i.indnkeyatts and a.attrelid = c.oid and a.attnum = k.number),
  'unidentified', (select json_agg(p.oid::regclass::text) from pg_class p
    where p.oid = any(array(select relid::oid from pg_partition_tree(c.oid) where isleaf) || c.oid)
    and p.relreplident <> 'f' and not (exists (select from pg_index i where ${IDENTITY_INDEX('p')})
      and exists (select from pg_index i where ${IDENTITY_INDEX('c')}))),
  'columns', (select json_agg(json_build_object('name', attname, 'typeOid', atttypid::int8, 'typeMod', atttypmod,
      'id', attnum, 'isFilled', atthasdef or attnotnull or atthasmissing) order by attnum)
    from pg_attribute where attrelid = c.oid and attnum > 0 and not attisdropped and attgenerated = ''))
  from pg_class c join pg_namespace n on n.oid = c.relnamespace where c.oid = any($1::oid[])
  order by n.nspname, c.relname`;

export async function describeTables(session: Session, oids: (number | string)[]): Promise<CatalogTable[]> {
  const rows = await session.rows<[string]>(TABLES, `{${oids.join()}}`);
  return rows.map(([json]) => JSON.parse(json) as CatalogTable);
}

export async function findTables(session: Session, { includes }: TableSelection): Promise<CatalogTable[]> {
  const all = await session.rows<[string, string, string]>(
    `select c.oid, nspname, relname from pg_class c join pg_namespace n on n.oid = c.relnamespace
      where relkind in ('r', 'p') and not relispartition and nspname !~ '^(pg_|information_schema$)'`,
  );
  const oids = all.filter(([, schema, name]) => includes(schema, name)).map(([oid]) => oid);
  return describeTables(session, oids);
}

export const quotedName = ({ schema, name }: { schema: string; name: string }) =>
  `${identifier(schema)}.${identifier(name)}`;

export function problemOf(table: CatalogTable, user: string) {
  const [id, quoted] = [`${table.schema}.${table.name}`, quotedName(table)];
  if (!table.isLogged)
    return notSetUp(`The table ${id} is unlogged.`, `Run: ALTER TABLE ${quoted} SET LOGGED;`);
  if (!table.mayRead)
    return notSetUp(
      `The account may not read ${id}.`,
      `Run: GRANT SELECT ON ${quoted} TO ${identifier(user)};`,
    );
  // PostgreSQL would refuse every update and delete on such a table once it is published.
  if (!table.unidentified) return undefined;
  const statements = table.unidentified.map((name) => `ALTER TABLE ${name} REPLICA IDENTITY FULL;`);
  return notSetUp(
    `The table ${id} has no primary key that identifies its rows in the log.`,
    `Add one, or run: ${statements.join(' ')}`,
  );
}

export function capturedTable(db: string, schema: string, name: string, key: string[]): CapturedTable {
  return { id: `${schema}.${name}`, name, key, source: { connector: 'postgresql', db, schema, table: name } };
}

/** The log and arrays have every value as text, whereas a query gives booleans and bytes as such. */
function writerOf(type: string): (value: string) => string {
  if (/^(smallint|integer|bigint|oid|real|double precision|numeric)(\(|$)/.test(type)) return numberJson;
  if (type.startsWith('timestamp')) return timestampJson;
  if (type === 'boolean') return (value: unknown) => String(value === 't' || value === true);
  if (type !== 'bytea') return valueJson;
  return (value) => valueJson(typeof value === 'string' ? Buffer.from(value.slice(2), 'hex') : value);
}

function arrayWriterOf(element: string): (value: string) => string {
  const writeElement = writerOf(element);
  const write = (items: ArrayItems): string =>
    `[${items.map((item) => (item === null ? 'null' : Array.isArray(item) ? write(item) : writeElement(item))).join()}]`;
  // A list cannot say that the indexes start elsewhere than at 1, or that boxes are separated by semicolons.
  return (value) =>
    value.startsWith('[') || element === 'box' ? valueJson(value) : write(parseArray(value));
}

/** A domain counts as its base type, also as the element of an array. */
const DECLARED_TYPE = `with recursive steps(id, modifier, is_array, depth) as (
    select $1::oid, $2::int, false, 0
    union all
    select case typtype when 'd' then typbasetype else typelem end, greatest(modifier, typtypmod),
      is_array or typtype <> 'd', depth + 1
    from steps join pg_type t on t.oid = id where typtype = 'd' or (typcategory = 'A' and typlen = -1 and typstorage <> 'p'))
  select format_type(id, modifier) || case when is_array then '[]' else '' end from steps order by depth desc limit 1`;

export class ColumnTypes {
  readonly #session: Session;
  readonly #declared = new Map<string, string>();

  constructor(session: Session) {
    this.#session = session;
  }

  async describe(columns: RawColumn[]): Promise<ShapeColumn[]> {
    const described: ShapeColumn[] = [];
    for (const { name, typeOid, typeMod } of columns) {
      const id = `${typeOid >>> 0} ${typeMod}`;
      const type =
        this.#declared.get(id) ?? (await this.#session.text(DECLARED_TYPE, typeOid >>> 0, typeMod));
      this.#declared.set(id, type);
      const json = type.endsWith('[]') ? arrayWriterOf(type.slice(0, -2)) : writerOf(type);
      described.push({ name, type, json });
    }
    return described;
  }
}
