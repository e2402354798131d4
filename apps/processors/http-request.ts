import * as z from 'zod';
import {
  defineProcessor,
  JSON_CONTENT_TYPE,
  Message,
  option,
  PermanentError,
  stringifyJson,
  UnavailableError,
  VERBATIM,
} from '../../sdk/index.ts';
import {
  compileRootExpression,
  fieldSetter,
  toJson,
  withTypedPayload,
} from '../../sdk/kit/expressions/index.ts';
import {
  BodyTooLargeError,
  HttpClient,
  type HttpResponse,
  RetryLaterError,
} from '../../connectors/http/index.ts';
import { strictText } from '../../formats/text/index.ts';
import { requestMaker, requestOptions } from './http-request/request.ts';

const OUTAGE_STATUSES = new Set([408, 429, 502, 503, 504]);
const MAX_RETRY_AFTER_OF_CHOSEN_HOST_MS = 60_000;
const BYTES = 'application/octet-stream';

export default defineProcessor({
  name: 'http-request',
  aliases: ['httpclient'],
  description:
    'Makes an HTTP request for each message, and passes the answer on. An answer other than 2xx is an error.',
  prefixes: ['http.request', 'httpclient'],
  example: `http | http-request --url-expression="'http://localhost:8080/users/' + payload" | log`,
  options: z
    .object({
      ...requestOptions,
      expectedResponseType: z
        .enum(['java.lang.String', 'byte[]', 'java.util.Map'])
        .default('java.lang.String')
        .describe('Whether the body is text, bytes or JSON.'),
      replyExpression: z
        .string()
        .min(1)
        .meta({ syntax: 'expression', ownRoot: true })
        .default('body')
        .describe("Gives the new payload, from the answer's body, statusCode and headers."),
      into: option
        .fieldPath()
        .optional()
        .describe(
          'Keep the JSON payload, and put the answer at this path, such as `customer` or `order.rates`.',
        ),
      timeout: option
        .duration()
        .min(1)
        .max(2 ** 31 - 1)
        .default(30_000)
        .describe('How long to wait for a connection, and then for the whole answer.'),
      maxResponseSize: option
        .size()
        .default(4 * 1024 * 1024)
        .meta({ names: ['http.request.maximum-buffer-size', 'spring.codec.max-in-memory-size'] })
        .describe(
          'The largest answer, once decompressed. A message that gets a larger one is dead-lettered.',
        ),
    })
    .refine(({ url, urlExpression }) => !url !== !urlExpression, 'give either --url or --url-expression'),
  create(
    { expectedResponseType, replyExpression, into, timeout, maxResponseSize, ...options },
    { stream, stageId, onClose },
  ) {
    const { make, hasFixedHost } = requestMaker(options, timeout, `${stream}.${stageId}`);
    const reply = replyExpression === 'body' ? undefined : compileRootExpression(replyExpression);
    const setAnswer = into === undefined ? undefined : fieldSetter(into);
    // Where messages choose the host, one that names a dead or busy host must not hold up the others for ever.
    const Outage = hasFixedHost ? UnavailableError : Error;
    const client = new HttpClient({
      connectTimeoutMs: timeout,
      maxRetryAfterMs: hasFixedHost ? undefined : MAX_RETRY_AFTER_OF_CHOSEN_HOST_MS,
    });
    onClose(() => client.close());

    const refusalOf = async (response: HttpResponse) => {
      const { status, url } = response;
      const excerpt = (await response.excerpt()).trim();
      const detail =
        status < 400 ? `it redirects to ${response.header('location')?.split('?', 1)[0]}` : excerpt;
      const Failure = OUTAGE_STATUSES.has(status) ? Outage : status < 500 ? PermanentError : Error;
      return new Failure(`${url.origin} answered ${status}${detail ? `: ${detail}` : '.'}`);
    };

    const toOutput = (message: Message, response: HttpResponse, body: Buffer) => {
      const given = response.header('content-type');
      const answer = new Message(body, { contentType: given ?? 'text/plain' });
      const isBytes = expectedResponseType === 'byte[]';
      const isJson = expectedResponseType === 'java.util.Map';
      const evaluate = (content: unknown) =>
        reply!.typed({
          body: content,
          statusCode: response.status,
          statusCodeValue: response.status,
          headers: anyCase(response.headers),
        });
      if (setAnswer) {
        const hasJson = isJson || given?.includes('json');
        const content =
          body.length === 0 ? null : isBytes ? body : hasJson ? answer.json(VERBATIM) : textOfAnswer(answer);
        return setAnswer(message, reply ? toJson(evaluate(content)) : stringifyJson(content));
      }
      if (isJson) answer.json();
      if (!reply && isBytes) return message.with({ payload: body, headers: { contentType: given ?? BYTES } });
      if (!reply) {
        const contentType = isJson || given?.includes('json') ? JSON_CONTENT_TYPE : 'text/plain';
        return message.with({ payload: textOfAnswer(answer), headers: { contentType } });
      }
      const value = evaluate(isBytes ? body : isJson ? answer.json(VERBATIM) : textOfAnswer(answer));
      if (value === null || value === undefined)
        throw new PermanentError(`${replyExpression} gave null. Add a fallback with ?:.`);
      const contentType = value instanceof Uint8Array ? BYTES : JSON_CONTENT_TYPE;
      return withTypedPayload(message.with({ headers: { contentType } }), value);
    };

    return async (message) => {
      // A payload that cannot take the answer must fail before the request has any effect.
      setAnswer?.(message, 'null');
      try {
        const response = await client.request(make(message));
        if (!response.ok) throw await refusalOf(response);
        return toOutput(message, response, await response.bytes(maxResponseSize));
      } catch (error) {
        if (error instanceof BodyTooLargeError)
          throw new PermanentError(
            `The answer is over the limit of ${maxResponseSize} bytes. Raise --max-response-size.`,
          );
        const isOutage = error instanceof UnavailableError && !(error instanceof RetryLaterError);
        throw isOutage ? new Outage(error.message) : error;
      }
    };
  },
});

function textOfAnswer(answer: Message): string {
  try {
    return strictText(answer);
  } catch {
    throw new PermanentError(
      `The answer is not valid text of the type ${answer.contentType}. To pass it on as it is, set --expected-response-type=byte[].`,
    );
  }
}

/** The headers as Spring gives them to an expression: each is a list, and its name may be in any letter case. */
function anyCase(headers: HttpResponse['headers']): Record<string, unknown[]> {
  const lists = Object.fromEntries(Object.entries(headers).map(([name, value]) => [name, [value].flat()]));
  const own = (name: string | symbol) => (typeof name === 'string' ? name.toLowerCase() : name);
  return new Proxy(lists, {
    get: (target, name) =>
      Reflect.get(target, Object.hasOwn(target, own(name)) ? own(name) : name) as unknown,
    getOwnPropertyDescriptor: (target, name) => Reflect.getOwnPropertyDescriptor(target, own(name)),
  });
}
