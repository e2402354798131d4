import { Readable } from 'node:stream';
import type { FastifyReply } from 'fastify';
import type { ServerContext } from '../context.ts';
import { explain } from './errors.ts';

/** Keeps proxies, and Node's own fetch, from closing a quiet stream. */
const KEEP_ALIVE_MS = 15_000;

/**
 * Answers with server-sent events, each a value as JSON. They are pulled only as fast as the client reads. The
 * signal aborts when it leaves or the server stops. A failure is sent as a last event named `error`.
 */
export function sendEvents(
  reply: FastifyReply,
  { closing }: Pick<ServerContext, 'closing'>,
  source: (signal: AbortSignal) => AsyncIterable<unknown>,
): FastifyReply {
  const ended = new AbortController();
  const end = () => ended.abort();

  async function* frames() {
    yield ': open\n\n';
    try {
      for await (const event of source(ended.signal)) yield `data: ${JSON.stringify(event)}\n\n`;
    } catch (error) {
      if (!ended.signal.aborted)
        yield `event: error\ndata: ${JSON.stringify(explain(error, reply.request))}\n\n`;
    }
  }

  if (closing.aborted || reply.raw.destroyed) end();
  closing.addEventListener('abort', end, { signal: ended.signal });
  reply.raw.once('close', end);
  const keepAlive = setInterval(() => {
    if (ended.signal.aborted || reply.raw.writableEnded) clearInterval(keepAlive);
    else if (!reply.raw.writableNeedDrain) reply.raw.write(':\n\n');
  }, KEEP_ALIVE_MS).unref();
  return reply
    .headers({ 'content-type': 'text/event-stream', 'x-accel-buffering': 'no', connection: 'close' })
    .send(Readable.from(frames(), { highWaterMark: 1 }));
}
