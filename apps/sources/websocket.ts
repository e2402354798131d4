import * as z from 'zod';
import { DEFAULT_HEADERS } from '../../sdk/kit/messages/index.ts';
import { defineSource, Message, option } from '../../sdk/index.ts';
import { Inbox } from '../../sdk/kit/listening/index.ts';
import { allowedOriginsOption, pathOption, serveWebSockets } from '../../sdk/kit/websocket/index.ts';

const BINARY_HEADERS = { contentType: 'application/octet-stream' };

export default defineSource({
  name: 'websocket',
  description: 'Accepts WebSocket clients, and takes what they send as messages.',
  prefixes: ['websocket.supplier', 'websocket'],
  listens: 'http',
  springOptions: { fixed: { 'websocket.supplier.sock-js.enable': 'false' } },
  example: 'websocket --port=8080 --path=/events | log',
  options: z.object({
    port: option
      .port()
      .optional()
      .meta({ names: ['server.port'] })
      .describe('Port to listen on. A free one by default.'),
    path: pathOption,
    allowedOrigins: allowedOriginsOption,
    maxSize: option
      .size()
      .min(1)
      .default(1024 * 1024)
      .describe('The largest message. A larger one closes its connection with code 1009.'),
  }),
  async create(options, context) {
    const inbox = new Inbox(context);
    const server = await serveWebSockets(options, context, (client) => {
      const pauseIfFull = () => {
        if (!inbox.isFull || client.isPaused) return;
        client.pause();
        void inbox.whenNotFull().then(() => client.resume());
      };
      client.on('message', (data: Buffer, isBinary) => {
        inbox.put(new Message(data, isBinary ? BINARY_HEADERS : DEFAULT_HEADERS));
        pauseIfFull();
      });
      client.on('error', ({ message }) => inbox.discard(`a WebSocket message: ${message}`));
      pauseIfFull();
    });
    context.onClose(() => inbox.drain(server.close(), server.disconnectAll));
    return inbox.handler;
  },
});
