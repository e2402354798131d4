// The server's part in running a Spring app. The app itself is only noted down: test/services runs real ones.
import { expect, test, vi } from 'vitest';
import { RECORDER, streamScene, useStreamServer } from '../support/streams.ts';

const foreign = vi.hoisted(() => new Map());

vi.mock('../../deploy/local/deployer.ts', async (original) => {
  const { createLocalDeployer } = await original();
  const key = (id) => JSON.stringify(id);
  const withForeignApps = (local) => ({
    type: local.type,
    stopsWithServer: true,
    validate: () => {},
    onChange: (listener) => local.onChange(listener),
    close: () => local.close(),
    start: async (workload) =>
      workload.app.foreign ? foreign.set(key(workload.id), workload) : local.start(workload),
    remove: async (id, graceMs) => foreign.delete(key(id)) || local.remove(id, graceMs),
    logs: async (id) => foreign.get(key(id)).environment.SPRING_APPLICATION_JSON,
    list: async () => [
      ...(await local.list()),
      ...[...foreign.values()].map(({ id }) => ({ id, phase: 'running', restarts: 0, attributes: {} })),
    ],
  });
  return { createLocalDeployer: async (options) => withForeignApps(await createLocalDeployer(options)) };
});

vi.mock('../../server/registry/catalog.ts', async (original) => {
  const { Catalog } = await original();
  const find = Catalog.prototype.find;
  Catalog.prototype.find = function (type, name, version) {
    const manifest = { name, type, description: '', foreign: true };
    return name === 'spring' ? { ...RECORDER, name, manifest } : find.call(this, type, name, version);
  };
  return { Catalog };
});

const server = useStreamServer();

test('a foreign tap starts once the link is plain, and the link stays so through a rollback', async () => {
  const { streams, secrets } = server.client;
  const [scene, tap] = [streamScene(server), streamScene(server)];
  await scene.deploy(`http | ${scene.recorder}`);
  const traffic = await scene.traffic();
  await secrets.set('pin', 'hush-hush');
  await streams.create({
    name: tap.name,
    definition: `:${scene.name}.http > spring --pin=\${secret:pin}`,
    deploy: true,
  });
  await expect.poll(() => foreign.size).toBe(1);
  expect(await scene.info()).toMatchObject({ version: 2, links: [{ wire: 'plain' }] });
  expect((await streams.history(scene.name))[1].info.status.statusCode).toBe('DELETED');

  const [{ launch, environment }] = foreign.values();
  expect(launch).toBeUndefined();
  expect(JSON.parse(environment.SPRING_APPLICATION_JSON)).toMatchObject({
    pin: 'hush-hush',
    'spring.cloud.stream.bindings.input.destination': `${scene.name}.http`,
    'spring.cloud.stream.instanceIndex': '0',
  });
  await tap.running();
  expect(Object.values(await streams.logs(tap.name))).toEqual([expect.stringContaining('"pin":"******"')]);

  await streams.rollback(scene.name, 1);
  expect(await scene.settled()).toMatchObject({ version: 3, links: [{ wire: 'plain' }] });
  await scene.expectReceived(await traffic.stop());
  // Nothing reads the tap's backlog, so it would be waited for until the deadline.
  await streams.scale(tap.name, 'spring', 0);
  await tap.running();
});
