import { existsSync, statSync } from 'node:fs';
import { isIP } from 'node:net';
import { platformProperties } from '../properties.ts';
import {
  propertyChecker,
  RUNTIME_PROPERTIES,
  runtimeSettings,
  type RuntimeSettings,
} from '../runtime-settings.ts';

/** What `deployer.<label>.*` says about a local process. */
export interface ProcessSettings extends RuntimeSettings {
  workingDirectory?: string;
  host?: string;
  /** For jars. It does nothing to a Node stage. */
  javaCommand?: string;
}

const KNOWN = [...RUNTIME_PROPERTIES, 'working-directory', 'host', 'java-cmd'];

export function processSettings(properties: Record<string, string>): ProcessSettings {
  const found = platformProperties('local', KNOWN, properties);
  const checked = propertyChecker(found);
  return {
    ...runtimeSettings('local', found),
    workingDirectory: checked(
      'local.working-directory',
      (path) => existsSync(path) && statSync(path).isDirectory(),
      "Give a directory that exists on the server's machine.",
    ),
    host: checked('local.host', (text) => isIP(text) > 0, 'Give an IP address, or 0.0.0.0 for all.'),
    javaCommand: found.get('local.java-cmd'),
  };
}
