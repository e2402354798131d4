import { pbkdf2Sync, randomBytes } from 'node:crypto';
import { mkdirSync, realpathSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { unprivileged } from './database.ts';
import { apt, CACHE_DIRECTORY, runLocked } from './install.ts';
import { installMaven } from './maven.ts';
import { freePorts, run, temporaryDirectory } from './process.ts';
import { type ServiceRig, startService } from './service.ts';

const VERSION = '8.19.4';
/** The server with its core modules, as Elastic publishes it for the tests of plugins. */
const ARTIFACT = `org.elasticsearch.distribution.integ-test-zip:elasticsearch:${VERSION}:zip`;
const FETCH =
  '[ -e "$2/.installed" ] || { mvn -B -q dependency:copy -Dartifact="$1" -DoutputDirectory="$2"; touch "$2/.installed"; }';
const [username, password] = ['rig', 'rig-password'];

export interface ElasticsearchRig extends ServiceRig {
  /** The app's options for it. */
  options: { uris: string; username: string; password: string };
  /** A body that is text is sent as it is. Resolves to the answer's JSON. */
  request(method: string, path: string, body?: unknown): Promise<unknown>;
}

async function unpack(directory: string): Promise<string> {
  await Promise.all([installMaven(), apt(['unzip'])]);
  const cache = join(CACHE_DIRECTORY, `elasticsearch-${VERSION}`);
  await runLocked('elasticsearch', FETCH, [ARTIFACT, cache]);
  // A copy, since the user that it runs as may not be able to read the cache.
  await run('unzip', ['-q', join(cache, `elasticsearch-${VERSION}.zip`), '-d', directory]);
  return join(directory, `elasticsearch-${VERSION}`);
}

/** One node, which needs an account. */
export async function startElasticsearch(): Promise<ElasticsearchRig> {
  const [directory, [port = 0, transport]] = [temporaryDirectory('elasticsearch'), await freePorts(2)];
  const home = await unpack(directory);
  const salt = randomBytes(32);
  const hash = [
    10_000,
    salt.toString('base64'),
    pbkdf2Sync(password, salt, 10_000, 32, 'sha512').toString('base64'),
  ];
  const settings = {
    'network.host': '127.0.0.1',
    'http.port': port,
    'transport.port': transport,
    'discovery.type': 'single-node',
    'cluster.routing.allocation.disk.threshold_enabled': false,
    'http.max_content_length': '8mb',
    'xpack.security.enabled': true,
  };
  writeFileSync(join(home, 'config', 'users'), `${username}:{PBKDF2}${hash.join('$')}\n`);
  writeFileSync(join(home, 'config', 'users_roles'), `superuser:${username}\n`);
  writeFileSync(join(home, 'config', 'elasticsearch.yml'), JSON.stringify(settings));
  const temporary = join(home, 'tmp');
  mkdirSync(temporary);
  const user = await unprivileged(directory);
  if (user.uid !== undefined) await run('chown', ['-R', `${user.uid}:${user.gid}`, home]);

  const uris = `http://127.0.0.1:${port}`;
  const headers = {
    'content-type': 'application/json',
    authorization: `Basic ${btoa(`${username}:${password}`)}`,
  };
  const request: ElasticsearchRig['request'] = async (method, path, given) => {
    const body = typeof given === 'string' ? given : JSON.stringify(given);
    const response = await fetch(`${uris}/${path}`, { method, headers, body });
    if (response.ok) return response.json();
    throw new Error(`${response.status}: ${await response.text()}`);
  };
  const java = realpathSync((await run('sh', ['-c', 'command -v java'])).trim());
  const rig = await startService({
    ...user,
    port,
    directory,
    command: [join(home, 'bin', 'elasticsearch')],
    env: {
      ES_JAVA_HOME: dirname(dirname(java)),
      ES_TMPDIR: temporary,
      ES_JAVA_OPTS: '-Xms512m -Xmx512m -XX:TieredStopAtLevel=1 -XX:-AlwaysPreTouch',
    },
    ready: () => request('GET', '_cluster/health?wait_for_status=yellow'),
  });
  return { ...rig, options: { uris, username, password }, request };
}
