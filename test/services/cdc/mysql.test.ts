import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { startMariadb, startMysql } from '../rigs/mariadb.ts';
import { captureContract, capturing, failureOf, untilCopied, untilEvents } from './contract.ts';
import { MARIADB, MYSQL } from './dialects.ts';
import { type Dialect, sqlScene } from './scene.ts';
import { latestRows, sqlCaptureContract } from './sql-contract.ts';

/** What holds on both servers. Returns the maker of scenes. */
function binlogContract(start: typeof startMysql, dialect: Dialect) {
  let rig;
  beforeAll(async () => void (rig = await start({ logsChanges: true })));
  afterAll(() => rig?.stop());

  const sceneOf = () => sqlScene(rig, dialect);

  captureContract(sceneOf, () => rig);
  sqlCaptureContract(sceneOf);

  async function idleCapture() {
    const scene = await sceneOf();
    await scene.counters('t', 1);
    const app = await capturing(scene.url, { copy: false });
    await untilCopied(app);
    return { ...scene, app };
  }

  test('a purged binary log fails the source', async () => {
    const { app, source, increment } = await idleCapture();
    app.pause(true);
    await expect.poll(() => app.status().phase).toBe('paused');
    await increment('t', 1, 1);
    const purged = async () => {
      await source.run('flush binary logs');
      await source.run(`purge binary logs to '${String((await source.rows('show binary logs')).at(-1)[0])}'`);
      return source.rows('show binary logs');
    };
    await expect.poll(purged).toHaveLength(1);
    app.pause(false);
    expect(await failureOf(app)).toMatch(/no longer has the stored position.*changes are missing/);
  });

  test.each(["binlog_format = 'STATEMENT'", "binlog_row_image = 'MINIMAL'"])(
    'a change by a session with %s fails the source',
    async (setting) => {
      const { app, source } = await idleCapture();
      await source.run(`set session ${setting}; /* it's me */ update t set n = 5`);
      expect(await failureOf(app)).toContain(`was logged while ${setting.split(' ')[0]} was not`);
    },
  );

  test('a change that is logged although it was rolled back does not last', async () => {
    const { url, source, counters } = await sceneOf();
    await counters('t', 1);
    const app = await capturing(url);
    await untilEvents(app, 1);
    await source.run(`begin; update t set n = 1; savepoint s; update t set n = 5; create temporary table scratch (n int);
      rollback to s; insert into t values (2, 0); commit`);
    await expect.poll(() => latestRows(app).map(({ n }) => n)).toEqual([1, 0]);
  });

  test('a table that a filter keeps out of the binary log is reported, and refused if it is named', async () => {
    const { url, source } = await sceneOf();
    await source.run('create database unlogged; create table unlogged.t (id int primary key)');
    const app = await capturing(url, { tables: 'unlogged.*' });
    await expect.poll(() => app.status().waitingFor).toMatch(/binlog_ignore_db=unlogged.*left out/);
    expect(await failureOf(capturing(url, { tables: 'unlogged.t' }))).toContain('unlogged.t are not logged');
  });

  test('what is missing is reported with the statement that supplies it', async () => {
    const { url, source, counters } = await sceneOf();
    await counters('t', 1);
    await source.run(
      "create user reader identified by 'p'; grant select on *.* to reader; set global binlog_row_metadata = 'MINIMAL'",
    );
    const options = { username: 'reader', password: 'p' };
    for (const wanted of [/SET \w+ binlog_row_metadata = 'FULL';/, /GRANT REPLICATION.*;/])
      await source.run(wanted.exec(await failureOf(capturing(url, options)))[0]);
    const app = await capturing(url, options);
    await expect.poll(() => app.outputs).toHaveLength(1);
  });

  return sceneOf;
}

describe('MariaDB', () => {
  const sceneOf = binlogContract(startMariadb, MARIADB);

  test('a replica that does not log what it replicates is refused', async () => {
    const { url, source } = await sceneOf();
    // Without its other thread, it connects to nothing.
    await source.run("change master to master_host = '127.0.0.1'; start slave sql_thread");
    const failure = await failureOf(capturing(url));
    await source.run('stop slave; reset slave all');
    expect(failure).toContain('log_slave_updates');
  });
});

describe('MySQL', () => {
  const sceneOf = binlogContract(startMysql, MYSQL);

  test('a table without a key is copied by an account that may not lock it, while it and others change', async () => {
    const { url, source, counters, increment } = await sceneOf();
    await counters('busy', 1);
    await source.run(`create table bare (n int); insert into bare values (0);
      create user unlocked identified by 'p'; grant select, replication slave, replication client on *.* to unlocked`);
    const app = await capturing(url, { tables: 'bare', username: 'unlocked', password: 'p' });
    let count = 1;
    for (let step = 0; step < 40 || app.outputs.length === 0; step++) {
      await increment('busy', 1, 1);
      if (step % 8 === 0) await source.client.run({ sql: `insert into bare values (${count++})` });
    }
    await expect.poll(() => app.outputs.map((each) => each.json().after.n)).toEqual([...Array(count).keys()]);
  });
});
