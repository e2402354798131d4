import { createServer } from 'node:http';
import type { Socket } from 'node:net';
import type { WebSocket } from 'ws';
import * as z from 'zod';
import type { AppContext } from '../../define.ts';
import { listenOnStart } from '../listening/listen.ts';
import { originFilter } from '../listening/origins.ts';
import { KEEP_ALIVE } from '../listening/frame-server.ts';

const MAX_CONNECTIONS = 1024;
const GOING_AWAY = 1001;

/** The option `--path` of a WebSocket server. */
export const pathOption = z
  .string()
  .startsWith('/')
  .default('/websocket')
  .describe('The path at which clients connect.');

interface Settings {
  port?: number;
  path: string;
  allowedOrigins: string[];
  maxSize: number;
}

/**
 * Accepts WebSocket clients once the instance is active. A web page may connect only from one of
 * `allowedOrigins`, and a message over `maxSize` bytes closes its connection.
 *
 * @example
 * ```ts
 * import type { AppContext } from 'millrace';
 * import { serveWebSockets } from 'millrace/kit/websocket';
 *
 * async function greet(context: AppContext): Promise<void> {
 *   const settings = { path: '/hello', allowedOrigins: [], maxSize: 1024 };
 *   const server = await serveWebSockets(settings, context, (client) => client.send('hello'));
 *   context.onClose(() => server.close());
 * }
 * ```
 */
export async function serveWebSockets(
  { port, path, allowedOrigins, maxSize }: Settings,
  context: AppContext,
  onClient: (client: WebSocket, socket: Socket) => void,
) {
  const { WebSocketServer } = await import('ws');
  const isAllowed = originFilter(allowedOrigins);
  const upgrades = new WebSocketServer({
    noServer: true,
    path,
    maxPayload: maxSize,
    verifyClient: ({ req }, answer) =>
      answer(isAllowed(req), 403, 'This origin is not among the --allowed-origins.'),
  });
  const server = createServer(KEEP_ALIVE, (_, response) =>
    response.writeHead(426).end(`Open a WebSocket at ${path}.\n`),
  );
  server.maxConnections = MAX_CONNECTIONS;
  server.on('upgrade', (request, socket, head) =>
    upgrades.handleUpgrade(request, socket, head, (client) => onClient(client, socket as Socket)),
  );
  listenOnStart(server, context, port || undefined);

  return {
    /** Asks the clients to leave, and resolves once they have. */
    close(): Promise<unknown> {
      for (const client of upgrades.clients) client.close(GOING_AWAY);
      return new Promise((resolve) => server.close(resolve));
    },
    disconnectAll(this: void): void {
      server.closeAllConnections();
      for (const client of upgrades.clients) client.terminate();
    },
  };
}
