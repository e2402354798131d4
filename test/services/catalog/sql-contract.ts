// What the jdbc source and sink do on every database.
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { SqlClient } from '../../../connectors/sql/index.ts';
import sink from '../../../apps/sinks/jdbc.ts';
import source from '../../../apps/sources/jdbc.ts';
import { runApp } from '../../../runtime/testing.ts';
import { collector, crashing, numbers, startPair } from '../../simulation/real-apps.ts';
import { scratchDirectory, started, texts } from '../../support/apps.ts';
import { expectHeldBack, reasons } from './storage-support.ts';

export const range = (count: number, first = 0) => Array.from({ length: count }, (_, at) => first + at);
export const events = (count: number, first = 0) => range(count, first).map((id) => ({ payload: { id } }));
export const idsOf = (messages) => messages.map((message) => message.json().id);

let tables = 0;

/** A new table, and the test's own connection. `@` in a statement stands for the table. */
export async function sqlScene(url: string, columns?: string) {
  const database = new SqlClient({ url }, { createFile: true });
  onTestFinished(() => database.close());
  const table = `t${++tables}`;
  const named = (sql: string) => sql.replaceAll(/(?<=\s)@(?=\s|$)/g, table);
  const run = (sql: string) => database.run({ sql: named(sql) });
  const rows = async (sql: string) =>
    (await database.query({ sql: named(sql) })).rows.map((row) =>
      row.map((value) => (value === null ? null : String(value))),
    );
  if (columns) await run(`create table @ (${columns})`);
  return {
    database,
    table,
    named,
    run,
    rows,
    count: async (where = '1 = 1') => Number((await rows(`select count(*) from @ where ${where}`))[0]![0]),
    fill: (count: number, first = 0) => run(`insert into @ (id) values (${range(count, first).join('),(')})`),
    writing: { url, tableName: table },
    reading: (query: string, more = {}) => ({ url, query: named(query), watch: false, ...more }),
  };
}

export const OUTBOX = 'id bigint primary key, sent int default 0';

export async function expectLateRows(url: string, where: string, more: object, marks = false): Promise<void> {
  const { reading, run, named, count } = await sqlScene(url, `${OUTBOX}, step int, note text`);
  const insert = (rows: string) => run(`insert into @ (id, step) values ${rows}`);
  const update = marks ? { update: named('update @ set sent = sent + 1 where id in (:id)') } : {};
  await insert('(1, 1), (3, 3), (5, 5), (7, 7)');
  const options = { ...more, ...update, watch: true, fixedDelay: 20 };
  const app = await started(source, reading(`select * from @ where ${where}`, options));
  const ids = () => app.outputs.flatMap((message) => message.json()).map(({ id }) => id);
  await expect.poll(ids).toEqual([1, 3, 5, 7]);
  await run("update @ set note = 'changed'");
  await insert('(6, 7)');
  await expect.poll(ids).toEqual([1, 3, 5, 7, 6]);
  await app.restart();
  await run('delete from @ where id = 7');
  await insert('(2, 2), (8, 8)');
  await expect
    .poll(() =>
      ids()
        .slice(5)
        .toSorted((one, other) => one - other),
    )
    .toEqual([2, 8]);
  await insert('(4, 4)');
  await expect.poll(() => ids().slice(7)).toEqual([4]);
  await expect.poll(() => count('sent = 1')).toBe(marks ? 7 : 0);
}

export function sqlContract(url: () => string): void {
  test.each([
    ['id int', {}],
    ['id int', { count: 3, concurrency: 2 }],
    ['id int primary key', { count: 2 }],
    ['id int check (id <> 77)', {}],
  ])('a crash between the write and the acknowledgement repeats no row, with %s %j', async (columns, end) => {
    const { writing, rows } = await sqlScene(url(), columns);
    const crashes = crashing('sink', /before ack/, 3);
    const options = { ...writing, columns: 'id' };
    const pair = await startPair(numbers(600), { app: sink, options, ...end }, crashes);
    await pair.drained();
    const refused = columns.includes('check') ? [77] : [];
    expect(crashes.crashes).toBeGreaterThan(2);
    expect((await rows('select id from @ order by id')).flat().map(Number)).toEqual(
      range(600).filter((id) => !refused.includes(id)),
    );
    expect([...new Set(idsOf(await pair.deadLetters()))]).toEqual(refused);
    expect(pair.statuses('sink').flatMap(({ atLeastOnce }) => atLeastOnce ?? [])).toEqual([]);
  });

  test.each([/after append/, /after send/])(
    'a source with a position sends each row once, with crashes %s',
    async (step) => {
      const { reading, run, fill } = await sqlScene(url(), 'id int, day int');
      await fill(2500);
      await run('update @ set day = id - id % 300');
      const options = reading('select id, day from @ where day > :day order by day', { 'start.day': -1 });
      const [kept, crashes] = [collector(), crashing('source', step, 30, 4)];
      await (await startPair({ app: source, options }, kept, crashes)).drained();
      expect(crashes.crashes).toBeGreaterThan(1);
      expect(idsOf(kept.messages).toSorted((a, b) => a - b)).toEqual(range(2500));
    },
  );

  test('the sink makes its bookkeeping table again when it has been dropped', async () => {
    const { writing, run, count, rows } = await sqlScene(url(), 'id int');
    const app = await started(sink, { ...writing, columns: 'id' });
    await run('drop table millrace_marks');
    await app.send(events(5));
    await app.finish();
    expect([await count(), await rows('select stage from millrace_marks')]).toEqual([5, [['test.jdbc']]]);
  });

  test('the sink keeps every digit and character, and the source gives them back', async () => {
    const isSqlite = url().includes('sqlite');
    const { writing, reading } = await sqlScene(
      url(),
      `id bigint, price ${isSqlite ? 'text' : 'decimal(40,20)'}, note varchar(200)${/mariadb|mysql/.test(url()) ? ' character set utf8mb4' : ''}, nested text`,
    );
    const note = JSON.stringify(`'); drop table x; -- \\ " é 😀 12345678901234567890 :id ?`);
    const price = '12345678901234567890.12345678901234567891';
    const input = `{"id":9007199254740993,"price":${price},"note":${note},"nested":{"n":[9007199254740995]}}`;
    const { deadLetters } = await runApp(sink, { ...writing, columns: 'id,price,note,nested' }, [input]);
    expect(deadLetters).toEqual([]);
    expect(texts((await runApp(source, reading('select * from @'))).outputs)).toEqual([
      `{"id":9007199254740993,"price":${isSqlite ? `"${price}"` : price},"note":${note},"nested":"{\\"n\\":[9007199254740995]}"}`,
    ]);
  });

  test('columns come from fields and expressions, under the names that Spring gave the options', async () => {
    const { table, rows } = await sqlScene(url(), 'Name text, city text, loud text, origin text, n text');
    const options = {
      'spring.datasource.url': url(),
      'spring.datasource.driver-class-name': 'any.Driver',
      'jdbc.consumer.table-name': table,
      'jdbc.columns':
        "name,CITY:address.city,loud:name.substring(0\\,2).toUpperCase(),origin:headers['from'],n",
    };
    await runApp(sink, options, [
      { payload: { name: 'ada', address: { city: 'Oslo' }, n: 1 }, headers: { from: 'x' } },
    ]);
    expect(await rows('select * from @')).toEqual([['ada', 'Oslo', 'AD', 'x', '1']]);
  });

  test('a number keeps its spelling in a text column', async () => {
    const { writing, rows } = await sqlScene(url(), 'id int, v text');
    const values = ['"a"', '19.90', '1e3', '{"2":-0,"1":[1.0]}', 'true'];
    await runApp(
      sink,
      { ...writing, columns: 'id,v' },
      values.map((value, id) => `{"id":${id},"v":${value}}`),
    );
    expect((await rows('select v from @ order by id')).flat()).toEqual(['a', ...values.slice(1)]);
  });

  test('a field is found in another letter case, unless that is ambiguous', async () => {
    const { writing, rows } = await sqlScene(url(), 'id int, note text');
    const inputs = [
      '{"ID":1,"Note":"a"}',
      '{"id":2,"NOTE":"x","note":"b"}',
      '{"id":3,"NOTE":"x","Note":"y"}',
    ];
    const { deadLetters } = await runApp(
      sink,
      { ...writing, columns: 'id,note', optionalColumns: 'note' },
      inputs,
    );
    expect((await rows('select note from @ order by id')).flat()).toEqual(['a', 'b']);
    expect(reasons(deadLetters)).toEqual([expect.stringContaining('Both "NOTE" and "Note"')]);
  });

  test('a bad message is dead-lettered alone, and nothing becomes NULL unasked', async () => {
    const { writing, rows } = await sqlScene(url(), 'id int primary key, a text, b text');
    const inputs = [
      '{"id":1,"a":"x"}',
      '{"id":2,"b":"y"}',
      'no json',
      '{"id":1,"a":"again"}',
      '{"id":3,"a":null,"b":"z"}',
    ];
    const { deadLetters } = await runApp(
      sink,
      { ...writing, columns: 'id,a,b', optionalColumns: 'b' },
      inputs,
    );
    expect(await rows('select * from @ order by id')).toEqual([
      ['1', 'x', null],
      ['3', null, 'z'],
    ]);
    expect(reasons(deadLetters)).toEqual([
      expect.stringContaining('no value for column "a"'),
      expect.stringContaining('not JSON'),
      expect.stringMatching(/duplicate|unique/i),
    ]);
  });

  test('a batch of several statements is written once when one of its rows is refused', async () => {
    const { writing, count } = await sqlScene(url(), 'id int check (id <> 1400)');
    const { deadLetters } = await runApp(sink, { ...writing, columns: 'id' }, events(1500));
    expect([await count(), deadLetters.length]).toEqual([1499, 1]);
  });

  test('initialize creates a table with awkward names, never drops it, and upserts keep the last version', async () => {
    const { writing, rows } = await sqlScene(url());
    const options = { ...writing, columns: 'key,order,a "b`:order', keyColumns: 'key', initialize: true };
    const version = (key, order) => ({ payload: { key, order } });
    await runApp(sink, options, [version('a', 1), version('A', 2), version('a', 3)]);
    await runApp(sink, options, [version('b', 4), version('A', 5)]);
    expect(await rows('select * from @ order by 2')).toEqual([
      ['a', '3', '3'],
      ['b', '4', '4'],
      ['A', '5', '5'],
    ]);
  });

  test('a script runs only while the table is missing', async () => {
    const { writing, named, rows } = await sqlScene(url());
    const script = join(scratchDirectory(), 'schema.sql');
    writeFileSync(script, named('\ufeffdrop table if exists @ ;\r\ncreate table @ (payload text);\r\n'));
    for (const text of ['one', 'two'])
      await runApp(sink, { ...writing, initialize: `file:${script}` }, [text]);
    expect(await rows('select * from @ order by 1')).toEqual([['one'], ['two']]);
  });

  test('mistakes in names and SQL are refused at start', async () => {
    const { writing, reading } = await sqlScene(url(), 'id int, amount int');
    await expect(runApp(sink, { ...writing, tableName: 'absent' })).rejects.toThrow(
      'There is no table absent',
    );
    await expect(runApp(sink, { ...writing, columns: 'amuont' })).rejects.toMatchObject({
      remedy: 'Did you mean amount?',
    });
    await expect(runApp(source, reading('select nothing from @'))).rejects.toThrow('nothing');
    await expect(runApp(source, reading('select id, id from @'))).rejects.toThrow('two columns named "id"');
    await expect(runApp(source, reading('select id from @', { update: 'select :di' }))).rejects.toThrow(
      'no column "di"',
    );
    await expect(
      runApp(source, reading('select id from @', { update: 'delete from x', maxRows: 5 })),
    ).rejects.toThrow('--max-rows');
    await expect(
      runApp(source, reading('select id from @ limit 5', { update: 'delete from x' })),
    ).rejects.toThrow('LIMIT');
  });

  test('the sink waits while its table is gone', async () => {
    const { writing, run, count, table } = await sqlScene(url(), 'id int');
    const app = await started(sink, { ...writing, columns: 'id' });
    await run(`alter table @ rename to away_${table}`);
    await app.send(events(3));
    await expectHeldBack(app);
    await run(`alter table away_${table} rename to @`);
    await app.finish();
    expect(await count()).toBe(3);
  });

  test.each([
    ['a list', 'update @ set sent = 1 where id in (:id)', 0],
    ['a list, with max-rows', 'update @ set sent = 1 where id in (:ID)', 700],
    ['each row', 'update @ set sent = 1 where id = :id and sent = :sent', 0],
    ['no parameter', 'update @ set sent = 1 where sent = 0', 0],
  ])('the source marks what it sent, by %s', async (_, update, maxRows) => {
    const { reading, named, fill, count } = await sqlScene(url(), OUTBOX);
    await fill(1100);
    const options = reading('select * from @ where sent = 0 order by id', { update: named(update), maxRows });
    expect(idsOf((await runApp(source, options)).outputs)).toEqual(range(1100));
    expect(await count('sent = 0')).toBe(0);
  });

  test('an update tells neighbouring 64-bit ids apart, and binds text as text', async () => {
    const { reading, named, run, rows } = await sqlScene(url(), `${OUTBOX}, name varchar(40)`);
    await run(
      "insert into @ values (9007199254740992, 2, 'a'), (9007199254740993, 0, 'x'') or (1=1'), (9007199254740995, 0, 'b'), (9007199254740996, 2, 'c')",
    );
    for (const column of ['id', 'name']) {
      await run('update @ set sent = 0 where sent = 1');
      await runApp(
        source,
        reading('select * from @ where sent = 0', {
          update: named(`update @ set sent = 1 where ${column} in (:${column})`),
        }),
      );
      expect((await rows('select sent from @ order by id')).flat()).toEqual(['2', '1', '1', '2']);
    }
  });

  test('rows stay unmarked when the broker does not take them', async () => {
    const { reading, named, fill, count } = await sqlScene(url(), OUTBOX);
    await fill(3);
    for (const update of ['update @ set sent = 1 where id in (:id)', 'update @ set sent = 1']) {
      const options = reading('select * from @ where sent = 0', { update: named(update) });
      await expect(
        runApp(source, options, [], { output: { messageKeyExpression: 'payload.absent.length()' } }),
      ).rejects.toThrow('length');
      expect(await count('sent = 0')).toBe(3);
    }
  });

  test('a position survives a restart, and max-rows does not cut through rows that share one', async () => {
    const { reading, run } = await sqlScene(url(), 'id int, step int');
    await run('insert into @ values (0, 1), (1, 2), (2, 2), (3, 10)');
    const options = reading('select * from @ where step > :step order by step, id', {
      'start.step': 0,
      maxRows: 2,
      watch: true,
      fixedDelay: 20,
    });
    const app = await started(source, options);
    await expect.poll(() => idsOf(app.outputs).at(-1)).toBe(3);
    await app.restart();
    await run('insert into @ values (4, 11)');
    await expect.poll(() => idsOf(app.outputs)).toEqual([0, 1, 2, 3, 4]);
  });

  test('a row that shows up below the position is sent once', () =>
    expectLateRows(url(), 'step > :step order by step limit 2', { 'start.step': 0 }));

  test('a query that sums up the new rows counts none twice', async () => {
    const { reading, fill } = await sqlScene(url(), 'id int');
    const query = 'select max(id) as id, count(*) as n from @ where id > :id having count(*) > 0 order by 1';
    await fill(3, 1);
    const app = await started(source, reading(query, { 'start.id': 0, watch: true, fixedDelay: 20 }));
    await expect.poll(() => app.outputs.length).toBe(1);
    await Promise.all([app.restart(), fill(2, 4)]);
    await expect.poll(() => texts(app.outputs)).toEqual(['{"id":3,"n":3}', '{"id":5,"n":2}']);
  });

  test.each([
    ['max-rows', (count) => ({ more: { maxRows: count } })],
    ["Spring's older name for it", (count) => ({ more: { 'max-rows-per-poll': count } })],
    ['a LIMIT', (count) => ({ limit: ` limit ${count}` })],
  ])('each row is sent once, wherever %s cuts through rows that share a position', async (_, limitOf) => {
    const { reading, run } = await sqlScene(url(), 'id int, step int');
    const steps = [1, 1, 2, 2, 2, 3, 4, 4, 4, 4, 4, 4, 4, 5];
    await run(`insert into @ values ${steps.map((step, id) => `(${id}, ${step})`).join()}`);
    for (const count of [1, 2, 3, 4, 6, 13, 14]) {
      const { limit = '', more }: { limit?: string; more?: object } = limitOf(count);
      const options = reading(`select * from @ where step > :step order by step, id${limit}`, {
        'start.step': 0,
        ...more,
      });
      expect(idsOf((await runApp(source, options)).outputs)).toEqual(range(steps.length));
    }
  });

  test('rows that share a position across pages are sent once, and only those sent are marked', async () => {
    const { reading, named, run, fill, count } = await sqlScene(url(), `${OUTBOX}, step int`);
    await fill(3500);
    await run('update @ set step = case when id < 900 then 1 when id < 3400 then 2 else 3 end');
    const options = reading('select id, step from @ where step > :step order by step, id', {
      'start.step': 0,
      maxRows: 2200,
      update: named('update @ set sent = sent + 1 where id in (:id)'),
    });
    expect(idsOf((await runApp(source, options)).outputs)).toEqual(range(3500));
    expect(await count('sent = 1')).toBe(3500);
  });

  test('an upsert on a unique key never overwrites the row of another key', async () => {
    const { writing, rows } = await sqlScene(url(), 'id bigint primary key, email varchar(9) unique, n int');
    const inputs = [
      '{"id":9007199254740992,"email":"a","n":1}',
      '{"id":9007199254740993,"email":"b","n":2}',
      '{"id":3,"email":"a","n":3}',
      '{"id":9007199254740993,"email":"b","n":4}',
    ];
    const { deadLetters } = await runApp(
      sink,
      { ...writing, columns: 'id,email,n', keyColumns: 'id' },
      inputs,
    );
    expect(reasons(deadLetters)).toEqual([expect.stringMatching(/unique/i)]);
    expect(await rows('select * from @ order by id')).toEqual([
      ['9007199254740992', 'a', '1'],
      ['9007199254740993', 'b', '4'],
    ]);
  });

  test("numbers and dates in a file's own spelling need the option that settles them", async () => {
    const { writing, reading } = await sqlScene(
      url(),
      'id int, total decimal(12,3), day date, note varchar(9)',
    );
    const cells = (id, total, day) => ({ payload: { id, total, day, note: '' } });
    const inputs = [
      cells('1', '1.234', '13.02.2026'),
      cells('2', '5', '01.02.2026'),
      cells('3', '', ' '),
      cells('', '5', ''),
    ];
    const options = { ...writing, columns: 'id,total,day,note', optionalColumns: 'total,day,note' };
    expect(reasons((await runApp(sink, options, inputs)).deadLetters)).toEqual([
      expect.stringMatching(/"total" holds "1.234".*--decimal-separator/),
      expect.stringMatching(/"day" holds "01.02.2026".*--date-format/),
      expect.stringMatching(/no value for column "id".*--optional-columns/),
    ]);
    // A JSON number has a decimal point in every locale.
    await runApp(sink, { ...options, locale: 'de-DE' }, [
      ...inputs.slice(0, 2),
      cells(4, 1.234, '2026-02-01'),
    ]);
    const { outputs } = await runApp(source, reading('select * from @ order by id'));
    expect(outputs.map((message) => Object.values(message.json()))).toEqual([
      [1, 1234, '2026-02-13', ''],
      [2, 5, '2026-02-01', ''],
      [3, null, null, ''],
      [4, 1.234, '2026-02-01', ''],
    ]);
  });

  test('split=false sends one array, and no rows send nothing', async () => {
    const { reading, fill } = await sqlScene(url(), 'id int');
    const options = reading('select id from @ order by id', { split: false, maxRows: 2 });
    expect((await runApp(source, options)).outputs).toEqual([]);
    await fill(3);
    expect(texts((await runApp(source, options)).outputs)).toEqual(['[{"id":0},{"id":1}]']);
  });
}
