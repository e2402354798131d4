import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { CACHE_DIRECTORY, runLocked } from '../../test/services/rigs/install.ts';
import { freePort, portIsOpen, startProcess } from '../../test/services/rigs/process.ts';
import type { Contestant } from '../harness/contest.ts';
import { httpSource } from '../harness/poster.ts';
import type { Defer } from '../harness/scope.ts';
import { uniqueName } from '../harness/server.ts';
import type { BrokerBench } from '../harness/suite.ts';
import { bareStage } from './bare.ts';

export const BENTHOS = 'Benthos';
/** Its collector runs less often so, which makes it faster and larger. */
export const BENTHOS_ENV = { GOGC: '400' };

const BUILD = `
  command -v go || { echo "Install Go, which builds Benthos." >&2; exit 1; }
  go build -C "$1" -buildvcs=false -trimpath -o "$2" .`;

/** Builds Benthos if need be, and gives the command that runs this configuration. */
export async function benthosCommand(directory: string, config: object): Promise<[string, string[]]> {
  const [program, file] = [join(CACHE_DIRECTORY, 'benthos-peer'), join(directory, `${uniqueName()}.yaml`)];
  await runLocked('benthos-peer', BUILD, [join(import.meta.dirname, '..', 'peers', 'benthos'), program]);
  writeFileSync(
    file,
    JSON.stringify({ http: { enabled: false }, logger: { level: 'WARN' }, metrics: { none: {} }, ...config }),
  );
  return [program, [file]];
}

export async function benthosIngest(
  bench: BrokerBench,
  defer: Defer,
  connections: number,
): Promise<Contestant> {
  const [destination, port] = [uniqueName(), await freePort()];
  const command = await benthosCommand(bench.directory, {
    input: { http_server: { address: `127.0.0.1:${port}`, path: '/', timeout: '60s' } },
    output: { confirmed: { url: bench.broker.url, destination } },
  });
  const sink = await bareStage(bench, defer, { input: destination });
  const benthos = startProcess(...command, { env: BENTHOS_ENV });
  defer(() => benthos.stop('SIGKILL'));
  await benthos.waitUntil(() => portIsOpen(port));
  return {
    name: BENTHOS,
    pids: [benthos.pid, sink.pid],
    source: httpSource(port, connections),
    sinks: [sink.remote],
    warmUp: 0,
  };
}
