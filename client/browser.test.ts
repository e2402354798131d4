import { build } from 'esbuild';
import { expect, test } from 'vitest';

test('the client bundles for a browser, without the schema library', async () => {
  const { metafile } = await build({
    entryPoints: ['client/index.ts'],
    bundle: true,
    platform: 'browser',
    write: false,
    metafile: true,
  });
  const inputs = Object.keys(metafile.inputs);
  expect(inputs).toContain('client/http.ts');
  expect(inputs.filter((file) => file.includes('/zod/'))).toEqual([]);
});
