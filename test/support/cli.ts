import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { onTestFinished } from 'vitest';

export const CLI = resolve('dist/cli/main.js');

export interface Launch {
  env?: Record<string, string>;
  input?: string;
  cwd?: string;
}

/** Starts a program without this machine's `MILLRACE_*` variables, and stops it when the test ends. */
export function startProgram(program: string, args: string[], { env, input = '', cwd }: Launch = {}) {
  const inherited = Object.entries(process.env).filter(([name]) => !name.startsWith('MILLRACE_'));
  const child = spawn(program, args, { cwd, env: { ...Object.fromEntries(inherited), ...env } });
  const output = { stdout: '', stderr: '' };
  child.stdout.setEncoding('utf8').on('data', (text) => (output.stdout += text));
  child.stderr.setEncoding('utf8').on('data', (text) => (output.stderr += text));
  child.stdin.on('error', () => {}).end(input);
  const ended = once(child, 'close').then(([code]) => ({ code, ...output }));
  onTestFinished(async () => {
    child.kill();
    await ended;
  });
  return { child, output, ended };
}

/** The built CLI, pointed at a server. */
export function cliFor(server: () => { url: string; dataDir: string }) {
  const start = (args: string[], launch: Launch = {}) => {
    const env = { MILLRACE_URL: server().url, MILLRACE_DATA_DIR: server().dataDir, ...launch.env };
    return startProgram(process.execPath, [CLI, ...args], { ...launch, env });
  };
  /** The first argument is split at spaces, and the others are passed whole. */
  const run = (words: string, ...whole: string[]) => start([...words.split(' '), ...whole]).ended;
  async function ok(words: string, ...whole: string[]) {
    const { code, stdout, stderr } = await run(words, ...whole);
    if (code !== 0) throw new Error(`millrace ${words} exited with ${code}: ${stderr}`);
    return stdout;
  }
  const json = async (words: string, ...whole: string[]) => JSON.parse(await ok(words, ...whole, '--json'));
  return { start, run, ok, json };
}

/** A directory with these files, for the length of the current test. */
export function scratch(files: Record<string, string | Buffer> = {}): string {
  const directory = mkdtempSync(join(tmpdir(), 'millrace-test-'));
  onTestFinished(() => rmSync(directory, { recursive: true, force: true }));
  for (const [name, content] of Object.entries(files)) writeFileSync(join(directory, name), content);
  return directory;
}
