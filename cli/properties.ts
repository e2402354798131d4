// Deployment properties, from flags and from a file.
import type { Option } from 'commander';
import { parsePropertiesText, parsePropertyList } from '../plan/properties-text.ts';
import { option, repeated } from './command.ts';
import { UsageError } from './exit.ts';

export interface PropertyOptions {
  property?: string[];
  properties?: string[];
  propertiesFile?: string;
}

export function propertyOptions(): Option[] {
  return [
    repeated(
      '-p, --property <key=value>',
      'One deployment property, taken exactly as given. Repeat it for more.',
    ),
    repeated('--properties <key=value,…>', 'Several, separated by commas.'),
    option('--propertiesFile <path>', 'A .properties or YAML file of them. The flags win over it.'),
  ];
}

function pairOf(text: string): [string, string] {
  const equals = text.indexOf('=');
  if (equals > 0) return [text.slice(0, equals).trim(), text.slice(equals + 1)];
  throw new UsageError('A property has no "=" after its key.', 'Write it like deployer.log.count=2.');
}

async function readPropertiesFile(path: string): Promise<[string, string][]> {
  const { fileLabel, readText } = await import('./files.ts');
  const text = await readText(path);
  if (/\.(ya?ml|json)$/i.test(path)) {
    const { propertiesOf, readYaml } = await import('../dsl/yaml.ts');
    return readYaml(text, fileLabel(path)).flatMap((root) => Object.entries(propertiesOf(root)));
  }
  return Object.entries(parsePropertiesText(text));
}

export async function readProperties(options: PropertyOptions): Promise<Record<string, string>> {
  const { property = [], properties = [], propertiesFile } = options;
  return Object.fromEntries([
    ...(propertiesFile === undefined ? [] : await readPropertiesFile(propertiesFile)),
    ...properties.flatMap((list) => Object.entries(parsePropertyList(list))),
    ...property.map(pairOf),
  ]);
}
