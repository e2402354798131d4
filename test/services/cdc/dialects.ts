// Every type of column, with values at its edges.
import { BSON } from 'mongodb';
import type { Dialect } from './scene.ts';

export const POSTGRES: Dialect = {
  prepare: `create type mood as enum ('ok', 'so so'); create domain price as numeric(9,2); create type point2 as (x int, y text);`,
  types: [
    ['smallint', '-32768', '7'],
    ['integer', '2147483647', '0'],
    ['bigint', '-9223372036854775807', '9007199254740993'],
    ['numeric', '1.10', '123456789012345678901234567890.000000000000000000001', "'NaN'", "'Infinity'"],
    ['numeric(12,2)', '19.90', '-0.01'],
    ['real', '0.1', "'3.4028235e38'", "'-Infinity'", "'1e-45'"],
    [
      'double precision',
      '0.1',
      "'1.7976931348623157e308'",
      "'NaN'",
      "'-0'",
      "'5e-324'",
      '1e15',
      '123456789012345678',
    ],
    ['money', "'12.34'", "'-1000000.50'"],
    ['boolean', 'true', 'false'],
    ['text', "''", 'E\'\\uFEFFmark "q" \\\\ \\n\\t😀\'', "'null'", "' 12 '"],
    // Too large and too random to stay in the row, so an update of another column does not log it.
    [
      'text',
      "(select string_agg(md5(i::text), '') from generate_series(1, 300) i)",
      "(select string_agg(md5((-i)::text), '') from generate_series(1, 200) i)",
    ],
    ['varchar(5)', "'ab  '", "'ééééé'"],
    ['char(4)', "'a'", "''"],
    ['bytea', "'\\x00ff'", "''"],
    ['date', "'2026-02-28'", "'0044-03-15 BC'", "'infinity'", "'12026-01-01'"],
    ['time', "'24:00:00'", "'01:02:03.000004'"],
    ['timetz', "'01:02:03.5+05:30'"],
    ['timestamp', "'2026-03-29 02:30:00.123456'", "'-infinity'", "'0001-01-01 00:00:00 BC'"],
    [
      'timestamptz(3)',
      "'2026-10-25 02:30:00.12+02'",
      "'1890-01-01 00:00:00+00'",
      "'0044-03-15 12:00:00+00 BC'",
    ],
    ['interval', "'1 year 2 mons -3 days 04:05:06.000007'", "'0'"],
    ['uuid', "'123e4567-e89b-12d3-a456-426614174000'"],
    ['json', `'{"b": 1.10,  "b": 9007199254740993}'`, "'null'", `'"text"'`],
    ['jsonb', `'{"n": [1e400, null]}'`, "'null'", "'7'"],
    ['xml', "'<a>b</a>'"],
    ['inet', "'10.0.0.1/8'", "'::1'"],
    ['macaddr', "'08:00:2b:01:02:03'"],
    ['bit(3)', "B'010'"],
    ['varbit', "B'00101'", "B''"],
    ['point', "'(1.5,-2)'"],
    ['box[]', "'{(1,1),(0,0);(3,3),(2,2)}'"],
    ['tstzrange', "'[2026-01-01 00:00+01,)'", "'empty'"],
    ['tsvector', "'a:1 b:2'"],
    ['int[]', "'{{1,2},{3,NULL}}'", "'{}'", "'[0:1]={5,6}'"],
    ['text[]', `array['a,b', 'NULL', null, '', '"\\']`],
    ['bytea[]', "array['\\x00'::bytea]"],
    ['boolean[]', "'{t,f}'"],
    ['jsonb[]', `array['{"a": 1}'::jsonb, 'null', null]`],
    ['timestamptz[]', "array['2026-01-01 00:00:00.5+00'::timestamptz]"],
    ['mood', "'so so'"],
    ['mood[]', `'{ok,"so so"}'`],
    ['price', '2.50'],
    ['price[]', "'{1.10}'"],
    ['point2', `'(1,"a b")'`],
  ],
  textKey: 'text',
  identifyRows: 'alter table bare replica identity full;',
  partitions: `partition by hash (id);
    create table parts0 partition of parts for values with (modulus 2, remainder 0);
    create table parts1 (n int, id int not null); alter table parts attach partition parts1 for values with (modulus 2, remainder 1)`,
  spell: (column) => `${column}::text`,
  schema: "'public'",
};

const SHARED: Dialect['types'] = [
  ['tinyint', '-128', '1'],
  ['boolean', 'true', '5'],
  ['year', '1901', '2155'],
  ['tinyint unsigned', '255'],
  ['smallint', '-32768'],
  ['mediumint', '-8388608', '8388607'],
  ['int', '-2147483648', '-1'],
  ['int unsigned', '4294967295'],
  ['bigint', '-9223372036854775808', '9007199254740993'],
  ['bigint unsigned', '18446744073709551615', '0'],
  ['decimal(65,30)', '12345678901234567890123456789012345.000000000000000000000000000001', '-0.5'],
  ['decimal(12,2)', '19.90', '-0.01', '0'],
  ['float', '0.1', '16777216', '-3.4e38', '1.2345678'],
  ['double', '0.1', '1.7976931348623157e308', '1e15', '123456789012345678e0'],
  ['bit(1)', '1', '0'],
  ['bit(64)', '18446744073709551615', '5'],
  ['char(4)', "'a'", "''"],
  ['varchar(300) character set utf8mb4', "'ab  '", "concat(_utf8mb4 x'efbbbf', '😀 \"q\" \\\\')", "'null'"],
  ['varchar(9) character set latin1', "'é€'"],
  ['text character set utf8mb4', "repeat('long ', 2000)", "''"],
  ['binary(4)', "x'0100'", "x'ffffffff'"],
  ['varbinary(9)', "x'00ff00'", "''"],
  ['blob', "x'c328'"],
  ["enum('a', 'b,c', 'it''s')", "'b,c'", "'it''s'"],
  ["set('x', 'y', 'z')", "'x,z'", "''"],
  ['date', "'1000-01-01'", "'9999-12-31'"],
  ['time', "'-838:59:59'", "'-00:01:00'", "'-01:00:00'", "'12:00:00'"],
  ['time(1)', "'-00:00:00.1'", "'-00:00:59.9'", "'100:00:00.5'"],
  ['time(6)', "'-01:02:03.000004'", "'-00:02:00'", "'00:00:00.999999'"],
  ['datetime', "'2026-03-29 02:30:00'"],
  ['datetime(6)', "'9999-12-31 23:59:59.999999'", "'2026-01-01 00:00:00.1'", "'2026-01-10 10:00:00'"],
  ['timestamp(3) null', "'2026-10-25 02:30:00.120'", "'2038-01-01 00:00:00'"],
  [
    'json',
    `'{"b": [1.0, -7, 70000, 9007199254740993, 18446744073709551615, 1e30, true], "10": {"__proto__": "é"}, "2": null}'`,
    "'null'",
    `'"text"'`,
    "json_array(repeat('x', 70000), 100000, -5)",
  ],
];

const mysql = (types: Dialect['types']): Dialect => ({
  types: [...SHARED, ...types],
  textKey: 'varchar(9) character set utf8mb4',
  partitions: 'partition by hash (id) partitions 2',
  spell(column) {
    const type = [...SHARED, ...types][Number(column.slice(1))]?.[0] ?? '';
    // The text of a float has only six digits.
    if (type === 'float') return `cast(${column} + 0e0 as binary)`;
    return `cast(${/latin1|uuid|inet/.test(type) ? `convert(${column} using utf8mb4)` : column} as binary)`;
  },
  schema: 'database()',
});

export const MYSQL = mysql([
  [
    'json',
    "json_object('price', 1.25, 'debt', -12345678901.25, 'at', timestamp '2026-01-31 08:09:10.5', 'on', date '2026-01-31', 'for', time '-10:00:01', 'raw', x'00ff')",
  ],
  ['geometry', "st_geomfromtext('point(1 2)', 4326)", "st_geomfromtext('linestring(0 0, 1.5 1)')"],
]);

export const MARIADB = mysql([
  ['uuid', "'123e4567-e89b-12d3-a456-426614174000'"],
  ['inet6', "'2001:db8::1'", "'::ffff:10.0.0.1'"],
  ['inet4', "'10.0.0.0'"],
  ['datetime', "'0000-00-00 00:00:00'"],
]);

export const BSON_VALUES = [
  new BSON.Int32(5),
  new BSON.Double(5),
  new BSON.Double(-0),
  new BSON.Double(2 ** 60),
  new BSON.Double(1e300),
  new BSON.Double(3e9),
  0.1,
  NaN,
  BSON.Long.fromInt(5),
  BSON.Long.fromString('3000000000'),
  BSON.Long.fromString('-9223372036854775807'),
  BSON.Decimal128.fromString('19.90'),
  '\uFEFF"q" 😀',
  true,
  null,
  new Date(1_790_000_000_123),
  new Date(-1e14),
  new BSON.ObjectId('65a1b2c3d4e5f60718293a4b'),
  new BSON.Binary(Buffer.from([0, 255])),
  new BSON.UUID('123e4567-e89b-12d3-a456-426614174000'),
  new BSON.BSONRegExp('^a.c', 'ix'),
  new BSON.Timestamp({ t: 7, i: 1 }),
  new BSON.MinKey(),
  new BSON.Code('1 + 1'),
  [1, [new BSON.Double(2)], { z: null, a: {} }],
];
