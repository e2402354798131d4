import type { Span } from '../../core/diagnostic.ts';
import { type Block, mistake, type Setting } from './blocks.ts';
import {
  byKey,
  choiceOf,
  type EndpointType,
  isKeyed,
  KINDS,
  listOf,
  TYPE_ALIASES,
  valueOf,
  valuesOf,
  WRITE_MODES,
  type WriteMode,
} from './keys.ts';
import { type Dialect, dialectOf, type EngineDialect, statementsOf } from '../sql.ts';

export interface Endpoint {
  type: EndpointType;
  settings: Partial<Record<string, string>>;
  /** For a transformer. */
  args: Record<string, string>;
}

export interface Quality {
  checks: { column: string; rule: string; span: Span }[];
  idColumns: string[];
  /** When set, only the first row of each id is kept. */
  sortColumns: string[];
  desc: boolean;
  topN: number;
}

export interface Step {
  name: string;
  span: Span;
  source: Endpoint;
  target: Endpoint;
  writeMode: WriteMode;
  quality?: Quality;
  loopOver?: string;
  when?: string;
  onError: boolean;
  skipFollowStepWhenEmpty: boolean;
  /** Without its final semicolon. Empty when the step takes the whole source. */
  sql: string;
  /** Where the SQL's first line starts in the file. */
  sqlStart: number;
  /** The dialect of the database that runs the SQL. */
  dialect: Dialect;
}

const KEYS = [
  'step',
  'source',
  'target',
  'writeMode',
  'loopOver',
  'when',
  'onError',
  'skipFollowStepWhenEmpty',
];
const RULES_KEY = /^column\.(.+)\.qualityCheckRules$/i;
const MODES_OF_KEY: Record<string, WriteMode[]> = {
  versionColumn: ['upsert'],
  replaceWhere: ['overwrite'],
  primaryKeys: ['upsert', 'delete', 'append', 'overwrite'],
  batchSize: ['append', 'overwrite', 'upsert', 'delete'],
};

function endpointOf(setting: Setting | undefined, side: 'source' | 'target') {
  if (!setting) return { endpoint: { type: 'temp', settings: {}, args: {} } satisfies Endpoint };
  const types = (Object.keys(KINDS) as EndpointType[]).filter((type) => KINDS[type][side]);
  const type = TYPE_ALIASES.get(setting.value?.toLowerCase() ?? '') ?? choiceOf(setting, types);
  const keys = KINDS[type][side]!;
  const known = [...keys.map((key) => key.replace('!', '')), ...(side === 'source' ? ['options'] : [])];
  const found = byKey(setting.children, known, `The ${side} ${type}`);
  const missing = keys.find((key) => key.endsWith('!') && !found.has(key.slice(0, -1)));
  if (missing) throw needs(setting, missing.slice(0, -1));
  if (keys.includes('connectionName') && !found.has('connectionName') && !found.has('dbName')) {
    throw needs(setting, 'connectionName');
  }
  const given = found.get('args')?.children ?? [];
  const args = byKey(
    given,
    given.map(({ key }) => key),
    'args',
  );
  const endpoint: Endpoint = {
    type,
    settings: valuesOf(found),
    args: Object.fromEntries([...args].map(([key, { value = '' }]) => [key, value])),
  };
  return { endpoint, found };
}

function needs({ key: side, value, valueSpan }: Setting, key: string) {
  return mistake(valueSpan, `The ${side} ${value} needs ${key} here.`, `Add "--  ${key}=…" under it.`);
}

function qualityOf(options: Setting): Quality {
  const ruleKeys = options.children.map(({ key }) => key).filter((key) => RULES_KEY.test(key));
  const known = ['idColumn', 'sortColumn', 'desc', 'topN', ...ruleKeys, 'column.NAME.qualityCheckRules'];
  const found = byKey(options.children, known, 'options');
  const { idColumn = 'id', sortColumn, desc, topN = 1000 } = valuesOf(found);
  const checks = [...found].flatMap(([key, setting]) => {
    const column = RULES_KEY.exec(key)?.[1];
    const rules = column === undefined ? [] : [...new Set(listOf(setting.value))];
    return rules.map((rule) => ({ column: column!, rule, span: setting.valueSpan }));
  });
  if (checks.length === 0 && !sortColumn) {
    throw mistake(
      options.keySpan,
      'These options have no effect.',
      'Add column.NAME.qualityCheckRules or sortColumn.',
    );
  }
  if (desc && !sortColumn)
    throw mistake(found.get('desc')!.keySpan, 'desc has no effect.', 'Add sortColumn.');
  return {
    checks,
    idColumns: listOf(idColumn),
    sortColumns: listOf(sortColumn),
    desc: desc !== 'false',
    topN: Number(topN),
  };
}

function modeOf(given: Setting | undefined, target: Setting, { type }: Endpoint): WriteMode {
  const { modes } = KINDS[type];
  // Sharp ETL's files also give a mode to targets that store nothing. It is accepted, and has no effect.
  if (given) return choiceOf(given, modes ?? ['append', 'overwrite'], ` for the target ${type}`);
  if (!modes || type === 'temp') return 'overwrite';
  if (modes.length === 1) return modes[0]!;
  const choices = WRITE_MODES.filter((mode) => modes.includes(mode)).join(', ');
  throw mistake(
    target.valueSpan,
    `The target ${type} needs a writeMode.`,
    `Add "-- writeMode=" with one of ${choices}.`,
  );
}

function checkTarget(
  { target, writeMode }: Step,
  setting: Setting,
  found = new Map<string, Setting>(),
): void {
  const isTable = KINDS[target.type].target!.includes('tableName');
  if (isTable && writeMode !== 'execute' && !found.has('tableName')) throw needs(setting, 'tableName');
  if (isKeyed(writeMode) && !found.has('primaryKeys')) throw needs(setting, 'primaryKeys');
  for (const [key, modes] of Object.entries(MODES_OF_KEY)) {
    const span = found.get(key)?.keySpan;
    if (span && !modes.includes(writeMode)) {
      throw mistake(
        span,
        `${key} has no effect on ${writeMode}.`,
        `Remove it, or use writeMode=${modes[0]}.`,
      );
    }
  }
}

function checkExecute(step: Step, found: Map<string, Setting>): void {
  const { source, target } = step;
  const connection = ({ type, settings }: Endpoint) =>
    [type, settings.connectionName, settings.dbName].join();
  const extra = found.get('skipFollowStepWhenEmpty') ?? (step.quality && found.get('source'));
  if (extra)
    throw mistake(extra.keySpan, 'writeMode=execute reads no rows for this to act on.', 'Use another step.');
  if (source.type === 'temp' || connection(source) === connection(target)) return;
  const message = 'With writeMode=execute the SQL runs in the target, and no source is read.';
  throw mistake(found.get('source')!.valueSpan, message, 'Remove the source.');
}

export function stepOf({ settings, sql, sqlStart }: Block, engine: EngineDialect): Step {
  const name = valueOf(settings[0], 'step');
  const span = settings[0].valueSpan;
  const found = byKey(settings, KEYS, 'A step');
  const values = valuesOf(found);
  const targetSetting = found.get('target');
  if (!targetSetting)
    throw mistake(span, `Step ${name} has no target.`, 'Add a line such as "-- target=console".');
  const source = endpointOf(found.get('source'), 'source');
  const target = endpointOf(targetSetting, 'target');
  const writeMode = modeOf(found.get('writeMode'), targetSetting, target.endpoint);
  const dialect = dialectOf((writeMode === 'execute' ? target : source).endpoint.type, engine);
  const statements = statementsOf(sql, dialect, sqlStart);
  const options = source.found?.get('options');
  const step: Step = {
    name,
    span,
    source: source.endpoint,
    target: target.endpoint,
    writeMode,
    quality: options && qualityOf(options),
    loopOver: values.loopOver,
    when: values.when,
    onError: values.onError === 'true',
    skipFollowStepWhenEmpty: values.skipFollowStepWhenEmpty === 'true',
    sql: statements.length > 0 ? sql.slice(0, statements.at(-1)!.end - sqlStart).trim() : '',
    sqlStart,
    dialect,
  };
  checkTarget(step, targetSetting, target.found);
  if (writeMode === 'execute') checkExecute(step, found);
  else if (statements[1]) {
    throw mistake(
      statements[1],
      'A step has one query.',
      'Start another step here, or use writeMode=execute.',
    );
  }
  const readsTable = KINDS[step.source.type].source!.includes('tableName');
  if (!step.sql && (writeMode === 'execute' || (readsTable && !step.source.settings.tableName))) {
    throw mistake(span, `Step ${name} has no SQL.`, 'Write it under the settings.');
  }
  return step;
}
