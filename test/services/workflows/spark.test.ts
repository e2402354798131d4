// The engine contract on a real cluster. `npm run test:spark` has the longer tests.
import { once } from 'node:events';
import { connect } from 'node:net';
import { createServer } from 'node:tls';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { formatDiagnostic } from '../../../core/diagnostic.ts';
import { engineWorkspace, show, workflowEngineContract } from '../../contracts/workflow-engine.ts';
import { CLI, startProgram } from '../../support/cli.ts';
import { startTestServer } from '../../support/server.ts';
import { step } from '../../support/workflows.ts';
import { createCertificates } from '../rigs/certificates.ts';
import { DATABASE_PASSWORD, type DatabaseRig } from '../rigs/database.ts';
import { startPostgres } from '../rigs/postgres.ts';
import { type SparkRig, startSpark } from '../rigs/spark.ts';

let spark: SparkRig;
let postgres: DatabaseRig;
beforeAll(async () => {
  await Promise.all([
    startSpark().then((rig) => (spark = rig)),
    startPostgres().then((rig) => (postgres = rig)),
  ]);
});
afterAll(() => Promise.all([spark?.stop(), postgres?.stop()]));

const fixture = async () => ({ engine: spark.url, database: await postgres.createDatabase() });

workflowEngineContract('Spark', fixture);

test("Spark's errors name the step and the line of the file", async () => {
  const { run } = engineWorkspace(await fixture());
  const failure = (sql: string) => run(show('sum', sql)).then(String, formatDiagnostic);
  expect(await failure('select id,\n  nope\nfrom range(1)')).toMatch(
    /5:3: Step sum of job 1 failed: Line 5: .*`nope`.*\n {4}nope\n/,
  );
  expect(await failure('select id\n\n  , 1 div id\nfrom range(1)')).toMatch(
    /Step sum .* Line 6: \[DIVIDE_BY_ZERO\]/,
  );
});

test("a stop cancels Spark's work, whose progress and page are in the log", async () => {
  const { write, runFile, job, db, run, shown } = engineWorkspace(await fixture());
  const into = (sql: string) => step('load', `target=${db} tableName=t writeMode=overwrite`, sql);
  await run(into('select 1 as n'));
  const stop = new AbortController();
  const endless = into('select max(hash(id)) as n from range(0, 1000000000000, 1, 2)');
  const running = runFile(write('slow', endless), { signal: stop.signal }).catch(String);
  await expect.poll(async () => (await job(2)).steps[0].note).toMatch(/^0 of \d tasks are done/);
  const { cluster } = await job(2);
  expect(cluster!.address).toBe(`sc://127.0.0.1:${spark.port}`);
  const page = await (await fetch(cluster!.uiUrl!)).text();
  expect(page).toContain('1000000000000');
  stop.abort();
  expect(await running).toContain('stopped');
  await expect.poll(() => spark.monitor('jobs?status=running')).toEqual([]);
  await run(step(1, `source=${db} tableName=t target=console`));
  expect(shown()).toEqual(['1']);
});

test("a database's password is not in Spark's UI", async () => {
  const { run, job, db } = engineWorkspace(await fixture());
  await run(step(1, `source=${db} target=${db} tableName=t writeMode=append`, 'select 1 as id'));
  const page = await (await fetch((await job(1)).cluster!.uiUrl!)).text();
  const shown =
    page + JSON.stringify(await Promise.all(['sql?length=9999', 'jobs', 'stages'].map(spark.monitor)));
  expect(page).toContain('password');
  expect(shown).not.toContain(DATABASE_PASSWORD);
});

test('the workflow task runs on Spark, and its token is masked', async () => {
  const { write } = engineWorkspace(await fixture());
  const { client } = await startTestServer();
  const file = write('w', show(1, 'select spark_partition_id() + 42 as answer'));
  await client.tasks.create({ name: 'load', definition: `workflow --file=${file} --engine='${spark.url}'` });
  const { executionId } = await client.tasks.launch('load');
  await expect.poll(async () => (await client.tasks.run(executionId)).endTime).toBeTruthy();
  const [run, job] = [await client.tasks.run(executionId), await client.workflows.job(1)];
  const log = await client.tasks.log(run.steps[0].attempts[0].logId);
  expect(log).toContain('42');
  expect(job).toMatchObject({ status: 'SUCCESS', cluster: { uiUrl: expect.stringContaining(spark.uiUrl) } });
  expect(JSON.stringify([run, job, log])).not.toContain(spark.token);
});

test('TLS is verified, and the token is checked and never shown', async () => {
  const { write, directory, logUrl } = engineWorkspace(await fixture());
  const { cert, key, caFile } = await createCertificates(directory);
  const gateway = createServer({ cert, key, ALPNProtocols: ['h2'] }, (socket) => {
    const inner = connect(spark.port, '127.0.0.1');
    socket.pipe(inner).pipe(socket);
    for (const side of [socket, inner])
      side.on('error', () => [socket, inner].forEach((each) => each.destroy()));
  }).listen(0, '127.0.0.1');
  onTestFinished(() => void gateway.close());
  await once(gateway, 'listening');
  const file = write('w', show(1, 'select 6 * 7 as answer'));
  async function run(token: string, env = {}) {
    const engine = `sc://localhost:${gateway.address().port}/;use_ssl=true;token=${token}`;
    const args = [CLI, 'workflow', 'run', file, '--engine', engine, '--log', logUrl];
    const { stdout, stderr } = await startProgram(process.execPath, args, { env }).ended;
    expect(stdout + stderr).not.toContain(token);
    return stdout + stderr;
  }
  expect(await run(spark.token)).toMatch(/certificate.*NODE_EXTRA_CA_CERTS/s);
  expect(await run('wrong-token', { NODE_EXTRA_CA_CERTS: caFile })).toContain('refuses the login');
  expect(await run(spark.token, { NODE_EXTRA_CA_CERTS: caFile })).toMatch(/answer\n42.*with its UI at http/s);
});
