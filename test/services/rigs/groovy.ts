import { dirname } from 'node:path';
import { mavenClassPath } from './maven.ts';

const VERSION = '4.0.24';

/** Installs Groovy if it is missing, and gives what GROOVY_HOME would be. */
export async function groovyHome(): Promise<string> {
  const artifacts = ['groovy', 'groovy-json'].map((name) => `org.apache.groovy:${name}:${VERSION}`);
  return dirname(dirname(await mavenClassPath('groovy', artifacts)));
}
