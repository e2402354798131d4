import { createHash } from 'node:crypto';
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { join, relative } from 'node:path';
import { CACHE_DIRECTORY, runLocked } from './install.ts';
import { installMaven } from './maven.ts';

const PROJECT = join(import.meta.dirname, '..', 'spring', 'app');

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

/** Builds a Spring Boot project with these Maven profiles, unless it is cached, and gives the path of its jar. */
export async function springJar(name: string, project: string, profiles: string[]): Promise<string> {
  const jar = join(CACHE_DIRECTORY, `${name}_${projectHash(project)}_${profiles.join('_')}-1.0.0.jar`);
  if (!existsSync(jar)) {
    await installMaven();
    await runLocked(name, BUILD, [project, jar, profiles.join()]);
  }
  return jar;
}

/** The Spring Cloud Stream app of test/services/spring/app, for a binder. */
export function springProbeJar(binder: 'kafka' | 'rabbit'): Promise<string> {
  return springJar('spring-probe', PROJECT, [binder]);
}
