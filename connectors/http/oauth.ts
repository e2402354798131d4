import { describeError, DiagnosticError } from '../../core/diagnostic.ts';
import { UnavailableError } from '../../core/errors.ts';
import { tryParseJson } from '../../core/json/index.ts';
import type { HttpClient } from './client.ts';

const TIMEOUT_MS = 8000;
/** For an endpoint that does not say how long its token lasts. */
const ASSUMED_LIFETIME_SECONDS = 60;

/** Who asks for a token, and where. */
export interface OAuthClient {
  tokenUrl: string;
  clientId: string;
  clientSecret: string;
  scope?: string;
  audience?: string;
}

interface TokenResponse {
  access_token?: unknown;
  expires_in?: unknown;
  error?: unknown;
}

/**
 * The client credentials grant of RFC 6749, section 4.4. It throws an `UnavailableError` if the endpoint is down, and
 * a `DiagnosticError` if it refuses.
 *
 * @example
 * ```ts
 * import { HttpClient, requestOAuthToken } from 'millrace/connectors/http';
 *
 * const client = { tokenUrl: 'https://login.example.com/token', clientId: 'shop', clientSecret: process.env.SECRET! };
 * const { value, lifetimeMs } = await requestOAuthToken(new HttpClient(), client);
 * ```
 */
export async function requestOAuthToken(
  http: HttpClient,
  { tokenUrl, clientId, clientSecret, scope, audience }: OAuthClient,
): Promise<{ value: string; lifetimeMs: number }> {
  const endpoint = `the OAuth token endpoint at ${new URL(tokenUrl).host}`;
  const credentials = `${encodeURIComponent(clientId)}:${encodeURIComponent(clientSecret)}`;
  const response = await http
    .request({
      url: tokenUrl,
      method: 'POST',
      headers: {
        authorization: `Basic ${btoa(credentials)}`,
        accept: 'application/json',
        'content-type': 'application/x-www-form-urlencoded',
      },
      body: String(
        new URLSearchParams({
          grant_type: 'client_credentials',
          ...(scope && { scope }),
          ...(audience && { audience }),
        }),
      ),
      timeoutMs: TIMEOUT_MS,
    })
    .catch((error: unknown) => {
      throw new UnavailableError(`Cannot reach ${endpoint}: ${describeError(error)}.`);
    });
  const answer = Object(tryParseJson(await response.text().catch(() => ''))) as TokenResponse;
  if (response.status >= 500 || response.status === 429)
    throw new UnavailableError(`Cannot get a token from ${endpoint}: it answered ${response.status}.`);
  if (!response.ok || typeof answer.access_token !== 'string') {
    // Only the standard code is quoted, since a description may repeat the credentials.
    const code =
      typeof answer.error === 'string' && /^[a-z_]{1,40}$/.test(answer.error) ? ` ${answer.error}` : '';
    throw new DiagnosticError({
      code: 'oauth-login',
      message: `Client "${clientId}" got no token from ${endpoint}, which answered ${response.status}${code}.`,
      remedy: "Check the token URL, the client's id and secret, and the scope.",
    });
  }
  const seconds = Number(answer.expires_in) || ASSUMED_LIFETIME_SECONDS;
  return { value: answer.access_token, lifetimeMs: 1000 * seconds };
}
