// JSON Lines. DuckDB reads a fraction as a double, so numbers that a double would round are quoted first.
import { createReadStream } from 'node:fs';
import { getBOMEncoding } from '@exodus/bytes/encoding-lite.js';
import { literal } from '../../dsl/workflow/sql.ts';
import type { Column } from '../columns.ts';
import { columnsOption } from '../spool.ts';
import { atLineEnds, readHead, wholeLines, writeText } from './text.ts';
import type { ReadContext, TextTable } from './typing.ts';

const SAMPLE_ROWS = 2048;
const COMMON = 'records = true, hive_partitioning = false';
const TEXT = String.raw`"[^"\\\n]*(?:\\.[^"\\\n]*)*"`;
const LONG_NUMBER = /[:,[]\s*-?[\d.]{17}/;
const TEXT_OR_LONG_NUMBER = new RegExp(String.raw`${TEXT}|(-?\d[\d.]{16,}(?:[eE][-+]?\d+)?)`, 'g');
/** Types that DuckDB would give by rounding or by guessing. */
const GUESSED = /^(DOUBLE|U?HUGEINT|DATE|TIMESTAMP.*)$/;
const FLAT_VALUES: [RegExp, string][] = [
  [/^BIGINT$/, String.raw`-?\d{1,18}`],
  [/^DOUBLE$/, String.raw`-?[\d.]{1,16}`],
  [/^BOOLEAN$/, 'true|false'],
  [/^(VARCHAR|UUID|DATE|TIME.*)$/, TEXT],
];

/** Tests runs of whole lines, as bytes that are not decoded. */
async function someLines(path: string, test: (lines: string) => boolean): Promise<boolean> {
  const bytes = createReadStream(path, { encoding: 'latin1', highWaterMark: 512 * 1024 });
  for await (const lines of atLineEnds(bytes)) if (test(lines)) return true;
  return false;
}

/** Whether every line has only these keys, each with a plain value of its type. It is far quicker than parsing. */
async function isUniform(path: string, columns: Column[]): Promise<boolean> {
  const fields = columns.map(({ name, type }) => {
    const key = Buffer.from(JSON.stringify(name))
      .toString('hex')
      .replace(/../g, String.raw`\x$&`);
    const value = FLAT_VALUES.find(([types]) => types.test(type))?.[1];
    return `(?:${key}: ?(?:${value ? `${value}|` : ''}null)(?:, ?|(?=\\})))?`;
  });
  const line = new RegExp(String.raw`(?:\{${fields.join('')}\})?\r?(?:\n|$)`, 'y');
  return !(await someLines(path, (lines) => {
    for (line.lastIndex = 0; line.lastIndex < lines.length;) if (!line.test(lines)) return true;
    return false;
  }));
}

async function* withLongNumbersQuoted(path: string): AsyncGenerator<string> {
  for await (const text of wholeLines(path)) {
    yield text.replace(TEXT_OR_LONG_NUMBER, (match, number?: string) => (number ? `"${number}"` : match));
  }
}

export async function jsonTable(file: string, { engine }: ReadContext): Promise<TextTable> {
  const path = getBOMEncoding(await readHead(file, 3))
    ? await writeText(engine.scratchFile(), wholeLines(file))
    : file;
  const detect = (rows: number) =>
    engine.columnsOf(
      `from read_json(${literal(path)}, ${COMMON}, sample_size = ${rows}, map_inference_threshold = -1, field_appearance_threshold = 0)`,
    );
  const sampled = await detect(SAMPLE_ROWS);
  const isLikeSample = await isUniform(path, sampled);
  const found = isLikeSample ? sampled : await detect(-1);
  // Objects and arrays stay JSON, which keeps every key and digit in them.
  const columns = found.map(({ name, type }) => {
    if (/^(BIGINT|UBIGINT|BOOLEAN|JSON)$/.test(type)) return { name, type };
    return { name, type: /^(STRUCT|MAP)|\]$/.test(type) ? 'JSON' : 'VARCHAR' };
  });
  const untyped = found.filter(({ type }) => GUESSED.test(type)).map(({ name }) => name);
  const mayRound =
    !isLikeSample &&
    found.some(({ type }) => /DOUBLE|JSON/.test(type)) &&
    (await someLines(path, (lines) => LONG_NUMBER.test(lines)));
  const exact = mayRound ? await writeText(engine.scratchFile(), withLongNumbersQuoted(path)) : path;
  return {
    query: `from read_json(${literal(exact)}, ${COMMON}, ${columnsOption(columns)})`,
    columns,
    untyped,
  };
}
