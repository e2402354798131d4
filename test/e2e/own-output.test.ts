// A stream must never read what it writes, and a run must keep all that it writes.
import { readdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { CLI, scratch, startProgram } from '../support/cli.ts';
import { startTestServer } from '../support/server.ts';

const QUICK = '--mode=lines --settle-time=0 --fixed-delay=10ms';
const read = (...path: string[]) => readFileSync(join(...path), { encoding: 'utf8', flag: 'a+' });
const run = (cwd: string, definition: string, redirection = '') =>
  startProgram('sh', ['-c', `exec "$@" ${redirection}`, 'sh', process.execPath, CLI, 'run', definition], {
    cwd,
  });

/** The source would have read its output before the second file, which comes later in time and by name. */
async function expectEachOnce(directory: string, output: string): Promise<void> {
  await expect.poll(() => read(directory, output)).toBe('1\n');
  writeFileSync(join(directory, 'z'), '2\n');
  await expect.poll(() => read(directory, output)).toContain('2\n');
  expect(read(directory, output)).toBe('1\n2\n');
}

test('a deployed source skips the file of its sink, and reads what is dropped beside it', async () => {
  const [directory, { client }] = [scratch({ a: '1\n' }), await startTestServer()];
  await client.secrets.set('place', directory);
  const definition = `file --directory=${directory} ${QUICK} | out: file --directory=\${secret:place}`;
  await client.streams.create({ name: 'loop', definition, deploy: true });
  await expectEachOnce(directory, 'file-consumer');
});

test.each([
  ['through a link', 'out: file --path=link/out', ''],
  ['by redirecting standard output', 'stdout', '> out'],
])('a run skips the file that it writes %s', async (_, sink, redirection) => {
  const cwd = scratch({ a: '1\n' });
  symlinkSync(cwd, join(cwd, 'link'));
  run(cwd, `file --directory=. ${QUICK} | ${sink}`, redirection);
  await expectEachOnce(cwd, 'out');
});

test('a message may choose any file in the directory that the source would not read', async () => {
  const cwd = scratch({ 'a.csv': 'b.csv\nb.txt\n' });
  const source = `file --directory=. --filename-pattern=*.csv --watch=false ${QUICK}`;
  expect((await run(cwd, `${source} | out: file --directory=. --name-expression=payload`).ended).code).toBe(
    1,
  );
  const [, written, failed] = readdirSync(cwd).sort();
  expect([written, read(cwd, failed)]).toEqual(['b.txt', expect.stringContaining('own source would read')]);
});

test.each([
  ['file --tail=a | out: file --path=./a', ''],
  ['file --tail=a | stdout', '>> a'],
  ['file --path=a --mode=lines | out: file --path=a --mode=REPLACE', ''],
  ['stdin | file --path=a', '< a'],
])('%s %s is refused, and leaves the file as it was', async (definition, redirection) => {
  const cwd = scratch({ a: '1\n2\n' });
  const { code, stderr } = await run(cwd, definition, redirection).ended;
  expect([code, stderr, read(cwd, 'a')]).toEqual([
    1,
    expect.stringContaining('Write to another file'),
    '1\n2\n',
  ]);
});

test.each([
  ['REPLACE', 'old', 'true', 0, 50_000],
  ['REPLACE', 'old', 'false', 0, 0],
  ['FAIL', 'new', 'true', 0, 50_000],
  ['IGNORE', 'new', 'true', 0, 50_000],
  ['IGNORE', 'old', 'true', 0, 1],
])(
  'in a run, %s of the %s file applies to the whole output (filter: %s)',
  async (mode, path, passes, code, lines) => {
    const cwd = scratch({ old: 'earlier\n' });
    const definition = `load-generator --message-count=50000 --message-size=50 | filter --expression=${passes} | file --path=${path} --mode=${mode}`;
    expect([(await run(cwd, definition).ended).code, read(cwd, path).split('\n').length - 1]).toEqual([
      code,
      lines,
    ]);
  },
);

test('a run does not follow the file that it writes under a compressed name', async () => {
  const definition = 'file --tail=out.gz | out: file --directory=. --name=out --compression=gzip';
  expect((await run(scratch(), definition).ended).stderr).toContain('both reads and writes');
});
