import { writeFileSync } from 'node:fs';
import { userInfo } from 'node:os';
import { join } from 'node:path';
import { apt } from './install.ts';
import { freePort, portIsOpen, run, temporaryDirectory } from './process.ts';
import { type ServiceRig, startService } from './service.ts';

export const MQTT_LOGIN = { username: 'millrace', password: 'rig-password' };

/**
 * Debian's Mosquitto. Its user may not write under `forbidden/`, packets may have 1 MB, and a queue holds a
 * million messages. Sessions do not outlive `halt`.
 */
export async function startMosquitto(): Promise<ServiceRig> {
  await apt(['mosquitto']);
  const [directory, port] = [temporaryDirectory('mosquitto'), await freePort()];
  const file = (name: string) => join(directory, name);
  await run('mosquitto_passwd', ['-c', '-b', file('passwords'), MQTT_LOGIN.username, MQTT_LOGIN.password]);
  writeFileSync(file('acl'), `user ${MQTT_LOGIN.username}\ntopic readwrite #\ntopic deny forbidden/#\n`);
  const settings = [
    `user ${userInfo().username}`,
    `password_file ${file('passwords')}`,
    `acl_file ${file('acl')}`,
    'max_queued_messages 1000000',
    'max_packet_size 1000000',
    'set_tcp_nodelay true',
    `listener ${port} 127.0.0.1`,
  ];
  writeFileSync(file('mosquitto.conf'), `${settings.join('\n')}\n`);
  const command = ['/usr/sbin/mosquitto', '-c', file('mosquitto.conf')];
  return startService({ port, directory, command, ready: () => portIsOpen(port) });
}
