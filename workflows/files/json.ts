// JSON Lines. DuckDB reads a fraction as a double, so numbers that a double would round are quoted first.
import { getBOMEncoding } from '@exodus/bytes/encoding-lite.js';
import { literal } from '../../dsl/workflow/sql.ts';
import { columnsOption } from '../spool.ts';
import { readHead, wholeLines, writeText } from './text.ts';
import type { ReadContext, TextTable } from './typing.ts';

const LONG_NUMBER = /[:,[]\s*-?[\d.]{17}/;
const TEXT_OR_LONG_NUMBER = /"[^"\\]*(?:\\.[^"\\]*)*"|(-?\d[\d.]{16,}(?:[eE][-+]?\d+)?)/g;
/** Types that DuckDB would give by rounding or by guessing. */
const GUESSED = /^(DOUBLE|U?HUGEINT|DATE|TIMESTAMP.*)$/;

async function hasLongNumber(path: string): Promise<boolean> {
  for await (const text of wholeLines(path)) if (LONG_NUMBER.test(text)) return true;
  return false;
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
  const common = 'records = true, hive_partitioning = false';
  const everyRow = 'sample_size = -1, map_inference_threshold = -1, field_appearance_threshold = 0';
  const found = await engine.columnsOf(`from read_json(${literal(path)}, ${common}, ${everyRow})`);
  // Objects and arrays stay JSON, which keeps every key and digit in them.
  const columns = found.map(({ name, type }) => {
    if (/^(BIGINT|UBIGINT|BOOLEAN|JSON)$/.test(type)) return { name, type };
    return { name, type: /^(STRUCT|MAP)|\]$/.test(type) ? 'JSON' : 'VARCHAR' };
  });
  const untyped = found.filter(({ type }) => GUESSED.test(type)).map(({ name }) => name);
  const mayRound = found.some(({ type }) => /DOUBLE|JSON/.test(type)) && (await hasLongNumber(path));
  const exact = mayRound ? await writeText(engine.scratchFile(), withLongNumbersQuoted(path)) : path;
  return {
    query: `from read_json(${literal(exact)}, ${common}, ${columnsOption(columns)})`,
    columns,
    untyped,
  };
}
