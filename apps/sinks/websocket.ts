import { isUtf8 } from 'node:buffer';
import type { Socket } from 'node:net';
import type { WebSocket } from 'ws';
import * as z from 'zod';
import { defineSink, option, UnavailableError } from '../../sdk/index.ts';
import { allowedOriginsOption, pathOption, serveWebSockets } from '../../sdk/kit/websocket/index.ts';

/** What clients send is ignored, so little is allowed. */
const MAX_INCOMING_BYTES = 64 * 1024;
const CLOSE_GRACE_MS = 1000;
const TEXT = { binary: false };
const BINARY = { binary: true };

/** Resolves to whether the client has read the payloads. They are followed by a ping, which it answers only then. */
function deliver(client: WebSocket, socket: Socket, payloads: Buffer[], timeoutMs: number): Promise<boolean> {
  return new Promise((resolve) => {
    const token = crypto.randomUUID();
    const deadline = setTimeout(() => client.terminate(), timeoutMs);
    const settle = (hasRead: boolean) => {
      clearTimeout(deadline);
      client.off('pong', onPong).off('close', onClose);
      resolve(hasRead);
    };
    const onPong = (data: Buffer) => String(data) === token && settle(true);
    const onClose = () => settle(false);
    client.on('pong', onPong).on('close', onClose);
    socket.cork();
    for (const payload of payloads) client.send(payload, isUtf8(payload) ? TEXT : BINARY);
    client.ping(token);
    socket.uncork();
  });
}

export default defineSink({
  name: 'websocket',
  description:
    'Accepts WebSocket clients, and sends each payload to all that are connected: as text, unless it is not UTF-8.',
  prefixes: ['websocket.consumer', 'websocket'],
  listens: 'http',
  springOptions: {
    ignored: [
      'websocket.consumer.threads',
      'websocket.threads',
      'websocket.consumer.log-level',
      'websocket.log-level',
    ],
    fixed: { 'websocket.consumer.ssl': 'false', 'websocket.ssl': 'false' },
  },
  example: 'time | websocket --port=9292',
  options: z.object({
    port: option.port().default(9292).describe('Port to listen on.'),
    path: pathOption,
    allowedOrigins: allowedOriginsOption,
    waitForClient: z
      .boolean()
      .default(true)
      .describe(
        'Hold the stream back until a client has read each message. With false, messages are discarded while no client is connected.',
      ),
    clientTimeout: option
      .duration()
      .min(1)
      .max(2 ** 31 - 1)
      .default(10_000)
      .describe(
        'A client that takes longer than this to read a batch is disconnected, so that it cannot stall the others.',
      ),
  }),
  async create({ waitForClient, clientTimeout, ...options }, context) {
    const clients = new Map<WebSocket, Socket>();
    const server = await serveWebSockets(
      { ...options, maxSize: MAX_INCOMING_BYTES },
      context,
      (client, socket) => {
        clients.set(client, socket);
        client.on('close', () => clients.delete(client)).on('error', () => client.terminate());
      },
    );
    context.onClose(async () => {
      const deadline = setTimeout(server.disconnectAll, CLOSE_GRACE_MS);
      await server.close();
      clearTimeout(deadline);
    });

    return async (messages) => {
      const payloads = messages.map((message) => message.bytes());
      const outcomes = [...clients].map(([client, socket]) =>
        deliver(client, socket, payloads, clientTimeout),
      );
      if ((await Promise.all(outcomes)).includes(true)) return;
      if (waitForClient) throw new UnavailableError(`No WebSocket client is reading at ${options.path}.`);
      context.count('discarded', messages.length);
    };
  },
});
