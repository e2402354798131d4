import fc from 'fast-check';
import { expect, test } from 'vitest';
import { startTestServer } from '../../test/support/server.ts';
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
