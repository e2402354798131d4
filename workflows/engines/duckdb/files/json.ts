// Reads JSON Lines. DuckDB drops keys that it does not expect and reads a fraction as a double, so it is trusted
// only with lines of a checked shape. A file with numbers that a double would round goes through the exact parser.
import { getBOMEncoding } from '@exodus/bytes/encoding-lite.js';
import { type JsonObject, parseJson, stringifyJson, VERBATIM } from '../../../../core/json/index.ts';
import { literal } from '../../../../dsl/sql.ts';
import type { Column } from '../../../columns.ts';
import type { DuckDb } from '../duckdb.ts';
import { problem } from '../../../problem.ts';
import { columnsOption, readSpool, writeSpool } from '../spool.ts';
import {
  allLines,
  bytesPattern,
  firstLines,
  lineTest,
  type LineTest,
  plainPattern,
  MAX_CHECKED_FIELDS,
} from './line-check.ts';
import { readHead, wholeLines, writeText } from '../../../text.ts';
import type { ReadContext, TextTable } from './text-table.ts';

const SAMPLE_ROWS = 1024;
const COMMON = 'records = true, hive_partitioning = false';
const JSON_TEXT = String.raw`"[^"\\\n]*(?:\\.[^"\\\n]*)*"`;
/** A double keeps this many digits as they were written. */
const EXACT_DIGITS = 15;
const LONG_NUMBER = /[:,[]\s*-?[\d.]{17}/;
/** Types that DuckDB would give by rounding or by guessing. */
const GUESSED = /^(DOUBLE|U?HUGEINT|DATE|TIMESTAMP.*)$/;

interface Field extends Column {
  /** What its values match, other than null. */
  pattern?: string;
  /** Whether DuckDB reads such a value as `type` exactly. */
  isExact?: boolean;
}

const keyPattern = (name: string) => `${bytesPattern(JSON.stringify(name))}: ?`;

function looseField({ name, type }: Column): Field {
  if (/^(VARCHAR|UUID|DATE|TIME.*)$/.test(type)) return { name, type, pattern: JSON_TEXT };
  return {
    name,
    type,
    pattern: type === 'DOUBLE' ? String.raw`-?[\d.]{1,${EXACT_DIGITS + 1}}` : plainPattern(type),
  };
}

/** The field as a decimal, date or timestamp, if all its values in `head` are plainly written as one. */
function exactField({ name, type: guess }: Column, head: string): Field | undefined {
  if (!GUESSED.test(guess)) return undefined;
  const key = keyPattern(name);
  const fractions = [...head.matchAll(new RegExp(String.raw`${key}-?\d+\.(\d+)`, 'g'))];
  const scale = Math.max(1, ...fractions.map(([, digits]) => digits!.length));
  const type = guess === 'DOUBLE' ? `DECIMAL(18,${scale})` : guess;
  const plain = plainPattern(type, EXACT_DIGITS);
  const pattern = guess === 'DOUBLE' ? plain : `"${plain}"`;
  if (!plain || new RegExp(`${key}(?! |(?:${pattern}|null)[,}])`).test(head)) return undefined;
  return { name, type, pattern, isExact: true };
}

/** Whether every line has only these keys, in this order, each with a value of its pattern. */
function shapeTest(fields: Field[]): LineTest {
  const pairs = fields.map(
    ({ name, pattern }) => keyPattern(name) + (pattern ? `(?:${pattern}|null)` : 'null'),
  );
  const some = pairs.map((pair) => String.raw`(?:${pair}(?:, ?|(?=\})))?`);
  return lineTest(String.raw`\{${pairs.join(', ?')}\}`, String.raw`\{${some.join('')}\}`);
}

const detect = (path: string, rows: number, engine: DuckDb) =>
  engine.columnsOf(
    `from read_json(${literal(path)}, ${COMMON}, sample_size = ${rows}, map_inference_threshold = -1, field_appearance_threshold = 0)`,
  );

/** A query for the file's rows in which every number keeps its digits, also inside objects and arrays. */
async function exactRows(path: string, columns: Column[], engine: DuckDb): Promise<string> {
  const cellOf = (row: JsonObject, { name, type }: Column) => {
    const value = Object.hasOwn(row, name) ? row[name] : null;
    if (value === null) return null;
    return typeof value === 'string' && type !== 'JSON' ? value : stringifyJson(value);
  };
  async function* batches() {
    const objects = `select json::varchar from read_json_objects(${literal(path)}, hive_partitioning = false)`;
    for await (const texts of engine.batches(objects)) {
      const rows = texts.map(([text]) => parseJson(text!, VERBATIM) as JsonObject);
      yield rows.map((row) => columns.map((column) => cellOf(row, column)));
    }
  }
  const spool = engine.scratchFile();
  await writeSpool(spool, batches());
  return readSpool(spool, columns);
}

function tableOf(path: string, fields: Field[], settings: ReadContext['settings']) {
  // Objects and arrays stay JSON, which keeps every key and digit in them.
  const columns = fields.map(({ name, type, isExact }): Column => {
    if (isExact || /^(BIGINT|UBIGINT|BOOLEAN|JSON)$/.test(type)) return { name, type };
    return { name, type: /^(STRUCT|MAP)|\]$/.test(type) ? 'JSON' : 'VARCHAR' };
  });
  const namesOf = (test: (type: string) => boolean) =>
    fields.filter(({ type, isExact }) => !isExact && test(type)).map(({ name }) => name);
  const readsStrings = Boolean(
    settings.dateFormat ?? settings.decimalSeparator ?? settings.locale ?? settings.currency,
  );
  return {
    query: `from read_json(${literal(path)}, ${COMMON}, ${columnsOption(columns)})`,
    columns,
    untyped: namesOf((type) => GUESSED.test(type) || (readsStrings && type === 'VARCHAR')),
    numeric: namesOf((type) => type === 'DOUBLE'),
  } satisfies TextTable;
}

/** The fields of the first lines, if every line has the same shape as they do. */
async function uniformFields(path: string, { engine, settings, assume }: ReadContext, isAlone: boolean) {
  const head = await firstLines(path);
  const mayType = isAlone && !settings.schema && settings.inferSchema !== 'false';
  const sampled = await detect(path, SAMPLE_ROWS, engine);
  if (sampled.length > MAX_CHECKED_FIELDS) return undefined;
  const fields = sampled.map((column) => (mayType && exactField(column, head)) || looseField(column));
  const test = shapeTest(fields);
  if (!test(head)) return undefined;
  if (fields.some(({ type }) => type.startsWith('DECIMAL'))) engine.hasInferredDecimals = true;
  const check = allLines(path, test, engine.signal, head.length);
  assume?.(check);
  return assume || (await check) ? fields : undefined;
}

/** DuckDB renames an empty key, and one that differs from another only in case, and then finds no value for it. */
async function checkKeys(path: string, columns: Column[], engine: DuckDb, file: string): Promise<void> {
  if (!columns.some(({ name }) => /_\d+$|^C\d+$/.test(name))) return;
  const keys = await engine.rows(
    `select distinct unnest(json_keys(json)) from read_json_objects(${literal(path)}, hive_partitioning = false)`,
  );
  const lost = keys.find(([key]) => !columns.some(({ name }) => name === key));
  if (!lost) return;
  const message = `The key "${lost[0]}" is empty, or differs from another only in letter case.`;
  throw problem('duplicate-column', message, 'Rename it.', file);
}

/** `isAlone` is false when its columns have to match those of other files. */
export async function jsonTable(file: string, context: ReadContext, isAlone: boolean): Promise<TextTable> {
  const { engine, settings } = context;
  const path = getBOMEncoding(await readHead(file, 3))
    ? await writeText(engine.scratchFile(), wholeLines(file))
    : file;
  const uniform = await uniformFields(path, context, isAlone);
  if (uniform) return tableOf(path, uniform, settings);
  const found = await detect(path, -1, engine);
  await checkKeys(path, found, engine, file);
  const mayRound =
    found.some(({ type }) => /DOUBLE|JSON/.test(type)) &&
    !(await allLines(path, (lines) => !LONG_NUMBER.test(lines), engine.signal));
  const table = tableOf(path, found, settings);
  return mayRound ? { ...table, query: await exactRows(path, table.columns, engine) } : table;
}
