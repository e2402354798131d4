import { once } from 'node:events';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, onTestFinished, test, vi } from 'vitest';
import { labelsFromRegistry, locateImage } from './image-labels.ts';

test.each([
  ['node', 'https://registry-1.docker.io/v2/library/node', 'latest'],
  ['docker.io/team/app:1.2', 'https://registry-1.docker.io/v2/team/app', '1.2'],
  ['registry.test:5000/a/b:1@sha256:ff', 'https://registry.test:5000/v2/a/b', 'sha256:ff'],
  ['localhost:5000/app', 'http://localhost:5000/v2/app', 'latest'],
])('%s is found in its registry', (image, repository, reference) => {
  expect(locateImage(image)).toEqual({ repository, reference });
});

const LOGIN = Buffer.from('puller:secret').toString('base64');
const CONTENT: Record<string, object> = {
  '/v2/team/app/manifests/1': {
    manifests: [
      { digest: 'sha256:attestation', platform: { os: 'unknown' } },
      { digest: 'sha256:linux', platform: { os: 'linux' } },
    ],
  },
  '/v2/team/app/manifests/sha256:linux': { config: { digest: 'sha256:config' } },
  '/v2/team/app/blobs/sha256:config': { config: { Labels: { team: 'data' } } },
};

test.each(['Basic', 'Bearer'])(
  'labels are read from a registry that asks for %s credentials',
  async (scheme) => {
    const server = createServer(({ url = '', headers }, response) => {
      const hasLogin = headers.authorization === `Basic ${LOGIN}`;
      if (url === '/token?scope=repository%3Ateam%2Fapp%3Apull' && hasLogin)
        return response.end('{"token":"granted"}');
      if (scheme === 'Basic' ? hasLogin : headers.authorization === 'Bearer granted')
        return response
          .writeHead(CONTENT[url] ? 200 : 404)
          .end(JSON.stringify(CONTENT[url] ?? { errors: [] }));
      const challenge = `${scheme} realm="http://${headers.host}/token",scope="repository:team/app:pull"`;
      return response.writeHead(401, { 'www-authenticate': challenge }).end('{"errors":[]}');
    });
    await once(server.listen(0, '127.0.0.1'), 'listening');
    const host = `127.0.0.1:${(server.address() as AddressInfo).port}`;
    const directory = mkdtempSync(join(tmpdir(), 'millrace-'));
    vi.stubEnv('DOCKER_CONFIG', directory);
    onTestFinished(() => {
      vi.unstubAllEnvs();
      server.close().closeAllConnections();
      rmSync(directory, { recursive: true });
    });
    const labels = (tag: string) =>
      labelsFromRegistry(`${host}/team/app:${tag}`, new AbortController().signal);

    expect(await labels('1')).toBeUndefined();
    writeFileSync(join(directory, 'config.json'), JSON.stringify({ auths: { [host]: { auth: LOGIN } } }));
    expect(await labels('1')).toEqual({ team: 'data' });
    expect(await labels('2')).toBeUndefined();
  },
);
