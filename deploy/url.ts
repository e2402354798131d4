import { isIPv6 } from 'node:net';

/** How this machine reaches what listens on that address. */
export function urlOf(scheme: string, host: string, port: number): string {
  const address = host === '0.0.0.0' || host === '::' ? '127.0.0.1' : host;
  return `${scheme}://${isIPv6(address) ? `[${address}]` : address}:${port}`;
}
