import fc from 'fast-check';
import { expect, test } from 'vitest';
import { scratch } from '../../test/support/cli.ts';
import { startTestServer } from '../../test/support/server.ts';
import { streamScene } from '../../test/support/streams.ts';
import { AREAS } from '../areas.ts';
import { Cipher } from './cipher.ts';
import type { Secrets } from './secrets.ts';

let secrets: Secrets;
AREAS.push((_api, context) => void ({ secrets } = context));

test('any text is opened as it was sealed, by its owner alone', () => {
  const cipher = new Cipher('k'.repeat(32));
  fc.assert(
    fc.property(fc.string({ unit: 'binary' }), (text) => cipher.open(cipher.seal(text, 'a'), 'a') === text),
    { seed: 1 },
  );
  expect(cipher.seal('text')).not.toBe(cipher.seal('text'));
  expect(() => cipher.open(cipher.seal('text', 'a'), 'b')).toThrow('unable to authenticate');
});

test('a secret is read back unchanged after a restart, and never replaced by its mask', async () => {
  const { client, restart } = await startTestServer();
  const value = ` '"\\;|,\n\0é `;
  await client.secrets.set('__proto__', value);
  await client.secrets.set('empty', '');
  await expect(client.secrets.set('__proto__', '******')).rejects.toMatchObject({ code: 'masked-value' });
  await restart();
  expect([...(await secrets.values(['__proto__', 'empty']))]).toEqual([
    ['__proto__', value],
    ['empty', ''],
  ]);

  await expect(client.secrets.delete('emtpy')).rejects.toMatchObject({
    status: 404,
    remedy: 'Did you mean empty?',
  });
  await client.secrets.delete('empty');
  await expect(secrets.values(['empty'])).rejects.toMatchObject({ code: 'missing-secret' });
});

test('with another key, secrets are neither read nor mixed, but can be deleted and set again', async () => {
  const { client, restart } = await startTestServer();
  await client.secrets.set('db', 'old');
  await restart({ secretKey: 'another-key-'.repeat(3) });
  await expect(secrets.values(['db'])).rejects.toMatchObject({ code: 'wrong-secret-key' });
  await expect(client.secrets.set('more', 'new')).rejects.toMatchObject({ status: 409 });
  await client.secrets.delete('db');
  await client.secrets.set('db', 'new');
  expect((await secrets.values(['db'])).get('db')).toBe('new');
});

const PRINTER = `export default {
  type: 'sink', name: 'printer', description: '', options: z.object({ name: z.string() }),
  create: ({ name }) => (console.log('Given', name), () => {}),
};`;

test("a fused stage's secret stays out of the log once changed and deleted, and is forgotten when nothing runs with it", async () => {
  const server = await startTestServer();
  const { client } = server;
  const directory = scratch({ 'printer.mjs': `import { z } from 'millrace';\n${PRINTER}` });
  await client.apps.register({ type: 'sink', name: 'printer', uri: `file://${directory}/printer.mjs` });
  await client.secrets.set('name', 'marker');
  const stream = streamScene(server);
  await stream.deploy('http | printer --name=${secret:name}', { 'deployer.*.fuse': 'true' });
  await client.secrets.set('name', 'changed');
  await client.secrets.delete('name');
  const later = Date.now() + 3_600_000;
  await secrets.forgetUnused(later);
  const logs = await client.streams.logs(stream.name);
  expect(Object.values(logs)).toEqual([expect.stringContaining('Given ******')]);

  await client.streams.undeploy(stream.name);
  await secrets.forgetUnused(later);
  expect(await secrets.everyValue(['name'])).toEqual([]);
});
