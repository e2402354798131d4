import { unescape } from 'node:querystring';
import { maskUri } from '../../core/secrets.ts';

/**
 * Takes the user and the password out of a URL, and gives the `Authorization` header that they stand for.
 *
 * @example
 * ```ts
 * import { withoutCredentials } from 'millrace/connectors/http';
 *
 * const { url, headers } = withoutCredentials('https://ada:secret@example.com/');
 * ```
 */
export function withoutCredentials(given: string | URL): { url: URL; headers?: Record<string, string> } {
  const url = typeof given === 'string' ? new URL(given) : given;
  if (!url.username && !url.password) return { url };
  const pair = Buffer.from(`${unescape(url.username)}:${unescape(url.password)}`).toString('base64');
  const bare = Object.assign(new URL(url), { username: '', password: '' });
  return { url: bare, headers: { authorization: `Basic ${pair}` } };
}

/**
 * A URL for a log or an error: with its user, password and query masked, since any of them may be a credential.
 *
 * @example
 * ```ts
 * import { redactUrl } from 'millrace/connectors/http';
 *
 * redactUrl('https://ada:secret@example.com/a?key=1'); // 'https://******@example.com/a?******'
 * ```
 */
export function redactUrl(url: string | URL): string {
  return maskUri(String(url));
}
