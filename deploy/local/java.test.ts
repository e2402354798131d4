// With a script in Java's place, which says that it is ready on cue. test/services/spring runs real JVMs.
import { readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { scratchDirectory } from '../../test/support/apps.ts';
import { serveFiles, zip } from '../../test/support/artifacts.ts';
import type { Workload } from '../deployer.ts';
import { createLocalDeployer } from './deployer.ts';

const JAVA = `#!/bin/sh
for jar; do :; done
cp "$jar" ran.jar
echo launched
until [ -e cue ]; do sleep 0.05; done
echo "Started App in 1.5 seconds"
exec sleep 600`;

test('a jar is ready only when its own run says so, and restarts with the build that it first ran', async () => {
  const directory = scratchDirectory();
  const [java, cue, ran] = ['java', 'cue', 'ran.jar'].map((name) => join(directory, name));
  writeFileSync(java, JAVA, { mode: 0o755 });
  const first = zip({ build: 'first' });
  const server = await serveFiles({ '/app.jar': first });
  const workload: Workload = {
    id: { kind: 'stage', owner: 's', label: 'app', revision: '1', index: 0 },
    app: { name: 'app', type: 'sink', version: '1', uri: `${server.url}/app.jar`, foreign: true },
    environment: {},
    properties: { 'local.java-cmd': java, 'local.working-directory': directory },
  };
  let deployer = createLocalDeployer({ dataDir: directory });
  onTestFinished(() => deployer.remove(workload.id, 0).then(() => deployer.close()));
  const state = async () => (await deployer.list())[0];
  const log = () => deployer.logs(workload.id, 10);
  async function replaceDeployer() {
    await deployer.close();
    deployer = createLocalDeployer({ dataDir: directory });
  }

  await deployer.start(workload);
  await expect.poll(log).toBe('launched\n');
  await replaceDeployer();
  expect(await state()).toMatchObject({ phase: 'starting' });
  writeFileSync(cue, '');
  await expect.poll(state).toMatchObject({ phase: 'running' });
  await replaceDeployer();
  expect(await state()).toMatchObject({ phase: 'running', restarts: 0 });

  for (const file of [cue, ran]) rmSync(file);
  server.files['/app.jar'] = zip({ build: 'second' });
  process.kill(Number((await state()).attributes.pid));
  await expect.poll(log).toMatch(/seconds\nlaunched\n$/);
  expect(await state()).toMatchObject({ phase: 'starting', restarts: 1 });
  expect(readFileSync(ran)).toEqual(first);
});
