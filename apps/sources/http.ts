import { once } from 'node:events';
import { createServer, type IncomingMessage, type ServerResponse } from 'node:http';
import * as z from 'zod';
import { listenOnStart, originFilter } from '../../sdk/kit/listening/index.ts';
import { defineSource, describeError, failureKind, option, type SourceRun } from '../../sdk/index.ts';
import { canDecodeContent, decodeContent } from '../../connectors/http/index.ts';
import { answersCors, corsOptions, credentialsNeedOrigins } from './http/cors.ts';
import { IdempotencyKeys } from './http/idempotency.ts';
import { isJsonLines, linesOf, TooManyLinesError } from './http/json-lines.ts';
import { createRequestReader, pathMatcher, STANDARD_HEADERS } from './http/request-message.ts';

const MEGABYTE = 1024 * 1024;
/** The most memory for the bodies of all requests that are being read or are waiting for the broker. */
const MAX_HELD_BYTES = 64 * MEGABYTE;
const MAX_CONNECTIONS = 10_000;
/** After this long without the broker's confirmation, the sender is told to try again. */
const CONFIRM_TIMEOUT_MS = 15_000;
const CLOSE_GRACE_MS = 500;
const CODINGS = 'gzip, deflate, br';

function refuse(
  response: ServerResponse,
  status: number,
  reason: string,
  headers: Record<string, string> = {},
): void {
  if (response.headersSent) return;
  response.writeHead(status, { 'content-type': 'text/plain; charset=utf-8', ...headers }).end(`${reason}\n`);
}

function askToRetry(response: ServerResponse, reason: string): void {
  refuse(response, 503, reason, { 'retry-after': '1' });
}

const isTooLarge = (error: unknown): boolean =>
  error instanceof Error &&
  (error instanceof TooManyLinesError || error.name === 'RecordRefusedError' || isTooLarge(error.cause));

export default defineSource({
  name: 'http',
  description:
    'Takes each POST or GET as a message, or as many if it holds JSON Lines, and answers 202 once the broker durably holds them.',
  prefixes: ['http.supplier', 'http'],
  listens: 'http',
  stateful: true,
  disposableState: true,
  exactlyOnce: true,
  springOptions: {
    fixed: {
      'http.enable-security': 'false',
      'http.enable-csrf': 'false',
      'server.ssl.enabled': 'false',
    },
    refused: { 'server.ssl.*': 'Put a proxy that speaks TLS in front of it.' },
  },
  example: 'http --path-pattern=/orders | log',
  options: z
    .object({
      port: option
        .port()
        .optional()
        .meta({ names: ['server.port'] })
        .describe('Port to listen on. A free one by default.'),
      pathPattern: z
        .string()
        .default('/')
        .describe('Path to accept. `*` stands for one segment and `**` for any.'),
      mappedRequestHeaders: z
        .array(z.string())
        .default([STANDARD_HEADERS])
        .describe(
          'Request headers to keep, by name or `*` pattern. Authorization and Cookie must be named in full.',
        ),
      jsonLines: z
        .boolean()
        .default(true)
        .describe(
          'Send a message for each line of a body of type `application/x-ndjson` or `application/jsonl`.',
        ),
      ...corsOptions,
      maxSize: option
        .size()
        .default(8 * MEGABYTE)
        .meta({ names: ['spring.codec.max-in-memory-size'] })
        .describe('The largest body, once decompressed. A larger one is answered with 413.'),
      idempotencyWindow: option
        .duration()
        .default(24 * 3_600_000)
        .describe(
          'For how long a request is not sent again if its Idempotency-Key, URL, body, Authorization and non-standard mapped headers are the same. With 0, the header is ignored.',
        ),
    })
    .refine(...credentialsNeedOrigins),
  create({ pathPattern, mappedRequestHeaders, jsonLines, maxSize, idempotencyWindow, ...cors }, context) {
    const isAllowed = originFilter(cors.allowedOrigins);
    const keys = new IdempotencyKeys(idempotencyWindow, context);
    const matchesPath = pathMatcher(pathPattern);
    const toMessage = createRequestReader(mappedRequestHeaders);
    const tooLarge = `The body is over the limit of ${maxSize} bytes. Send less, or raise --max-size.`;
    const unconfirmed = new Map<ServerResponse, number>();
    let onAllConfirmed: (() => void) | undefined;
    let heldBytes = 0;
    let run: SourceRun | undefined;

    const whyNotNow = () => {
      if (!run || run.signal.aborted) return 'The source is paused or stopping.';
      return heldBytes > MAX_HELD_BYTES + maxSize ? 'Too many requests are waiting.' : run.pressure();
    };

    const publish = async (request: IncomingMessage, response: ServerResponse, body: Buffer) => {
      const reason = whyNotNow();
      if (reason) return askToRetry(response, reason);
      unconfirmed.set(response, Date.now());
      try {
        const hasLines =
          jsonLines && request.method === 'POST' && isJsonLines(request.headers['content-type']);
        const message = toMessage(request, body, hasLines);
        const lines = hasLines ? linesOf(message, run!) : undefined;
        if (lines?.messages.length !== 0) await keys.send(request, message, run!, lines);
        if (!response.headersSent) response.writeHead(202, { 'content-length': 0 }).end();
      } catch (error) {
        if (failureKind(error) !== 'permanent')
          return askToRetry(response, 'The broker did not take the message.');
        refuse(response, isTooLarge(error) ? 413 : 422, describeError(error));
      } finally {
        unconfirmed.delete(response);
        if (unconfirmed.size === 0) onAllConfirmed?.();
      }
    };

    const read = (request: IncomingMessage, response: ServerResponse) => {
      const chunks: Buffer[] = [];
      let size = 0;
      let isClosed = false;
      /** Returns false once the request is answered or its sender has left. */
      const take = (chunk: Buffer) => {
        if (response.headersSent || isClosed) return false;
        chunks.push(chunk);
        size += chunk.length;
        heldBytes += chunk.length;
        if (size > maxSize) refuse(response, 413, tooLarge);
        else if (heldBytes > MAX_HELD_BYTES + maxSize) askToRetry(response, 'Too many requests are waiting.');
        return !response.headersSent;
      };
      const finish = () => {
        if (!response.headersSent && !isClosed)
          void publish(request, response, chunks.length === 1 ? chunks[0]! : Buffer.concat(chunks));
      };
      const inflate = async (compressed: Buffer[], encoding: string) => {
        heldBytes -= size;
        size = 0;
        for await (const chunk of decodeContent(compressed, encoding)) if (!take(chunk)) return;
        finish();
      };
      request.on('data', take);
      request.on('end', () => {
        const encoding = request.headers['content-encoding'];
        if (!encoding || response.headersSent || isClosed) return finish();
        inflate(chunks.splice(0), encoding).catch((error: unknown) =>
          refuse(response, 400, describeError(error)),
        );
      });
      response.on('close', () => {
        isClosed = true;
        heldBytes -= size;
        chunks.length = 0;
      });
    };

    const server = createServer({ keepAliveTimeout: 65_000 }, (request, response) => {
      if (run?.signal.aborted) response.shouldKeepAlive = false;
      if (!matchesPath(request.url ?? ''))
        return refuse(response, 404, `This source listens at ${pathPattern}.`);
      if (!isAllowed(request))
        return refuse(response, 403, "This web page's origin is not among the --allowed-origins.");
      if (answersCors(request, response, cors)) return;
      if (request.method !== 'POST' && request.method !== 'GET') {
        return refuse(response, 405, 'Use POST or GET.', { allow: 'GET, POST' });
      }
      if (Number(request.headers['content-length']) > maxSize) return refuse(response, 413, tooLarge);
      if (request.headers['content-encoding'] && !canDecodeContent(request.headers['content-encoding']))
        return refuse(response, 415, `Compress the body with one of: ${CODINGS}.`, {
          'accept-encoding': CODINGS,
        });
      read(request, response);
    });
    server.maxConnections = MAX_CONNECTIONS;
    listenOnStart(server, context);

    const timeouts = setInterval(() => {
      for (const [response, since] of unconfirmed) {
        if (Date.now() - since < CONFIRM_TIMEOUT_MS) break;
        askToRetry(response, 'The broker has not confirmed the message. It may still arrive.');
      }
    }, CONFIRM_TIMEOUT_MS / 3);
    context.onClose(async () => {
      clearInterval(timeouts);
      const deadline = setTimeout(() => server.closeAllConnections(), CLOSE_GRACE_MS);
      await new Promise((resolve) => server.close(resolve));
      clearTimeout(deadline);
    });

    return async (current) => {
      run = current;
      await once(current.signal, 'abort');
      while (unconfirmed.size > 0) await new Promise<void>((resolve) => (onAllConfirmed = resolve));
    };
  },
});
