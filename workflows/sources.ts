// Turns a step's source and SQL into one query of the engine.
import { identifier, nested } from '../dsl/sql.ts';
import type { Step } from '../dsl/workflow/step.ts';
import type { Engine, ReadState } from './engines/engine.ts';
import { problem } from './problem.ts';
import type { Session } from './session.ts';
import type { Variables } from './variables.ts';

const MAX_LOOP_ROWS = 10_000;

/** The rows of a small result, each as variables. */
export async function rowsAsVariables(engine: Engine, query: string, limit: number) {
  const columns = await engine.columnsOf(query);
  const rows = await engine.rows(
    `select ${columns.map((column) => engine.asText(column)).join(', ')} from ${nested(query)} ${engine.keepOrder} limit ${limit}`,
  );
  return {
    columns,
    rows: rows.map((row) => columns.map(({ name }, at) => [name, row[at] ?? null] as const)),
  };
}

/** The variables for each time that the step's SQL runs. */
export async function iterationsOf({ loopOver }: Step, { engine, variables }: Session): Promise<Variables[]> {
  if (!loopOver) return [variables];
  const { rows } = await rowsAsVariables(
    engine,
    `select * from ${identifier(loopOver, engine.dialect)}`,
    MAX_LOOP_ROWS + 1,
  );
  if (rows.length <= MAX_LOOP_ROWS) return rows.map((row) => variables.with(row));
  throw problem(
    'too-large',
    `loopOver takes up to ${MAX_LOOP_ROWS} rows, and ${loopOver} has more.`,
    'Use a join.',
  );
}

/** Undefined when the source has no rows and its columns are unknown. */
export async function readSource(
  step: Step,
  session: Session,
  state: ReadState,
): Promise<string | undefined> {
  const readOnce = (variables: Variables) => {
    const [source, sql] = [variables.endpoint(step.source), variables.sql(step.sql, step.dialect)];
    return session.engine.read({ step, source, sql, variables, state });
  };
  if (!step.loopOver) return readOnce(session.variables);
  const parts: string[] = [];
  const shapes = new Set<string>();
  for (const variables of await iterationsOf(step, session)) {
    const query = await readOnce(variables);
    if (!query) continue;
    parts.push(await session.engine.keep(query));
    const names = (await session.engine.columnsOf(parts.at(-1)!)).map(({ name }) => name.toLowerCase());
    if (shapes.add(names.toSorted().join(', ')).size > 1) {
      throw problem(
        'uneven-loop',
        `The loop gives the columns (${[...shapes].join(') and then (')}).`,
        'Select the same ones each time, named with AS.',
      );
    }
  }
  return parts.length > 0 ? session.engine.unite(parts) : undefined;
}
