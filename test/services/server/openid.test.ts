import { createHash } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { exportJWK, generateKeyPair } from 'jose';
import Provider from 'oidc-provider';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { createClient } from '../../../client/index.ts';
import { cliFor } from '../../support/cli.ts';
import { launchTestServer, type TestServer } from '../../support/server.ts';

const API = 'urn:millrace';
const ROLES = { reader: ['millrace.view'], operator: ['millrace.deploy'], robot: ['millrace.admin'] };
const listener = createServer();
let issuer: string;
let server: TestServer;
const cli = cliFor(() => server);

beforeAll(async () => {
  await once(listener.listen(0, '127.0.0.1'), 'listening');
  issuer = `http://127.0.0.1:${listener.address().port}`;
  const { privateKey } = await generateKeyPair('RS256', { extractable: true });
  const provider = new Provider(issuer, {
    jwks: { keys: [await exportJWK(privateKey)] },
    clients: [
      { client_id: 'terminal', token_endpoint_auth_method: 'none', redirect_uris: [`${issuer}/done`] },
      { client_id: 'robot', client_secret: 'oil', grant_types: ['client_credentials'], response_types: [] },
    ],
    features: {
      clientCredentials: { enabled: true },
      resourceIndicators: {
        getResourceServerInfo: (_, audience) => ({ audience, scope: 'api', accessTokenFormat: 'jwt' }),
      },
    },
    extraTokenClaims: (_, token) => ({ roles: ROLES[token.accountId ?? token.clientId] }),
  });
  listener.on('request', provider.callback());
  server = await launchTestServer({ oidcIssuer: issuer, oidcAudience: API });
});
afterAll(async () => {
  await server.dispose();
  listener.close();
});

async function tokensFor(grant: Record<string, string>, headers = {}) {
  return (
    await fetch(`${issuer}/token`, { method: 'POST', body: new URLSearchParams(grant), headers })
  ).json();
}

/** Goes through the provider's login and consent pages as a browser would. */
async function logIn(login: string) {
  const verifier = login.padEnd(43, '-');
  const client = { client_id: 'terminal', redirect_uri: `${issuer}/done`, resource: API };
  const query = new URLSearchParams({
    ...client,
    response_type: 'code',
    scope: 'openid api',
    code_challenge_method: 'S256',
    code_challenge: createHash('sha256').update(verifier).digest('base64url'),
  });
  const forms = [{ prompt: 'login', login, password: 'any' }, { prompt: 'consent' }];
  const cookies = new Map<string, string>();
  let url = new URL(`${issuer}/auth?${query}`);
  while (url.pathname !== '/done') {
    const form = url.pathname.startsWith('/interaction/') && new URLSearchParams(forms.shift());
    const response = await fetch(url, {
      redirect: 'manual',
      headers: { cookie: [...cookies.values()].join('; ') },
      ...(form && { method: 'POST', body: form }),
    });
    expect(response.status).toBe(303);
    for (const cookie of response.headers.getSetCookie())
      cookies.set(cookie.split('=')[0], cookie.split(';')[0]);
    url = new URL(response.headers.get('location'), url);
  }
  const code = url.searchParams.get('code');
  return tokensFor({ ...client, grant_type: 'authorization_code', code, code_verifier: verifier });
}

const createAs = (token: string, name: string) =>
  createClient({ url: server.url, token }).streams.create({ name, definition: 'time | log' });

test("a user who has logged in gets the provider's role, and is named in the audit records", async () => {
  const [reader, operator, guest] = await Promise.all(['reader', 'operator', 'guest'].map(logIn));
  await createAs(operator.access_token, 'ticks');
  expect(await cli.ok('audit')).toContain('oidc:operator');
  const listing = cli.start(['stream', 'list'], { env: { MILLRACE_TOKEN: reader.access_token } });
  expect((await listing.ended).stdout).toContain('ticks');
  await expect(createAs(reader.access_token, 'more')).rejects.toMatchObject({ status: 403 });
  await expect(createAs(guest.access_token, 'more')).rejects.toThrow('grants no role');
  await expect(createAs(operator.id_token, 'more')).rejects.toMatchObject({ status: 401 });
});

test('a program logs in with client credentials, for this server alone', async () => {
  const headers = { authorization: `Basic ${btoa('robot:oil')}` };
  const tokenFor = async (resource: string) =>
    (await tokensFor({ grant_type: 'client_credentials', scope: 'api', resource }, headers)).access_token;
  await expect(createAs(await tokenFor('urn:other'), 'nightly')).rejects.toMatchObject({ status: 401 });
  await expect(createAs(await tokenFor(API), 'nightly')).resolves.toMatchObject({ name: 'nightly' });
});
