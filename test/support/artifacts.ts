import { createHash } from 'node:crypto';
import { once } from 'node:events';
import { createServer, type RequestListener } from 'node:http';
import type { AddressInfo } from 'node:net';
import { zipSync } from 'fflate';
import { onTestFinished } from 'vitest';

export function zip(files: Record<string, string | Uint8Array>): Buffer {
  const entries = Object.entries(files).map(([name, content]) => [name, Buffer.from(content)]);
  return Buffer.from(zipSync(Object.fromEntries(entries)));
}

export const checksum = (algorithm: string, content: Uint8Array) =>
  createHash(algorithm).update(content).digest('hex');

export type Served = Record<string, string | Buffer | RequestListener>;

/** Serves `files` by path, on loopback, for the length of the current test. They may be changed meanwhile. */
export async function serveFiles(files: Served, credentials?: string) {
  const requests: { path: string; authorization?: string }[] = [];
  const expected = credentials && `Basic ${Buffer.from(credentials).toString('base64')}`;
  const server = createServer((request, response) => {
    const { authorization } = request.headers;
    const path = decodeURIComponent(request.url!);
    requests.push({ path, authorization });
    const file = files[path];
    if (expected && authorization !== expected) return response.writeHead(401).end();
    if (file === undefined) return response.writeHead(404).end();
    if (typeof file === 'function') return file(request, response);
    const etag = `"${checksum('sha1', Buffer.from(file))}"`;
    if (request.headers['if-none-match'] === etag) return response.writeHead(304).end();
    response.writeHead(200, { etag, 'content-length': Buffer.byteLength(file) }).end(file);
  }).listen(0, '127.0.0.1');
  await once(server, 'listening');
  const stop = () => server.close().closeAllConnections();
  onTestFinished(stop);
  return { url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`, files, requests, stop };
}
