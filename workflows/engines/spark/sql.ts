// The Spark SQL that Millrace writes around a step's own. Types are spelled as Spark's `describe` does.
import { identifier, literal, nested } from '../../../dsl/sql.ts';
import { type Column, findColumn } from '../../columns.ts';
import { problem } from '../../problem.ts';

export const quoted = ({ name }: { name: string }) => identifier(name, 'spark');
export const text = (value: string) => literal(value, 'spark');
export const matches = (value: string, pattern: string) => `regexp_like(${value}, ${text(pattern)})`;
export const select = (list: string[], query: string) => `select ${list.join(', ')} from ${nested(query)}`;

export const isNested = (type: string) => type.includes('<');

const FIELD = /(?<=struct<|,)[^:<>,]+:/g;
const TYPE_DETAIL = /(?<=\w)\(\d+(,\d+)?\)|(?<=interval) \w+( to \w+)?| collate \w+/g;
const INNERMOST = /\b(struct|array|map)<[\w,]*>/g;

/** `describe` writes the fields of a struct without quotes. Their names come from the data, and must not become SQL. */
export function withQuotedFields(type: string): string {
  if (!isNested(type)) return type;
  let rest = type.replace(FIELD, '').replace(TYPE_DETAIL, '');
  while (rest.search(INNERMOST) >= 0) rest = rest.replace(INNERMOST, 'nested');
  if (rest === 'nested') return type.replace(FIELD, (field) => `${quoted({ name: field.slice(0, -1) })}:`);
  throw problem(
    'unsupported-field',
    `The name of a nested field has one of the characters : , < > in ${type.slice(0, 200)}.`,
    "Rename the field in the source, or in the step's SQL.",
  );
}

/** Undefined for a type that is no exact number. */
export const scaleOf = (type: string) =>
  /^(tiny|small|big)?int$/.test(type) ? 0 : /^decimal\(\d+,(\d+)\)$/.exec(type)?.map(Number)[1];

/** By default, Spark leaves NULL out and cuts times to milliseconds. */
export const JSON_OPTIONS = {
  ignoreNullFields: 'false',
  timestampFormat: "yyyy-MM-dd'T'HH:mm:ss.SSSSSSXXX",
  timestampNTZFormat: "yyyy-MM-dd'T'HH:mm:ss.SSSSSS",
};
const toJson = (value: string) =>
  `to_json(${value}, map(${Object.entries(JSON_OPTIONS).flat().map(text).join(', ')}))`;

export const asJson = (columns: Column[]) => toJson(`struct(${columns.map(quoted).join(', ')})`);

/** An instant gets its offset, without which an hour of each autumn would be ambiguous. */
export function asText(column: Column): string {
  const name = quoted(column);
  if (column.type === 'binary') return `hex(${name})`;
  if (column.type === 'timestamp')
    return `${name}::string || regexp_replace(date_format(${name}, 'xxx'), ':00$', '')`;
  return isNested(column.type) ? toJson(name) : `${name}::string`;
}

/** SQL that gives the value, unless the column holds one that is bad. Then the query fails. */
export function unlessBad(from: Column, isBad: string, reason: string, value: string): string {
  const message = `${text(`Column ${from.name} holds "`)} || left(${asText(from)}, 60) || ${text(`", ${reason}`)}`;
  return `case when ${quoted(from)} is not null and (${isBad}) then raise_error(${message}) else ${value} end`;
}

export const hasMorePlaces = (value: string, scale: number) =>
  matches(value, String.raw`\.\d{${scale}}0*[1-9]`);

export const DAY = String.raw`\d{4}-\d\d-\d\d`;
export const TIME = String.raw`[T ]\d\d:\d\d(:\d\d(\.\d{1,6}0*)?)?`;
export const OFFSET = String.raw`(Z|[+-]\d\d(:?\d\d){0,2})`;
/** The text that Spark reads as a type without dropping a part of it. */
const EXACT_TEXT: Record<string, string> = {
  date: `^${DAY}([T ]00:00(:00)?)?$`,
  timestamp_ntz: `^${DAY}(${TIME})?$`,
  timestamp: `^${DAY}(${TIME} ?${OFFSET}?)?$`,
};

/** Casts a column, and fails the query on a value that a plain cast would round or cut. */
export function exactCast(from: Column, type: string): string {
  const name = quoted(from);
  if (from.type === type) return name;
  if (from.type === 'void') return `null::${withQuotedFields(type)}`;
  if (type === 'string') return asText(from);
  const tried = `try_cast(${name} as ${withQuotedFields(type)})`;
  const scale = scaleOf(type);
  let isBad = `not try_cast(${tried} as ${withQuotedFields(from.type)}) <=> ${name}`;
  // Spark would match the fields of two structs by their position.
  if (/(struct|map)</.test(type)) isBad = 'true';
  else if (from.type === 'string') {
    isBad = `${tried} is null`;
    if (scale !== undefined) isBad += ` or ${hasMorePlaces(name, scale)} or ${matches(name, '[eE]-')}`;
    if (EXACT_TEXT[type]) isBad += ` or not ${matches(name, EXACT_TEXT[type])}`;
  }
  const reason = `which ${type} cannot hold as it is. Cast or round it.`;
  return unlessBad(from, isBad, reason, isBad === 'true' ? `null::${withQuotedFields(type)}` : tried);
}

/** Gives each of the rows' columns the name and type that it has in a table. */
export function fitted(given: Column[], table: Column[], owner: string): Map<Column, string> {
  return new Map(
    given.map((from) => {
      const to = findColumn(table, from.name, owner);
      return [to, `${exactCast(from, to.type)} as ${quoted(to)}`];
    }),
  );
}

/** Every column of the table in its order, with NULL for those that the rows lack. */
export const filled = (table: Column[], list: Map<Column, string>) =>
  table.map((column) => list.get(column) ?? `null::${withQuotedFields(column.type)} as ${quoted(column)}`);

/** A balanced tree, since Spark's parser recurses into a long chain. */
export function unionOf(queries: string[]): string {
  const half = Math.floor(queries.length / 2);
  if (half === 0) return queries[0]!;
  return `${nested(unionOf(queries.slice(0, half)))} union all ${nested(unionOf(queries.slice(half)))}`;
}
