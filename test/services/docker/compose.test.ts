// The project's own Dockerfile, Compose files and example image, used as docs/deployment/docker.md says.
import { copyFileSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, onTestFailed, test } from 'vitest';
import { stringify } from 'yaml';
import { createClient } from '../../../client/index.ts';
import { startTestServer } from '../../support/server.ts';
import { streamScene } from '../../support/streams.ts';
import { docker, startDocker } from '../rigs/docker.ts';
import { PROJECT } from '../rigs/images.ts';
import { conda } from '../rigs/install.ts';
import { inNamespace } from '../rigs/namespace.ts';
import { removeDirectory, run, temporaryDirectory } from '../rigs/process.ts';
import { NODE_IMAGES, nodeImages } from './node-images.ts';
import { STAND_IN_IMAGES, standInImages, standInMounts } from './stand-ins.ts';

const SERVER_URL = 'http://127.0.0.1:9393';
const EXAMPLE = join(PROJECT, 'examples/custom-image');

async function open() {
  const [node, others] = await Promise.all([nodeImages(), standInImages(), conda('docker-compose')]);
  return startDocker([...node, ...others]);
}

/** The shell block of the manual that follows a heading. */
function documented(heading: string): string {
  const section = readFileSync(join(PROJECT, 'docs/deployment/docker.md'), 'utf8').split(`# ${heading}\n`)[1];
  return /```sh\n(.*?)```/s.exec(section)![1];
}

inNamespace(import.meta.url, open, () => {
  const directory = temporaryDirectory('compose');
  const standIns = join(directory, 'stand-ins.yml');
  let env: NodeJS.ProcessEnv;
  const compose = (...args: string[]) => run('docker', ['compose', ...args], { cwd: PROJECT, env });
  const shell = (script: string) => run('bash', ['-euo', 'pipefail', '-c', script], { cwd: PROJECT, env });
  const useOverlays = (...names: string[]) => {
    env.COMPOSE_FILE = [
      'docker-compose.yml',
      ...names.map((name) => `deploy/compose.${name}.yml`),
      standIns,
    ].join(':');
  };
  const leftovers = async () =>
    (await docker('ps', '-aq')) +
    (await docker('volume', 'ls', '-q')) +
    (await docker('network', 'ls', '-qf', 'type=custom'));
  const fileOutput = (path: string) => compose('exec', 'server', 'cat', path);

  async function bringUp(...overlays: string[]) {
    useOverlays(...overlays);
    onTestFailed(async () => {
      console.log(await compose('logs', '--tail=25'), await docker('ps', '-a'));
      await compose('down', '--volumes');
    });
    await shell(documented('Start'));
    const token = (await compose('exec', 'server', 'millrace', 'token')).trim();
    return { client: createClient({ url: SERVER_URL, token }), dataDir: directory };
  }

  beforeAll(async () => {
    const volumes = await standInMounts();
    const services = {
      server: { build: { args: NODE_IMAGES } },
      broker: { volumes },
      database: { volumes },
      password: { volumes },
    };
    writeFileSync(standIns, stringify({ services }, { aliasDuplicateObjects: false }));
    const plugins = join(process.env.DOCKER_CONFIG!, 'cli-plugins');
    await run('mkdir', ['-p', plugins]);
    await run('ln', ['-sf', join(await conda('docker-compose'), 'bin/docker-compose'), plugins]);
    env = {
      ...STAND_IN_IMAGES,
      DOCKER_SOCKET: new URL(process.env.DOCKER_HOST!).pathname,
      DOCKER_BUILDKIT: '0',
    };
    useOverlays();
    await compose('build');
    await shell(documented('An image of your own'));
  });
  afterAll(() => removeDirectory(directory));

  test('the image is not root, and every overlay publishes only the server, on loopback', async () => {
    expect(await docker('run', '--rm', '--entrypoint=id', 'millrace', '-u')).toBe('1000\n');
    for (const overlays of [[], ['rabbitmq', 'mariadb'], ['mysql', 'registry-login']]) {
      useOverlays(...overlays);
      const { services } = JSON.parse(await compose('config', '--format=json'));
      const ports = Object.values<{ ports?: object[] }>(services).flatMap((service) => service.ports ?? []);
      expect(ports).toMatchObject([{ host_ip: '127.0.0.1', target: 9393 }]);
    }
  });

  test(
    'with Kafka and PostgreSQL, the walk-through carries messages, and an update keeps the port',
    { timeout: 600_000 },
    async () => {
      const server = await bringUp();
      expect((await fetch(`${SERVER_URL}/apps`)).status).toBe(401);
      await shell(documented('A stream and its tap, with curl'));
      await expect.poll(() => fileOutput('/data/alerts.jsonl')).toBe('{"temp":35}\n');
      await expect.poll(() => fileOutput('/data/readings.jsonl')).toBe('{"temp":20}\n{"temp":35}\n');
      await expect(
        server.client.streams.create({ name: 'typo', definition: 'http | threshold --minimun=1 | log' }),
      ).rejects.toThrow('minimun');

      const alerts = streamScene(server, 'alerts');
      const before = (await alerts.stage('http')).instances[0].attributes;
      const traffic = await alerts.traffic((count) => `{"temp":${100 + count}}`);
      await traffic.flows();
      await server.client.streams.update('alerts', { updateProperties: { 'deployer.http.memory': '256m' } });
      await expect
        .poll(alerts.info, { timeout: 200_000, interval: 1000 })
        .toMatchObject({ settled: true, status: 'deployed', version: 2 });
      await traffic.flows();
      const accepted = await traffic.stop();
      const after = (await alerts.stage('http')).instances[0].attributes;
      expect(after.container).not.toBe(before.container);
      await expect
        .poll(async () => (await fileOutput('/data/alerts.jsonl')).split('\n'))
        .toEqual(expect.arrayContaining(accepted));
      const post = `fetch('${after.networkUrl}', { method: 'POST', body: '{"temp":1}' }).then(({ status }) => console.log(status))`;
      expect(await compose('exec', 'server', 'node', '-e', post)).toBe('202\n');

      await shell(documented('Stop'));
      expect(await leftovers()).toBe('');
    },
  );

  test(
    'with RabbitMQ and MariaDB, streams outlive a crash of the server, and a server on the host joins in',
    { timeout: 600_000 },
    async () => {
      const server = await bringUp('rabbitmq', 'mariadb');
      await server.client.apps.register({
        type: 'processor',
        name: 'threshold',
        uri: 'docker:threshold:1.0.0',
      });
      const [main, tap] = [streamScene(server, 'main'), streamScene(server, 'copy')];
      await main.deploy('http | threshold --field=n --minimum=2 | file');
      await tap.deploy(':main.http > log');
      const stages = () => docker('ps', '-q', '--no-trunc', '-f', 'label=io.millrace.installation=millrace');
      const [url, containers] = [await main.url(), await stages()];

      await compose('kill', 'server');
      for (const body of ['{"n":1}', '{"n":2}'])
        expect((await fetch(url, { method: 'POST', body })).status).toBe(202);
      await compose('up', '--detach', '--wait');
      expect((await server.client.about()).millrace.leader).toBe(true);
      await main.running();
      expect(await stages()).toBe(containers);
      await expect.poll(() => fileOutput('/data/file-consumer/file-consumer')).toBe('{"n":2}\n');
      await expect
        .poll(async () => Object.values(await server.client.streams.logs('copy')).join())
        .toMatch(/"n":1.*"n":2/s);

      await expectServerOnHost();
      await shell(documented('Stop'));
      expect(await leftovers()).toBe('');
    },
  );

  /** One stream on each of its platforms, joined by a named destination. */
  async function expectServerOnHost() {
    const [{ NetworkSettings }] = JSON.parse(await docker('inspect', 'millrace-broker-1'));
    const server = await startTestServer({
      platform: 'local,docker',
      broker: `amqp://millrace:millrace@${NetworkSettings.Networks.millrace_default.IPAddress}`,
      dockerBroker: 'amqp://millrace:millrace@broker',
      dockerNetwork: 'millrace_default',
      dockerVolume: 'millrace_files',
    });
    const module = join(server.dataDir, 'threshold.ts');
    copyFileSync(join(EXAMPLE, 'threshold.ts'), module);
    await server.client.apps.register({ type: 'processor', name: 'threshold', uri: `file://${module}` });
    const [inDocker, local] = [streamScene(server), streamScene(server)];
    await inDocker.deploy('http | threshold --field=n --minimum=2 > :passed', { platformName: 'docker' });
    await local.deploy(`:passed > file --path=${join(directory, 'passed')}`);
    expect((await inDocker.stage('threshold')).instances[0].attributes).toHaveProperty('container');
    expect((await local.stage('file')).instances[0].attributes).toHaveProperty('pid');
    await inDocker.post('{"n":1}', '{"n":3}');
    await expect.poll(() => readFileSync(join(directory, 'passed'), 'utf8')).toBe('{"n":3}\n');
    await server.client.streams.destroyAll();
    await server.stop();
  }
});
