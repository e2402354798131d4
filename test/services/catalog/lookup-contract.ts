// What the lookup processor does on every database.
import { describe, expect, test } from 'vitest';
import lookup from '../../../apps/processors/lookup.ts';
import source from '../../../apps/sources/jdbc.ts';
import { runApp } from '../../../runtime/testing.ts';
import { sleep } from '../../../sdk/index.ts';
import { started, texts } from '../../support/apps.ts';
import { range, sqlScene } from './sql-contract.ts';
import { exampleOptions, faultyNetwork, reasons } from './storage-support.ts';

const rowsOf = (outputs) => texts(outputs).map((text) => /"c":(.*)}$/s.exec(text)[1]);
const asking = (keys) => keys.map((key) => `{"k":${key}}`);

export function lookupContract(url: () => string): void {
  async function scene(columns = 'id bigint primary key, name varchar(40)') {
    const sql = await sqlScene(url(), columns);
    const options = (query: string, more = {}) => ({
      url: url(),
      query: sql.named(query),
      key: 'payload.k',
      into: 'c',
      ...more,
    });
    const find = (query: string, keys: unknown[], more = {}) =>
      runApp(lookup, options(query, more), asking(keys));
    return { ...sql, options, find };
  }

  describe('lookup', () => {
    test('takes the queries that people write, and only whole keys match', async () => {
      const { run, find } = await scene();
      await run(
        "insert into @ values (0, 'zero'), (7, 'Ada'), (9007199254740992, 'even'), (9007199254740993, 'odd')",
      );
      const found = [7, '"7"', '7.0', '9007199254740993'];
      const missing = [
        8,
        '7.4',
        null,
        '"7abc"',
        '"abc"',
        '""',
        '"7 or 1=1"',
        '"\\u0000"',
        '99999999999999999999',
      ];
      for (const query of [
        'select name from @ where id = :key',
        'SELECT name FROM @ WHERE id IN (:keys); -- all at once',
        'select c.name from @ c where :id = c.id order by name limit 1',
        'with named as (select * from @ ) select max(name) as name from named where id in (:key) group by id',
        ...(url().includes('postgres') ? ['select name from @ where id = any(:keys)'] : []),
      ]) {
        const { outputs, deadLetters } = await find(query, [...found, ...missing]);
        expect([query, reasons(deadLetters), outputs.map((output) => output.json().c?.name)]).toEqual([
          query,
          [],
          ['Ada', 'Ada', 'Ada', 'odd', ...missing.map(() => undefined)],
        ]);
      }
    });

    test('the database compares each key, as a value', async () => {
      const { run, find } = await scene();
      await run(
        `insert into @ values (1, 'Ada'), (2, '7'), (3, 'x'') or ("1"=''1'), (4, 'NULL'), (5, '07'), (6, '07')`,
      );
      const ids = async (where: string, keys: unknown[]) =>
        (await find(`select id from @ where ${where}`, keys)).outputs.map((output) => output.json().c?.id);
      expect(await ids('name = :key', [7, JSON.stringify(`x') or ("1"='1`), '"NULL"', '"\\\\"', 0])).toEqual([
        2,
        3,
        4,
        undefined,
        undefined,
      ]);
      expect(await ids('lower(name) = lower(:key)', ['"ADA"', '"ada"'])).toEqual([1, 1]);
      expect(await ids('id = :key or name = :key', ['"Ada"', 4])).toEqual([1, 4]);
      expect(await ids('id + 1 = :key', [2, '"3"'])).toEqual([1, 2]);
      expect(await ids('name = :key order by id desc limit 1', ['"07"', '"Ada"'])).toEqual([6, 1]);
      const counted = await find('select count(*) as n from @ where name = :key', [
        '"07"',
        '"none"',
        '"Ada"',
      ]);
      expect(rowsOf(counted.outputs)).toEqual(['{"n":2}', '{"n":0}', '{"n":1}']);
      const several = await find('select id from @ where name = :key', ['"07"', '"Ada"']);
      expect([rowsOf(several.outputs), reasons(several.deadLetters)]).toEqual([
        ['{"id":1}'],
        [expect.stringContaining('The key "07" has 2 rows')],
      ]);
    });

    test('a row is what the jdbc source sends for it, also after the table is altered', async () => {
      const price = url().includes('sqlite') ? 'decimal_text' : 'decimal(40,20)';
      const { run, options, reading } = await scene(
        `id int, price ${price}, ok boolean, doc json, at timestamp(6) null, ratio float`,
      );
      await run(
        `insert into @ values (1, '12345678901234567890.12345678901234567891', true, '[9007199254740993]', '2026-03-01 02:30:00.123456', 0.1), (2, null, null, null, null, null)`,
      );
      const all = async () => texts((await runApp(source, reading('select * from @ order by id'))).outputs);
      const app = await started(lookup, options('select * from @ where id = :key'));
      await app.send(asking([1, 2]));
      const before = await all();
      expect(before[0]).toContain(
        '12345678901234567890.12345678901234567891,"ok":true,"doc":[9007199254740993]',
      );
      await expect.poll(() => rowsOf(app.outputs)).toEqual(before);
      await run('alter table @ drop column price');
      await app.send(asking([1, 2]));
      await app.finish();
      expect(rowsOf(app.outputs).slice(2)).toEqual(await all());
    });

    test('a large batch with repeated and missing keys keeps its order', async () => {
      const { fill, find } = await scene();
      await fill(700);
      const keys = range(1400).map((at) => (at * 37) % 900);
      const { outputs } = await find('select id from @ where id = :key', keys);
      expect(outputs.map((output) => output.json().c?.id)).toEqual(
        keys.map((key) => (key < 700 ? key : undefined)),
      );
    });

    test('the cache keeps a row for its time, and never a missing one', async () => {
      const { run, options } = await scene();
      await run("insert into @ values (1, 'old')");
      const query = 'select name from @ where id = :key';
      const apps = await Promise.all(
        [{}, { cache: '1ms' }, { cache: '1h' }].map((more) => started(lookup, options(query, more))),
      );
      const ask = async (count: number) => {
        for (const app of apps) await app.send(asking([1, 2]));
        await expect.poll(() => apps.map(({ outputs }) => outputs.length)).toEqual([count, count, count]);
        return apps.map(({ outputs }) =>
          outputs
            .slice(-2)
            .map((output) => output.json().c?.name)
            .join(),
        );
      };
      expect(await ask(2)).toEqual(['old,', 'old,', 'old,']);
      await run("update @ set name = 'new'");
      await run("insert into @ values (2, 'added')");
      await sleep(2);
      expect(await ask(4)).toEqual(['new,added', 'new,added', 'old,added']);
    });

    test('the stream waits while the database or its table is away', async () => {
      const { run, options, table } = await scene();
      await run("insert into @ values (1, 'Ada')");
      const port = /:(\d+)\//.exec(url())?.[1];
      const network = port && (await faultyNetwork(Number(port)));
      const through = network ? { url: url().replace(`:${port}/`, `:${network.port}/`) } : {};
      const app = await started(lookup, options('select name from @ where id = :key', through));
      if (network) network.refuse();
      await run(`alter table @ rename to away_${table}`);
      await app.send(asking([1, 1]));
      await expect.poll(() => app.status().waitingFor).toContain(network ? 'Cannot use' : table);
      if (network) network.accept();
      await expect.poll(() => app.status().waitingFor).toContain(table);
      await run(`alter table away_${table} rename to @`);
      await app.finish();
      expect([rowsOf(app.outputs), await app.deadLetters()]).toEqual([
        ['{"name":"Ada"}', '{"name":"Ada"}'],
        [],
      ]);
    });

    test('mistakes are refused at start, and the example runs', async () => {
      const { find, run } = await scene();
      for (const [query, problem] of [
        ['select nothing from @ where id = :key', 'nothing'],
        ["select * from @ where name = ':key'", 'no :key'],
        ['select * from @ where id = :a and name = :b', 'one key'],
        ['delete from @ where id = :key', 'one SELECT'],
        ['select id, id from @ where id = :key', 'two columns named "id"'],
      ])
        await expect(find(query, [])).rejects.toThrow(problem);
      await run("create table customers as select 7 as id, 'Ada' as name");
      const { outputs } = await runApp(lookup, exampleOptions(lookup, { url: url() }), ['{"customerId":7}']);
      expect(texts(outputs)).toEqual(['{"customerId":7,"customer":{"name":"Ada"}}']);
    });
  });
}
