// Stand-ins for `node` and `node:slim`. A build has no network in the rig, so the first carries all that npm fetches.
import { existsSync, mkdirSync, readFileSync, realpathSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { type ImageRecipe, installedPackages, nodeLayer, PROJECT } from '../rigs/images.ts';
import { CACHE_DIRECTORY } from '../rigs/install.ts';
import { run, temporaryDirectory } from '../rigs/process.ts';

export const NODE_IMAGES = { BUILD_IMAGE: 'rig.test/node:full', BASE_IMAGE: 'rig.test/node:slim' };

/** An npm cache with the lock file's packages. Only those that it lacks are fetched. */
async function npmCache(): Promise<string> {
  const cache = join(CACHE_DIRECTORY, 'npm');
  const index = join(cache, 'packages');
  const present = existsSync(index) ? readFileSync(index, 'utf8').split('\n') : [];
  const wanted = installedPackages().map(
    ([path, { name, version }]) => `${name ?? path.split('node_modules/').at(-1)}@${version}`,
  );
  const missing = [...new Set(wanted)].filter((spec) => !present.includes(spec));
  if (missing.length > 0) {
    mkdirSync(cache, { recursive: true });
    await run('npm', ['cache', 'add', '--cache', cache, ...missing]);
    writeFileSync(index, [...present, ...missing].join('\n'));
  }
  return join(cache, '_cacache');
}

/** The installed SQLite addon, as the download that its installer looks for. Compiling it would take minutes. */
async function sqlitePrebuild(): Promise<string> {
  const root = join(PROJECT, 'node_modules/better-sqlite3');
  const { version } = JSON.parse(readFileSync(join(root, 'package.json'), 'utf8'));
  const directory = temporaryDirectory('prebuilds');
  const name = `better-sqlite3-v${version}-node-v${process.versions.modules}-linux-${process.arch}.tar.gz`;
  await run('tar', ['-czf', join(directory, name), '-C', root, 'build/Release/better_sqlite3.node']);
  return directory;
}

export async function nodeImages(): Promise<ImageRecipe[]> {
  const [base, cache, prebuilds] = await Promise.all([nodeLayer(), npmCache(), sqlitePrebuild()]);
  const npm = dirname(dirname(realpathSync((await run('sh', ['-c', 'command -v npm'])).trim())));
  const tools = {
    copies: { '/usr/local/lib/npm': npm, '/npm/_cacache': cache, '/prebuilds': prebuilds },
    links: {
      '/usr/local/bin/npm': '../lib/npm/bin/npm-cli.js',
      '/usr/local/bin/npx': '../lib/npm/bin/npx-cli.js',
    },
  };
  const Env = [
    'npm_config_cache=/npm',
    'npm_config_offline=true',
    'npm_config_better_sqlite3_local_prebuilds=/prebuilds',
    // The cache is keyed by address.
    `npm_config_registry=${(await run('npm', ['config', 'get', 'registry'])).trim()}`,
  ];
  return [
    { tag: NODE_IMAGES.BASE_IMAGE, layers: [base] },
    { tag: NODE_IMAGES.BUILD_IMAGE, layers: [base, tools], config: { Env } },
  ];
}
