// Pipeline files: YAML, or a `name = definition` on each line.
import { readdirSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { suggest } from '../../dsl/diagnostic.ts';
import { isDefinitionName, NAME_RULE } from '../../dsl/syntax/options.ts';
import { UsageError } from '../exit.ts';
import { fileLabel, readText } from '../files.ts';
import {
  entriesOf,
  misread,
  propertiesOf,
  readYaml,
  textOf,
  withoutFences,
  type YamlNode,
} from '../../dsl/yaml.ts';
import { parseDeclared, PIPELINE_FORMAT, tappedName, type DeclaredStream } from './pipeline.ts';

const PIPELINE_FILE = /^[^.].*\.(ya?ml|streams|dsl)$/i;
const STREAM_KEYS = ['name', 'definition', 'description', 'properties', 'deploy'];

function fieldsOf(node: YamlNode, what: string, known: string[]): Map<string, YamlNode> {
  const entries = entriesOf(node, what);
  const [key, child] = entries.find(([name]) => !known.includes(name)) ?? [];
  if (key === undefined || !child) return new Map(entries);
  throw misread(child.place, `${what} has no key "${key}".`, suggest(key, known));
}

function isDeployed(node: YamlNode | undefined): boolean {
  const text = node ? textOf(node, '"deploy"') : 'true';
  if (/^(true|yes|on|false|no|off)$/i.test(text)) return /^(true|yes|on)$/i.test(text);
  throw misread(node?.place ?? '', `"deploy" is "${text}".`, 'Write true or false.');
}

function yamlStream(node: YamlNode, key?: string): DeclaredStream {
  const { place } = node;
  const fields =
    typeof node.value === 'string'
      ? new Map([['definition', node]])
      : fieldsOf(node, 'A stream', STREAM_KEYS);
  const text = (name: string) => {
    const field = fields.get(name);
    return field && textOf(field, `"${name}"`);
  };
  const definition = text('definition')?.trim();
  if (!definition) throw misread(place, 'This stream has no definition.', 'Add "definition: http | log".');
  const inText = parseDeclared({ name: key ?? text('name') ?? '', definition, place }).name;
  const [name = '', other] = new Set(
    [key, text('name'), inText].filter((given) => typeof given === 'string'),
  );
  if (other !== undefined)
    throw misread(place, `This stream is called "${name}" and "${other}".`, 'Keep one name.');
  const properties = fields.get('properties');
  return {
    name,
    definition,
    description: text('description') ?? '',
    properties: properties ? propertiesOf(properties) : {},
    deploy: isDeployed(fields.get('deploy')),
    place,
  };
}

function yamlStreams(root: YamlNode): DeclaredStream[] {
  const version = root.value instanceof Map ? root.value.get('version') : undefined;
  if (version !== undefined && version !== PIPELINE_FORMAT) {
    const message = `This Millrace reads only pipeline files of version ${PIPELINE_FORMAT}.`;
    throw misread(root.child('version').place, message, 'Upgrade Millrace, or correct "version".');
  }
  const streams = fieldsOf(root, 'A pipeline file', ['version', 'streams']).get('streams');
  if (!streams) return [];
  if (Array.isArray(streams.value))
    return streams.value.map((_item, index) => yamlStream(streams.child(index)));
  return entriesOf(streams, '"streams"').map(([name, node]) => yamlStream(node, name));
}

function lineStreams(text: string, file: string): DeclaredStream[] {
  const found: { lines: string[]; place: string }[] = [];
  for (const [index, raw] of text.split('\n').entries()) {
    const line = raw.trim();
    if (line === '' || line.startsWith('#')) continue;
    const open = found.at(-1)?.lines;
    if (open && (/^(\||>|--)/.test(line) || /\s[|>]+$/.test(open.at(-1) ?? ''))) open.push(line);
    else found.push({ lines: [line], place: `${file}:${index + 1}` });
  }
  return found.map(({ lines, place }) => {
    const definition = lines.join('\n');
    const parsed = parseDeclared({ name: '', definition, place });
    const name = parsed.name ?? (tappedName(parsed) ? `${parsed.from?.replaceAll('.', '-')}-tap` : '');
    return { name, definition, description: '', properties: {}, deploy: true, place };
  });
}

export function parsePipelines(pasted: string, file: string): DeclaredStream[] {
  const text = withoutFences(pasted);
  const firstLine = /^[ \t]*([^#\s].*)/m.exec(text)?.[1] ?? '';
  const isYaml = /^(---|%YAML|\{|["']?[\w-]+["']? ?:(\s|$))/.test(firstLine);
  return isYaml ? readYaml(text, file).flatMap(yamlStreams) : lineStreams(text, file);
}

function filesAt(path: string): string[] {
  if (path === '-' || !statSync(path, { throwIfNoEntry: false })?.isDirectory()) return [path];
  const names = readdirSync(path, { recursive: true, encoding: 'utf8' }).filter(
    (name) => PIPELINE_FILE.test(name) && !/[\\/]\./.test(name),
  );
  return names.sort().map((name) => join(path, name));
}

/** The streams of files and directories. There is at least one, and their names are valid and differ. */
export async function readPipelines(paths: string[]): Promise<DeclaredStream[]> {
  if (paths.length === 0)
    throw new UsageError('No file is named.', 'Give -f FILE, or -f - for standard input.');
  const streams = new Map<string, DeclaredStream>();
  for (const file of paths.flatMap(filesAt)) {
    for (const stream of parsePipelines(await readText(file), fileLabel(file))) {
      const { name, place = file } = stream;
      if (name === '') throw misread(place, 'This stream has no name.', 'Write it as "orders = http | log".');
      if (!isDefinitionName(name)) throw misread(place, `"${name}" cannot be a stream's name.`, NAME_RULE);
      const first = streams.get(name);
      if (first)
        throw misread(
          place,
          `Stream "${name}" is also declared at ${first.place}.`,
          'Name each differently.',
        );
      streams.set(name, stream);
    }
  }
  if (streams.size > 0) return [...streams.values()];
  // With --prune, a file that was emptied by accident would destroy everything.
  throw misread(
    paths.map(fileLabel).join(', '),
    'No stream is declared.',
    'Write "orders = http | log", or see `millrace apply --help`.',
  );
}
