import { readFileSync } from 'node:fs';
import { isIP } from 'node:net';
import { join } from 'node:path';
import { run } from './process.ts';

export interface Certificates {
  /** PEM text. The certificate serves a server or a client. */
  ca: string;
  cert: string;
  key: string;
  caFile: string;
  certFile: string;
  keyFile: string;
}

const NEW_CERTIFICATE = 'req -x509 -newkey rsa:2048 -nodes -days 2'.split(' ');

/** Writes a throwaway authority, and a certificate from it for localhost, 127.0.0.1 and any further hosts. */
export async function createCertificates(directory: string, hosts: string[] = []): Promise<Certificates> {
  const caFile = join(directory, 'ca.pem');
  const caKeyFile = join(directory, 'ca-key.pem');
  const certFile = join(directory, 'cert.pem');
  const keyFile = join(directory, 'key.pem');
  const names = ['localhost', '127.0.0.1', ...hosts].map((host) => `${isIP(host) ? 'IP' : 'DNS'}:${host}`);
  const create = (...args: string[][]) => run('openssl', [...NEW_CERTIFICATE, ...args.flat()]);

  await create(['-subj', '/CN=Millrace test authority'], ['-keyout', caKeyFile, '-out', caFile]);
  await create(
    ['-subj', '/CN=localhost'],
    ['-keyout', keyFile, '-out', certFile],
    ['-CA', caFile, '-CAkey', caKeyFile],
    ['-addext', `subjectAltName=${names.join(',')}`],
    ['-addext', 'basicConstraints=CA:FALSE'],
  );
  const read = (file: string) => readFileSync(file, 'utf8');
  return { ca: read(caFile), cert: read(certFile), key: read(keyFile), caFile, certFile, keyFile };
}
