import { expect, test } from 'vitest';
import { startTestServer } from '../../test/support/server.ts';

test('drafts are checked against the apps and each other, and none is stored', async () => {
  const { client } = await startTestServer();
  const definitions = ['http | log', ':s0.htp > log', 'http --prot=1 | log', 'http |'];
  const drafts = definitions.map((definition, index) => ({ name: `s${index}`, definition }));
  expect(await client.check({ language: 'stream', drafts })).toMatchObject([
    { draft: 1, severity: 'error', remedy: expect.stringContaining('http') },
    { draft: 2, remedy: 'Did you mean --port?', span: { start: 5, end: 11 } },
    { draft: 3, severity: 'error' },
  ]);
  expect(
    await client.check({ language: 'task', drafts: [{ name: 't', definition: 'shell' }] }),
  ).toMatchObject([{ severity: 'warning', message: expect.stringContaining('--command') }]);
  expect(await client.streams.list()).toEqual([]);
});
