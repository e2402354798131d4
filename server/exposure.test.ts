import { mkdirSync, mkdtempSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, expect, test, vi } from 'vitest';
import { refusal, form, startTestServer } from '../test/support/server.ts';
import { exposedPaths, exposureOf } from './exposure.ts';

vi.mock('./platforms.ts', () => ({
  openPlatform: async () => ({ type: 'docker', list: async () => [], onChange() {}, close() {} }),
}));

const root = mkdtempSync(join(tmpdir(), 'millrace-exposure-'));
const [files, own] = [join(root, 'files'), join(root, 'files-of-mine')];
for (const directory of [files, own]) {
  mkdirSync(directory);
  for (const name of ['app.mjs', 'app.jar', 'apps.txt']) writeFileSync(join(directory, name), '');
}
symlinkSync(own, join(files, 'out'));
symlinkSync(join(files, 'app.mjs'), join(own, 'in.mjs'));
afterAll(() => rmSync(root, { recursive: true }));

test('a path is exposed if it leads through what stages can write', () => {
  const exposed = exposedPaths({ platform: ['docker'], dockerMounts: [files, `${own}:ro`, 'a-volume'] });
  for (const path of [`${files}/app.mjs`, `${files}/out/app.mjs`, `${own}/in.mjs`, `${own}/../files/new.mjs`])
    expect(exposureOf(path, exposed)).toBe(files);
  expect(exposureOf(`${own}/app.mjs`, exposed)).toBeUndefined();
  expect(exposedPaths({ platform: ['local'], dockerMounts: [files] })).toEqual([]);
});

test('the server takes no module, jar, list, plugin or data from there', async () => {
  const settings = { platform: 'docker', dockerVolume: files, dockerMounts: process.cwd() };
  const server = await startTestServer(settings);
  for (const [path, params] of [
    ['/apps/sink/a', { uri: `file://${files}/app.mjs` }],
    ['/apps/sink/a', { uri: `file://${files}/app.jar` }],
    ['/apps/sink/a', { uri: 'docker:a/a:1', 'metadata-uri': `file://${files}/app.jar` }],
    ['/apps', { uri: `file://${files}/apps.txt` }],
  ])
    expect(await refusal(server.fetch(path, form(params)))).toMatchObject({
      status: 400,
      code: 'exposed-file',
    });
  expect(server.logs.join()).toContain('No plugins are loaded');
  await expect(startTestServer({ ...settings, dataDir: join(files, 'data') })).rejects.toThrow(
    'stages can read',
  );
});
