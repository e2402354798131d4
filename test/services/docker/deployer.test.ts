import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { chmodSync, mkdirSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import type { WorkloadState } from '../../../deploy/deployer.ts';
import { createDockerDeployer } from '../../../deploy/docker/deployer.ts';
import type { DockerOptions } from '../../../deploy/docker/engine.ts';
import { SPRING_LABEL } from '../../../server/registry/spring-metadata.ts';
import { askProbe, deployerContract, deployerHarness } from '../../contracts/deployer.ts';
import { startTestServer } from '../../support/server.ts';
import { docker, startDocker } from '../rigs/docker.ts';
import { nodeLayer, probeImage } from '../rigs/images.ts';
import { inNamespace } from '../rigs/namespace.ts';
import { freePorts, portIsOpen, temporaryDirectory } from '../rigs/process.ts';
import { LOGIN, startRegistry } from './registry.ts';

const PROBE = 'rig.test/probe:1';
const FOREIGN = 'rig.test/foreign:1';

function fixture(options: Partial<DockerOptions> = {}) {
  const installation = `test-${randomBytes(4).toString('hex')}`;
  return {
    open: () => createDockerDeployer({ installation, image: PROBE, ...options }),
    probeUri: `docker:${PROBE}`,
    brokerUrl: 'kafka://kafka:9092',
    async stop() {
      await (await createDockerDeployer({ installation, image: PROBE, stopsWithServer: true })).close();
    },
  };
}

const inspect = async ({ attributes }: WorkloadState) =>
  JSON.parse(await docker('inspect', attributes.container))[0];
const crashed = (state: WorkloadState) => state.phase === 'crashed';
const answers = (state: WorkloadState) => askProbe(state.attributes.url);

async function occupy(port: number) {
  const server = createServer((socket) => socket.destroy());
  await once(server.listen(port, '127.0.0.1'), 'listening');
  onTestFinished(() => void server.close());
  return server;
}

async function open() {
  const base = await nodeLayer();
  const properties = [{ name: 'archive.directory', type: 'java.lang.String' }];
  const foreign = {
    Cmd: ['sh', '-c', 'echo "$SPRING_APPLICATION_JSON $JAVA_TOOL_OPTIONS"; exec sleep 3600'],
    Labels: { [SPRING_LABEL]: JSON.stringify({ properties }) },
  };
  const boot = {
    Cmd: ['sh', '-c', 'cat /run/millrace/launch/values.properties; exec sleep 3600'],
    Labels: { 'org.springframework.boot.version': '3.5.0' },
  };
  return startDocker([
    probeImage(PROBE, base),
    { tag: `${FOREIGN}-boot`, layers: [base], config: boot },
    { tag: FOREIGN, layers: [base], config: foreign },
  ]);
}

inNamespace(import.meta.url, open, () => {
  deployerContract('docker', () => fixture());

  test('a standby takes over the ports and keeps its work directory when its predecessor is removed', async () => {
    const platform = await deployerHarness(fixture());
    const [debugPort] = await freePorts(1);
    const properties = { 'docker.debug-port': `${debugPort}` };
    const old = await platform.ready(
      await platform.start({}, { listens: true, revision: 'a' }, { properties }),
    );
    const next = await platform.ready(
      await platform.start({ revision: 'b' }, { listens: true, revision: 'b' }, { properties }),
    );
    await docker('exec', next.attributes.container, 'sh', '-c', 'echo kept > $MILLRACE_WORK_DIR/order');
    expect((await answers(old)).launch.revision).toBe('a');

    await platform.deployer.remove(old.id, 5000);
    const heir = await platform.until(next.id, answers);
    expect(heir).toMatchObject({ restarts: 0, attributes: { url: old.attributes.url } });
    expect((await answers(heir)).launch.revision).toBe('b');
    expect(await docker('exec', heir.attributes.container, 'sh', '-c', 'cat $MILLRACE_WORK_DIR/order')).toBe(
      'kept\n',
    );
    expect(await askProbe(`http://127.0.0.1:${debugPort}`, '/json/version')).toHaveProperty('Browser');
  });

  test('mends a handover that no server finished, and a container that was killed by hand', async () => {
    const platform = await deployerHarness(fixture());
    const direct = { properties: { 'docker.proxy': 'false' } };
    const old = await platform.ready(await platform.start({}, { listens: true }, direct));
    const next = await platform.ready(await platform.start({ revision: 'b' }, { listens: true }, direct));
    await platform.reopen(() => docker('rm', '-fv', old.attributes.container));
    const { run } = await answers(await platform.until(next.id, answers));
    await docker('kill', next.attributes.container);
    expect((await answers(await platform.until(next.id, answers))).run).not.toBe(run);
  });

  test('keeps a chosen port across redeployments, steps around a taken one, and names a fixed one that is taken', async () => {
    const platform = await deployerHarness(fixture());
    const deployOnce = async () => {
      const state = await platform.until(await platform.start({}, { listens: true }), answers);
      await platform.deployer.remove(state.id, 0);
      await platform.deployer.settle!(state.id.owner, []);
      return Number(state.attributes.port);
    };
    const port = await deployOnce();
    expect(await deployOnce()).toBe(port);
    const squatter = await occupy(port);
    expect(await deployOnce()).not.toBe(port);

    const fixed = await platform.start({}, { listens: true }, { port });
    expect((await platform.until(fixed, crashed)).reason).toContain(`Port ${port} is already in use`);
    squatter.close();
    expect((await platform.until(fixed, answers)).attributes.url).toBe(`http://127.0.0.1:${port}`);
  });

  test('a port passes between a container and a proxy, and a proxy that was removed by hand comes back', async () => {
    const platform = await deployerHarness(fixture());
    const [port] = await freePorts(1);
    let previous: WorkloadState | undefined;
    for (const [revision, proxy] of ['false', 'true', 'false', 'true'].entries()) {
      const launch = { listens: true, revision };
      const next = await platform.ready(
        await platform.start({ revision: `${revision}` }, launch, {
          port,
          properties: { 'docker.proxy': proxy },
        }),
      );
      if (previous) await platform.deployer.remove(previous.id, 0);
      previous = await platform.until(next.id, answers);
      expect((await answers(previous)).launch).toEqual(launch);
    }
    const [proxy] = (await docker('ps', '-q', '--filter', `label=io.millrace.port=${port}`)).split('\n');
    // It has been signalled, which must not keep Docker from restarting it.
    const standby = await platform.ready(
      await platform.start({ revision: 'standby' }, { listens: true }, { port }),
    );
    await platform.deployer.remove(standby.id, 0);
    await platform.reopen(async () => {
      await docker('exec', proxy, 'sh', '-c', 'kill -9 $(pidof node)').catch(() => {});
      await expect.poll(() => docker('inspect', '-f', '{{.RestartCount}}', proxy)).not.toBe('0\n');
    });
    await docker('rm', '-f', proxy);
    await platform.until(previous!.id, answers);
  });

  test('restarts a stage while no server runs', async () => {
    const platform = await deployerHarness(fixture());
    const state = await platform.until(await platform.start({}, { listens: true }), answers);
    await platform.reopen(async () => {
      const { run } = await askProbe(state.attributes.url, '/exit?code=7');
      await expect.poll(async () => (await answers(state)).run).not.toBe(run);
    });
    expect(await platform.until(state.id, ({ reason }) => reason?.includes('code 7'))).toMatchObject({
      restarts: 1,
    });
  });

  test('applies limits, publishes on loopback only, hides the launch, and names an out-of-memory kill', async () => {
    const platform = await deployerHarness(fixture());
    const properties = { memory: '64m', cpu: '500m' };
    const state = await platform.ready(
      await platform.start({}, { listens: true, secret: 'marker-secret' }, { properties }),
    );
    const found = await inspect(state);
    expect(found.HostConfig).toMatchObject({
      Memory: 64 * 1024 ** 2,
      NanoCpus: 5e8,
      CapDrop: ['ALL'],
      LogConfig: { Config: { 'max-file': '2' } },
    });
    expect(Object.values(found.NetworkSettings.Ports).flat()).toMatchObject([{ HostIp: '127.0.0.1' }]);
    expect(JSON.stringify(found)).not.toContain('marker-secret');
    expect(
      await portIsOpen(Number(state.attributes.port), found.NetworkSettings.Networks.bridge.Gateway),
    ).toBe(false);

    const hungry = {
      ...properties,
      'docker.node-options': '--import=data:text/javascript,globalThis.kept=Buffer.alloc(3e8,1)',
    };
    const id = await platform.start({ label: 'hungry' }, {}, { properties: hungry });
    expect((await platform.until(id, crashed)).reason).toContain('ran out of memory');
  });

  test('keeps files in the shared volume and allowed mounts, and fails a write that would be lost', async () => {
    const directory = temporaryDirectory('mount');
    const platform = await deployerHarness(fixture({ allowedMounts: [`${directory}:ro`] }));
    chmodSync(directory, 0o755);
    writeFileSync(join(directory, 'input'), 'from the host');
    const shell = ({ attributes }: WorkloadState, script: string) =>
      docker('exec', '-u', '1000', attributes.container, 'sh', '-ec', script);
    const writer = await platform.ready(await platform.start());
    await shell(writer, 'echo one > /tmp/first; echo two > second');
    await expect(shell(writer, 'echo lost > /opt/lost')).rejects.toThrow('Read-only file system');
    const [{ Name: privateVolume }] = (await inspect(writer)).Mounts.filter(
      (mount) => mount.Destination === '/run/millrace',
    );
    await platform.deployer.remove(writer.id, 0);
    expect(await docker('volume', 'ls', '-q')).not.toContain(privateVolume);

    const properties = { 'docker.volumes': `${directory}:/in:ro` };
    const reader = await platform.ready(await platform.start({ label: 'reader' }, {}, { properties }));
    expect(await shell(reader, 'cat /data/first /data/second /in/input')).toBe('one\ntwo\nfrom the host');
  });

  test('runs a foreign image by its own command, with its variables', async () => {
    const platform = await deployerHarness(fixture());
    const id = await platform.start(
      {},
      {},
      {
        app: { ...platform.workload().app, uri: `docker:${FOREIGN}`, foreign: true },
        launch: undefined,
        environment: { SPRING_APPLICATION_JSON: '{"a":"b c"}' },
        properties: { 'docker.java-opts': '-Dx=1' },
      },
    );
    await expect.poll(() => platform.deployer.logs(id, 1)).toMatch(/^{"a":"b c"} .*-Dx=1\n$/);
    expect(await platform.until(id, ({ phase }) => phase === 'running')).toMatchObject({
      controlUrl: undefined,
    });
  });

  test("docker inspect does not show a Spring Boot app's values", async () => {
    const platform = await deployerHarness(fixture());
    const app = { ...platform.workload().app, uri: `docker:${FOREIGN}-boot`, foreign: true };
    const environment = { SPRING_APPLICATION_JSON: '{"pin":"hunter2"}' };
    const id = await platform.start({}, {}, { app, launch: undefined, environment });
    await expect.poll(() => platform.deployer.logs(id, 1)).toBe('millrace.value0=hunter2\n');
    const shown = JSON.stringify(await inspect(await platform.until(id, ({ phase }) => phase === 'running')));
    expect(shown).toContain('${millrace.value0}');
    expect(shown).not.toContain('hunter2');
  });

  test("a server reads Spring's label, registers an image that is not there yet, and refuses brokers out of reach", async () => {
    const server = await startTestServer({ platform: 'docker' });
    const { apps, streams } = server.client;
    const [closedPort] = await freePorts(1);
    await apps.register({ type: 'sink', name: 'foreign', uri: `docker:${FOREIGN}` });
    await apps.register({ type: 'sink', name: 'later', uri: `docker:127.0.0.1:${closedPort}/later:1` });
    expect((await apps.get({ type: 'sink', name: 'foreign' })).options).toMatchObject([
      { id: 'archive.directory' },
    ]);
    await streams.create({ name: 'early', definition: 'time | later --size=1' });
    await expect(streams.deploy('early')).rejects.toThrow('cannot be pulled');

    await streams.create({ name: 'ticks', definition: 'time | log' });
    await expect(streams.deploy('ticks')).rejects.toThrow('embedded broker');
    await server.restart({ broker: `kafka://localhost:${closedPort}` });
    await expect(streams.deploy('ticks')).rejects.toThrow('would be the container itself');
  });

  test("pulls with the user's login and shows progress, and names an image that cannot be had", async () => {
    const platform = await deployerHarness(fixture());
    const { host, release } = await startRegistry(PROBE);
    const start = (label: string, image: string) =>
      platform.start({ label }, {}, { app: { ...platform.workload().app, uri: `docker:${host}/${image}` } });
    const id = await start('private', 'app:1');
    expect((await platform.until(id, crashed)).reason).toMatch(/app:1 cannot be pulled.*docker login/s);

    mkdirSync(process.env.DOCKER_CONFIG!, { recursive: true });
    writeFileSync(
      join(process.env.DOCKER_CONFIG!, 'config.json'),
      JSON.stringify({ auths: { [host]: { auth: LOGIN } } }),
    );
    await platform.until(
      id,
      ({ phase, reason = '' }) => phase === 'starting' && /^Pulling .*: [\d.]+ of [\d.]+ MB/.test(reason),
    );
    release();
    await platform.ready(id);
    expect((await platform.until(await start('missing', 'app:2'), crashed)).reason).toMatch(
      /app:2 cannot be pulled: manifest unknown/,
    );
  });
});
