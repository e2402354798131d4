// Any web page that the user opens can send requests to a port of this machine. This tells which of them to serve.
import type { IncomingMessage } from 'node:http';
import { isIP } from 'node:net';
import * as z from 'zod';

const LOOPBACK = /^(localhost|[^:]+\.localhost|(::ffff:)?127(\.\d+){3}|::1|\[::1])(:\d+)?$/i;

/** The option `--allowed-origins` of a server that a browser can reach. By default no web page may use it. */
export const allowedOriginsOption = z
  .array(z.string())
  .default([])
  .describe('The origins whose web pages may connect, such as `https://shop.example`, or `*` for all.');

/**
 * Some client libraries give the address that they call as their origin. No page is served from there. A host name
 * does not count, since its owner can point it at this machine after serving a page.
 */
function isOwnOrigin(origin: string, host: string | undefined): boolean {
  const url = URL.parse(origin);
  if (!url || url.host !== host) return false;
  return url.hostname === 'localhost' || isIP(url.hostname.replace(/^\[|]$/g, '')) > 0;
}

/** A page's GET, such as for an image or a link, has no Origin. */
function isGetOfPage({ method, headers, socket }: IncomingMessage): boolean {
  if (method !== 'GET') return false;
  const site = headers['sec-fetch-site'];
  if (site) return site === 'cross-site' || site === 'same-site';
  // Without TLS, a browser sends that header only to loopback names, and not to others that lead here too.
  const isBrowser = headers['user-agent']?.startsWith('Mozilla/') === true;
  return isBrowser && LOOPBACK.test(socket.localAddress ?? '') && !LOOPBACK.test(headers.host ?? '');
}

/**
 * Gives the test of whether a request may be served: it is not from a web page, or its page is of one of these origins.
 *
 * @example
 * ```ts
 * import { createServer } from 'node:http';
 * import { originFilter } from 'millrace/kit/listening';
 *
 * const isAllowed = originFilter(['https://shop.example']);
 * const server = createServer((request, response) => response.writeHead(isAllowed(request) ? 204 : 403).end());
 * ```
 */
export function originFilter(origins: readonly string[]): (request: IncomingMessage) => boolean {
  // As a browser writes them: in lower case, with no default port and no slash at the end.
  const allowed = new Set(origins.map((each) => (/^https?:/i.test(each) && URL.parse(each)?.origin) || each));
  if (allowed.has('*')) return () => true;
  return (request) => {
    const { origin, host, referer = '' } = request.headers;
    if (origin !== undefined) return allowed.has(origin) || isOwnOrigin(origin, host);
    return !isGetOfPage(request) || allowed.has(URL.parse(referer)?.origin ?? '');
  };
}
