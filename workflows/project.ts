// Loads a workflow with its connections and quality rules, and checks what can be checked before anything runs.
import { dirname, resolve } from 'node:path';
import type { BrokerSettings } from '../binders/binder.ts';
import { DiagnosticError, suggest } from '../core/diagnostic.ts';
import { parseRecipients, parseWorkflow, type Workflow } from '../dsl/workflow/parse.ts';
import { isDatabase } from '../dsl/sql.ts';
import type { Logger } from '../core/logger.ts';
import { addressOf, type Connections, readConnections } from './connections.ts';
import { chooseEngine, type EngineChoice } from './engines/choose.ts';
import type { EngineLimits } from './engines/duckdb/duckdb.ts';
import { readSmallText } from './text.ts';
import { problem } from './problem.ts';
import type { RangeOptions } from './ranges.ts';
import { readRules, ruleKey, RULES_FILE, type Rules } from './rules.ts';
import { UserModules } from './user-modules.ts';

/** The options of a run. Most are those of `millrace workflow run`. */
export interface RunOptions extends RangeOptions, EngineLimits {
  file: string;
  /** `duckdb`, the default, or the URL of Spark Connect, such as `sc://spark:15002`. */
  engine?: string;
  /** The URL of the database that holds the log of jobs. */
  logUrl: string;
  connectionsFile?: string;
  /** Database URLs by name. They win over those of the connections file. */
  connections?: Record<string, string>;
  rulesFile?: string;
  variables?: Record<string, string>;
  /** In the first job, the steps before this one write nothing outside the job. */
  fromStep?: string;
  excludeSteps?: string[];
  broker?: BrokerSettings;
  executionId?: number;
  log: Logger;
  /** Receives the rows of `target=console`. */
  print: (text: string) => void;
  signal?: AbortSignal;
}

export interface Project {
  workflow: Workflow;
  engine: EngineChoice;
  file: string;
  text: string;
  /** Where relative paths start. */
  directory: string;
  connections: Connections;
  rules: Rules;
  modules: UserModules;
  options: RunOptions;
}

const SET_BY_MILLRACE = /^(DATA_RANGE_(START|END)|JOB_(ID|NAME)|WORKFLOW_NAME)$/i;

/**
 * Reads the e-mail addresses of a workflow's `notify` blocks. It works even if a step of the file has a mistake.
 *
 * @example
 * ```ts
 * import { readRecipients } from 'millrace/workflows';
 *
 * const { success, failure } = readRecipients('orders.sql');
 * ```
 */
export const readRecipients = (file: string) => parseRecipients(readSmallText(resolve(file)), file);

export function loadProject(options: RunOptions): Project {
  const file = resolve(options.file);
  const [text, directory] = [readSmallText(file), dirname(file)];
  const engine = chooseEngine(options);
  const workflow = parseWorkflow(text, options.file, engine.dialect);
  const connections = readConnections(directory, options.connectionsFile, options.connections);
  const rules = readRules(directory, options.rulesFile, engine.dialect);
  const place = { source: text, subject: options.file };

  const names = workflow.steps.map(({ name }) => name);
  const unknown = [options.fromStep, ...(options.excludeSteps ?? [])].find(
    (name) => name !== undefined && !names.includes(name),
  );
  if (unknown !== undefined)
    throw problem('unknown-step', `There is no step "${unknown}".`, suggest(unknown, names), options.file);
  const reserved = Object.keys(options.variables ?? {}).find(
    (name) =>
      SET_BY_MILLRACE.test(name) || (workflow.logDrivenType && /^(YEAR|MONTH|DAY|HOUR|MINUTE)$/i.test(name)),
  );
  if (reserved)
    throw problem(
      'reserved-variable',
      `Each job sets ${reserved} itself.`,
      'Use another name, or refresh to choose a range.',
    );

  for (const step of workflow.steps.filter(({ name }) => !options.excludeSteps?.includes(name))) {
    for (const { rule, span } of step.quality?.checks ?? []) {
      if (rules.has(ruleKey(rule))) continue;
      const remedy = `${suggest(rule, [...rules.keys()])} Define others in ${RULES_FILE}.`;
      throw new DiagnosticError({
        code: 'unknown-rule',
        message: `There is no quality rule "${rule}".`,
        remedy,
        span,
        ...place,
      });
    }
    try {
      engine.check(step, rules);
      for (const endpoint of [step.source, step.target].filter(({ type }) => isDatabase(type))) {
        if (!`${endpoint.settings.connectionName}${endpoint.settings.dbName}`.includes('${'))
          addressOf(endpoint, connections);
      }
    } catch (error) {
      if (!(error instanceof DiagnosticError) || error.subject) throw error;
      throw new DiagnosticError({ ...error.toJSON(), span: step.span, ...place });
    }
  }
  return {
    workflow,
    engine,
    file,
    text,
    directory,
    connections,
    rules,
    modules: new UserModules(),
    options,
  };
}
