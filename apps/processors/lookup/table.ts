// Keeps a table file in memory by key, and reads it again when it has changed.
import { statSync } from 'node:fs';
import { readFile } from 'node:fs/promises';
import { type ExpressionNode, parseExpression } from '../../../dsl/index.ts';
import type { KeyedRows } from '../../../connectors/sql/index.ts';
import {
  type AppContext,
  describeError,
  invalidOption,
  PermanentError,
  sleep,
  UnavailableError,
} from '../../../sdk/index.ts';
import { type Key, keyOf, withoutTrailingZeros } from './key.ts';
import { readRows, type TableFileOptions } from './table-file.ts';

const MAX_TABLE_MIB = 128;
/** A file that changed more recently than this may be only half written. */
const SETTLE_MS = 500;

type TableOptions = TableFileOptions & { table: string; key: string; keyColumn?: string };

/** The last field that an expression such as `payload.order.sku.trim()` reads. */
function fieldOf(node: ExpressionNode | undefined): string | undefined {
  if (node?.kind === 'property') return node.name;
  if (node?.kind === 'index' && node.index.kind === 'literal') return String(node.index.value);
  return node?.kind === 'method' ? fieldOf(node.target) : undefined;
}

const relaxed = (name: string) => name.toLowerCase().replace(/[\s_-]/g, '');

function keyColumnOf(columns: string[], { key, keyColumn }: TableOptions): string {
  const named = (name = '') =>
    columns.find((column) => column === name) ?? columns.find((column) => relaxed(column) === relaxed(name));
  const column = keyColumn
    ? named(keyColumn)
    : (named(fieldOf(parseExpression(key))) ?? named('id') ?? columns[0]);
  if (column !== undefined) return column;
  throw new PermanentError(
    `Its first row has no "${keyColumn ?? 'id'}", but: ${columns.join(', ').slice(0, 200)}. Set --key-column.`,
  );
}

class Table {
  column: string | undefined;
  readonly #rows = new Map<string, KeyedRows>();
  /** The cells such as `7.0` or `19.90`, by the number that they spell. Text, such as a version, must match as it is. */
  readonly #byNumber = new Map<string, KeyedRows>();

  constructor(bytes: Buffer, options: TableOptions) {
    readRows(options.table, bytes, options, (row, json) => {
      const column = (this.column ??= keyColumnOf(Object.keys(row), options));
      if (!Object.hasOwn(row, column))
        throw new PermanentError(`A row has no "${column}". Add it, or set --key-column.`);
      const text = keyOf(row[column], `Its key column "${column}" holds`)?.text.trim();
      if (!text) return;
      const rows = { json, count: (this.#rows.get(text)?.count ?? 0) + 1 };
      this.#rows.set(text, rows);
      if (withoutTrailingZeros(text) !== text) this.#byNumber.set(withoutTrailingZeros(text), rows);
    });
  }

  find({ text, isNumber }: Key): KeyedRows | undefined {
    return isNumber ? (this.#rows.get(text) ?? this.#byNumber.get(text)) : this.#rows.get(text.trim());
  }
}

function versionOf(path: string) {
  const { ino, size, ctimeMs } = statSync(path);
  return { id: `${ino} ${size} ${ctimeMs}`, size, changedAt: ctimeMs };
}

/** Calls `work` with a way to find rows in the file as it is now. */
type TableReader = <Result>(work: (find: (key: Key) => KeyedRows | undefined) => Result) => Promise<Result>;

export async function openTable(options: TableOptions, { log }: AppContext): Promise<TableReader> {
  const path = options.table;
  let loaded: { id: string; table: Promise<Table> } | undefined;

  async function load({ id, size, changedAt }: ReturnType<typeof versionOf>): Promise<Table> {
    if (size > MAX_TABLE_MIB * 1024 ** 2)
      throw new PermanentError(
        `It is over ${MAX_TABLE_MIB} MiB. Load it into a database, such as SQLite, and use --query.`,
      );
    await sleep(Math.max(0, SETTLE_MS - Math.max(0, Date.now() - changedAt)));
    const bytes = await readFile(path).catch((error: unknown) => {
      loaded = undefined;
      throw error;
    });
    if (versionOf(path).id !== id) throw new UnavailableError(`${path} is being written.`);
    return new Table(bytes, options);
  }

  /** While the file is missing or broken the stream waits, since the earlier rows may be wrong by now. */
  async function current(refuse: (problem: string) => never): Promise<Table> {
    try {
      const version = versionOf(path);
      if (loaded?.id !== version.id) loaded = { id: version.id, table: load(version) };
      return await loaded.table;
    } catch (error) {
      if (error instanceof UnavailableError) throw error;
      return refuse(`Cannot use the table ${path}. ${describeError(error).replace(/\.$/, '')}.`);
    }
  }

  await current((problem) => invalidOption(problem, 'Check --table.'));
  let isFirst = true;
  return async (work) => {
    const table = await current((problem) => {
      throw new UnavailableError(problem);
    });
    let [asked, found] = [0, 0];
    const result = work((key) => {
      const rows = table.find(key);
      asked++;
      if (rows) found++;
      return rows;
    });
    if (isFirst && asked > 0) {
      isFirst = false;
      if (!options.keyColumn && table.column && found === 0)
        log.warn(
          `The first keys are not in the column "${table.column}" of ${path}. If another holds them, set --key-column.`,
        );
    }
    return result;
  };
}
