// Gives text columns their types. Every value is checked as it is converted, so none is rounded or reread.
import { identifier, literal } from '../../dsl/workflow/sql.ts';
import type { Endpoint } from '../../dsl/workflow/step.ts';
import { type Column, findColumn, isInteger, nameList, type TextRow, TIMESTAMPTZ } from '../columns.ts';
import { type Engine, nested } from '../engine.ts';
import { problem } from '../problem.ts';
import {
  dateLayout,
  groupMarks,
  ISO_LAYOUT,
  isoText,
  MIDNIGHT,
  numberPattern,
  SCIENTIFIC,
  type Separator,
  TIME,
  ZONE,
} from './formats.ts';
import { type Hints, type Reading, Survey } from './survey.ts';

export interface TextTable {
  query: string;
  /** The same rows, for when only the first are wanted. It fails on a long one. */
  start?: string;
  columns: Column[];
  /** The text columns whose type is to be found. */
  untyped: string[];
  /** Columns without a heading, which are left out if they are empty. */
  nameless?: string[];
  commaIsLikely?: boolean;
  /** Columns of JSON numbers, which have a decimal point whatever the settings say. */
  pointed?: string[];
  /** A quicker query for these types, where it can be assumed that every value is plainly written. */
  plainly?(types: string[]): Promise<string | undefined>;
}

export interface ReadContext {
  engine: Engine;
  settings: Endpoint['settings'];
  /** Look at every row to find the types, in place of the first ones. */
  thorough: boolean;
  /** Read CSV with the parser that takes mixed line ends and lines of spaces. */
  untidy?: boolean;
  /** Takes over a proof that is still under way. If it comes out false, the file is read again without this. */
  assume?: (proof: Promise<boolean>) => void;
}

const SAMPLE_ROWS = 1024;
const SAMPLE_MISLED = 'unlike the first rows';

/** Whether reading again with `thorough` will help. */
export const isMisledBySample = (error: unknown) =>
  error instanceof Error && error.message.includes(SAMPLE_MISLED);

export async function declaredColumns(engine: Engine, schema = ''): Promise<Column[]> {
  const entries = schema.match(/(?:"[^"]*"|\([^)]*\)|[^,])+/g) ?? [];
  const list = entries.map((entry) => {
    const [, quoted, plain, type] = /^\s*(?:"([^"]+)"|(\S+))\s+(\w[\w\s,()[\]]*)$/.exec(entry) ?? [];
    if (!type)
      throw problem(
        'invalid-workflow',
        `schema cannot hold "${entry.trim()}".`,
        'Write schema=zip varchar, total decimal(10,2).',
      );
    return `null::${type} as ${identifier(quoted ?? plain!)}`;
  });
  return list.length > 0 ? engine.columnsOf(`select ${list.join(', ')}`) : [];
}

/** The pattern that a value must match, and SQL that then makes it fit for a cast. */
function conversion(
  text: string,
  { type, separator = '.', layout = ISO_LAYOUT }: Reading,
  isDeclared: boolean,
  hints: Hints,
) {
  if (/^(DATE|TIMESTAMP|TIMESTAMP WITH TIME ZONE)$/.test(type)) {
    const time = type === 'DATE' ? MIDNIGHT : type === TIMESTAMPTZ ? `${TIME}${ZONE}?` : TIME;
    return {
      pattern: `${layout.pattern}(${time})?`,
      value: layout === ISO_LAYOUT ? text : isoText(text, layout),
    };
  }
  const isFloat = type === 'DOUBLE' || type === 'FLOAT';
  const scale = isInteger(type) ? '0' : /^DECIMAL\(\d+,(\d+)\)$/.exec(type)?.[1];
  if (!isFloat && scale === undefined)
    return { pattern: type === 'BOOLEAN' && !isDeclared ? '(?i)true|false' : '(?s).*', value: text };
  // Where the first rows had no mark to tell by, a later one has to be looked at again.
  const isSettled = hints.separator !== undefined || scale !== '0';
  const pattern = numberPattern(separator, {
    scale: isFloat ? undefined : Number(scale),
    padded: isDeclared,
    grouped: isSettled,
  });
  const value = `replace(regexp_replace(${text}, ${literal(groupMarks(separator))}, '', 'g'), ',', '.')`;
  return { pattern: isFloat ? `${pattern}|${SCIENTIFIC}` : pattern, value };
}

/** Resolves to whether it has seen every row. */
async function survey(
  { engine, thorough }: ReadContext,
  table: TextTable,
  columns: Column[],
  surveys: Survey[],
): Promise<boolean> {
  const values = (query: string) => `select ${nameList(columns)} from ${nested(query)}`;
  const add = (rows: TextRow[]) => {
    for (const row of rows) surveys.forEach((column, at) => row[at]?.trim() && column.add(row[at].trim()));
  };
  if (thorough) {
    for await (const rows of engine.batches(values(table.query))) add(rows);
    return true;
  }
  const firstRows = (query: string) => engine.rows(`${values(query)} limit ${SAMPLE_ROWS}`);
  const sample = await firstRows(table.start ?? table.query).catch(() => firstRows(table.query));
  add(sample);
  return sample.length < SAMPLE_ROWS;
}

/** A quick test that DuckDB's lenient cast has read the text just as it is written. Most values pass it. */
function isFaithful(text: string, cast: string, type: string): string {
  const hasFullYear = `${cast} >= '1000-01-01'`;
  const isSame = `${cast}::varchar is not distinct from ${text}`;
  if (type === 'DATE') return `(${hasFullYear} and strlen(${text}) = 10)`;
  return type === 'TIMESTAMP'
    ? `(${hasFullYear} and strlen(${text}) = 19 and ${text} like '%:%:%') or ${isSame}`
    : isSame;
}

export async function typed(table: TextTable, context: ReadContext): Promise<string> {
  const { engine, settings } = context;
  const { decimalSeparator, dateFormat, inferSchema } = settings;
  const hints: Hints = {
    separator: decimalSeparator as Separator | undefined,
    layout: dateFormat ? dateLayout(dateFormat) : undefined,
    commaIsLikely: table.commaIsLikely ?? false,
  };
  const declared = new Map<string, string>();
  for (const { name, type } of await declaredColumns(engine, settings.schema)) {
    declared.set(findColumn(table.columns, name, 'the source').name, type);
  }
  const open = table.columns.filter(({ name, type }) => {
    if (declared.has(name)) return type === 'VARCHAR' && declared.get(name) !== type;
    return table.untyped.includes(name) && inferSchema !== 'false';
  });
  const hintsFor = (name: string): Hints =>
    table.pointed?.includes(name) ? { separator: '.', commaIsLikely: false } : hints;
  const surveys = open.map(({ name }) => new Survey(hintsFor(name), declared.has(name)));
  const sawAll = open.length === 0 || (await survey(context, table, open, surveys));

  const readings = open.map(({ name }, at): Reading => {
    const { separator = hintsFor(name).separator, layout = hints.layout, type } = surveys[at]!.reading(name);
    return { separator, layout, type: declared.get(name) ?? type };
  });
  if (
    !sawAll &&
    readings.every(({ separator, layout = ISO_LAYOUT }) => separator !== ',' && layout === ISO_LAYOUT)
  ) {
    const plain = await table.plainly?.(
      table.columns.map((column) => readings[open.indexOf(column)]?.type ?? column.type),
    );
    if (plain) return plain;
  }

  const quickCasts: string[] = [];
  const conditions = ['true'];
  const list = table.columns.flatMap((column) => {
    const name = identifier(column.name);
    const at = open.indexOf(column);
    const [reading, declaredType] = [readings[at], declared.get(column.name)];
    if (!reading) return declaredType ? `${name}::${declaredType} as ${name}` : name;
    const why =
      declaredType || sawAll
        ? `which is no ${reading.type}. Correct it, or set schema, dateFormat or decimalSeparator.`
        : SAMPLE_MISLED;
    const refusal = `error(${literal(`Column ${column.name} holds "`)} || ${name} || ${literal(`", ${why}`)})`;
    if (reading.type === 'NULL' && !sawAll)
      conditions.push(`case when trim(${name}) <> '' then ${refusal} else true end`);
    if (reading.type === 'NULL') return table.nameless?.includes(column.name) ? [] : name;
    if (reading.type === 'VARCHAR') return name;

    const text = `trim(${name}, ${literal(' \t\u00a0')})`;
    const { pattern, value } = conversion(text, reading, declaredType !== undefined, hintsFor(column.name));
    const cast =
      sawAll || declaredType
        ? `${value}::${reading.type}`
        : `coalesce(try_cast(${value} as ${reading.type}), ${refusal})`;
    const careful = `case when ${text} = '' then null when regexp_full_match(${text}, ${literal(pattern)}) then ${cast} else ${refusal} end`;
    if (reading.separator === ',' && !isInteger(reading.type))
      return `case when ${name} is not null then ${careful} end as ${name}`;
    const quick = `millrace_quick${at}`;
    quickCasts.push(`try_cast(${name} as ${reading.type}) as ${quick}`);
    return `case when ${isFaithful(name, quick, reading.type)} then ${quick} when ${name} is null then null else ${careful} end as ${name}`;
  });
  return `select ${list.join(', ')} from (select ${['*', ...quickCasts].join(', ')} from ${nested(table.query)}) where ${conditions.join(' and ')}`;
}
