// `npm run test:spark`: catalogs, databases, generated warehouses and failures, on a master and two workers.
import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { LogWriter } from '../../workflows/log/writer.ts';
import { readRules } from '../../workflows/rules.ts';
import { generateWorkflows } from '../../workflows/templates/generate.ts';
import { templateBytes } from '../../workflows/templates/template.ts';
import {
  engineWorkspace,
  show,
  WRITE_MODE_COUNTS,
  WRITE_MODE_ROWS,
  writeModeSteps,
} from '../contracts/workflow-engine.ts';
import { starModel } from '../contracts/workflow-star.ts';
import type { DatabaseRig } from '../services/rigs/database.ts';
import { startMysql } from '../services/rigs/mariadb.ts';
import { startPostgres } from '../services/rigs/postgres.ts';
import { type SparkRig, startSpark } from '../services/rigs/spark.ts';
import { CLI, startProgram } from '../support/cli.ts';
import { step, workspace } from '../support/workflows.ts';

const DAILY = 'daily period=1440 defaultStart=2025-03-01';
const ONE_DAY = { until: '2025-03-02' };

let spark: SparkRig;
let postgres: DatabaseRig;
beforeAll(async () => {
  await Promise.all([
    startSpark().then((rig) => (spark = rig)),
    startPostgres().then((rig) => (postgres = rig)),
  ]);
});
afterAll(() => Promise.all([spark?.stop(), postgres?.stop()]));

const start = async (files = {}) =>
  engineWorkspace({ engine: spark.url, database: await postgres.createDatabase() }, files);
const newName = () => `t${crypto.randomUUID().slice(0, 8)}`;
const newTable = (format: string) => `${format === 'iceberg' ? 'ice.db.' : ''}${newName()}`;
const runningTasks = async () =>
  (await spark.monitor<{ numActiveTasks: number }[]>('jobs?status=running')).reduce(
    (sum, job) => sum + job.numActiveTasks,
    0,
  );
/** A column that makes each row take this long. */
const pause = (ms: number) => `java_method('java.lang.Thread', 'sleep', ${ms}L)`;

describe('catalog tables', () => {
  test.each(['delta', 'iceberg'])('every write mode of %s', async (format) => {
    const { run, shown, job } = await start();
    await run(...writeModeSteps(`${format} tableName=${newTable(format)}`));
    expect(shown()).toEqual(WRITE_MODE_ROWS);
    expect((await job(1)).steps.map(({ targetCount }) => targetCount)).toEqual(WRITE_MODE_COUNTS);
  });

  test.each(['hive', 'delta', 'iceberg'])('a failed overwrite leaves %s as it was', async (format) => {
    const { run, shown } = await start();
    const table = `${format} tableName=${newTable(format)}`;
    const into = (sql: string) => step('load', `target=${table} writeMode=overwrite`, sql);
    await run(into('select 1.5 as n'));
    await expect(
      run(into('select (1 + id / 100)::decimal(5,2) as n from range(0, 2, 1, 2)')),
    ).rejects.toThrow('Column n holds "1.01"');
    await run(step(1, `source=${table} target=console`));
    expect(shown()).toEqual(['1.5']);
  });

  test('Hive tables are found in dbName, and what they cannot do in one commit is refused', async () => {
    const { run, shown } = await start();
    const name = newName();
    const table = `hive dbName=${name} tableName=t`;
    const into = (mode: string, id: number) =>
      step(`${mode}${id}`, `target=${table} primaryKeys=id writeMode=${mode}`, `select ${id} as id`);
    const steps = [
      step('create', 'target=hive writeMode=execute', `create database ${name}`),
      into('append', 1),
      into('overwrite', 2),
      into('append', 3),
      step(
        'sql',
        `target=hive dbName=${name} writeMode=execute`,
        'insert into t values (4); insert into t values (5)',
      ),
      step('read', `source=${table} target=console`, 'select sum(id) from t'),
      into('upsert', 6),
    ];
    await expect(run(...steps)).rejects.toThrow(
      'Step upsert6 of job 1 failed: t is a hive table, where Spark cannot upsert',
    );
    expect(shown()).toEqual(['14']);
  });

  test.each(['delta', 'iceberg', 'hive'])('after a crash, an append to %s is there once', async (format) => {
    const { write, runFile, run, shown } = await start();
    const table = `${format} tableName=${newTable(format)}`;
    const file = write(
      DAILY,
      step(
        'add',
        `target=${table} writeMode=append`,
        'select ${JOB_ID} + 0 * (1 div (${JOB_ID} - 1)) as job',
      ),
    );
    await expect(runFile(file, ONE_DAY)).rejects.toThrow('DIVIDE_BY_ZERO');
    // The log stays as it was just before the commit, as if the run had been killed there.
    // oxlint-disable-next-line typescript/unbound-method
    const { changeStep } = LogWriter.prototype;
    onTestFinished(() => void Object.assign(LogWriter.prototype, { changeStep }));
    LogWriter.prototype.changeStep = function (jobId, name, changes) {
      return jobId === 2 && changes.status === 'SUCCESS' && changes.endTime
        ? Promise.reject(new Error('Killed.'))
        : changeStep.call(this, jobId, name, changes);
    };
    await expect(runFile(file, ONE_DAY)).rejects.toThrow('Killed.');
    const outcome = await runFile(file, ONE_DAY).then(
      () => 'resumed',
      ({ code }) => code,
    );
    expect(outcome).toBe(format === 'hive' ? 'unknown-outcome' : 'resumed');
    await runFile(file, { ...ONE_DAY, excludeSteps: ['add'] });
    await run(step(1, `source=${table} target=console`));
    expect(shown()).toEqual(['2']);
  });
});

describe('failures', () => {
  test('a worker is killed during a load, and every row arrives once', async () => {
    const { run, shown, db } = await start();
    const table = `delta tableName=${newName()}`;
    const loading = run(
      step('keep', 'target=temp tableName=kept', 'select id from range(0, 400, 1, 8)'),
      step('load', `target=${table} writeMode=append`, `select id, ${pause(40)} as waited from kept`),
      step('copy', `target=${db} tableName=t writeMode=append`, 'select id from kept'),
      step('a', `source=${table} target=temp tableName=a`),
      step('b', `source=${db} tableName=t target=temp tableName=b`),
      show('sums', 'select count(*), sum(id) from a union all select count(*), sum(id) from b'),
    );
    const isLoading = async () =>
      (await spark.monitor<Record<string, number>[]>('jobs?status=running')).some(
        (job) =>
          job.numActiveTasks === 2 &&
          job.numCompletedTasks! >= 2 &&
          Date.now() - Date.parse(String(job.submissionTime).replace('GMT', 'Z')) > 4000,
      );
    await expect.poll(isLoading).toBe(true);
    onTestFinished(() => spark.resumeWorker(0));
    await spark.killWorker(0);
    await loading;
    expect(shown()).toEqual(['400|79800', '400|79800']);
    const [last] = (await spark.monitor<{ numFailedTasks: number; jobId: number }[]>('jobs')).filter(
      (job) => job.numFailedTasks > 0,
    );
    expect(
      (await spark.monitor<{ isActive: boolean }[]>('allexecutors')).some(({ isActive }) => !isActive),
    ).toBe(true);
    expect(last).toMatchObject({ status: 'SUCCEEDED' });
  });

  test('a stop while Spark writes to a database leaves neither rows nor a draft', async () => {
    const database = await postgres.createDatabase();
    const { write, runFile, run, rows } = workspace({}, { connections: { db: database } });
    const db = 'postgres connectionName=db';
    const slow = 'create domain slow as bigint check (pg_sleep(1) is not null); create table t (id slow)';
    await run(step(1, `target=${db} writeMode=execute`, slow));
    const stop = new AbortController();
    const load = step(1, `target=${db} tableName=t writeMode=append`, 'select id from range(0, 8, 1, 2)');
    const running = runFile(write('w', load), { engine: spark.url, signal: stop.signal }).catch(String);
    const read = (sql: string) => rows(`source=${db}`, sql);
    await expect
      .poll(() => read("select 1 from pg_stat_activity where wait_event = 'PgSleep'"))
      .not.toEqual([]);
    stop.abort();
    expect(await running).toContain('stopped');
    expect(
      await read("select tablename, (select count(*) from t) from pg_tables where schemaname = 'public'"),
    ).toEqual(['t,0']);
  });

  test('after a run is killed, the next cancels its work on Spark and gives the whole result', async () => {
    const { write, directory, logUrl, runFile, run, shown } = await start();
    const into = (ms: number) =>
      step(
        'load',
        'target=parquet filePath=out writeMode=append',
        `select id, ${pause(ms)} as waited from range(0, 2, 1, 2)`,
      );
    const args = [
      'workflow',
      'run',
      write(DAILY, into(200_000)),
      '--engine',
      spark.url,
      '--log',
      logUrl,
      '--once',
    ];
    const running = startProgram(process.execPath, [CLI, ...args], { cwd: directory });
    await expect.poll(runningTasks).toBe(2);
    running.child.kill('SIGKILL');
    await running.ended;
    await runFile(write(DAILY, into(0)), ONE_DAY);
    await expect.poll(runningTasks).toBe(0);
    await run(step(1, 'source=parquet filePath=out target=console', 'select id from source order by id'));
    expect(shown()).toEqual(['0', '1']);
  });
});

describe('values', () => {
  test.each(['postgres', 'mysql'])('Spark copies the values of %s exactly', async (type) => {
    const rig = type === 'mysql' ? await startMysql() : postgres;
    if (rig !== postgres) onTestFinished(() => rig.stop());
    const { write, runFile, run, rows } = workspace(
      {},
      { connections: { db: (await rig.createDatabase()).replace(/\?.*/, '?sslmode=require') } },
    );
    const db = `${type} connectionName=db`;
    const exact = String.raw`from (values
      (1, 9223372036854775807, 12345678901234567890.123456789::decimal(38,9), 0.1::double, true, date '2024-02-29',
       timestamp '2024-03-31 02:30:00.123456', timestamptz '2024-10-27 02:30:00.5+01', '\x00\xFF'::blob, 'ünï😀 "q" ''s'' \ ?'),
      (2, -9007199254740993, -0.000000001, -1.7976931348623157e308, false, date '1900-01-01', timestamp '9999-12-31', timestamptz '2024-10-27 02:30:00.5+02', ''::blob, ''),
      (3, null, null, null, null, null, null, null, null, null)) t(id, big, exact, approximate, flag, day, moment, instant, bytes, words)`;
    await run(step(1, `target=${db} tableName=a writeMode=append`, exact));
    const copy = (mode: string) =>
      step(mode, `source=${db} tableName=a target=${db} tableName=b primaryKeys=id writeMode=${mode}`);
    // In this zone, one of the times does not exist, and two instants have the same local time.
    await runFile(write('copy timeZone=Europe/Paris', copy('append'), copy('upsert')), { engine: spark.url });
    const read = (table: string) => rows(`source=${db}`, `select * from ${table} order by id`);
    expect(await read('b')).toEqual(await read('a'));
    expect(
      await rows(
        `source=${db}`,
        "select table_name from information_schema.tables where table_name like 'millrace_draft%'",
      ),
    ).toEqual([]);
  });

  test('CSV as people save it is typed as on DuckDB, and a doubtful file fails with its cause', async () => {
    const { run, runFile, write, shown } = await start({
      'a.csv':
        '\ufeffid;zip;total;day;at;ok\r\n1;007;19.9;2025-03-01;2025-03-01 08:00:00;true\r\n\r\n;;;;;\r\nid;zip;total;day;at;ok\r\n2;120;0.05;;2025-03-01 09:00:00;false\r\n',
      'title.csv': 'Sales,,\na,b,c\n1,2,3\n',
      'bare.csv': 'a,2.5\nb,3.5\n',
      'latin.csv': Buffer.from('a,b\né,1\n', 'latin1'),
      'total.csv': 'a,b\nx,1\nTotal,1\n',
      'b.csv': 'a,b\n1,2\n3,4,5\n',
      'units.csv': 'a,b\n,kg\nx,2.5\n',
      'comma.csv': 'a;b\nx;1,5\ny;10,5\n',
      'spaced.csv': 'a, b\n9, x\n"", y\n10 , z\n',
      'semi.csv': 'x;1\n',
    });
    const file = write(
      'w',
      step(
        1,
        'source=csv filePath=a.csv target=console',
        'select id + 1, zip, total * 3, day + 1, "at", not ok from source',
      ),
    );
    await runFile(file, { engine: undefined });
    const expected = shown();
    await runFile(file);
    expect(shown()).toEqual(expected);
    const read = (settings: string) => run(step(1, `source=csv filePath=${settings} target=console`));
    const causes = {
      b: /b\.csv.*3,4,5/s,
      title: 'not look like a header',
      bare: 'not look like a header',
      latin: 'not valid UTF-8',
      total: 'looks like totals',
      units: 'looks like units',
      comma: 'cannot type "1,5"',
    };
    for (const [name, cause] of Object.entries(causes))
      await expect(read(`${name}.csv`)).rejects.toThrow(cause);
    for (const settings of [
      'latin.csv encoding=ISO-8859-1',
      'total.csv summaryRows=skip',
      'bare.csv header=false',
      'units.csv summaryRows=skip',
      'semi.csv header=false',
    ])
      await read(settings);
    expect(shown()).toEqual(['é|1', 'x|1', 'a|2.5', 'b|3.5', 'x|2.5', 'x|1']);
    await run(
      step(1, 'source=csv filePath=spaced.csv target=console', 'select max(a), max(length(b)) from source'),
    );
    expect(shown()).toEqual(['10|1']);
  });

  test('JSON keeps its decimals and its text, at any depth', async () => {
    const { run, shown } = await start({
      'a.json': '{"a b":{"c-d":[0.10000000000000000001],"zip":"007"},"n":1.5}\n',
    });
    await run(step(1, 'source=json filePath=a.json target=console'));
    expect(shown()).toEqual(['{"c-d":[0.10000000000000000001],"zip":"007"}|1.5']);
  });

  test('JSON keeps a decimal among many nested fields', async () => {
    const fields = Array.from({ length: 30 }, (_, at) => `"f${at}":1`).join();
    const { run, shown } = await start({ 'a.json': `{"a":{${fields},"z":0.10000000000000000001}}\n` });
    await run(step(1, 'source=json filePath=a.json target=console', 'select a.z from source'));
    expect(shown()).toEqual(['0.10000000000000000001']);
  });

  test('an overwrite deletes only the parts that Spark wrote', async () => {
    const { run, read, shown, directory } = await start({ 'a.csv': 'id\n1\n' });
    const into = (path: string, rest = '') =>
      step(
        `w${rest.length}`,
        `target=csv filePath=${path} writeMode=overwrite`,
        `select '=1+1' as id ${rest}`,
      );
    for (const path of ['a.csv', directory]) await expect(run(into(path))).rejects.toThrow('is in the way');
    expect(read('a.csv')).toBe('id\n1\n');
    const peek = (name: string) => step(name, 'source=csv filePath=out target=console');
    await run(into('out'), peek('a'), into('out', 'where false'), peek('b'));
    expect(shown()).toEqual(["'=1+1"]);
  });
});

describe('generated loads', () => {
  test('examples/warehouse gives the same rows as on DuckDB', async () => {
    const example = 'examples/warehouse';
    const files = readdirSync(example)
      .filter((name) => name.endsWith('.sql'))
      .toSorted();
    const shop = await postgres.createDatabase();
    await workspace({}, { connections: { shop } }).run(
      step(
        1,
        'target=postgres connectionName=shop writeMode=execute',
        readFileSync(join(example, 'shop.psql'), 'utf8'),
      ),
    );
    async function load(engine?: string) {
      const { runFile, rows, job, rejected } = workspace(
        {},
        { connections: { shop, dw: await postgres.createDatabase() } },
      );
      const found: unknown[] = [];
      let last = 0;
      for (const name of files)
        last = (await runFile(join(example, name), { engine, until: '2025-03-04' })).lastJobId!;
      for (const table of [...files.map((name) => name.slice(2, -4)), 'dim_customer_seen'])
        found.push(
          ...(await rows(
            'source=postgres connectionName=dw',
            `select t::text as line from ${table} t order by 1`,
          )),
        );
      for (let id = 1; id <= last; id++) {
        const { steps, findings } = await job(id);
        found.push(...findings, ...(await rejected(id)).map((row) => `${row.id} ${row.reasons}`));
        found.push(steps.map(({ sourceCount, targetCount }) => `${sourceCount}>${targetCount}`).join());
      }
      return found;
    }
    const expected = await load();
    expect(expected).toContainEqual(expect.stringContaining('9007199254740993'));
    expect(await load(spark.url)).toEqual(expected);
  });

  test.each(['delta', 'iceberg'])(
    'a star in %s has the history that late changes would have given in order',
    async (format) => {
      const database = newTable(format).replace('db.', '');
      const model = starModel(format);
      for (const table of [...model.ods_etl_config, ...model.dwd_etl_config])
        Object.assign(table, { target_connection: '', target_db: database });
      for (const table of model.dwd_etl_config)
        Object.assign(table, { source_connection: '', source_db: database });
      const { path, directory, runFile, run, shown } = await start({
        'model.xlsx': Buffer.from(await templateBytes(model)),
      });
      await run(step(1, `target=${format} writeMode=execute`, `create database ${database}`));
      const files = await generateWorkflows(path('model.xlsx'), readRules(directory));
      async function load(shops: string, only = '') {
        writeFileSync(path('shops.csv'), `land,code,boss,since\n${shops}`);
        for (const [name, text] of files) {
          writeFileSync(path(name), text);
          if (name.includes(only)) await runFile(path(name));
        }
      }
      writeFileSync(
        path('sales.csv'),
        'id,land,code,sold\n1,no,01,2025-01-05\n2,no,01,2025-01-15\n4,no,02,2025-01-15\n',
      );
      await load('no,01,ole,2025-01-01\nno,01,ole,2025-02-01\npt,01,rui,2025-02-01\n', 'shop');
      await load('no,01,eva,2025-01-10\npt,01,ana,2025-01-01\n');
      const read = (name: string, sql: string) =>
        step(name, `source=${format} dbName=${database} target=console`, sql);
      await run(
        read(
          'history',
          'select boss, start_time::date, end_time::date, is_latest from dim_shop where dim_key > 0 order by land, start_time',
        ),
        read(
          'star',
          'select id, coalesce(boss, shop_key::string) from fact_sales join dim_shop on dim_key = shop_key order by id',
        ),
      );
      expect(shown()).toEqual([
        'OLE|2025-01-01|2025-01-10|false',
        'EVA|2025-01-10|2025-02-01|false',
        'OLE|2025-02-01|NULL|true',
        'ANA|2025-01-01|2025-02-01|false',
        'RUI|2025-02-01|NULL|true',
        '1|OLE',
        '2|EVA',
        '4|-1',
      ]);
    },
  );
});
