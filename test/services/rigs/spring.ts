import { join } from 'node:path';
import { mavenJar } from './maven.ts';

const PROJECT = join(import.meta.dirname, '..', 'spring', 'app');

/** The Spring Cloud Stream app of test/services/spring/app, for a binder. Only one has a web server by default, so that both kinds are tried. */
export function springProbeJar(
  binder: 'kafka' | 'rabbit',
  { web = binder === 'rabbit' } = {},
): Promise<string> {
  return mavenJar('spring-probe', PROJECT, web ? [binder, 'web'] : [binder]);
}

/** The Spring Cloud Task of test/services/spring/batch, with its job `load`. */
export function springTaskJar(boot: 'boot2' | 'boot3'): Promise<string> {
  return mavenJar('spring-task', join(PROJECT, '..', 'batch'), [boot]);
}
