import { createHash } from 'node:crypto';
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { apt, CACHE_DIRECTORY, runLocked } from './install.ts';
import { run } from './process.ts';

const RESOLVE = `
  [ -e "$1/.installed" ] && exit
  rm -rf "$1"
  mkdir -p "$1"
  printf %s "$2" > "$1/pom.xml"
  mvn -B -q -f "$1/pom.xml" dependency:copy-dependencies -DincludeScope=runtime -DoutputDirectory="$1/lib"
  touch "$1/.installed"`;

/** Installs Maven and a JDK, unless `mvn` already runs. */
export async function installMaven(): Promise<void> {
  await run('mvn', ['-version']).catch(() => apt(['maven', 'default-jdk-headless']));
}

/** Fetches artifacts, each `group:artifact:version`, with their dependencies, and gives their class path. */
export async function mavenClassPath(name: string, coordinates: readonly string[]): Promise<string> {
  const dependencies = coordinates.map((each) => {
    const [group, artifact, version] = each.split(':');
    return `<dependency><groupId>${group}</groupId><artifactId>${artifact}</artifactId><version>${version}</version></dependency>`;
  });
  const pom = `<project><modelVersion>4.0.0</modelVersion>
    <groupId>millrace</groupId><artifactId>${name}</artifactId><version>1</version>
    <dependencies>${dependencies.join('')}</dependencies></project>`;
  const folder = `${name}-${createHash('sha256').update(pom).digest('hex').slice(0, 8)}`;
  const directory = join(CACHE_DIRECTORY, folder);
  if (!existsSync(join(directory, '.installed'))) {
    await installMaven();
    await runLocked(folder, RESOLVE, [directory, pom]);
  }
  return join(directory, 'lib', '*');
}
