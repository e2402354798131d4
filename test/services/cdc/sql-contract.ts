// What holds for capture from every SQL database, beyond the common contract.
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, onTestFinished, test, vi } from 'vitest';
import jdbc from '../../../apps/sinks/jdbc.ts';
import { SqlClient } from '../../../connectors/sql/index.ts';
import { runApp } from '../../../runtime/testing.ts';
import { seeded } from '../../faults/soak/random.ts';
import { scratchDirectory, started } from '../../support/apps.ts';
import { capturing, eventsOf, failureOf, untilCopied, untilEvents } from './contract.ts';
import { sqlClient, type sqlScene } from './scene.ts';

export const summaries = (app) =>
  app.outputs.map((message) => {
    const { op, source, after } = message.json();
    return [op, source.table ?? source.collection, message.key, after && JSON.stringify(after)]
      .filter(Boolean)
      .join(' ');
  });

/** The last state that was sent of each row, in the order of `id`. */
export const latestRows = (app) =>
  [...new Map(eventsOf(app).flatMap(({ after }) => (after ? [[after.id, after]] : []))).values()].toSorted(
    (one, other) => one.id - other.id,
  );

export function sqlCaptureContract(sceneOf: () => ReturnType<typeof sqlScene>) {
  test("events have Debezium's envelope and exact values, and a changed key is a delete and an insert", async () => {
    const { url, source } = await sceneOf();
    await source.run(`create table orders (id bigint primary key, total decimal(30,2), day date); create table other (id int primary key);
      insert into orders values (9007199254740993, 1234567890123456789.10, '2026-01-31')`);
    const app = await capturing(url, { tables: 'orders' });
    await untilEvents(app, 1);
    await source.run(
      'insert into other values (1); update orders set total = 2; update orders set id = 7; delete from orders; truncate table orders',
    );
    await untilEvents(app, 6);
    expect(app.outputs[0].text()).toMatch(
      /^\{"before":null,"after":\{"id":9007199254740993,"total":1234567890123456789.10,"day":"2026-01-31"\},"source":\{.*"table":"orders".*"snapshot":"true"\},"op":"r","ts_ms":\d{13}\}$/,
    );
    const [old, renumbered] = ['{"id":9007199254740993}', '{"id":7}'];
    expect(app.outputs.map((message) => [message.json().op, message.key])).toEqual([
      ['r', old],
      ['u', old],
      ['d', old],
      ['c', renumbered],
      ['d', renumbered],
      ['t', undefined],
    ]);
    expect(Math.abs(eventsOf(app)[1].source.ts_ms - Date.now())).toBeLessThan(120_000);
    expect(await failureOf(capturing(url, { tables: 'nope' }))).toMatch(/There is no table \w+\.nope/);
  });

  test('a column that is widened is widened in the replica, which keeps its default and is never narrowed', async () => {
    const { replica, replicaUrl } = await sceneOf();
    await replica.run(
      "create table t (id int primary key, name varchar(3) not null default 'x', total decimal(4,1))",
    );
    const sink = await started(jdbc, { url: replicaUrl, initialize: true });
    const change = (types: string[], after: string) => ({
      payload: `{"op":"c","after":${after},"source":{"connector":"mysql","db":"shop","table":"t"}}`,
      headers: {
        cdc_table: JSON.stringify({
          key: ['id'],
          columns: ['id', 'name', 'total'].map((name, at) => [name, types[at]]),
        }),
      },
    });
    const narrow = (id: number) =>
      change(['int', 'varchar(3)', 'decimal(4,1)'], `{"id":${id},"name":"a","total":1.5}`);
    const stored = async () => (await replica.rows('select * from t order by id')).map(String);
    await sink.send([narrow(1)]);
    await expect.poll(stored).toEqual(['1,a,1.5']);
    await sink.send([
      change(['bigint', 'varchar(9)', 'decimal(8,2)'], '{"id":5000000000,"name":"longer","total":12345.67}'),
    ]);
    await expect.poll(stored, { timeout: 5000 }).toEqual(['1,a,1.50', '5000000000,longer,12345.67']);
    await sink.send([narrow(2)]);
    await replica.run('insert into t (id) values (3)');
    await expect.poll(stored).toEqual(['1,a,1.50', '2,a,1.50', '3,x,', '5000000000,longer,12345.67']);
  });

  test('no column of a replica that the sink created counts as too narrow', async () => {
    const { url, replicaUrl, fill } = await sceneOf();
    await fill(1, seeded('types'));
    const app = await capturing(url, { tables: 'wide,pairs' });
    await untilEvents(app, 2);
    const run = vi.spyOn(SqlClient.prototype, 'run');
    onTestFinished(() => run.mockRestore());
    await runApp(
      jdbc,
      { url: replicaUrl, initialize: true },
      app.outputs.map((each) => ({ payload: each.text(), headers: each.headers })),
    );
    const definitions = run.mock.calls.flatMap(
      ([{ sql }]) => /^(create|alter) table.*(wide|pairs)/.exec(sql)?.[1] ?? [],
    );
    expect(definitions).toEqual(['create', 'create']);
  });

  test('a table that is added is copied, and one that is swapped for another is truncated and copied', async () => {
    const { url, source } = await sceneOf();
    await source.run('create table t1 (id int primary key); insert into t1 values (1)');
    const app = await capturing(url, { tables: 't*' });
    await untilEvents(app, 1);
    await source.run(`create table x1 (id int primary key); create table x2 (id int primary key); insert into x1 values (11); insert into x2 values (2);
      drop table t1; alter table x1 rename to t1; alter table x2 rename to t2`);
    await app.restart();
    // A rename that is read from the log after the table was listed also truncates the new table, which does no harm.
    await expect
      .poll(() =>
        summaries(app)
          .filter((each) => each !== 't t2')
          .toSorted(),
      )
      .toEqual(['r t1 {"id":11} {"id":11}', 'r t1 {"id":1} {"id":1}', 'r t2 {"id":2} {"id":2}', 't t1']);
    expect(
      summaries(app)
        .filter((each) => each.includes('t1'))
        .at(-1),
    ).toContain('11');
  });

  test.each([
    ['goes on where it was if the table has only grown', 'insert into bare values (-1, null)', 0],
    ['starts again if a row that was sent has changed', 'delete from bare where n = 0', 1],
  ])('the copy of a table without a key %s', async (_, change, truncations) => {
    const { url, source, dialect } = await sceneOf();
    const rows = Array.from({ length: 600 }, (__, n) => `(${n}, repeat('x', 9000))`);
    await source.run(
      `create table bare (n int, body text); ${dialect.identifyRows ?? ''} insert into bare values ${rows.join()}`,
    );
    const app = await capturing(url);
    while (app.outputs.length === 0) await sleep(0);
    app.pause(true);
    await expect.poll(() => app.status().phase).toBe('paused');
    expect(app.outputs.length).toBeLessThan(rows.length);
    await source.run(change);
    await app.restart();
    const wanted = (await source.rows('select n from bare')).flat().map(Number);
    const sent = () => eventsOf(app).map(({ after }) => after?.n);
    await expect.poll(() => sent().slice(sent().lastIndexOf(undefined) + 1)).toEqual(wanted);
    expect(eventsOf(app).filter(({ op }) => op === 't')).toHaveLength(truncations);
  });

  test("a new column's default reaches a row whose earlier change is still to be read", async () => {
    const { url, source, counters, increment } = await sceneOf();
    await counters('t', 2);
    const app = await capturing(url);
    await untilEvents(app, 2);
    app.pause(true);
    await expect.poll(() => app.status().phase).toBe('paused');
    await increment('t', 1, 1);
    await source.run('alter table t add column added int default 7; alter table t alter added drop default');
    app.pause(false);
    await expect.poll(() => eventsOf(app).at(-1).after).toEqual({ id: 2, n: 0, added: 7 });
    expect(eventsOf(app).findLast(({ after }) => after.id === 1).after).toEqual({ id: 1, n: 1, added: 7 });
  });

  test("a column that takes another's name brings its own values", async () => {
    const { url, source, counters } = await sceneOf();
    await counters('t', 1);
    const app = await capturing(url);
    await untilEvents(app, 1);
    app.pause(true);
    await expect.poll(() => app.status().phase).toBe('paused');
    await source.run(`alter table t add column wider bigint; update t set wider = 7;
      alter table t drop column n; alter table t rename column wider to n`);
    app.pause(false);
    await expect.poll(() => latestRows(app)).toEqual([{ id: 1, n: 7 }]);
  });

  test('a table goes to SQLite with its values, and --version-column keeps the newer row', async () => {
    const { url, source, replica, replicaUrl } = await sceneOf();
    await source.run(`create table doc (id int primary key, version int, total decimal(30,2));
      insert into doc values (1, 9, 1234567890123456789.10), (2, 1, 0)`);
    const app = await capturing(url);
    await untilCopied(app);
    await source.run(
      'update doc set version = 10, total = total + 1 where id = 1; delete from doc where id = 2',
    );
    await untilEvents(app, 4);
    const [first, second, update, deletion] = app.outputs;
    for (const target of [{ url: replicaUrl, rows: replica.rows }, await sqliteTarget()]) {
      const options = { url: target.url, initialize: true, versionColumn: 'version' };
      for (const batch of [
        [second, update, first],
        [first, deletion],
      ])
        expect(
          (
            await runApp(
              jdbc,
              options,
              batch.map((each) => ({ payload: each.text(), headers: each.headers })),
            )
          ).deadLetters,
        ).toEqual([]);
      expect((await target.rows('select * from doc')).map(String)).toEqual(['1,10,1234567890123456790.10']);
    }
  });
}

async function sqliteTarget() {
  const url = `sqlite:${scratchDirectory()}/replica.db`;
  return { url, rows: (await sqlClient(url)).rows };
}
