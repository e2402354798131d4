// What a run is, from YAML.
import { dirname, resolve } from 'node:path';

import { fileLabel, readText } from '../files.ts';
import { misread, propertiesOf, readYaml, textOf, type YamlNode } from '../../dsl/yaml.ts';
import { type Fields, fieldsOf, itemsOf } from '../yaml-fields.ts';

export const PIPELINE_KEYS = ['definition', 'name', 'properties', 'apps'];

export interface Pipeline {
  definition?: string;
  name?: string;
  properties: Record<string, string>;
  modules: string[];
}

export async function readDocument(path: string): Promise<YamlNode> {
  const [root, second] = readYaml(await readText(path), fileLabel(path));
  if (second)
    throw misread(second.place, 'A second document starts here.', 'Give each pipeline a file of its own.');
  if (!root) throw misread(fileLabel(path), 'It is empty.', 'Start with "definition: stdin | stdout".');
  return root;
}

/** A key with nothing after it counts as absent. */
const optionalText = (node: YamlNode | undefined, what: string) =>
  node?.value ? textOf(node, what) : undefined;

/** Apps are found from the file's own directory. */
export function pipelineOf(fields: Fields, path: string): Pipeline {
  return {
    definition: optionalText(fields.definition, 'The definition'),
    name: optionalText(fields.name, 'The name'),
    properties: fields.properties ? propertiesOf(fields.properties) : {},
    modules: itemsOf(fields.apps).map((app) => resolve(dirname(path), textOf(app, 'An app file'))),
  };
}

export async function readConfig(path: string): Promise<Pipeline & { failed?: string; feeds: string[] }> {
  const fields = fieldsOf(await readDocument(path), 'The configuration', [
    ...PIPELINE_KEYS,
    'feeds',
    'failed',
  ]);
  return {
    ...pipelineOf(fields, path),
    feeds: itemsOf(fields.feeds).map((feed) => textOf(feed, 'A feed')),
    failed: optionalText(fields.failed, 'The file of failed messages'),
  };
}
