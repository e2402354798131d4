import { renameSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { runApp } from '../../runtime/testing.ts';
import { reasons } from '../../test/services/catalog/storage-support.ts';
import { scratchDirectory, started, texts } from '../../test/support/apps.ts';
import lookup from './lookup.ts';
import { RowCache } from './lookup/cache.ts';

const FILES = {
  'clean.csv': 'id,name\n7,Åse\n8,"B, C"\n',
  'saved.csv': '\ufeffCustomers\r\n\r\nid;name\r\n7 ;Åse\r\n;\r\n8;B, C\r\n',
  'unicode.txt': Buffer.from('\ufeffid\tname\r\n7.0\tÅse\r\n8.0\tB, C\r\n', 'utf16le'),
  'swapped.csv': 'name,Customer ID\nÅse,7\n"B, C",8',
  'list.json': '\ufeff[\r\n {"name": "Åse", "id": 7},\r\n {"id": "8", "name": "B, C"}\r\n]',
  lines: '{"id":7,"name":"Åse"}\r\n\r\n{"id":8.0,"name":"B, C"}\r\n',
  'exact.json': '[{"id":9007199254740992,"v":1},{"id":9007199254740993,"v":[1.10,1e3],"7":null}]',
  'codes.csv': 'code,rate,day\n007,"1,50",01.02.2026\n1.10,2,02.02.2026\nx,3,03.02.2026\nx,4,04.02.2026\n',
  'short.csv': 'id,name\n1,a\n2\n',
  'broken.jsonl': '{"id":1}\n{"id":\n',
  'wrapped.json': '{"customers":[{"id":1}]}',
  'latin.csv': Buffer.from('id,name\n1,é\n', 'latin1'),
  'empty.csv': '',
};

test('table files', async () => {
  const directory = scratchDirectory(FILES);
  const run = (file: string, keys, more = {}) =>
    runApp(
      lookup,
      { table: join(directory, file), key: 'payload.customerId', into: 'c', ...more },
      keys.map((key) => `{"customerId": ${key}}`),
    );
  const rows = ({ outputs }) => texts(outputs).map((text) => /"c":(.*)}$/.exec(text)[1]);

  for (const file of Object.keys(FILES).slice(0, 6)) {
    const { outputs } = await run(file, [7, '8.0', 9, null]);
    expect([file, ...outputs.map((output) => output.json().c?.name)]).toEqual([
      file,
      'Åse',
      'B, C',
      undefined,
      undefined,
    ]);
  }
  expect(rows(await run('list.json', ['"7"']))).toEqual(['{"name":"Åse","id":7}']);
  expect(texts((await run('exact.json', ['9007199254740993'], { into: 'To.c' })).outputs)).toEqual([
    '{"customerId": 9007199254740993,"To":{"c":{"id":9007199254740993,"v":[1.10,1e3],"7":null}}}',
  ]);

  const typed = { types: 'rate:decimal,day:date', locale: 'de-DE' };
  const codes = await run('codes.csv', ['"007"', 7, '"1.1"', '"x"', '[1]', '"__proto__"'], typed);
  expect(rows(codes)).toEqual(['{"code":"007","rate":1.50,"day":"2026-02-01"}', 'null', 'null', 'null']);
  expect(reasons(codes.deadLetters)).toEqual([
    expect.stringContaining('The key "x" has 2 rows'),
    expect.stringContaining('--key gave a list'),
  ]);
  expect(rows(await run('clean.csv', ['"Åse"'], { keyColumn: 'NAME' }))).toEqual(['{"id":"7","name":"Åse"}']);

  expect(await run('clean.csv', [7, 9, null], { missing: 'drop' })).toMatchObject({
    outputs: { length: 1 },
    deadLetters: [],
  });
  const failed = await run('clean.csv', [7, 9], { missing: 'fail' });
  expect([failed.outputs.length, reasons(failed.deadLetters)]).toEqual([
    1,
    [expect.stringContaining('"9" has no row')],
  ]);

  for (const [file, problem, more] of [
    ['short.csv', 'Line 3 cannot be read'],
    ['broken.jsonl', 'Line 2 is not JSON'],
    ['wrapped.json', '"customers" holds a list'],
    ['latin.csv', '--charset'],
    ['empty.csv', 'is empty'],
    ['absent.csv', 'no such file'],
    ['clean.csv', 'no "code", but: id, name', { keyColumn: 'code' }],
    ['clean.csv', 'cannot be combined with --url or --query', { query: 'select 1' }],
  ] as const)
    await expect(run(file, [], more)).rejects.toThrow(problem);
});

test('a file that changes is read again, and the stream waits while it is gone or broken', async () => {
  const table = join(scratchDirectory({ 'a.csv': 'id,name\n1,old\n' }), 'a.csv');
  const app = await started(lookup, { table, key: 'payload.id' });
  const names = () => app.outputs.map((output) => output.json().lookup.name);
  await app.send('{"id":1}');
  await expect.poll(names).toEqual(['old']);
  writeFileSync(table, 'id,name\n1,new\n');
  await app.send('{"id":1}');
  await expect.poll(names).toEqual(['old', 'new']);
  rmSync(table);
  await app.send('{"id":1}');
  await expect.poll(() => app.status().waitingFor).toContain('no such file');
  writeFileSync(table, 'id,name\n1\n');
  await expect.poll(() => app.status().waitingFor).toContain('Line 2');
  writeFileSync(`${table}.new`, 'id,name\n1,back\n');
  renameSync(`${table}.new`, table);
  await app.finish();
  expect(names()).toEqual(['old', 'new', 'back']);
});

test('the cache forgets a row when its time is up, and the oldest when it is full', () => {
  const cache = new RowCache(100, 5000);
  const kept = (now: number) => (cache.evict(now), ['a', 'b', 'c'].filter((key) => cache.get(key)));
  cache.add('a', 'x'.repeat(1000), 0);
  cache.add('b', 'x'.repeat(1000), 10);
  expect(kept(20)).toEqual(['a', 'b']);
  cache.add('c', 'x'.repeat(1000), 20);
  expect([kept(20), kept(110), kept(120)]).toEqual([['b', 'c'], ['c'], []]);
});
