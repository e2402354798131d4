import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import jdbc from '../../../apps/sinks/jdbc.ts';
import cdc from '../../../apps/sources/cdc.ts';
import debezium from '../../../apps/sources/debezium.ts';
import { open } from '../../../connectors/cdc/postgres/capture.ts';
import { runApp } from '../../../runtime/testing.ts';
import { started } from '../../support/apps.ts';
import { startTestServer } from '../../support/server.ts';
import { streamScene } from '../../support/streams.ts';
import { startPostgres } from '../rigs/postgres.ts';
import { startRabbit } from '../rigs/rabbit.ts';
import {
  captureContract,
  capturing,
  eventsOf,
  failureOf,
  expectReplicaAfterFaults,
  untilCopied,
  untilEvents,
} from './contract.ts';
import { POSTGRES } from './dialects.ts';
import { sqlClient, sqlScene } from './scene.ts';
import { sqlCaptureContract, summaries } from './sql-contract.ts';

let rig;
beforeAll(async () => void (rig = await startPostgres({ logsChanges: true })));
afterAll(() => rig?.stop());

const sceneOf = () => sqlScene(rig, POSTGRES);

captureContract(sceneOf, () => rig);
sqlCaptureContract(sceneOf);

test('the replica also equals the source when the broker is killed', { timeout: 600_000 }, async () => {
  const broker = await startRabbit();
  onTestFinished(() => broker.stop());
  await expectReplicaAfterFaults(await sceneOf(), [broker], { broker: broker.url });
});

test('a large value that an update leaves alone is not sent again, unless the row must be whole', async () => {
  const { url, source, replica, replicaUrl } = await sceneOf();
  await source.run(
    'create table doc (id int primary key, n int, body text not null); alter table doc alter body set storage external',
  );
  await replica.run(
    'create table doc (id int generated always as identity primary key, n int, body text not null)',
  );
  const [app, flat] = [await capturing(url), await capturing(url, { flatten: true, publication: 'flat' })];
  await Promise.all([untilCopied(app), untilCopied(flat)]);
  await source.run(
    "insert into doc values (1, 0, repeat('x', 9000)), (2, 0, repeat('y', 9000)); update doc set n = 1 where id = 1",
  );
  await Promise.all([untilEvents(app, 3), untilEvents(flat, 3)]);
  await source.run('update doc set n = 2 where id = 1; update doc set id = 3 where id = 2');
  await Promise.all([untilEvents(app, 6), untilEvents(flat, 6)]);
  expect(eventsOf(app).map(({ after }) => after?.body?.length)).toEqual([
    9000,
    9000,
    undefined,
    undefined,
    undefined,
    9000,
  ]);
  expect(eventsOf(flat).map((row) => row.body?.length ?? row.__deleted)).toEqual([
    9000,
    9000,
    9000,
    9000,
    true,
    9000,
  ]);
  for (const batch of [app.outputs.slice(0, 3), app.outputs.slice(3)])
    await runApp(
      jdbc,
      { url: replicaUrl },
      batch.map((each) => ({ payload: each.text(), headers: each.headers })),
    );
  expect((await replica.rows('select id, n, length(body) from doc order by 1')).map(String)).toEqual([
    '1,2,9000',
    '3,0,9000',
  ]);
});

test('a partition that logs less than its table is refused without a key, and loses no value with one', async () => {
  const { url, source } = await sceneOf();
  await source.run(`create table bare (id int, n int) partition by list (id); alter table bare replica identity full;
    create table bare0 partition of bare (primary key (id)) default;
    create table doc (id int primary key, body text) partition by list (id); alter table doc replica identity full;
    create table doc0 partition of doc default; alter table doc0 alter body set storage external;
    insert into doc values (1, repeat('x', 9000))`);
  const app = await capturing(url, { tables: 'doc' });
  await untilEvents(app, 1);
  await source.run('update doc set id = 2');
  await untilEvents(app, 3);
  expect(eventsOf(app)[2].after.body).toHaveLength(9000);
  expect(await failureOf(capturing(url, { tables: 'bare' }))).toContain(
    'ALTER TABLE bare0 REPLICA IDENTITY FULL;',
  );
});

test("a publication that filters is refused, and another plugin's slot is not dropped", async () => {
  const { url, source, counters } = await sceneOf();
  await counters('t', 1);
  await source.run(
    'create publication by_row for table t where (id > 1); create publication by_column for table t (id)',
  );
  for (const publication of ['by_row', 'by_column'])
    expect(await failureOf(capturing(url, { publication }))).toContain(
      'only some rows or columns of public.t',
    );
  await source.rows("select pg_create_logical_replication_slot('theirs', 'test_decoding')");
  await cdc.onDestroy({ url, slot: 'theirs' }, { stream: 'shop', stageId: 'cdc', epoch: '' });
  expect(
    await source.rows(
      "select pg_drop_replication_slot(slot_name) from pg_replication_slots where slot_name = 'theirs'",
    ),
  ).toHaveLength(1);
});

test('a transaction that was open when its table was added is not missed', async () => {
  const { url, source } = await sceneOf();
  await source.run(
    'create table t1 (id int primary key); create table x (id int primary key); insert into x values (1)',
  );
  await source.run('create table slow (id int primary key); create publication shared for table t1');
  const app = await capturing(url, { tables: 't*', publication: 'shared' });
  await untilCopied(app);
  const writer = await sqlClient(url);
  await source.run('alter table x rename to t2');
  await writer.run('begin; insert into t2 values (2)');
  await app.restart();
  await source.run('insert into t1 values (1)');
  await untilEvents(app, 1);
  await writer.run('commit');
  await expect
    .poll(() =>
      eventsOf(app)
        .filter(({ source: { table } }) => table === 't2')
        .map(({ after }) => after.id)
        .toSorted(),
    )
    .toEqual([1, 2]);
});

test('the slot follows the WAL while the tables are idle, and one that is lost fails the source', async () => {
  const { url, source, replica } = await sceneOf();
  await source.run('create table idle (id int primary key)');
  const app = await capturing(url, { slot: 'idle' });
  await untilCopied(app);
  await replica.run('create table busy as select generate_series(1, 20000)');
  const [[end]] = await source.rows('select pg_current_wal_flush_lsn()');
  await expect
    .poll(() =>
      source.rows(
        `select confirmed_flush_lsn >= '${String(end)}' from pg_replication_slots where slot_name = 'idle'`,
      ),
    )
    .toEqual([[true]]);
  expect(app.status().metrics.map(({ name }) => name)).toContain('retained_wal_bytes');
  const database = await open({ url, reader: 'idle', select: () => ({ includes: () => true, named: [] }) });
  await database.close();
  expect(await database.retainedBytes(true)).toBeGreaterThan(0);
  expect(database.slot).toEqual({ name: 'idle', database: expect.stringContaining(new URL(url).pathname) });

  app.pause(true);
  await expect.poll(() => source.rows("select pg_drop_replication_slot('idle')")).toBeDefined();
  await source.run('insert into idle values (1)');
  await source.rows("select pg_create_logical_replication_slot('idle', 'pgoutput')");
  app.pause(false);
  expect(await failureOf(app)).toMatch(/slot idle was moved or created again.*changes are missing/);
  expect(summaries(app)).toEqual([]);
});

test('the slot and the publication end with the stage, its state or the stream, and not when it is undeployed', async () => {
  const { url, source, counters } = await sceneOf();
  await counters('t', 1);
  const server = await startTestServer();
  const { streams, state } = server.client;
  const stream = streamScene(server);
  const kept = async () =>
    (
      await source.rows(
        'select slot_name from pg_replication_slots where database = current_database() union all select pubname from pg_publication',
      )
    ).flat();
  const copied = () =>
    expect
      .poll(async () => (await stream.stage('cdc')).instances[0].gauges)
      .toEqual({ tables_to_copy: 0, retained_wal_bytes: expect.any(Number) });
  await stream.deploy(`cdc --url=${url} | log`);
  await copied();
  await streams.undeploy(stream.name);
  expect(await kept()).toHaveLength(2);
  await state.reset(stream.name, 'cdc');
  await expect.poll(kept).toEqual([]);

  await streams.deploy(stream.name, {});
  await copied();
  await streams.destroy(stream.name);
  await expect.poll(kept).toEqual([]);

  const other = streamScene(server);
  await other.deploy(`cdc --url=${url} | log`);
  await expect.poll(kept).toHaveLength(2);
  await other.update({}, { definition: 'time | log', abandonBacklog: true });
  await expect.poll(kept).toEqual([]);
  await other.running();
});

test('a new --slot takes over from the old, and the slot at an earlier --url ends with the stream', async () => {
  const { url, source, counters, increment, replica, replicaUrl } = await sceneOf();
  await counters('t', 1);
  const server = await startTestServer();
  const stream = streamScene(server);
  const slots = async () =>
    (
      await source.rows('select slot_name from pg_replication_slots where database = current_database()')
    ).flat();
  const copy = () => replica.rows('select n from t').then(String, () => '');
  await stream.deploy(`cdc --url=${url} --slot=first | jdbc --url=${replicaUrl} --initialize=true`);
  await expect.poll(copy).toBe('0');
  await server.client.streams.undeploy(stream.name);
  await increment('t', 1, 1);
  // The same database under another name.
  const alias = `${url}?application_name=other`;
  await server.client.streams.deploy(stream.name, { 'app.cdc.slot': 'second', 'app.cdc.url': alias });
  await expect.poll(copy).toBe('1');
  await expect.poll(slots).toEqual(['second']);

  await server.client.streams.undeploy(stream.name);
  await server.client.streams.deploy(stream.name, { 'app.cdc.url': await rig.createDatabase() });
  await expect
    .poll(async () => JSON.stringify(await stream.info()))
    .toContain('used to read the slot second');
  expect(await slots()).toEqual(['second']);
  await server.client.streams.destroy(stream.name);
  await expect.poll(slots).toEqual([]);
});

test("a definition of Spring's debezium source runs, and a property that would change its events is refused", async () => {
  const { url, source, counters } = await sceneOf();
  await counters('t', 1);
  await counters('other', 1);
  const { hostname, port, pathname, username, password } = new URL(url);
  const optionsOf = (more) =>
    Object.fromEntries(
      Object.entries({
        'connector.class': 'io.debezium.connector.postgresql.PostgresConnector',
        'database.hostname': hostname,
        'database.port': port,
        'database.dbname': pathname.slice(1),
        'database.user': username,
        'database.password': password,
        'topic.prefix': 'shop',
        'table.include.list': 'public\\.T',
        'offset.storage': 'org.apache.kafka.connect.storage.MemoryOffsetBackingStore',
        transforms: 'unwrap',
        'transforms.unwrap.type': 'io.debezium.transforms.ExtractNewRecordState',
        'transforms.unwrap.add.fields': 'op,table',
        'transforms.unwrap.delete.handling.mode': 'rewrite',
        'key.converter.schemas.enable': 'false',
        ...more,
      }).map(([name, value]) => [`debezium.properties.${name}`, value]),
    );
  const app = await started(debezium, optionsOf({}));
  await untilEvents(app, 1);
  await source.run('delete from t');
  await untilEvents(app, 2);
  expect(eventsOf(app).map(({ payload }) => payload)).toEqual([
    { id: 1, n: 0, __op: 'r', __table: 't', __deleted: 'false' },
    { id: 1, __op: 'd', __table: 't', __deleted: 'true' },
  ]);
  expect(app.outputs[0].headers).toMatchObject({
    debezium_key: '{"id":1}',
    debezium_destination: 'shop.public.t',
  });
  await expect(started(debezium, optionsOf({ 'column.exclude.list': 'public.t.n' }))).rejects.toThrow(
    'column.exclude.list is not supported',
  );

  await app.stop();
  await source.run('create publication theirs for table other');
  const fixed = await started(
    debezium,
    optionsOf({ 'publication.name': 'theirs', 'publication.autocreate.mode': 'disabled' }),
  );
  await expect
    .poll(() => fixed.status().waitingFor)
    .toMatch(/ALTER PUBLICATION "theirs" ADD TABLE ONLY .*t"?;/);
  expect(await source.rows("select tablename from pg_publication_tables where pubname = 'theirs'")).toEqual([
    ['other'],
  ]);
});

test('a server that logs no rows is refused with the statement that makes it', async () => {
  const plain = await startPostgres();
  onTestFinished(() => plain.stop());
  expect(await failureOf(capturing(plain.url))).toContain('ALTER SYSTEM SET wal_level = logical;');
});

test('what is missing is reported with the statement that supplies it', async () => {
  const { url, source } = await sceneOf();
  await source.run(
    "create table t (id int primary key); create table bare (n int); create role reader login password 'p'",
  );
  const failure = async (tables = 't') =>
    failureOf(capturing(url, { tables, username: 'reader', password: 'p', publication: 'given' }));
  for (const wanted of [/ALTER ROLE.*REPLICATION;/, /GRANT SELECT.*;/, /CREATE PUBLICATION.*;/]) {
    const [statement] = wanted.exec(await failure());
    await source.run(statement);
  }
  await untilCopied(
    await capturing(url, { tables: 't', username: 'reader', password: 'p', publication: 'given' }),
  );
  expect(await failureOf(capturing(url, { tables: 'bare' }))).toContain(
    'ALTER TABLE bare REPLICA IDENTITY FULL;',
  );
  const app = await capturing(url);
  await expect.poll(() => app.status().waitingFor).toMatch(/public.bare has no primary key.*left out/);
  // Publishing it would have made this fail.
  await source.run('update bare set n = 1');
});
