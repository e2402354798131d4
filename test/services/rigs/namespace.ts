// Container platforms run in a network namespace of their own, which leaves the machine's interfaces and firewall
// alone. Their ports exist only there, so a test file runs itself again inside it.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { createRequire } from 'node:module';
import { dirname, join, relative } from 'node:path';
import { fileURLToPath } from 'node:url';
import { expect, onTestFinished, test } from 'vitest';

const INSIDE = 'MILLRACE_TEST_IN_NAMESPACE';
const TIMEOUT_MS = 30 * 60_000;

export interface Namespace {
  /** Of a process in it. */
  pid: number;
  /** Added to the environment of the tests. */
  env: NodeJS.ProcessEnv;
  stop(): Promise<void>;
}

async function runInside(namespace: Namespace, file: string, namePattern: string): Promise<number | null> {
  const vitest = join(dirname(createRequire(import.meta.url).resolve('vitest/package.json')), 'vitest.mjs');
  const config = fileURLToPath(new URL('../vitest.config.ts', import.meta.url));
  const flags = ['--reporter=verbose', '--hideSkippedTests', '--config', config, '-t', namePattern];
  const command = [process.execPath, vitest, 'run', ...flags, file];
  const inherited = Object.entries(process.env).filter(([name]) => !/^VITEST|_proxy$/i.test(name));
  const child = spawn('nsenter', ['-t', `${namespace.pid}`, '-n', ...command], {
    env: { ...Object.fromEntries(inherited), ...namespace.env, [INSIDE]: '1' },
    stdio: ['ignore', 'inherit', 'inherit'],
  });
  onTestFinished(() => void child.kill());
  const [code] = await once(child, 'exit');
  return code;
}

/**
 * Declares tests that run in the namespace which `open` makes. Nothing can be downloaded there, so `open` must
 * also install what they need. `MILLRACE_TEST_NAME` picks tests by name, as `-t` does. The suites named in `apart`
 * each run in a process of their own, at the same time as the rest.
 */
export function inNamespace(
  testFileUrl: string,
  open: () => Promise<Namespace>,
  declare: () => void,
  apart: string[] = [],
): void {
  if (process.env[INSIDE]) return declare();

  test('passes in a network namespace', { timeout: TIMEOUT_MS }, async () => {
    const namespace = await open();
    onTestFinished(() => namespace.stop(), TIMEOUT_MS);
    const file = relative(process.cwd(), fileURLToPath(testFileUrl));
    const rest = `^${apart.map((suite) => `(?!${suite})`).join('')}`;
    const chosen = process.env.MILLRACE_TEST_NAME;
    const patterns = chosen ? [chosen] : [...apart.map((suite) => `^${suite}`), rest];
    const codes = await Promise.all(patterns.map((pattern) => runInside(namespace, file, pattern)));
    expect(codes, 'the exit codes of the tests above').toEqual(patterns.map(() => 0));
  });
}
