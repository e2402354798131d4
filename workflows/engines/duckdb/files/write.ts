// A file is written as a draft in its directory and then renamed, so readers see the old one or the new one.
import { randomUUID } from 'node:crypto';
import { constants, createReadStream, createWriteStream, existsSync, statSync } from 'node:fs';
import { chmod, copyFile, mkdir, open, rename, rm } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { pipeline } from 'node:stream/promises';
import { setTimeout as sleep } from 'node:timers/promises';
import { identifier, literal, nested } from '../../../../dsl/sql.ts';
import type { Endpoint } from '../../../../dsl/workflow/step.ts';
import { escapeFormula, FORMULA_START, HARMLESS } from '../../../../formats/csv/write.ts';
import { type Column, delimiterOf, findColumn, nameList } from '../../../columns.ts';
import { type DuckDb, removeLeftovers, rowAsJson } from '../duckdb.ts';
import { exactUnionOf } from '../exact-union.ts';
import { problem } from '../../../problem.ts';
import { shapeOf } from './csv.ts';
import { readHead } from '../../../text.ts';

export const DRAFT_SUFFIX = '.millrace-draft';
const FLUSH_MS = 50;
/** Options of COPY that write the text of a single column as it is. */
const AS_LINES = ['format csv', 'header false', "quote ''", "escape ''"];

export interface FileWrite {
  target: Endpoint;
  path: string;
  append: boolean;
  query: string;
  /** The receipt is the draft's path. A run that resumes the job knows that the write took effect if it is gone. */
  beforeCommit(count: number, takeReceipt: () => Promise<string>): Promise<void>;
}

function selected({ name, type }: Column, { type: format }: Endpoint): string {
  const quoted = identifier(name);
  // Parquet has no integer this wide, and DuckDB would write a double. A sum of integers is one.
  if (format === 'parquet' && /^U?HUGEINT$/.test(type)) return `${quoted}::decimal(38,0) as ${quoted}`;
  // In valid JSON, a line break is only ever layout.
  if (format === 'json' && type === 'JSON')
    return String.raw`regexp_replace(${quoted}, '[\r\n]\s*', '', 'g') as ${quoted}`;
  return quoted;
}

/** Puts `'` before values that a spreadsheet would run. Names get it too, since a pivot makes them of values. */
async function withoutFormulas(query: string, engine: DuckDb): Promise<string> {
  const list = (await engine.columnsOf(query)).map(({ name, type }) => {
    const [quoted, heading] = [identifier(name), identifier(escapeFormula(name))];
    if (!/^(VARCHAR|BLOB|(ENUM|UNION)\(.*\))$/s.test(type)) return `${quoted} as ${heading}`;
    const text = `${quoted}::varchar`;
    const isFormula = `regexp_matches(${text}, ${literal(FORMULA_START)}) and not regexp_matches(${text}, ${literal(HARMLESS)})`;
    return `if(${isFormula}, '''' || ${text}, ${text}) as ${heading}`;
  });
  return `select ${list.join(', ')} from ${nested(query)}`;
}

async function flush(path: string): Promise<void> {
  const file = await open(path, 'r');
  await file.sync().finally(() => file.close());
}

async function flushDirectory(file: string): Promise<void> {
  if (process.platform !== 'win32') await flush(dirname(file));
}

/** Sends the file to the disk while it is written, so that little is left to wait for at its end. */
async function flushing<Result>(path: string, write: () => Promise<Result>): Promise<Result> {
  const file = await open(path, 'wx');
  const writing = write();
  const ended = writing.then(
    () => true,
    () => true,
  );
  try {
    while (!(await Promise.race([ended, sleep(FLUSH_MS)]))) await file.datasync();
    return await writing;
  } finally {
    await ended;
    await file.close();
  }
}

async function appendText(path: string, draft: string, addition: string): Promise<void> {
  await copyFile(path, draft, constants.COPYFILE_FICLONE);
  const output = createWriteStream(draft, { flags: 'a' });
  for await (const last of createReadStream(path, { start: statSync(path).size - 1 }))
    if (last[0] !== 0x0a) output.write('\n');
  await pipeline(createReadStream(addition), output);
}

/** The columns in the order of the file's. Each side must have all of the other's. */
function inOrderOf(names: string[], columns: Column[], path: string): Column[] {
  for (const { name } of columns)
    findColumn(
      names.map((heading) => ({ name: heading })),
      name,
      path,
    );
  return names.map((name) => findColumn(columns, name, `the rows that are added to ${path}`));
}

const copy = (engine: DuckDb, query: string, path: string, options: string[]) =>
  engine.run(`copy ${nested(query)} to ${literal(path)} (${[...options, 'use_tmp_file false'].join(', ')})`);

async function appendParquet(path: string, draft: string, rows: string, engine: DuckDb): Promise<number> {
  const old = `from read_parquet(${literal(path)}, hive_partitioning = false)`;
  const oldColumns = await engine.columnsOf(old);
  const names = oldColumns.map(({ name }) => name);
  const added = inOrderOf(names, await engine.columnsOf(rows), path);
  const both = await exactUnionOf([old, `select ${nameList(added)} from ${nested(rows)}`], engine);
  const changed = (await engine.columnsOf(both)).find(
    ({ type }, at) => type !== oldColumns[at]!.type && !type.startsWith('DECIMAL'),
  );
  if (changed)
    throw problem(
      'type-mismatch',
      `Adding the rows would turn column ${changed.name} of ${path} into ${changed.type}.`,
      'Cast it to the type that it has there.',
    );
  return (await copy(engine, both, draft, ['format parquet'])) - (await engine.count(old));
}

/** Rows that are appended follow the file's own order of columns, delimiter and line ends. */
async function csvLayout({ target: { settings }, path }: FileWrite, append: boolean, columns: Column[]) {
  const hasHeader = settings.header !== 'false';
  const shape = append ? await shapeOf(path, settings) : undefined;
  const options = [
    'format csv',
    `header ${hasHeader && !append}`,
    `delimiter ${literal(shape?.delimiter ?? delimiterOf(settings.sep) ?? ',')}`,
  ];
  if (append && /^[^\n]*\r\n/.test((await readHead(path, 65_536)).toString('latin1')))
    options.push(String.raw`new_line '\r\n'`);
  const names = hasHeader && shape?.rows[shape.start]!.map((name) => name.trim());
  return { options, columns: names ? inOrderOf(names, columns, path) : columns };
}

async function writeDraft(draft: string, write: FileWrite, engine: DuckDb): Promise<number> {
  const { target, path } = write;
  const { type } = target;
  const escapes = type === 'csv' && target.settings.escapeFormulas !== 'false';
  const query = escapes ? await withoutFormulas(write.query, engine) : write.query;
  if (type === 'excel')
    return (await import('./excel.ts')).writeExcel(draft, query, engine, target.settings.sheet);
  const append = write.append && existsSync(path) && statSync(path).size > 0;
  const given = await engine.columnsOf(query);
  const { options, columns } =
    type === 'csv' ? await csvLayout(write, append, given) : { options: [`format ${type}`], columns: given };
  const rows = `select ${columns.map((column) => selected(column, target)).join(', ')} from ${nested(query)}`;
  const copyTo = (to: string) =>
    type === 'json'
      ? copy(engine, `select ${rowAsJson(columns)} from ${nested(rows)}`, to, AS_LINES)
      : copy(engine, rows, to, options);
  if (!append) return copyTo(draft);
  if (type === 'parquet') return appendParquet(path, draft, rows, engine);
  const addition = engine.scratchFile();
  const count = await copyTo(addition);
  await appendText(path, draft, addition);
  return count;
}

export async function writeFile(write: FileWrite, engine: DuckDb): Promise<number> {
  const { path } = write;
  await mkdir(dirname(path), { recursive: true });
  removeLeftovers(dirname(path), `.${engine.prefix}`);
  const draftNamed = (prefix: string) => join(dirname(path), `.${prefix}${randomUUID()}${DRAFT_SUFFIX}`);
  const first = draftNamed(engine.prefix);
  let draft = first;
  /** Drops the engine's prefix from the name, so that `removeLeftovers` leaves the draft for a resumed run to find. */
  async function takeReceipt(): Promise<string> {
    await rename(first, (draft = draftNamed('')));
    await flushDirectory(path);
    return draft;
  }
  const stateOf = () => statSync(path, { throwIfNoEntry: false });
  const before = stateOf();
  let count: number;
  try {
    count = await flushing(draft, () => writeDraft(draft, write, engine));
    if (before) await chmod(draft, before.mode);
    await flush(draft);
    const after = stateOf();
    if (write.append && (after?.ino !== before?.ino || after?.size !== before?.size)) {
      throw problem(
        'concurrent-write',
        `${path} changed while rows were added to it.`,
        'Give each writer a file of its own.',
      );
    }
    await write.beforeCommit(count, takeReceipt);
    await rename(draft, path);
  } catch (error) {
    await rm(first, { force: true });
    throw error;
  }
  await flushDirectory(path);
  return count;
}
