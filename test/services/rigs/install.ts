// Installs what a rig needs. Each call is quick when it is there already, and safe beside another process's.
import { existsSync, mkdirSync } from 'node:fs';
import { homedir } from 'node:os';
import { join } from 'node:path';
import { run } from './process.ts';

export const CACHE_DIRECTORY = join(homedir(), '.cache', 'millrace');

/** Runs a shell script, with its arguments as `$1`…, while no other process holds the lock of that name. */
export function runLocked(lock: string, script: string, args: readonly string[] = []): Promise<string> {
  mkdirSync(CACHE_DIRECTORY, { recursive: true });
  return run('flock', [join(CACHE_DIRECTORY, `${lock}.lock`), 'sh', '-ec', script, 'sh', ...args]);
}

async function areInstalled(packages: readonly string[]): Promise<boolean> {
  const states = await run('dpkg-query', ['-W', '-f=${db:Status-Status}\n', ...packages]).catch(() => '');
  return states.split('\n').filter((state) => state === 'installed').length >= packages.length;
}

// Debian starts a package's service on installation unless policy-rc.d answers 101.
const APT_INSTALL = `
  policy=/usr/sbin/policy-rc.d
  if [ ! -e $policy ]; then
    trap 'rm -f $policy' EXIT
    trap 'exit 1' HUP INT TERM
    printf '#!/bin/sh\\nexit 101\\n' > $policy
    chmod +x $policy
  fi
  export DEBIAN_FRONTEND=noninteractive
  install() { apt-get -o DPkg::Lock::Timeout=900 install -qy --no-install-recommends "$@"; }
  install "$@" || { apt-get -q update; install "$@"; }`;

/** Installs Debian packages, without starting their services. Needs root, or sudo without a password. */
export async function apt(packages: readonly string[]): Promise<void> {
  if (await areInstalled(packages)) return;
  const asRoot = process.getuid?.() === 0 ? [] : ['sudo', '-n'];
  await runLocked('apt', '"$@"', [...asRoot, 'sh', '-ec', APT_INSTALL, 'sh', ...packages]);
}

const CONDA_INSTALL = `
  [ -e "$1/.installed" ] && exit
  command -v micromamba || { echo "Install micromamba, which fetches $2 from conda-forge." >&2; exit 1; }
  rm -rf "$1"
  micromamba create -qy -p "$1" --override-channels -c conda-forge "$2"
  touch "$1/.installed"`;

/** Installs a conda-forge package such as `rabbitmq-server=4.2`, and gives the directory that holds its `bin`. */
export async function conda(spec: string): Promise<string> {
  const name = spec.replace(/[^\w.]+/g, '-');
  const prefix = join(CACHE_DIRECTORY, name);
  if (!existsSync(join(prefix, '.installed'))) await runLocked(name, CONDA_INSTALL, [prefix, spec]);
  return prefix;
}
