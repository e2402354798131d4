import { readdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { gunzipSync } from 'node:zlib';
import { expect, test, vi } from 'vitest';
import { runDefinition } from '../../../runtime/run/index.ts';
import { runApp } from '../../../runtime/testing.ts';
import { defineSink, Message } from '../../../sdk/index.ts';
import { localStore, rollingOptions, rollingSink } from '../../../sdk/kit/rolling/index.ts';
import { crashing, numbers, startPair } from '../../../test/simulation/real-apps.ts';
import { scratchDirectory, started, texts } from '../../../test/support/apps.ts';
import parse from '../../processors/parse.ts';
import source from '../../sources/file.ts';
import file from '../file.ts';
import * as z from 'zod';

const allIn = (directory: string) => readdirSync(directory, { recursive: true }).map(String).sort();
const filesIn = (directory: string) => allIn(directory).filter((name) => /(^|\/)(part-|out)/.test(name));
const upTo = (count: number) => [...Array(count).keys()];

async function rowsIn(directory: string) {
  const rows = [];
  for (const name of filesIn(directory)) {
    const { outputs } = await runApp(source, {
      path: join(directory, name),
      mode: 'lines',
      watch: false,
      settleTime: 0,
    });
    rows.push(...outputs.map((row) => row.json()));
  }
  return rows;
}
const idsIn = async (directory: string) =>
  (await rowsIn(directory)).map(({ id }) => id).sort((a, b) => a - b);

test.each([
  [{ name: 'out', compression: 'gzip' }, {}],
  [{ name: 'out', compression: 'zstd' }, { count: 2 }],
  [
    { format: 'parquet', rollSize: 2000, rollInterval: 200 },
    { count: 2, concurrency: 2 },
  ],
])('crashes neither repeat nor lose a row, with %j %j', async (options, end) => {
  const directory = scratchDirectory();
  const crashes = crashing('sink', /before ack/, 2, 4);
  await (
    await startPair(numbers(600), { app: file, options: { directory, ...options }, ...end }, crashes)
  ).drained();
  expect(crashes.crashes).toBeGreaterThan(1);
  await vi.waitFor(async () => expect(await idsIn(directory)).toEqual(upTo(600)), {
    timeout: 20_000,
    interval: 300,
  });
});

test('a store that fails before or after any of its steps gets each row once, and keeps no chunk', async () => {
  const directory = scratchDirectory();
  const real = localStore(directory);
  let [steps, failures] = [0, 0];
  const failing =
    (step) =>
    async (...given) => {
      // The periods grow, so that the failures meet every step and the sink still gets on.
      const fails = failures < 14 && ++steps > 1 + (failures % 7);
      if (fails) [steps, failures] = [0, failures + 1];
      const result = fails && failures > 7 ? undefined : await step(...given);
      if (fails) throw new Error('No answer.');
      return result;
    };
  const store = {
    ...real,
    write: failing(real.write),
    swap: failing(real.swap),
    remove: failing(real.remove),
  };
  const app = defineSink({
    name: 'lake',
    exactlyOnce: true,
    options: z.object(rollingOptions),
    create: (options, context) => rollingSink(store, options, context),
  });
  await (
    await startPair(numbers(400), { app, options: { format: 'jsonl', rollSize: 300, rollInterval: 100 } })
  ).drained();
  const left = () => allIn(join(directory, '.millrace')).filter((name) => /-\d+$/.test(name));
  await vi.waitFor(() => expect(left()).toEqual([]), { timeout: 20_000 });
  expect([failures, await idsIn(directory)]).toEqual([14, upTo(400)]);
}, 60_000);

test('rows go to folders by field and day, and come back with that field', async () => {
  const directory = scratchDirectory();
  const rows = [
    { id: 1, city: '../Köln', at: '2026-03-01T23:30:00-02:00' },
    { id: 2, city: null, at: '2026-03-01T00:00:00Z' },
    { id: 3, city: 'Bonn', at: 'yesterday' },
  ];
  const options = { directory, format: 'parquet', partitionBy: ['city', 'at:day'], types: ['at:timestamp'] };
  const { deadLetters } = await runApp(
    file,
    options,
    rows.map((row) => JSON.stringify(row)),
  );
  expect(filesIn(directory).map(dirname)).toEqual([
    'city=..%2FK%C3%B6ln/at_day=2026-03-02',
    'city=__HIVE_DEFAULT_PARTITION__/at_day=2026-03-01',
  ]);
  expect(await rowsIn(directory)).toEqual([
    { ...rows[0], at: '2026-03-02T01:30:00Z', at_day: '2026-03-02' },
    { ...rows[1], at_day: '2026-03-01' },
  ]);
  expect(deadLetters.map(({ error }) => error)).toEqual([expect.stringContaining('"at" is "yesterday"')]);
});

test('no file is visible before it is due, and stopping writes what waits', async () => {
  const directory = scratchDirectory();
  const sink = await started(file, { directory, format: 'jsonl', compression: 'gzip' });
  await sink.send(['{\n"id": 1}']);
  expect(filesIn(directory)).toEqual([]);
  await sink.stop();
  const [name] = filesIn(directory);
  expect([name.endsWith('.jsonl.gz'), String(gunzipSync(readFileSync(join(directory, name))))]).toEqual([
    true,
    '{ "id": 1}\n',
  ]);
});

test('a run writes one file, which parse reads, and never replaces one unasked', async () => {
  const path = join(scratchDirectory(), 'out.parquet');
  const input = join(scratchDirectory({ 'in.jsonl': '{"id":1}\n{"id":9007199254740993}\n' }), 'in.jsonl');
  const definition = `file --path=${input} --mode=lines | out: file --path=${path} --format=parquet --types=id:decimal(20,0)`;
  const run = () => runDefinition({ definition, failedFile: `${input}.failed`, writeLog() {} });
  await run();
  await expect(run()).rejects.toThrow('exists');
  const { outputs } = await runApp(parse, { format: 'parquet' }, [new Message(readFileSync(path))]);
  expect([texts(outputs), allIn(dirname(path))]).toEqual([
    ['{"id":1}', '{"id":9007199254740993}'],
    ['out.parquet'],
  ]);
});

test('a field that names a folder keeps its value when --types declares it', async () => {
  const directory = scratchDirectory();
  const options = { directory, format: 'parquet', partitionBy: 'day', types: 'day:date' };
  await runApp(file, options, ['{"id":1,"day":"2026-03-01"}']);
  expect(await rowsIn(directory)).toEqual([{ id: 1, day: '2026-03-01' }]);
});

test('folders that differ only in letter case lose no row where they are one folder', async () => {
  const directory = scratchDirectory();
  const real = localStore(directory);
  const write = (name, ...rest) => real.write(name.replace(/^r=\w+/, 'r=eu'), ...rest);
  const app = defineSink({
    name: 'lake',
    description: 'Ignores letter case.',
    exactlyOnce: true,
    options: z.object(rollingOptions),
    create: (options, context) => rollingSink({ ...real, write }, options, context),
  });
  await runApp(app, { format: 'jsonl', partitionBy: 'r' }, ['{"id":0,"r":"eu"}', '{"id":1,"r":"EU"}']);
  expect(await idsIn(directory)).toEqual([0, 1]);
});
