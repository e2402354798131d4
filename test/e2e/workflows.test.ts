import { readdirSync, readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { parseWorkflow } from '../../dsl/index.ts';
import { CLI, cliFor, scratch, startProgram } from '../support/cli.ts';
import { startTestServer } from '../support/server.ts';
import { serveMail, taskScene } from '../support/tasks.ts';
import { step, workspace } from '../support/workflows.ts';

const blocks = (page: string, language: string) =>
  [...readFileSync(`docs/${page}.md`, 'utf8').matchAll(new RegExp(`\`{3}${language}\n(.*?)\`{3}`, 'gs'))].map(
    ([, text]) => text,
  );

test("the manual's first workflow runs alone, and the server shows its log", async () => {
  const server = await startTestServer();
  const directory = scratch({
    'sales.csv': blocks('workflows', 'csv')[0],
    'sales.sql': blocks('workflows', 'sql')[0],
  });
  const cli = cliFor(() => server);
  expect(await cli.ok('workflow run', join(directory, 'sales.sql'))).toBe(blocks('workflows', 'text')[0]);
  expect(await cli.ok('workflow show 1')).toMatch(
    /read +SUCCESS +csv +temp +4 +1 +3 .*error +null check +city +1 +4/s,
  );
  expect(await server.client.workflows.list()).toMatchObject([{ name: 'sales', jobs: 1 }]);
  expect((await server.client.workflows.rejected(1))._embedded?.rejectedRowResourceList).toEqual([
    { step: 'read', id: '4', reasons: 'city: null check', row: '{"id":4,"city":null,"total":7.00}' },
  ]);
  await expect(server.client.workflows.job(2)).rejects.toMatchObject({ status: 404 });
});

test("the manual's other examples work", async () => {
  const { run, printed, job } = workspace({
    'orders.csv': 'id,total,changed_at\n1,-5,2025-03-01\n2,5,2025-03-01\n',
    'quality-check.yaml': blocks('workflows-quality', 'yaml')[0],
    'connections.yaml': blocks('workflows-data', 'yaml')[0],
    'rules.ts': blocks('workflows-quality', 'ts')[0],
    'rates.ts': blocks('workflows-data', 'ts')[0],
  });
  const sales = step(
    'sales',
    'source=temp options column.zip.qualityCheckRules=postcode check target=temp tableName=sales',
    "select id, 'PT' as country, '1' as zip from orders",
  );
  const steps = [
    ...blocks('workflows-data', 'sql'),
    ...blocks('workflows-quality', 'sql'),
    sales,
    blocks('workflows', 'sql')[1],
  ];
  await expect(run(...steps)).rejects.toThrow('Too few sales: 1');
  expect(printed).toEqual(['currency  rate\nEUR       1.08']);
  expect((await job(1)).findings.map(({ rule }) => rule)).toEqual(['negative check', 'postcode check']);
  expect(parseWorkflow(blocks('workflows-loads', 'sql')[0]).logDrivenType).toBe('timewindow');
});

test('as a task, a workflow is retried, reports its result and shares the log', async () => {
  const { client } = await startTestServer();
  const { write, path } = workspace();
  const file = write(
    'daily period=1440 defaultStart=2025-03-01',
    step(
      1,
      'target=sqlite connectionName=out tableName=days writeMode=append',
      "select '${region}' as region",
    ),
    step(2, 'target=error', "select 'The first try fails.' where ${JOB_ID} = 1"),
  );
  await client.secrets.set('out', `sqlite:${path('out.db')}`);
  const definition = `workflow --file=${file} --until=2025-03-03 --var.region=north --connection.out=\${secret:out}`;
  const scene = await taskScene(client, definition, { 'step.retries': '1' });
  const { steps, executionId } = await scene.run();
  expect(steps).toMatchObject([
    { state: 'succeeded', result: { jobs: 2, rowsWritten: 1, rangeEnd: '2025-03-03 00:00:00' } },
  ]);
  const jobs = (await client.workflows.jobs({ executionId }))._embedded?.workflowJobResourceList;
  expect(jobs?.map(({ status }) => status)).toEqual(['SUCCESS', 'SUCCESS', 'FAILURE']);
});

function startRun(directory: string, ...args: string[]) {
  const env = { MILLRACE_DATA_DIR: directory, MILLRACE_WORK_DIR: directory };
  return startProgram(process.execPath, [CLI, 'workflow', 'run', ...args], { env });
}

const ENDLESS = 'with recursive r(n) as (select 1 union all select n + 1 from r) select max(n) from r';

test.each([
  ['DuckDB', 'target=csv filePath=out.csv writeMode=overwrite', ENDLESS],
  ['a transformer that takes no notice', 'source=transformation className=deaf.js target=console', ''],
])('Ctrl-C ends a run that waits for %s, logs it and leaves no file behind', async (_name, settings, sql) => {
  const { directory, write, jobs, logUrl, job } = workspace({
    'deaf.js': 'export default () => new Promise(() => setInterval(() => {}, 1000));',
  });
  const { child, ended } = startRun(directory, write('slow', step(1, settings, sql)), '--log', logUrl);
  await expect.poll(() => job(1)).toMatchObject({ steps: [{ status: 'RUNNING' }] });
  child.kill('SIGINT');
  expect(await ended).toMatchObject({ code: 130, stderr: expect.stringContaining('The run was stopped.') });
  expect(await jobs('slow')).toMatchObject([
    { status: 'FAILURE', error: expect.stringContaining('stopped') },
  ]);
  expect(readdirSync(directory).filter((name) => /millrace|^out/.test(name))).toEqual([]);
});

test('Ctrl-C ends a run inside a SQLite statement', async () => {
  const { directory, write, path } = workspace();
  const sql = `pragma cache_size = 1; create table t as select zeroblob(500000); ${ENDLESS}`;
  const { child, ended } = startRun(
    directory,
    write('slow', step(1, 'target=sqlite connectionName=db writeMode=execute', sql)),
  );
  await expect.poll(() => statSync(path('db.sqlite')).size).toBeGreaterThan(100_000);
  child.kill('SIGINT');
  await ended;
  expect(child.signalCode).toBe('SIGINT');
});

function notifying(sql: string, settings = 'target=do_nothing') {
  const { directory, write } = workspace({
    'crash.js': "export default () => process.kill(process.pid, 'SIGKILL');",
  });
  const always = '--  notify\n--   recipients=all@example.com\n--   notifyCondition=ALWAYS';
  const file = write(
    'told',
    blocks('workflows', 'sql')[2].replace(/^.*\n/, ''),
    always,
    step(1, settings, sql),
  );
  return { directory, file };
}

test('as a task, a notify block adds callbacks, which also tell of a crash', async () => {
  const { url, mails } = await serveMail();
  const { client } = await startTestServer({ smtpUrl: url, mailFrom: 'millrace@example.com' });
  const [good, crashing] = [
    notifying('select 1'),
    notifying('', 'source=transformation className=crash.js target=console'),
  ];
  await (
    await taskScene(client, `a: workflow --file=${good.file} && b: workflow --file=${crashing.file}`)
  ).run();
  await expect
    .poll(() => mails.toSorted((a, b) => a.to.length - b.to.length))
    .toEqual([
      { to: ['all@example.com'], text: expect.stringMatching(/Subject: Step a .* succeeded/) },
      {
        to: ['ops@example.com', 'all@example.com'],
        text: expect.stringMatching(/Subject: Step b .* failed/),
      },
    ]);
});

test('alone, a notify block needs a mail server, and uses it', async () => {
  const { url, mails } = await serveMail();
  const { directory, file } = notifying("select 'Not today.'", 'target=error');
  expect((await startRun(directory, file).ended).stderr).toMatch(/--smtp-url.*--no-notify/);
  expect(
    await startRun(directory, file, '--smtp-url', url, '--mail-from', 'me@example.com').ended,
  ).toMatchObject({ code: 1 });
  expect(mails).toEqual([
    { to: ['ops@example.com', 'all@example.com'], text: expect.stringContaining('Not today.') },
  ]);
});

test("the draft that a killed run leaves is removed by the workflow's next write", async () => {
  const { directory, write, runFile, logUrl } = workspace();
  const writing = (sql: string) =>
    write('slow', step(1, 'target=csv filePath=out.csv writeMode=overwrite', sql));
  const drafts = () => readdirSync(directory).filter((name) => name.endsWith('-draft'));
  const { child, ended } = startRun(directory, writing(ENDLESS), '--log', logUrl);
  await expect.poll(drafts).toHaveLength(1);
  child.kill('SIGKILL');
  await ended;
  await runFile(writing('select 1'));
  expect(drafts()).toEqual([]);
});
