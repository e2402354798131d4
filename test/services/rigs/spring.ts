import { join } from 'node:path';
import { mavenJar } from './maven.ts';

const PROJECT = join(import.meta.dirname, '..', 'spring', 'app');

/** The Spring Cloud Stream app of test/services/spring/app, for a binder. */
export function springProbeJar(binder: 'kafka' | 'rabbit'): Promise<string> {
  return mavenJar('spring-probe', PROJECT, [binder]);
}

/** The Spring Cloud Task of test/services/spring/batch, with its job `load`. */
export function springTaskJar(boot: 'boot2' | 'boot3'): Promise<string> {
  return mavenJar('spring-task', join(PROJECT, '..', 'batch'), [boot]);
}
