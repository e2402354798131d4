import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { createClient } from '../../../client/index.ts';
import { storeContract } from '../../contracts/store.ts';
import { refusal, startTestServer } from '../../support/server.ts';
import { DATABASE_PASSWORD, type DatabaseRig } from '../rigs/database.ts';
import { startMariadb, startMysql } from '../rigs/mariadb.ts';
import { startPostgres } from '../rigs/postgres.ts';
import { freePort, startProcess, temporaryDirectory } from '../rigs/process.ts';
import { startProxy } from '../rigs/proxy.ts';

const leads = async ({ client }) => (await client.about()).millrace.leader;
const SERVE = `await (await import('./server/start.ts')).startServer(JSON.parse(process.env.SETTINGS))`;

async function startServerProcess(settings: object) {
  const [port, token] = [await freePort(), 'token-of-the-other-process'];
  const env = {
    SETTINGS: JSON.stringify({ ...settings, port, token, dataDir: temporaryDirectory('server') }),
  };
  const server = startProcess(process.execPath, ['--import', 'tsx', '--input-type=module', '-e', SERVE], {
    env,
  });
  onTestFinished(() => server.stop('SIGKILL'));
  const client = createClient({ url: `http://127.0.0.1:${port}`, token });
  await server.waitUntil(client.health);
  return { client, crash: () => server.stop('SIGKILL') };
}

describe.each([
  ['PostgreSQL', startPostgres],
  ['MariaDB', startMariadb],
  ['MySQL', startMysql],
])('%s', (name, start) => {
  let rig: DatabaseRig;
  beforeAll(async () => void (rig = await start()));
  afterAll(() => rig?.stop());

  storeContract(name, () => rig.createDatabase());

  test('servers that first start together all serve, and one leads until it hands over', async () => {
    // The lease is so long that only a handover lets another lead within the test.
    const settings = { database: await rig.createDatabase(), leaseSeconds: 3600 };
    const servers = await Promise.all([1, 2, 3].map(() => startTestServer(settings)));
    const leading = await Promise.all(servers.map(leads));
    expect(leading.filter(Boolean)).toHaveLength(1);

    const app = { type: 'sink', name: 'shared', uri: 'docker:a/shared:1' } as const;
    const results = await Promise.allSettled(servers.map(({ client }) => client.apps.register(app)));
    expect(
      results
        .map((result) => (result.status === 'rejected' ? result.reason.status : 201))
        .sort((a, b) => a - b),
    ).toEqual([201, 409, 409]);
    for (const { client } of servers) expect((await client.apps.get(app)).uri).toBe(app.uri);

    await servers[0].client.secrets.set('db', 'value');
    await expect(servers[1].client.secrets.set('other', 'value')).rejects.toMatchObject({
      code: 'wrong-secret-key',
    });

    await servers[leading.indexOf(true)].stop();
    expect(await leads(await startTestServer(settings))).toBe(true);
  });

  test('another server takes over when the leader is killed', async () => {
    const database = await rig.createDatabase();
    const leader = await startServerProcess({ database, leaseSeconds: 3 });
    const follower = await startTestServer({ database, leaseSeconds: 1 });
    expect(await leads(follower)).toBe(false);
    await leader.crash();
    await expect.poll(() => leads(follower)).toBe(true);
  });

  test('a leader that the network cuts off steps down before another steps up, and answers 503', async () => {
    const database = await rig.createDatabase();
    const proxy = await startProxy(rig);
    onTestFinished(() => proxy.stop());
    const leader = await startTestServer({
      database: database.replace(`:${rig.port}`, `:${proxy.port}`),
      leaseSeconds: 2,
    });
    const follower = await startTestServer({ database, leaseSeconds: 2 });
    expect([await leads(leader), await leads(follower)]).toEqual([true, false]);

    proxy.freeze();
    const hanging = refusal(leader.fetch('/apps'));
    await expect.poll(() => leads(follower)).toBe(true);
    expect(await leads(leader)).toBe(false);
    expect(leader.logs.join()).toContain('no longer reconciles');
    expect(await hanging).toMatchObject({ status: 503 });

    proxy.accept();
    await expect.poll(async () => (await leader.fetch('/apps')).status).toBe(200);
  });

  test('a crash of the database gives 503 until it is back, and no log holds its password', async () => {
    const database = await rig.createDatabase();
    const server = await startTestServer({ database, leaseSeconds: 1 });
    await server.client.secrets.set('kept', 'value');
    const statuses = new Set<number>();
    const writing = Promise.all(
      [1, 2, 3].map(async (writer) => {
        for (let turn = 0; turn < 5000 && !statuses.has(503); turn++) {
          await server.client.secrets
            .set(`busy${writer}`, 'value')
            .catch((error) => statuses.add(error.status));
        }
      }),
    );
    await expect.poll(async () => (await server.client.secrets.list()).length).toBe(4);
    await rig.halt();
    await writing;

    expect([...statuses]).toEqual([503]);
    expect((await server.fetch('/apps')).headers.get('retry-after')).toBe('5');
    expect((await server.fetch('/health')).status).toBe(503);
    await expect.poll(() => leads(server)).toBe(false);
    const failure = await startTestServer({ database }).catch((error) => error);
    expect(failure).toMatchObject({
      code: 'unusable-database',
      message: expect.stringContaining('ECONNREFUSED'),
    });

    await rig.resume();
    await expect.poll(() => leads(server)).toBe(true);
    expect(await server.client.secrets.list()).toContainEqual(expect.objectContaining({ name: 'kept' }));
    expect(server.logs.join() + JSON.stringify(failure)).not.toContain(DATABASE_PASSWORD);
  });
});
