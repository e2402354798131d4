// SCDF's own Java client and shell, as they are published, against one server.
import { spawn } from 'node:child_process';
import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { scratch } from '../../support/cli.ts';
import { launchTestServer, type TestServer } from '../../support/server.ts';
import type { DatabaseRig } from '../rigs/database.ts';
import { mavenClassPath } from '../rigs/maven.ts';
import { startPostgres } from '../rigs/postgres.ts';
import { run } from '../rigs/process.ts';
import { springProbeJar, springTaskJar } from '../rigs/spring.ts';

const QUICK = ['-XX:TieredStopAtLevel=1', '-XX:+UseSerialGC'];
const SCDF = 'org.springframework.cloud:spring-cloud-dataflow';
let postgres: DatabaseRig;
let server: TestServer;

beforeAll(async () => {
  postgres = await startPostgres();
  server = await launchTestServer({ taskDatabase: postgres.url, logLevel: 'warn' });
});
afterAll(async () => {
  await server?.dispose();
  await postgres?.stop();
});

test(
  'the Java client 2.11.2 and its DSL drive apps, streams, tasks, schedules and jobs',
  { timeout: 900_000 },
  async () => {
    const classPath = await mavenClassPath('scdf-client', [`${SCDF}-rest-client:2.11.2`]);
    const env = {
      TOKEN: server.token,
      TASK_JAR: pathToFileURL(await springTaskJar('boot3')).href,
      WEB_JAR: pathToFileURL(await springProbeJar('rabbit')).href,
      BROKEN: join(scratch({ broken: '' }), 'broken'),
    };
    const source = join(import.meta.dirname, 'Connect.java');
    const output = await run('java', [...QUICK, '-cp', classPath, source, server.url], { env });
    const seen = Object.fromEntries([...output.matchAll(/^> (.+?): (.*)/gm)].map(([, ...pair]) => pair));
    const refused = (text: string) => expect.stringMatching(`^DataFlowClientException .*${text}`);
    expect(seen).toEqual({
      about: 'millrace',
      imported: '[other]',
      versions: '[2.0]',
      options: expect.stringContaining('level'),
      completion: 'http | filter',
      'task completion': 'timestamp',
      'unknown app': refused('nothing'),
      streams: '[orders]',
      'stream info': 'deployed',
      'stream validation': '{sink:log=valid, source:http=valid}',
      'stream platforms': '[local]',
      runtime: '[orders.http-v1, orders.log-v1]',
      instances: '[orders.http-v1-0]',
      health: '{"status":"UP"}',
      'other endpoint': refused('is no Spring app'),
      manifest: expect.stringMatching(/^---\|apiVersion: .*name: second\|.*\|$/),
      history: '{1=deleted, 2=deleted, 3=deployed}',
      'rolled back': 'true',
      undeployed: 'undeployed',
      destroyed: refused('orders'),
      actuator: expect.stringContaining('"configuredLevel":"TRACE"'),
      'outside the actuator': refused('expected a path'),
      'task status': 'COMPLETE',
      children: '[pair-a, pair-b]',
      'task log': 'true',
      'task validation': '[valid, valid]',
      'task platforms': '[local]',
      executions: '[pair-b, pair-a, pair]',
      scheduled: 'true true',
      schedules: '[yearly]',
      unscheduled: '[]',
      cleaned: '0',
      current: '[1]',
      stopped: '143',
      'schema target': 'boot3',
      jobs: '[COMPLETED, FAILED]',
      'thin jobs': '[COMPLETED, FAILED]',
      'job parameters': '{day=monday, run.id=1}',
      steps: '[prepare 0, copy 6]',
      'instances of the job': '[2]',
      instance: 'load',
      progress: '6.0',
      'unknown job': refused('no job execution 99'),
    });
  },
);

/** Starts the shell. The function types a command, and gives what the shell prints before its next prompt. */
async function startShell(cwd: string) {
  const classPath = await mavenClassPath('scdf-shell', [`${SCDF}-shell:2.5.1.RELEASE`]);
  const jar = classPath.replace('*', 'spring-cloud-dataflow-shell-2.5.1.RELEASE.jar');
  // Its first request goes without the user and password, unless they are in the URL too.
  const uri = server.url.replace('//', `//any:${server.token}@`);
  const env = {
    ...process.env,
    DATAFLOW_URI: uri,
    DATAFLOW_USERNAME: 'any',
    DATAFLOW_PASSWORD: server.token,
  };
  const flags = [...QUICK, '-Djline.terminal=none', '--add-opens=java.base/java.lang=ALL-UNNAMED'];
  const shell = spawn('java', [...flags, '-jar', jar], { cwd, env });
  onTestFinished(() => void shell.kill('SIGKILL'));
  let printed = '';
  for (const stream of [shell.stdout, shell.stderr])
    stream.setEncoding('utf8').on('data', (text) => (printed += text));
  const prompt = () =>
    expect.poll(() => printed, { interval: 20 }).toMatch(/(dataflow:|spring|unknown:)> ?\S*$/);
  await prompt();
  expect(printed).toContain('Successfully targeted');
  return async (command: string, expected: RegExp) => {
    printed = '';
    shell.stdin.write(`${command}\n`);
    await prompt();
    expect.soft(printed.replace(command, ''), command).toMatch(expected);
  };
}

test('the shell 2.5.1 drives them too', { timeout: 900_000 }, async () => {
  const { client } = server;
  await client.tasks.destroyAll({ cleanup: true });
  const directory = scratch({ 'apps.properties': 'task.listed=maven://millrace:listed:1.0', broken: '' });
  const shell = await startShell(directory);

  await shell(
    `app register job --type task --uri ${pathToFileURL(await springTaskJar('boot2')).href}`,
    /Successfully/,
  );
  await shell(`app import --uri file://${directory}/apps.properties`, /Successfully registered/);
  await shell('app default --id task:listed --version 1.0', /New default/);
  await shell('dataflow config info', /millrace/);
  await shell('app list', /listed/);
  await shell('app info --name log --type sink', /log\.consumer\.level/);
  await shell('app unregister --name listed --type task', /Successfully unregistered/);

  const settled = (version: number) =>
    expect
      .poll(() => client.streams.info('web'))
      .toMatchObject({ settled: true, status: 'deployed', version });
  await shell('stream create web --definition "http | log"', /Created new stream/);
  await shell('stream validate web', /is a valid stream/);
  await shell('stream platform-list', /local/);
  await shell('stream deploy web --properties app.log.name=first', /request has been sent/);
  await settled(1);
  await shell('stream list', /web.*http \| log/);
  await shell('stream info web', /deployed/);
  await shell('runtime apps', /web\.log-v1-0/);
  const { url } = (await client.streams.info('web')).stages[0].instances[0].attributes;
  await shell(`http post --target ${url} --data hello`, /202/);
  await shell(`http get --target ${server.url}/health`, /UP/);
  await shell('stream update web --properties app.log.name=second', /request has been sent/);
  await settled(2);
  await shell('stream manifest web', /^---\n[^]*name: second\n/m);
  await shell('stream rollback web', /request has been sent/);
  await settled(3);
  await shell('stream history web', /3 .*DEPLOYED.*web[^]*1 .*DELETED/);
  await shell('stream scale app instances web --applicationName log --count 2', /request has been sent/);
  await expect.poll(async () => (await client.streams.info('web')).stages[1].instances.length).toBe(2);
  await shell('stream undeploy web', /Un-deployed/);
  await shell('stream all undeploy --force', /Un-deployed all/);
  await shell('stream destroy web', /Destroyed stream/);
  await shell('stream all destroy --force', /Destroyed all/);

  async function lastEnded() {
    const last = async () => (await client.tasks.executions()).items[0];
    await expect.poll(async () => (await last()).endTime).not.toBeNull();
    return last();
  }
  await shell(`task create nightly --definition "job --broken=${directory}/broken"`, /Created new task/);
  await shell('task validate nightly', /is a valid task/);
  await shell('task platform-list', /local/);
  await shell(
    `task launch nightly --arguments day=friday --properties "deployer.job.local.javaOpts=${QUICK.join(' ')}"`,
    /Launched task/,
  );
  const {
    executionId,
    jobExecutionIds: [job],
  } = await lastEnded();
  await shell('task list', /nightly.*ERROR/);
  await shell('task execution list', /nightly/);
  await shell(`task execution status ${executionId}`, new RegExp(`Job *.\\[${job}\\]`));
  await shell(`task execution log ${executionId}`, /wrote 6/);
  await shell('task execution current', /local/);
  await shell('job execution list', new RegExp(`${job} *.${executionId} *.load`));
  await shell(`job execution display --id ${job}`, /FAILED[^]*friday/);
  await shell(`job instance display --id ${job}`, /load.*FAILED/);
  await shell(`job execution step list --id ${job}`, /prepare.*COMPLETED[^]*copy.*FAILED/);
  await shell(
    `job execution step display --id ${job + 1} --jobExecutionId ${job}`,
    /copy[^]*FAILED[^]*Row 7 has no price/,
  );
  await shell(`job execution step progress --id ${job + 1} --jobExecutionId ${job}`, /copy.*100/);
  rmSync(join(directory, 'broken'));
  await shell(`job execution restart --id ${job}`, /Restart request has been sent/);
  expect(await lastEnded()).toMatchObject({ state: 'succeeded', jobExecutionIds: [job + 1] });
  await shell(`task execution cleanup ${executionId}`, /Request to clean up/);

  await shell(
    'task schedule create --name yearly --definitionName nightly --expression "0 3 29 2 *"',
    /Created schedule/,
  );
  await shell('task schedule list', /yearly.*nightly/);
  await shell('task schedule destroy --name yearly', /Deleted task schedule/);
  await client.tasks.create({ name: 'slow', definition: "shell --command='sleep 600'" });
  await shell(
    `task execution stop --ids ${(await client.tasks.launch('slow')).executionId}`,
    /Request to stop/,
  );
  expect(await lastEnded()).toMatchObject({ state: 'stopped' });
  await shell('task destroy nightly', /Destroyed task/);
  await shell('task all destroy --force', /All tasks destroyed/);
  await shell('app all unregister', /Successfully unregistered/);
});
