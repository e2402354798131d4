import type { FastifyReply } from 'fastify';

/** SCDF's clients accept JSON, and take a log or a manifest for a JSON string. Others get it as it is. */
export function sendText(reply: FastifyReply, text: string): FastifyReply {
  return reply.request.headers.accept?.includes('json')
    ? reply.type('application/json; charset=utf-8').send(JSON.stringify(text))
    : reply.type('text/plain; charset=utf-8').send(text);
}
