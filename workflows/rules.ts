// The named quality rules: those that are shipped, and those of `quality-check.yaml`.
import { existsSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import { suggest } from '../core/diagnostic.ts';
import type { EngineDialect } from '../dsl/sql.ts';
import { entriesOf, misread, readYaml, textOf, type YamlNode } from '../dsl/yaml.ts';
import { readSmallText } from './text.ts';

export const RULES_FILE = 'quality-check.yaml';

export interface Rule {
  name: string;
  level: 'error' | 'warn';
  /** SQL that is true for a bad row, with `$column`. Or `UDR.file.ts#export`. */
  rule: string;
  /** Where the path of user code starts. */
  directory: string;
}

export type Rules = Map<string, Rule>;

const IS_BLANK: Record<EngineDialect, string> = {
  duckdb: String.raw`regexp_full_match($column::string, '[\s\pZ]*')`,
  spark: String.raw`regexp_like($column::string, r'^[\s\pZ]*\z')`,
};

const shipped = (dialect: EngineDialect): [string, Rule['level'], string][] => [
  ['null check', 'error', '$column is null'],
  ['power null check', 'error', "$column is null or lower(trim($column::string)) = 'null'"],
  ['empty check', 'error', IS_BLANK[dialect]],
  ['duplicated check', 'warn', '$column is not null and count(*) over (partition by $column) > 1'],
  ['mismatch dim check', 'warn', "$column::string = '-1'"],
];
const FIELDS = ['dataCheckType', 'rule', 'errorType'];

export const ruleKey = (name: string) => name.trim().replace(/\s+/g, ' ').toLowerCase();

function ruleOf(node: YamlNode, directory: string): Rule {
  const fields = new Map<string, YamlNode>();
  for (const [typed, child] of entriesOf(node, 'A rule')) {
    const key = FIELDS.find((field) => field.toLowerCase() === typed.toLowerCase());
    if (!key) throw misread(child.place, `A rule has no "${typed}".`, suggest(typed, FIELDS));
    fields.set(key, child);
  }
  const [name = '', rule = '', given = ''] = FIELDS.map((key) => {
    const text = fields.has(key) && textOf(fields.get(key)!, key).trim();
    if (text) return text;
    throw misread(node.place, `This rule has no ${key}.`, `Give each rule ${FIELDS.join(', ')}.`);
  });
  const level = (['error', 'warn'] as const).find((known) => known === given.toLowerCase());
  if (!level)
    throw misread(fields.get('errorType')!.place, `errorType cannot be "${given}".`, 'Write error or warn.');
  return { name, level, rule, directory };
}

/** By `ruleKey`. A file's rule replaces a shipped one of its name. */
export function readRules(directory: string, file?: string, dialect: EngineDialect = 'duckdb'): Rules {
  const own: Rules = new Map();
  const path = file ? resolve(file) : join(directory, RULES_FILE);
  for (const root of file || existsSync(path) ? readYaml(readSmallText(path), path) : []) {
    if (!Array.isArray(root.value))
      throw misread(
        root.place,
        'The file must be a list of rules.',
        'Start each with "- dataCheckType: NAME".',
      );
    for (const node of root.value.map((_item, at) => root.child(at))) {
      const rule = ruleOf(node, dirname(path));
      if (own.has(ruleKey(rule.name)))
        throw misread(node.place, `There are two rules named "${rule.name}".`, 'Rename one.');
      own.set(ruleKey(rule.name), rule);
    }
  }
  return new Map([
    ...shipped(dialect).map(([name, level, rule]) => [name, { name, level, rule, directory }] as const),
    ...own,
  ]);
}
