import { once } from 'node:events';
import { readFileSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { CLI, cliFor, scratch, startProgram } from '../support/cli.ts';
import { startTestServer } from '../support/server.ts';

const offline = (args: string[], launch = {}) => startProgram(process.execPath, [CLI, ...args], launch).ended;
const actions = (outcomes) => outcomes.map(({ name, action }) => `${action} ${name}`);

test('apply checks first, orders taps, is idempotent, round-trips through export, and prunes', async () => {
  const directory = scratch();
  const server = await startTestServer();
  const cli = cliFor(() => server);
  const [file, path] = [join(directory, 'pipelines.yaml'), join(directory, 'out')];
  const write = (streams) => writeFileSync(file, JSON.stringify({ streams }));
  const awkward = `a"b\\c;d|e,f=`;
  const expression = `'${awkward}' + payload + '\${secret:suffix}'`;
  const copy = {
    definition: ':main.transform > file',
    properties: { 'app.file.path': path, 'app.file.suffix': '' },
  };
  const main = {
    definition: 'http | transform | log',
    properties: { 'app.transform.expression': expression },
  };
  write({ copy, main });
  expect(await cli.run('apply -f', file)).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('not set: suffix'),
  });
  await cli.start(['secret', 'set', 'suffix'], { input: 'marker\n' }).ended;
  write({ main, copy, wrong: 'time | log --levle=1' });
  expect(await cli.run('apply -f', file)).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('--level?'),
  });
  write({ copy, main });
  expect(actions(await cli.json('apply --dry-run', file))).toEqual(['create main', 'create copy']);
  expect(await server.client.streams.list()).toEqual([]);

  await cli.ok('apply', file);
  expect(actions(await cli.json('apply', file))).toEqual(['none main', 'none copy']);
  await cli.ok('export -o', file);
  const exported = readFileSync(file, 'utf8');
  expect(exported).not.toContain('marker');
  expect(actions(await cli.json('apply', file))).toEqual(['none main', 'none copy']);
  await cli.ok('stream all destroy --force');
  await cli.ok('apply', file);
  expect(await cli.ok('export')).toBe(exported);
  await cli.ok('http post main x');
  await expect.poll(() => readFileSync(path, 'utf8')).toBe(`${awkward}xmarker\n`);

  write({ late: { ...copy, definition: ':main.bridge > file' }, main: 'http | bridge | log' });
  expect(actions(await cli.json('apply --prune', file))).toEqual([
    'destroy copy',
    'update main',
    'create late',
  ]);
  expect((await server.client.streams.info('main')).properties).toEqual({});
  await cli.ok('http post main y');
  await expect.poll(() => readFileSync(path, 'utf8')).toMatch(/\ny\n$/);
}, 180_000);

test('the CLI says what a tap should read, what a change leaves behind, and what a destroyed stream keeps', async () => {
  const server = await startTestServer();
  const cli = cliFor(() => server);
  const stderrOf = async (...args: [string, ...string[]]) => (await cli.run(...args)).stderr;
  await cli.ok('stream create a1', 'time | log');
  expect(await stderrOf('stream create reader --deploy --definition', ':a1 > log')).toContain(':a1.time');
  expect(await cli.ok('stream info reader')).toContain(':a1.time');
  expect(await stderrOf('stream create early', ':a2.time > log')).toContain('There is no stream "a2"');

  const apply = (text: string, ...flags: string[]) =>
    cli.start(['apply', '-f', '-', ...flags], { input: text }).ended;
  const failing = (label: string, from: number) =>
    `${label}: transform --expression=payload.substring(${from})`;
  await apply(`s = http | ${failing('a', 5)} | log`);
  await cli.ok('http post s x');
  await expect.poll(() => cli.json('dlq list s')).toHaveLength(1);
  const renamed = `other = time | log\ns = http | ${failing('b', 6)} | log`;
  expect((await apply(renamed)).stderr).toMatch(/stream "s" at .*:2: .*1 dead letter of "a"/);
  expect(await cli.json('stream list other')).toEqual([]);
  expect((await apply(renamed, '--rename', 's.a=b')).stdout).toContain('rename a to b');

  await cli.ok('stream update s --definition', 'http | log --name=plain');
  expect(await cli.ok('stream info s')).toContain('No stage reads this: 1 dead letter of "b".');
  expect(await stderrOf('dlq replay s')).toContain('--to LABEL');
  expect(await stderrOf('stream destroy s')).toContain('keeps 1 dead letter of "b"');
  expect(await stderrOf('stream list')).toContain('Destroyed stream "s" keeps');
  expect(await stderrOf('stream create s', 'http | log')).toContain('--kept-data adopt');
  await cli.ok('stream destroy s --remove-data --force');
  await cli.ok('stream create s', 'http | log');
}, 180_000);

test('tasks and schedules are applied all or none, exported without their secrets, and pruned only if named', async () => {
  const server = await startTestServer();
  const { streams, tasks, schedules, secrets } = server.client;
  const cli = cliFor(() => server);
  const file = join(scratch(), 'pipelines.yaml');
  const apply = async (declared, ...flags: string[]) => {
    writeFileSync(file, JSON.stringify(declared));
    return (await cli.json('apply', file, ...flags)).flatMap((outcome) =>
      actions([outcome, ...(outcome.schedules ?? [])]),
    );
  };
  const yearly = { cron: '0 0 1 1 *', timeZone: 'Europe/Paris', arguments: ['--token=marker1'] };
  const report = {
    definition: 'a: timestamp && b: timestamp',
    properties: { 'run.on-failure': 'http://127.0.0.1:1/marker2' },
    schedules: { yearly },
  };
  await streams.create({ name: 'kept', definition: 'time | log' });
  await tasks.create({ name: 'old', definition: 'timestamp' });
  await expect(
    tasks.apply('report', { ...report, schedules: { yearly, bad: { cron: 'x' } } }),
  ).rejects.toMatchObject({ code: 'invalid-cron' });
  expect(await apply({ tasks: { report } }, '--dry-run')).toEqual(['create report', 'create yearly']);
  expect(await tasks.list()).toHaveLength(1);
  expect(await apply({ tasks: { report } }, '--prune')).toEqual([
    'destroy old',
    'create report',
    'create yearly',
  ]);
  await schedules.pause('yearly');
  expect(await tasks.apply('report', report)).toMatchObject({
    action: 'none',
    schedules: [{ action: 'none' }],
  });

  const exported = await cli.run('export report --json');
  expect(exported.stdout).not.toContain('marker');
  await secrets.set(/secret set`: (\S+)\./.exec(exported.stderr)[1], 'marker2');
  expect(await apply(JSON.parse(exported.stdout))).toEqual(['update report', 'none yearly']);
  await tasks.apply('report', { ...report, schedules: { yearly: { ...yearly, cron: '0 0 1 7 *' } } });
  expect(await schedules.get('yearly')).toMatchObject({ cron: '0 0 1 7 *', paused: true });
  await expect(tasks.apply('other', report)).rejects.toMatchObject({ code: 'duplicate-schedule' });
  expect(await tasks.apply('report', { definition: 'timestamp' }, { prune: true })).toMatchObject({
    schedules: [{ action: 'destroy' }],
  });
  expect(await apply({ streams: { kept: { definition: 'time | log', deploy: false } } }, '--prune')).toEqual([
    'none kept',
  ]);
  expect(await tasks.list()).toMatchObject([{ name: 'report' }]);
}, 180_000);

test('validate needs no server, and reports every stream that cannot run', async () => {
  const input = 'a = http | mine | log\nb = :a.htp > log\nc = time | log --levle=1\n';
  const { code, stderr } = await offline(['validate', '-', '--app', 'processor:mine'], { input });
  expect(code).toBe(1);
  expect(stderr).toMatch(/"b" at standard input:2[^]*Did you mean :a\.http\?[^]*--level\?[^]*2 of 3 streams/);
});

test("the manual's pipeline files are valid", async () => {
  const examples = [...readFileSync('docs/cli.md', 'utf8').matchAll(/```(?:yaml|text)\n([^]*?)```/g)];
  expect(examples).toHaveLength(2);
  for (const [, input] of examples)
    expect(await offline(['validate', '-'], { input })).toMatchObject({ code: 0 });
});

/** Gives what a real server on this machine cannot: several pages, a login, and the schedules of Kubernetes. */
async function mockScdf(streams: Record<string, { dslText: string; properties?: object }>) {
  const app = (type: string, name: string, uri: string) => ({
    type,
    name,
    uri,
    version: uri.split(':').at(-1),
    defaultVersion: true,
  });
  const schedule = (scheduleName: string, scheduleProperties: object) => ({
    scheduleName,
    taskDefinitionName: 'stamp',
    scheduleProperties,
  });
  const lists = {
    '/apps': [
      'appRegistration',
      [
        app('sink', 'log', 'maven://org.springframework.cloud.stream.app:log-sink-kafka:5.0.0'),
        app('sink', 'jms', 'docker:springcloudstream/jms-sink-kafka:5.0.0'),
        app('sink', 'file', 'docker:acme/file:1'),
      ],
    ],
    '/streams/definitions': [
      'streamDefinition',
      Object.entries(streams).map(([name, { dslText }]) => ({
        name,
        dslText,
        description: null,
        status: 'deployed',
      })),
    ],
    '/tasks/definitions': ['taskDefinition', [{ name: 'stamp', dslText: 'timestamp' }]],
    '/tasks/executions': [
      'taskExecution',
      [
        {
          deploymentProperties: {
            'app.timestamp.format': 'yyyy',
            'app.timestamp.spring.cloud.task.tablePrefix': 'TASK_',
          },
        },
      ],
    ],
    '/tasks/platforms': ['launcher', [{ name: 'default' }]],
    '/tasks/schedules': [
      'scheduleInfo',
      [
        schedule('nightly', { 'spring.cloud.scheduler.cron.expression': '30 2 * * *' }),
        schedule('timeless', {}),
      ],
    ],
  };
  function answer({ pathname, searchParams }: URL) {
    if (pathname === '/about')
      return { featureInfo: { streamsEnabled: true, tasksEnabled: true, schedulesEnabled: true } };
    if (pathname.includes('/manifest/')) return '"metadata":\n  "name": "log"\n"spec": {}\n---\n';
    if (!lists[pathname]) {
      const { properties } = streams[pathname.split('/').at(-1)];
      return { deploymentProperties: properties ? JSON.stringify(properties) : '' };
    }
    const [name, items] = lists[pathname];
    const number = Number(searchParams.get('page'));
    return {
      _embedded: { [`${name}ResourceList`]: items.slice(number * 2, number * 2 + 2) },
      page: { size: 2, number, totalElements: items.length, totalPages: Math.ceil(items.length / 2) },
    };
  }
  const server = createServer((request, response) => {
    const isAllowed = request.method === 'GET' && request.headers.authorization === 'Bearer scdf-token';
    if (!isAllowed) return response.writeHead(401).end();
    return response.end(JSON.stringify(answer(new URL(request.url, 'http://scdf'))));
  }).listen(0, '127.0.0.1');
  onTestFinished(() => void server.close());
  await once(server, 'listening');
  return `http://127.0.0.1:${server.address().port}`;
}

test('import reads every page of an SCDF server, and says what needs attention', async () => {
  const deployed = {
    resource: 'maven://x',
    'spring.cloud.deployer.count': '2',
    'spring.cloud.deployer.group': 'plain',
  };
  const url = await mockScdf({
    plain: { dslText: 'time | log --log.consumer.level=WARN', properties: { log: deployed } },
    masked: { dslText: "time | log --name='******'" },
    exotic: { dslText: 'twitter-stream | log' },
    custom: { dslText: 'time | file --own=1' },
    broken: { dslText: 'time | | log' },
  });
  const refused = await offline(['import', '--from-scdf', url], { env: { MILLRACE_TOKEN: 'scdf-token' } });
  expect(refused).toMatchObject({ code: 1, stderr: expect.stringContaining('Set SCDF_TOKEN') });

  const { code, stdout, stderr } = await offline(['import', '--from-scdf', url], {
    env: { SCDF_TOKEN: 'scdf-token' },
  });
  expect(code).toBe(0);
  expect(stdout).toContain('    properties:\n      deployer.log.count: "2"\n    deploy: false\n');
  expect(stdout).toContain('${secret:masked.log.name}');
  expect(stdout).not.toMatch(/\*{6}|broken/);
  expect(stderr).toContain('plain: runs as it is');
  expect(stderr).toMatch(/masked: needs attention\n.*millrace secret set masked\.log\.name/);
  expect(stderr).toMatch(/exotic: needs attention\n.*"twitter-stream"/);
  expect(stderr).toMatch(/not built in:\n  sink jms: .*\n  sink file: docker:acme\/file:1\nAdd --apps/);
  expect(stdout).toContain('version.file: "1"');
  expect(stdout).toContain(
    'app.timestamp.format: yyyy\n    schedules:\n      nightly:\n        cron: 30 2 * * *\n        paused: true\n',
  );
  expect(stderr).toMatch(
    /stamp: needs attention\n.*arguments.*"nightly".*\n.*times of the schedule "timeless"/,
  );
  expect(stderr).toMatch(/broken: needs attention\n.*left out/);
  expect(stderr).toContain('Ready to run: 2 of 5 streams.');
});
