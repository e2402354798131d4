// examples/warehouse, through the CLI. The expectations are worked out from its source data alone.
import { cpSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import pg from 'pg';
import { expect, onTestFinished, test } from 'vitest';
import { readSmallText } from '../../../workflows/text.ts';
import { CLI, scratch, startProgram } from '../../support/cli.ts';
import { startTestServer } from '../../support/server.ts';
import { startPostgres } from '../rigs/postgres.ts';

const EXAMPLE = 'examples/warehouse';
const time = (column: string) => `to_char(${column}, 'DD HH24:MI')`;

const CUSTOMERS = [
  '1|Ada|London|0101|01 08:00|02 12:00|f',
  '1|Ada|Paris|0101|02 12:00|03 09:00|f',
  '1|Ada|Berlin|0101|03 09:00|03 18:00|f',
  '1|Ada|Paris|0101|03 18:00|t',
  '2|Bruno|Lisbon|0201|01 09:00|t',
  '3|Chloé|Oslo|0300|03 07:00|t',
];
const ORDERS = [
  '101|Ada|London|Steel kettle|17.50',
  '102|-1|Teapot|5.10',
  '103|-99|Teapot|5.10',
  '104|Ada|London|Steel kettle|19.99',
  '105|Ada|Paris|Teapot|5.10',
  '107|Bruno|Lisbon|-1|0.30',
  '9007199254740993|Ada|Berlin|Teapot|9999999999.99',
];
const KEPT_OUT = [
  'dim_customer|3,2025-03-01 10:00:00|name: power null check',
  'fact_orders|106|total: negative check',
  'fact_orders|101|order_id: superseded',
  'fact_orders|108|total: null check',
];

test('a workbook becomes a star schema over three days, through bad rows, changes and a crash', async () => {
  const rig = await startPostgres();
  const [shopUrl, logUrl] = [await rig.createDatabase(), await rig.createDatabase()];
  const clients = [shopUrl, rig.url, rig.url, logUrl].map((url) => new pg.Client(url));
  onTestFinished(async () => {
    await Promise.all(clients.map((client) => client.end()));
    await rig.stop();
  });
  await Promise.all(clients.map((client) => client.connect()));
  const [shop, warehouse, blocker, log] = clients;
  const lines = async (list: string, rest: string, client = warehouse) =>
    (await client.query(`select concat_ws('|', ${list}) as line from ${rest}`)).rows.map(({ line }) => line);
  await shop.query(readSmallText(join(EXAMPLE, 'shop.psql')));

  const cwd = scratch();
  cpSync(EXAMPLE, cwd, { recursive: true, filter: (path) => !path.endsWith('.sql') });
  const env = {
    SHOP_URL: shopUrl,
    WAREHOUSE_URL: rig.url,
    MILLRACE_WORKFLOW_LOG: logUrl,
    MILLRACE_WORK_DIR: cwd,
  };
  const start = (...args: string[]) =>
    startProgram(process.execPath, [CLI, 'workflow', ...args], { cwd, env });
  const ok = async (...args: string[]) => {
    const { code, stdout, stderr } = await start(...args).ended;
    if (code !== 0) throw new Error(stderr);
    return stdout;
  };
  await ok('generate', 'model.xlsx');
  const files = readdirSync(cwd)
    .filter((name) => name.endsWith('.sql'))
    .toSorted();
  const until = (day: string) => ['run', ...files, '--until', `2025-03-${day}`];

  await ok(...until('02'));
  expect(await lines('order_id, total', 'fact_orders order by 1')).toEqual([
    '101|19.99',
    '102|5.10',
    '103|5.10',
  ]);

  // The second day is killed while its facts are half written: an uncommitted row of the same key holds it there.
  await blocker.query('begin; insert into fact_orders (order_id) values (107)');
  const crashing = start(...until('03'));
  await expect
    .poll(() => lines('1', "pg_stat_activity where wait_event = 'transactionid'"), { timeout: 120_000 })
    .toEqual(['1']);
  expect(await start('run', files.at(-1)!).ended).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('already running'),
  });
  crashing.child.kill('SIGKILL');
  await crashing.ended;
  await blocker.query('rollback');
  expect(await lines('count(*)', 'fact_orders')).toEqual(['3']);

  await ok(...until('03'));
  await ok(...until('04'));
  const history = `customer_id, name, city, phone, ${time('start_time')}, ${time('end_time')}, is_latest`;
  expect(await lines(history, 'dim_customer where dim_key > 0 order by customer_id, start_time')).toEqual(
    CUSTOMERS,
  );
  const star =
    'fact_orders join dim_customer c on c.dim_key = customer_key join dim_product p on p.dim_key = product_key order by order_id';
  expect(
    await lines(
      'order_id, coalesce(name, customer_key::text), city, coalesce(title, product_key::text), total',
      star,
    ),
  ).toEqual(ORDERS);
  const rejected = 'workflow_rejected_rows join workflow_job_log using (job_id)';
  expect(
    await lines(
      'workflow_name, row_id, reasons',
      `${rejected} where status = 'SUCCESS' order by job_id, row_no`,
      log,
    ),
  ).toEqual(KEPT_OUT);

  const tables = files.map((name) => name.slice(2, -4));
  const everything = () =>
    lines(
      'line',
      `(${tables.map((table) => `select t::text as line from ${table} t`).join(' union all ')}) rows order by 1`,
    );
  const before = await everything();
  expect(JSON.parse(await ok(...until('04'), '--json')).map(({ jobs }) => jobs)).toEqual([0, 0, 0, 0, 0, 0]);
  await ok(
    'run',
    ...files.slice(0, 3),
    '--refresh-range-start',
    '2025-03-01',
    '--refresh-range-end',
    '2025-03-02',
  );
  await ok(...until('04'));
  const after = await everything();
  // Order 102's customer has reached the dimension since, so loading its day again finds her.
  expect(after.filter((line) => !before.includes(line))).toEqual([expect.stringMatching(/^\(102,\d+,/)]);
  expect(after).toHaveLength(before.length);

  const { client } = await startTestServer({ workflowLog: logUrl });
  const jobs = (
    await client.workflows.jobs({ workflow: 'fact_orders' })
  )._embedded!.workflowJobResourceList.toReversed();
  expect(jobs.map(({ status }) => status)).toEqual(['SUCCESS', 'FAILURE', 'SUCCESS', 'SUCCESS', 'SUCCESS']);
  const secondDay = await client.workflows.job(jobs[2].jobId);
  expect(secondDay.steps.find(({ step }) => step === 'incoming')).toMatchObject({
    sourceCount: 4,
    rejectedCount: 1,
    targetCount: 3,
  });
  expect(secondDay.findings).toMatchObject([
    { rule: 'negative check', level: 'error', ids: ['106'] },
    { rule: 'mismatch dim check', level: 'warn', column: 'product_key', ids: ['107'] },
  ]);
});
