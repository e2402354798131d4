// The peer runs in this process too, and does the same work for both sides.
import { once } from 'node:events';
import { createServer as createHttpServer } from 'node:http';
import { type AddressInfo, connect, createServer, type Server } from 'node:net';
import { Agent } from 'undici';
import { WebSocket, WebSocketServer } from 'ws';
import httpRequest from '../../apps/processors/http-request.ts';
import { writeTo } from '../../apps/shared/write-to.ts';
import tcpSink from '../../apps/sinks/tcp.ts';
import websocketSink from '../../apps/sinks/websocket.ts';
import syslog from '../../apps/sources/syslog.ts';
import tcp from '../../apps/sources/tcp.ts';
import websocket from '../../apps/sources/websocket.ts';
import type { StreamApp } from '../../sdk/define.ts';
import type { TestOptions } from '../../sdk/testing.ts';
import { until, whileRunning } from './messaging/timing.ts';
import { batchesOf, orders, rateOf, sinkRate } from './storage/timing.ts';

const host = '127.0.0.1';

async function serving<T>(server: Server, use: (port: number) => Promise<T>): Promise<T> {
  await once(server.listen(0, host), 'listening');
  return use((server.address() as AddressInfo).port).finally(() => server.close());
}

function lineSource(
  app: StreamApp,
  options: TestOptions,
  linesOf: () => string[],
  read: (line: string) => unknown,
) {
  const run = async () => {
    const lines = linesOf();
    const wire = Buffer.from(`${lines.join('\n')}\n`);
    const send = (port: number) =>
      rateOf(lines.length, () => once(connect(port, host).resume().end(wire), 'close'));
    const server = createServer((socket) => {
      let rest = '';
      socket.setEncoding('utf8').on('data', (text: string) => {
        const parts = (rest + text).split('\n');
        rest = parts.pop()!;
        parts.forEach(read);
      });
    });
    return {
      millrace: await whileRunning(app, { ...options, port: 0 }, ({ port }) => send(port)),
      bare: await serving(server, send),
    };
  };
  return { app: `${app.name} source`, run };
}

async function withClient<T>(port: number, use: (client: WebSocket) => Promise<T>): Promise<T> {
  const client = new WebSocket(`ws://${host}:${port}/websocket`);
  await once(client, 'open');
  return use(client).finally(() => client.terminate());
}

function webSocketServer(onClient: (client: WebSocket) => void): Server {
  const server = createHttpServer();
  new WebSocketServer({ server }).on('connection', onClient);
  return server;
}

function sendAll(client: WebSocket, payloads: string[]): void {
  for (const payload of payloads) client.send(payload);
}

const SYSLOG = /^<(\d+)>(.{15}) (\S+) (\w+)(.*)/;

export const cases = [
  lineSource(tcp, { decoder: 'LF' }, () => orders(500_000), String),
  lineSource(
    syslog,
    {},
    () => orders(200_000).map((order) => `<14>Oct 11 22:14:15 web shop: ${order}`),
    (line) => JSON.stringify(SYSLOG.exec(line)!.slice(1)),
  ),
  {
    app: 'tcp sink',
    run: () =>
      serving(
        createServer((socket) => socket.resume()),
        async (port) => {
          const payloads = orders(500_000);
          const socket = connect(port, host);
          const bare = await rateOf(payloads.length, async () => {
            for (const batch of batchesOf(payloads, 5000)) await writeTo(socket, `${batch.join('\r\n')}\r\n`);
          }).finally(() => socket.end());
          return { millrace: await sinkRate(tcpSink, { host, port }, payloads), bare };
        },
      ),
  },
  {
    app: 'websocket source',
    async run() {
      const payloads = orders(60_000);
      const send = (port: number, arrived: () => number) =>
        withClient(port, (client) =>
          rateOf(payloads.length, () => {
            sendAll(client, payloads);
            return until(() => arrived() >= payloads.length);
          }),
        );
      let read = 0;
      const server = webSocketServer((client) => client.on('message', () => read++));
      return {
        bare: await serving(server, (port) => send(port, () => read)),
        millrace: await whileRunning(websocket, {}, ({ port, outputs }) => send(port, () => outputs.length)),
      };
    },
  },
  {
    app: 'websocket sink',
    async run() {
      const payloads = orders(60_000);
      const receive = (port: number, begin: () => unknown) =>
        withClient(port, (client) => {
          let read = 0;
          client.on('message', () => read++);
          return rateOf(payloads.length, () => Promise.all([begin(), until(() => read >= payloads.length)]));
        });
      let peer: WebSocket;
      const server = webSocketServer((client) => (peer = client));
      return {
        bare: await serving(server, (port) => receive(port, () => sendAll(peer, payloads))),
        millrace: await whileRunning(websocketSink, { port: 0 }, ({ port, send }) =>
          receive(port, () => send(payloads)),
        ),
      };
    },
  },
  {
    app: 'http-request',
    run: () =>
      serving(
        createHttpServer((request, response) => request.pipe(response)),
        async (port) => {
          const [origin, payloads, agent] = [`http://${host}:${port}`, orders(20_000), new Agent()];
          const loop = async () => {
            for (const body of payloads)
              await (await agent.request({ origin, path: '/', method: 'POST', body })).body.text();
          };
          await loop();
          const bare = await rateOf(payloads.length, loop).finally(() => agent.close());
          return {
            millrace: await sinkRate(
              httpRequest,
              { urlExpression: `'${origin}'`, httpMethod: 'POST' },
              payloads,
            ),
            bare,
          };
        },
      ),
  },
];
