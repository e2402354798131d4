// Builds the HTTP request for a message.
import { hash } from 'node:crypto';
import * as z from 'zod';
import {
  JSON_CONTENT_TYPE,
  type Message,
  messageExpression,
  messageText,
  option,
  PermanentError,
} from '../../../sdk/index.ts';
import { messageTyped, messageUrl, toJson, toText } from '../../../sdk/kit/expressions/index.ts';
import { parseExpression } from '../../../dsl/index.ts';
import type { HttpRequest } from '../../../connectors/http/index.ts';
import { valueOrExpression } from '../../../sdk/kit/sinks/index.ts';
import { urlGuard } from './url-guard.ts';

const METHODS = ['GET', 'HEAD', 'POST', 'PUT', 'PATCH', 'DELETE', 'OPTIONS'] as const;
const HEADER_NAME = /^[\w!#$%&'*+.^`|~-]+$/;
const HEADER_VALUE = /^[\t\x20-\x7e\x80-\xff]*$/;
/** These describe one connection or transfer, so they are dropped when an expression copies another request's. */
const CONNECTION_HEADERS =
  /^(?:connection|content-length|transfer-encoding|keep-alive|upgrade|expect|te|accept-encoding)$/;
const IDEMPOTENCY_KEY = 'idempotency-key';

/** A source may give its messages any text as an id. */
const headerSafe = (id: string) => (/^[!-~]{1,255}$/.test(id) ? id : hash('sha256', id));

export const requestOptions = {
  urlExpression: option
    .expression()
    .optional()
    .describe('Gives the URL. If the expression has the host as literal text, a message cannot change it.'),
  encodeUrl: z
    .boolean()
    .default(true)
    .describe('Percent-encode the values that --url-expression puts after a literal `/` or `?` of the path.'),
  url: z
    .url({ protocol: /^https?$/ })
    .optional()
    .describe('A fixed URL, in place of --url-expression.'),
  httpMethodExpression: option.expression().optional().describe('Gives the method.'),
  httpMethod: z.enum(METHODS).default('GET').describe('The method, without --http-method-expression.'),
  bodyExpression: option
    .expression()
    .optional()
    .describe('Gives the body. By default the payload, and none with GET and HEAD.'),
  body: z.string().optional().describe('A fixed body, in place of --body-expression.'),
  headersExpression: option
    .expression()
    .optional()
    .describe(
      "Gives a map of headers. The message's own headers are not sent. Idempotency-Key is its id with @stream.label added, unless this map gives another or null.",
    ),
};

type RequestHeaders = Record<string, string | string[]>;

function headerAdder(expression: string): (message: Message, into: RequestHeaders) => void {
  const evaluate = messageExpression(expression);
  // A message may choose the names only if the expression is not a literal map. It must not set `Host` then.
  const hasLiteralNames = parseExpression(expression).kind === 'map';
  return (message, into) => {
    const given = evaluate(message) ?? {};
    if (typeof given !== 'object' || Array.isArray(given) || given instanceof Uint8Array)
      throw new PermanentError("--headers-expression must give a map, such as {'Accept': 'text/plain'}.");
    for (const [spelled, value] of Object.entries(given)) {
      const name = spelled.toLowerCase();
      if (value === null && name === IDEMPOTENCY_KEY) delete into[name];
      if (value === null || CONNECTION_HEADERS.test(name) || (name === 'host' && !hasLiteralNames)) continue;
      const values = [value].flat().map((each) => toText(each));
      if (!HEADER_NAME.test(name) || !values.every((each) => HEADER_VALUE.test(each)))
        throw new PermanentError(
          `Header ${JSON.stringify(spelled.slice(0, 100))} holds a line break or another character that HTTP forbids.`,
        );
      into[name] = values.length === 1 ? values[0]! : values;
    }
  };
}

/** `stage` is part of each Idempotency-Key, since a message has the same id in every stage and tap that it passes. */
export function requestMaker(
  options: z.output<z.ZodObject<typeof requestOptions>>,
  timeoutMs: number,
  stage: string,
) {
  const { urlExpression, bodyExpression, headersExpression } = options;
  const guard = urlExpression ? urlGuard(urlExpression) : undefined;
  const urlOf = urlExpression ? (options.encodeUrl ? messageUrl : messageText)(urlExpression) : undefined;
  const fixed = options.url ? new URL(options.url) : undefined;
  const methodOf = valueOrExpression(options.httpMethod, options.httpMethodExpression);
  const evaluateBody = bodyExpression ? messageTyped(bodyExpression) : undefined;
  const addHeaders = headersExpression ? headerAdder(headersExpression) : undefined;

  const bodyOf = (message: Message, method: string): [HttpRequest['body'], string?] => {
    if (!evaluateBody && options.body === undefined)
      return method === 'GET' || method === 'HEAD' ? [undefined] : [message.bytes(), message.contentType];
    const value = evaluateBody ? evaluateBody(message) : options.body;
    if (value === null || value === undefined) return [undefined];
    if (value instanceof Uint8Array) return [value, 'application/octet-stream'];
    if (typeof value !== 'string') return [toJson(value), JSON_CONTENT_TYPE];
    return [value, /^\s*[[{]/.test(value) ? JSON_CONTENT_TYPE : 'text/plain;charset=UTF-8'];
  };

  let last: { text: string; url: URL } | undefined;
  const checkedUrl = (text: string) => {
    if (last?.text !== text) last = { text, url: guard!.check(text) };
    return last.url;
  };

  const make = (message: Message): HttpRequest => {
    const url = fixed ?? checkedUrl(urlOf!(message));
    const method = methodOf(message).toUpperCase();
    if (!(METHODS as readonly string[]).includes(method))
      throw new PermanentError(`The method must be one of ${METHODS.join(', ')}.`);
    const [body, contentType] = bodyOf(message, method);
    const headers: RequestHeaders = {};
    if (contentType) {
      if (!HEADER_VALUE.test(contentType))
        throw new PermanentError('The content type holds a character that HTTP forbids.');
      headers['content-type'] = contentType;
    }
    if (message.id) headers[IDEMPOTENCY_KEY] = headerSafe(`${message.id}@${stage}`);
    addHeaders?.(message, headers);
    return { url, method, headers, body, timeoutMs };
  };
  return { make, hasFixedHost: guard?.hasFixedHost ?? true };
}
