// What the jdbc source and sink do on every database that is reached over a network.
import { expect, test } from 'vitest';
import sink from '../../../apps/sinks/jdbc.ts';
import source from '../../../apps/sources/jdbc.ts';
import { runApp } from '../../../runtime/testing.ts';
import { started } from '../../support/apps.ts';
import type { DatabaseRig } from '../rigs/database.ts';
import { lookupContract } from './lookup-contract.ts';
import { faultyNetwork, reasons } from './storage-support.ts';
import { events, idsOf, OUTBOX, range, sqlContract, sqlScene } from './sql-contract.ts';

export function sqlServerContract(rig: () => DatabaseRig): void {
  sqlContract(() => `jdbc:${rig().url}`);
  lookupContract(() => rig().url);

  async function behindProxy() {
    const network = await faultyNetwork(rig().port);
    return { network, url: rig().url.replace(`:${rig().port}/`, `:${network.port}/`) };
  }

  test('a wrong password is refused at start, and is not shown', async () => {
    const error = await runApp(sink, { url: rig().url, password: 'not-the-one' }).catch((thrown) => thrown);
    expect(error.code).toBe('database-refused');
    expect(error.message).not.toMatch(/not-the-one|rig-password/);
  });

  test('an account that may only insert writes at least once, and says so', async () => {
    const url = await rig().createDatabase();
    const { writing, run, count } = await sqlScene(url, 'id int');
    await run(`create user narrow ${url.startsWith('postgres') ? 'password' : 'identified by'} 'narrow'`);
    await run('grant select, insert on @ to narrow');
    const narrow = url.replace(/\/\/[^@]*@/, '//narrow:narrow@');
    const app = await started(sink, { ...writing, url: narrow, columns: 'id' });
    await app.send(events(5));
    await app.finish();
    expect([await count(), await app.deadLetters()]).toEqual([5, []]);
    expect(app.status().atLeastOnce).toMatch(/millrace_marks.*denied/s);
  });

  test('a value that does not fit is dead-lettered, and never cut or zeroed', async () => {
    const { writing, rows } = await sqlScene(rig().url, 'id int, code varchar(3), seen timestamp null');
    const inputs = [
      { id: 'abc' },
      { id: 1, code: 'toolong' },
      { id: 2, seen: '2026-02-30T00:00:00Z' },
      { id: 3, code: 'ok' },
    ];
    const options = { ...writing, columns: 'id,code,seen', optionalColumns: 'code,seen' };
    const { deadLetters } = await runApp(
      sink,
      options,
      inputs.map((payload) => ({ payload })),
    );
    expect(reasons(deadLetters)).toHaveLength(3);
    expect(await rows('select * from @')).toEqual([['3', 'ok', null]]);
  });

  test('the sink notices when a column is altered', async () => {
    const { writing, run, rows } = await sqlScene(rig().url, 'total decimal(9,1)');
    const app = await started(sink, { ...writing, columns: 'total' });
    await run(
      `alter table @ ${rig().url.startsWith('postgres') ? 'alter total type' : 'modify total'} decimal(9,2)`,
    );
    await expect
      .poll(() => app.send(['{"total":19.99}']).then(() => rows('select distinct total from @')))
      .toEqual([['19.99']]);
  });

  test.each(['refuse', 'freeze'] as const)(
    'the sink loses nothing when the network does %s',
    async (fault) => {
      const { network, url } = await behindProxy();
      const { writing, count } = await sqlScene(rig().url, OUTBOX);
      const app = await started(sink, {
        ...writing,
        url,
        columns: 'id',
        keyColumns: 'id',
        statementTimeout: 1000,
      });
      await app.send(events(100));
      await expect.poll(count).toBe(100);
      network[fault]();
      await app.send(events(2000, 100));
      await expect
        .poll(() => app.status().counters.retries)
        .toBeGreaterThanOrEqual(fault === 'refuse' ? 3 : 1);
      network.accept();
      await app.finish();
      expect([await count(), await app.deadLetters()]).toEqual([2100, []]);
    },
  );

  test('the source loses nothing when its connection is cut again and again', async () => {
    const { network, url } = await behindProxy();
    const { reading, named, fill, count } = await sqlScene(rig().url, OUTBOX);
    await fill(3000);
    const update = named('update @ set sent = 1 where id in (:id)');
    const app = await started(
      source,
      reading('select * from @ where sent = 0', { url, update, maxRows: 50, watch: true }),
    );
    for (const reached of [100, 1000, 2000]) {
      await expect.poll(() => app.outputs.length, { interval: 1 }).toBeGreaterThan(reached);
      network.cut();
    }
    await expect.poll(() => count('sent = 0')).toBe(0);
    await expect.poll(() => new Set(idsOf(app.outputs)).size).toBe(3000);
    expect(app.status().counters.retries).toBeGreaterThan(0);
  });

  test.each(['refuse', 'freeze'] as const)(
    'an idle source comes back after the network does %s',
    async (fault) => {
      const { network, url } = await behindProxy();
      const { reading, fill } = await sqlScene(rig().url, OUTBOX);
      const options = { url, 'start.id': -1, watch: true, fixedDelay: 50, statementTimeout: 500 };
      const app = await started(source, reading('select id from @ where id > :id order by id', options));
      await fill(1);
      await expect.poll(() => app.outputs.length).toBe(1);
      network[fault]();
      await fill(1, 1);
      await expect.poll(() => app.status().counters.retries).toBeGreaterThan(0);
      network.accept();
      await expect.poll(() => idsOf(app.outputs)).toEqual([0, 1]);
    },
  );

  test('the source sends the rows of a transaction that commits after a later one', async () => {
    const { reading, named, fill } = await sqlScene(rig().url, OUTBOX);
    const slow = await sqlScene(rig().url);
    const options = { 'start.id': 0, watch: true, fixedDelay: 20 };
    const app = await started(source, reading('select id from @ where id > :id order by id', options));
    await slow.database.transaction(async () => {
      await slow.run(named('insert into @ (id) values (1), (2)'));
      await fill(1, 3);
      await expect.poll(() => idsOf(app.outputs)).toEqual([3]);
    });
    await expect.poll(() => idsOf(app.outputs)).toEqual([3, 1, 2]);
  });

  test('an update without parameters marks no row that came after the query', async () => {
    const { reading, named, fill, count } = await sqlScene(rig().url, OUTBOX);
    const update = named('update @ set sent = 1 where sent = 0');
    const app = await started(
      source,
      reading('select * from @ where sent = 0', { update, watch: true, fixedDelay: 1 }),
    );
    for (const id of range(200)) await fill(1, id);
    await expect.poll(() => count('sent = 0')).toBe(0);
    await expect.poll(() => new Set(idsOf(app.outputs)).size, { timeout: 10_000 }).toBe(200);
  });
}
