import { expect, test } from 'vitest';
import { startTestServer } from '../../test/support/server.ts';

test('every address of the dashboard gives the page, under a strict policy, and finds its files', async () => {
  const { url } = await startTestServer();
  for (const path of ['/dashboard', '/dashboard/', '/dashboard/streams/a/history?show=a/b']) {
    const response = await fetch(url + path);
    const page = await response.text();
    const policy = response.headers.get('content-security-policy');
    expect(policy).toContain("default-src 'none'; script-src 'self'; ");
    expect(policy).toContain(`'nonce-${/data-nonce="(\w+)"/.exec(page)[1]}'`);
    const base = new URL(/<base href="(.*?)"/.exec(page)[1], url + path);
    expect(base.pathname).toBe('/dashboard/');
    const script = await fetch(new URL(/<script.* src="(.*?)"/.exec(page)[1], base));
    expect(script.headers.get('content-type')).toMatch(/^text\/javascript/);
    expect(await script.text()).toContain('import');
  }
});

test('only its own files are served, and a token in an address opens nothing', async () => {
  const { url, token } = await startTestServer();
  expect((await fetch(`${url}/dashboard/assets/..%2Findex.html`)).status).toBe(404);
  expect((await fetch(`${url}/about?token=${token}`)).status).toBe(401);
});
