import { createHash } from 'node:crypto';
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { apt, CACHE_DIRECTORY, runLocked } from './install.ts';
import { run } from './process.ts';

const INSTALL = `
  target=$1
  shift
  [ -e "$target/.installed" ] && exit
  rm -rf "$target"
  python3 -m pip install -q --no-compile --no-cache-dir --target "$target" "$@"
  touch "$target/.installed"`;

/** Installs packages from PyPI, and gives a function that runs a script with them and resolves to its output. */
export async function pythonWith(
  ...packages: string[]
): Promise<(script: string, ...args: string[]) => Promise<string>> {
  const name = `python-${createHash('sha256').update(packages.join()).digest('hex').slice(0, 8)}`;
  const directory = join(CACHE_DIRECTORY, name);
  if (!existsSync(join(directory, '.installed'))) {
    await run('python3', ['-m', 'pip', '--version']).catch(() => apt(['python3-pip']));
    await runLocked(name, INSTALL, [directory, ...packages]);
  }
  return (script, ...args) => run('env', [`PYTHONPATH=${directory}`, 'python3', script, ...args]);
}
