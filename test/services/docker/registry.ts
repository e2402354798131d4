// A private image registry on loopback, with just the part of the protocol that a pull uses.
import { createHash, randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { readFileSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { onTestFinished } from 'vitest';
import { docker } from '../rigs/docker.ts';
import { run, temporaryDirectory } from '../rigs/process.ts';

export const LOGIN = Buffer.from('puller:pass:word').toString('base64');
const MANIFEST_TYPE = 'application/vnd.docker.distribution.manifest.v2+json';

const digestOf = (bytes: Buffer) => `sha256:${createHash('sha256').update(bytes).digest('hex')}`;

/** Serves `app:1`, which is a local image with one more layer. Half of that layer waits for `release`. */
export async function startRegistry(base: string) {
  const directory = temporaryDirectory('registry');
  writeFileSync(join(directory, 'noise'), randomBytes(2_000_000));
  await run('tar', ['-cf', 'layer.tar', 'noise'], { cwd: directory });
  const tar = readFileSync(join(directory, 'layer.tar'));
  const layer = gzipSync(tar);
  const [{ Config, RootFS, Architecture }] = JSON.parse(await docker('image', 'inspect', base));
  const rootfs = { type: 'layers', diff_ids: [...RootFS.Layers, digestOf(tar)] };
  const config = Buffer.from(
    JSON.stringify({ architecture: Architecture, os: 'linux', config: Config, rootfs }),
  );
  await docker('save', '-o', join(directory, 'base.tar'), base);
  await run('tar', ['-xf', 'base.tar'], { cwd: directory });
  const [{ Layers }] = JSON.parse(readFileSync(join(directory, 'manifest.json'), 'utf8'));
  const layers: Buffer[] = [...Layers.map((file: string) => readFileSync(join(directory, file))), layer];
  const described = (mediaType: string, bytes: Buffer) => ({
    mediaType,
    size: bytes.length,
    digest: digestOf(bytes),
  });
  const manifest = Buffer.from(
    JSON.stringify({
      schemaVersion: 2,
      mediaType: MANIFEST_TYPE,
      config: described('application/vnd.docker.container.image.v1+json', config),
      layers: layers.map((bytes) => described('application/vnd.docker.image.rootfs.diff.tar.gzip', bytes)),
    }),
  );
  const paths = new Map([
    ['/v2/', Buffer.from('{}')],
    ['/v2/app/manifests/1', manifest],
    [`/v2/app/manifests/${digestOf(manifest)}`, manifest],
    ...[config, ...layers].map((bytes) => [`/v2/app/blobs/${digestOf(bytes)}`, bytes] as const),
  ]);

  let release!: () => void;
  const released = new Promise<void>((resolve) => (release = resolve));
  const server = createServer((request, response) => {
    const refuse = (status: number, code: string, message: string) =>
      response
        .writeHead(status, { 'www-authenticate': 'Basic realm="rig"', 'content-type': 'application/json' })
        .end(JSON.stringify({ errors: [{ code, message }] }));
    if (request.headers.authorization !== `Basic ${LOGIN}`)
      return refuse(401, 'UNAUTHORIZED', 'authentication required');
    const body = paths.get(request.url!);
    if (!body) return refuse(404, 'MANIFEST_UNKNOWN', 'manifest unknown');
    const type = body === manifest ? MANIFEST_TYPE : 'application/octet-stream';
    response.writeHead(200, {
      'content-type': type,
      'content-length': body.length,
      'docker-content-digest': digestOf(body),
    });
    if (body !== layer) return response.end(body);
    response.write(body.subarray(0, body.length / 2));
    return released.then(() => response.end(body.subarray(body.length / 2)));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => server.close().closeAllConnections());
  return { host: `127.0.0.1:${(server.address() as AddressInfo).port}`, release };
}
