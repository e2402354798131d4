import { randomBytes } from 'node:crypto';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { pathToFileURL } from 'node:url';
import { build } from 'esbuild';
import { type Client, createClient, type StreamInfo } from '../../client/index.ts';
import { Http } from '../../client/http.ts';
import { distPath } from '../../runtime/modules/installation.ts';
import {
  freePort,
  removeDirectory,
  startProcess,
  temporaryDirectory,
} from '../../test/services/rigs/process.ts';
import type { Defer } from './scope.ts';

const DEPLOY_TIMEOUT_MS = 120_000;
const PROBES = { source: 'source', count: 'processor', sink: 'sink' } as const;

export const uniqueName = () => `b${randomBytes(4).toString('hex')}`;

export interface MillraceServer {
  pid: number;
  dataDirectory: string;
  client: Client;
  get(path: string): Promise<unknown>;
  /** Makes `bench-source`, `bench-count` and `bench-sink` known. */
  registerProbes(): Promise<void>;
  /** Creates a stream that is destroyed, with its data, when the scope ends. */
  create(defer: Defer, definition: string): Promise<string>;
  running(name: string): Promise<StreamInfo>;
  deploy(defer: Defer, definition: string, properties?: Record<string, string>): Promise<StreamInfo>;
}

/** Fused stages share one. */
export const pidsOf = ({ stages }: StreamInfo) => [
  ...new Set(stages.flatMap(({ instances }) => instances.map(({ attributes }) => Number(attributes.pid)))),
];

/** Bundles a probe against the built package, as a user's app would be. */
async function registerProbe(client: Client, directory: string, name: keyof typeof PROBES): Promise<void> {
  const outfile = join(directory, `${name}.mjs`);
  await build({
    entryPoints: [join(import.meta.dirname, '..', 'probes', `${name}.ts`)],
    outfile,
    bundle: true,
    format: 'esm',
    platform: 'node',
    plugins: [
      {
        name: 'sdk',
        setup: (plugin) =>
          plugin.onResolve({ filter: /runtime\/index\.ts$/ }, () => ({ path: 'millrace', external: true })),
      },
    ],
  });
  await client.apps.register({ type: PROBES[name], name: `bench-${name}`, uri: pathToFileURL(outfile).href });
}

/** The built server in a process of its own, at its defaults. */
export async function startMillrace(defer: Defer, brokerUrl?: string): Promise<MillraceServer> {
  const directory = temporaryDirectory('bench-server');
  defer(() => removeDirectory(directory));
  const dataDirectory = join(directory, 'data');
  const [port, token] = [await freePort(), randomBytes(16).toString('hex')];
  const server = startProcess(
    process.execPath,
    [distPath('cli', 'main.js'), 'server', `--port=${port}`, `--data-dir=${dataDirectory}`],
    { env: { MILLRACE_TOKEN: token, MILLRACE_BROKER: brokerUrl ?? '' } },
  );
  defer(() => server.stop('SIGTERM', 90_000));
  const address = { url: `http://127.0.0.1:${port}`, token };
  const client = createClient(address);
  await server.waitUntil(() => client.about());

  let probes: Promise<unknown> | undefined;
  const millrace: MillraceServer = {
    pid: server.pid,
    dataDirectory,
    client,
    get: (path) => new Http(address).json('GET', path),
    async registerProbes() {
      await (probes ??= Promise.all([
        registerProbe(client, directory, 'source'),
        registerProbe(client, directory, 'count'),
        registerProbe(client, directory, 'sink'),
      ]));
    },
    async create(deferInScope, definition) {
      const name = uniqueName();
      await client.streams.create({ name, definition });
      deferInScope(() => client.streams.destroy(name, { removeData: true }));
      return name;
    },
    async running(name) {
      for (const deadline = Date.now() + DEPLOY_TIMEOUT_MS; ; await sleep(100)) {
        const info = await client.streams.info(name);
        if (info.settled && info.status === 'deployed') return info;
        if (info.settled || Date.now() > deadline)
          throw new Error(`${info.definition}: ${info.statusDescription}`);
      }
    },
    async deploy(deferInScope, definition, properties) {
      const name = await millrace.create(deferInScope, definition);
      await client.streams.deploy(name, properties);
      return millrace.running(name);
    },
  };
  return millrace;
}
