import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { CLI, cliFor, scratch, startProgram } from '../support/cli.ts';
import { startTestServer } from '../support/server.ts';
import { sh } from '../support/tasks.ts';

const examples = (language: string) =>
  [
    ...readFileSync('docs/tasks.md', 'utf8').matchAll(new RegExp(`^\`\`\`${language}\n(.*?)^\`\`\``, 'gms')),
  ].map(([, code]) => code);

test("the manual's examples work", async () => {
  const server = await startTestServer();
  const directory = scratch({ 'count-words.ts': examples('ts')[0] });
  const script = [
    `set -e; millrace() { "${process.execPath}" "${CLI}" "$@"; }`,
    ...examples('sh'),
    `millrace app register count-words --type task --uri file://${join(directory, 'count-words.ts')}`,
    'millrace task create words count-words',
    "millrace task launch words --wait -- '--text=one two three'",
  ].join('\n');
  const env = { MILLRACE_URL: server.url, MILLRACE_DATA_DIR: server.dataDir };
  const { code, stdout, stderr } = await startProgram('sh', ['-c', script], { env }).ended;
  expect({ code, stderr }).toMatchObject({ code: 0 });
  for (const text of ['b | hello world\n', 'Would queue 7 runs.', 'Paused schedule', ': 3 words\n'])
    expect(stdout).toContain(text);
}, 120_000);

test("launch --wait exits with the run's exit code, and restart goes on from there", async () => {
  const server = await startTestServer();
  const cli = cliFor(() => server);
  const once = join(scratch(), 'once');
  await server.client.tasks.create({
    name: 'job',
    definition: sh('a', `mkdir ${once} && exit 7; echo "$1"`),
  });
  expect(await cli.run('task launch job --wait', 'two words')).toMatchObject({
    code: 7,
    stderr: expect.stringContaining('task restart 1'),
  });
  expect(await cli.json('task restart 1 --wait')).toMatchObject({
    state: 'succeeded',
    steps: [{ result: 'two words' }],
  });
  expect(await cli.ok('task execution cleanup --task-name job --force')).toBe('Removed 2 executions.\n');
});
