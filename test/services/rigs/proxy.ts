import { once } from 'node:events';
import { type AddressInfo, connect, createServer, type Socket } from 'node:net';

export interface Proxy {
  port: number;
  /** Drops every open connection. New ones are still served. */
  cut(): void;
  /** Drops the clients' ends only, so that the service notices nothing until the returned function is called. */
  strand(): () => void;
  /** Cuts, and resets each new connection until `accept`. */
  refuse(): void;
  /** Keeps connections open but passes nothing on, like a network that drops packets, until `accept`. */
  freeze(): void;
  accept(): void;
  stop(): Promise<void>;
}

/** A TCP proxy on loopback, to put a faulty network between a client and a service. */
export async function startProxy(target: { port: number; host?: string }, port = 0): Promise<Proxy> {
  const sockets = new Set<Socket>();
  const serviceOf = new WeakMap<Socket, Socket>();
  const stranded = new WeakSet<Socket>();
  let state: 'accepting' | 'refusing' | 'frozen' = 'accepting';

  function forward(from: Socket, to: Socket): void {
    sockets.add(from);
    from.on('data', (chunk) => stranded.has(from) || to.write(chunk) || from.pause());
    to.on('drain', () => state === 'frozen' || from.resume());
    from.on('error', () => stranded.has(to) || to.destroy());
    from.on('close', () => {
      sockets.delete(from);
      if (!stranded.has(to)) to.end();
    });
    if (state === 'frozen') from.pause();
  }

  const server = createServer({ noDelay: true }, (client) => {
    if (state === 'refusing') return void client.resetAndDestroy();
    const service = connect({ host: target.host ?? '127.0.0.1', port: target.port, noDelay: true });
    serviceOf.set(client, service);
    forward(client, service);
    forward(service, client);
  });
  await once(server.listen(port, '127.0.0.1'), 'listening');

  const cut = () => sockets.forEach((socket) => socket.destroy());
  return {
    port: (server.address() as AddressInfo).port,
    cut,
    strand() {
      const services = [...sockets].flatMap((socket) => serviceOf.get(socket) ?? []);
      for (const service of services) stranded.add(service);
      for (const socket of sockets) if (serviceOf.has(socket)) socket.destroy();
      return () => services.forEach((service) => service.destroy());
    },
    refuse() {
      state = 'refusing';
      cut();
    },
    freeze() {
      state = 'frozen';
      sockets.forEach((socket) => socket.pause());
    },
    accept() {
      state = 'accepting';
      sockets.forEach((socket) => socket.resume());
    },
    async stop() {
      cut();
      await new Promise((resolve) => server.close(resolve));
    },
  };
}
