// Makes a step fail where its target would round or cut a value. The connector's `valueFitter` decides. DuckDB first
// narrows the rows down to those in doubt, so a load whose types fit pays nothing.
import type { ColumnType } from '../../../connectors/sql/column-type.ts';
import { valueFitter } from '../../../connectors/sql/fit.ts';
import { UTC } from '../../../connectors/sql/zone.ts';
import { type Dialect, identifier, literal, nested } from '../../../dsl/sql.ts';
import { isInteger, MAX_DECIMAL_DIGITS, TIMESTAMPTZ } from '../../columns.ts';
import { type DuckDb, textOfValue } from './duckdb.ts';
import type { LoadColumn, Pair } from '../../databases/database.ts';

const PLAIN_TYPES: Record<string, Omit<ColumnType, 'name'>> = {
  FLOAT: { kind: 'float', bits: 32 },
  DOUBLE: { kind: 'float', bits: 64 },
  DATE: { kind: 'date', scale: 0 },
  TIME: { kind: 'time', scale: 6 },
  TIMESTAMP_S: { kind: 'timestamp', scale: 0 },
  TIMESTAMP_MS: { kind: 'timestamp', scale: 3 },
  TIMESTAMP: { kind: 'timestamp', scale: 6 },
  TIMESTAMP_NS: { kind: 'timestamp', scale: 9 },
  [TIMESTAMPTZ]: { kind: 'instant', scale: 6 },
};

/** Describes a DuckDB type as the connector describes a database's. An integer counts as a decimal with no places. */
export function storedInDuckDb(type: string): ColumnType {
  const name = type.replace(/\(.*/, '').toLowerCase();
  const [, precision, scale] = /^DECIMAL\((\d+),(\d+)\)$/.exec(type) ?? [];
  if (scale) return { kind: 'decimal', name, precision: Number(precision), scale: Number(scale) };
  return isInteger(type)
    ? { kind: 'decimal', name, scale: 0 }
    : { kind: 'other', ...PLAIN_TYPES[type], name };
}

/** A temp table belongs to its job, so a column gets more decimal places when later rows need them. */
export async function widenTempColumns(engine: DuckDb, table: string, pairs: Pair[]): Promise<void> {
  for (const { from, to } of pairs) {
    const { kind, scale = 0 } = storedInDuckDb(from.type);
    if (kind !== 'decimal' || to.stored.kind !== 'decimal' || scale <= to.stored.scale!) continue;
    to.type = `DECIMAL(${MAX_DECIMAL_DIGITS},${scale})`;
    to.stored = storedInDuckDb(to.type);
    await engine.run(`alter table ${table} alter ${identifier(to.name)} type ${to.type}`);
  }
}

const isMoment = ({ kind }: ColumnType) => kind === 'date' || kind === 'timestamp' || kind === 'instant';
const startsWithYear = (text: string) => String.raw`regexp_matches(${text}, '^(\d{4}|-?infinity)')`;
const isList = (type: string) => type.endsWith(']');

/** DuckDB SQL that writes a list as a PostgreSQL array. */
function arrayText(list: string, type: string, depth = 0): string {
  const [item, itemType] = [`item${depth}`, type.replace(/\[\d*\]$/, '')];
  const text = `${itemType === 'BLOB' ? String.raw`'\x' || ` : ''}${textOfValue(item, itemType)}`;
  const written = isList(itemType)
    ? arrayText(item, itemType, depth + 1)
    : String.raw`'"' || replace(replace(${text}, '\', '\\'), '"', '\"') || '"'`;
  return `'{' || array_to_string(list_transform(${list}, lambda ${item}: coalesce(${written}, 'NULL')), ',') || '}'`;
}

function textFor({ from, to }: Pair): string {
  const name = identifier(from.name);
  return to.stored.kind === 'array' && isList(from.type)
    ? arrayText(name, from.type)
    : textOfValue(name, from.type);
}

/** A condition for the values that the column may not hold. Undefined if it holds every value of their type. */
function inDoubt(pair: Pair): string | undefined {
  const [text, from, to] = [textFor(pair), storedInDuckDb(pair.from.type), pair.to.stored];
  const scale = to.scale ?? (/^(integer|bits|date)$/.test(to.kind) ? 0 : Infinity);
  const keepsPlaces = (from.scale ?? Infinity) <= scale;
  const places = String.raw`(\.\d{0,${Math.max(0, Math.min(scale, 1000))}}0*)?`;
  const unless = (pattern: string) => `not regexp_full_match(${text}, ${literal(pattern)})`;
  if (pair.from.type === 'BOOLEAN') return undefined;
  if (pair.from.type === 'BLOB')
    return to.name === 'binary' ? `length(${text}) <> ${2 * to.length!}` : undefined;
  if (to.name === 'year' || scale < 0 || to.kind === 'array') return 'true';
  switch (to.kind) {
    case 'integer':
    case 'bits':
    case 'decimal':
      return keepsPlaces ? undefined : unless(String.raw`-?\d*${places}`);
    case 'float':
      if (from.kind === 'float' && from.bits! <= to.bits! && keepsPlaces) return undefined;
      // A float keeps any 6 digits, and a double any 15.
      return `length(${text}) > ${to.bits === 32 ? 6 : 15} or ${unless(String.raw`-?\d*${places}`)}`;
    case 'date':
      return from.kind === 'date' ? undefined : unless(String.raw`\d{4}-\d\d-\d\d( 00:00:00)?`);
    case 'time':
      return from.kind === 'time' && keepsPlaces ? undefined : unless(String.raw`\d\d:\d\d:\d\d${places}`);
    case 'timestamp':
    case 'instant': {
      const offset = to.kind === 'instant' || from.kind === 'instant' ? String.raw`(Z|[+-][\d:]+)?` : '';
      return isMoment(from) && keepsPlaces
        ? undefined
        : unless(String.raw`\d{4}-\d\d-\d\d([T ][\d:]+${places}${offset})?`);
    }
    case 'json':
      return to.storesDoubles ? String.raw`regexp_matches(${text}, '[\d.]{16}|\d[eE][+-]?\d{3}')` : undefined;
    default:
      return to.scale === undefined ? undefined : unless(`[^.]*${places}[^.\\d]*`);
  }
}

/** The time zones that the user has named: in the workflow's header, and in the database's URL. */
export interface NamedZones {
  workflow?: string;
  connection?: string;
}

const isUtc = (zone = 'UTC') => /^((Etc\/)?(UTC|GMT)|Z|[+-]?0+(:00)?)$/i.test(zone);

const failure = ({ from }: Pair, value: string, reason: string) =>
  `error(${literal(`Column ${from.name} holds "`)} || ${value} || ${literal(`", ${reason}`)})`;

/** The SQL that selects a column for its target, and the type that it then has. */
function selectionOf(pair: Pair, dialect: Dialect, zones: NamedZones): [sql: string, type: string] {
  const { from, to } = pair;
  const { stored } = to;
  const name = identifier(from.name);
  const unlessFailing = (isBad: string, reason: string, value = name) =>
    `case when ${isBad} then ${failure(pair, `left(${name}::varchar, 60)`, reason)} else ${value} end`;
  if (stored.kind === 'array') return [textFor(pair), 'VARCHAR'];
  if (from.type === 'VARCHAR' && isMoment(stored)) {
    const isSpelled = `not ${startsWithYear(name)}`;
    const reason = 'which is not a date written year first. Convert it with strptime.';
    return stored.keepsText
      ? [unlessFailing(isSpelled, reason), from.type]
      : [unlessFailing(isSpelled, reason, `${name}::${to.type}`), to.type];
  }
  // The databases themselves would cut spaces off the end.
  if (from.type === 'VARCHAR' && stored.kind === 'text' && stored.length !== undefined)
    return [
      unlessFailing(`length(${name}) > ${stored.length}`, `which is too long for its column.`),
      from.type,
    ];
  // PostgreSQL stores the local time in the workflow's zone. MySQL is given UTC, and SQLite keeps the offset.
  if (dialect === 'postgres' && from.type === TIMESTAMPTZ && stored.kind === 'timestamp') {
    const { workflow, connection } = zones;
    if (workflow === undefined && !isUtc(connection)) {
      const reason = `and its column has no time zone. The URL names ${connection}, and the workflow is in UTC. Name the zone of the column's times with timeZone in the header.`;
      return [unlessFailing(`${name} is not null`, reason), from.type];
    }
    const reason = `which falls in the hour that ${workflow} repeats, and would be read back as another instant. Give the column a time zone, or cast the value to timestamp.`;
    if (!isUtc(workflow))
      return [unlessFailing(`${name}::timestamp::timestamptz <> ${name}`, reason), from.type];
  }
  // MySQL's session is in UTC, whatever the zone of the workflow.
  if (dialect === 'mysql' && stored.kind === 'instant' && isMoment(storedInDuckDb(from.type)))
    return [`${name}::${to.type}`, to.type];
  // MySQL would store the characters of text.
  if (stored.kind === 'bits' && from.type !== 'BLOB') return [`${name}::ubigint`, 'UBIGINT'];
  // PostgreSQL does not read 20.00 as an integer.
  if (dialect === 'postgres' && stored.kind === 'integer' && /^(DECIMAL|DOUBLE|FLOAT)/.test(from.type))
    return [`${name}::bigint`, 'BIGINT'];
  return [name, from.type];
}

/** For a column of a table that a workflow writes. Its instants are in UTC by then. */
export const fitterOf = ({ name, stored }: { name: string; stored: ColumnType }) =>
  valueFitter({ name, type: stored }, { zone: UTC, isChosen: false });

/** Checks the rows, and resolves to a query that gives them under the names of the table's columns. */
export async function fitRows(
  engine: DuckDb,
  given: string,
  pairs: Pair[],
  { dialect, zones }: { dialect: Dialect; zones: NamedZones },
): Promise<{ query: string; columns: LoadColumn[] }> {
  // SQLite's loader handles one value at a time, and checks each as it goes.
  const doubts =
    dialect === 'sqlite'
      ? []
      : pairs.map((pair) => ({ pair, condition: inDoubt(pair) })).filter(({ condition }) => condition);
  const rows = doubts.length > 0 ? await engine.keep(given) : given;
  for (const { pair, condition } of doubts) {
    const { stored } = pair.to;
    // Whether an instant may lose its zone is decided by `selectionOf`.
    const keepsZone = stored.kind === 'timestamp' && pair.from.type === TIMESTAMPTZ;
    const fit = fitterOf({ ...pair.to, stored: keepsZone ? { ...stored, kind: 'instant' } : stored });
    // Text that is no date at all gets the more helpful message of `selectionOf`.
    const isChecked =
      pair.from.type === 'VARCHAR' && isMoment(stored) ? startsWithYear(identifier(pair.from.name)) : 'true';
    const values = `select ${textFor(pair)} from ${nested(rows)} where ${identifier(pair.from.name)} is not null and ${isChecked} and (${condition})`;
    for await (const batch of engine.batches(values)) for (const [text] of batch) fit(text!);
  }
  const selections = pairs.map((pair) => selectionOf(pair, dialect, zones));
  const list = pairs.map(({ to }, at) => `${selections[at]![0]} as ${identifier(to.name)}`);
  return {
    query: `select ${list.join(', ')} from ${nested(rows)}`,
    columns: pairs.map(({ to }, at) => ({ ...to, type: selections[at]![1] })),
  };
}
