// Fails when a source folder imports from its own row of the layer table, or from a row above it.
import { readdirSync, readFileSync } from 'node:fs';
import { dirname, join, sep } from 'node:path';

const ROWS = [
  ['cli', 'dashboard'],
  ['server'],
  ['apps', 'deploy'],
  ['client', 'workflows'],
  ['sdk'],
  ['plan', 'binders'],
  ['dsl'],
];
const IMPORT = /\b(?:from|import)\s*\(?\s*'([^']+)'/g;

const rowOf = (folder: string) => ROWS.findIndex((row) => row.includes(folder));

function faultsIn(folder: string, file: string): string[] {
  return [...readFileSync(file, 'utf8').matchAll(IMPORT)].flatMap(([, specifier = '']) => {
    if (folder === 'dsl' && specifier.startsWith('node:')) {
      return `${file} imports ${specifier}, but dsl/ must also run in a browser.`;
    }
    if (!specifier.startsWith('.')) return [];
    const [target = ''] = join(dirname(file), specifier).split(sep);
    if (target === folder || target === 'package.json' || rowOf(target) > rowOf(folder)) return [];
    return `${file} imports ${specifier}, but ${target}/ is not below ${folder}/. Move what they share down.`;
  });
}

const faults = ROWS.flat().flatMap((folder) =>
  readdirSync(folder, { recursive: true, encoding: 'utf8' })
    .filter((file) => /(?<!\.test)\.tsx?$/.test(file))
    .flatMap((file) => faultsIn(folder, join(folder, file))),
);

for (const fault of faults) console.error(fault);
process.exitCode = faults.length > 0 ? 1 : 0;
