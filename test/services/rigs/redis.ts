import { apt } from './install.ts';
import { freePort, run, temporaryDirectory } from './process.ts';
import { type ServiceRig, startService } from './service.ts';

export const REDIS_PASSWORD = 'rig-password';

/** Debian's Redis, which answers a write once it is on disk. */
export async function startRedis(): Promise<ServiceRig> {
  await apt(['redis-server']);
  const [directory, port] = [temporaryDirectory('redis'), await freePort()];
  const settings = {
    bind: '127.0.0.1',
    port,
    dir: directory,
    requirepass: REDIS_PASSWORD,
    save: '',
    appendonly: 'yes',
    appendfsync: 'always',
  };
  return startService({
    port,
    directory,
    command: [
      'redis-server',
      ...Object.entries(settings).flatMap(([name, value]) => [`--${name}`, String(value)]),
    ],
    ready: async () =>
      (
        await run('redis-cli', ['-p', String(port), 'ping'], { env: { REDISCLI_AUTH: REDIS_PASSWORD } })
      ).includes('PONG'),
  });
}
