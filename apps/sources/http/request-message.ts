// Turns an HTTP request into a message.
import type { IncomingMessage } from 'node:http';
import { type Headers, type HeaderValue, JSON_CONTENT_TYPE, Message } from '../../../sdk/index.ts';
import { wildcardMatcher } from '../../../sdk/kit/messages/index.ts';
import { strictText } from '../../../formats/text/index.ts';

export const STANDARD_HEADERS = 'HTTP_REQUEST_HEADERS';

const STANDARD =
  'accept accept-* cache-control content-language date from host if-* origin pragma range referer user-agent via warning'.split(
    ' ',
  );
/** These describe the transfer and not the payload. The content type is forwarded as `contentType`. */
const NEVER = new Set(
  'connection content-encoding content-length content-type expect keep-alive te transfer-encoding upgrade'.split(
    ' ',
  ),
);
/** Forwarded only when named in full, so that `*` cannot leak them. */
const CREDENTIALS = new Set(['authorization', 'proxy-authorization', 'cookie']);
const MAX_KNOWN_NAMES = 200;
const TRACING = new Set(['traceparent', 'tracestate']);

const isStandard = wildcardMatcher([...STANDARD, ...TRACING]);

/** What tells two requests apart besides their URL and body. Standard headers may change when one is repeated. */
export function identityOf(request: IncomingMessage, { headers }: Message): string {
  const mapped = Object.entries(headers).filter(
    ([name]) => name !== 'http_requestUrl' && !isStandard(name.toLowerCase()),
  );
  return JSON.stringify([
    request.headers.authorization,
    mapped.sort(([one], [other]) => (one < other ? -1 : 1)),
  ]);
}

/** Gives the name under which a request header is forwarded: as the option spells it, in lower case, or null. */
function headerMapper(patterns: readonly string[]): (name: string) => string | null {
  const spelled = new Map(patterns.map((pattern) => [pattern.toLowerCase(), pattern]));
  const matches = wildcardMatcher(
    patterns.flatMap((pattern) => (pattern === STANDARD_HEADERS ? STANDARD : pattern)),
  );
  const nameFor = (name: string) => {
    if (NEVER.has(name)) return null;
    return (
      spelled.get(name) ?? (TRACING.has(name) || (matches(name) && !CREDENTIALS.has(name)) ? name : null)
    );
  };
  const known = new Map<string, string | null>();
  return (name) => {
    let as = known.get(name);
    if (as === undefined) {
      if (known.size === MAX_KNOWN_NAMES) known.clear();
      known.set(name, (as = nameFor(name)));
    }
    return as;
  };
}

/** Unlike `URLSearchParams`, this knows other character sets, and throws on bytes that are not valid text. */
function parseForm(encoded: string, contentType: string): string[][] {
  const decode = (part: string) => {
    const bytes = part
      .replaceAll('+', ' ')
      .replace(/%([\da-f]{2})/gi, (_, hex: string) => String.fromCharCode(parseInt(hex, 16)));
    return /^[ -~]*$/.test(bytes)
      ? bytes
      : strictText(new Message(Buffer.from(bytes, 'latin1'), { contentType }));
  };
  return encoded.split('&').flatMap((pair) => (pair ? [pair.split(/=(.*)/s, 2).map(decode)] : []));
}

function parametersAsJson(pairs: string[][]): string {
  const lists = new Map<string, string[]>();
  for (const [name = '', value = ''] of pairs) {
    const list = lists.get(name);
    if (list) list.push(value);
    else lists.set(name, [value]);
  }
  return JSON.stringify(Object.fromEntries(lists));
}

function isSame(ours: Headers, theirs: Headers): boolean {
  for (const name in ours) if (ours[name] !== theirs[name]) return false;
  for (const name in theirs) if (ours[name] === undefined) return false;
  return true;
}

/** Gives the function that converts requests. It throws a `PermanentError` for a query or form that is not text. */
export function createRequestReader(
  patterns: readonly string[],
): (request: IncomingMessage, body: Buffer, mayBeEmpty: boolean) => Message {
  const mapped = headerMapper(patterns);
  let lastHeaders: Headers = {};
  let lastAddress = { host: '', path: '', url: 'http://' };

  const headersOf = ({ headers: given, method = '', url: path = '' }: IncomingMessage): Headers => {
    const headers: Record<string, HeaderValue> = {};
    for (const name in given) {
      const as = mapped(name);
      if (as !== null) headers[as] = given[name]!;
    }
    const { host = 'localhost' } = given;
    if (host !== lastAddress.host || path !== lastAddress.path)
      lastAddress = { host, path, url: `http://${host}${path}` };
    headers.contentType = given['content-type'] ?? JSON_CONTENT_TYPE;
    headers.http_requestMethod = method;
    headers.http_requestUrl = lastAddress.url;
    // Messages that share one headers object are packed with one copy of it.
    return isSame(headers, lastHeaders) ? lastHeaders : (lastHeaders = headers);
  };

  return (request, body, mayBeEmpty) => {
    const message = new Message(body, headersOf(request));
    const isForm = /^application\/x-www-form-urlencoded/i.test(message.contentType);
    if (request.method === 'POST' && (body.length > 0 || mayBeEmpty) && !isForm) return message;
    const query = /\?(.*)/.exec(request.url ?? '')?.[1] ?? '';
    const payload = parametersAsJson([
      ...parseForm(query, 'text/plain'),
      ...(isForm ? parseForm(body.toString('latin1'), message.contentType) : []),
    ]);
    return message.with({ payload, headers: { contentType: JSON_CONTENT_TYPE } });
  };
}

/** Spring's path patterns: `*` and `{name}` stand for one segment, `**` for any number. */
export function pathMatcher(pattern: string): (url: string) => boolean {
  const source = pattern
    .replace(/^\/?/, '/')
    .replace(/\/$/, '')
    .replace(/\/\*\*|\{\w+\}|\*|[^\w/]/g, (token) => {
      if (token === '/**') return '(?:/[^?]*)?';
      return token === '*' || token.length > 1 ? '[^/?]*' : `\\${token}`;
    });
  const matcher = new RegExp(`^${source}/?(?:\\?|$)`);
  return (url) => matcher.test(url);
}
