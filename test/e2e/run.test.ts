import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, mkdirSync, readdirSync, readFileSync, renameSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join, resolve } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { freePorts } from '../services/rigs/process.ts';
import { CLI, type Launch, scratch, startProgram } from '../support/cli.ts';
import { startTestServer } from '../support/server.ts';
import { streamScene } from '../support/streams.ts';

const start = (args: string[], launch?: Launch) => startProgram(process.execPath, [CLI, ...args], launch);
const millrace = (args: string[], launch?: Launch) => start(args, launch).ended;
const read = (...path: string[]) => readFileSync(join(...path), 'utf8');

test('a file goes through to a file, and the run ends with counts', async () => {
  const cwd = scratch({ 'in.txt': '\ufeff a \r\n\tb' });
  const definition = 'file --path=in.txt --mode=lines | strip | out: file --path=out.txt';
  const result = await millrace(['run', definition, '-p', 'deployer.file.count=3'], { cwd });
  expect(result).toMatchObject({
    code: 0,
    stdout: '',
    stderr: expect.stringContaining('2 read, 2 written, 0 failed'),
  });
  expect(read(cwd, 'out.txt')).toBe('a\nb\n');
});

test('a configuration takes overrides from the environment, and failed messages are kept', async () => {
  const cwd = scratch();
  const args = ['run', '--config', resolve('examples/run/orders.yaml')];
  const input = read('examples/run/orders.csv');
  const ids = ({ stdout }) =>
    stdout
      .trim()
      .split('\n')
      .map((line) => JSON.parse(line).id);
  const [low, broken] = await Promise.all([
    millrace(args, { cwd: scratch(), input, env: { MILLRACE_RUN_LARGE_EXPRESSION: 'true' } }),
    millrace(args, { cwd, input: `${input},Nobody,500\n`, env: { MINIMUM: '200' } }),
  ]);
  expect([low.code, ids(low)]).toEqual([0, ['1', '2', '3']]);
  expect([broken.code, ids(broken)]).toEqual([1, ['1']]);
  expect(broken.stderr).toContain(join(cwd, 'failed-orders.jsonl'));
  expect(JSON.parse(read(cwd, 'failed-orders.jsonl'))).toMatchObject({
    stage: 'run.validate',
    payload: expect.stringContaining('Nobody'),
  });
});

test('Ctrl-C stops the source, and what is held is still written', async () => {
  const run = start([
    'run',
    `time --fixed-delay=5ms | aggregator --correlation="'all'" --release=size()==7 --aggregation=size() | stdout`,
    '--json',
  ]);
  await expect.poll(() => run.output.stdout).not.toBe('');
  run.child.kill('SIGINT');
  const { code, stdout, stderr } = await run.ended;
  const sizes = stdout.trim().split('\n').map(Number);
  expect([code, sizes.reduce((a, b) => a + b)]).toEqual([
    130,
    JSON.parse(stderr.trim().split('\n').at(-1)).stages[0].sent,
  ]);
});

test('a file far larger than the heap streams through', async () => {
  const cwd = scratch({ 'in.txt': Buffer.alloc(100_000_000, `${'x'.repeat(499)}\n`) });
  const env = { NODE_OPTIONS: '--max-old-space-size=48' };
  const { stderr } = await millrace(['run', 'file --path=in.txt --mode=lines | strip | analytics'], {
    cwd,
    env,
  });
  expect(stderr).toContain('200,000 written');
});

test.each([
  [['file --path=absent.txt | stdout'], 'Cannot read'],
  [['stdin | file --path=.'], 'Cannot write'],
  [[':orders > stdout'], 'a run does not have'],
  [['stdin | router --expression=payload'], 'Nothing reads the destination "x"'],
  [['stdin | parse --format=jsonl | stdout', '--failed', '.'], 'Cannot keep failed messages'],
  [['stdin | join --with=other --key=payload --within=1m | stdout'], 'Add a feed'],
])('%j fails and says why', async (args, cause) => {
  const result = await millrace(['run', ...args], { cwd: scratch(), input: 'x' });
  expect(result).toMatchObject({ code: 1, stderr: expect.stringContaining(cause) });
});

test('every type of new app passes its test as written', async () => {
  const cwd = scratch();
  await Promise.all(
    ['source', 'processor', 'sink'].map((type) => millrace(['app', 'new', `${type}:my-${type}`], { cwd })),
  );
  const result = await millrace(['test', '.', resolve('examples/run')], { cwd });
  expect(result).toMatchObject({ code: 0, stdout: expect.stringContaining('6 cases passed') });
});

test('the shop passes its tests, and gives its revenue', async () => {
  const launch = { cwd: resolve('examples/shop') };
  const [tested, run] = await Promise.all([
    millrace(['test'], launch),
    millrace(['run', '--config', 'revenue.yaml'], launch),
  ]);
  expect(tested).toMatchObject({ code: 0, stdout: expect.stringContaining('3 cases passed') });
  expect(
    run.stdout
      .trim()
      .split('\n')
      .map((line) => JSON.parse(line)),
  ).toMatchObject([
    { key: 'NO', start: '2027-01-01T10:00:00.000Z', revenue: 30.3, orders: 2 },
    { key: 'NO', start: '2027-01-01T11:00:00.000Z', revenue: 5.5, orders: 1 },
  ]);
});

test('a pipe that stays open is live once the run has waited for it', async () => {
  const definition =
    "stdin | window --time=payload.at --size=1s --lateness=0s --idle=300ms --compute.n='count()' | stdout";
  const child = spawn(process.execPath, [CLI, 'run', definition], { cwd: scratch() });
  onTestFinished(() => void child.kill());
  child.stdin.write('{"at":5500}\n{"at":5400}\n');
  expect(JSON.parse((await once(child.stdout, 'data')).toString())).toMatchObject({ n: 2 });
});

test('a case fails on any difference', async () => {
  const cwd = scratch({
    'a.test.yaml': `
definition: ':in > transform --expression=payload.substring(1) > :out'
cases:
  - { input: [ab, cd], output: [x] }
  - { input: [ab], output: [{ payload: b, headers: { h: v } }] }
  - { input: [''], output: [], failed: [other] }
  - { input: [007], output: [07] }
  - { input: ['x{"a":[19.90,"é"]}'], output: ['{ "a": [19.90, "\\u00e9"] }'] }
  - { input: ['x[19.9]', 'x[9007199254740992]', 'x{"1":0,"2":0}'], output: ['[19.90]', '[9007199254740993]', '{"2":0,"1":0}'] }`,
  });
  const { code, stdout } = await millrace(['test', '--json'], { cwd });
  expect([code, ...JSON.parse(stdout).map(({ problems }) => problems)]).toEqual([
    1,
    ['output 1: expected "x", got "b"', 'output 2: expected nothing, got "d"'],
    ['output 1, header h: expected "v", got nothing'],
    ['no message failed with "other"', expect.stringContaining('"" failed in run.transform')],
    [],
    [],
    [1, 2, 3].map((place) => expect.stringContaining(`output ${place}: expected`)),
  ]);
});

test('an installed package is a plugin for run and for the server, and a missing one is named', async () => {
  const cwd = scratch({
    'package.json': JSON.stringify({ dependencies: { warm: '*' }, millrace: { plugins: ['absent-apps'] } }),
  });
  await millrace(['app', 'new', 'warm', '--directory', 'node_modules/warm'], { cwd });
  const [found, missing] = await Promise.all([
    millrace(['run', 'stdin | warm --minimum=2 | stdout'], { cwd, input: '{"value":1}\n{"value":2}' }),
    millrace(['run', 'stdin | cold | stdout'], { cwd }),
  ]);
  expect(found.stdout).toBe('{"value":2}\n');
  expect(missing.stderr).toContain('npm install absent-apps');

  const home = process.cwd();
  process.chdir(cwd);
  const server = await startTestServer().finally(() => process.chdir(home));
  expect(await server.client.apps.get({ type: 'processor', name: 'warm' })).toMatchObject({
    version: '0.1.0',
  });
  expect(server.logs.join()).toContain('absent-apps');
});

test('deployed, a file is read once and its open groups survive a crash', async () => {
  const server = await startTestServer();
  onTestFinished(() => server.client.streams.destroyAll({ removeData: true }));
  const directory = scratch();
  const [inbox, out] = [join(directory, 'inbox'), join(directory, 'out')];
  const drop = (name: string, ...keys: number[]) => {
    writeFileSync(join(directory, name), keys.map((k) => JSON.stringify({ k })).join('\n'));
    renameSync(join(directory, name), join(inbox, name));
  };
  const written = () => (existsSync(out) ? [...new Set(read(out).trim().split('\n'))] : []);
  const stream = streamScene(server);
  mkdirSync(inbox);
  drop('a', 1, 2, 2);
  await stream.deploy(
    `file --directory=${inbox} --mode=lines --settle-time=0 --fixed-delay=50ms | aggregator --correlation=payload.k --release=size()==2 | out: file --path=${out}`,
  );
  await expect.poll(written).toEqual(['[{"k":2},{"k":2}]']);
  for (const pid of await stream.pids('aggregator')) process.kill(pid, 'SIGKILL');
  drop('b', 1);
  await expect.poll(written).toEqual(['[{"k":2},{"k":2}]', '[{"k":1},{"k":1}]']);
});

test('a killed run goes on with the messages that its aggregator had taken from their sender', async () => {
  const cwd = scratch();
  const [port] = await freePorts(1);
  const run = (release: number, ...more: string[]) =>
    start(
      [
        'run',
        `http --port=${port} | aggregator --correlation=payload.k --release=size()==${release} | stdout`,
        ...more,
      ],
      { cwd },
    );
  const post = (body: string) =>
    expect
      .poll(
        async () =>
          (
            await fetch(`http://127.0.0.1:${port}`, {
              method: 'POST',
              body,
              headers: { 'content-type': 'application/json' },
            })
          ).ok,
        { timeout: 30_000 },
      )
      .toBe(true);
  const end = ({ child, ended }, signal: string) => (child.kill(signal), ended);

  const killed = run(2);
  for (const body of ['{"k":1,"n":1}', '{"k":2,"n":2}']) await post(body);
  expect((await end(killed, 'SIGKILL')).stdout).toBe('');

  const other = run(3);
  await post('{"k":1,"n":0}');
  expect(await end(other, 'SIGINT')).toMatchObject({
    stdout: '[{"k":1,"n":0}]\n',
    stderr: expect.stringContaining('may hold messages of a run that was killed'),
  });

  const again = run(2);
  await post('{"k":1,"n":3}');
  expect((await end(again, 'SIGINT')).stdout).toBe('[{"k":1,"n":1},{"k":1,"n":3}]\n[{"k":2,"n":2}]\n');
  expect(readdirSync(cwd)).toEqual([]);

  writeFileSync(join(cwd, 'file'), '');
  expect(await run(2, '--state-dir', 'file/state').ended).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('must outlast a crash'),
  });
});

test('the fixed-width example writes CSV', async () => {
  const output = join(scratch(), 'accounts.csv');
  const args = ['examples/fixed-width/to-csv.mjs', 'examples/fixed-width/accounts.txt', output];
  expect(await startProgram(process.execPath, args).ended).toMatchObject({ code: 0, stderr: '' });
  expect(read(output)).toBe(
    'id,name,balance,note\n00001,Ada Lovelace,125.50,Pays by cheque\n00002,"Hopper, Grace",0.99,\n00003,Zoë Müller,1000.00,"Say ""hello"""\n',
  );
});

test("the manual's code runs", async () => {
  const block = (page: string, language: string) =>
    new RegExp(`\`\`\`${language}\n(.*?)\`\`\``, 's').exec(read('docs', page))[1];
  const cwd = scratch({ 'app.ts': block('own-apps.md', 'ts') });
  const [piped, own] = await Promise.all([
    startProgram(process.execPath, ['--input-type=module'], {
      input: block('running-without-a-server.md', 'js'),
    }).ended,
    millrace(['run', 'stdin | threshold | stdout', '--app', 'app.ts'], {
      cwd,
      input: '{"value":-1}\n{"value":1}',
    }),
  ]);
  expect([piped.stdout, own.stdout]).toEqual(['BB\nCCC\n', '{"value":1}\n']);
});

test('after Ctrl-C, a request that hangs does not keep the run from ending', async () => {
  let requests = 0;
  const silent = createServer(() => requests++).listen(0, '127.0.0.1');
  onTestFinished(() => silent.close().closeAllConnections());
  await once(silent, 'listening');
  const url = `http://127.0.0.1:${silent.address().port}/`;
  const run = start(['run', `time | http-request --url-expression="'${url}'" --timeout=1h | stdout`]);
  await expect.poll(() => requests).toBeGreaterThan(0);
  run.child.kill('SIGINT');
  expect(await run.ended).toMatchObject({ code: 1, stderr: expect.stringContaining('had not handled all') });
}, 120_000);
