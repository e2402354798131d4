import { expect, test } from 'vitest';
import { checkContainerApp } from '../container.ts';
import { containerSettings } from './settings.ts';

const ALLOWED = ['/srv/out/', '/srv/in:ro', 'cache'];
const mounts = (volumes: string) => containerSettings({ 'docker.volumes': volumes }, ALLOWED).mounts;

test('mounts what the server allows', () => {
  expect(mounts('/srv/out:/out/, /srv/in/:/in:ro,cache:/cache')).toEqual([
    { Type: 'bind', Source: '/srv/out', Target: '/out', ReadOnly: false },
    { Type: 'bind', Source: '/srv/in', Target: '/in', ReadOnly: true },
    { Type: 'volume', Source: 'cache', Target: '/cache', ReadOnly: false },
  ]);
});

test.each(['/srv:/x', '/srv/out/below:/x', '/srv/out/../other:/x', '/srv/outer:/x', 'millrace_server:/x'])(
  'refuses to mount %s',
  (volumes) => expect(() => mounts(volumes)).toThrow('which the server does not allow'),
);

test.each([
  [{ 'docker.volumes': '/srv/in:/in' }, 'for writing'],
  [{ 'docker.volumes': '/srv/out' }, 'has "/srv/out"'],
  [{ 'docker.privileged': 'true' }, 'no deployer property'],
  [{ 'docker.user': '0:0' }, 'docker.user'],
  [{ 'docker.ports': '0.0.0.0:80:80' }, 'docker.ports'],
  [{ 'docker.env.MILLRACE_APP_MODULE': '/x' }, 'does not name a variable'],
  [{ cpu: 'many' }, 'cpu'],
])('refuses %o', (properties, message) => {
  expect(() => containerSettings(properties, ALLOWED)).toThrow(message);
});

test('refuses the embedded broker, with the remedy', () => {
  const app = { name: 'log', type: 'sink', version: '1', uri: 'builtin:sink/log' } as const;
  expect(() => checkContainerApp('docker', app, 'embedded:/data')).toThrow(
    expect.objectContaining({ remedy: expect.stringContaining('--broker kafka://') }),
  );
});
