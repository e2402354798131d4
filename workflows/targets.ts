// Writes a step's rows to its target, or runs its statements there.
import { isDatabase } from '../dsl/sql.ts';
import type { Endpoint, Step } from '../dsl/workflow/step.ts';
import { inTransaction, withReceipt } from './databases/database.ts';
import type { BeforeCommit, Engine } from './engines/engine.ts';
import type { Session } from './session.ts';
import { iterationsOf, rowsAsVariables } from './sources.ts';
import { killable } from './stopping.ts';

const CONSOLE_ROWS = 100;
const INSIDE_JOB = new Set(['temp', 'variables', 'console', 'error', 'do_nothing']);

export const writesOutside = ({ target }: Step) => !INSIDE_JOB.has(target.type);

/** Whether the step's write stays invisible until after `BeforeCommit`. */
export const hasCommit = ({ target }: Step) =>
  isDatabase(target.type) || target.settings.filePath !== undefined;

const targetOf = ({ target }: Step, { variables }: Session) => variables.endpoint(target);

export async function prepareReceipt(step: Step, session: Session): Promise<void> {
  if (isDatabase(step.target.type))
    await (await session.database(targetOf(step, session))).prepareReceipt?.();
}

export async function wasCommitted(
  { target }: Step,
  receipt: string,
  session: Session,
): Promise<boolean | undefined> {
  if (!isDatabase(target.type)) return session.engine.wasCommitted(receipt);
  const { token, ...settings } = JSON.parse(receipt) as Endpoint['settings'];
  return (await session.database({ ...target, settings })).wasCommitted(token!);
}

export async function execute(step: Step, session: Session, beforeCommit: BeforeCommit): Promise<number> {
  const scripts = (await iterationsOf(step, session)).map((variables) =>
    variables.sql(step.sql, step.dialect),
  );
  const target = targetOf(step, session);
  if (!isDatabase(target.type)) return session.engine.execute(step, target, scripts, beforeCommit);
  const database = await session.database(target);
  return inTransaction(database, async () => {
    let count = 0;
    for (const script of scripts) {
      const run = () => database.execute(script);
      count += await (step.dialect === 'sqlite' ? killable(run, session.signal) : run());
    }
    await withReceipt(beforeCommit, database, target)(count);
    return count;
  });
}

async function consoleText(engine: Engine, query: string, count: number): Promise<string> {
  const { columns, rows } = await rowsAsVariables(engine, query, CONSOLE_ROWS);
  const lines = [
    columns.map(({ name }) => name),
    ...rows.map((row) => row.map(([, value]) => value?.replace(/\r?\n/g, '\\n') ?? 'NULL')),
  ];
  const widths = columns.map((_column, at) =>
    Math.min(60, Math.max(...lines.map((line) => line[at]!.length))),
  );
  const text = lines.map((line) =>
    line
      .map((cell, at) => cell.padEnd(widths[at]!))
      .join('  ')
      .trimEnd(),
  );
  return [...text, ...(count > rows.length ? [`… and ${count - rows.length} more rows`] : [])].join('\n');
}

async function writeInside(
  { type }: Endpoint,
  query: string,
  { engine, variables, project }: Session,
): Promise<number> {
  const kept = await engine.keep(query);
  const count = await engine.count(kept);
  if (type === 'do_nothing') return count;
  if (type === 'console') {
    project.options.print(await consoleText(engine, kept, count));
    return count;
  }
  const { columns, rows } = await rowsAsVariables(engine, kept, 1);
  if (type === 'variables') variables.set(rows[0] ?? columns.map(({ name }) => [name, null]));
  else if (rows[0]) throw new Error(rows[0].map(([, value]) => value ?? 'NULL').join(' '));
  return count;
}

export function writeTarget(
  step: Step,
  query: string,
  session: Session,
  beforeCommit: BeforeCommit,
): Promise<number> {
  const { engine, variables } = session;
  const target = targetOf(step, session);
  return writesOutside(step) || target.type === 'temp'
    ? engine.write({ target, mode: step.writeMode, query, variables, beforeCommit })
    : writeInside(target, query, session);
}
