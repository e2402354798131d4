import { once } from 'node:events';
import type { AddressInfo, Server } from 'node:net';

export const HOST = '127.0.0.1';

export async function serving<T>(server: Server, use: (port: number) => Promise<T>): Promise<T> {
  await once(server.listen(0, HOST), 'listening');
  return use((server.address() as AddressInfo).port).finally(() => server.close());
}
