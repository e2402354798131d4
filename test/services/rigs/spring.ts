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
  mv "$2.build/target/probe-1.0.0.jar" "$2"
  rm -rf "$2.build"`;

function projectHash(): string {
  const files = readdirSync(PROJECT, { recursive: true, withFileTypes: true })
    .filter((entry) => entry.isFile())
    .map((entry) => relative(PROJECT, join(entry.parentPath, entry.name)));
  const hash = createHash('sha256');
  for (const file of files.sort()) hash.update(file).update(readFileSync(join(PROJECT, file)));
  return hash.digest('hex').slice(0, 8);
}

/** Builds the Spring Cloud Stream app of test/services/spring/app for a binder, and gives the path of its jar. */
export async function springProbeJar(binder: 'kafka' | 'rabbit'): Promise<string> {
  const jar = join(CACHE_DIRECTORY, `spring-probe_${projectHash()}_${binder}-1.0.0.jar`);
  if (!existsSync(jar)) {
    await installMaven();
    await runLocked('spring-probe', BUILD, [PROJECT, jar, binder]);
  }
  return jar;
}
