import { expect, test } from 'vitest';
import { startTestServer } from '../../support/server.ts';
import { RECORDER } from '../../support/streams.ts';
import { MARKUP, useBrowser, visit } from './visit.ts';

useBrowser();

test('a token that is made here signs in, with the controls of its role, until it is revoked', async () => {
  const server = await startTestServer();
  await server.client.streams.create({ name: 'ticks', definition: `time | log --name='${MARKUP}'` });
  const admin = await visit(server, '/tokens');
  await admin.click('New token');
  await admin.role('textbox', /^Name/).fill('reader');
  await admin.click('Create');
  const token = await admin.role('group', 'The new token').textContent();
  await admin.confirm('Close');
  await admin.expectAccessible('tokens');

  const ui = await visit(server, '/streams/ticks', { token: '', expected: /status of 401/ });
  await ui.page.getByLabel('Token').fill('wrong');
  await ui.click('Sign in');
  await ui.sees('The token is wrong');
  await ui.expectAccessible('sign-in');
  await ui.page.getByLabel('Token').fill(token);
  await ui.click('Sign in');
  await ui.sees(MARKUP);
  expect(await ui.page.getByRole('button', { name: /Destroy/ }).count()).toBe(0);
  expect(await ui.page.getByRole('link', { name: /Deploy|Edit|Tokens/ }).count()).toBe(0);
  await ui.role('tab', 'Dead letters').click();
  await ui.sees('This needs the deploy role');

  await admin.click('Revoke');
  await admin.confirm('Revoke');
  await ui.sees('Sign in to Millrace');
  await admin.go('Audit');
  await admin.sees('delete token');
  await admin.sees(MARKUP);
  await admin.expectAccessible('audit');
});

test('apps are registered one by one and in a list, and a version is made the default', async () => {
  const server = await startTestServer();
  const ui = await visit(server, '/apps');
  await ui.sees('aggregator');
  await ui.expectAccessible('apps');
  await ui.click('Register many');
  await ui.role('textbox', /^Apps/).fill(`sink.recorder=${RECORDER.uri}\nsink.second=${RECORDER.uri}`);
  await ui.confirm('Register');
  await ui.sees('2 apps registered.');
  await ui.page.getByLabel('Search apps').fill('recorder');
  await ui.go('recorder');
  await ui.sees('--path');
  await ui.click('Register a version');
  await ui.role('textbox', 'Version').fill('2.0');
  await ui.role('textbox', /^URI/).fill(RECORDER.uri);
  await ui.confirm('Register');
  await ui.click('Make default');
  await ui.sees('Options of version 2.0');
  await ui.sees('--path');
  await ui.expectAccessible('app');
  await ui.click('Unregister', ui.page.getByRole('row').filter({ hasText: 'latest' }));
  await ui.confirm('Unregister');
  expect(await server.client.apps.list({ search: 'recorder' })).toMatchObject([{ version: '2.0' }]);
});

test('1,000 streams are listed a page at a time and searched, and an absent server is reported', async () => {
  const server = await startTestServer({ noAuth: true, logLevel: 'warn' });
  for (let n = 1000; n < 2000; n++)
    await server.client.streams.create({ name: `shop-${n}`, definition: `time > :out${n}` });
  const ui = await visit(server, '/streams', {
    token: '',
    expected: /net::ERR_|status of 503/,
  });
  const rows = ui.page.locator('tbody tr');
  await ui.sees('1–25 of 1,000');
  expect(await rows.count()).toBe(25);
  await ui.expectAccessible('streams');
  await ui.click('40');
  await ui.sees('shop-1999');
  await ui.page.keyboard.press('/');
  await ui.page.keyboard.type('out177');
  await expect.poll(() => rows.count()).toBe(10);
  expect(ui.page.url()).toMatch(/\/streams\?search=out177$/);

  await server.stop();
  await ui.sees('The server does not answer');
  expect(await rows.count()).toBe(10);
  await ui.expectAccessible('disconnected');
  await server.restart();
  await ui.page.getByText('The server does not answer').waitFor({ state: 'hidden' });
});
