// Bundles every entry point into dist/. Shared code lands in shared chunks, so a stage loads only its own app
// and binder, and a user's app meets the same classes as the runtime.
import { mkdirSync, readdirSync, rmSync, writeFileSync } from 'node:fs';
import { pathToFileURL } from 'node:url';
import { build } from 'esbuild';
import type { AppManifest } from '../plan/manifest.ts';
import { manifestOf } from '../runtime/modules/manifest.ts';
import { buildDashboard } from './build/dashboard.ts';
import { oneChunkOf, separateZod } from './build/plugins.ts';
import { indexesIn, PUBLISHED_FOLDERS } from './build/published.ts';
import { buildTypes } from './build/types.ts';
import { buildVendor, importFromVendor, writeLicences } from './build/vendor.ts';

/** On the start-up path of stages or the CLI, so only the parts that they use are bundled, into their own chunks. */
const INLINED = new Set([
  'zod',
  'pino',
  'kafkajs',
  'amqplib',
  'fastest-levenshtein',
  'commander',
  'croner',
  '@exodus/bytes',
  'dot-properties',
  'eventsource-parser',
  'picomatch',
]);
const ENTRIES = [
  'cli/main.ts',
  'runtime/index.ts',
  'runtime/testing.ts',
  'runtime/run/index.ts',
  'runtime/modules/inspect-main.ts',
  'server/streams/preview/main.ts',
  'workflows/index.ts',
  ...PUBLISHED_FOLDERS.flatMap(indexesIn),
];
/** Users' images hold a copy of Millrace, and every server starts them by this path, so it cannot change. */
const STAGE_MAIN = { in: 'runtime/process/main.ts', out: 'sdk/stage-main' };
/** These load nothing of the runtime, and the first two also run in a browser. */
const STANDALONE = [
  'client/index.ts',
  'dsl/index.ts',
  'deploy/local/log-keeper.ts',
  'binders/embedded/append-thread-main.ts',
];
/** What every stage loads. */
const RUNTIME = ['runtime/process/stage-process.ts', 'sdk/index.ts'];
const APP_FOLDERS = ['apps/sources', 'apps/processors', 'apps/sinks', 'apps/tasks'];

const apps = APP_FOLDERS.flatMap((folder) =>
  readdirSync(folder)
    .filter((file) => /(?<!\.test)\.ts$/.test(file))
    .map((file) => `${folder}/${file}`),
);

// Names stay, for stack traces. V8 keeps source text in memory, so the rest goes.
const output = {
  bundle: true,
  format: 'esm',
  platform: 'node',
  target: 'node20.19',
  minifySyntax: true,
  minifyWhitespace: true,
  lineLimit: 200,
  logLevel: 'warning',
} as const;

rmSync('dist', { recursive: true, force: true });
// One file, since it is passed to its container as text.
await build({ ...output, entryPoints: ['deploy/docker/proxy-main.ts'], outdir: 'dist/deploy/docker' });
await build({ ...output, entryPoints: ['zod'], outfile: 'dist/runtime/zod.js' });
const split = { ...output, chunkNames: 'chunks/[name]-[hash]', splitting: true, metafile: true } as const;
const standalone = await build({ ...split, entryPoints: STANDALONE, outbase: '.', outdir: 'dist' });
// Bundled CommonJS libraries still call require() for Node's own modules.
const banner = {
  js: "import { createRequire as __createRequire } from 'node:module'; const require = __createRequire(import.meta.url);",
};
const libraries = new Set<string>();
const main = await build({
  ...split,
  banner,
  entryPoints: [...ENTRIES, STAGE_MAIN, ...apps],
  outbase: '.',
  outdir: 'dist',
  plugins: [separateZod, importFromVendor(INLINED, libraries), await oneChunkOf(RUNTIME)],
});
const vendor = await buildVendor(libraries, { ...split, banner });
const bundled = [standalone.metafile, main.metafile, vendor].flatMap(({ inputs }) => Object.keys(inputs));
writeLicences(bundled, 'dist/THIRD-PARTY-LICENSES.txt');

// The server registers the built-in apps from this list, without loading their code.
const manifests: AppManifest[] = [];
for (const file of apps) manifests.push(manifestOf((await import(pathToFileURL(file).href)).default));
mkdirSync('dist/apps', { recursive: true });
writeFileSync('dist/apps/manifests.json', JSON.stringify(manifests));

await buildDashboard();

buildTypes();
