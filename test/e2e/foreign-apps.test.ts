// Registering and refusing need no Java. test/services/spring runs real jars.
import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterEach, expect, test, vi } from 'vitest';
import { checksum, serveFiles, zip } from '../support/artifacts.ts';
import { scratch } from '../support/cli.ts';
import { startTestServer } from '../support/server.ts';
import { RECORDER, streamScene } from '../support/streams.ts';

afterEach(() => vi.unstubAllEnvs());

const GROUP = 'org.springframework.cloud.stream.app';
const METADATA_PATH = `/${GROUP.replaceAll('.', '/')}/log-sink-kafka/5.0.0/log-sink-kafka-5.0.0-metadata.jar`;
const METADATA = zip({
  'META-INF/spring-configuration-metadata.json': JSON.stringify({
    properties: [{ name: 'log.consumer.level' }],
  }),
});

const standardApp = (type: string, name: string) =>
  [
    `${type}.${name}=maven://${GROUP}:${name}-${type}-kafka:5.0.0`,
    `${type}.${name}.metadata=maven://${GROUP}:${name}-${type}-kafka:jar:metadata:5.0.0`,
    `${type}.${name}.bootVersion=3`,
  ].join('\n');

test("SCDF's list adds versions to the built-in apps, and nothing is fetched until it is needed", async () => {
  const repository = await serveFiles({ [METADATA_PATH]: METADATA });
  const { client } = await startTestServer({
    mavenRepository: repository.url,
    mavenLocalRepository: scratch(),
  });
  const apps = [
    standardApp('source', 'http'),
    standardApp('sink', 'log'),
    standardApp('sink', 'exotic'),
  ].join('\n');
  expect(await client.apps.import({ apps })).toMatchObject([
    { name: 'http', version: '5.0.0', defaultVersion: false },
    { name: 'log', version: '5.0.0', defaultVersion: false },
    { name: 'exotic', version: '5.0.0', defaultVersion: true },
  ]);
  await client.streams.create({ name: 'logged', definition: 'http | log' });
  expect(repository.requests).toEqual([]);

  const spring = { 'version.log': '5.0.0' };
  await expect(client.streams.deploy('logged', { ...spring, 'app.log.levle': 'WARN' })).rejects.toMatchObject(
    {
      code: 'unknown-option',
    },
  );
  expect(await client.apps.get({ type: 'sink', name: 'log', version: '5.0.0' })).toMatchObject({
    options: [{ id: 'log.consumer.level', name: 'level' }],
  });
  expect(repository.requests.filter(({ path }) => path.endsWith('.jar'))).toMatchObject([
    { path: METADATA_PATH },
  ]);
  await expect(client.streams.deploy('logged', { ...spring, 'app.log.level': 'WARN' })).rejects.toMatchObject(
    {
      message: expect.stringContaining('cannot reach the embedded broker'),
      remedy: expect.stringContaining('--broker kafka://'),
    },
  );
});

test('a short option is never passed to an app whose options could not be read', async () => {
  const { client } = await startTestServer({ mavenLocalRepository: scratch() });
  await client.apps.import({ apps: standardApp('sink', 'exotic') });
  await client.streams.create({ name: 'short', definition: 'time | exotic --level=WARN' });
  await expect(client.streams.deploy('short')).rejects.toThrow(
    /have not been read.*in none of the Maven repos/,
  );
  expect((await client.apps.get({ type: 'sink', name: 'exotic' })).shortDescription).toContain(
    'in none of the',
  );
});

test('a missing Java is named at deploy, with what to install', async () => {
  const { client } = await startTestServer();
  await client.apps.register({ type: 'app', name: 'service', uri: 'maven://org.acme:service:1' });
  await client.streams.create({ name: 'alone', definition: 'service' });
  const chosen = { 'deployer.service.local.javaCmd': '/nowhere/java' };
  await expect(client.streams.deploy('alone', chosen)).rejects.toThrow('"/nowhere/java", which is no Java');
  vi.stubEnv('PATH', scratch()).stubEnv('JAVA_HOME', '');
  await expect(client.streams.deploy('alone')).rejects.toMatchObject({
    code: 'missing-java',
    remedy: expect.stringContaining('apt install default-jre-headless'),
  });
});

const SHOUT = `
  import { defineProcessor, z } from 'millrace';
  export default defineProcessor({
    name: 'shout',
    description: 'Shouts.',
    options: z.object({ ending: z.string().default('') }),
    create: ({ ending }) => (message) => message.with({ payload: message.text().toUpperCase() + ending }),
  });`;

/** An npm registry on loopback that holds one package, and that npm is told to use. */
async function publishShout() {
  const manifest = {
    name: '@acme/shout',
    version: '1.2.0',
    type: 'module',
    exports: { import: './shout.js' },
    peerDependencies: { millrace: '*' },
  };
  const folder = scratch({ 'package.json': JSON.stringify(manifest), 'shout.js': SHOUT });
  const registry = await serveFiles({});
  vi.stubEnv('npm_config_registry', registry.url).stubEnv('npm_config_cache', scratch());
  execFileSync('npm', ['pack', '--silent', '--no-update-notifier'], { cwd: folder });
  const tarball = (registry.files['/shout.tgz'] = readFileSync(join(folder, 'acme-shout-1.2.0.tgz')));
  registry.files['/@acme/shout'] = JSON.stringify({
    name: manifest.name,
    'dist-tags': { latest: '1.2.0' },
    versions: {
      '1.2.0': {
        ...manifest,
        dist: { tarball: `${registry.url}/shout.tgz`, shasum: checksum('sha1', tarball) },
      },
    },
  });
  return registry;
}

test('an npm package is installed, checked and run like a built-in app', async () => {
  const registry = await publishShout();
  const server = await startTestServer();
  const { apps, streams } = server.client;
  const app = { type: 'processor', name: 'shout' } as const;
  await expect(apps.register({ ...app, uri: 'npm:@acme/shout@9.0.0' })).rejects.toThrow(
    /Cannot install npm:@acme\/shout@9.0.0: .*No matching version/,
  );
  await apps.import({ apps: `processor.shout=npm:@acme/shout@1.2.0\nsink.recorder=${RECORDER.uri}` });
  await expect(
    streams.create({ name: 'typo', definition: 'http | shout --endng=! | log' }),
  ).rejects.toMatchObject({
    remedy: 'Did you mean --ending?',
  });
  registry.stop();

  const stream = streamScene(server);
  await stream.deploy(`http | shout --ending=! | ${stream.recorder}`);
  await stream.post('hello');
  await stream.expectReceived(['HELLO!']);
}, 120_000);
