// Calls users' transformers and quality rules, and converts rows to and from JavaScript values for them.
import { nested } from '../../../dsl/sql.ts';
import { parseJson, stringifyJson } from '../../../core/json/index.ts';
import type { Endpoint } from '../../../dsl/workflow/step.ts';
import type {
  QualityRule,
  Row,
  TransformerContext,
  WorkflowReader,
  WorkflowWriter,
} from '../../../sdk/workflow.ts';
import { type Column, isInteger, isNested } from '../../columns.ts';
import { asText, type DuckDb } from './duckdb.ts';
import { writeText } from '../../text.ts';
import { problem } from '../../problem.ts';
import type { UserModules } from '../../user-modules.ts';
import { readSpool, writeSpool } from './spool.ts';

function parserOf({ type }: Column): (text: string) => unknown {
  if (type === 'BOOLEAN') return (text) => text === 'true';
  if (type === 'BLOB') return (text) => Buffer.from(text, 'hex');
  if (type === 'JSON' || isNested(type)) return (text) => parseJson(text);
  if (/^U?(BIG|HUGE)INT$/.test(type)) return BigInt;
  return isInteger(type) || /^(DOUBLE|FLOAT)$/.test(type)
    ? (text) => Number(text.replace('inf', 'Infinity'))
    : String;
}

async function* rowBatches(engine: DuckDb, query: string): AsyncGenerator<Row[]> {
  const columns = await engine.columnsOf(query);
  const parsers = columns.map(parserOf);
  for await (const rows of engine.batches(`select ${columns.map(asText).join(', ')} from ${nested(query)}`)) {
    yield rows.map((row) =>
      Object.fromEntries(
        row.map((text, at) => [columns[at]!.name, text === null ? null : parsers[at]!(text)]),
      ),
    );
  }
}

function jsonLine(row: Row): string {
  if (typeof row !== 'object' || row === null)
    throw problem('invalid-row', `The transformer gave a ${typeof row} for a row.`, 'Give objects.');
  const fields = Object.entries(row).map(([name, value]) => {
    if (typeof value === 'number' && !Number.isFinite(value))
      throw problem('invalid-row', `The transformer gave ${value} for ${name}.`, 'Give null or text.');
    return `${JSON.stringify(name)}:${stringifyJson(Buffer.isBuffer(value) ? value.toString('hex') : (value ?? null))}`;
  });
  return `{${fields.join()}}\n`;
}

export interface TransformerCall {
  engine: DuckDb;
  modules: UserModules;
  directory: string;
  endpoint: Endpoint;
  context: Pick<TransformerContext, 'variables' | 'log' | 'signal'>;
}

async function prepare<Found>({ engine, modules, directory, endpoint, context }: TransformerCall) {
  const { className, methodName } = endpoint.settings;
  const call = await modules.function<Found>(directory, className!, methodName);
  return {
    call,
    context: { ...context, args: endpoint.args, query: (sql: string) => rowBatches(engine, sql) },
  };
}

/** Resolves to a file of JSON Lines. */
export async function callReader(given: TransformerCall): Promise<string> {
  const { call, context } = await prepare<WorkflowReader>(given);
  async function* lines() {
    for await (const rows of await call(context)) {
      context.signal.throwIfAborted();
      yield [rows].flat().map(jsonLine).join('');
    }
  }
  return writeText(given.engine.scratchFile(), lines());
}

export async function callWriter(given: TransformerCall, query: string): Promise<number> {
  const { call, context } = await prepare<WorkflowWriter>(given);
  const rows = await given.engine.keep(query);
  const count = await given.engine.count(rows);
  let taken = 0;
  async function* batches() {
    for await (const batch of rowBatches(given.engine, rows)) {
      taken += batch.length;
      yield batch;
    }
  }
  await call(batches(), context);
  if (taken === count) return count;
  throw problem(
    'rows-left',
    `The transformer took ${taken} of ${count} rows.`,
    'Await a loop over every batch.',
  );
}

export async function findBadRows(
  engine: DuckDb,
  query: string,
  column: string,
  rowNumber: string,
  isBad: QualityRule,
): Promise<string> {
  async function* badRows() {
    for await (const batch of rowBatches(engine, query)) {
      const bad: [string][] = [];
      for (const { [rowNumber]: number, ...row } of batch) {
        const verdict = isBad(row[column], row);
        if (verdict instanceof Promise ? await verdict : verdict) bad.push([String(number)]);
      }
      yield bad;
    }
  }
  const path = engine.scratchFile();
  await writeSpool(path, badRows());
  return readSpool(path, [{ name: 'number', type: 'BIGINT' }]);
}
