import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { userInfo } from 'node:os';
import { join } from 'node:path';
import { apt } from './install.ts';
import { freePort, portIsOpen, run, temporaryDirectory } from './process.ts';
import { type ServiceRig, startService } from './service.ts';

export interface SftpRig extends ServiceRig {
  /** The apps' options for it. It serves this machine's files, as the current user. */
  options: { host: string; port: number; username: string; privateKey: string; hostKey: string };
  /** As they stand in their `.pub` files. */
  hostKeys: { ed25519: string; ecdsa: string };
}

/** Debian's OpenSSH. `refused` names requests that it shall not offer, such as `posix-rename`. */
export async function startSftp(refused: string[] = []): Promise<SftpRig> {
  await apt(['openssh-server']);
  if (process.getuid?.() === 0) mkdirSync('/run/sshd', { recursive: true });
  const [directory, port] = [temporaryDirectory('sftp'), await freePort()];
  const createKey = async (name: string, type: string) => {
    await run('ssh-keygen', ['-q', '-t', type, '-N', '', '-C', '', '-f', join(directory, name)]);
    return readFileSync(join(directory, `${name}.pub`), 'utf8').trim();
  };
  const hostKeys = {
    ed25519: await createKey('ed25519', 'ed25519'),
    ecdsa: await createKey('ecdsa', 'ecdsa'),
  };
  await createKey('user', 'ed25519');
  const settings = [
    `ListenAddress 127.0.0.1:${port}`,
    ...Object.keys(hostKeys).map((name) => `HostKey ${join(directory, name)}`),
    `AuthorizedKeysFile ${join(directory, 'user.pub')}`,
    'AuthenticationMethods publickey',
    'StrictModes no',
    'PidFile none',
    'DisableForwarding yes',
    'Subsystem sftp internal-sftp',
    `ForceCommand internal-sftp${refused.length > 0 ? ` -P ${refused.join(',')}` : ''}`,
  ];
  writeFileSync(join(directory, 'config'), settings.join('\n'));
  const command = ['/usr/sbin/sshd', '-D', '-e', '-f', join(directory, 'config')];
  const rig = await startService({ port, directory, command, ready: () => portIsOpen(port) });
  const hostKey = (await run('ssh-keygen', ['-l', '-f', join(directory, 'ed25519.pub')])).split(' ')[1]!;
  const account = { username: userInfo().username, privateKey: join(directory, 'user') };
  return { ...rig, hostKeys, options: { host: '127.0.0.1', port, ...account, hostKey } };
}
