import { DiagnosticError } from '../../core/diagnostic.ts';
import type { EngineDialect } from '../sql.ts';
import { type Block, blocksOf, mistake, type Setting } from './blocks.ts';
import { byKey, choiceOf, listOf, valueOf, valuesOf } from './keys.ts';
import { isNotify, type Recipients, recipientsOf } from './notify.ts';
import { type Step, stepOf } from './step.ts';
import { parseBound } from './time.ts';

const LOAD_KINDS = ['timewindow', 'auto_inc_id', 'upstream', 'kafka_offset'] as const;
export type LogDrivenType = (typeof LOAD_KINDS)[number];

/** A parsed workflow file: its settings and its steps. */
export interface Workflow {
  name: string;
  loadType: 'full' | 'incremental';
  /** Undefined for a workflow that has no ranges, and simply runs each time. */
  logDrivenType?: LogDrivenType;
  /** Minutes. */
  period?: number;
  defaultStart?: string;
  upstream?: string;
  dependsOn: string[];
  timeZone: string;
  /** Whether the header names the zone. */
  hasTimeZone: boolean;
  timeoutMs?: number;
  project?: string;
  notify: Recipients;
  steps: Step[];
}

const HEADER_KEYS =
  'period loadType logDrivenType upstream defaultStart dependsOn timeZone timeout stopScheduleWhenFail comment options notify';
const UNIT_MS = { s: 1000, m: 60_000, h: 3_600_000 };
/** For each kind of load: the header key that it requires, if any, and then those that it allows. */
const KEYS_OF_LOAD_KIND: Record<LogDrivenType, [required: string | undefined, ...optional: string[]]> = {
  timewindow: ['period', 'defaultStart', 'dependsOn'],
  auto_inc_id: [undefined, 'defaultStart'],
  upstream: ['upstream', 'dependsOn'],
  kafka_offset: [undefined],
};

function logDrivenTypeOf(found: Map<string, Setting>): LogDrivenType | undefined {
  const given = found.get('logDrivenType');
  const implied = found.has('upstream') ? 'upstream' : found.has('period') ? 'timewindow' : undefined;
  const kind = given ? choiceOf(given, LOAD_KINDS) : implied;
  const keys = kind ? KEYS_OF_LOAD_KIND[kind] : [];
  if (given && keys[0] && !found.has(keys[0])) {
    throw mistake(given.valueSpan, `${kind} needs ${keys[0]}.`, `Add "--  ${keys[0]}=…" to the header.`);
  }
  for (const key of ['period', 'upstream', 'defaultStart', 'dependsOn']) {
    const span = found.get(key)?.keySpan;
    if (!span || keys.some((allowed) => allowed === key)) continue;
    const message = `${key} has no effect ${kind ? `on logDrivenType=${kind}` : 'without a period'}.`;
    throw mistake(span, message, 'Remove it. A task schedule says how often a workflow runs.');
  }
  return kind;
}

function zoneOf(setting: Setting | undefined): string {
  if (!setting) return 'UTC';
  try {
    return new Intl.DateTimeFormat('en', { timeZone: setting.value }).resolvedOptions().timeZone;
  } catch {
    throw mistake(
      setting.valueSpan,
      `There is no time zone "${setting.value}".`,
      'Write a name such as Europe/Paris.',
    );
  }
}

function headerOf({ settings, sql, sqlStart }: Block): Omit<Workflow, 'steps'> {
  const [header, stray] = settings;
  if (stray) {
    throw mistake(
      stray.keySpan,
      `${stray.key} is not in the header or a step.`,
      'Put two spaces after "--", or start a step above it.',
    );
  }
  if (sql)
    throw mistake(
      { start: sqlStart, end: sqlStart + 1 },
      'This SQL is in no step.',
      'Add "-- step=1" and a target above it.',
    );
  const others = header.children.filter((setting) => !isNotify(setting));
  const found = byKey(others, HEADER_KEYS.split(' '), 'The header');
  const { period, upstream, dependsOn, timeout = '0' } = valuesOf(found);
  const logDrivenType = logDrivenTypeOf(found);
  const [start, loadType] = [found.get('defaultStart'), found.get('loadType')];
  return {
    name: valueOf(header, 'workflow'),
    loadType: loadType ? choiceOf(loadType, ['full', 'incremental']) : logDrivenType ? 'incremental' : 'full',
    logDrivenType,
    period: period ? Number(period) : undefined,
    defaultStart: start && parseBound(start.value!, logDrivenType === 'auto_inc_id', start.valueSpan),
    upstream,
    dependsOn: listOf(dependsOn),
    timeZone: zoneOf(found.get('timeZone')),
    hasTimeZone: found.has('timeZone'),
    timeoutMs: parseInt(timeout) * UNIT_MS[timeout.at(-1) as keyof typeof UNIT_MS] || undefined,
    project: valuesOf(byKey(found.get('options')?.children ?? [], ['projectName'], 'options')).projectName,
    notify: recipientsOf(header.children),
  };
}

function workflowOf(text: string, engine: EngineDialect): Workflow {
  const [header, ...blocks] = blocksOf(text);
  const top = header?.settings[0].keySpan ?? { start: 0, end: 0 };
  if (header?.settings[0].key.toLowerCase() !== 'workflow') {
    throw mistake(top, 'The file does not start with a header.', 'Start it with "-- workflow=NAME".');
  }
  const workflow = { ...headerOf(header), steps: blocks.map((block) => stepOf(block, engine)) };
  const { steps, logDrivenType } = workflow;
  if (steps.every((step) => step.onError))
    throw mistake(top, 'The workflow has no steps.', 'Start one with "-- step=1".');
  const names = new Set<string>();
  for (const { name, span } of steps) {
    if (names.has(name)) throw mistake(span, `There are two steps named ${name}.`, 'Rename one.');
    names.add(name);
  }
  if (logDrivenType === 'kafka_offset' && !steps.some(({ source }) => source.type === 'stream')) {
    throw mistake(
      top,
      'logDrivenType=kafka_offset follows a stream, and no step reads one.',
      'Add a step with source=stream.',
    );
  }
  if (logDrivenType === 'auto_inc_id' && !steps.some(({ target }) => target.type === 'variables')) {
    throw mistake(
      top,
      'logDrivenType=auto_inc_id needs a step that sets upperBound.',
      'Add one with target=variables.',
    );
  }
  return workflow;
}

function inFile<Result>(text: string, subject: string | undefined, parse: () => Result): Result {
  try {
    return parse();
  } catch (error) {
    throw error instanceof DiagnosticError
      ? new DiagnosticError({ ...error.toJSON(), source: text, subject })
      : error;
  }
}

/**
 * Parses a SQL workflow file, or throws a `DiagnosticError`. `subject` names the file in errors, and `engine`
 * says by whose rules the SQL quotes text.
 *
 * @example
 * ```ts
 * import { parseWorkflow } from 'millrace/dsl';
 * import { readFileSync } from 'node:fs';
 *
 * const { steps } = parseWorkflow(readFileSync('sales.sql', 'utf8'), 'sales.sql');
 * console.log(steps.length);
 * ```
 */
export const parseWorkflow = (text: string, subject?: string, engine: EngineDialect = 'duckdb') =>
  inFile(text, subject, () => workflowOf(text, engine));

/** Reads only the `notify` blocks, so that their recipients hear of a mistake in a step too. */
export function parseRecipients(text: string, subject?: string): Recipients {
  return inFile(text, subject, () => {
    const [header] = blocksOf(text.split(/^\s*-- ?step\s*=/im, 1)[0]!);
    return recipientsOf(header?.settings[0].children ?? []);
  });
}
