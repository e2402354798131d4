// Every built-in app's example is planned, and run unless it needs an outside service.
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { afterEach, expect, test, vi } from 'vitest';
import { offlineCatalog } from '../../cli/pipelines/check.ts';
import { runDefinition } from '../../dist/runtime/run/index.js';
import { parseStream } from '../../dsl/stream/parse.ts';
import { planStream } from '../../plan/streams/plan.ts';
import { checkTask } from '../../plan/tasks/plan.ts';
import { builtinManifests } from '../../runtime/modules/installation.ts';
import { runTask } from '../../runtime/testing.ts';
import { freePorts } from '../services/rigs/process.ts';
import { CLI, scratch, startProgram } from '../support/cli.ts';

const ORDER = '{"id":1,"name":"Ada","customer":7,"country":"NO","amount":250,"value":30,"items":[1,2]}';
const SMALL = '{"id":1,"customer":7,"amount":0,"value":1}';

/** What an example is given in place of its source, and a text that its sink, or a destination, then gets. */
const FED = {
  'processor aggregator': [[ORDER, SMALL], `[${ORDER},${SMALL}]`],
  'processor bridge': [['a'], 'a'],
  'processor dedupe': [[ORDER, SMALL], ORDER],
  'processor exec': [[SMALL, '{"value":30}'], '{"value":30,"checked":true}'],
  'processor filter': [[SMALL, ORDER], ORDER],
  'processor format': [[ORDER], 'id,name\n1,Ada'],
  'processor header-enricher': [['abc'], 'abc'],
  'processor header-filter': [['abc'], 'abc'],
  'processor join': [[ORDER], `{"left":${ORDER},"right":null}`],
  'processor parse': [['a,b', '1,2'], '{"a":"1","b":"2"}'],
  'processor script': [[ORDER], '500'],
  'processor splitter': [[ORDER], '1\n2'],
  'processor strip': [[' a ', ' '], 'a'],
  'processor throttle': [['a', 'b'], 'a\nb'],
  'processor transform': [['a'], 'A'],
  'processor validate': [[ORDER], ORDER],
  'processor window': [
    ['{"customer":7,"at":0,"amount":0.1}', '{"customer":7,"at":1,"amount":0.2}'],
    '{"key":7,"start":"1970-01-01T00:00:00.000Z","end":"1970-01-01T00:01:00.000Z","total":0.3}',
  ],
  'sink analytics': [[ORDER], ''],
  'sink exec': [[ORDER], ''],
  'sink file': [[ORDER], `${ORDER}\n`],
  'sink log': [['a'], ''],
  'sink router': [[ORDER], `large: ${ORDER}`],
  'sink throughput': [['a'], ''],
};
/** What the first message of a source's example looks like. */
const SENT = {
  'source file': /^a,b$/,
  'source http': /^hello$/,
  'source load-generator': /"id":0/,
  'source time': /^\d{4}-\d\d-\d\d \d\d:/,
};
const PIPED = { 'source stdin': 'an ERROR\nfine\n', 'sink stdout': ' an ERROR\n' };
/** Their examples are run beside their services. */
const NEEDS_A_SERVICE =
  /^(groovy|cdc|debezium|jdbc|lookup|pgcopy|kafka|rabbit|mqtt|redis|mongodb|s3|s?ftp|tcp|syslog|websocket|elasticsearch|http-request|http-poll|mail|task-launcher)$/;

const apps = builtinManifests().filter(({ type }) => type !== 'task');
const exampleOf = (id: string) => apps.find(({ type, name }) => `${type} ${name}` === id).example;
const home = process.cwd();

afterEach(() => {
  process.chdir(home);
  vi.unstubAllEnvs();
});

test.each(apps)('the example of the $type $name uses it, and can be deployed', ({ type, name, example }) => {
  const input = { name: 'example', definition: example, catalog: offlineCatalog() };
  const { stages } = planStream({ ...input, properties: {}, serverProperties: {} });
  expect(stages.map(({ app }) => `${app.type} ${app.name}`)).toContain(`${type} ${name}`);
});

test('every example that needs no service is run here', () => {
  const ids = apps
    .filter(({ name }) => !NEEDS_A_SERVICE.test(name))
    .map(({ type, name }) => `${type} ${name}`);
  expect(Object.keys({ ...FED, ...SENT, ...PIPED }).sort()).toEqual(ids.sort());
});

test.each(Object.entries(FED))('the example of the %s runs', async (id, [input, expected]) => {
  const directory = scratch();
  vi.stubEnv('TMPDIR', directory);
  const got: string[] = [];
  const collect = (messages, prefix = '') => got.push(...messages.map((message) => prefix + message.text()));
  const { stages, failed } = await runDefinition({
    definition: exampleOf(id),
    input,
    output: id.startsWith('sink') ? undefined : (messages) => collect(messages),
    onNamed: (name, messages) => collect(messages, `${name}: `),
    onFailed() {},
    writeLog() {},
  });
  const written = join(directory, 'file-consumer', 'orders.jsonl');
  if (id === 'sink file') got.push(readFileSync(written, 'utf8'));
  expect([got.join('\n'), failed]).toEqual([expected, 0]);
  expect(stages.at(-1).received).toBeGreaterThan(0);
});

test.each(Object.entries(SENT))('the example of the %s runs', async (id, expected) => {
  process.chdir(scratch());
  mkdirSync('inbox');
  writeFileSync(resolve('inbox', 'new.csv'), 'a,b\n');
  const definition = exampleOf(id);
  const listens = parseStream(definition).apps[0].name === 'http';
  const [port] = await freePorts(1);
  const stop = new AbortController();
  let first: string | undefined;
  const done = runDefinition({
    definition,
    properties: listens ? { 'app.http.port': `${port}` } : {},
    output([message]) {
      first ??= message.text();
      stop.abort();
    },
    signal: stop.signal,
    onFailed() {},
    writeLog() {},
  });
  const post = () => fetch(`http://127.0.0.1:${port}/orders`, { method: 'POST', body: 'hello' });
  if (listens) await vi.waitFor(post, { timeout: 30_000 });
  await done;
  expect(first).toMatch(expected);
});

test.each(Object.entries(PIPED))('the example of the %s runs', async (id, stdout) => {
  const run = startProgram(process.execPath, [CLI, 'run', exampleOf(id)], { input: ' an ERROR\r\nfine' });
  expect(await run.ended).toMatchObject({ code: 0, stdout });
});

const tasks = builtinManifests().filter(({ type }) => type === 'task');
const stepOf = (definition: string) =>
  checkTask({ name: 'example', definition, properties: {}, catalog: offlineCatalog() }).steps[0];

test.each(tasks)('the example of the task $name uses it, and can be created', ({ name, example }) => {
  expect(stepOf(example).app.name).toBe(name);
});

// The other tasks call a web server or a database.
test.each(['file-sensor', 'pipeline', 'shell', 'timestamp'])(
  'the example of the task %s runs',
  async (name) => {
    const directory = scratch({ 'in.jsonl': '{}' });
    mkdirSync(join(directory, 'in'));
    writeFileSync(join(directory, 'in', 'orders-1.csv'), 'a,b');
    const { options } = stepOf(tasks.find((task) => task.name === name).example.replace('/data', directory));
    const { default: app } = await import(`../../dist/apps/tasks/${name}.js`);
    expect(await runTask(app, options)).toMatchObject({ exitCode: 0 });
  },
);
