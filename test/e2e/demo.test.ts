import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { createClient } from '../../client/index.ts';
import { readLocalToken } from '../../client/local.ts';
import { identify } from '../../deploy/local/identity.ts';
import { scratch, startProgram } from '../support/cli.ts';

test('the demo runs five stages, shows its message, takes the curl line, and stops cleanly, twice', async () => {
  const dataDir = scratch();
  for (const round of [1, 2]) {
    // Without its build step, which would replace dist/ under the other tests.
    const demo = startProgram('npm', [
      'run',
      '--ignore-scripts',
      'demo',
      '--',
      '--port',
      '0',
      '--data-dir',
      dataDir,
    ]);
    const printed = () => demo.output.stdout + demo.output.stderr;
    await expect.poll(printed, { timeout: 80_000 }).toContain('Press Ctrl-C to stop');
    expect(printed()).toMatch(/In the log\n.*hello from the demo[^]*\n {2}HELLO FROM THE DEMO/);

    const client = createClient({ url: /--url (\S+)/.exec(printed())[1], token: readLocalToken(dataDir) });
    const instances = (await client.streams.overview())
      .flatMap(({ stages }) => stages)
      .flatMap((stage) => stage.instances);
    const pids = instances.map(({ attributes }) => Number(attributes.pid));
    expect(new Set(pids.filter(identify)).size).toBe(5);

    await fetch(/curl .* (http\S+)/.exec(printed())[1], { method: 'POST', body: 'just before Ctrl-C' });
    demo.child.kill('SIGINT');
    expect((await demo.ended).code).toBe(0);
    expect(pids.filter(identify)).toEqual([]);
    const written = readFileSync(join(dataDir, 'output', 'file-consumer'), 'utf8');
    expect(written.match(/JUST BEFORE CTRL-C/g)).toHaveLength(round);
  }
}, 180_000);
