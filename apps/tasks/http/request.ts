// What the tasks that make an HTTP request share.
import * as z from 'zod';
import { option, PermanentError, sleep } from '../../../sdk/index.ts';
import {
  HttpClient,
  type HttpRequest,
  type HttpResponse,
  redactUrl,
} from '../../../connectors/http/index.ts';

/** 404 is among them because a file that is not there yet may still come. */
const WORTH_RETRYING = new Set([404, 408, 409, 423, 425, 429]);

export const requestOptions = {
  url: z
    .url({ protocol: /^https?$/, error: 'expected an http:// or https:// URL' })
    .meta({ encodedIf: 'encodeUrl' })
    .describe('Where to send the request.'),
  encodeUrl: z
    .boolean()
    .default(true)
    .describe('Percent-encode the values that are passed into --url after a literal `/` or `?` of the path.'),
  query: z
    .record(z.string(), z.string())
    .default({})
    .describe('Query parameters to encode and add to the URL, as --query.NAME=value.'),
  headers: z.record(z.string(), z.string()).default({}).describe('Request headers, as --headers.NAME=value.'),
};

export const timeLimit = (defaultMs: number) =>
  option
    .duration()
    .min(1)
    .max(2 ** 31 - 1)
    .default(defaultMs);

type Options = z.output<z.ZodObject<typeof requestOptions>> & Pick<HttpRequest, 'method' | 'body'>;

export function requestOf({ query, ...request }: Options): HttpRequest {
  const url = new URL(request.url);
  for (const [name, value] of Object.entries(query)) url.searchParams.append(name, value);
  return { ...request, url, followRedirects: true };
}

/** Sends the request again when the server asks for that with `Retry-After`, for at most `maxWaitMs` in all. */
export async function send(
  options: Options,
  limits: Pick<HttpRequest, 'signal' | 'timeoutMs' | 'idleTimeoutMs'>,
  maxWaitMs: number,
): Promise<HttpResponse> {
  const response = await new HttpClient().request({ ...requestOf(options), ...limits });
  const { retryAfterMs = Infinity } = response;
  if (retryAfterMs > maxWaitMs) return response;
  response.discard();
  await sleep(retryAfterMs, limits.signal);
  return send(options, limits, maxWaitMs - retryAfterMs);
}

/** Throws unless the status is 2xx. The error is permanent unless another attempt could succeed. */
export async function requireSuccess(response: HttpResponse, url: string): Promise<void> {
  const { ok, status } = response;
  if (ok) return;
  const detail = (await response.excerpt()).trim();
  const message = `${redactUrl(url)} answered ${status}${detail ? `: ${detail}` : '.'}`;
  throw status >= 500 || WORTH_RETRYING.has(status) ? new Error(message) : new PermanentError(message);
}
