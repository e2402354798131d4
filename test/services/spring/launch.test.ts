// How jars are fetched and started. None of this needs a broker.
import { once } from 'node:events';
import { readFileSync, writeFileSync } from 'node:fs';
import type { ServerResponse } from 'node:http';
import { connect } from 'node:net';
import { pathToFileURL } from 'node:url';
import { beforeAll, expect, onTestFinished, test } from 'vitest';
import type { Workload } from '../../../deploy/deployer.ts';
import { withValuesInFile } from '../../../deploy/docker/spring-values.ts';
import { createLocalDeployer } from '../../../deploy/local/deployer.ts';
import { scratchDirectory } from '../../support/apps.ts';
import { checksum, serveFiles } from '../../support/artifacts.ts';
import { startTestServer } from '../../support/server.ts';
import { streamScene } from '../../support/streams.ts';
import { freePorts } from '../rigs/process.ts';
import { springProbeJar } from '../rigs/spring.ts';

const QUICK = '-XX:TieredStopAtLevel=1';
let withWeb: string;
let withoutWeb: string;
beforeAll(async () => {
  withWeb = await springProbeJar('rabbit');
  withoutWeb = await springProbeJar('kafka');
});

test("a jar's options are its own and the listed ones of its libraries", async () => {
  const { client } = await startTestServer();
  const app = { type: 'processor', name: 'probe' } as const;
  await client.apps.register({ ...app, uri: pathToFileURL(withWeb).href });
  const { options } = await client.apps.get(app);
  expect(options.map(({ id }) => id).sort()).toEqual([
    'probe.fail-on',
    'probe.stamp',
    'spring.main.banner-mode',
  ]);
  expect(options.find(({ name }) => name === 'stamp')?.description).toContain('Written to the header');
});

test('a download shows in the status, failing and then under way, and the JVM starts as it was told to', async () => {
  const path = '/millrace/probe/1.0/probe-1.0.jar';
  const jar = readFileSync(withWeb);
  const repository = await serveFiles({ [`${path}.sha1`]: checksum('sha1', jar) }, 'me:hunter2');
  const server = await startTestServer({
    mavenRepository: repository.url.replace('//', '//me:hunter2@'),
    mavenLocalRepository: scratchDirectory(),
  });
  await server.client.apps.register({ type: 'app', name: 'probe', uri: 'maven://millrace:probe:1.0' });
  const stream = streamScene(server);
  const [debugPort] = await freePorts(1);
  await server.client.streams.create({ name: stream.name, definition: 'probe' });
  await server.client.streams.deploy(stream.name, {
    // With its log silenced, only the actuator can tell that it is ready.
    'app.probe.logging.threshold.console': 'off',
    'app.probe.spring.cloud.stream.function.autodetect': 'false',
    'deployer.probe.memory': '400m',
    'deployer.probe.local.debugPort': `${debugPort}`,
    'deployer.probe.local.javaOpts': QUICK,
  });
  const description = async () => (await stream.info()).statusDescription;
  await expect.poll(description).toContain('is in none of the Maven repositories');

  let download: ServerResponse;
  repository.files[path] = (_, response) =>
    (download = response).writeHead(200, { 'content-length': jar.length }).write(jar.subarray(0, 1000));
  await expect.poll(description).toMatch(/Downloading maven:\/\/millrace:probe:1.0: 0.0 of \d+/);
  download!.end(jar.subarray(1000));
  await expect.poll(stream.info).toMatchObject({ status: 'deployed' });

  const { pid, url } = (await stream.stage('probe'))!.instances[0].attributes;
  expect(await (await fetch(`${url}/actuator/health/readiness`)).json()).toEqual({ status: 'UP' });
  expect(readFileSync(`/proc/${pid}/cmdline`, 'utf8').split('\0')).toContain('-Xmx300m');
  const debuggerSocket = connect(debugPort, '127.0.0.1').end('JDWP-Handshake');
  expect(String(await once(debuggerSocket, 'data'))).toContain('JDWP-Handshake');
  // Another loopback address reaches only what listens on every address.
  for (const port of [debugPort, Number(new URL(url).port)]) {
    await expect(once(connect(port, '127.0.0.2'), 'connect')).rejects.toThrow('ECONNREFUSED');
  }
  expect(JSON.stringify([server.logs, await stream.info()])).not.toContain('hunter2');
});

test('a jar runs as a task, with its arguments, and reports how it ended', async () => {
  const deployer = createLocalDeployer({ dataDir: scratchDirectory() });
  const task = (label: string, args: string[]): Workload => ({
    id: { kind: 'task', owner: 'job', label, revision: '1', index: 0 },
    app: { name: 'probe', type: 'task', version: '1', uri: pathToFileURL(withoutWeb).href, foreign: true },
    environment: { SPRING_APPLICATION_JSON: '{"spring.cloud.function.definition":"none"}' },
    arguments: args,
    properties: { 'local.java-opts': QUICK },
  });
  const tasks = [task('good', []), task('bad', ['--spring.main.banner-mode=loud'])];
  onTestFinished(async () => {
    for (const { id } of tasks) await deployer.remove(id, 0);
    await deployer.close();
  });
  for (const each of tasks) await deployer.start(each);
  await expect
    .poll(() => deployer.list())
    .toMatchObject([
      { phase: 'exited', exitCode: 0 },
      { phase: 'exited', exitCode: 1, reason: expect.stringContaining('banner-mode') },
    ]);
});

test('Spring reads the values that a container gets in a file, unchanged', async () => {
  const directory = scratchDirectory();
  const environment = {
    SPRING_APPLICATION_JSON: JSON.stringify({
      'spring.cloud.function.definition': 'none',
      'spring.main.banner-mode': 'a=\\b #:!',
    }),
  };
  const hidden = withValuesInFile({ environment, files: {} }, directory);
  for (const [name, text] of Object.entries(hidden.files)) writeFileSync(`${directory}/${name}`, text);
  const deployer = createLocalDeployer({ dataDir: directory });
  const id = { kind: 'task', owner: 'job', label: 'hidden', revision: '1', index: 0 } as const;
  onTestFinished(() => deployer.remove(id, 0).then(() => deployer.close()));
  await deployer.start({
    id,
    app: { name: 'probe', type: 'task', version: '1', uri: pathToFileURL(withoutWeb).href, foreign: true },
    environment: hidden.environment,
    properties: { 'local.java-opts': QUICK },
  });
  // Spring quotes the value that it refuses.
  await expect.poll(() => deployer.logs(id, 100)).toContain('a=\\b #:!');
});
