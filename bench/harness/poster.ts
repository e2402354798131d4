// A light HTTP client: prepared requests on kept-alive sockets. Unlike wrk it sends an exact number of known
// bodies, so the sink can verify them.
import { connect } from 'node:net';
import type { Source } from './contest.ts';

const ACCEPTED = /^HTTP\/1\.1 20[02] /;
const TIMEOUT_MS = 60_000;

/** Sends requests one after another. An accepted one is answered with no body. */
function converse(port: number, nextRequest: () => Buffer | undefined): Promise<void> {
  return new Promise((resolve, reject) => {
    const buffer = Buffer.allocUnsafe(4096);
    let answer = '';
    const sendNext = () => {
      const request = nextRequest();
      if (request) return void socket.write(request);
      resolve();
      socket.destroy();
    };
    const callback = (length: number) => {
      answer += buffer.toString('latin1', 0, length);
      if (!answer.includes('\r\n\r\n')) return true;
      if (ACCEPTED.test(answer)) sendNext();
      else socket.destroy(new Error(`A request was answered with ${answer}`));
      answer = '';
      return true;
    };
    const socket = connect({ port, host: '127.0.0.1', noDelay: true, onread: { buffer, callback } }, sendNext)
      .setTimeout(TIMEOUT_MS, () => socket.destroy())
      .on('error', reject)
      .on('close', () => reject(new Error('A request got no answer.')));
  });
}

export function httpSource(port: number, connections: number): Source {
  let requests: Buffer[] = [];
  return {
    async load({ messages }) {
      requests = messages.map(({ payload, key, headers }) => {
        const all = {
          Host: `127.0.0.1:${port}`,
          'Content-Type': 'application/json',
          'Content-Length': Buffer.byteLength(payload),
          ...(key && { key }),
          ...headers,
        };
        const head = Object.entries(all).map(([name, value]) => `${name}: ${value}\r\n`);
        return Buffer.from(`POST / HTTP/1.1\r\n${head.join('')}\r\n${payload}`);
      });
    },
    send(count) {
      let sent = 0;
      const nextRequest = () => (sent < count ? requests[sent++ % requests.length] : undefined);
      return Promise.all(Array.from({ length: connections }, () => converse(port, nextRequest)));
    },
  };
}
