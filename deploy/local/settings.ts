import { statSync } from 'node:fs';
import { isIP } from 'node:net';
import { badProperty, memoryMiB, platformProperties } from '../properties.ts';

/** What `deployer.<label>.*` says about a local process. */
export interface ProcessSettings {
  memoryMiB?: number;
  environment: Record<string, string>;
  workingDirectory?: string;
  host?: string;
  nodeOptions: string[];
  /** Of the first instance. The others count up from it. */
  debugPort?: number;
  debugSuspend: boolean;
  /** For jars. They do nothing to a Node stage, so that properties written for SCDF still deploy. */
  javaCommand?: string;
  javaOptions: string[];
}

const ENV = 'local.env.';
const KNOWN = [
  'env.',
  'working-directory',
  'host',
  'node-options',
  'debug-port',
  'debug-suspend',
  'java-cmd',
  'java-opts',
];

const words = (text = '') => text.split(/\s+/).filter(Boolean);
const isNodeFlag = (word: string) => word.startsWith('--');
const isPort = (text: string) => /^\d+$/.test(text) && Number(text) >= 1 && Number(text) <= 65_535;

export function processSettings(properties: Record<string, string>): ProcessSettings {
  const found = platformProperties('local', KNOWN, properties);
  const checked = (name: string, isValid: (text: string) => boolean, remedy: string) => {
    const text = found.get(name);
    if (text !== undefined && !isValid(text)) throw badProperty(name, `is "${text}"`, remedy);
    return text;
  };

  const variables = [...found].filter(([name]) => name.startsWith(ENV));
  for (const [name] of variables) {
    if (!/^(?!MILLRACE_)[A-Za-z_]\w*$/.test(name.slice(ENV.length))) {
      const remedy = 'Use letters, digits and "_", and do not start with a digit or MILLRACE_.';
      throw badProperty(name, 'does not name a variable that can be set', remedy);
    }
  }
  const debugPort = checked('local.debug-port', isPort, 'Give a port from 1 to 65535.');
  return {
    memoryMiB: memoryMiB(found.get('memory')),
    environment: Object.fromEntries(variables.map(([name, value]) => [name.slice(ENV.length), value])),
    workingDirectory: checked(
      'local.working-directory',
      (path) => statSync(path, { throwIfNoEntry: false })?.isDirectory() ?? false,
      "Give a directory that exists on the server's machine.",
    ),
    host: checked('local.host', (text) => isIP(text) > 0, 'Give an IP address, or 0.0.0.0 for all.'),
    nodeOptions: words(
      checked(
        'local.node-options',
        (text) => words(text).every(isNodeFlag),
        'Give flags as --name or --name=value, with spaces between them.',
      ),
    ),
    debugPort: debugPort === undefined ? undefined : Number(debugPort),
    debugSuspend: /^[yt]/i.test(
      checked('local.debug-suspend', (text) => /^(y|n|true|false)$/i.test(text), 'Give true or false.') ?? '',
    ),
    javaCommand: found.get('local.java-cmd'),
    javaOptions: words(found.get('local.java-opts')),
  };
}
