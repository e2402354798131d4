import { existsSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, test } from 'vitest';
import { CLI, type Launch, scratch, startProgram } from '../support/cli.ts';
import { examplesOf, PAGES } from '../support/manual.ts';
import { startTestServer } from '../support/server.ts';

const scriptsOf = (page: string) => examplesOf('sh', [page]).map(({ code }) => code);

/** Runs shell examples, which must succeed, and gives what they print. */
async function runExamples(scripts: string[], launch: Launch = {}): Promise<string> {
  const script = [`millrace() { "${process.execPath}" "${CLI}" "$@"; }`, ...scripts].join('\n');
  const { code, stdout, stderr } = await startProgram('sh', ['-ec', script], launch).ended;
  expect({ code, stderr }).toMatchObject({ code: 0 });
  return stdout;
}

async function withServer() {
  const server = await startTestServer();
  return { ...server, cwd: scratch(), env: { MILLRACE_URL: server.url, MILLRACE_DATA_DIR: server.dataDir } };
}

const isCompose = (script: string) => script.includes('docker compose');

test("the README's streams run", async () => {
  const server = await withServer();
  const scripts = scriptsOf('README.md').filter((script) => !isCompose(script) && !script.includes('npm '));
  expect(await runExamples(scripts, server)).toContain('HELLO\n');
  await expect
    .poll(async () => Object.values(await server.client.streams.logs('orders')).join())
    .toContain('{"amount":250}');
}, 120_000);

test("the README's Compose commands are those that the Docker tests run", () => {
  const scripts = scriptsOf('README.md').filter(isCompose);
  expect(scripts).toHaveLength(2);
  expect(scriptsOf('docs/deployment/docker.md')).toEqual(expect.arrayContaining(scripts));
});

test("a stream's life, in the concepts", async () => {
  expect(await runExamples(scriptsOf('docs/concepts.md'), await withServer())).toMatch(
    /3 +DEPLOYED .* Rollback to release 1/,
  );
}, 180_000);

test('the first steps with an app of your own', async () => {
  const server = await withServer();
  expect(await runExamples(scriptsOf('docs/own-apps.md').slice(0, 1), server)).toContain('{"value":42}\n');
  expect(await server.client.apps.get({ type: 'processor', name: 'threshold' })).toBeDefined();
}, 120_000);

test('the pipelines without a server', async () => {
  const page = 'docs/running-without-a-server.md';
  const cwd = scratch({
    'in.txt': ' a \n',
    'people.csv': 'name,city\nAda,Oslo\nBo,Rome\n',
    'threshold.ts': examplesOf('ts', ['docs/own-apps.md'])[0].code,
  });
  const printed = await runExamples(scriptsOf(page), { cwd, input: '{"value":1}\n{"value":42}\n' });
  expect(printed).toBe('{"name":"Ada","city":"Oslo"}\n{"value":42}\n');
  expect(readFileSync(join(cwd, 'out.txt'), 'utf8')).toBe('a\n');

  const input = examplesOf('js', [page])[0].code;
  expect((await startProgram(process.execPath, ['--input-type=module'], { input }).ended).stdout).toBe(
    'BB\nCCC\n',
  );
}, 120_000);

test('the windows, joins and lookups give what the manual shows', async () => {
  const page = 'docs/event-time.md';
  const shown = examplesOf('text', [page]).map(({ code }) => code.trim());
  expect((await runExamples(scriptsOf(page), { cwd: scratch() })).trim()).toBe(shown.join('\n'));
}, 120_000);

const proseOf = (page: string) => readFileSync(page, 'utf8').replace(/^ *```[^]*?^ *```/gm, '');

const linksOf = (page: string) =>
  [
    ...proseOf(page)
      .replace(/`[^`\n]*`/g, '')
      .matchAll(/\]\((?!\w+:)([^)# ]*)#?([^) ]*)[^)]*\)/g),
  ].map(([, path, anchor]) => ({ page, file: path ? join(dirname(page), path) : page, anchor }));

/** As GitHub makes them. */
const anchorsOf = (page: string) =>
  [...proseOf(page).matchAll(/^#+ (.*)/gm)].map(([, heading]) =>
    heading
      .toLowerCase()
      .replace(/[^\w -]/g, '')
      .replaceAll(' ', '-'),
  );

test('every link leads to a file, and to a heading in it', () => {
  const isBroken = ({ file, anchor }) => !existsSync(file) || (anchor && !anchorsOf(file).includes(anchor));
  expect(PAGES.flatMap(linksOf).filter(isBroken)).toEqual([]);
});

test('every page can be reached from the README', () => {
  const reached = new Set(['README.md']);
  for (const page of reached)
    for (const { file } of linksOf(page)) if (PAGES.includes(file)) reached.add(file);
  expect(PAGES.filter((page) => !reached.has(page))).toEqual([]);
});
