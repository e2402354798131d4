import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, test } from 'vitest';
import { CLI, startProgram } from '../support/cli.ts';
import { startTestServer } from '../support/server.ts';

function scriptsUnder(heading: string): string[] {
  const section = readFileSync('README.md', 'utf8')
    .split('\n## ')
    .find((text) => text.startsWith(heading));
  return [...section.matchAll(/```sh\n(.*?)```/gs)].map(([, script]) => script);
}

test("the README's streams run", async () => {
  const server = await startTestServer();
  const script = [
    `set -e; millrace() { "${process.execPath}" "${CLI}" "$@"; }`,
    ...scriptsUnder('Your own streams'),
  ];
  const env = { MILLRACE_URL: server.url, MILLRACE_DATA_DIR: server.dataDir };
  const ended = await startProgram('sh', ['-c', script.join('\n')], { env }).ended;
  expect(ended).toMatchObject({ code: 0, stdout: expect.stringContaining('HELLO\n') });
  await expect
    .poll(async () => Object.values(await server.client.streams.logs('orders')).join())
    .toContain('{"amount":250}');
});

test("the README's Compose commands are those that the Docker tests run", () => {
  const scripts = scriptsUnder('With Docker Compose');
  expect(scripts).toHaveLength(2);
  for (const script of scripts) expect(readFileSync('docs/deployment/docker.md', 'utf8')).toContain(script);
});

test('every link between pages leads to a file', () => {
  const pages = readdirSync('docs', { recursive: true, encoding: 'utf8' }).filter((page) =>
    page.endsWith('.md'),
  );
  const broken = ['README.md', ...pages.map((page) => join('docs', page))].flatMap((page) =>
    [
      ...readFileSync(page, 'utf8')
        .replace(/`[^`]*`/g, '')
        .matchAll(/\]\((?!\w+:|#)([^)#]+)/g),
    ]
      .filter(([, target]) => !existsSync(join(dirname(page), target)))
      .map(([, target]) => `${page}: ${target}`),
  );
  expect(broken).toEqual([]);
});
