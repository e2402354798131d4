// The type that a replica's column gets for a source's column. A declared type comes from a message, so only the
// names in this table, and numbers, ever reach the SQL.
import type { SqlKind } from '../../../connectors/sql/index.ts';
import type { ValueKind } from './documents.ts';

/** The type in PostgreSQL, MySQL and SQLite. `()` stands for the declared limits, if there are any. */
type Types = [postgres: string, mysql: string, sqlite: string];

const TEXT: Types = ['text', 'longtext', 'text'];
const DOCUMENT: Types = ['jsonb', 'json', 'text'];
const DOUBLE: Types = ['double precision', 'double', 'real'];
const BIGINT: Types = ['bigint', 'bigint', 'integer'];
/** MySQL's own timestamp ends in 2038. */
const INSTANT: Types = ['timestamptz()', 'datetime(6)', 'timestamptz'];
const BOOLEAN: Types = ['boolean', 'boolean', 'boolean'];

const FROM_POSTGRES: [string, Types][] = [
  ['smallint|integer', ['$', '$', 'integer']],
  ['bigint|oid', BIGINT],
  ['numeric', ['numeric()', 'decimal()', 'decimal_text']],
  ['real', ['real', 'float', 'real']],
  ['double precision', DOUBLE],
  ['boolean', BOOLEAN],
  ['character varying', ['varchar()', 'longtext', 'text']],
  ['character', ['bpchar()', 'longtext', 'text']],
  ['bytea', ['bytea', 'longblob', 'blob']],
  ['date', ['date', 'date', 'date']],
  ['time without time zone', ['time()', 'time(6)', 'text']],
  ['time with time zone', ['timetz()', 'longtext', 'text']],
  ['timestamp without time zone', ['timestamp()', 'datetime(6)', 'timestamp']],
  ['timestamp with time zone', INSTANT],
  // MySQL's json would drop a repeated key, and respell numbers.
  ['json', ['json', 'longtext', 'text']],
  ['jsonb', DOCUMENT],
  ['uuid', ['uuid', 'char(36)', 'text']],
  ['bit|bit varying', ['$()', 'longtext', 'text']],
  [
    'interval|money|xml|inet|cidr|macaddr8?|point|line|lseg|box|path|polygon|circle|tsvector|tsquery|pg_lsn|(int4|int8|num|ts|tstz|date)(multi)?range',
    ['$', 'longtext', 'text'],
  ],
];

const FROM_MYSQL: [string, Types][] = [
  ['tinyint( unsigned)?|smallint|year', ['smallint', '$', 'integer']],
  ['smallint unsigned|mediumint( unsigned)?|int', ['integer', '$', 'integer']],
  ['int unsigned|bigint', ['bigint', '$', 'integer']],
  ['bigint unsigned', ['numeric(20)', '$', 'decimal_text']],
  ['decimal( unsigned)?', ['numeric()', 'decimal()', 'decimal_text']],
  ['float( unsigned)?', ['real', 'float', 'real']],
  ['double( unsigned)?', DOUBLE],
  ['bit', ['numeric(20)', 'bit()', 'decimal_text']],
  ['char|varchar', ['varchar()', 'varchar()', 'text']],
  ['enum|set', ['text', 'text', 'text']],
  ['binary|varbinary', ['bytea', '$()', 'blob']],
  ['(tiny|medium|long)?blob|geometry|(multi)?(point|linestring|polygon)', ['bytea', '$', 'blob']],
  ['geomcollection|vector', ['bytea', 'longblob', 'blob']],
  ['date', ['date', 'date', 'date']],
  // It is a duration of up to 838 hours.
  ['time', ['interval', 'time()', 'text']],
  ['datetime', ['timestamp', 'datetime()', 'timestamp']],
  ['timestamp', ['timestamptz', 'timestamp()', 'timestamptz']],
  ['json', DOCUMENT],
  ['uuid', ['uuid', 'char(36)', 'text']],
];

const PLACES: Record<SqlKind, number> = { postgres: 0, mysql: 1, sqlite: 2 };
/** Longer ones, in a wider character set than the source has, might not fit in a row. */
const MAX_MYSQL_VARCHAR = 255;

function fitsMysqlDecimal(limits: string): boolean {
  const [precision = Infinity, scale = 0] = limits.match(/-?\d+/g)?.map(Number) ?? [];
  return precision <= 65 && scale >= 0 && scale <= Math.min(30, precision);
}

/** A type that the target lacks, or that the source has defined itself, becomes text. */
export function typeForDeclared(declared: string, connector: string, kind: SqlKind): string {
  const place = PLACES[kind];
  if (declared.endsWith('[]'))
    return kind === 'postgres'
      ? `${typeForDeclared(declared.slice(0, -2), connector, kind)}[]`
      : DOCUMENT[place]!;
  const isPostgres = connector === 'postgresql';
  if (!isPostgres && declared === 'bit(1)' && kind !== 'mysql') return BOOLEAN[place]!;
  const limits = /\(\d+(,-?\d+)?\)/.exec(declared)?.[0] ?? '';
  const name = declared.replace(limits, '').replace(/^interval .*/, 'interval');
  const [, types = TEXT] =
    (isPostgres ? FROM_POSTGRES : FROM_MYSQL).find(([names]) => new RegExp(`^(${names})$`).test(name)) ?? [];
  const type = types[place]!;
  if (kind === 'mysql' && type === 'decimal()' && !fitsMysqlDecimal(limits)) return 'longtext';
  if (kind === 'mysql' && type === 'varchar()' && !(parseInt(limits.slice(1)) <= MAX_MYSQL_VARCHAR))
    return 'mediumtext';
  return type.replace('$', name).replace('()', limits === '(0)' && /char/.test(type) ? '(1)' : limits);
}

/** A later value may be any other number. */
const FOR_VALUES: Record<ValueKind, Types> = {
  number: ['numeric', 'decimal(65,30)', 'decimal_text'],
  boolean: BOOLEAN,
  date: INSTANT,
  document: DOCUMENT,
  text: TEXT,
};

/** For an event that declares no types. */
export const typeForValue = (value: ValueKind, kind: SqlKind) =>
  FOR_VALUES[value][PLACES[kind]]!.replace('()', '');

/** MySQL can index 3,072 bytes, which the key's text and bytes have to share. */
export function mysqlKeyType(type: string, keyColumns: number): string {
  const most = Math.floor(768 / keyColumns);
  if (/text$|^json/.test(type)) return `varchar(${most})`;
  return type.endsWith('blob') ? `varbinary(${4 * most})` : type;
}
