import { expect, test } from 'vitest';
import { serveHttp } from '../test/support/tasks.ts';
import { createClient } from './index.ts';

test('a page that is no Millrace server is named as such', async () => {
  const { url } = await serveHttp((_request, response) => response.end('<html>'));
  await expect(createClient({ url }).about()).rejects.toMatchObject({ code: 'not-json' });
});

test('an answer that breaks off is an outage, also among events', async () => {
  const { url } = await serveHttp((_request, response) => response.write(':', () => response.destroy()));
  const client = createClient({ url });
  await expect(client.about()).rejects.toMatchObject({ code: 'server-unreachable' });
  await expect(client.streams.tap('a', 'b').next()).rejects.toMatchObject({ code: 'server-unreachable' });
});

test('a malformed token is refused without being quoted', () => {
  expect(() => createClient({ url: 'http://127.0.0.1', token: 'mr_a\nb' })).toThrow(
    /^The token holds a character[^_]*$/,
  );
});

test("an empty name does not remove every task's history", async () => {
  const { url, requests } = await serveHttp();
  await expect(createClient({ url }).tasks.removeAll({ name: '' })).rejects.toMatchObject({
    code: 'invalid-name',
  });
  expect(requests).toEqual([]);
});
