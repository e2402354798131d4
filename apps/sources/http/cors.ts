// What a browser needs to hear before it lets a page of an allowed origin send a request, or see the answer.
import type { IncomingMessage, ServerResponse } from 'node:http';
import * as z from 'zod';
import { allowedOriginsOption } from '../../../sdk/kit/listening/index.ts';

const springNames = (name: string) => ({ names: [`http.supplier.cors.${name}`, `http.cors.${name}`] });

export const corsOptions = {
  allowedOrigins: allowedOriginsOption
    .meta(springNames('allowed-origins'))
    .describe(
      'The origins whose web pages may send requests, such as `https://shop.example`, or `*` for all.',
    ),
  allowedHeaders: z
    .array(z.string())
    .default(['*'])
    .meta(springNames('allowed-headers'))
    .describe('The request headers that those pages may set.'),
  allowCredentials: z
    .boolean()
    .default(false)
    .meta(springNames('allow-credentials'))
    .describe("Let those pages send the browser's cookies and logins."),
};

type CorsOptions = z.output<z.ZodObject<typeof corsOptions>>;

export const credentialsNeedOrigins = [
  ({ allowCredentials, allowedOrigins }: CorsOptions) => !allowCredentials || !allowedOrigins.includes('*'),
  '--allow-credentials needs --allowed-origins to name each origin, in place of *',
] as const;

/** For a request whose origin is allowed. Returns whether it was a preflight, which has then been answered. */
export function answersCors(
  { headers, method }: IncomingMessage,
  response: ServerResponse,
  { allowedHeaders, allowCredentials }: CorsOptions,
): boolean {
  if (headers.origin === undefined) return false;
  response.setHeader('access-control-allow-origin', headers.origin).setHeader('vary', 'origin');
  if (allowCredentials) response.setHeader('access-control-allow-credentials', 'true');
  if (method !== 'OPTIONS') return false;
  const asked = headers['access-control-request-headers']?.split(',').map((name) => name.trim()) ?? [];
  const granted = asked.filter((name) =>
    allowedHeaders.some((allowed) => allowed === '*' || allowed.toLowerCase() === name.toLowerCase()),
  );
  response.setHeader('access-control-allow-headers', granted.join(', '));
  response.writeHead(204, { 'access-control-allow-methods': 'GET, POST' }).end();
  return true;
}
