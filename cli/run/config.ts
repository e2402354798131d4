// What a run is, from YAML.
import { dirname, resolve } from 'node:path';
import { suggest } from '../../dsl/diagnostic.ts';
import { relax } from '../../plan/names.ts';
import { fileLabel, readText } from '../files.ts';
import { entriesOf, misread, propertiesOf, readYaml, textOf, type YamlNode } from '../../dsl/yaml.ts';

export const PIPELINE_KEYS = ['definition', 'name', 'properties', 'apps'];

export interface Pipeline {
  definition?: string;
  name?: string;
  properties: Record<string, string>;
  modules: string[];
}

/** The entries of a map that may hold only these keys, in any letter case. */
export function fieldsOf(node: YamlNode, what: string, keys: string[]): Partial<Record<string, YamlNode>> {
  const fields: Partial<Record<string, YamlNode>> = {};
  for (const [typed, child] of entriesOf(node, what)) {
    const key = keys.find((known) => known === relax(typed));
    if (!key) throw misread(child.place, `${what} has no key "${typed}".`, suggest(typed, keys));
    if (fields[key]) throw misread(child.place, `"${key}" is set twice.`, 'Keep one.');
    fields[key] = child;
  }
  return fields;
}

/** One value counts as a list of one, and a key with nothing after it as an empty list. */
export function itemsOf(node: YamlNode | undefined): YamlNode[] {
  if (!node?.value) return [];
  return Array.isArray(node.value) ? node.value.map((_, at) => node.child(at)) : [node];
}

export async function readDocument(path: string): Promise<YamlNode> {
  const [root, second] = readYaml(await readText(path), fileLabel(path));
  if (second)
    throw misread(second.place, 'A second document starts here.', 'Give each pipeline a file of its own.');
  if (!root) throw misread(fileLabel(path), 'It is empty.', 'Start with "definition: stdin | stdout".');
  return root;
}

/** Apps are found from the file's own directory. */
export function pipelineOf(fields: Partial<Record<string, YamlNode>>, path: string): Pipeline {
  return {
    definition: fields.definition && textOf(fields.definition, 'The definition'),
    name: fields.name && textOf(fields.name, 'The name'),
    properties: fields.properties ? propertiesOf(fields.properties) : {},
    modules: itemsOf(fields.apps).map((app) => resolve(dirname(path), textOf(app, 'An app file'))),
  };
}

export async function readConfig(path: string): Promise<Pipeline & { failed?: string }> {
  const fields = fieldsOf(await readDocument(path), 'The configuration', [...PIPELINE_KEYS, 'failed']);
  return {
    ...pipelineOf(fields, path),
    failed: fields.failed && textOf(fields.failed, 'The file of failed messages'),
  };
}
