// Every key that a workflow file may hold. One that Millrace cannot honour is refused, with the reason.
import { suggest } from '../../core/diagnostic.ts';
import { mistake, type Setting } from './blocks.ts';

export const WRITE_MODES = ['append', 'overwrite', 'upsert', 'delete', 'execute'] as const;
export type WriteMode = (typeof WRITE_MODES)[number];

export const isKeyed = (mode: WriteMode) => mode === 'upsert' || mode === 'delete';

interface Kind {
  /** Its keys as a source and as a target, absent if it cannot be one. A key that ends in `!` is required. */
  source?: string[];
  target?: string[];
  modes?: readonly WriteMode[];
}

const TABLE = ['connectionName', 'dbName', 'tableName'];
const TRANSFORMER = ['className!', 'methodName', 'transformerType', 'args'];
const TYPING = ['schema', 'inferSchema', 'locale', 'dateFormat', 'decimalSeparator', 'currency'];
const DATABASE = {
  source: TABLE,
  target: [...TABLE, 'primaryKeys', 'versionColumn', 'replaceWhere', 'transaction'],
  modes: WRITE_MODES,
} satisfies Kind;
const CATALOG = {
  source: ['dbName', 'tableName'],
  target: ['dbName', 'tableName', 'primaryKeys', 'versionColumn', 'replaceWhere'],
  modes: WRITE_MODES,
} satisfies Kind;
const FILE_MODES = ['append', 'overwrite'] as const;

const TYPES = {
  temp: {
    source: ['tableName'],
    target: ['tableName', 'primaryKeys', 'versionColumn', 'replaceWhere'],
    modes: WRITE_MODES,
  },
  postgres: DATABASE,
  mysql: { ...DATABASE, target: [...DATABASE.target, 'batchSize'] },
  sqlite: DATABASE,
  hive: CATALOG,
  delta: CATALOG,
  iceberg: CATALOG,
  csv: {
    source: ['filePath!', 'sep', 'header', 'encoding', 'nullValue', 'summaryRows', ...TYPING],
    target: ['filePath!', 'sep', 'header', 'escapeFormulas'],
    modes: FILE_MODES,
  },
  json: { source: ['filePath!', ...TYPING], target: ['filePath!'], modes: FILE_MODES },
  parquet: { source: ['filePath!'], target: ['filePath!'], modes: FILE_MODES },
  excel: {
    source: ['filePath!', 'sheet', 'header', 'nullValue', 'summaryRows', ...TYPING],
    target: ['filePath!', 'sheet'],
    modes: ['overwrite'],
  },
  stream: {
    source: ['destination!', 'group', ...TYPING],
    target: ['destination!', 'keyColumn'],
    modes: ['append'],
  },
  transformation: { source: TRANSFORMER, target: TRANSFORMER, modes: ['append'] },
  variables: { target: [] },
  console: { target: [] },
  error: { target: [] },
  do_nothing: { target: [] },
} satisfies Record<string, Kind>;

export type EndpointType = keyof typeof TYPES;
export const KINDS: Record<EndpointType, Kind> = TYPES;

export const TYPE_ALIASES = new Map<string, EndpointType>([
  ['postgresql', 'postgres'],
  ['mariadb', 'mysql'],
  ['delta_lake', 'delta'],
  ['jsonl', 'json'],
  ['xlsx', 'excel'],
]);

const IN_BULK = 'Remove it: rows are read in one bulk transfer.';
const MATERIALIZED = 'Remove it: a temp table is always computed once and kept for the job.';
const REFUSED = new Map([
  ['notify', 'Put it in the header, with two spaces after "--".'],
  ['conf', "Give DuckDB --memory and --threads, or run Spark's SET in a step with writeMode=execute."],
  ['persist', MATERIALIZED],
  ['checkpoint', MATERIALIZED],
  ['numpartitions', IN_BULK],
  ['partitioncolumn', IN_BULK],
  ['lowerbound', IN_BULK],
  ['upperbound', IN_BULK],
  ['batchsize', 'Remove it: only a MySQL target moves rows in batches.'],
]);

const BOOLEAN = [/^(true|false)$/, 'Write true or false.'] as const;
const COUNT = [/^[1-9]\d{0,8}$/, 'Write a whole number from 1.'] as const;
const NAME = [/^[\p{L}\p{N}_][\p{L}\p{N}_.-]{0,127}$/u, 'Use up to 128 letters, digits and _ . -'] as const;
const FORMS = new Map<string, readonly [RegExp, string]>([
  ...['header', 'inferSchema', 'escapeFormulas', 'desc', 'skipFollowStepWhenEmpty', 'onError'].map(
    (key) => [key, BOOLEAN] as const,
  ),
  ...['period', 'batchSize', 'topN'].map((key) => [key, COUNT] as const),
  ...['workflow', 'step', 'upstream'].map((key) => [key, NAME] as const),
  ['transaction', [/^true$/, 'Remove it: every step is one transaction.']],
  ['stopScheduleWhenFail', [/^false$/, "Remove it, and pause the task's schedule when you need to."]],
  ['transformerType', [/^(object|dynamic_object)$/, 'Remove it: a transformer is an exported function.']],
  ['summaryRows', [/^(fail|skip|keep)$/, 'Write fail, skip or keep.']],
  ['decimalSeparator', [/^[.,]$/, 'Write . or ,']],
  ['sep', [/^([^"\p{L}\p{N}]|\\t|tab)$/u, 'Write one character, or \\t for a tab.']],
  [
    'timeout',
    [
      /^(0|([1-4]\d\d|[1-9]\d?)h|[1-9]\d{0,3}[sm])$/,
      'Write it with a unit, such as 90s, 30m or 2h, up to 499h.',
    ],
  ],
]);

export function valueOf({ value, keySpan, valueSpan }: Setting, key: string): string {
  if (!value) throw mistake(keySpan, `${key} has no value.`, `Write ${key}=VALUE, or remove the line.`);
  const text = /^(true|false)$/i.test(value) && FORMS.has(key) ? value.toLowerCase() : value;
  const [form, remedy = ''] = FORMS.get(key) ?? [];
  if (form && !form.test(text)) throw mistake(valueSpan, `${key} cannot be "${value}".`, remedy);
  return text;
}

export function choiceOf<Choice extends string>(
  setting: Setting,
  choices: readonly Choice[],
  context = '',
): Choice {
  const value = valueOf(setting, setting.key);
  const choice = choices.find((candidate) => candidate === value.toLowerCase());
  if (choice) return choice;
  throw mistake(setting.valueSpan, `${setting.key} cannot be "${value}"${context}.`, suggest(value, choices));
}

const HAS_CHILDREN = new Set(['workflow', 'source', 'target', 'options', 'args']);

/** Indexes settings by the proper spelling of their keys, and refuses unknown ones. `owner` names the block in errors. */
export function byKey(settings: Setting[], known: string[], owner: string): Map<string, Setting> {
  const found = new Map<string, Setting>();
  for (const setting of settings) {
    const typed = setting.key.toLowerCase();
    const key = known.find((name) => name.toLowerCase() === typed);
    if (key === undefined) {
      const reason = REFUSED.get(typed);
      if (reason)
        throw mistake(
          setting.keySpan,
          `${setting.key} is not supported here.`,
          reason,
          'unsupported-setting',
        );
      const message = `${owner} has no setting "${setting.key}" at this indentation.`;
      throw mistake(setting.keySpan, message, suggest(setting.key, known), 'unknown-setting');
    }
    if (found.has(key)) throw mistake(setting.keySpan, `${key} is set twice.`, 'Keep one.');
    const [child] = setting.children;
    if (child && !HAS_CHILDREN.has(key)) {
      throw mistake(
        child.keySpan,
        `${key} has no settings of its own.`,
        `Indent this line as far as ${key}.`,
      );
    }
    found.set(key, setting);
  }
  return found;
}

/** The checked values of the settings that are not blocks. */
export function valuesOf(settings: Map<string, Setting>): Partial<Record<string, string>> {
  const values = [...settings].filter(([key]) => key !== 'options' && key !== 'args');
  return Object.fromEntries(values.map(([key, setting]) => [key, valueOf(setting, key)]));
}

export const listOf = (text = '') =>
  text
    .split(',')
    .map((item) => item.trim())
    .filter(Boolean);
