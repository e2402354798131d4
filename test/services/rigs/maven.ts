import { createHash } from 'node:crypto';
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { join, relative } from 'node:path';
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

const BUILD = `
  [ -e "$2" ] && exit
  rm -rf "$2.build"
  cp -R "$1" "$2.build"
  mvn -B -q -f "$2.build/pom.xml" -P "$3" -Dmaven.test.skip package
  mv "$2.build"/target/*-1.0.0.jar "$2"
  rm -rf "$2.build"`;

function projectHash(project: string): string {
  const files = readdirSync(project, { recursive: true, withFileTypes: true })
    .filter((entry) => entry.isFile())
    .map((entry) => relative(project, join(entry.parentPath, entry.name)));
  const hash = createHash('sha256');
  for (const file of files.sort()) hash.update(file).update(readFileSync(join(project, file)));
  return hash.digest('hex').slice(0, 8);
}

/** Builds a project with these profiles, unless it is cached, and gives the path of its jar. */
export async function mavenJar(name: string, project: string, profiles: string[]): Promise<string> {
  const jar = join(CACHE_DIRECTORY, `${name}_${projectHash(project)}_${profiles.join('_')}-1.0.0.jar`);
  if (!existsSync(jar)) {
    await installMaven();
    await runLocked(name, BUILD, [project, jar, profiles.join()]);
  }
  return jar;
}

const DOWNLOAD = `
  [ -e "$1/$3" ] && exit
  mvn -B -q dependency:copy -Dartifact="$2" -DoutputDirectory="$1/part"
  mv "$1/part/$3" "$1"`;

/** Fetches one jar, `group:artifact:version`, without its dependencies, and gives its path. */
export async function mavenDownload(coordinates: string, classifier?: string): Promise<string> {
  const [, artifact, version] = coordinates.split(':');
  const file = `${[artifact, version, classifier].filter(Boolean).join('-')}.jar`;
  const directory = join(CACHE_DIRECTORY, 'jars');
  if (!existsSync(join(directory, file))) {
    await installMaven();
    await runLocked('jars', DOWNLOAD, [
      directory,
      `${coordinates}:jar${classifier ? `:${classifier}` : ''}`,
      file,
    ]);
  }
  return join(directory, file);
}
