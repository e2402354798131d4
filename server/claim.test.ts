import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { claimDatabase } from './claim.ts';
import { openStore } from './store/store.ts';

async function scene() {
  const [first, second] = [1, 2].map(() => mkdtempSync(join(tmpdir(), 'millrace-claim-')));
  const store = { ...(await openStore({ dataDir: first, leaseSeconds: 15 })), shared: true };
  onTestFinished(async () => {
    await store.db.destroy();
    for (const directory of [first, second]) rmSync(directory, { recursive: true });
  });
  const start = (
    dataDir: string,
    platform: string,
    broker = 'kafka://b:9092',
    replaceServer?: string,
    keyId = 'one',
  ) =>
    claimDatabase(
      store,
      { dataDir, platform: platform.split(','), replaceServer },
      { brokerUrl: broker, keyId },
    );
  const lease = (ms: number) =>
    store.db
      .updateTable('leader')
      .set({ expiresAt: Date.now() + ms })
      .execute();
  return { first, second, start, lease };
}

test.each([
  ['docker,local', 'kafka://b:9092'],
  ['docker', 'embedded:/broker'],
])('a server with %s and %s has its database to itself until it is replaced', async (platform, broker) => {
  const { first, second, start, lease } = await scene();
  await start(first, platform, broker);
  await expect(start(second, 'kubernetes')).rejects.toThrow(`belongs to the server in ${first}`);
  const { remedy } = await start(second, platform, broker).catch((error) => error);
  const [, id] = /--replace-server (\w+)/.exec(remedy)!;

  await lease(600_000);
  await start(first, platform, broker);
  await expect(start(second, platform, broker, id)).rejects.toThrow('Another server is using it');
  await lease(-1000);
  await start(second, platform, broker, id);
  await expect(start(first, platform, broker)).rejects.toThrow(`belongs to the server in ${second}`);
});

test('servers that run containers share a database, which a local one joins only alone', async () => {
  const { first, second, start, lease } = await scene();
  await start(first, 'local');
  await start(first, 'docker');
  await lease(600_000);
  await start(second, 'docker');
  await expect(start(second, 'docker,local')).rejects.toThrow('Another server is using it');
  await lease(-1000);
  await start(second, 'docker,local');
});

test('a server with another secret key starts only alone', async () => {
  const { first, second, start, lease } = await scene();
  const withAnotherKey = () => start(second, 'docker', undefined, undefined, 'another');
  await start(first, 'docker');
  await lease(600_000);
  await expect(withAnotherKey()).rejects.toThrow('with another secret key');
  await lease(-1000);
  await withAnotherKey();
});
