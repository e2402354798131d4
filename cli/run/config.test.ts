import { join } from 'node:path';
import { expect, test } from 'vitest';
import { scratch } from '../../test/support/cli.ts';
import { readConfig } from './config.ts';

test('a key with nothing after it counts as absent', async () => {
  const directory = scratch({
    'run.yaml': 'definition: stdin | stdout\nname:\nfailed:\napps:\nproperties:\n',
  });
  expect(await readConfig(join(directory, 'run.yaml'))).toEqual({
    definition: 'stdin | stdout',
    feeds: [],
    properties: {},
    modules: [],
  });
});
