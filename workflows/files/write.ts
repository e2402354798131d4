// A file is written beside its place and then renamed, so readers see the old one or the new one.
import { randomUUID } from 'node:crypto';
import { constants, createReadStream, createWriteStream, existsSync, statSync } from 'node:fs';
import { chmod, copyFile, mkdir, open, rename, rm } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { pipeline } from 'node:stream/promises';
import { setTimeout as sleep } from 'node:timers/promises';
import { identifier, literal } from '../../dsl/workflow/sql.ts';
import type { Endpoint } from '../../dsl/workflow/step.ts';
import { type Column, findColumn, nameList } from '../columns.ts';
import { type Engine, nested, removeLeftovers } from '../engine.ts';
import { problem } from '../problem.ts';
import { layoutOf, separatorOf } from './csv.ts';
import { readHead } from './text.ts';

export const DRAFT_SUFFIX = '.millrace-draft';
const FLUSH_MS = 50;

export interface FileWrite {
  target: Endpoint;
  path: string;
  append: boolean;
  query: string;
  /** A receipt is the path of the draft, which exists for as long as the write has not taken effect. */
  beforeCommit(count: number, takeReceipt: () => Promise<string>): Promise<void>;
}

function selected({ name, type }: Column, { type: format, settings }: Endpoint): string {
  const quoted = identifier(name);
  // Parquet has no integer this wide, and DuckDB would write a double. A sum of integers is one.
  if (format === 'parquet' && /^U?HUGEINT$/.test(type)) return `${quoted}::decimal(38,0) as ${quoted}`;
  // JSON has no way to write NaN or infinity as a number.
  if (format === 'json' && /^(DOUBLE|FLOAT)$/.test(type))
    return `if(isfinite(${quoted}), to_json(${quoted}), to_json(${quoted}::varchar)) as ${quoted}`;
  if (format !== 'csv' || type !== 'VARCHAR' || settings.escapeFormulas !== 'true') return quoted;
  return String.raw`regexp_replace(${quoted}, '^[=+@\t\r-]', '''\0') as ${quoted}`;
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

function inOrderOf(names: string[], columns: Column[], path: string): Column[] {
  for (const { name } of columns)
    findColumn(
      names.map((heading) => ({ name: heading })),
      name,
      path,
    );
  return names.map((name) => findColumn(columns, name, `the rows that are added to ${path}`));
}

async function writeDraft(
  draft: string,
  { target, path, query, ...write }: FileWrite,
  engine: Engine,
): Promise<number> {
  const { type, settings } = target;
  if (type === 'excel') return (await import('./excel.ts')).writeExcel(draft, query, engine, settings.sheet);
  const append = write.append && existsSync(path) && statSync(path).size > 0;
  let columns = await engine.columnsOf(query);
  const options = [`format ${type}`, 'use_tmp_file false'];
  if (type === 'csv') {
    const hasHeader = settings.header !== 'false';
    const layout = append ? await layoutOf(path, settings) : undefined;
    if (layout && hasHeader)
      columns = inOrderOf(
        layout.first.map((cell) => cell!.trim()),
        columns,
        path,
      );
    options.push(
      `header ${hasHeader && !append}`,
      `delimiter ${literal(layout?.separator ?? separatorOf(settings.sep) ?? ',')}`,
    );
    if (append && /^[^\n]*\r\n/.test((await readHead(path, 65_536)).toString()))
      options.push(String.raw`new_line '\r\n'`);
  }
  const rows = `select ${columns.map((column) => selected(column, target)).join(', ')} from ${nested(query)}`;
  const copy = (what: string, to: string) =>
    engine.run(`copy ${nested(what)} to ${literal(to)} (${options.join(', ')})`);
  if (!append) return copy(rows, draft);
  if (type === 'parquet') {
    const old = `from read_parquet(${literal(path)}, hive_partitioning = false)`;
    const oldColumns = await engine.columnsOf(old);
    const added = inOrderOf(
      oldColumns.map(({ name }) => name),
      columns,
      path,
    );
    const both = `${old} union all select ${nameList(added)} from ${nested(rows)}`;
    const changed = (await engine.columnsOf(both)).find(
      (column, at) => column.type !== oldColumns[at]!.type && !column.type.startsWith('DECIMAL'),
    );
    if (changed)
      throw problem(
        'type-mismatch',
        `Adding the rows would turn column ${changed.name} of ${path} into ${changed.type}.`,
        'Cast it to the type that it has there.',
      );
    return (await copy(both, draft)) - (await engine.count(old));
  }
  const addition = engine.scratchFile();
  const count = await copy(rows, addition);
  await appendText(path, draft, addition);
  return count;
}

export async function writeFile(write: FileWrite, engine: Engine): Promise<number> {
  const { path } = write;
  await mkdir(dirname(path), { recursive: true });
  removeLeftovers(dirname(path), `.${engine.prefix}`);
  const draftNamed = (prefix: string) => join(dirname(path), `.${prefix}${randomUUID()}${DRAFT_SUFFIX}`);
  const first = draftNamed(engine.prefix);
  let draft = first;
  /** Under this name it is no leftover, so it stays until the run that takes the job up has seen it. */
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
