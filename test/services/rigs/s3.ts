import { rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { AwsClient } from 'aws4fetch';
import { conda } from './install.ts';
import { freePorts, temporaryDirectory } from './process.ts';
import { type ServiceRig, startService } from './service.ts';

const [accessKey, secretKey] = ['rig-key', 'rig-secret'];
const PORTS = ['s3', 'master', 'volume', 'filer'].flatMap((part) => [`${part}.port`, `${part}.port.grpc`]);

export interface S3Rig extends ServiceRig {
  /** The apps' options for it. */
  options: { endpoint: string; accessKey: string; secretKey: string };
  /** A signed request for `bucket/key`, which is not yet encoded. */
  request(method: string, path: string, body?: string | Buffer, query?: string): Promise<Response>;
  createBucket(): Promise<string>;
}

/** SeaweedFS, which checks each request's signature. */
export async function startS3(): Promise<S3Rig> {
  const weed = join(await conda('seaweedfs'), 'bin', 'weed');
  const [directory, ports] = [temporaryDirectory('s3'), await freePorts(PORTS.length)];
  const endpoint = `http://127.0.0.1:${ports[0]}`;
  const client = new AwsClient({
    accessKeyId: accessKey,
    secretAccessKey: secretKey,
    service: 's3',
    retries: 0,
  });
  const request: S3Rig['request'] = (method, path, body, query = '') =>
    client.fetch(`${endpoint}/${path.split('/').map(encodeURIComponent).join('/')}${query}`, {
      method,
      body,
    });
  const identity = {
    name: 'rig',
    credentials: [{ accessKey, secretKey }],
    actions: ['Admin', 'Read', 'Write', 'List'],
  };
  writeFileSync(join(directory, 'accounts.json'), JSON.stringify({ identities: [identity] }));
  const flags = {
    ...Object.fromEntries(PORTS.map((name, at) => [name, ports[at]])),
    dir: directory,
    ip: '127.0.0.1',
    'ip.bind': '127.0.0.1',
    'master.telemetry': false,
    'master.raftHashicorp': true,
    'master.electionTimeout': '500ms',
    'master.volumeSizeLimitMB': 256,
    'volume.max': 200,
    'volume.minFreeSpace': '0',
    s3: true,
    's3.port.iceberg': 0,
    's3.config': join(directory, 'accounts.json'),
  };
  const rig = await startService({
    port: ports[0]!,
    directory,
    cwd: directory,
    // Each bucket would otherwise get seven volumes.
    env: { WEED_MASTER_VOLUME_GROWTH_COPY_1: '1' },
    command: [weed, 'server', ...Object.entries(flags).map(([name, value]) => `-${name}=${value}`)],
    ready: () =>
      request('PUT', 'ready').then(async () => (await request('PUT', 'ready/ready', 'x'.repeat(4096))).ok),
  });
  let buckets = 0;
  return {
    ...rig,
    options: { endpoint, accessKey, secretKey },
    request,
    async createBucket() {
      const name = `test${++buckets}`;
      await request('PUT', name);
      // A bucket's first object makes its volume, and writes that come meanwhile may fail.
      const first = await request('PUT', `${name}/first`, 'x');
      if (!first.ok) throw new Error(`SeaweedFS cannot write to a new bucket: ${await first.text()}`);
      await request('DELETE', `${name}/first`);
      return name;
    },
    async stop() {
      await rig.stop();
      // It puts these in /tmp, whatever it is told.
      for (const port of ports)
        for (const part of ['s3', 'filer', 's3-grpc', 'filer-grpc', 'master-grpc', 'volume-grpc'])
          rmSync(`/tmp/seaweedfs-${part}-${port}.sock`, { force: true });
    },
  };
}
