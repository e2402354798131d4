import { once } from 'node:events';
import { createServer } from 'node:http';
import { exportJWK, generateKeyPair, SignJWT, UnsecuredJWT } from 'jose';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { createClient } from '../../client/index.ts';
import { launchTestServer, startTestServer, type TestServer } from '../../test/support/server.ts';

const keys = await generateKeyPair('ES256');
const jwks = { keys: [await exportJWK(keys.publicKey)] };
let issuerIsUp = true;
const provider = createServer(({ url }, response) => {
  const documents = {
    '/realm/.well-known/openid-configuration': { issuer, jwks_uri: `${issuer}/keys` },
    '/realm/keys': jwks,
  };
  response.writeHead(issuerIsUp ? 200 : 502).end(JSON.stringify(documents[url]));
}).listen(0, '127.0.0.1');
await once(provider, 'listening');
const issuer = `http://127.0.0.1:${provider.address().port}/realm`;
const settings = { oidcIssuer: `${issuer}/`, oidcAudience: 'millrace' };

let server: TestServer;
beforeAll(async () => void (server = await launchTestServer(settings)));
afterAll(async () => {
  await server.dispose();
  provider.close();
});

const valid = {
  iss: issuer,
  aud: 'millrace',
  sub: '42',
  preferred_username: 'ada',
  exp: Date.now() / 1000 + 3600,
  roles: ['other', 'millrace.deploy'],
};
const sign = (claims = {}, key = keys.privateKey, alg = 'ES256') =>
  new SignJWT({ ...valid, ...claims }).setProtectedHeader({ alg }).sign(key);
const whoIs = async (token: string, { url } = server) =>
  (await createClient({ url, token }).about()).securityInfo;

test("the issuer's token gives its user the highest role that it lists, beside our own tokens", async () => {
  expect(await whoIs(await sign())).toMatchObject({
    username: 'oidc:ada',
    roles: ['ROLE_VIEW', 'ROLE_DEPLOY'],
  });
  expect((await whoIs(await sign({ roles: 'millrace.admin millrace.view' }))).roles).toContain('ROLE_ADMIN');
  expect((await whoIs(server.token)).username).toBe('admin');
  await expect(whoIs(await sign({ roles: ['admin'] }))).rejects.toMatchObject({ status: 403 });
});

test.each([
  ['has expired', () => sign({ exp: Date.now() / 1000 - 600 })],
  ['never expires', () => sign({ exp: undefined })],
  ['is for another audience', () => sign({ aud: 'other' })],
  ['is from another issuer', () => sign({ iss: `${issuer}2` })],
  ['is signed with another key', async () => sign({}, (await generateKeyPair('ES256')).privateKey)],
  ['is signed with a shared secret', () => sign({}, Buffer.from(JSON.stringify(jwks)), 'HS256')],
  ['is not signed', () => new UnsecuredJWT(valid).encode()],
  ['is garbage', () => 'a.b.c'],
])('a token that %s is refused', async (_, make) => {
  await expect(whoIs(await make())).rejects.toMatchObject({ status: 401 });
});

test('an issuer that is down gives 503 until it is back, and roles may be nested', async () => {
  issuerIsUp = false;
  const own = await startTestServer({
    ...settings,
    oidcRolesClaim: 'realm_access.roles',
    oidcRolePrefix: '',
  });
  const token = await sign({ realm_access: { roles: ['view'] } });
  await expect(whoIs(token, own)).rejects.toMatchObject({ status: 503 });
  expect(own.logs.join()).toContain('answered 502');
  issuerIsUp = true;
  expect((await whoIs(token, own)).roles).toEqual(['ROLE_VIEW']);
});
