// JSON Lines. DuckDB drops keys that it does not expect and reads a fraction as a double, so it is trusted
// only with lines of a proven shape. In any other file, numbers that a double would round are quoted first.
import { getBOMEncoding } from '@exodus/bytes/encoding-lite.js';
import { literal } from '../../dsl/workflow/sql.ts';
import type { Column } from '../columns.ts';
import type { Engine } from '../engine.ts';
import { problem } from '../problem.ts';
import { columnsOption } from '../spool.ts';
import {
  allLines,
  bytesPattern,
  firstLines,
  lineTest,
  type LineTest,
  plainPattern,
  PROVABLE_FIELDS,
} from './lines.ts';
import { readHead, wholeLines, writeText } from './text.ts';
import type { ReadContext, TextTable } from './typing.ts';

const SAMPLE_ROWS = 1024;
const COMMON = 'records = true, hive_partitioning = false';
const JSON_TEXT = String.raw`"[^"\\\n]*(?:\\.[^"\\\n]*)*"`;
/** A double keeps this many digits as they were written. */
const EXACT_DIGITS = 15;
const LONG_NUMBER = /[:,[]\s*-?[\d.]{17}/;
const TEXT_OR_LONG_NUMBER = new RegExp(String.raw`${JSON_TEXT}|(-?\d[\d.]{16,}(?:[eE][-+]?\d+)?)`, 'g');
/** Types that DuckDB would give by rounding or by guessing. */
const GUESSED = /^(DOUBLE|U?HUGEINT|DATE|TIMESTAMP.*)$/;

interface Field extends Column {
  /** What its values match, but for null. */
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

const detect = (path: string, rows: number, engine: Engine) =>
  engine.columnsOf(
    `from read_json(${literal(path)}, ${COMMON}, sample_size = ${rows}, map_inference_threshold = -1, field_appearance_threshold = 0)`,
  );

async function* withLongNumbersQuoted(path: string): AsyncGenerator<string> {
  for await (const text of wholeLines(path)) {
    yield text.replace(TEXT_OR_LONG_NUMBER, (match, number?: string) => (number ? `"${number}"` : match));
  }
}

function tableOf(path: string, fields: Field[], { dateFormat, decimalSeparator }: ReadContext['settings']) {
  // Objects and arrays stay JSON, which keeps every key and digit in them.
  const columns = fields.map(({ name, type, isExact }): Column => {
    if (isExact || /^(BIGINT|UBIGINT|BOOLEAN|JSON)$/.test(type)) return { name, type };
    return { name, type: /^(STRUCT|MAP)|\]$/.test(type) ? 'JSON' : 'VARCHAR' };
  });
  const namesOf = (test: (type: string) => boolean) =>
    fields.filter(({ type, isExact }) => !isExact && test(type)).map(({ name }) => name);
  const readsStrings = Boolean(dateFormat ?? decimalSeparator);
  return {
    query: `from read_json(${literal(path)}, ${COMMON}, ${columnsOption(columns)})`,
    columns,
    untyped: namesOf((type) => GUESSED.test(type) || (readsStrings && type === 'VARCHAR')),
    pointed: namesOf((type) => type === 'DOUBLE'),
  } satisfies TextTable;
}

/** The fields of the first lines, unless others differ from them. */
async function uniformFields(path: string, { engine, settings, assume }: ReadContext, isAlone: boolean) {
  const head = await firstLines(path);
  const mayType = isAlone && !settings.schema && settings.inferSchema !== 'false';
  const sampled = await detect(path, SAMPLE_ROWS, engine);
  if (sampled.length > PROVABLE_FIELDS) return undefined;
  const fields = sampled.map((column) => (mayType && exactField(column, head)) || looseField(column));
  const test = shapeTest(fields);
  if (!test(head)) return undefined;
  const proof = allLines(path, test, engine.signal, head.length);
  assume?.(proof);
  return assume || (await proof) ? fields : undefined;
}

/** DuckDB renames an empty key, and one that differs from another only in case, and then finds no value for it. */
async function checkKeys(path: string, columns: Column[], engine: Engine, file: string): Promise<void> {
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
  const exact = mayRound ? await writeText(engine.scratchFile(), withLongNumbersQuoted(path)) : path;
  return tableOf(exact, found, settings);
}
