// Chooses a run's engine, and refuses beforehand what that engine cannot do.
import { type EngineDialect, isCatalog } from '../../dsl/sql.ts';
import type { Step } from '../../dsl/workflow/step.ts';
import { problem } from '../problem.ts';
import { ruleKey, type Rules } from '../rules.ts';
import type { EngineLimits } from './duckdb/duckdb.ts';
import type { Engine, EngineContext } from './engine.ts';
import { parseSparkUrl } from './spark/connect/url.ts';

export interface EngineChoice {
  dialect: EngineDialect;
  /** Throws if the engine cannot run the step. */
  check(step: Step, rules: Rules): void;
  open(context: EngineContext): Promise<Engine>;
}

const IN_PROCESS = /^(sqlite|excel|stream|transformation)$/;
const LOCALE_KEYS = ['locale', 'dateFormat', 'decimalSeparator', 'currency'];

function checkForDuckDb({ source, target }: Step): void {
  const type = [source.type, target.type].find(isCatalog);
  if (type)
    throw problem(
      'wrong-engine',
      `DuckDB cannot reach a ${type} table.`,
      'Run the workflow with --engine sc://HOST.',
    );
}

function checkForSpark({ source, target, quality }: Step, rules: Rules): void {
  const inProcess =
    [source.type, target.type].find((type) => IN_PROCESS.test(type)) ??
    quality?.checks.find(({ rule }) => rules.get(ruleKey(rule))!.rule.startsWith('UDR.'))?.rule;
  if (inProcess)
    throw problem(
      'wrong-engine',
      `"${inProcess}" needs the rows in this process, and on Spark they stay on the cluster.`,
      'Run this step in a workflow on DuckDB.',
    );
  const key = LOCALE_KEYS.find((name) => source.settings[name]);
  if (key)
    throw problem(
      'wrong-engine',
      `${key} is not supported on Spark.`,
      "Convert or filter the text in the step's SQL.",
    );
}

/** An engine's code and libraries load only when a job opens it. */
export function chooseEngine({
  engine = 'duckdb',
  memoryBytes,
  threads,
}: { engine?: string } & EngineLimits): EngineChoice {
  if (engine.trim().toLowerCase() === 'duckdb')
    return {
      dialect: 'duckdb',
      check: checkForDuckDb,
      open: async (context) => (await import('./duckdb/engine.ts')).openDuckDb(context),
    };
  const address = parseSparkUrl(engine);
  if (memoryBytes ?? threads)
    throw problem(
      'wrong-engine',
      'memory and threads are limits of DuckDB.',
      'Remove them: Spark has its own.',
    );
  return {
    dialect: 'spark',
    check: checkForSpark,
    open: async (context) => (await import('./spark/engine.ts')).openSpark(address, context),
  };
}
