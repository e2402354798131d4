import { join } from 'node:path';
import { expect, test } from 'vitest';
import sink from '../../../apps/sinks/jdbc.ts';
import source from '../../../apps/sources/jdbc.ts';
import { runApp } from '../../../runtime/testing.ts';
import { started } from '../../support/apps.ts';
import { temporaryDirectory } from '../rigs/process.ts';
import { lookupContract } from './lookup-contract.ts';
import { events, expectLateRows, idsOf, range, sqlContract, sqlScene } from './sql-contract.ts';
import { sqlValuesContract } from './sql-values-contract.ts';

const url = `jdbc:sqlite:${join(temporaryDirectory('sqlite'), 'test.db')}`;

sqlContract(() => url);
lookupContract(() => url);
sqlValuesContract('SQLite', () => url);

test.each([
  ['id > :id order by id', { 'start.id': 0, split: false }, false],
  ['step > :step order by step', { 'start.step': 0, maxRows: 1 }, true],
])('a late row is sent once, with %s %j', (where, more, marks) => expectLateRows(url, where, more, marks));

test('the sink waits while another program holds the file', async () => {
  const { writing, run, count } = await sqlScene(url, 'id int');
  const app = await started(sink, { ...writing, columns: 'id' }, { input: { concurrency: 3 } });
  await run('begin immediate');
  await app.send(events(3000));
  await expect.poll(() => app.log.join()).toContain('locked');
  await run('commit');
  await app.finish();
  expect([await count(), await app.deadLetters()]).toEqual([3000, []]);
});

test('a result that is too large to keep in memory arrives whole and in order', async () => {
  const { reading, fill } = await sqlScene(url, 'id int');
  await fill(3000);
  const { outputs } = await runApp(
    source,
    reading('select id, hex(zeroblob(5000)) as wide from @ order by id'),
  );
  expect(idsOf(outputs)).toEqual(range(3000));
});

test('a query that deletes is undone unless its rows were sent', async () => {
  const { reading, fill, count } = await sqlScene(url, 'id int');
  await fill(3);
  const options = reading('delete from @ returning id');
  await expect(
    runApp(source, options, [], { output: { messageKeyExpression: 'payload.absent.length()' } }),
  ).rejects.toThrow('length');
  expect(idsOf((await runApp(source, options)).outputs)).toEqual([0, 1, 2]);
  expect(await count()).toBe(0);
});

test('a mistyped path does not become an empty database', async () => {
  await expect(runApp(source, { url: `${url}x`, query: 'select 1' })).rejects.toThrow('unable to open');
});
