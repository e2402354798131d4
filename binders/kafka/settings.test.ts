import { inspect } from 'node:util';
import { expect, test } from 'vitest';
import { connectionSettings } from './settings.ts';

const read = (url: string, more = {}) => connectionSettings({ url, clientId: 'test', ...more });

test('a URL gives hosts, TLS and credentials', () => {
  expect(read('KAFKAS://me:p%40ss:w/rd@@one,two:9093, [::1]:9094/')).toMatchObject({
    seeds: [
      { host: 'one', port: 9092 },
      { host: 'two', port: 9093 },
      { host: '::1', port: 9094 },
    ],
    tls: {},
    sasl: { mechanism: 'plain', username: 'me', password: 'p@ss:w/rd@' },
  });
});

test.each([
  'kafka://me:marker',
  'kafka://me:marker%@host',
  'kafka://me:marker@host:99999',
  'kafka://marker@host',
  'kafka://host?password=marker',
])('%s is refused without being quoted', async (url) => {
  const error = await Promise.resolve(url)
    .then(read)
    .catch((thrown) => thrown);
  expect(error.code).toBe('invalid-broker-url');
  expect(inspect(error)).not.toContain('marker');
});

test('security settings that the URL would ignore are refused', () => {
  expect(() => read('kafka://host', { tls: { ca: 'pem' } })).toThrow('no TLS');
  expect(() => read('kafka://host', { saslMechanism: 'plain' })).toThrow('no user');
});
