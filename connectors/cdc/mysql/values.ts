// Writes the values of MySQL's columns, so that the copy and the binlog spell each the same way.
import { SocketAddress } from 'node:net';
import { identifier } from '../../../dsl/sql.ts';
import { shortestFloat32 } from '../../sql/digits.ts';
import { numberJson, valueJson } from '../../sql/json.ts';
import { bitsOf } from '../../sql/mysql-types.ts';
import type { ShapeColumn } from '../sql.ts';
import { jsonText } from './binary-json.ts';

export const SPATIAL = /^(geom|point|linestring|polygon|multi)/;
export const NUMBER = /^((tiny|small|medium|big)?int|decimal|year)\b/;
const TEMPORAL = /^(date|time)/;

const trimmed = (time: string) => (time.includes('.') ? time.replace(/\.?0*$/, '') : time);
const localTime = (text: string) => trimmed(text).replace(' ', 'T');

/** The binlog library gives a negative time of whole minutes as, say, -00:00:64 for -00:01:00. */
function timeJson(text: string): string {
  const [, hours, minutes] = /^-(\d+):(\d\d):64/.exec(text) ?? [];
  if (!hours) return `"${trimmed(text)}"`;
  const parts = minutes === '63' ? [Number(hours) + 1, 0] : [Number(hours), Number(minutes) + 1];
  return `"-${parts.map((part) => String(part).padStart(2, '0')).join(':')}:00"`;
}

/** MariaDB logs these types as bytes, and a query gives their text. */
const fromBytes = (write: (bytes: Buffer) => string) => (value: string | Buffer) =>
  valueJson(typeof value === 'string' ? value : write(value));

const WRITERS: [RegExp, ShapeColumn['json']][] = [
  // The binlog library adds 1900 to the year 0000 too.
  [/^year/, (year: number) => (year === 1900 ? '0' : String(year))],
  [NUMBER, numberJson],
  [/^float/, (value: number) => numberJson(shortestFloat32(value))],
  [/^double/, numberJson],
  [/^bit\(1\)/, (value: Buffer) => String(bitsOf(value) === 1n)],
  [/^bit/, (value: Buffer) => String(bitsOf(value))],
  [/^timestamp/, (text: string) => `"${localTime(text)}${text.startsWith('0000') ? '' : '+00:00'}"`],
  [/^datetime/, (text: string) => `"${localTime(text)}"`],
  [/^time/, timeJson],
  [/^json/, fromBytes(jsonText)],
  [/^uuid/, fromBytes((bytes) => bytes.toString('hex').replace(/^(.{8})(.{4})(.{4})(.{4})/, '$1-$2-$3-$4-'))],
  [/^inet4/, fromBytes((bytes) => bytes.join('.'))],
  [
    /^inet6/,
    (value: string | Buffer) => {
      const address = typeof value === 'string' ? value : value.toString('hex').replace(/.{4}(?!$)/g, '$&:');
      return valueJson(new SocketAddress({ address, family: 'ipv6' }).address);
    },
  ],
];

/** `declared` is spelled as in information_schema. Display widths and the values of an enum are left out. */
export function columnOf(name: string, declared: string): ShapeColumn {
  const type = declared.replace(/^(enum|set|\w*int|year)\(.*\)/s, '$1').replace(/ zerofill| \/\*.*/g, '');
  return { name, type, json: WRITERS.find(([pattern]) => pattern.test(type))?.[1] ?? valueJson };
}

/** What the copy selects for a column. A shape is its SRID and WKB, which is also what MySQL takes for one. */
export function selected({ name, type }: ShapeColumn): string {
  const quoted = identifier(name, 'mysql');
  if (SPATIAL.test(type)) return `cast(${quoted} as binary)`;
  return TEMPORAL.test(type) ? `cast(${quoted} as char)` : quoted;
}
