import type { Workflow } from '../dsl/workflow/parse.ts';
import { type Dialect, dialectOf, type EngineDialect } from '../dsl/sql.ts';
import type { Endpoint } from '../dsl/workflow/step.ts';
import { bindSql, bindText, type LookUp, unknownVariable, unsafeValue } from '../dsl/workflow/variables.ts';
import type { Job } from './log/records.ts';

type Values = Iterable<readonly [string, string | null]>;

/** Names are matched in any letter case, since PostgreSQL folds a column's. */
export class Variables {
  readonly #values = new Map<string, { name: string; value: string | null; isData: boolean }>();
  /** Leaves an unknown variable in the text. This is for a dry run, in which steps set no variables. */
  leavesUnknown = false;
  readonly #engine: EngineDialect;

  constructor(engine: EngineDialect) {
    this.#engine = engine;
  }

  set(values: Values, isData = true): this {
    for (const [name, value] of values) this.#values.set(name.toLowerCase(), { name, value, isData });
    return this;
  }

  get(name: string): string | null | undefined {
    return this.#values.get(name.toLowerCase())?.value;
  }

  with(values: Values): Variables {
    const copy = new Variables(this.#engine);
    for (const [key, entry] of this.#values) copy.#values.set(key, entry);
    return copy.set(values);
  }

  get all(): Record<string, string | null> {
    return Object.fromEntries([...this.#values.values()].map(({ name, value }) => [name, value]));
  }

  readonly #lookUp: LookUp = (name) => {
    const value = this.get(name);
    if (value === undefined && !this.leavesUnknown) throw unknownVariable(name, Object.keys(this.all));
    return value;
  };

  sql(text: string, dialect: Dialect = this.#engine): string {
    return bindSql(text, dialect, this.#lookUp);
  }

  /** Refuses a value from a query that could lead a path out of its directory. */
  readonly #inPath: LookUp = (name) => {
    const value = this.#lookUp(name);
    if (!value || !this.#values.get(name.toLowerCase())!.isData || !/[/\\*?[]|^\.\.?$/.test(value))
      return value;
    throw unsafeValue(name, 'in a path', 'A value from a query may hold no slash or wildcard there.');
  };

  endpoint({ type, settings, args }: Endpoint): Endpoint {
    const bound = Object.entries(settings).map(([key, text = '']) => {
      if (key === 'replaceWhere') return [key, this.sql(text, dialectOf(type, this.#engine))];
      return [
        key,
        key === 'schema'
          ? text
          : bindText(text, /^(filePath|className)$/.test(key) ? this.#inPath : this.#lookUp),
      ];
    });
    const boundArgs = Object.entries(args).map(([key, text]) => [key, bindText(text, this.#lookUp)]);
    return { type, settings: Object.fromEntries(bound), args: Object.fromEntries(boundArgs) };
  }
}

export function variablesOf(
  workflow: Workflow,
  job: Job,
  given: Record<string, string> | undefined,
  engine: EngineDialect,
): Variables {
  const { rangeStart, rangeEnd } = job;
  const values = new Map<string, string>([
    ...Object.entries(given ?? {}),
    ['JOB_ID', String(job.jobId)],
    ['JOB_NAME', job.name],
    ['WORKFLOW_NAME', workflow.name],
  ]);
  if (rangeStart !== null) values.set('DATA_RANGE_START', rangeStart);
  if (rangeEnd !== null) values.set('DATA_RANGE_END', rangeEnd);
  const parts = rangeStart?.includes(':') ? rangeStart.split(/\D/) : [];
  for (const [at, part] of parts.slice(0, 5).entries())
    values.set(['YEAR', 'MONTH', 'DAY', 'HOUR', 'MINUTE'][at]!, part);
  return new Variables(engine).set(values, false);
}
