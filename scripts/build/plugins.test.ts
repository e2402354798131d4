import { resolve } from 'node:path';
import { build } from 'esbuild';
import { expect, test } from 'vitest';
import { separateZod } from './plugins.ts';

const buildApp = (contents: string) =>
  build({
    stdin: { contents, resolveDir: resolve('apps/sinks'), loader: 'ts' },
    bundle: true,
    write: false,
    platform: 'node',
    format: 'esm',
    packages: 'external',
    logLevel: 'silent',
    plugins: [separateZod],
  });

test('a built-in app that imports sdk/index.ts is refused, and one that imports another index is not', async () => {
  await expect(buildApp("export { defineSink } from '../../sdk/index.ts';")).rejects.toThrow(
    'Import from sdk/define.ts',
  );
  expect((await buildApp("export { toText } from '../../dsl/expression/index.ts';")).errors).toEqual([]);
});
